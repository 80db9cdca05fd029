"""Split a pair's log-odds among its measures, exactly."""

import numpy as np

from jarua.ml.matcher.scorer import Scorer
from jarua.ml.matcher.squashing import squash


def contributions(scorer: Scorer, table: np.ndarray, ordinary: np.ndarray) -> tuple[np.ndarray, float]:
    """[pairs, measures] of contributions, and the base with which each row adds up to `Scorer.log_odds`.

    The trees' half is their Shapley values. The line's half is counted from the mean of `ordinary`, a table of
    everyday candidates, so that a measure on which a pair is like any other contributes nothing.
    """
    intercept, weights = scorer.regression
    shapley = np.asarray(scorer.trees.predict(table, pred_contrib=True, num_threads=1))
    centre = squash(ordinary).mean(0, dtype=np.float64)
    parts = shapley[:, :-1] + (squash(table) - centre) * weights
    return parts / 2, float(shapley[0, -1] + intercept + centre @ weights) / 2
