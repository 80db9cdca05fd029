"""How far two users' neighbours agree, in a graph of relations or of links, given what is believed about the others."""

from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp

from jarua.ml.core.dataset import Dataset
from jarua.ml.core.dot_products import compute_paired_dot, compute_reversed_dot, search_sparse_top_k
from jarua.ml.core.kernels import keep_top_k_per_row
from jarua.ml.core.pairs import IndexRanges, Pairs
from jarua.ml.core.parallel_map import map_chunks
from jarua.ml.core.search import MIN_GRAPH_POSTINGS_BUDGET, RankedPairs, build_ranked_pairs, compute_search_budget
from jarua.ml.core.sparse import compute_degrees, replace_values, scale_matrix
from jarua.ml.evidence.protocol import Columns
from jarua.schemas.results import Feature
from jarua.storage import array_store

MAX_NEIGHBOURS = 2000
CLUSTERING_SAMPLE = 10_000
WIDE_BELIEFS = 3
PRIOR = 10.0
"""A user's survival starts from their network's, with the weight of so many edges."""


class Adjacency:
    """Both networks' edges of one kind, as a symmetric matrix."""

    def __init__(self, edges: sp.csr_array, is_source: np.ndarray) -> None:
        self.degree = compute_degrees(edges)
        self.is_source = is_source
        # A hub keeps its quietest neighbours, which say the most about it. They all keep the hub.
        self.edges = array_store.to_memory_mapped(keep_top_k_per_row(edges, MAX_NEIGHBOURS, -self.degree))
        self.inward = self.edges if self.edges.nnz == edges.nnz else array_store.to_memory_mapped(self.edges.T.tocsr())
        """The transpose."""
        totals = self.degree[is_source].sum(), self.degree[~is_source].sum()
        self.share = (self.degree / np.maximum(np.where(is_source, *totals), 1)).astype(np.float32)
        """An edge between two users has about the chance `share` of one times `degree` of the other."""

    @classmethod
    def of(cls, edges: sp.csr_array, networks: Dataset) -> Self | None:
        """None unless both networks have such edges."""
        is_source = np.zeros(networks.nodes.stop, bool)
        for side in (networks.users.source, networks.nodes.source):
            is_source[side.start : side.stop] = True
        has_edges = compute_degrees(edges) > 0
        return cls(edges, is_source) if has_edges[is_source].any() and has_edges[~is_source].any() else None

    @cached_property
    def clustering(self) -> float:
        """The chance that two neighbours of a user are neighbours too, from a sample."""
        rng, counts = np.random.default_rng(0), np.diff(self.edges.indptr)
        if not (counts > 1).any():
            return 0.0
        users = rng.choice(np.flatnonzero(counts > 1), CLUSTERING_SAMPLE)
        one = rng.integers(counts[users])
        other = (one + rng.integers(1, counts[users])) % counts[users]
        ends = (self.edges.indices[self.edges.indptr[users] + place] for place in (one, other))
        return float(np.mean(self.edges[tuple(ends)] > 0))


class Neighbourhoods:
    """Each user's neighbours, seen through a symmetric matrix of believed pairs.

    If two users are one person, an edge from one of them to b has its counterpart at the other with the chance
    `survival[b]`. If not, it is there only by the chance that the degrees give, or by one over the edge's `rarity`.
    """

    def __init__(self, graph: Adjacency, beliefs: sp.csr_array, rarity: sp.csr_array | None = None) -> None:
        edges, self.graph = graph.edges, graph
        matched = beliefs.sum(1).clip(max=1).astype(np.float32)
        self.across = array_store.to_memory_mapped(map_chunks(lambda block: edges[block] @ beliefs, edges.shape[0]))
        """[i, b]: the chance that b's counterpart is a neighbour of i."""
        self.mass = edges @ matched
        survival = self._kept(beliefs, matched) * matched
        self.all_lost = edges @ np.log1p(-survival)
        """The log-odds of a pair in which none of the user's edges has a counterpart."""
        weight = survival / (1 - survival) / np.maximum(matched, 1e-9)
        self.gains = (
            self._gains(weight, beliefs @ graph.degree / np.maximum(matched, 1e-9))
            if rarity is None
            else scale_matrix(rarity @ beliefs, columns=weight).log1p()
        )
        """[i, b]: the log-odds that a pair of i's gains if its other user is a neighbour of b."""

    def _kept(self, beliefs: sp.csr_array, matched: np.ndarray) -> np.ndarray:
        """For each user, the share of their edges to matched users that the other network has too."""
        believed, is_source = beliefs.tocoo(), self.graph.is_source
        both = believed.data * compute_paired_dot(self.across, Pairs(*believed.coords), self.graph.edges)
        possible = self.mass * matched
        shares = [(both[side[believed.row]].sum() + 1) / (possible[side].sum() + 2) for side in (is_source, ~is_source)]
        usual = np.where(is_source, *shares)
        own = (np.bincount(believed.row, both, len(usual)) + PRIOR * usual) / (possible + PRIOR)
        return own.clip(0.05, 0.97).astype(np.float32)

    def _gains(self, weight: np.ndarray, partner_degree: np.ndarray) -> sp.csr_array:
        across, share = self.across, self.graph.share
        # The odds against chance are `1 + 1 / (share[i] * partner_degree[b])`. Each b's two factors lie side by side.
        factors = np.column_stack([weight, weight / np.maximum(partner_degree, 1e-9)]).astype(np.float32)

        def work(block: slice) -> np.ndarray:
            rows = across[block]
            plain, rare = factors.take(rows.indices, axis=0).T
            return np.log(1 + rows.data * (plain + rare / np.repeat(share[block], np.diff(rows.indptr))))

        return replace_values(across, array_store.to_memory_mapped(map_chunks(work, across.shape[0])))

    def lists(self, sides: IndexRanges, k: int, appeal: np.ndarray) -> list[RankedPairs]:
        return [
            best_by_neighbours(
                self.across, self.graph.inward, self.graph.degree, sides, k, appeal / np.sqrt(self.mass + 1)
            )
        ]

    def log_odds(self, pairs: Pairs) -> list[np.ndarray]:
        """The log-likelihood ratio of each source user's edges, and of each target user's."""
        gains = self._source_gain(pairs), compute_paired_dot(self.gains, pairs, self.graph.edges)
        return [gain + self.all_lost[side] for gain, side in zip(gains, pairs, strict=True)]

    def measure(self, pairs: Pairs, group: str, label: str, brief: bool = False) -> Columns:
        common, (source_odds, target_odds) = (
            compute_paired_dot(self.across, pairs, self.graph.edges),
            self.log_odds(pairs),
        )
        columns = {
            Feature(group, f"{label}: in common"): common,
            Feature(group, f"{label}: log-likelihood ratio"): (source_odds + target_odds) / 2,
        }
        if not brief:
            source_mass, target_mass = self.mass[pairs.source], self.mass[pairs.target]
            columns |= {
                Feature(group, f"{label}: log-likelihood ratio of the source's edges"): source_odds,
                Feature(group, f"{label}: log-likelihood ratio of the target's edges"): target_odds,
                Feature(group, f"{label}: surprise"): source_odds
                + target_odds
                - sum(self.all_lost[side] for side in pairs),
                Feature(group, f"{label}: Jaccard"): common
                / (np.maximum(source_mass + target_mass - common, common) + 0.5),
                Feature(group, f"{label}: the source's that disagree", False): source_mass - common,
                Feature(group, f"{label}: the target's that disagree", False): target_mass - common,
            }
        return columns

    def _source_gain(self, pairs: Pairs) -> np.ndarray:
        """Each pair reads the row of its second user. Where beliefs are spread wide, the edges' is much the shorter."""
        if self.gains.nnz < WIDE_BELIEFS * self.graph.edges.nnz:
            return compute_paired_dot(self.graph.edges, pairs, self.gains)
        return compute_reversed_dot(self.gains, pairs, self.graph.edges)


def best_by_neighbours(
    across: sp.csr_array, inward: sp.csr_array, degree: np.ndarray, sides: IndexRanges, k: int, appeal: np.ndarray
) -> RankedPairs:
    """Who has the most matched neighbours in common, times their `appeal`. Busy neighbours are weighted down.

    `across` is [users, neighbours], and `inward` lists each neighbour's users.
    """
    asked, quiet, weights = (
        np.concatenate(sides.select_indices(appeal > 0)),
        1 / np.log(degree + 2),
        np.zeros_like(appeal),
    )
    weights[asked] = appeal[asked]

    def weighted(block: slice) -> sp.csr_array:
        rows = scale_matrix(inward[block], quiet[block], weights)
        rows.eliminate_zeros()
        return rows

    postings = map_chunks(weighted, inward.shape[0])
    return build_ranked_pairs(
        asked, search_sparse_top_k(across, postings, asked, k, compute_search_budget(sides, MIN_GRAPH_POSTINGS_BUDGET))
    )
