"""Compiled top-k, rank and margin kernels over grouped values, such as the pairs of each account."""

import numpy as np
import scipy.sparse as sp

from jarua.ml.core.jit import compile_kernel
from jarua.ml.core.prefetch import PREFETCH_DISTANCE, prefetch

jit = compile_kernel()


@jit
def insert_top_k(top_values: np.ndarray, top_indices: np.ndarray, value: float, index: int) -> float:
    """Insert `value` and `index` into the descending top-k arrays, dropping the last entry. Return the new minimum."""
    rank = len(top_values) - 1
    while rank and value > top_values[rank - 1]:
        top_values[rank], top_indices[rank] = top_values[rank - 1], top_indices[rank - 1]
        rank -= 1
    top_values[rank], top_indices[rank] = value, index
    return top_values[-1]


def allocate_top2(group_count: int, feature_count: int) -> np.ndarray:
    """Return a [group_count, feature_count, 2] array of -inf for `update_top2` to fill."""
    return np.full((group_count, feature_count, 2), -np.inf, np.float32)


@jit
def update_top2(top2: np.ndarray, values: np.ndarray, groups: np.ndarray) -> None:
    """Update `top2` in place with each group's two largest values per feature. `values` is [features, items]."""
    for p in range(len(groups)):
        prefetch(top2, groups[min(p + 2 * PREFETCH_DISTANCE, len(groups) - 1)] * 2 * len(values))
        group_top2 = top2[groups[p]]
        for feature in range(len(values)):
            value, first, second = values[feature, p], group_top2[feature, 0], group_top2[feature, 1]
            smaller = first if value > first else value
            group_top2[feature, 0], group_top2[feature, 1] = (
                value if value > first else first,
                smaller if smaller > second else second,
            )


def compute_margins(values: np.ndarray, groups: np.ndarray, group_count: int) -> np.ndarray:
    """Return each value minus the largest other value in its group; NaN if either is missing."""
    values, groups = values.astype(np.float32), groups.astype(np.int32)
    update_top2(top2 := allocate_top2(group_count, 1), values[None], groups)
    return _compute_margins_kernel(values, groups, top2[:, 0])


@jit
def _compute_margins_kernel(values: np.ndarray, groups: np.ndarray, top2: np.ndarray) -> np.ndarray:
    result = np.empty(len(values), np.float32)
    for p in range(len(values)):
        result[p] = compute_margin(values[p], top2[groups[p], 0], top2[groups[p], 1])
    return result


@jit
def compute_margin(value: float, first: float, second: float) -> float | np.float32:
    """Return `value` minus the largest other value, from the group's top two `first` and `second`; NaN if none."""
    competitor = second if value == first else first
    return value - competitor if competitor > -np.inf else np.float32(np.nan)


def find_group_argmax(
    values: np.ndarray, groups: np.ndarray, group_count: int, mask: np.ndarray | bool = True
) -> np.ndarray:
    """Return the sorted indices of each group's maximum among the values in `mask`. Ties go to the lowest index."""
    largest, first_indices = np.full(group_count, -np.inf, values.dtype), np.full(group_count, len(values))
    np.maximum.at(largest, groups, np.where(mask, values, -np.inf))
    max_indices = np.flatnonzero((values == largest[groups]) & mask)
    np.minimum.at(first_indices, groups[max_indices], max_indices)
    return np.sort(first_indices[first_indices < len(values)])


def rank_within_groups(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return each value's rank in its group, from 0 for the largest. Ties keep their input order."""
    order = np.argsort(groups, kind="stable")  # fast if `groups` is already sorted, the common case
    ranks = np.empty(len(order), np.int32)
    ranks[order] = _rank_within_sorted_groups(
        values[order].astype(np.float64), groups[order].astype(np.int64, copy=False)
    )
    return ranks


@jit
def _rank_within_sorted_groups(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the ranks of `rank_within_groups` for sorted `groups`. NaN ranks last."""
    ranks, start = np.empty(len(values), np.int32), 0
    for stop in range(1, len(values) + 1):
        if stop == len(values) or groups[stop] != groups[start]:
            for rank, offset in enumerate(np.argsort(-values[start:stop], kind="mergesort")):
                ranks[start + offset] = rank
            start = stop
    return ranks


def keep_top_k_per_row(matrix: sp.csr_array, k: int, priority: np.ndarray | None = None) -> sp.csr_array:
    """Return `matrix` with each row's `k` largest entries, or those whose column has the highest `priority`."""
    counts = np.diff(matrix.indptr)
    is_over_limit = np.repeat(counts > k, counts)
    if not is_over_limit.any():
        return matrix
    keep, groups = ~is_over_limit, np.repeat(np.flatnonzero(counts > k), counts[counts > k])
    keep[is_over_limit] = (
        rank_within_groups(
            matrix.data[is_over_limit] if priority is None else priority[matrix.indices[is_over_limit]], groups
        )
        < k
    )
    starts = np.concatenate([[0], np.cumsum(np.minimum(counts, k))]).astype(matrix.indptr.dtype)
    return sp.csr_array((matrix.data[keep], matrix.indices[keep], starts), shape=matrix.shape)
