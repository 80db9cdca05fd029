"""What one pass over a pool hands to the next."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from jarua.ml.core.kernels import keep_top_k_per_row
from jarua.ml.core.pairs import Pairs
from jarua.ml.core.sparse import build_symmetric_matrix

BELIEVED, MOST_BELIEVED = 0.02, 32
"""An account's likeliest pairs count: so many, down to this probability."""
TURNED = 0.5


class Beliefs(NamedTuple):
    pairs: Pairs
    chance: np.ndarray

    @classmethod
    def of(cls, pairs: Pairs, chance: np.ndarray) -> Beliefs:
        return cls(pairs.take(chance > BELIEVED), chance[chance > BELIEVED])

    def matrix(self, given: Pairs, size: int) -> sp.csr_array:
        both = build_symmetric_matrix(*self.pairs, size, self.chance).maximum(build_symmetric_matrix(*given, size))
        kept = keep_top_k_per_row(both, MOST_BELIEVED)
        return kept.minimum(kept.T).tocsr()

    def where_turned(self, pairs: Pairs, chance: np.ndarray) -> Beliefs:
        """With the new probability only where it is far from the old. Night after night, pairs that merely vouch for
        each other would otherwise creep up."""
        held = np.append(self.chance, np.float32(0))[self.pairs.find_indices(pairs)]
        return Beliefs.of(pairs, np.where(np.abs(chance - held) > TURNED, chance, held))


NOTHING = Beliefs(Pairs.empty(), np.empty(0, np.float32))
