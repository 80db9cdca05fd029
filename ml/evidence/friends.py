"""Friends in common: the matched users whom both of a pair are related to."""

from typing import NamedTuple

from jarua.ml.core.pairs import IndexRanges, Pairs
from jarua.ml.core.search import RankedPairs
from jarua.ml.evidence.neighbourhoods import Adjacency, Neighbourhoods
from jarua.ml.evidence.protocol import Alignment, Breadth, Columns
from jarua.schemas.results import COMMON_NEIGHBOURS_GROUP, Feature

MATCHED, ANCHORED = "matched friends", "anchored friends"
ANCHORED_IN_COMMON = Feature(COMMON_NEIGHBOURS_GROUP, f"{ANCHORED}: in common")


class FriendsEvidence(NamedTuple):
    users: IndexRanges
    relations: Adjacency

    def given(self, alignment: Alignment) -> FriendsView:
        return FriendsView(self.users, alignment, Neighbourhoods(self.relations, alignment.believed))


class FriendsView(NamedTuple):
    users: IndexRanges
    alignment: Alignment
    matched: Neighbourhoods

    def propose(self, breadth: Breadth) -> list[RankedPairs]:
        return self.matched.lists(self.users, breadth.by_graph, self.alignment.appeal)

    def measure(self, pairs: Pairs) -> Columns:
        return self.matched.measure(pairs, COMMON_NEIGHBOURS_GROUP, MATCHED)


class AnchoredFriendsEvidence(NamedTuple):
    """The same through the anchors alone, which no wrong belief can mislead."""

    relations: Adjacency

    def given(self, alignment: Alignment) -> AnchoredFriendsView:
        return AnchoredFriendsView(Neighbourhoods(self.relations, alignment.anchored))


class AnchoredFriendsView(NamedTuple):
    anchored: Neighbourhoods

    def propose(self, breadth: Breadth) -> list[RankedPairs]:
        return []

    def measure(self, pairs: Pairs) -> Columns:
        return self.anchored.measure(pairs, COMMON_NEIGHBOURS_GROUP, ANCHORED, brief=True)
