"""Friends in common who are related to both users in corresponding ways: by direction, type and strength.

A *role* is one such way, seen from one end: following, being followed, often replying to. The two networks' roles need
not share names. Which correspond is counted afresh in each pass, among the pairs that are believed.

A *tie* is a friend in one role. If two users are one person, each tie of the one has a counterpart at the other with a
chance that its role gives. If not, it has one only by the chance that the degrees give.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from jarua.ml.core import tfidf
from jarua.ml.core.assignment import select_mutual_best
from jarua.ml.core.dataset import TypedEdges
from jarua.ml.core.dot_products import compute_paired_dot, compute_reversed_dot
from jarua.ml.core.kernels import keep_top_k_per_row
from jarua.ml.core.pairs import IndexRanges, Pairs
from jarua.ml.core.parallel_map import map_chunks
from jarua.ml.core.search import RankedPairs
from jarua.ml.core.sparse import compute_degrees, replace_values, scale_matrix
from jarua.ml.evidence.neighbourhoods import MAX_NEIGHBOURS, best_by_neighbours
from jarua.ml.evidence.protocol import Alignment, Breadth, Columns
from jarua.ml.evidence.roles import MOST_ROLES, Correspondence, roles_of, table
from jarua.schemas.results import COMMON_NEIGHBOURS_GROUP, GRAPH_POSITION_GROUP, Feature
from jarua.storage import array_store

LIKELY, SLIGHT = 0.5, 0.003
"""The least probability of a pair that shows which roles correspond, and of a tie's counterpart."""
ALIKE = "friends in like roles"


class TiesEvidence:
    """Roles are numbered from 0 in the source, and from `MOST_ROLES` in the target."""

    def __init__(self, users: IndexRanges, arcs: TypedEdges) -> None:
        user, friend = np.concatenate([arcs.src, arcs.dst]), np.concatenate([arcs.dst, arcs.src])
        role, self.users = roles_of(arcs, user < users.target.start), users
        self.ends = array_store.to_memory_mapped((user, friend, role))
        ties, tie = np.unique(friend.astype(np.int64) * 2 * MOST_ROLES + role, return_inverse=True)
        self.friend, self.role = (part.astype(np.int32) for part in np.divmod(ties, 2 * MOST_ROLES))
        self.holders = np.bincount(tie).astype(np.float32)
        """These three have an entry for each tie."""
        held = table(user, tie, (users.stop, len(ties))).sign()
        self.held = array_store.to_memory_mapped(keep_top_k_per_row(held, MAX_NEIGHBOURS, -self.holders))
        """[users, ties]"""
        self.inward = array_store.to_memory_mapped(self.held.T.tocsr())
        counts = table(user, role, (users.stop, 2 * MOST_ROLES))
        self.roles = array_store.to_memory_mapped(tfidf.compute_tfidf(counts))
        owner, own_role, degree = self.held.tocoo().row, self.role[self.held.indices], compute_degrees(held)
        is_source = np.arange(users.stop) < users.target.start
        self.among_all = np.where(is_source, degree[is_source].sum(), degree[~is_source].sum()) / degree.clip(1)
        self.in_role = array_store.to_memory_mapped(
            replace_values(self.held, (counts.sum(0)[own_role] / counts[owner, own_role]).astype(np.float32))
        )
        """One over the user's share of the network's ties, and for each tie one over the share of those in its role."""

    def given(self, alignment: Alignment) -> TiesView:
        stop = self.users.stop
        believed = alignment.believed[:stop, :stop]
        fits = Correspondence.among(self._likely(believed), *self.ends, stop)
        of_friend = table(self.friend, np.arange(len(self.friend)), (stop, len(self.friend)))

        def counterparts(block: slice) -> sp.csr_array:
            """[ties, ties]: the chance that whoever has the second has the first in the other network."""
            rows = (believed[self.friend[block]] @ of_friend).tocoo()
            chances = rows.data * fits.chance(self.role[block][rows.row], self.role[rows.col])
            return sp.csr_array(
                (chances[chances > SLIGHT], tuple(c[chances > SLIGHT] for c in rows.coords)), rows.shape
            )

        chances, matched = map_chunks(counterparts, len(self.friend)), believed.sum(1).clip(max=1)[self.friend]
        survival = (fits.survival[self.role] * matched).astype(np.float32)
        surprise = scale_matrix(chances, 1 / self.holders, 1 / (1 - survival))

        def gains(weighted: sp.csr_array) -> sp.csr_array:
            odds = map_chunks(lambda block: weighted[block] @ surprise, stop)
            return array_store.to_memory_mapped(replace_values(odds, np.log1p(odds.data)))

        return TiesView(
            self,
            alignment,
            across=array_store.to_memory_mapped(map_chunks(lambda block: self.held[block] @ chances, stop)),
            gains={"": gains(scale_matrix(self.held, self.among_all)), ", given the roles": gains(self.in_role)},
            expected_ties=self.held @ survival,
            all_lost=self.held @ np.log1p(-survival),
            expected_roles=array_store.to_memory_mapped(fits.translated(self.roles)),
        )

    def _likely(self, believed: sp.csr_array) -> Pairs:
        listed = believed[: len(self.users.source)].tocoo()
        pairs = Pairs(*listed.coords)
        return pairs.take((listed.data > LIKELY) & select_mutual_best(pairs, listed.data, self.users.stop))


class TiesView(NamedTuple):
    kind: TiesEvidence
    alignment: Alignment
    across: sp.csr_array
    """[users, ties]: how well the user's own ties account for each tie in the other network."""
    gains: dict[str, sp.csr_array]
    """The same as log-odds, against two notions of chance."""
    expected_ties: np.ndarray
    all_lost: np.ndarray
    """The log-odds of a pair in which none of the user's ties has a counterpart."""
    expected_roles: sp.csr_array

    def propose(self, breadth: Breadth) -> list[RankedPairs]:
        kind, appeal = self.kind, self.alignment.appeal[: self.kind.users.stop] / np.sqrt(self.expected_ties + 1)
        return [best_by_neighbours(self.across, kind.inward, kind.holders, kind.users, breadth.by_graph, appeal)]

    def measure(self, pairs: Pairs) -> Columns:
        held, roles = self.kind.held, self.kind.roles

        def both_ways(rows: sp.csr_array, others: sp.csr_array) -> tuple[np.ndarray, np.ndarray]:
            """For the source's ties, and for the target's."""
            return compute_reversed_dot(rows, pairs, others), compute_paired_dot(rows, pairs, others)

        common, expected = sum(both_ways(self.across, held)) / 2, sum(self.expected_ties[side] for side in pairs) / 2
        columns: dict[Feature, Any] = {
            Feature(COMMON_NEIGHBOURS_GROUP, f"{ALIKE}: in common"): common,
            Feature(COMMON_NEIGHBOURS_GROUP, f"{ALIKE}: share of those expected"): common / (expected + 0.5),
        }
        for chance, gains in self.gains.items():
            odds = [gain + self.all_lost[side] for gain, side in zip(both_ways(gains, held), pairs, strict=True)]
            columns |= {
                Feature(COMMON_NEIGHBOURS_GROUP, f"{ALIKE}: log-likelihood ratio{chance}"): sum(odds) / 2,
                Feature(COMMON_NEIGHBOURS_GROUP, f"{ALIKE}: log-likelihood ratio of the source's{chance}"): odds[0],
                Feature(COMMON_NEIGHBOURS_GROUP, f"{ALIKE}: log-likelihood ratio of the target's{chance}"): odds[1],
            }
        fitting = both_ways(self.expected_roles, roles)
        return columns | {
            Feature(GRAPH_POSITION_GROUP, f"the {side}'s roles fit"): fit
            for side, fit in zip(Pairs._fields, fitting, strict=True)
        }
