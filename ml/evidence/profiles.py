"""Evidence from profiles and posts. No pass changes it, so it is searched once, and measured once for each pair."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from jarua.ml.core.dataset import Dataset
from jarua.ml.core.pairs import IndexRanges, Pairs
from jarua.ml.core.parallel_map import map_concurrent, map_shards
from jarua.ml.core.resource_profile import ResourceProfile
from jarua.ml.core.search import RankedPairs, select_by_greedy_cover
from jarua.ml.evidence import across, fields, meanings, node_text, numbers, own, text, vectors, visits
from jarua.ml.evidence.comparison import SHARERS, Comparison, Material
from jarua.ml.evidence.protocol import Alignment, Breadth, Columns
from jarua.ml.evidence.remembered import Remembered
from jarua.schemas.results import Feature
from jarua.storage import array_store
from jarua.storage.array_store import StoredRef

COMPARED = (text, vectors, meanings, numbers, across, node_text, fields, visits, own)
"""Each of these modules has `parts(material)`. Their order is that of a saved model's columns."""
MIN_JUDGES, MOST_JUDGES = 1000, 5000
"""The anchors that it takes to tell which lists a large network can do without."""
OWN_SHARE = 0.05
"""A list by an attribute's own values stays if it finds this share of the anchors, whichever others find them."""
WHOLE_LISTS = 8
"""So many lists are drawn on to their whole length."""


@dataclass(frozen=True)
class ProfileEvidence:
    users: IndexRanges
    effort: ResourceProfile
    comparisons: list[Comparison]
    remembered: Remembered
    proposals: RankedPairs | None = None
    """What to propose from, once `narrowed` has chosen among the lists."""
    lists: dict[Feature, RankedPairs] = field(default_factory=dict)
    """Those that have been searched."""

    @classmethod
    def of(cls, networks: Dataset, effort: ResourceProfile) -> Self:
        """All comparisons for which both networks have values."""
        material, users = array_store.to_memory_mapped(Material.of(networks, effort)), networks.users
        parts = [part for module in COMPARED for part in module.parts(material)]

        def build(number: int) -> list[Comparison]:
            return [
                array_store.to_memory_mapped(c)
                for c in parts[number]()
                if all(map(len, users.select_indices(c.present)))
            ]

        usable = [comparison for built in map_shards(build, range(len(parts))) for comparison in built]
        return cls(users, effort, usable, Remembered(usable, effort))

    def given(self, alignment: Alignment) -> Self:
        return self

    def propose(self, breadth: Breadth) -> list[RankedPairs]:
        return [(self.proposals or self._united(self._searchable)).keep_top_k(breadth.by_profile)]

    def measure(self, pairs: Pairs) -> Columns:
        return {comparison.measure: comparison(pairs) for comparison in self.comparisons}

    def measure_shards(self, pairs: Pairs, shards: Sequence[slice]) -> list[StoredRef[Columns]]:
        """As `measure`, but only the pairs that no earlier call had are compared."""
        return self.remembered.measure(pairs, shards, {comparison.measure for comparison in self.comparisons})

    def listed(self, comparison: Comparison) -> RankedPairs:
        """Each user's best matches by a comparison that can be searched."""
        if comparison.measure not in self.lists:
            found = comparison.search(self.users, self.effort.max_profile_candidates)
            self.lists[comparison.measure] = array_store.to_memory_mapped(found)
        return self.lists[comparison.measure]

    def without(self, groups: Collection[str]) -> Self:
        """The same, but blind to these groups."""
        kept = [comparison for comparison in self.comparisons if comparison.measure.group not in groups]
        return replace(self, comparisons=kept, proposals=None)

    def narrowed(self, judges: Sequence[Pairs]) -> list[Self]:
        """For each set of known pairs, this evidence with only the lists that find them. Small networks keep all."""
        if not self.effort.lean or min(pairs.size for pairs in judges) < MIN_JUDGES:
            return [replace(self, proposals=self._united(self._searchable))] * len(judges)
        narrowed = [replace(self, proposals=self._united(self._worth_searching(pairs))) for pairs in judges]
        self.lists.clear()  # they are large, and seldom needed again
        return narrowed

    def commonest(self) -> dict[str, int]:
        """How many users of both networks share each attribute's most common value."""
        counting = [(c, np.flatnonzero(c.present)) for c in self.comparisons if c.measure.name == SHARERS]
        return {c.measure.group: int(c.compare(Pairs(users, users)).max()) // 2 for c, users in counting}

    @property
    def _searchable(self) -> list[Comparison]:
        return [comparison for comparison in self.comparisons if comparison.rows is not None]

    def _united(self, comparisons: Sequence[Comparison]) -> RankedPairs:
        """Where the lists are many, all but their first places count as further down, so they share one allowance."""
        pairs, place = RankedPairs.union(*map_concurrent(self.listed, comparisons, parallel=not self.effort.lean))
        stretched = (place * max(1, len(comparisons) / WHOLE_LISTS)).clip(max=2**14).astype(place.dtype)
        return array_store.to_memory_mapped(RankedPairs(pairs, stretched))

    def _worth_searching(self, anchors: Pairs) -> list[Comparison]:
        """Judged by the lists of a sample of the anchors' users, which cost little beside everyone's.

        A rule may have picked the anchors by one attribute, whose list then finds them all. So the lists by the users'
        own values stay wherever they find anchors at all.
        """
        sample = anchors.take(slice(None, None, -(-anchors.size // MOST_JUDGES)))
        users, searchable, length = self.users, self._searchable, self.effort.max_profile_candidates

        def found(number: int) -> tuple[Feature, np.ndarray]:
            listed = searchable[number].search(users, length, askers=~sample.get_unpaired_mask(users))
            array_store.release_memory()
            return searchable[number].measure, sample.isin(listed.pairs)

        finds = dict(map_shards(found, range(len(searchable))))
        needed = select_by_greedy_cover(finds)
        return [c for c in self._searchable if c.measure in needed or (c.own and finds[c.measure].mean() >= OWN_SHARE)]
