"""JARUA's Algorithm 1 across rounds: the next round's training pairs, and the stopping rule."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jarua.ml.core.pairs import Pairs

MIN_HELD_OUT_ANCHORS = 5
MIN_SCORE_GAIN = 0.002


class NextRound(NamedTuple):
    """The training pairs of the next round, and whether it is the last."""

    pairs: Pairs
    is_last: bool
    """Whether this is the final round, which also trains on the held-out anchors."""


def assign_held_out_fold(anchors: Pairs, fraction: float, seed: int) -> np.ndarray:
    """Return fold 0 for a random `fraction` of `anchors`, which are held out, and -1 for the others.

    No anchor is held out if that would be fewer than `MIN_HELD_OUT_ANCHORS`.
    """
    count = round(fraction * anchors.size)
    random_keys = np.random.default_rng(seed).permutation(anchors.size)
    return np.where((random_keys < count) & (count >= MIN_HELD_OUT_ANCHORS), 0, -1)


def plan_next_round(
    anchors: Pairs, training_pairs: Sequence[Pairs], predicted: Pairs, scores: list[float], may_continue: bool
) -> NextRound:
    """Add `predicted` to the training pairs, until it is empty or the held-out `scores` stop improving.

    `training_pairs` and `scores` have one entry per round. Once the score stops improving, the last round reverts to
    the best round's pairs. Ties go to the latest round, because easy anchors score perfectly before any pair is added.
    """
    is_improving = scores[-1] > max(scores[:-1], default=-1) + MIN_SCORE_GAIN
    best_round = max(reversed(range(len(scores))), key=scores.__getitem__)
    pairs = Pairs.union(training_pairs[-1], predicted) if is_improving else training_pairs[best_round]
    if may_continue and predicted.size and is_improving:
        return NextRound(pairs, is_last=False)
    return NextRound(Pairs.union(anchors, pairs.take(~pairs.has_account_in(anchors))), is_last=True)
