"""The accounts of any number of networks as one pool. A pair has its lower number as `source`."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from jarua.ml.core.pairs import Pairs
from jarua.ml.core.sparse import build_symmetric_matrix


class Pool(NamedTuple):
    network: np.ndarray
    """Each account's, by number."""
    repeats: np.ndarray
    """For each network, whether a person may hold several accounts in it."""

    @property
    def size(self) -> int:
        return len(self.network)

    @property
    def membership(self) -> sp.csr_array:
        """[accounts, networks]"""
        where = np.arange(self.size, dtype=np.int32), self.network.astype(np.int32)
        return sp.csr_array((np.ones(self.size, np.float32), where), (self.size, len(self.repeats)))

    def allows(self, pairs: Pairs) -> np.ndarray:
        own, theirs = (self.network[side] for side in pairs)
        return (pairs.source != pairs.target) & ((own != theirs) | self.repeats[own])

    def slots(self, pairs: Pairs) -> tuple[Pairs, int]:
        """A *slot* is an account's place for a partner in one network. These are the pairs' slots, and their count."""
        ends = np.array(pairs, np.int64)
        distinct, numbers = np.unique(ends * len(self.repeats) + self.network[ends[::-1]], return_inverse=True)
        return Pairs(*numbers.reshape(2, -1).astype(np.int32)), len(distinct)


class Known(NamedTuple):
    """What the job says of who is who."""

    person: np.ndarray
    """Each account's, by the anchors alone, as in `people_of`."""
    named: np.ndarray
    """Which accounts were given with a person's id. Two people with different ids stay apart."""
    rejected: Pairs


def people_of(pairs: Pairs, size: int) -> np.ndarray:
    """Each account's person, where these pairs join them. A person goes by the lowest number of their accounts."""
    _, groups = connected_components(build_symmetric_matrix(*pairs, size), directed=False)
    return np.unique(groups, return_index=True)[1][groups].astype(np.int32)


def pairs_within(person: np.ndarray) -> Pairs:
    """All pairs of accounts with the same person, sorted. An account with -1 has none."""
    known = np.flatnonzero(person >= 0)
    members = sp.csr_array(
        (np.ones(len(known), bool), (known, person[known])), (len(person), person.max(initial=0) + 1)
    )
    return Pairs.union(Pairs(*sp.triu(members @ members.T, 1).coords))


def values_at(matrix: sp.csr_array, pairs: Pairs) -> np.ndarray:
    return matrix[pairs.source, pairs.target] if pairs.size else np.empty(0, matrix.dtype)
