"""Friends in common, where a friend may have an account in any number of networks."""

from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from jarua.ml.core.dataset import Dataset, TypedEdges
from jarua.ml.core.dot_products import compute_paired_dot, search_sparse_top_k
from jarua.ml.core.kernels import keep_top_k_per_row
from jarua.ml.core.pairs import Pairs
from jarua.ml.core.parallel_map import map_chunks
from jarua.ml.core.search import MIN_GRAPH_POSTINGS_BUDGET, RankedPairs, build_ranked_pairs, compute_search_budget
from jarua.ml.core.sparse import compute_degrees, scale_matrix
from jarua.ml.evidence.neighbourhoods import MAX_NEIGHBOURS
from jarua.ml.evidence.protocol import Columns
from jarua.ml.people.pool import Pool, values_at
from jarua.schemas.results import COMMON_NEIGHBOURS_GROUP, GRAPH_POSITION_GROUP, Feature

WEIGHTS = 64
"""Relations' weights are sorted into so many classes."""


class Circles(NamedTuple):
    pool: Pool
    edges: sp.csr_array
    degree: np.ndarray
    by_manner: sp.csr_array | None
    """[accounts, accounts times manners]: the edges again, each in the column of its direction and class of weight."""
    budget: int

    @classmethod
    def of(cls, networks: Dataset, pool: Pool) -> Self | None:
        relations = networks.relations[: pool.size, : pool.size]
        if not relations.nnz:
            return None
        degree, budget = compute_degrees(relations), compute_search_budget(networks.users, MIN_GRAPH_POSTINGS_BUDGET)
        by_manner = _by_manner(networks.typed_edges, pool.size) if networks.typed_edges else None
        return cls(pool, keep_top_k_per_row(relations, MAX_NEIGHBOURS, -degree), degree, by_manner, budget)

    def given(self, believed: sp.csr_array) -> CirclesView:
        edges, pool = self.edges, self.pool
        across = map_chunks(lambda block: edges[block] @ believed, pool.size)
        quiet = 1 / np.log(self.degree + 2)
        in_manner = None
        if self.by_manner is not None:
            manners = sp.eye_array(self.by_manner.shape[1] // pool.size, dtype=np.float32)
            in_manner = self.by_manner @ sp.kron(believed, manners, format="csr")
        return CirclesView(self, across, scale_matrix(edges, columns=quiet), across @ pool.membership, in_manner)


class CirclesView(NamedTuple):
    circles: Circles
    across: sp.csr_array
    """[i, b]: how many of i's friends b is believed to be."""
    quiet: sp.csr_array
    """The edges, with busy friends weighted down."""
    reach: sp.csr_array
    """[accounts, networks]: how many of an account's friends are believed to be in each network."""
    in_manner: sp.csr_array | None

    def propose(self, length: int) -> RankedPairs:
        postings = scale_matrix(self.quiet, 1 / np.sqrt(self.circles.degree + 1)).T.tocsr()
        asked = np.flatnonzero(np.diff(self.across.indptr))
        return build_ranked_pairs(asked, search_sparse_top_k(self.across, postings, asked, length, self.circles.budget))

    def measure(self, pairs: Pairs) -> Columns:
        pool, edges, degree, by_manner, _ = self.circles
        common = compute_paired_dot(self.across, pairs, edges)
        rare = compute_paired_dot(self.across, pairs, self.quiet) + compute_paired_dot(self.quiet, pairs, self.across)
        fewer, more = np.sort([values_at(self.reach, Pairs(a, pool.network[b])) for a, b in (pairs, pairs[::-1])], 0)
        least, most = np.sort([degree[side] for side in pairs], 0)
        columns = {
            Feature(COMMON_NEIGHBOURS_GROUP, "in common"): common,
            Feature(COMMON_NEIGHBOURS_GROUP, "in common, the quiet ones counting more"): rare,
            Feature(COMMON_NEIGHBOURS_GROUP, "Jaccard, among those in both networks"): common
            / (np.maximum(fewer + more - common, common) + 0.5),
            Feature(COMMON_NEIGHBOURS_GROUP, "cosine, among all"): common / np.sqrt(least * most + 1),
            Feature(COMMON_NEIGHBOURS_GROUP, "the fewer that disagree", False): fewer - common,
            Feature(COMMON_NEIGHBOURS_GROUP, "the more that disagree", False): more - common,
            Feature(GRAPH_POSITION_GROUP, "the fewer relations", False): least,
            Feature(GRAPH_POSITION_GROUP, "the more relations", False): most,
        }
        if by_manner is not None and self.in_manner is not None:
            alike = compute_paired_dot(self.in_manner, pairs, by_manner)
            columns[Feature(COMMON_NEIGHBOURS_GROUP, "in common, with like direction and weight")] = alike / (
                common + 0.5
            )
        if pool.repeats.any():
            columns[Feature(COMMON_NEIGHBOURS_GROUP, "the very same accounts")] = compute_paired_dot(
                edges, pairs
            ) / np.sqrt(least * most + 1)
            columns[Feature(GRAPH_POSITION_GROUP, "related to each other", False)] = values_at(edges, pairs)
        return columns


def _by_manner(arcs: TypedEdges, size: int) -> sp.csr_array:
    weight = np.nan_to_num(arcs.weight)
    bounds = np.unique(np.quantile(weight, np.linspace(0, 1, WEIGHTS + 1)[1:-1]))
    ways, classes = 3 if arcs.way.any() else 1, len(bounds) + 1
    manner = np.concatenate([arcs.way % ways, -arcs.way % ways]) * classes + np.tile(np.searchsorted(bounds, weight), 2)
    where = np.concatenate([arcs.src, arcs.dst]), np.concatenate([arcs.dst, arcs.src]) * ways * classes + manner
    listed = sp.csr_array((np.ones(len(manner), np.float32), where), (size, size * ways * classes)).sign()
    return keep_top_k_per_row(listed, MAX_NEIGHBOURS)
