"""The learned matcher in the stages: what its seeding and its rounds read from the run folder, and write to it."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from jarua.methods import notes
from jarua.methods.candidates import write_answer
from jarua.methods.inputs import networks_for, write_meanings
from jarua.methods.shared import Start, Trained, in_shards
from jarua.ml.core.pairs import Pairs
from jarua.ml.core.search import RankedPairs, search_dense_candidates
from jarua.ml.evidence.embeddings import EmbeddingEvidence
from jarua.ml.evidence.kinds import Evidence
from jarua.ml.matcher.answer import Answer
from jarua.ml.matcher.auditing import Audited
from jarua.ml.matcher.beliefs import Beliefs
from jarua.ml.matcher.folds import Anchors, Fold
from jarua.ml.matcher.gathering import measures_of
from jarua.ml.matcher.model import Model
from jarua.ml.matcher.passes import Inputs, State
from jarua.ml.matcher.rounds import play_round, replay
from jarua.ml.matcher.seeding import Seeds, find_seeds, needs_seeds
from jarua.runtime import array_io, update
from jarua.runtime.task import Task
from jarua.schemas.summaries import MatchSummary
from jarua.storage import array_store
from jarua.storage.location import Location

if TYPE_CHECKING:
    from torch import Tensor

    from jarua.ml.encoders.base import EmbeddingLookup, Encoder

COMPACT_WIDTH = 96
"""The matcher needs only the embeddings' cosines, which this many main directions keep."""


def start(task: Task) -> Start:
    settings, known, seeds = task.settings, array_io.read_labelled_pairs(task.run, "anchors"), Seeds(Pairs.empty())
    if settings.matcher.text_model:
        write_meanings(task, settings.matcher.text_model)
    if needs_seeds(known.take(~known.isin(_audited(task).same))):
        with in_shards(task):
            if not _carried_model(task, task.output_directory):
                evidence, rejected = (
                    _evidence(task, task.output_directory),
                    array_io.read_labelled_pairs(task.run, "rejected"),
                )
                task.progress(0.3, "looking for seeds")
                seeds = find_seeds(evidence, known, rejected, settings.matcher.folds, settings.seed)
    lean = array_io.get_resource_profile(task.run).lean
    anchors = Anchors.split(Pairs.union(known, seeds.pairs), settings.matcher.folds, lean, settings.seed)
    # An audit's pairs teach nothing, so that they can show fairly how often the scorer is right.
    return Start(anchors.pairs, np.where(anchors.pairs.isin(_audited(task).same), -1, anchors.hidden_in), *seeds)


def embed(encoder: Encoder, lookup: EmbeddingLookup) -> Tensor:
    from jarua.ml.encoders import ranking  # with torch, which a run without an encoder does not load

    return ranking.reduce_embeddings(encoder, lookup, COMPACT_WIDTH)


def keep(task: Task, trained: Trained) -> float:
    """Write the fold's embeddings, and each user's nearest neighbours."""
    from jarua.ml.encoders.training import compute_held_out_mrr

    folder, users = task.output_directory / f"fold-{trained.fold}", array_io.get_index_ranges(task.run)[0]
    rows = trained.rows.mul_(trained.rows.new_tensor(trained.known)[:, None]).cpu().numpy()
    array_io.write_embeddings(folder, rows)
    length = array_io.get_resource_profile(task.run).max_profile_candidates
    listed = RankedPairs.union(*search_dense_candidates(rows, users, length, device=trained.rows.device))
    (folder / "neighbours").write_table(array_io.build_pairs_table(listed.pairs, place=listed.rank))
    return compute_held_out_mrr(trained.rows.__getitem__, trained.held_out, users, trained.rows.device)


def match(task: Task) -> MatchSummary:
    prepared = task.run.get_stage_output("prepare").directory
    with in_shards(task):
        summary = _update(task, *carried) if (carried := _carried_model(task, prepared)) else _round(task, prepared)
    if summary["settled"]:
        task.cache.clear()
    return summary


def _round(task: Task, prepared: Location) -> MatchSummary:
    inputs, following = _inputs(task, prepared), task.step.round + 1
    is_last = following == task.settings.bootstrap.max_rounds or not task.run.plan.has_train_step(following)
    state = _state(task, inputs.anchors)
    passes, outcome, differences = play_round(
        inputs, state, task.settings.matcher, is_last, task.progress.create_subrange(0.1, 1), _audited(task)
    )
    if isinstance(outcome, Answer):
        said = notes.how_it_learnt(task, outcome) + notes.encoder_chosen(task, outcome, passes)
        said += notes.how_anchors_compare(outcome, differences) + notes.audit(outcome)
        said += (
            notes.wide_table(task, inputs.evidence)
            + notes.caps(inputs.evidence)
            + notes.clocks(inputs.evidence.clock_offset)
        )
        return MatchSummary(settled=True, passes=passes, notes=said, **write_answer(task, outcome))
    array_io.write_soft_matches(task.output_directory, outcome.beliefs)
    (task.output_directory / "suspects").write_table(array_io.build_pairs_table(outcome.suspects))
    return MatchSummary(settled=False, passes=passes)


def _inputs(task: Task, prepared: Location) -> Inputs:
    pairs, hidden_in, seeded, reviewed = array_io.read_pairs(prepared / "anchors", "hidden_in", "seeded", "reviewed")
    anchors = Anchors(pairs, hidden_in, seeded, reviewed, confirmed=pairs.isin(_confirmed(task)))
    trained = (
        task.run.get_stage_output("train", task.step.round).directory
        if task.run.plan.has_train_step(task.step.round)
        else None
    )
    return Inputs(
        evidence=_evidence(task, prepared),
        anchors=anchors,
        rejected=array_io.read_labelled_pairs(task.run, "rejected"),
        seed=task.settings.seed,
        embeddings=[_embeddings(trained / f"fold-{number}") for number in anchors.folds] if trained else (),
    )


def _embeddings(folder: Location) -> EmbeddingEvidence:
    neighbours = RankedPairs(*array_io.read_pairs(folder / "neighbours", "place"))
    return array_store.to_memory_mapped(EmbeddingEvidence(array_io.read_embeddings(folder), neighbours))


def _state(task: Task, anchors: Anchors) -> State:
    if not task.step.round:
        return State.first(anchors)
    folder = task.get_round_input().directory
    folds = [
        Beliefs(*array_io.read_pairs(folder / "pairs", "weight", filters=[("fold", "=", n)])) for n in anchors.folds
    ]
    return State(
        [beliefs.take(~beliefs.pairs.isin(anchors.given(number))) for number, beliefs in enumerate(folds)],
        anchors.pairs.isin(*array_io.read_pairs(folder / "suspects")),
    )


def _carried_model(task: Task, prepared: Location) -> tuple[Model, Evidence] | None:
    """In an update, the earlier run's model and the evidence for it, unless the kinds of evidence have changed."""
    if not (earlier := update.get_previous_match_output(task)) or not (
        model := Model.load(earlier.directory, earlier.summary)
    ):
        return None
    evidence = _evidence(task, prepared)
    if (rows := update.read_previous_embeddings(task)) is not None:
        evidence = replace(
            evidence, embeddings=EmbeddingEvidence(array_store.to_memory_mapped(rows), RankedPairs.union())
        )
    return (model, evidence) if model.fits(measures_of(evidence)) else None


def _update(task: Task, model: Model, evidence: Evidence) -> MatchSummary:
    anchors, rejected = (array_io.read_labelled_pairs(task.run, table) for table in ("anchors", "rejected"))
    (were_suspect,) = update.read_previous_pairs(task, "candidates", filters=[("suspect", "=", True)])
    is_suspect = anchors.isin(were_suspect) & ~anchors.isin(_confirmed(task))
    given, beliefs = anchors.take(~is_suspect), Beliefs(*update.read_previous_pairs(task, "pairs", "weight"))
    beliefs = beliefs.take(~beliefs.pairs.has_account_in(given) & ~beliefs.pairs.isin(rejected))
    task.progress(0.4, "the answer")
    found = replay(Fold(evidence, given, beliefs=beliefs), model, rejected, anchors.take(is_suspect), _audited(task))
    said = [notes.UPDATED, *notes.audit(found), *notes.caps(evidence)]
    return MatchSummary(settled=True, passes=[], notes=said, **write_answer(task, found))


def _audited(task: Task) -> Audited:
    pairs, is_same = array_io.read_pairs(task.run.get_stage_output("clean").directory / "audited", "same")
    return Audited(pairs.take(is_same), pairs.take(~is_same))


def _confirmed(task: Task) -> Pairs:
    return array_io.read_labelled_pairs(task.run, "anchors", [("confirmed", "=", True)])


def _evidence(task: Task, prepared: Location) -> Evidence:
    """It takes long to build, so the steps that follow each other in one process share it."""
    if "evidence" not in task.cache:
        task.progress(0, "indexing the profiles")
        networks = array_store.to_memory_mapped(networks_for(task, prepared))
        array_store.release_memory()
        task.cache["evidence"] = Evidence.of(networks, task.settings.seed, array_io.get_resource_profile(task.run))
        del networks
        pa.default_memory_pool().release_unused()
    return task.cache["evidence"]
