"""Belief propagation over all pairs, for graphs so small that this is cheap.

In a small, dense network nearly everyone is a plausible partner, and no short list holds the evidence. What tells
users apart there is that each of them has to go somewhere, which only a whole transport plan can express.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax

from jarua.ml.core.pairs import IndexRanges, Pairs
from jarua.ml.core.search import RankedPairs, select_top_k_candidates
from jarua.ml.core.sparse import compute_degrees
from jarua.ml.evidence.protocol import Alignment, Breadth, Columns
from jarua.schemas.results import GRAPH_POSITION_GROUP, Feature

MAX_CELLS = 12_000_000
"""The most messages: the sparser network's edges, in both directions, times the other's users."""
ITERATIONS, DAMPING, BALANCING = 12, 0.4, 8
PROPAGATION = Feature(GRAPH_POSITION_GROUP, "belief propagation")


class PropagationEvidence(NamedTuple):
    users: IndexRanges
    log_chances: np.ndarray
    """[source users, target users]"""
    has_relations: np.ndarray
    """Propagation has to put the other users somewhere too, which says nothing about them."""

    def averaged_with(self, others: Sequence[Self]) -> Self:
        """One propagation settles on one of many plausible plans and overrates it. The others share half the say."""
        theirs = np.mean(np.exp([other.log_chances for other in others]), axis=0)
        return self._replace(log_chances=np.log((np.exp(self.log_chances) + theirs) / 2))

    def given(self, alignment: Alignment) -> Self:
        return self

    def propose(self, breadth: Breadth) -> list[RankedPairs]:
        return select_top_k_candidates(self.log_chances, self.users, breadth.by_graph, self.has_relations)

    def measure(self, pairs: Pairs) -> Columns:
        return {PROPAGATION: self.log_chances[pairs.source, pairs.target - self.users.target.start]}


class Propagation:
    """Embeds the sparser network in the denser one. A and B are their user counts, E the sparser's directed edges."""

    def __init__(self, relations: sp.csr_array, users: IndexRanges) -> None:
        edges = [int(relations.indptr[side.stop] - relations.indptr[side.start]) for side in users]
        self.users, self.relations, self.has_relations = users, relations, compute_degrees(relations) > 0
        self.flipped = edges[0] > edges[1]
        self.sides = users[::-1] if self.flipped else users
        self.affordable = 0 < max(min(edges), *map(len, users)) * len(self.sides[1]) <= MAX_CELLS

    @cached_property
    def sparser(self) -> sp.csr_array:
        return self._within(self.sides[0])

    @cached_property
    def denser(self) -> sp.csr_array:
        return self._within(self.sides[1])

    def _within(self, side: range) -> sp.csr_array:
        return self.relations[side.start : side.stop, side.start : side.stop]

    def evidence(self, anchors: Pairs) -> PropagationEvidence:
        return PropagationEvidence(self.users, self.log_chances(anchors), self.has_relations)

    def log_chances(self, anchors: Pairs) -> np.ndarray:
        """[source users, target users]"""
        mine, theirs = (
            users - side.start
            for users, side in zip(anchors[::-1] if self.flipped else anchors, self.sides, strict=True)
        )
        allowed = np.ones((len(self.sides[0]), len(self.sides[1])), bool)
        allowed[mine], allowed[:, theirs] = False, False
        allowed[mine, theirs] = True
        edges = self.sparser.tocoo()
        reverse = np.lexsort((edges.row, edges.col))
        inbox = sp.csr_array(
            (np.ones(edges.nnz, np.float32), (edges.col, np.arange(edges.nnz))), (len(allowed), edges.nnz)
        )
        lost, support = self._edge_model(mine, theirs)

        messages = np.ones((edges.nnz, allowed.shape[1]), np.float32)  # [E, B]
        free = np.ones(allowed.shape)
        for _ in range(ITERATIONS):
            odds = softmax((inbox @ np.log(messages)).astype(np.float64), axis=1).clip(1e-30) * allowed + 1e-60
            for _ in range(BALANCING):
                offers = odds * free
                offers = odds / (offers.sum(1, keepdims=True) - offers * (1 - 1e-9))
                # Where users outnumber their places, each turn makes a place less free, which must not end at zero.
                free = (1 / (offers.sum(0) - offers * (1 - 1e-9) + 1e-3)).clip(1e-200)
            chances = odds * free
            chances = (chances / chances.sum(1, keepdims=True)).clip(1e-12).astype(np.float32)  # [A, B]
            # A user tells each neighbour where it believes itself to be, leaving out what that neighbour told it.
            told = chances[edges.row] / messages[reverse]
            told /= told.sum(1, keepdims=True)
            messages = DAMPING * messages + (1 - DAMPING) * (lost + told @ support)
        return np.log(chances.T if self.flipped else chances)

    def _edge_model(self, mine: np.ndarray, theirs: np.ndarray) -> tuple[float, np.ndarray]:
        """From the anchors: the chance that an edge has no counterpart, and [B, B] how much each edge looks like one.

        Edges inside a tight group are in both networks more often than others, or less, so they are classed by the
        overlap of their ends' neighbours.
        """
        edges = self.denser.toarray()
        degree = edges.sum(1).clip(1)
        overlap = edges @ edges / np.sqrt(np.outer(degree, degree))
        classes = np.searchsorted(np.quantile(overlap[edges > 0], [0.2, 0.4, 0.6, 0.8, 0.92]), overlap)
        here, there = self.sparser.toarray()[np.ix_(mine, mine)] > 0, edges[np.ix_(theirs, theirs)] > 0
        known = classes[np.ix_(theirs, theirs)]
        rate = ((here & there).sum() + 1) / (there.sum() + 2)
        rates = (np.bincount(known[here & there], minlength=6) + 20) / (
            np.bincount(known[there], minlength=6) + 20 / rate
        )
        lost = ((here & ~there).sum() + 1) / (here.sum() + 2)
        support = edges * rates[classes]
        return float(lost), ((1 - lost) * support / support.mean()).astype(np.float32)
