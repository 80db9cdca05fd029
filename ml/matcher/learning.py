"""From settled passes to a calibrated model, by the way that suits how the anchors were picked."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import call
from typing import Any, NamedTuple

import numpy as np

from jarua.config.settings import MatcherSettings
from jarua.ml.core.parallel_map import map_concurrent
from jarua.ml.matcher.anchor_calibration import calibrate, sample_of
from jarua.ml.matcher.beliefs import Beliefs
from jarua.ml.matcher.folds import mean_beliefs
from jarua.ml.matcher.model import Model
from jarua.ml.matcher.passes import Inputs, Pass
from jarua.ml.matcher.reseeding import calibrate_with_seeds, with_seeds
from jarua.ml.matcher.resemblance import Difference, differences, is_by_relations
from jarua.ml.matcher.scorer import Scorer
from jarua.ml.matcher.self_training import Lesson, first_lesson, self_train
from jarua.progress import ProgressReporter


class Learnt(NamedTuple):
    """What the answer starts from."""

    model: Model
    beliefs: Beliefs
    suspect: np.ndarray
    differences: Sequence[Difference] | None = ()


def learn(
    inputs: Inputs, last: Pass, fit: Callable[[], Scorer], settings: MatcherSettings, progress: ProgressReporter
) -> Learnt:
    """Anchors that are like the pairs found calibrate their own scorer. Otherwise other pairs have to teach too.

    `fit` gives the scorer that the anchors teach.
    """
    if inputs.anchors.seeded.any():
        return _from_seeds(inputs, last, fit, (), progress)
    progress(0, "comparing the anchors with the pairs found")
    both: list[Callable[[], Any]] = [partial(first_lesson, inputs, last), fit]
    (lesson, scorer), sample = (
        map_concurrent(call, both, not inputs.evidence.effort.lean),
        sample_of(inputs.anchors, last),
    )
    unlike = differences(lesson.sure, sample, last.folds[0].hidden)
    if not unlike and (calibration := calibrate(inputs, last, sample)):
        if unlike is None:  # nothing shows that they are a fair sample, so recall must not rest on them
            calibration = calibration._replace(sample=0)
        return Learnt(Model(scorer, calibration), mean_beliefs(last.folds), last.suspect, unlike)
    progress = progress.create_subrange(0.2, 1)
    if is_by_relations(unlike or ()) and (
        more := with_seeds(inputs, last, settings.max_passes, progress.create_subrange(0, 0.9))
    ):
        seeded, last = more
        fit = partial(Scorer.fit, last.examples, inputs.seed, final=True)
        learnt = _from_seeds(seeded, last, fit, unlike, progress.create_subrange(0.9, 1))
        return learnt._replace(suspect=learnt.suspect[~seeded.anchors.seeded])
    return _self_taught(inputs, last, lesson, unlike, progress)


def _from_seeds(
    inputs: Inputs,
    last: Pass,
    fit: Callable[[], Scorer],
    unlike: Sequence[Difference] | None,
    progress: ProgressReporter,
) -> Learnt:
    if calibration := calibrate_with_seeds(inputs, last):
        return Learnt(Model(fit(), calibration), mean_beliefs(last.folds), last.suspect, unlike)
    return _self_taught(inputs, last, first_lesson(inputs, last), unlike, progress)


def _self_taught(
    inputs: Inputs, last: Pass, first: Lesson, unlike: Sequence[Difference] | None, progress: ProgressReporter
) -> Learnt:
    lesson, scorer = self_train(inputs, last.folds, first, unlike or (), progress)
    return Learnt(Model(scorer, lesson.calibration), lesson.course.beliefs, lesson.course.suspect, unlike)
