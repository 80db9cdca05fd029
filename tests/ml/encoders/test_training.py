"""The training loop: generalization, held-out evaluation, early stopping and resuming."""

import copy

import pytest
import torch

from jarua.config.settings import JaruaSettings, TrainingSettings
from jarua.ml.core.pairs import IndexRanges
from jarua.ml.encoders import training
from jarua.ml.encoders.base import Encoder
from jarua.ml.encoders.jarua import Jarua
from jarua.ml.encoders.training import Trainer, compute_held_out_mrr
from jarua.progress import ProgressReporter
from tests.networks import embed_all_users, generate_network_pair, make_pairs

NETWORKS, TRUTH = generate_network_pair(0, size=200, overlap=200)
TRAINING_PAIRS, HELD_OUT = TRUTH.take(slice(120)), TRUTH.take(slice(120, None))


def make_trainer(loss, fan_out=None, **options):
    torch.manual_seed(0)
    encoder = Jarua([], NETWORKS.relations, JaruaSettings(dimensions=64, layers=1), torch.device("cpu"))
    encoder.fan_out = fan_out
    return Trainer(
        encoder, NETWORKS.users, TRAINING_PAIRS, TrainingSettings(loss=loss, check_every=10), seed=0, **options
    )


def compute_exact_mrr(trainer):
    return compute_held_out_mrr(trainer.encoder.build_lookup(), HELD_OUT, NETWORKS.users, trainer.encoder.device)


@pytest.mark.parametrize("fan_out", [None, [100, 10]])
@pytest.mark.parametrize("loss", ["margin", "contrastive"])
def test_training_generalizes_to_held_out_pairs(loss, fan_out):
    trainer = make_trainer(loss, fan_out)
    assert compute_exact_mrr(trainer) < 0.1
    trainer.fit(60)
    assert compute_exact_mrr(trainer) > (0.18 if fan_out else 0.25)


def test_the_held_out_score_is_the_mean_reciprocal_rank():
    angles = torch.tensor([0, 1.0, 0.1, 1.5, 0.9])  # user 0's match has rank 1, and user 1's has rank 2
    rows = torch.stack([angles.cos(), angles.sin()], dim=1)
    assert (
        compute_held_out_mrr(
            rows.__getitem__, make_pairs((0, 2), (1, 3)), IndexRanges(range(2), range(2, 5)), rows.device
        )
        == 0.75
    )


def test_sampled_evaluation_is_deterministic_and_embeds_only_the_scored_users(monkeypatch):
    unbounded, sampled = make_trainer("margin", [1000]), make_trainer("margin", [2])
    exact = compute_exact_mrr(unbounded)
    monkeypatch.delattr(Encoder, "build_lookup")
    assert unbounded.evaluate_held_out(HELD_OUT) == pytest.approx(exact)
    assert sampled.evaluate_held_out(HELD_OUT) == sampled.evaluate_held_out(HELD_OUT) != pytest.approx(exact)


def test_the_weights_of_the_best_held_out_epoch_are_kept(monkeypatch):
    scores = iter([0.1, 0.5, 0.4])
    monkeypatch.setattr(training, "compute_held_out_mrr", lambda *_: next(scores))
    stopped, exact = make_trainer("margin"), make_trainer("margin")
    assert stopped.fit(100, HELD_OUT) == 20
    exact.fit(20)
    assert torch.equal(embed_all_users(stopped.encoder), embed_all_users(exact.encoder))


@pytest.mark.parametrize("fan_out", [None, [3]])
def test_resumed_training_equals_uninterrupted_training(monkeypatch, fan_out):
    monkeypatch.setattr(training, "CHECKPOINT_INTERVAL_SECONDS", 0)
    checkpoints, epochs = [], []
    uninterrupted = make_trainer(
        "contrastive", fan_out, save_checkpoint=lambda state: checkpoints.append(copy.deepcopy(state))
    )
    uninterrupted.fit(6)
    resumed = make_trainer("contrastive", fan_out, progress=ProgressReporter(epochs.append))
    resumed.fit(6, resume=checkpoints[3])
    assert epochs == [" 83% epoch 5", "100% epoch 6"]
    assert torch.equal(embed_all_users(resumed.encoder), embed_all_users(uninterrupted.encoder))
