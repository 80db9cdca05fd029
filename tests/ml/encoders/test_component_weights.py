"""Embedding components: each has a separate loss term, and their weights are fitted on held-out anchors."""

import numpy as np
import pytest
import scipy.sparse as sp
import torch

from jarua.config.settings import JaruaSettings, TrainingSettings
from jarua.ml.core.pairs import Pairs
from jarua.ml.encoders.component_weights import ComponentWeights
from jarua.ml.encoders.embedding_space import EmbeddingSpace
from jarua.ml.encoders.features import compute_truncated_svd
from jarua.ml.encoders.jarua import Jarua
from jarua.ml.encoders.losses import compute_margin_loss, sample_negatives
from jarua.ml.encoders.ranking import find_mutual_neighbours, find_top_k_pairs
from jarua.ml.encoders.training import Trainer, compute_held_out_mrr
from tests.networks import generate_network_pair

CPU = torch.device("cpu")
NETWORKS, TRUTH = generate_network_pair(0, size=200, overlap=200)
TRAINING_PAIRS, HELD_OUT = TRUTH.take(slice(120)), TRUTH.take(slice(120, None))
ALL_USERS = np.ones(400, bool)


def make_similar_rows(noise, width=16):
    """Return one random row per user, equal within each true pair up to Gaussian noise of scale `noise`."""
    rows = torch.randn(400, width)
    rows[TRUTH.target] = rows[TRUTH.source]
    return rows + noise * torch.randn(400, width)


def make_encoder(attributes, input_masks=None):
    """Return a one-layer JARUA encoder, split into components if `input_masks` is set."""
    encoder = Jarua(attributes, NETWORKS.relations, JaruaSettings(dimensions=64, layers=1), CPU)
    if input_masks:
        encoder.split_into_components(input_masks)
    return encoder


def make_embedding_space(name, has_name, text, structure):
    """Return an `EmbeddingSpace` of three components. Users outside `has_name` lack the first."""
    encoder = make_encoder([name, text], [has_name, ALL_USERS, ALL_USERS])
    return EmbeddingSpace(
        encoder, torch.cat([name * torch.tensor(has_name)[:, None], text, structure], 1), NETWORKS.users
    )


def test_the_graph_component_trains_although_an_attribute_satisfies_the_margin():
    def compute_structure_mrr(input_masks):
        torch.manual_seed(0)
        encoder = make_encoder([make_similar_rows(0)], input_masks)
        Trainer(encoder, NETWORKS.users, TRAINING_PAIRS, TrainingSettings(loss="margin"), seed=0).fit(60)
        return compute_held_out_mrr(lambda users: encoder.build_lookup()(users)[:, 64:], HELD_OUT, NETWORKS.users, CPU)

    assert compute_structure_mrr([ALL_USERS, ALL_USERS]) > 0.25 > 0.15 > compute_structure_mrr(None)


def test_a_component_that_no_pair_has_gets_no_gradient():
    torch.manual_seed(0)
    encoder = make_encoder([make_similar_rows(1)], [np.arange(400) < 200, ALL_USERS])
    source, target = map(torch.tensor, TRAINING_PAIRS)
    compute_margin_loss(encoder, source, target, sample_negatives((120, 2), NETWORKS.users, CPU), 3.0).backward()
    assert encoder.initial_embeddings.grad.any()
    assert not any(weights.grad.any() for weights in encoder.mlps.parameters())


@pytest.mark.parametrize("seed", range(3))
def test_a_large_noise_component_is_downweighted_and_pairs_without_a_name_still_match(seed):
    torch.manual_seed(seed)
    has_name = np.random.default_rng(seed).random(400) > 0.2
    space = make_embedding_space(
        10 * make_similar_rows(0, 64), has_name, 50 * torch.randn(400, 64), make_similar_rows(1.3, 128) / 20
    )
    pairs_without_name = HELD_OUT.take(~(has_name[HELD_OUT.source] & has_name[HELD_OUT.target]))
    space.component_weights = ComponentWeights([0.3, 0.7, 0.0], [1.0] * 3)
    assert space.evaluate_held_out(pairs_without_name, refit=False) < 0.2

    space.evaluate_held_out(TRAINING_PAIRS, refit=True)

    assert np.argmin(space.component_weights.weights) == 1
    assert space.evaluate_held_out(pairs_without_name, refit=False) > 0.8
    assert pairs_without_name.isin(find_top_k_pairs(space, ALL_USERS, 1)).mean() > 0.7
    predicted = find_mutual_neighbours(space, ALL_USERS, min_cosine=0)
    assert predicted.isin(TRUTH).all() and pairs_without_name.isin(predicted).mean() > 0.2


def test_distances_are_invariant_to_component_scale():
    torch.manual_seed(0)
    name, text, structure, pairs = (
        make_similar_rows(1, 64),
        make_similar_rows(2, 64),
        make_similar_rows(1, 128),
        Pairs(TRUTH.source, TRUTH.target[::-1].copy()),
    )
    unscaled, scaled = (make_embedding_space(scale * name, ALL_USERS, text, structure / scale) for scale in (1, 1000))
    assert unscaled.compute_distances(pairs) == pytest.approx(scaled.compute_distances(pairs), rel=1e-4)
    rows = scaled.compute_weighted_embeddings()
    assert np.abs(rows[pairs.source] - rows[pairs.target]).sum(1) == pytest.approx(
        scaled.compute_distances(pairs), rel=1e-4
    )


@pytest.mark.parametrize(("noise", "is_predicted"), [(0.01, False), (0.5, True)])
def test_mutual_neighbours_require_a_margin_over_a_hard_negative(noise, is_predicted):
    torch.manual_seed(0)
    components, pair = [make_similar_rows(0, width) for width in (64, 64, 128)], TRUTH.take(slice(1))
    for rows in components:
        rows[TRUTH.target[1]] = rows[TRUTH.target[0]] + noise * torch.randn(rows.shape[1])
    predicted = find_mutual_neighbours(
        make_embedding_space(components[0], ALL_USERS, *components[1:]), ALL_USERS, min_cosine=0.8
    )
    assert pair.isin(predicted).tolist() == [is_predicted]


def test_a_component_present_in_only_two_pairs_is_scaled_by_its_mean_distance():
    torch.manual_seed(0)
    pairs_with_name = TRUTH.take(slice(2))
    space = make_embedding_space(
        30 * make_similar_rows(0.3, 64),
        ~pairs_with_name.get_unpaired_mask(NETWORKS.users),
        make_similar_rows(1, 64),
        make_similar_rows(1, 128),
    )
    assert pairs_with_name.isin(find_top_k_pairs(space, ALL_USERS, 1)).all()


def test_truncated_svd_keeps_empty_rows_at_zero():
    bag = sp.random_array((400, 200), density=0.007, rng=0, format="csr")
    assert not compute_truncated_svd(bag, 100, seed=0)[np.diff(bag.indptr) == 0].any()
