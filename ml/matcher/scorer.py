"""Turn evidence into log-odds: the mean of small boosted trees and of a logistic regression.

A few hundred anchors leave trees coarse and a line blind to exceptions. Their errors differ, so the mean beats both.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, Self

import lightgbm as lgb
import numpy as np
from sklearn.linear_model import LogisticRegression

from jarua.ml.matcher.squashing import Regression, squash
from jarua.schemas.results import ENCODER_GROUP, Feature

PARAMETERS = {
    "objective": "binary",
    "num_leaves": 12,
    "min_data_in_leaf": 10,
    "lambda_l2": 5,
    "max_delta_step": 2,
    "feature_fraction": 0.4,
    "bin_construct_sample_cnt": 2500,  # finding the bins among all rows would take longer than the trees
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,  # folds are fitted side by side, and OpenMP crawls on a busy machine
    "verbosity": -1,
}
TREES, FINAL_TREES = 40, 120
TOTAL_RATE = 10.0
"""The learning rate times the number of trees: a pass takes fewer, longer steps than the answer."""
NEGATIVES_PER_POSITIVE = 15
"""How many wrong pairs the regression samples for each right one."""
HOPELESS = -7.0
MIN_EXAMPLES = 5


class Examples(NamedTuple):
    measures: list[Feature]
    table: np.ndarray
    """[pairs, measures]"""
    labels: np.ndarray

    @staticmethod
    def suffice(parts: Sequence[Examples]) -> bool:
        """Whether there is evidence, and enough of both labels, to learn from."""
        right, total = (sum(count(part.labels) for part in parts) for count in (np.count_nonzero, len))
        return bool(min(right, total - right) >= MIN_EXAMPLES and parts[0].measures)


@dataclass(frozen=True)
class Scorer:
    measures: list[Feature]
    trees: lgb.Booster
    regression: Regression

    @classmethod
    def fit(cls, parts: Sequence[Examples], seed: int, final: bool = False) -> Self:
        """A `final` scorer is the one that a run keeps."""
        measures = parts[0].measures
        table, labels = np.concatenate([part.table for part in parts]), np.concatenate([part.labels for part in parts])
        if final:
            # An update meets users whom the encoder has never seen, so the trees must know that case.
            table[::10, [measure.group == ENCODER_GROUP for measure in measures]] = np.nan
        stride = max(1, len(labels) // (NEGATIVES_PER_POSITIVE * int(labels.sum())))
        regression = _regression(*_thinned(table, labels, ~labels, stride))
        count = FINAL_TREES if final else TREES
        parameters = PARAMETERS | {
            "learning_rate": TOTAL_RATE / count,
            "seed": seed,
            "monotone_constraints": [int(measure.similarity) for measure in measures],
        }
        # Hopeless pairs teach the trees little, so they are thinned about twice as much as for the regression. Where
        # that kept every pair, so do the trees.
        hopeless_stride = 2 * stride - 1
        is_hopeless = ~labels & (regression.log_odds(table) <= HOPELESS)
        rows, labels, stand_for = _thinned(table, labels, is_hopeless, hopeless_stride)
        trees = lgb.train(parameters, lgb.Dataset(rows, labels, weight=stand_for, params=parameters), count)
        return cls(measures, trees, regression)

    @property
    def shares(self) -> np.ndarray:
        """Each measure's share of what the trees gained."""
        gains = self.trees.feature_importance("gain")
        return gains / max(gains.sum(), 1e-9)

    def share_of(self, groups: Collection[str]) -> float:
        return float(self.shares[[measure.group in groups for measure in self.measures]].sum())

    @cached_property
    def log_odds(self) -> Callable[[np.ndarray], np.ndarray]:
        """A function of a table. It holds only arrays, so a shard job needs no LightGBM."""
        return self._mean_above(-np.inf)

    @cached_property
    def rough_log_odds(self) -> Callable[[np.ndarray], np.ndarray]:
        """As `log_odds`, but the regression alone scores the hopeless pairs, of which the trees have seen few."""
        return self._mean_above(HOPELESS)

    def _mean_above(self, hopeless: float) -> Callable[[np.ndarray], np.ndarray]:
        from jarua.ml.matcher.forest import Forest, mean_log_odds  # with numba, which an explanation does not need

        return partial(mean_log_odds, Forest.of(self.trees), self.regression, hopeless)


def _thinned(
    table: np.ndarray, labels: np.ndarray, plentiful: np.ndarray, stride: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Keep one in `stride` of the plentiful examples, and say how many each row then stands for."""
    rows = np.concatenate([np.flatnonzero(~plentiful), np.flatnonzero(plentiful)[::stride]])
    return table[rows], labels[rows], np.where(plentiful[rows], stride, 1)


def _regression(table: np.ndarray, labels: np.ndarray, stand_for: np.ndarray) -> Regression:
    squashed = squash(table)
    centre, spread = squashed.mean(0), squashed.std(0) + 1e-3
    line = LogisticRegression(alpha=10.0, solver="newton-cholesky", tol=1e-4)
    line.fit((squashed - centre) / spread, labels, sample_weight=stand_for.astype(np.float32))
    weights = line.coef_[0].astype(np.float64) / spread
    return Regression(float(line.intercept_[0] - weights @ centre), weights)
