"""The pairs that one pass hands to the next, each weighted by its probability."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from jarua.ml.core.pairs import Pairs

MIN_WEIGHT = 0.01
DAMPING = 0.3
"""The share of a belief that comes from the pass before, which evens out the noise of retraining."""


class Beliefs(NamedTuple):
    pairs: Pairs
    weights: np.ndarray

    @classmethod
    def empty(cls) -> Self:
        return cls(Pairs.empty(), np.empty(0, np.float32))

    @classmethod
    def joined(cls, *parts: Beliefs) -> Self:
        return cls(Pairs.concatenate(*(part.pairs for part in parts)), np.concatenate([part.weights for part in parts]))

    def take(self, which: np.ndarray) -> Beliefs:
        return Beliefs(self.pairs.take(which), self.weights[which])

    def weights_of(self, pairs: Pairs) -> np.ndarray:
        """The weights of those of the pairs that are believed at all."""
        return self.weights[self.pairs.isin(pairs)]

    def revised(self, candidates: Pairs, score: np.ndarray) -> Beliefs:
        """What to believe once the candidates have these log-odds after assignment."""
        chances, before = expit(score), candidates.find_indices(self.pairs)
        if self.pairs.size:
            chances *= 1 - DAMPING
            chances[before[before >= 0]] += DAMPING * self.weights[before >= 0]
        return Beliefs(candidates, chances).take(chances > MIN_WEIGHT)
