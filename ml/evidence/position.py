"""Place in the network: a user's degree, and the matched users two and three hops away."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from jarua.ml.core.dot_products import compute_paired_cosine, multiply_sparse_dense
from jarua.ml.core.pairs import IndexRanges, Pairs
from jarua.ml.core.parallel_map import map_chunks
from jarua.ml.core.resource_profile import ResourceProfile
from jarua.ml.core.search import RankedPairs, search_dense_candidates
from jarua.ml.core.sparse import scale_matrix
from jarua.ml.core.vectors import normalize_rows
from jarua.ml.evidence.neighbourhoods import Adjacency
from jarua.ml.evidence.protocol import SETTLED, Alignment, Breadth, Columns
from jarua.schemas.results import GRAPH_POSITION_GROUP, Feature
from jarua.storage import array_store

DEGREES = (
    Feature(GRAPH_POSITION_GROUP, "source's degree", False),
    Feature(GRAPH_POSITION_GROUP, "target's degree", False),
)
DEGREE_RATIO = Feature(GRAPH_POSITION_GROUP, "ratio of degrees", False)


class PositionEvidence:
    """Each believed pair has a random code, which spreads along the relations. Like places gather like codes."""

    def __init__(self, users: IndexRanges, relations: Adjacency, effort: ResourceProfile, seed: int) -> None:
        self.users, self.degree, self.searches = users, relations.degree, not effort.lean
        codes = np.random.default_rng(seed).standard_normal((len(users.source), effort.code_width), np.float32)
        weight = 1 / np.sqrt(self.degree + 1)
        edges, self.codes = relations.edges, array_store.to_memory_mapped(codes)
        del codes
        self.step = array_store.to_memory_mapped(
            map_chunks(lambda block: scale_matrix(edges[block], weight[block], weight), len(weight))
        )
        self.back = weight**2 * (relations.edges @ weight**2)
        """The share of a code that two steps bring straight back, which would let a pair vouch for itself."""

    def given(self, alignment: Alignment) -> PositionView:
        """A pair has the code of its source user."""
        believed, sources = alignment.believed, len(self.codes)
        own = sp.diags_array(believed[:sources].sum(1), shape=(believed.shape[0], sources))
        start = self._spread((believed[:, :sources] + own).tocsr(), self.codes)
        one = self._spread(self.step, start)
        two = self._spread(self.step, one, start)
        del start
        return PositionView(self, alignment.certainty < SETTLED, two, self._spread(self.step, two, one))

    def _spread(self, step: sp.csr_array, codes: np.ndarray, before: np.ndarray | None = None) -> np.ndarray:
        """The codes one step further on, less those that have only come back from where they were `before`."""
        back = self.back

        def work(block: slice) -> np.ndarray:
            rows = multiply_sparse_dense(step, codes, block)
            if before is not None:
                rows -= back[block, None] * before[block]
            return rows

        return array_store.to_memory_mapped(map_chunks(work, step.shape[0]))


class PositionView(NamedTuple):
    kind: PositionEvidence
    is_unsettled: np.ndarray
    two_hops: np.ndarray
    three_hops: np.ndarray

    def propose(self, breadth: Breadth) -> list[RankedPairs]:
        if not (breadth.far and self.kind.searches):
            return []
        rows = normalize_rows(self.two_hops) + normalize_rows(self.three_hops)
        return search_dense_candidates(rows, self.kind.users, breadth.by_profile, self.is_unsettled)

    def measure(self, pairs: Pairs) -> Columns:
        source, target = (np.log1p(self.kind.degree[side]) for side in pairs)
        return {
            Feature(GRAPH_POSITION_GROUP, "matched users two hops away"): compute_paired_cosine(self.two_hops, pairs),
            Feature(GRAPH_POSITION_GROUP, "matched users three hops away"): compute_paired_cosine(
                self.three_hops, pairs
            ),
            DEGREES[0]: source,
            DEGREES[1]: target,
            DEGREE_RATIO: source - target,
        }
