"""Friends in common, each weighted by how little the circle around the relation explains it.

In a tight circle everyone is related to everyone, so a friend in common there hardly tells its members apart.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from jarua.ml.core.dot_products import compute_paired_dot
from jarua.ml.core.pairs import Pairs
from jarua.ml.core.search import RankedPairs
from jarua.ml.core.sparse import replace_values, scale_matrix
from jarua.ml.evidence.neighbourhoods import Adjacency, Neighbourhoods
from jarua.ml.evidence.protocol import Alignment, Breadth, Columns
from jarua.schemas.results import COMMON_NEIGHBOURS_GROUP, Feature

CLOSURE = 0.5
"""The odds of a relation rise by this much for each friend of both users, divided by that friend's degree."""
LABEL = "matched friends, given their circles"
GIVEN_CIRCLES = Feature(COMMON_NEIGHBOURS_GROUP, f"{LABEL}: log-likelihood ratio")


class CircleEvidence:
    def __init__(self, relations: Adjacency) -> None:
        edges, degree, ends = relations.edges, relations.degree, Pairs(*relations.edges.tocoo().coords)
        odds = relations.share[ends.source] * degree[ends.target]
        odds += CLOSURE * compute_paired_dot(scale_matrix(edges, columns=1 / (degree + 1)), ends, edges)
        self.relations, self.rarity = relations, replace_values(edges, 1 + 1 / odds)
        """For each relation, one over the chance that two users with these friends are related."""
        self.isolation = replace_values(edges, 1 / (1 + compute_paired_dot(edges, ends)))

    def given(self, alignment: Alignment) -> CircleView:
        return CircleView(self.isolation, Neighbourhoods(self.relations, alignment.believed, self.rarity))


class CircleView(NamedTuple):
    isolation: sp.csr_array
    matched: Neighbourhoods

    def propose(self, breadth: Breadth) -> list[RankedPairs]:
        return []

    def measure(self, pairs: Pairs) -> Columns:
        odds, across = self.matched.log_odds(pairs), self.matched.across
        isolated = compute_paired_dot(self.isolation, pairs, across), compute_paired_dot(across, pairs, self.isolation)
        columns = {GIVEN_CIRCLES: np.mean(odds, axis=0)}
        for side, own, apart in zip(Pairs._fields, odds, isolated, strict=True):
            columns[Feature(COMMON_NEIGHBOURS_GROUP, f"{GIVEN_CIRCLES.name} of the {side}'s edges")] = own
            columns[Feature(COMMON_NEIGHBOURS_GROUP, f"{LABEL}: in common, apart from the {side}'s other friends")] = (
                apart
            )
        return columns
