"""What a run says of its own found matches: precision, recall and overlap, each with a range.

The ranges allow for chance, and for the error of the probabilities themselves that the benchmarks show. They are meant
to hold the truth in nine runs of ten.
"""

from typing import NamedTuple

import numpy as np

from jarua.ml.matcher.model import sample_in
from jarua.schemas.summaries import EstimateRanges, Estimates, ModelRecord

FEWER_FALSE, MORE_FALSE, MORE_FALSE_BY_DECOYS = 1 / 3, 1.5, 3.0
"""The false matches may be this many times as many as the probabilities say."""
RECALL_ERROR = 0.04
"""Beyond the chance of which anchors were drawn."""
FEWER_MISSED = 0.2
"""Without a fair sample, the pairs that were missed are at least this share of what their probabilities add up to."""
WIDEST = 0.2
"""Without a fair sample, a wider range is given alone, with no figure."""


class Estimate(NamedTuple):
    figure: float
    low: float
    high: float


def estimated(passed: np.ndarray, model: ModelRecord, anchors: int, smaller: int | None) -> Estimates | None:
    """For pairs with these probabilities. `anchors` are those that stand, and `smaller` is the smaller network."""
    if (remaining := model.get("remaining")) is None:
        return None
    sample, most = sample_in(model), max(1, smaller - anchors) if smaller else np.inf
    right = _right(passed.astype(np.float64), sample)
    if sample:
        recall, true = _by_sample(right.figure, remaining, sample)
    else:
        recall, true = _bounds(right, remaining, most)
    precision = Estimate(*(count / max(1, len(passed)) for count in right))
    overlap = Estimate(*((anchors + count) / smaller for count in true)) if smaller else None
    has_recall = remaining >= 1 and bool(sample or len(passed))
    return Estimates(
        precision=_share(precision.figure) if len(passed) else None,
        recall=_figure(recall, sample) if has_recall else None,
        overlap=_figure(overlap, sample) if overlap else None,
        ranges=EstimateRanges(
            precision=_range(precision) if len(passed) else None,
            recall=_range(recall) if has_recall else None,
            overlap=_range(overlap) if overlap else None,
        ),
    )


def _right(passed: np.ndarray, sample: int) -> Estimate:
    """How many of the pairs are true."""
    false, chance = (1 - passed).sum(), 2 * np.sqrt((passed * (1 - passed)).sum() + 1)
    more = MORE_FALSE + 3 / np.sqrt(sample) if sample else MORE_FALSE_BY_DECOYS
    counts = false, more * false + chance, FEWER_FALSE * false - chance
    return Estimate(*(len(passed) - np.clip(count, 0, len(passed)) for count in counts))


def _by_sample(right: float, remaining: float, sample: int) -> tuple[Estimate, Estimate]:
    """The recall, and the true pairs beyond the anchors."""
    recall = min(1, right / max(remaining, 1))
    error = RECALL_ERROR + 2 * np.sqrt(recall * (1 - recall) / sample)
    spread = 1 + error / max(recall, RECALL_ERROR)
    return Estimate(recall, recall - error, recall + error), Estimate(remaining, remaining / spread, remaining * spread)


def _bounds(right: Estimate, remaining: float, most: float) -> tuple[Estimate, Estimate]:
    """The same without a fair sample. Pairs that leave no trace cannot be counted, so anyone may have a partner."""
    missed = FEWER_MISSED * max(0, remaining - right.figure)
    recall = _between(right.low / most, right.high / max(right.high + missed, 1))
    return recall, _between(min(most, right.low + missed), most)


def _between(low: float, high: float) -> Estimate:
    return Estimate((low + high) / 2, low, high)


def _figure(estimate: Estimate, sample: int) -> float | None:
    return _share(estimate.figure) if sample or estimate.high - estimate.low <= WIDEST else None


def _range(estimate: Estimate) -> list[float]:
    return [_share(estimate.low), _share(estimate.high)]


def _share(value: float) -> float:
    return round(float(np.clip(value, 0, 1)), 4)
