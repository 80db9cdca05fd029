"""Evidence as the linear models take it: large values on a log scale, and a missing one as zero."""

from typing import NamedTuple

import numpy as np


class Regression(NamedTuple):
    intercept: float
    weights: np.ndarray

    def log_odds(self, table: np.ndarray) -> np.ndarray:
        return self.intercept + squashed_sum(table, self.weights)


def squash(values: np.ndarray) -> np.ndarray:
    """`log(1 + |value|)`, with the value's sign."""
    return np.copysign(np.log(1 + np.fmax(np.abs(values), 0)), values)


def squashed_sum(table: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`squash(table) @ weights`, where a row's rounding does not depend on the rows around it."""
    from jarua.ml.matcher.linear import weighted_sum

    return weighted_sum(np.ascontiguousarray(table.T, np.float32), weights.astype(np.float32))
