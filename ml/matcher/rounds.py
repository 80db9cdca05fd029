"""A round of the matcher: from its inputs and the last round's state, to the next state or the answer."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from jarua.config.settings import MatcherSettings
from jarua.ml.core.assignment import select_mutual_best
from jarua.ml.core.pairs import Pairs
from jarua.ml.matcher.answer import Answer, answer, refreshed
from jarua.ml.matcher.auditing import NO_AUDIT, Audited, corrected
from jarua.ml.matcher.folds import Fold, merged
from jarua.ml.matcher.learning import learn
from jarua.ml.matcher.model import Model
from jarua.ml.matcher.passes import MIN_GAIN, Inputs, Pass, State, begin, settle
from jarua.ml.matcher.resemblance import Difference
from jarua.ml.matcher.scorer import Scorer
from jarua.ml.matcher.seeding import needs_seeds
from jarua.ml.matcher.unlearnt import unlearnt_answer
from jarua.progress import ProgressReporter
from jarua.schemas.results import ENCODER_GROUP
from jarua.schemas.summaries import IterationRecord

TRUSTED = 0.9
"""Pairs above this probability extend the relations and train the next round's encoder."""
MIN_FOUND_SHARE, MIN_FOUND = 0.05, 8
"""The hidden anchors that have to rank first, as a share and as a count, for a model to be worth anything."""


class Unsettled(NamedTuple):
    """The end of a round that another should follow."""

    beliefs: list[tuple[Pairs, np.ndarray, np.ndarray]]
    """Each fold's pairs with its anchors, their weights, and which of them are trusted."""
    suspects: Pairs


class Round(NamedTuple):
    passes: list[IterationRecord]
    outcome: Unsettled | Answer
    differences: Sequence[Difference] | None = ()
    """How the anchors differ from the pairs found; None if there were too few to compare."""


def play_round(
    inputs: Inputs,
    state: State,
    settings: MatcherSettings,
    is_last: bool,
    progress: ProgressReporter,
    audited: Audited = NO_AUDIT,
) -> Round:
    rejected = inputs.rejected
    inputs = replace(inputs, rejected=rejected.take(~rejected.isin(audited.different)))
    progress(0, "listing like profiles")
    first = begin(inputs, state)
    last = settle(inputs, first, settings.max_passes, progress.create_subrange(0, 0.5))
    passes, anchors = list(last.records), inputs.anchors
    known = anchors.pairs.take(~anchors.seeded)
    if not _has_learnt(last, anchors.pairs.size):
        if not is_last and _awaits_encoder(inputs) and not needs_seeds(known):
            return Round(passes, Unsettled(list(map(_handed_on, first.folds)), Pairs.empty()))
        progress(0.8, "the answer")
        (evidence,) = inputs.evidence.narrowed([known])
        return Round(passes, unlearnt_answer(Fold(evidence, known), rejected))

    scorer = cache(partial(Scorer.fit, last.examples, inputs.seed, final=True))
    if not is_last and _is_worth_another(inputs, first, last, scorer, settings):
        return Round(passes, Unsettled(list(map(_handed_on, last.folds)), anchors.pairs.take(last.suspect)))

    learnt = learn(inputs, last, scorer, settings, progress.create_subrange(0.5, 0.8))
    progress(0.8, "the answer")
    # Seeds are not given: they remain beliefs, as strong as they were while hidden.
    fold = merged(last.folds, anchors.pairs.take(~anchors.seeded & ~learnt.suspect), learnt.beliefs)
    suspects = anchors.pairs.take(~anchors.seeded & learnt.suspect)
    del first, last, scorer  # the answer's longer lists need the room
    if len(anchors.folds) > 1:  # a lone fold has had most of the anchors all along
        fold = refreshed(fold, learnt.model, rejected)
    model = corrected(learnt.model, fold, rejected, audited)
    return Round(passes, answer(fold, model, rejected, suspects), learnt.differences)


def replay(fold: Fold, model: Model, rejected: Pairs, suspects: Pairs, audited: Audited = NO_AUDIT) -> Answer:
    """Decide every pair afresh with an earlier run's model, whose candidates are taken to miss as much as they did."""
    (evidence,) = fold.evidence.narrowed([fold.given])
    fold = refreshed(replace(fold, evidence=evidence), model, rejected)
    model = corrected(model, fold, rejected, audited)
    found = answer(fold, model, rejected, suspects)
    return replace(found, model=model.for_expected(found.expected))


def _handed_on(fold: Fold) -> tuple[Pairs, np.ndarray, np.ndarray]:
    pairs = Pairs.concatenate(fold.given, fold.beliefs.pairs)
    weights = np.concatenate([np.ones(fold.given.size, np.float32), fold.beliefs.weights])
    return pairs, weights, (weights > TRUSTED) & select_mutual_best(pairs, weights, fold.evidence.size)


def _has_learnt(last: Pass, anchors: int) -> bool:
    return bool(last.scored) and last.records[-1]["hidden_hits"] >= max(MIN_FOUND / anchors, MIN_FOUND_SHARE)


def _awaits_encoder(inputs: Inputs) -> bool:
    """Whether a first encoder could propose new pairs. Propagation has weighed them all already."""
    return not inputs.embeddings and not inputs.evidence.propagation


def _is_worth_another(
    inputs: Inputs, first: Pass, last: Pass, scorer: Callable[[], Scorer], settings: MatcherSettings
) -> bool:
    """All that another round brings is a better encoder, so the encoder has to count, and there has to be room."""
    if not inputs.embeddings:  # where the other evidence teaches anything, no benchmark has gained from a first one
        return False
    has_gained = first.hidden_weight + 2 * MIN_GAIN < last.hidden_weight < 1 - 5 * MIN_GAIN
    return has_gained and scorer().share_of([ENCODER_GROUP]) >= settings.min_encoder_share
