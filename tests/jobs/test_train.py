"""Tests of the train stage on a hand-built run directory, and of its worker processes and checkpoints."""

import errno
import io
import os
from functools import partial

import numpy as np
import psutil
import pyarrow as pa
import pytest
import scipy.sparse as sp
import torch
import torch.distributed as dist

from jarua.config.settings import JaruaSettings, Settings, TrainingSettings
from jarua.ml.core.pairs import Pairs
from jarua.ml.encoders import checkpoints, launcher
from jarua.ml.encoders.jarua import Jarua
from jarua.ml.encoders.replica import Replica
from jarua.ml.encoders.training import Trainer
from jarua.runtime import array_io
from jarua.runtime.plan import Plan, Step
from jarua.runtime.run_directory import RunDirectory, StepOutput
from jarua.runtime.task import execute_step
from jarua.schemas import tables
from jarua.storage.location import Location
from tests.networks import generate_network_pair

CPU = torch.device("cpu")
NETWORKS, TRUTH = generate_network_pair(0, size=200, overlap=200)
FEATURES = np.random.default_rng(0).standard_normal((400, 8), np.float32)
FEATURES[TRUTH.target] += FEATURES[TRUTH.source]


def create_prepared_run(run_directory, anchors=TRUTH, **settings):
    """Return a two-fold run with clean, prepare and extend committed, so that its next step is the first training."""
    plan = Plan.model_construct(settings=Settings(encoder="jarua", **settings), input_key="", code_version="")
    run, edges, held_out_fold = (
        RunDirectory(Location.from_path(run_directory), plan),
        sp.triu(NETWORKS.relations),
        np.arange(200) % 4,
    )

    def commit_stage(stage, summary, **output_tables):
        output_directory = run.allocate_attempt_directory(Step(stage))
        for name, table in output_tables.items():
            (output_directory / name).write_table(table)
        run.commit_step(Step(stage), StepOutput(output_directory, summary, 0))
        return output_directory

    sizes = {"source_users": 200, "target_users": 200, "source_nodes": 0, "target_nodes": 0}
    commit_stage("clean", {"sizes": sizes}, relations=pa.table({"src": edges.row, "dst": edges.col}))
    features = pa.table({"user": np.arange(400), "0": array_io.to_vector_column(FEATURES)})
    output_directory = commit_stage(
        "prepare", {"folds": 2}, features=features, anchors=array_io.build_pairs_table(anchors, hidden_in=held_out_fold)
    )
    array_io.write_soft_matches(
        output_directory, [(anchors.take(held_out_fold != fold), 1.0, True) for fold in range(2)]
    )
    commit_stage("extend", {}, added=tables.ADDED_RELATIONS.empty_table())
    return run


@pytest.mark.parametrize("training", [{"sampling": "always", "precision": "bfloat16"}, {"devices": ["cpu", "cpu"]}])
def test_stage_learns_with_neighbour_sampling_and_with_two_processes(tmp_path, training):
    base_settings = {"device": "cpu", "max_epochs": 20, "check_every": 10, "learning_rate": 0.01}
    matcher = {"budget": 1 if "sampling" in training else 1000}  # a budget of 1 stores the inputs in 16 bits
    run = create_prepared_run(
        tmp_path, jarua={"dimensions": 32, "layers": 1}, training=base_settings | training, matcher=matcher
    )
    children, environment = psutil.Process().children(), dict(os.environ)

    output = execute_step(run, Step("train"), None, lambda _: None)

    assert output.summary["sampled"] == ("sampling" in training)
    assert output.summary["device"] == ", ".join(training.get("devices", ["cpu"]))
    assert output.summary["held_out_mrr"] > 0.3
    assert output.directory.list_names() == ["fold-0", "fold-1", "weights-0.pt", "weights-1.pt"]
    embeddings = array_io.to_matrix((output.directory / "fold-0/embeddings").read_table()["vector"])
    held_out = TRUTH.take(slice(0, None, 4))
    assert (200 + (embeddings[held_out.source] @ embeddings[200:].T).argmax(1) == held_out.target).mean() > 0.15
    assert set(psutil.Process().children()) <= set(children)
    assert all(os.environ.get(name) == environment.get(name) for name in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"))
    assert not dist.is_initialized()


def test_held_out_anchors_affect_their_folds_encoder_only_through_the_epoch_count(tmp_path):
    targets = TRUTH.target.copy()
    targets[::4] = np.roll(targets[::4], 1)

    def train_encoders(name, anchors, **training):
        run = create_prepared_run(tmp_path / name, anchors, jarua={"dimensions": 16, "layers": 1}, training=training)
        output = execute_step(run, Step("train"), None, lambda _: None)
        return output.summary["epochs"], [
            array_io.read_embeddings(output.directory / f"fold-{fold}") for fold in range(2)
        ]

    epochs, early_stopped_embeddings = train_encoders("true", TRUTH, max_epochs=30, check_every=2)
    _, fixed_epoch_embeddings = train_encoders(
        "swapped", Pairs(TRUTH.source, targets), max_epochs=epochs, check_every=epochs
    )

    np.testing.assert_array_equal(early_stopped_embeddings[0], fixed_epoch_embeddings[0])
    assert not np.array_equal(early_stopped_embeddings[1], fixed_epoch_embeddings[1])


def fit_replica(replica, seed, epochs):
    """Train a small encoder. Return the gradient of `initial_embeddings` at each step, and the final weights."""
    torch.manual_seed(seed)
    encoder = Jarua([torch.from_numpy(FEATURES)], NETWORKS.relations, JaruaSettings(dimensions=8, layers=1), CPU)
    encoder.fan_out, gradients = [3], []

    class GradientRecordingTrainer(Trainer):
        def train_step(self, objective, optimizer, epoch):
            with optimizer.register_step_pre_hook(lambda *_: gradients.append(encoder.initial_embeddings.grad.clone())):
                super().train_step(objective, optimizer, epoch)

    settings = TrainingSettings(check_every=1)
    GradientRecordingTrainer(encoder, NETWORKS.users, TRUTH.take(slice(150)), settings, seed=0, replica=replica).fit(
        epochs, TRUTH.take(slice(150, None))
    )
    return gradients, [weight.detach() for weight in encoder.parameters()]


def fit_then_fail(file, replica):
    """Save this replica's training result to `file`, and raise `MemoryError` after the next barrier."""
    torch.save(fit_replica(replica, seed=1, epochs=4), file)
    replica.wait_at_barrier()
    raise MemoryError("the device is full")


def test_replicas_average_gradients_stay_equal_and_report_a_failure(tmp_path):
    children = set(psutil.Process().children())
    single_process_gradients = [fit_replica(Replica(rank), seed=0, epochs=1)[0][0] for rank in range(2)]

    with (
        pytest.raises(ChildProcessError, match=r"(?s)process 1 exited.*the device is full"),
        launcher.launch_workers([CPU, CPU], partial(fit_then_fail, tmp_path / "worker_result")) as replica,
    ):
        main_result = fit_replica(replica, seed=0, epochs=4)
        (worker,) = set(psutil.Process().children()) - children
        addresses = {socket.laddr.ip for socket in worker.net_connections("tcp")}
        replica.wait_at_barrier()
        replica.wait_at_barrier()

    assert addresses and addresses <= {"127.0.0.1", "::1"}
    assert not torch.allclose(*single_process_gradients)
    torch.testing.assert_close(main_result[0][0], sum(single_process_gradients) / 2)
    torch.testing.assert_close(torch.load(tmp_path / "worker_result"), main_result, atol=0, rtol=0)


def test_failed_checkpoint_write_keeps_the_previous_checkpoint_and_raises_the_cause(tmp_path, monkeypatch):
    location = Location.from_path(tmp_path)
    checkpoints.replace_checkpoint({"epoch": torch.ones(1)}, location)
    initial_files = set(tmp_path.iterdir())

    class SizeLimitedFile(io.FileIO):
        def write(self, content):
            if self.tell() + len(content) > 2000:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return super().write(content)

    monkeypatch.setattr(Location, "open_write", lambda self: SizeLimitedFile(self.path, "w"))
    with pytest.raises(OSError, match="No space left"):
        checkpoints.replace_checkpoint({"epoch": torch.zeros(1000)}, location)

    assert checkpoints.load_latest_checkpoint(location) == {"epoch": torch.ones(1)}
    assert set(tmp_path.iterdir()) == initial_files


def test_on_s3_a_checkpoint_is_replaced_without_being_moved(bucket, monkeypatch):
    monkeypatch.delattr(Location, "move")
    location = Location.from_path(bucket) / "checkpoints"
    assert checkpoints.load_latest_checkpoint(location) is None

    for epoch in range(3):
        checkpoints.replace_checkpoint({"epoch": epoch}, location)

    assert checkpoints.load_latest_checkpoint(location) == {"epoch": 2}
    assert len([name for name in location.list_names() if name.endswith(".pt")]) == 1
