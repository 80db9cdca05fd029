"""Results on a CUDA device, compared with the CPU."""

import numpy as np
import pytest
import scipy.sparse as sp
import torch
import torch.distributed as dist

from jarua.config.settings import JaruaSettings, MguilSettings, TrainingSettings
from jarua.errors import Refusal
from jarua.ml.core import neighbours
from jarua.ml.core.cuda import list_usable_cuda_devices
from jarua.ml.core.search import search_dense_candidates
from jarua.ml.encoders import base, checkpoints, ranking, training
from jarua.ml.encoders.devices import choose_devices
from jarua.ml.encoders.embedding_space import EmbeddingSpace
from jarua.ml.encoders.jarua import Jarua
from jarua.ml.encoders.losses import compute_margin_loss, sample_dropout_mask
from jarua.ml.encoders.mguil import Mguil
from jarua.ml.encoders.replica import join_process_group
from jarua.ml.encoders.training import Trainer, compute_held_out_mrr
from jarua.storage.location import Location
from tests.networks import embed_all_users, generate_network_pair

pytestmark = pytest.mark.skipif(not list_usable_cuda_devices(), reason="needs a CUDA device")

CPU, CUDA = torch.device("cpu"), torch.device("cuda")
NETWORKS, TRUTH = generate_network_pair(0, size=200, overlap=200)
TRAINING_PAIRS, HELD_OUT = TRUTH.take(slice(120)), TRUTH.take(slice(120, None))
NO_RELATIONS = sp.csr_array((400, 400), dtype=np.float32)
parametrize_encoders = pytest.mark.parametrize("encoder_name", ["jarua", "mguil"])


def build_encoder(encoder_name, device, fan_out=None, relations=NETWORKS.relations, dropout=0):
    """Return a seeded "jarua" or "mguil" encoder whose input features are correlated within true pairs."""
    torch.manual_seed(0)
    features = torch.randn(450, 8)
    features[TRUTH.target] += features[TRUTH.source]
    if encoder_name == "jarua":
        encoder = Jarua([features[:400]], relations, JaruaSettings(dimensions=32, dropout=dropout), device)
    else:
        paths = sp.random_array((400, 450), density=0.003, rng=0, dtype=np.float32, format="csr")
        encoder = Mguil(features, paths, relations, MguilSettings(path_dimensions=24, dimensions=12), device)
    encoder.fan_out = fan_out
    return encoder


def test_auto_selects_the_cuda_devices_and_a_nonexistent_device_is_rejected():
    assert choose_devices(TrainingSettings()) == list_usable_cuda_devices()
    with pytest.raises(Refusal, match="cannot use here"):
        choose_devices(TrainingSettings(device=f"cuda:{torch.cuda.device_count()}"))
    assert choose_devices(TrainingSettings(device="cuda")) == [torch.device("cuda", 0)]


@parametrize_encoders
@pytest.mark.parametrize("fan_out", [None, [3]])
@pytest.mark.parametrize("relations", [NETWORKS.relations, NO_RELATIONS], ids=["related", "unrelated"])
def test_loss_gradients_and_embeddings_match_the_cpu(monkeypatch, encoder_name, fan_out, relations):
    monkeypatch.setattr(base, "CHUNK_ROWS", 133)  # the last chunk has one user
    negatives = np.random.default_rng(0).integers(200, size=(2, 120, 3)) + np.array([200, 0])[:, None, None]

    def run_on_device(device):
        encoder = build_encoder(encoder_name, device, fan_out, relations)
        loss = compute_margin_loss(
            encoder, *(torch.tensor(users, device=device) for users in (*TRAINING_PAIRS, negatives)), 3.0
        )
        return loss, torch.autograd.grad(loss, list(encoder.parameters())), embed_all_users(encoder)

    torch.testing.assert_close(run_on_device(CUDA), run_on_device(CPU), check_device=False, atol=1e-4, rtol=1e-3)


@parametrize_encoders
def test_gradients_are_zero_without_a_margin_violation(encoder_name):
    encoder, users = build_encoder(encoder_name, CUDA), torch.arange(3, device=CUDA)
    compute_margin_loss(encoder, users, users, (users + 5).expand(2, 3)[..., None], 1e-9).backward()
    assert not any(weights.grad.any() for weights in encoder.parameters())


def test_dropout_mask_drops_the_requested_fraction():
    assert float(sample_dropout_mask(1000, 101, 0.3, CUDA).float().mean()) == pytest.approx(0.7, abs=0.01)


@parametrize_encoders
@pytest.mark.parametrize("fan_out", [None, [100, 10]])
@pytest.mark.parametrize("loss", ["margin", "contrastive"])
def test_training_in_mixed_precision_ranks_as_well_as_on_the_cpu(encoder_name, loss, fan_out):
    def train_and_score(device):
        encoder = build_encoder(encoder_name, device, fan_out)
        encoder.mixed_precision = device == CUDA
        Trainer(encoder, NETWORKS.users, TRAINING_PAIRS, TrainingSettings(loss=loss), seed=0).fit(40)
        return compute_held_out_mrr(encoder.build_lookup(), HELD_OUT, NETWORKS.users, device)

    assert train_and_score(CUDA) == pytest.approx(train_and_score(CPU), abs=0.08)


@pytest.mark.parametrize(("first", "second"), [(CUDA, CUDA), (CUDA, CPU), (CPU, CUDA)], ids=str)
def test_a_checkpoint_resumes_on_either_device_type(tmp_path, monkeypatch, first, second):
    monkeypatch.setattr(training, "CHECKPOINT_INTERVAL_SECONDS", 0)
    directory, epochs = Location.from_path(tmp_path), []

    def make_trainer(device, **options):
        encoder = build_encoder("jarua", device, dropout=0.3)
        return Trainer(encoder, NETWORKS.users, TRAINING_PAIRS, TrainingSettings(), seed=0, **options)

    make_trainer(first, save_checkpoint=lambda state: checkpoints.replace_checkpoint(state, directory)).fit(4)
    uninterrupted, resumed = make_trainer(second), make_trainer(second, progress=epochs.append)
    uninterrupted.fit(6)
    resumed.fit(6, resume=checkpoints.load_latest_checkpoint(directory))

    assert epochs == ["epoch 5", "epoch 6"]
    actual, expected = embed_all_users(resumed.encoder), embed_all_users(uninterrupted.encoder)
    assert (actual - expected).norm() / expected.norm() < (0.01 if first == second else 0.5)


@parametrize_encoders
def test_a_one_process_nccl_group_matches_training_without_a_group(tmp_path, encoder_name):
    def train_and_embed(**options):
        encoder = build_encoder(encoder_name, CUDA)
        Trainer(encoder, NETWORKS.users, TRAINING_PAIRS, TrainingSettings(), seed=0, **options).fit(5, HELD_OUT)
        return embed_all_users(encoder)

    with join_process_group(dist.FileStore(str(tmp_path / "store"), 1), 0, list_usable_cuda_devices()[:1]) as replica:
        assert dist.get_backend() == "nccl"
        actual = train_and_embed(replica=replica)
    expected = train_and_embed()
    assert (actual - expected).norm() / expected.norm() < 0.01


def test_nearest_neighbours_match_the_cpu():
    queries, keys = torch.randn(2, 3000, 16, generator=torch.Generator().manual_seed(0))
    indices, scores = neighbours.search_nearest(queries.cuda(), keys.cuda(), 5)
    expected, expected_scores = neighbours.search_nearest(queries, keys, 5)
    np.testing.assert_allclose(scores, expected_scores, atol=1e-4)
    assert np.mean(indices == expected) > 0.999


def test_search_recall_stays_high_above_max_exact_cuda_pairs(monkeypatch):
    monkeypatch.setattr(neighbours, "MAX_EXACT_CUDA_PAIRS", 0)
    keys = torch.randn(3000, 16, device=CUDA)
    assert (
        np.mean(neighbours.search_nearest(keys, torch.nn.functional.normalize(keys), 2)[0][:, 0] == np.arange(3000))
        > 0.99
    )


@parametrize_encoders
def test_mutual_top_k_and_dense_candidate_pairs_match_the_cpu(encoder_name):
    def run_on_device(device):
        encoder, all_users = build_encoder(encoder_name, device), np.ones(400, bool)
        if encoder_name == "jarua":
            encoder.split_into_components([np.arange(400) % 5 > 0, all_users])
        space = EmbeddingSpace(encoder, embed_all_users(encoder), NETWORKS.users)
        space.evaluate_held_out(HELD_OUT, refit=True)
        reduced = ranking.reduce_embeddings(encoder, encoder.build_lookup(), 96).cpu().numpy()
        return [
            ranking.find_mutual_neighbours(space, all_users, 0),
            ranking.find_top_k_pairs(space, all_users, 5),
            *(ranked.pairs for ranked in search_dense_candidates(reduced, NETWORKS.users, 5, device=device)),
        ]

    for actual, expected in zip(run_on_device(CUDA), run_on_device(CPU), strict=True):
        assert np.isin(expected.keys, actual.keys).mean() > 0.98
