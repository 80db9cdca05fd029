"""Both encoders and the margin loss, compared with dense implementations of the papers' equations."""

from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from torch.nn import functional as F

from jarua.config.settings import JaruaSettings, MguilSettings
from jarua.ml.core.dataset import Dataset
from jarua.ml.core.pairs import IndexRanges
from jarua.ml.core.sparse import build_symmetric_matrix
from jarua.ml.encoders import base, ranking
from jarua.ml.encoders.embedding_space import EmbeddingSpace
from jarua.ml.encoders.features import initialize_node_vectors
from jarua.ml.encoders.jarua import Jarua
from jarua.ml.encoders.losses import compute_margin_loss, sample_dropout_mask
from jarua.ml.encoders.mguil import Mguil
from jarua.ml.encoders.ranking import find_mutual_neighbours, find_top_k_pairs
from tests.networks import embed_all_users, make_pairs

CPU = torch.device("cpu")
USERS = IndexRanges(range(3), range(3, 7))
RELATIONS = build_symmetric_matrix(*make_pairs((0, 1), (1, 2), (0, 2), (3, 4), (4, 5)), 7)  # user 6 has no edges
PATHS = sp.csr_array((np.ones(6), ([0, 0, 1, 3, 4, 4], [7, 8, 8, 9, 9, 10])), shape=(7, 11))


def compute_attention_output(features, vector, user, neighbours):
    """Return the mean of the `features` of `neighbours`, weighted by one head's attention from `user`."""
    logits = torch.stack([F.leaky_relu(vector @ torch.cat([features[user], features[j]]), 0.2) for j in neighbours])
    return logits.softmax(0) @ features[neighbours]


def embed_dense_jarua(encoder):
    """Return the JARUA embeddings (eq. 8-14), computed one user at a time."""
    neighbours = [RELATIONS[[user]].indices.tolist() for user in range(7)]
    features = torch.stack([encoder.initial_embeddings[[user, *neighbours[user]]].mean(0) for user in range(7)])
    layers, heads = (
        [features.relu()],
        [torch.cat([encoder.attention_vectors[z], encoder.attention_vectors[2 + z]]) for z in range(2)],
    )
    for _ in range(3):
        rows = [
            sum(compute_attention_output(features, head, user, neighbours[user]) for head in heads) / 2
            if neighbours[user]
            else torch.zeros(4)
            for user in range(7)
        ]
        layers.append(features := torch.stack(rows).relu())
    return torch.cat([encoder.mlps[0](encoder.attributes[0]), *layers], dim=1)


def embed_dense_mguil(encoder):
    """Return the MGUIL embeddings (eq. 1-7), computed one user at a time."""

    def apply_layer(weights, features, edges):
        def apply_head(matrix, vector, user):
            return compute_attention_output(
                features @ matrix, vector.flatten(), user, [user, *edges[[user]].indices.tolist()]
            )

        heads = list(zip(weights.weight_matrices, weights.attention_vectors, strict=True))
        fused = F.elu(
            torch.stack([sum(apply_head(*parameters, user) for parameters in heads) / len(heads) for user in range(7)])
        )
        return fused / fused.norm(dim=1, keepdim=True)

    local = apply_layer(encoder.path_attention, encoder.input_features, PATHS)
    return torch.cat([local, apply_layer(encoder.neighbour_attention, local, RELATIONS)], dim=1)


def compute_manhattan(left, right):
    return (left - right).abs().sum()


def compute_weighted_chebyshev(left, right):
    return 0.6 * (left - right)[:6].abs().max() + 0.4 * (left - right)[6:].abs().max()


@pytest.fixture(params=["jarua", "mguil"])
def model(request):
    """Return an encoder, its dense reference implementation, and its reference distance function."""
    torch.manual_seed(0)
    if request.param == "jarua":
        encoder = Jarua([torch.randn(7, 5)], RELATIONS, JaruaSettings(dimensions=4, dropout=0), CPU)
        torch.nn.init.normal_(encoder.initial_embeddings)
        return encoder, embed_dense_jarua, compute_manhattan
    settings = MguilSettings(path_dimensions=6, dimensions=3)
    return Mguil(torch.randn(11, 5), PATHS, RELATIONS, settings, CPU), embed_dense_mguil, compute_weighted_chebyshev


def test_sparse_layers_match_the_dense_reference(model):
    encoder, embed_dense, _ = model
    torch.testing.assert_close(torch.cat(encoder(), dim=1), embed_dense(encoder))


def test_unbounded_sampling_matches_the_full_graph_embeddings(model):
    encoder, batch = model[0].eval(), torch.tensor([5, 0, 6])
    embeddings = embed_all_users(encoder)
    encoder.fan_out = [100]
    torch.testing.assert_close(torch.cat(encoder(batch), dim=1), embeddings[batch])


def test_chunked_inference_matches_the_full_graph_embeddings(model, monkeypatch):
    encoder = model[0]
    embeddings = embed_all_users(encoder)
    encoder.fan_out = [1]
    monkeypatch.setattr(base, "CHUNK_ROWS", 2)  # the last chunk contains only user 6, which has no edges
    monkeypatch.delattr(base.Encoder, "forward")
    chunked = embed_all_users(encoder)
    torch.testing.assert_close(chunked, embeddings)
    assert not chunked.requires_grad


def test_reduced_embeddings_preserve_cosines_about_the_sample_mean(model, monkeypatch):
    encoder = model[0]
    encoder.fan_out = [1]
    monkeypatch.setattr(ranking, "CHUNK_ROWS", 4)
    embeddings = F.normalize(embed_all_users(encoder))
    expected = F.normalize(embeddings - embeddings[::2].mean(0))
    rows = ranking.reduce_embeddings(encoder, encoder.build_lookup(), embeddings.shape[1])
    torch.testing.assert_close(rows @ rows.T, expected @ expected.T)
    reduced = ranking.reduce_embeddings(encoder, encoder.build_lookup(), 3)[::2]  # 4 centred rows have rank 3
    torch.testing.assert_close(reduced @ reduced.T, expected[::2] @ expected[::2].T)


def test_reduced_embeddings_preserve_cosines_of_rank_deficient_input():
    encoder = SimpleNamespace(user_count=10, device=CPU, fan_out=None)
    for seed in range(40):  # in float32, the solver fails for about 1 seed in 20
        torch.manual_seed(seed)
        embeddings = F.normalize(torch.randn(10, 500).relu() * (torch.rand(500) > 0.4))
        rows, expected = (
            ranking.reduce_embeddings(encoder, embeddings.__getitem__, 96),
            F.normalize(embeddings - embeddings.mean(0)),
        )
        torch.testing.assert_close(rows @ rows.T, expected @ expected.T)


def test_mixed_precision_rounds_the_dense_layers_in_training_only(model):
    encoder, weights = model[0], list(model[0].parameters())

    def compute_output_and_gradient():
        rows = torch.cat(encoder.train()(), dim=1)
        return rows, torch.cat([tensor.flatten() for tensor in torch.autograd.grad(rows.exp().sum(), weights)])

    exact, exact_gradient = compute_output_and_gradient()
    encoder.mixed_precision = True
    rounded, gradient = compute_output_and_gradient()
    assert rounded.dtype == torch.float32
    assert 1e-5 < (rounded - exact).norm() / exact.norm() < 0.03
    assert (gradient - exact_gradient).norm() / exact_gradient.norm() < 0.1
    rows, encoder.mixed_precision = embed_all_users(encoder), False
    assert torch.equal(rows, embed_all_users(encoder))


@pytest.mark.parametrize("fan_out", [None, [100]])
@pytest.mark.parametrize("margin", [0.05, 3.0])
def test_loss_and_gradients_match_the_dense_reference(model, margin, fan_out):
    encoder, embed_dense, compute_distance = model
    encoder.fan_out = fan_out
    source, target, negatives = (
        torch.tensor([0, 1]),
        torch.tensor([3, 5]),
        torch.tensor([[[4, 6], [3, 6]], [[1, 2], [0, 2]]]),
    )
    h = embed_dense(encoder)
    hinges = [
        (margin + compute_distance(h[source[p]], h[target[p]]) - compute_distance(h[ends[p]], h[negative])).relu()
        for p in range(2)
        for ends, pair_negatives in ((source, negatives[0, p]), (target, negatives[1, p]))
        for negative in pair_negatives
    ]
    expected, loss = sum(hinges) / 4, compute_margin_loss(encoder, source, target, negatives, margin)
    assert expected > 0
    torch.testing.assert_close(loss, expected)
    weights = list(encoder.parameters())
    torch.testing.assert_close(
        torch.autograd.grad(loss, weights), torch.autograd.grad(expected, weights), atol=1e-4, rtol=1e-3
    )


def test_top_k_pairs_are_selected_by_the_papers_distance(model):
    encoder, _, compute_distance = model
    h = embed_all_users(encoder)
    top_pairs = find_top_k_pairs(EmbeddingSpace(encoder, h, USERS), np.ones(7, bool), 2)
    expected = [t for s in range(3) for t in sorted(range(3, 7), key=lambda t: compute_distance(h[s], h[t]))[:2]]
    assert top_pairs.target.tolist() == np.sort(np.reshape(expected, (3, 2))).ravel().tolist()
    assert EmbeddingSpace(encoder, h, USERS).compute_distances(top_pairs) == pytest.approx(
        [float(compute_distance(h[s], h[t])) for s, t in zip(*top_pairs, strict=True)]
    )


def test_dropout_mask_drops_the_requested_fraction():
    torch.manual_seed(0)
    assert sample_dropout_mask(1000, 101, 0.3, CPU).float().mean() == pytest.approx(0.7, abs=0.01)


def test_mutual_neighbours_exclude_ties_and_cosines_below_the_threshold():
    # User 1 is second nearest to 4. User 2 ties between 6 and 7. Users 3 and 5 are below `min_cosine`.
    angles = torch.tensor([0, 0.2, 1.5, 3, 0.05, 2.3, 1.5, 1.5])
    embeddings = torch.stack([angles.cos(), angles.sin()], dim=1)
    space = EmbeddingSpace(
        SimpleNamespace(components=base.Encoder.components), embeddings, IndexRanges(range(4), range(4, 8))
    )
    predicted = find_mutual_neighbours(space, np.ones(8, bool), min_cosine=0.8)
    assert list(zip(*predicted, strict=True)) == [(0, 4)]


def test_nodes_are_initialized_from_text_or_randomly_and_a_missing_type_is_zero():
    vectors = np.full((11, 2), np.nan, np.float32)
    vectors[7] = 3, 4
    types = {"post": np.array([7, 9, 10]), "place": np.array([8])}
    dataset = Dataset(USERS, IndexRanges(range(7, 9), range(9, 11)), RELATIONS, RELATIONS, RELATIONS, node_types=types)
    initial_vectors, paths = initialize_node_vectors(vectors, PATHS, dataset, seed=0)
    assert initial_vectors[7] == pytest.approx([0.6, 0.8])
    assert initial_vectors[8].all() and not initial_vectors[11].any()
    assert paths.toarray()[:, 11].tolist() == [0, 0, 0, 1, 1, 1, 1]
