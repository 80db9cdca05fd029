"""The method for any number of networks, and for second accounts: all accounts are matched as one pool."""

import numpy as np

from jarua.methods import notes
from jarua.methods.candidates import write_candidates, write_evidence
from jarua.methods.inputs import networks_for, write_meanings
from jarua.methods.shared import Start, in_shards
from jarua.ml.core.pairs import Pairs
from jarua.ml.matcher.calibration import Calibration
from jarua.ml.matcher.model import Model
from jarua.ml.people.beliefs import BELIEVED, Beliefs
from jarua.ml.people.evidence import PoolEvidence, best_places
from jarua.ml.people.passes import Answer, Learnt, Matching
from jarua.ml.people.teaching import Curve
from jarua.runtime import array_io, update
from jarua.runtime.task import Task
from jarua.schemas.summaries import MatchSummary, ModelRecord
from jarua.storage import array_store

KEPT = 10
"""An account's candidates beyond these are kept only if they are at all likely."""


def start(task: Task) -> Start:
    if task.settings.matcher.text_model:
        write_meanings(task, task.settings.matcher.text_model)
    return Start(Pairs.empty(), np.empty(0, int))


def match(task: Task) -> MatchSummary:
    with in_shards(task):
        task.progress(0, "indexing the profiles")
        networks, known = (
            array_store.to_memory_mapped(networks_for(task, task.run.get_stage_output("prepare").directory)),
            array_io.read_constraints(task.run),
        )
        evidence = PoolEvidence.of(
            networks, array_io.build_account_index(task.run), array_io.get_resource_profile(task.run)
        )
        chosen = array_io.read_labelled_pairs(task.run, "anchors", [("reviewed", "=", True)])
        matching = Matching(evidence, known, ~chosen.get_unpaired_mask(networks.users), task.settings.seed)
        if learnt := _carried(task, matching):
            learnt, said = matching.updated(learnt), [notes.UPDATED]
        else:
            learnt = matching.learn(networks, task.settings.matcher.max_passes, task.progress.create_subrange(0.1, 0.8))
            said = notes.how_a_pool_learnt(task, learnt)
        if not learnt:
            _write_unlearnt(task, matching)
            return MatchSummary(settled=True, passes=[], notes=said, measures=[])
        task.progress(0.8, "the answer")
        record = _write(task, learnt, matching.answer(learnt))
        return MatchSummary(settled=True, passes=list(learnt.records), notes=said, **record)


def _carried(task: Task, matching: Matching) -> Learnt | None:
    """In an update, the earlier run's model and pairs, unless the kinds of evidence have changed."""
    if not (earlier := update.get_previous_match_output(task)) or not (
        model := Model.load(earlier.directory, earlier.summary)
    ):
        return None
    if not model.fits(matching.evidence.measures):
        return None
    curve, beliefs = Curve(*model.calibration.line), Beliefs(*update.read_previous_pairs(task, "pairs", "weight"))
    return Learnt(
        model.scorer, curve, beliefs, model.calibration.sample, model.expected / max(1, model.calibration.remaining)
    )


def _write(task: Task, learnt: Learnt, answer: Answer) -> ModelRecord:
    (pairs, candidates, is_given, *_), log_odds, score, probability = answer
    is_kept = (best_places(pairs, score) < KEPT) | (probability > BELIEVED)
    _write_candidates(
        task, pairs.take(is_kept), *(column[is_kept] for column in (is_given, log_odds, score, probability))
    )
    accounts = np.empty(candidates.size, np.int32)
    accounts[np.concatenate(candidates.pairs)] = np.concatenate(pairs)
    write_evidence(task.output_directory / "evidence", candidates.take(is_kept & ~is_given), accounts)
    array_io.write_soft_matches(task.output_directory, [(*learnt.beliefs, False)])
    expected, line = float(probability[~is_given].sum()), np.array(learnt.curve[:2])
    calibration = Calibration(line, np.empty(0), expected / max(learnt.reach, 1e-3), learnt.sample)
    return Model(learnt.scorer, calibration).save(task.output_directory, expected)


def _write_unlearnt(task: Task, matching: Matching) -> None:
    """The anchors, and the accounts that look most alike, as a start for a review."""
    anchors, (alike, votes) = matching.anchors, matching.evidence.alike
    is_open = ~alike.isin(anchors) & ~alike.isin(matching.known.rejected)
    pairs = Pairs.concatenate(anchors, alike.take(is_open))
    is_given, unknown = np.arange(pairs.size) < anchors.size, np.full(pairs.size, np.nan, np.float32)
    score = np.concatenate([np.full(anchors.size, votes.max(initial=0) + 1), votes[is_open]])
    _write_candidates(task, pairs, is_given, unknown, score, np.where(is_given, 1, unknown))


def _write_candidates(
    task: Task, pairs: Pairs, is_given: np.ndarray, log_odds: np.ndarray, score: np.ndarray, probability: np.ndarray
) -> None:
    write_candidates(
        task,
        pairs,
        score,
        pairs.take(is_given),
        rank=best_places(pairs, score) + 1,
        log_odds=np.where(is_given, np.nan, log_odds),
        probability=probability,
        chosen=probability > BELIEVED,
        suspect=np.zeros(pairs.size, bool),
    )
