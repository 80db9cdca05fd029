"""The train stage: train one encoder per fold from the stored shards only, and find each user's nearest neighbours."""

import gc
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import torch

from jarua.methods.choice import encoder_of, method_of
from jarua.methods.shared import Trained
from jarua.ml.core.pairs import Pairs
from jarua.ml.encoders import checkpoints, launcher
from jarua.ml.encoders.base import Encoder
from jarua.ml.encoders.devices import choose_devices, configure_encoder
from jarua.ml.encoders.replica import Replica
from jarua.ml.encoders.training import Trainer, get_max_epochs
from jarua.progress import ProgressReporter
from jarua.runtime import array_io
from jarua.runtime.plan import Step
from jarua.runtime.run_directory import RunDirectory
from jarua.runtime.task import Task
from jarua.schemas.summaries import TrainSummary
from jarua.storage.location import Location


def run(task: Task) -> TrainSummary:
    """Train the folds' encoders, with one process per selected device."""
    devices = choose_devices(task.settings.training)
    if task.step == task.run.plan.encoder_inputs_step and (encoder_module := encoder_of(task)):
        encoder_module.prepare(task)
    with launcher.launch_workers(
        devices, partial(_run_worker, task.run, task.step, task.output_directory, devices)
    ) as replica:
        return _train_folds(task, devices, replica)


def _run_worker(
    run: RunDirectory, step: Step, output_directory: Location, devices: list[torch.device], replica: Replica
) -> None:
    """Train as a replica in a worker process, with no engines and no progress output."""
    task = Task(run, step, output_directory, None, ProgressReporter())  # type: ignore[arg-type]
    _train_folds(task, devices, replica)


def _train_folds(task: Task, devices: list[torch.device], replica: Replica) -> TrainSummary:
    """Train each fold's encoder on this replica. Only the main process embeds, searches and writes outputs."""
    settings, prepare_output = task.settings, task.run.get_stage_output("prepare")
    anchors, held_out_fold = array_io.read_pairs(prepare_output.directory / "anchors", "hidden_in")
    encoder_module = encoder_of(task)
    assert encoder_module
    build_encoder = encoder_module.builder(task, devices[replica.rank])
    pa.default_memory_pool().release_unused()
    # The first fold of the first round selects the epoch count on held-out anchors. All later fits reuse it.
    first_round = task.run.plan.encoder_requirements.first_round
    epoch_count = (
        task.run.get_stage_output("train", first_round).summary["epochs"] if task.step.round > first_round else None
    )
    mrr_scores, is_sampled = [], False
    cuda_devices = range(torch.cuda.device_count() if devices[0].type == "cuda" else 0)
    for fold in range(fold_count := prepare_output.summary["folds"]):
        trusted_filters = [("fold", "=", fold), ("trusted", "=", True)]
        (pairs,) = array_io.read_pairs(task.get_round_input().directory / "pairs", filters=trusted_filters)
        held_out, progress = (
            anchors.take(held_out_fold == fold),
            task.progress.create_subrange(fold / fold_count, (fold + 1) / fold_count),
        )
        with torch.random.fork_rng(devices=cuda_devices):
            torch.manual_seed(settings.seed)
            encoder, has_features = build_encoder(fold)
            configure_encoder(encoder, settings.training, devices)
            epoch_count = _fit_encoder(
                replace(task, progress=progress.create_subrange(0, 0.8)),
                replica,
                fold,
                encoder,
                pairs,
                held_out,
                epoch_count,
            )
        if encoder.step_bytes > 2**30:
            gc.collect()  # torch leaves the optimiser, with two copies of the weights, in a reference cycle
        is_sampled |= bool(encoder.fan_out)
        if replica.is_main_process:
            progress(0.8, "nearest neighbours")
            embeddings = method_of(task).embed(encoder, encoder.build_lookup())
            mrr_scores.append(
                method_of(task).keep(task, Trained(fold, encoder, embeddings, has_features, pairs, held_out))
            )
            del embeddings
        del encoder  # otherwise two encoders are in memory while the next is built
    return TrainSummary(
        epochs=epoch_count,
        held_out_mrr=round(float(np.mean(mrr_scores or 0)), 4),
        device=", ".join(map(str, devices)),
        sampled=is_sampled,
    )


def _fit_encoder(
    task: Task, replica: Replica, fold: int, encoder: Encoder, pairs: Pairs, held_out: Pairs, epoch_count: int | None
) -> int:
    """Train `encoder` on `pairs`, resuming from the fold's checkpoint if it exists, and return the epoch count.

    If `epoch_count` is None, select it by early stopping on `held_out`. With `training.warm_start`, later rounds start
    from the previous round's weights and train for half of `epoch_count`.
    """
    settings, weights_file = task.settings.training, f"weights-{fold}.pt"
    checkpoint_directory = task.run.get_checkpoint_directory(task.step) / f"fold-{fold}"
    trainer = Trainer(
        encoder,
        array_io.get_index_ranges(task.run)[0],
        pairs,
        settings,
        seed=task.settings.seed + 1000 * task.step.round + fold,
        progress=task.progress,
        save_checkpoint=lambda state: checkpoints.replace_checkpoint(state, checkpoint_directory),
        replica=replica,
    )
    resume_state = checkpoints.load_latest_checkpoint(checkpoint_directory)
    if epoch_count is None:
        epoch_count = trainer.fit(get_max_epochs(settings, held_out), held_out, resume_state)
    elif settings.warm_start and task.step.round > task.run.plan.encoder_requirements.first_round:
        encoder.load_state_dict(
            checkpoints.load_state(task.run.get_stage_output("train", task.step.round - 1).directory / weights_file)
        )
        trainer.fit(-(-epoch_count // 2), resume=resume_state)
    else:
        trainer.fit(epoch_count, resume=resume_state)
    if settings.warm_start and replica.is_main_process:
        checkpoints.save_state(encoder.state_dict(), task.output_directory / weights_file)
    return epoch_count
