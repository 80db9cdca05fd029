"""Candidate generation by top-k search in both directions, over dense or sparse rows."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from jarua.ml.core.dot_products import search_sparse_top_k
from jarua.ml.core.neighbours import MAX_EXACT_PAIRS, search_nearest, search_nearest_bidirectional
from jarua.ml.core.pairs import IndexRanges, Pairs
from jarua.ml.core.parallel_map import map_shards
from jarua.storage import array_store

if TYPE_CHECKING:
    import torch

TOTAL_POSTINGS_BUDGET = 2e8
MIN_POSTINGS_BUDGET, MIN_GRAPH_POSTINGS_BUDGET = 1500, 400
"""A sparse search reads about `TOTAL_POSTINGS_BUDGET` postings in total, but at least this many per account. The graph
minimum is lower: that search repeats in every pass, and the postings that it skips are uninformative hubs.
"""
MIN_MARGINAL_RECALL = 0.002
"""A candidate generator is kept if it adds at least this fraction of the anchors to the recall."""


class RankedPairs(NamedTuple):
    """Pairs, each with its best 0-based rank in the top-k list of either account."""

    pairs: Pairs
    rank: np.ndarray

    @classmethod
    def union(cls, *parts: RankedPairs) -> RankedPairs:
        """Return the distinct pairs of `parts` in sorted order, each with its minimum rank."""
        keys = np.concatenate([np.empty(0, np.int64), *(part.pairs.keys for part in parts)])
        ranks = np.concatenate([np.empty(0, np.int16), *(part.rank for part in parts)])
        order = np.argsort(keys)
        starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        min_ranks = np.minimum.reduceat(ranks[order], starts) if len(keys) else ranks
        return cls(Pairs.from_keys(keys[order[starts]]), min_ranks)

    def keep_top_k(self, k: int) -> RankedPairs:
        """Return the pairs whose rank is below `k`."""
        mask = self.rank < k
        return RankedPairs(self.pairs.take(mask), self.rank[mask])


def select_by_greedy_cover[Name](coverage: dict[Name, np.ndarray]) -> list[Name]:
    """Select candidate generators by greedy set cover, until the marginal recall is below `MIN_MARGINAL_RECALL`.

    `coverage` maps each generator's name to a mask of the anchors that it retrieves.
    """
    selected: list[Name] = []
    while coverage:
        best = max(coverage, key=lambda name: np.count_nonzero(coverage[name]))
        if coverage[best].mean() < MIN_MARGINAL_RECALL:
            break
        selected.append(best)
        coverage = {name: covered & ~coverage[best] for name, covered in coverage.items() if name != best}
    return selected


def build_ranked_pairs(query_indices: np.ndarray, neighbours: np.ndarray) -> RankedPairs:
    """Convert `neighbours`, one row of accounts per query in rank order and padded with -1, to ranked pairs."""
    is_valid = neighbours >= 0
    queries, results = np.repeat(query_indices.astype(np.int32), is_valid.sum(1)), neighbours[is_valid].astype(np.int32)
    ranks = np.broadcast_to(np.arange(neighbours.shape[1], dtype=np.int16), neighbours.shape)
    return RankedPairs(Pairs(np.minimum(queries, results), np.maximum(queries, results)), ranks[is_valid])


def search_dense_candidates(
    rows: np.ndarray,
    ranges: IndexRanges,
    k: int,
    mask: np.ndarray | None = None,
    device: torch.device | None = None,
    query_mask: np.ndarray | None = None,
) -> list[RankedPairs]:
    """Return each account's top `k` in the other network by inner product, as one `RankedPairs` per direction.

    Accounts outside `mask` or with a zero or NaN row are excluded. If `query_mask` is set, only its accounts are
    queries.
    """
    usable = np.abs(rows).sum(1) > 0
    if mask is not None:
        usable &= mask[: len(rows)]
    source, target = network_indices = ranges.select_indices(usable)
    if device is None and query_mask is None and len(source) * len(target) <= MAX_EXACT_PAIRS:
        forward, backward = search_nearest_bidirectional(rows[source], rows[target], k)
        return [build_ranked_pairs(source, target[forward]), build_ranked_pairs(target, source[backward])]
    key_sets = query_sets = [(indices, _move_to_device(rows[indices], device)) for indices in network_indices]
    if query_mask is not None:
        query_sets = [(indices[query_mask[indices]], vectors[query_mask[indices]]) for indices, vectors in key_sets]
    return [
        build_ranked_pairs(indices, key_indices[search_nearest(queries, keys, k)[0]])
        for (indices, queries), (key_indices, keys) in zip(query_sets, key_sets[::-1], strict=True)
    ]


def _move_to_device(rows: np.ndarray, device: torch.device | None) -> Any:
    """Return `rows` as a tensor on `device`, or unchanged for None, so a run without an encoder never imports torch."""
    if device is None:
        return rows
    import torch

    return torch.as_tensor(rows, device=device)


def select_top_k_candidates(scores: np.ndarray, ranges: IndexRanges, k: int, mask: np.ndarray) -> list[RankedPairs]:
    """Return the top `k` per direction from a full [sources, targets] `scores` matrix, among the accounts in `mask`."""
    network_indices = ranges.select_indices(mask)
    scores = scores[np.ix_(network_indices[0], network_indices[1] - ranges.target.start)]
    return [
        build_ranked_pairs(query_indices, key_indices[np.argsort(-table, kind="stable")[:, :k]])
        for table, (query_indices, key_indices) in ((scores, network_indices), (scores.T, network_indices[::-1]))
    ]


def compute_search_budget(ranges: IndexRanges, min_budget: int = MIN_POSTINGS_BUDGET) -> int:
    """Return the number of postings that a sparse search may read per account, at least `min_budget`."""
    return max(min_budget, int(TOTAL_POSTINGS_BUDGET / max(1, len(ranges.source) + len(ranges.target))))


def compute_profile_search_budget(ranges: IndexRanges) -> int:
    """Return the postings budget for profile search, capped because rare tokens, read first, decide the top matches."""
    return min(compute_search_budget(ranges), 2 * MIN_POSTINGS_BUDGET)


def search_sparse_candidates(
    rows: sp.csr_array, ranges: IndexRanges, k: int, budget: int, query_mask: np.ndarray | None = None
) -> Iterator[RankedPairs]:
    """Yield the top `k` by inner product for each search direction, reading at most `budget` postings per query.

    If `query_mask` is set, only its accounts are queries.
    """
    query_sets = (
        [np.arange(network.start, network.stop) for network in ranges]
        if query_mask is None
        else ranges.select_indices(query_mask)
    )
    key_ranges = ranges[:1] if ranges.is_multi_network else ranges[::-1]
    inverted_indexes = map_shards(
        lambda network: array_store.to_memory_mapped(rows[network.start : network.stop].T.tocsr()), key_ranges
    )
    for query_indices, key_range, postings in zip(query_sets, key_ranges, inverted_indexes, strict=False):
        neighbours = search_sparse_top_k(rows, postings, query_indices, k, min(budget, postings.nnz))
        yield build_ranked_pairs(query_indices, np.where(neighbours < 0, -1, neighbours + key_range.start))
