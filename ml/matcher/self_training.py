"""Learning from the pairs that the run finds, where the anchors are not like them.

A scorer that has seen only anchors with equal e-mail addresses takes every other pair for false. So the anchors are
weakened before they teach, and the scorer can insist on no kind of evidence. Decoys tell which of the pairs that it
then ranks high stand out from chance. Those teach the next scorer beside the anchors, and it finds harder pairs.

A scorer overrates the pairs that it has learnt from. So the source users are dealt into parts, and each lesson takes
its new examples and its decoys from the one part that its scorer was not taught.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from jarua.ml.core.assignment import Assignment, select_mutual_best
from jarua.ml.core.pairs import Pairs
from jarua.ml.matcher.beliefs import Beliefs
from jarua.ml.matcher.calibration import Calibration
from jarua.ml.matcher.decoys import Bests, Decoys, decoys_for, line_for
from jarua.ml.matcher.folds import Anchors, Fold, mean_beliefs
from jarua.ml.matcher.gathering import Gathered, gather
from jarua.ml.matcher.passes import Inputs, Pass, Scored, examples_of, teachers
from jarua.ml.matcher.resemblance import Difference
from jarua.ml.matcher.scorer import Examples, Scorer
from jarua.ml.matcher.weakening import weakened, without_degrees
from jarua.progress import ProgressReporter

PARTS, LESSONS = 3, 5
LIKELY, SURE, CERTAIN = 0.5, 0.6, 0.9
"""The least probability of a pair that gives decoys, of one that teaches, and of one that overrules an anchor."""
ENOUGH_DRAWN, MAX_DRAWN = 100, 2000
DOUBT, DOUBT_WITHOUT_PROFILES = 3.0, 1.5
"""False pairs that are believed together vouch for each other, which no decoy shows. So pairs are believed as if
their log-odds were this much lower. Relations alone need more of their beliefs in order to spread."""


@dataclass(frozen=True, kw_only=True)
class Course:
    """What the lessons so far have left."""

    beliefs: Beliefs
    """About the hidden anchors and the unknown pairs."""
    suspect: np.ndarray
    of_anchors: Sequence[Examples]
    """By fold."""
    of_found: Mapping[int, Examples] = field(default_factory=dict)
    """By part, as are the best scores."""
    bests: Mapping[int, Bests] = field(default_factory=dict)


@dataclass(frozen=True)
class Lesson:
    """A pass of self-training in one fold."""

    course: Course
    calibration: Calibration
    sure: Scored
    """The pairs that it was sure of, hidden anchors among them."""


def first_lesson(inputs: Inputs, last: Pass) -> Lesson:
    """One pass in the first fold, with weakened anchors. Its sure pairs show whether the anchors are like them."""
    course = Course(beliefs=mean_beliefs(last.folds), suspect=last.suspect, of_anchors=last.examples)
    return _lesson(inputs, last.folds, course, 0, differences=())


def self_train(
    inputs: Inputs,
    folds: Sequence[Fold],
    lesson: Lesson,
    differences: Sequence[Difference],
    progress: ProgressReporter,
) -> tuple[Lesson, Scorer]:
    """The last of the lessons after the first, and the scorer that the run keeps."""
    lessons = max(LESSONS, len(folds))  # each fold's hidden anchors are checked in its own lesson
    for number in range(1, lessons):
        progress((number - 1) / (lessons - 1), "learning from the pairs found")
        lesson = _lesson(inputs, folds, lesson.course, number, differences)
    course, rng = lesson.course, np.random.default_rng([inputs.seed, lessons])
    examples = _taught(course.of_anchors, [*course.of_found.values()], differences, rng)
    return lesson, Scorer.fit(examples, inputs.seed, final=True)


def _lesson(
    inputs: Inputs, folds: Sequence[Fold], course: Course, number: int, differences: Sequence[Difference]
) -> Lesson:
    size, rng = inputs.evidence.size, np.random.default_rng([inputs.seed, number])
    turn, part = number % len(folds), number % PARTS
    is_given = course.beliefs.pairs.has_account_in(folds[turn].given)
    fold = replace(folds[turn], beliefs=course.beliefs.take(~is_given))
    scorer = Scorer.fit(_taught(*_examples_without(course, turn, part), differences, rng), inputs.seed)

    gathered, score, decoys = scored_with_decoys(inputs, fold, scorer, rng)
    candidates, pairs = gathered.candidates, gathered.candidates.pairs

    untaught = [part] if course.of_found else range(PARTS)
    bests = {**course.bests, **{n: decoys.bests.take(decoys.bests.source % PARTS == n) for n in untaught}}
    calibration = _calibration(fold, scorer, bests.values())
    probability = calibration.probabilities(score, candidates)

    is_sure = (probability > SURE) & select_mutual_best(pairs, score, size)
    found = _drawn(Beliefs(pairs, probability).take(is_sure & ~pairs.has_account_in(fold.hidden)), SURE, size, rng)
    suspect = _suspects(inputs.anchors, course.suspect, turn, pairs.take(probability > CERTAIN))
    of_anchors = examples_of(gathered, teachers(inputs.anchors, suspect, turn))
    beliefs = fold.beliefs.revised(pairs, calibration.belief(score, candidates))
    course = Course(
        beliefs=Beliefs.joined(beliefs, course.beliefs.take(is_given)),
        suspect=suspect,
        of_anchors=[of_anchors if n == turn else earlier for n, earlier in enumerate(course.of_anchors)],
        of_found={**course.of_found, **{n: _examples_of_part(gathered, found, decoys, n) for n in untaught}},
        bests=bests,
    )
    return Lesson(course, calibration, Scored(candidates.take(is_sure), score[is_sure]))


def scored_with_decoys(
    inputs: Inputs, fold: Fold, scorer: Scorer, rng: np.random.Generator
) -> tuple[Gathered, np.ndarray, Decoys]:
    """The fold's candidates, their scores after assignment, and decoys for a sample of its likely pairs."""
    size = inputs.evidence.size
    matches = _drawn(fold.beliefs.take(~fold.beliefs.pairs.has_account_in(fold.hidden)), LIKELY, size, rng)
    if matches.size < ENOUGH_DRAWN:  # anchors are a last resort: a wrong one's "decoy" would be the true partner
        matches = _drawn(fold.beliefs, LIKELY, size, rng)
    gathered = gather(fold, inputs.rejected, far=True, unsettled=Pairs.concatenate(matches, fold.hidden))
    candidates = gathered.candidates
    assigned = Assignment.from_log_odds(candidates.pairs, candidates.map(scorer.rough_log_odds), size)
    return gathered, assigned.score, decoys_for(candidates, assigned, scorer, matches, fold)


def _examples_without(course: Course, fold: int, part: int) -> tuple[Sequence[Examples], list[Examples]]:
    others = [examples for number, examples in enumerate(course.of_anchors) if number != fold]
    of_found = [examples for number, examples in course.of_found.items() if number != part]
    return others if Examples.suffice(others) else course.of_anchors, of_found


def _taught(
    of_anchors: Sequence[Examples],
    of_found: Sequence[Examples],
    differences: Sequence[Difference],
    rng: np.random.Generator,
) -> list[Examples]:
    weak = [weakened(examples, of_found, differences, rng) for examples in of_anchors]
    return [without_degrees(examples) for examples in (*weak, *of_found)]


def _drawn(beliefs: Beliefs, least: float, size: int, rng: np.random.Generator) -> Pairs:
    """A sample of the one-to-one pairs above the least weight, each drawn with the chance that it is true."""
    pairs, weights = beliefs
    is_drawn = select_mutual_best(pairs, weights, size) & (weights > np.maximum(least, rng.random(pairs.size)))
    return pairs.take(np.sort(rng.permutation(np.flatnonzero(is_drawn))[:MAX_DRAWN]))


def _calibration(fold: Fold, scorer: Scorer, bests: Iterable[Bests]) -> Calibration:
    line = line_for(Bests.joined(bests), fold, scorer)
    doubt = DOUBT if fold.evidence.profiles.comparisons else DOUBT_WITHOUT_PROFILES
    return Calibration(line, np.zeros(len(scorer.measures)), remaining=0.0, sample=0, doubt=doubt)


def _suspects(anchors: Anchors, suspect: np.ndarray, fold: int, sure: Pairs) -> np.ndarray:
    """A scorer that has learnt the rule believes the rule's mistakes too. This one may be sure of another partner."""
    is_rivalled = anchors.pairs.has_account_in(sure) & ~anchors.pairs.isin(sure) & ~anchors.confirmed
    return np.where(anchors.hidden_in == fold, is_rivalled | (suspect & ~anchors.pairs.isin(sure)), suspect)


def _examples_of_part(gathered: Gathered, found: Pairs, decoys: Decoys, part: int) -> Examples:
    """Found pairs and their rivals. No rival of a true pair is a lone namesake, so decoys supply those."""
    measures, table, labels = examples_of(gathered, found.take(found.source % PARTS == part))
    namesakes = decoys.namesakes[decoys.namesake_source % PARTS == part]
    return Examples(measures, np.concatenate([table, namesakes]), np.append(labels, np.zeros(len(namesakes), bool)))
