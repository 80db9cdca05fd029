"""The roles that friends have, and which of one network's correspond to which of the other's."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from jarua.ml.core.dataset import TypedEdges
from jarua.ml.core.pairs import Pairs
from jarua.ml.core.sparse import replace_values, scale_matrix

MOST_ROLES = 2000
"""In each network. The rarest of more share one."""
PRIOR = 2.0
"""A role's survival starts from its network's, with the weight of so many relations."""
LEAST_SURVIVAL, MOST_SURVIVAL = 0.02, 0.97


def roles_of(arcs: TypedEdges, is_source: np.ndarray) -> np.ndarray:
    """Of each arc from its src, and then of each from its dst. A strong one weighs more than its type's median."""
    is_strong = np.zeros(len(arcs.src), bool)
    if not np.isnan(arcs.weight).all():
        of_type = pd.Series(arcs.weight).groupby([arcs.type, is_source[: len(is_strong)]])
        is_strong = arcs.weight > of_type.transform("median").to_numpy()
    codes = 3 * np.tile(2 * arcs.type + is_strong, 2) + np.concatenate([arcs.way, -arcs.way]) + 1
    roles = np.empty(len(codes), np.int32)
    for first, side in (0, is_source), (MOST_ROLES, ~is_source):
        by_size = np.argsort(-np.bincount(codes[side]), kind="stable")
        roles[side] = first + np.argsort(by_size)[codes[side]].clip(max=MOST_ROLES - 1)
    return roles


def table(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sp.csr_array:
    """How often each row comes with each column."""
    return sp.csr_array((np.ones(len(rows), np.float32), (rows.astype(np.int32), columns.astype(np.int32))), shape)


class Correspondence(NamedTuple):
    chances: sp.csr_array
    """[roles, roles]: the chance that two people who have the second in one network have the first in the other."""
    survival: np.ndarray
    """For each role, the chance that they are related there at all."""

    @classmethod
    def among(cls, pairs: Pairs, user: np.ndarray, friend: np.ndarray, role: np.ndarray, users: int) -> Self:
        """From the relations between users who are in these pairs."""
        person = np.full(users, -1)
        person[pairs.source] = person[pairs.target] = pairs.source
        known = np.flatnonzero((person[user] >= 0) & (person[friend] >= 0))
        keys, key = np.unique(Pairs(person[user[known]], person[friend[known]]).keys, return_inverse=True)
        held = table(key, role[known], (len(keys), 2 * MOST_ROLES)).sign()
        source, target = held[:, :MOST_ROLES], held[:, MOST_ROLES:]
        is_in_both = (np.diff(source.indptr) > 0) & (np.diff(target.indptr) > 0)
        total, kept = (counts.reshape(2, -1) for counts in (held.sum(0), held.T @ is_in_both))
        usual = (kept.sum(1, keepdims=True) + 1) / (total.sum(1, keepdims=True) + 2)
        survival = ((kept + PRIOR * usual) / (total + PRIOR)).ravel().clip(LEAST_SURVIVAL, MOST_SURVIVAL)
        together = sp.block_array([[None, source.T @ target], [target.T @ source, None]], format="csr")
        return cls(scale_matrix(together, columns=(survival / (kept.ravel() + 1)).astype(np.float32)), survival)

    def chance(self, roles: np.ndarray, given: np.ndarray) -> np.ndarray:
        return self.chances[roles, given] if len(roles) else np.empty(0, np.float32)

    def translated(self, rows: sp.csr_array) -> sp.csr_array:
        """Users' roles as the other network would have them, in rows of length one."""
        likely = scale_matrix(self.chances, columns=(1 / self.survival).astype(np.float32)).power(2)
        expected = rows @ likely.multiply(likely > 0.01).T.tocsr()
        return scale_matrix(expected, 1 / np.sqrt(replace_values(expected, expected.data**2).sum(1)).clip(1e-9))
