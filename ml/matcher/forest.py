"""LightGBM's trees, applied to many pairs at once. Its own `predict` takes them one by one, and ten times as long."""

from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from jarua.ml.core.kernels import jit
from jarua.ml.matcher.squashing import Regression

if TYPE_CHECKING:
    import lightgbm as lgb

_NODE = np.dtype(
    [("measure", np.int32), ("most", np.float32), ("missing_left", np.bool_), ("right", np.int32), ("value", float)],
    align=True,
)
"""A value up to `most` goes left, to the next node. A leaf has the measure -1, and a `value`."""


class Forest(NamedTuple):
    nodes: np.ndarray
    starts: np.ndarray
    """Where each tree begins, and the last one ends."""

    @classmethod
    def of(cls, trees: lgb.Booster) -> Self:
        nodes: list[tuple[Any, ...]] = []

        def add(node: dict[str, Any]) -> None:
            nodes.append((-1, 0, False, 0, node.get("leaf_value", 0)))
            if "split_feature" in node:
                at, threshold = len(nodes) - 1, node["threshold"]
                # A measure that was never missing in training counts as zero where it is.
                missing_left = node["default_left"] if node["missing_type"] == "NaN" else threshold >= 0
                add(node["left_child"])
                nodes[at] = node["split_feature"], _rounded_down(threshold), missing_left, len(nodes), 0
                add(node["right_child"])

        starts = [0]
        for tree in trees.dump_model()["tree_info"]:
            add(tree["tree_structure"])
            starts.append(len(nodes))
        return cls(np.array(nodes, _NODE), np.array(starts))

    def log_odds(self, table: np.ndarray) -> np.ndarray:
        """For [pairs, measures]. Fastest where each measure's values lie together."""
        return _sum_of_leaves(self.nodes.copy(), self.starts.copy(), np.ascontiguousarray(table.T, np.float32))


def mean_log_odds(forest: Forest, regression: Regression, hopeless: float, table: np.ndarray) -> np.ndarray:
    """The mean of both models' log-odds, or the regression's where those are hopeless."""
    linear = regression.log_odds(table)
    return np.where(linear > hopeless, (forest.log_odds(table) + linear) / 2, linear).astype(np.float32)


def _rounded_down(threshold: float) -> np.float32:
    near = np.float32(min(threshold, float(np.finfo(np.float32).max)))
    return near if float(near) <= threshold else np.nextafter(near, np.float32(-np.inf))


@jit
def _sum_of_leaves(nodes: np.ndarray, starts: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Every pair meets every split, which needs no branch, so the processor takes several pairs in one instruction."""
    total, at = np.zeros(columns.shape[1]), np.empty(columns.shape[1], np.uint32)
    for tree in range(len(starts) - 1):
        at[:] = starts[tree]
        for n in range(starts[tree], starts[tree + 1]):
            if nodes[n].measure >= 0:
                values, most, missing_left = columns[nodes[n].measure], nodes[n].most, nodes[n].missing_left
                here, left, right = np.uint32(n), np.uint32(n + 1), np.uint32(nodes[n].right)
                for p in range(len(at)):
                    goes_left = (values[p] <= most) | (missing_left & (values[p] != values[p]))
                    following = left if goes_left else right
                    at[p] = following if at[p] == here else at[p]
        for p in range(len(at)):
            total[p] += nodes[at[p]].value
    return total
