"""A pass decides every pair afresh in every fold: candidates, evidence, a scorer and an assignment."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from jarua.ml.core.assignment import normalize_assignment
from jarua.ml.core.kernels import compute_margins
from jarua.ml.core.pairs import Pairs
from jarua.ml.core.parallel_map import map_concurrent
from jarua.ml.evidence.embeddings import EmbeddingEvidence
from jarua.ml.evidence.kinds import Evidence
from jarua.ml.matcher.beliefs import Beliefs
from jarua.ml.matcher.candidates import Candidates
from jarua.ml.matcher.folds import Anchors, Fold
from jarua.ml.matcher.gathering import Gathered, gather
from jarua.ml.matcher.scorer import Examples, Scorer
from jarua.progress import ProgressReporter
from jarua.schemas.summaries import IterationRecord

IMPLAUSIBLE, NEGLIGIBLE = -6.0, -7.0
"""The log-odds that all but rule a pair out, and the score below which calibration need not see it."""
WIDER = 5
"""Lists are made this many times as long when they hold too few pairs to learn from."""
MAX_EXAMPLES = 1000
"""The most hidden anchors of one fold whose candidates train the scorer."""
MIN_GAIN, PATIENCE = 0.004, 3
EASY = 0.6
"""Above this mean probability of the hidden anchors, the evidence is plentiful."""
FEW_SUSPECTS = 0.03
"""Past this share of the anchors, weeding out the wrong ones makes the gains too uneven to foretell."""


@dataclass(frozen=True, kw_only=True)
class Inputs:
    """What stays the same through a round."""

    evidence: Evidence
    anchors: Anchors
    rejected: Pairs
    seed: int
    embeddings: Sequence[EmbeddingEvidence] = ()
    """Each fold's, from an encoder that never saw the fold's hidden anchors; or none."""


class State(NamedTuple):
    """What one round hands to the next."""

    beliefs: Sequence[Beliefs]
    """Each fold's."""
    suspect: np.ndarray
    """Which anchors the evidence contradicts."""

    @classmethod
    def first(cls, anchors: Anchors) -> Self:
        return cls([Beliefs.empty() for _ in anchors.folds], np.zeros(anchors.pairs.size, bool))


class Scored(NamedTuple):
    candidates: Candidates
    score: np.ndarray
    """Log-odds after assignment."""


@dataclass(frozen=True, kw_only=True)
class Pass:
    """How things stand after a pass."""

    folds: Sequence[Fold]
    suspect: np.ndarray
    withheld: np.ndarray
    """Anchors with no evidence for them, where most have plenty. They are given to no fold, which leaves their users
    free to show a better partner. If one does, the anchor becomes suspect."""
    records: Sequence[IterationRecord] = ()
    """One for each pass so far."""
    examples: Sequence[Examples] = ()
    scored: Sequence[Scored] = ()
    """Each fold's likelier candidates. There are none if there was too little to learn from."""

    @property
    def hidden_weight(self) -> float:
        """The mean probability of the hidden anchors: a smoother measure of progress than their rank."""
        held = sum(fold.hidden_weight * fold.hidden.size for fold in self.folds)
        return held / max(1, sum(fold.hidden.size for fold in self.folds))


def begin(inputs: Inputs, state: State) -> Pass:
    """The folds before a round's first pass. All that a fold's evidence knows of anchors is of those it is given."""
    anchors, folds = inputs.anchors, []
    given = [anchors.given(number, state.suspect) for number in anchors.folds]
    for number, evidence in enumerate(inputs.evidence.narrowed(given)):
        own = replace(evidence, embeddings=inputs.embeddings[number]) if inputs.embeddings else evidence
        folds.append(Fold(own, given[number], anchors.hidden(number), state.beliefs[number]))
    return Pass(folds=folds, suspect=state.suspect, withheld=np.zeros_like(state.suspect))


def settle(inputs: Inputs, last: Pass, max_passes: int, progress: ProgressReporter) -> Pass:
    """Make passes until the hidden anchors stop gaining."""
    best, stale, weights = last.hidden_weight, 0, []
    is_resumed = best > 0
    for number in range(max_passes):
        progress(1 - 0.75**number, f"pass {number + 1}")
        last = replace(last, examples=(), scored=())  # they are large, and the next pass makes its own
        last = advance(inputs, last, far=number == 0)
        if not last.scored:
            break
        weights.append(weight := last.hidden_weight)
        best, stale = (weight, 0) if weight > best + MIN_GAIN else (best, stale + 1)
        # Where most anchors are still lost, a quiet pass is often followed by a better one.
        if stale >= (1 if weight > EASY or is_resumed else PATIENCE) or weight > 1 - 2 * MIN_GAIN:
            break
        if weight > EASY and last.suspect.mean() < FEW_SUSPECTS and _next_gain(weights) < MIN_GAIN:
            break
    return last


def _next_gain(weights: Sequence[float]) -> float:
    """Where evidence is plentiful, each pass gains about the same share of what the one before it did."""
    gains = np.diff(weights[-3:])
    return float(gains[1] ** 2 / gains[0]) if len(gains) == 2 and gains[0] > 0 else np.inf


def advance(inputs: Inputs, last: Pass, far: bool) -> Pass:
    """One pass in every fold. It scores nothing if the candidates hold too few hidden anchors to learn from."""
    anchors, size, at_once = inputs.anchors, inputs.evidence.size, not inputs.evidence.effort.lean
    folds = [replace(f, given=anchors.given(n, last.suspect | last.withheld)) for n, f in enumerate(last.folds)]
    # Once nearly everyone has settled, the short lists hold no wrong pair to learn from.
    for width, is_far in ((1, far), (WIDER, True)):
        gathered = map_concurrent(partial(gather, rejected=inputs.rejected, width=width, far=is_far), folds, at_once)
        examples = [examples_of(g, teachers(anchors, last.suspect, n)) for n, g in enumerate(gathered)]
        if Examples.suffice(examples):
            break
    else:
        return replace(last, folds=folds)

    def assigned(number: int) -> tuple[np.ndarray, np.ndarray]:
        candidates = gathered[number].candidates
        log_odds = candidates.map(scorer_for(number, examples, inputs.seed).rough_log_odds)
        return log_odds, normalize_assignment(candidates.pairs, log_odds, size)

    scored, plausible, hits = [], [], 0
    for number, (log_odds, score) in enumerate(map_concurrent(assigned, anchors.folds, at_once)):
        fold, candidates = folds[number], gathered[number].candidates
        folds[number] = replace(fold, beliefs=fold.beliefs.revised(candidates.pairs, score))
        scored.append(Scored(candidates.take(score > NEGLIGIBLE), score[score > NEGLIGIBLE]))
        plausible.append(candidates.pairs.take(log_odds > IMPLAUSIBLE))
        hits += _ranked_first(fold.hidden, candidates.pairs, score, size)
    records = [*last.records, _record(folds, hits)]
    return _with_suspects(
        anchors, replace(last, folds=folds, records=records, examples=examples, scored=scored), plausible
    )


def scorer_for(fold: int, examples: Sequence[Examples], seed: int) -> Scorer:
    """From the other folds' examples. One that had seen a fold's own hidden anchors would favour them."""
    others = [*examples[:fold], *examples[fold + 1 :]]
    return Scorer.fit(others if Examples.suffice(others) else examples, seed)


def teachers(anchors: Anchors, suspect: np.ndarray, fold: int) -> Pairs:
    """The hidden anchors that a fold's examples come from. A lone fold keeps half of them back for calibration."""
    sound = anchors.pairs.take((anchors.hidden_in == fold) & ~suspect)
    return sound.take(slice(None, None, max(2 if len(anchors.folds) == 1 else 1, -(-sound.size // MAX_EXAMPLES))))


def examples_of(gathered: Gathered, true_pairs: Pairs) -> Examples:
    """The true pairs, their rivals, and the rejected pairs."""
    candidates, rejected = gathered
    near = candidates.take(candidates.pairs.has_account_in(true_pairs))
    labels = np.concatenate([near.pairs.isin(true_pairs), np.zeros(rejected.pairs.size, bool)])
    return Examples(candidates.measures, np.concatenate([near.table, rejected.table]), labels)


def _ranked_first(wanted: Pairs, pairs: Pairs, score: np.ndarray, size: int) -> int:
    at = pairs.find_indices(wanted)
    return int((~(compute_margins(score, pairs.source, size)[at[at >= 0]] <= 0)).sum())


def _record(folds: Sequence[Fold], hits: int) -> IterationRecord:
    found = [(fold.beliefs.weights[~fold.beliefs.pairs.isin(fold.hidden)] > 0.5).sum() for fold in folds]
    hidden = sum(fold.hidden.size for fold in folds)
    return IterationRecord(hidden_hits=round(hits / hidden, 4), pairs=round(np.mean(found)))


def _with_suspects(anchors: Anchors, last: Pass, plausible: Sequence[Pairs]) -> Pass:
    """An anchor is suspect when, hidden, it is all but ruled out, and a rival looks like a typical true pair."""
    weights = np.concatenate([fold.beliefs.weights_of(fold.hidden) for fold in last.folds])
    typical = max(0.8, float(np.quantile(weights[weights > 0.5], 0.25))) if (weights > 0.5).any() else 1.0
    suspect, withheld = last.suspect.copy(), last.withheld.copy()
    for number, fold in enumerate(last.folds):
        own = anchors.hidden_in == number
        is_rivalled = fold.hidden.has_account_in(fold.beliefs.pairs.take(fold.beliefs.weights >= typical))
        is_implausible = ~fold.hidden.isin(plausible[number]) & ~anchors.confirmed[own]
        suspect[own], withheld[own] = is_implausible & is_rivalled, is_implausible & (last.hidden_weight > EASY)
    return replace(last, suspect=suspect, withheld=withheld)
