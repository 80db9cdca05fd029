"""From scores to probabilities: the form that every way of calibrating ends in."""

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import expit, logit

from jarua.ml.core.pairs import Pairs
from jarua.ml.matcher.squashing import squashed_sum

if TYPE_CHECKING:
    from jarua.ml.matcher.candidates import Candidates

MAX_RAISE = 3.0
"""The most that calibration may add to a score."""
TEMPER, TEMPER_WITHOUT_PROFILES = 0.8, 0.9
"""Without a fair sample the line is uncertain, so the published log-odds are drawn towards even by this factor.
Without profiles, the decoys have been given their whole allowance, which already flattens the line."""


class Calibration(NamedTuple):
    """The log-odds are `line[0] + line[1] * score + squashed evidence @ weights`."""

    line: np.ndarray
    weights: np.ndarray
    remaining: float
    """The true pairs beyond the anchors. Without a fair sample, only those that the evidence shows."""
    sample: int
    """The anchors that served as a fair sample of the true pairs; 0 if there was none."""
    doubt: float | None = None
    """If set, the next pass believes the calibrated log-odds less this much, and not the scores."""
    audit: tuple[float, float] | None = None
    """The intercept and slope by which an audit's verdicts correct the published log-odds."""

    def probabilities(self, score: np.ndarray, candidates: Candidates) -> np.ndarray:
        log_odds = float(self.line[0]) + float(self.line[1]) * score
        if self.weights.any():
            log_odds += candidates.map(partial(squashed_sum, weights=self.weights))
        alone = expit(np.minimum(log_odds, score + MAX_RAISE))
        return shared_out(candidates.pairs, alone, candidates.size)

    def stated(self, score: np.ndarray, candidates: Candidates, has_profiles: bool) -> np.ndarray:
        """The probabilities that a run publishes."""
        chances = self.probabilities(score, candidates)
        temper = 1 if self.sample else TEMPER if has_profiles else TEMPER_WITHOUT_PROFILES
        if (line := self.audit or (0, 1)) == (0, 1) and temper == 1:
            return chances
        return shared_out(candidates.pairs, expit(line[0] + line[1] * temper * logit(chances)), candidates.size)

    def belief(self, score: np.ndarray, candidates: Candidates) -> np.ndarray:
        """The log-odds that the next pass starts from."""
        return score if self.doubt is None else logit(self.probabilities(score, candidates)) - self.doubt


def shared_out(pairs: Pairs, chances: np.ndarray, size: int) -> np.ndarray:
    """Chances that were worked out for each pair alone, lowered where they give a user more than a whole partner."""
    totals = [np.bincount(side, chances, size).astype(np.float32).clip(1)[side] for side in pairs]
    return (chances / np.maximum(*totals)).astype(np.float32)
