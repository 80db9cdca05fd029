"""What third accounts say: if A is B and B is C, then A is C. An account's *mates* are its other accounts."""

from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from jarua.ml.core.dot_products import compute_paired_dot, search_sparse_top_k
from jarua.ml.core.kernels import keep_top_k_per_row
from jarua.ml.core.pairs import Pairs
from jarua.ml.core.search import RankedPairs, build_ranked_pairs
from jarua.ml.core.sparse import replace_values, scale_matrix
from jarua.ml.evidence.protocol import Columns
from jarua.ml.people.pool import Pool, values_at
from jarua.schemas.results import LINKED_ACCOUNTS_GROUP, Feature

LIKELY, FOLLOWED = 0.2, 16
"""Candidates are proposed through so many of an account's mates, if they are this likely."""


class Mates(NamedTuple):
    pool: Pool
    believed: sp.csr_array
    mass: np.ndarray
    alone_in: sp.csr_array
    """The same, but only the mates in networks without second accounts."""
    held: sp.csr_array
    """[accounts, networks]: the chance of a mate in each of those."""

    @classmethod
    def of(cls, pool: Pool, believed: sp.csr_array) -> Self:
        alone_in = scale_matrix(believed, columns=~pool.repeats[pool.network])
        return cls(pool, believed, believed.sum(1), alone_in, alone_in @ pool.membership)

    def propose(self, length: int) -> RankedPairs:
        likely = keep_top_k_per_row(self.believed, FOLLOWED)
        likely = replace_values(likely, likely.data * (likely.data > LIKELY)).copy()
        likely.eliminate_zeros()
        asked = np.flatnonzero(np.diff(likely.indptr))
        return build_ranked_pairs(asked, search_sparse_top_k(likely, likely, asked, length, FOLLOWED**2))

    def measure(self, pairs: Pairs) -> Columns:
        """A pair's own probability is left out, or it would only confirm itself."""
        shared, own = compute_paired_dot(self.believed, pairs), values_at(self.believed, pairs)
        fewer, more = np.sort([self.mass[side] - own for side in pairs], 0)
        source, target = (self.pool.network[side] for side in pairs)
        return {
            Feature(LINKED_ACCOUNTS_GROUP, "matched with both"): shared,
            Feature(LINKED_ACCOUNTS_GROUP, "their share of the fewer"): shared / (fewer + 0.1),
            Feature(LINKED_ACCOUNTS_GROUP, "their share of the more"): shared / (more + 0.1),
            Feature(LINKED_ACCOUNTS_GROUP, "the fewer that are matched with only one", False): fewer - shared,
            Feature(LINKED_ACCOUNTS_GROUP, "the more that are matched with only one", False): more - shared,
            Feature(LINKED_ACCOUNTS_GROUP, "networks in which the two have different accounts", False): (
                compute_paired_dot(self.held, pairs) - compute_paired_dot(self.alone_in, pairs, self.believed)
            ),
            Feature(LINKED_ACCOUNTS_GROUP, "both are in the same network", False): (source == target).astype(
                np.float32
            ),
        }
