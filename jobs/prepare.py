"""The prepare stage: write the inputs common to all rounds.

These are the anchors with their folds, seed pairs if the anchors are few, and the encoder's inputs.
"""

from jarua.methods.choice import encoder_of, method_of
from jarua.ml.core.pairs import Pairs
from jarua.runtime import array_io
from jarua.runtime.task import Task
from jarua.schemas.summaries import PrepareSummary


def run(task: Task) -> PrepareSummary:
    """Write the table `anchors`, each fold's initial soft matches and, if due in this step, the encoder's inputs."""
    anchors, held_out_fold, seeds, seed_attribute, carried_pairs = method_of(task).start(task)
    reviewed = array_io.read_labelled_pairs(task.run, "anchors", [("reviewed", "=", True)])
    flags = {"seeded": anchors.isin(seeds), "reviewed": anchors.isin(reviewed)}
    (task.output_directory / "anchors").write_table(
        array_io.build_pairs_table(anchors, hidden_in=held_out_fold, **flags)
    )
    folds = [
        Pairs.union(anchors.take(held_out_fold != fold), carried_pairs)
        for fold in range(held_out_fold.max(initial=0) + 1)
    ]
    array_io.write_soft_matches(task.output_directory, [(training_pairs, 1.0, True) for training_pairs in folds])
    if task.step == task.run.plan.encoder_inputs_step and (encoder := encoder_of(task)):
        encoder.prepare(task)
    return PrepareSummary(
        folds=len(folds),
        seeds=seeds.size,
        seeded_from=seed_attribute,
        next_is_last=not (held_out_fold >= 0).any(),
        effort=array_io.get_resource_profile(task.run)._asdict(),
    )
