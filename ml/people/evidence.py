"""A pool's candidates and their evidence. Profiles are compared as for two networks, with the pool on both sides."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from scipy.special import logit

from jarua.ml.core import tfidf
from jarua.ml.core.assignment import normalize_assignment
from jarua.ml.core.dataset import Dataset
from jarua.ml.core.dot_products import compute_paired_dot
from jarua.ml.core.kernels import rank_within_groups
from jarua.ml.core.pairs import Pairs
from jarua.ml.core.parallel_map import map_concurrent
from jarua.ml.core.resource_profile import ResourceProfile
from jarua.ml.evidence.comparison import inner_product
from jarua.ml.evidence.profiles import ProfileEvidence
from jarua.ml.evidence.remembered import Remembered
from jarua.ml.matcher.candidates import Candidates, Shard
from jarua.ml.matcher.gathering import measured, shards_of
from jarua.ml.people.circles import Circles, CirclesView
from jarua.ml.people.mates import Mates
from jarua.ml.people.pool import Pool
from jarua.schemas.results import CROSS_COLUMN_GROUP, Feature
from jarua.storage import array_store

SPELLING = Feature(CROSS_COLUMN_GROUP, "spelling of the whole profile")
SURE = 12.0
"""The log-odds of a pair that is given."""
MOST_VOUCHED = 0.98
LIST, MOST_NETWORKS = 6, 12
"""A list has this length, and one more place for each network up to so many."""


class Gathered(NamedTuple):
    pairs: Pairs
    """Sorted."""
    candidates: Candidates
    """The same, between slots, so that a pair's rivals are in the same two networks."""
    is_given: np.ndarray
    pool: Pool
    is_unanchored: np.ndarray
    """Which pairs are between networks that anchors do not join."""
    floor: np.ndarray
    """The least log-odds. No anchor can teach that third accounts vouch for such a pair, so that is a rule."""

    def balanced(self, log_odds: np.ndarray) -> np.ndarray:
        """The log-odds once rivals are counted. In a network with second accounts, a pair has none."""
        slots, own = self.candidates, self.candidates.size + np.arange(self.pairs.size, dtype=np.int32)
        has_room = [self.pool.repeats[self.pool.network[side]] for side in self.pairs[::-1]]
        ends = (np.where(room, own + at * len(own), slots.pairs[at]) for at, room in enumerate(has_room))
        return normalize_assignment(
            Pairs(*ends),
            np.where(self.is_given, np.float32(SURE), log_odds.clip(self.floor)),
            slots.size + 2 * len(own),
        )


@dataclass(frozen=True)
class PoolEvidence:
    pool: Pool
    effort: ResourceProfile
    profiles: ProfileEvidence
    circles: Circles | None

    @classmethod
    def of(cls, networks: Dataset, pool: Pool, effort: ResourceProfile) -> Self:
        lengths = effort._replace(profile_list=LIST + min(len(pool.repeats), MOST_NETWORKS), widest=1)
        profiles = ProfileEvidence.of(networks, lengths)
        if len(columns := [tfidf.normalize_alphanumeric(texts.latin) for texts in networks.texts.values()]) > 1:
            whole = [
                *profiles.comparisons,
                array_store.to_memory_mapped(
                    inner_product(SPELLING, tfidf.compute_tfidf(tfidf.count_char_ngrams_across_columns(columns)))
                ),
            ]
            profiles = replace(profiles, comparisons=whole, remembered=Remembered(whole, effort))
        return cls(pool, effort, profiles, Circles.of(networks, pool))

    def without(self, groups: Collection[str]) -> Self:
        """The same, but blind to these groups, also in what it proposes."""
        return replace(self, profiles=self.profiles.without(groups)) if groups else self

    @property
    def length(self) -> int:
        """How many candidates each kind of evidence proposes for an account."""
        return self.effort.graph_list + min(len(self.pool.repeats), MOST_NETWORKS)

    @cached_property
    def alike(self) -> tuple[Pairs, np.ndarray]:
        """Each account's best by all lists of like profiles together, and their votes: more for a higher place."""
        searched = [c for c in self.profiles.comparisons if c.rows is not None]
        searched = [c for c in searched if not self.effort.lean or c.own or c.measure.group == CROSS_COLUMN_GROUP]
        votes = sp.csr_array((self.pool.size,) * 2, dtype=np.float32)
        for pairs, place in map_concurrent(self.profiles.listed, searched, parallel=not self.effort.lean):
            is_allowed = self.pool.allows(pairs)
            votes += sp.csr_array((1 / (np.float32(2) + place[is_allowed]), pairs.take(is_allowed)), votes.shape)
        listed = votes.tocoo()
        place = best_places(Pairs(*listed.coords), listed.data)
        return Pairs(*listed.coords).take(place < self.length), listed.data[place < self.length]

    def gather(self, believed: sp.csr_array, given: Pairs, barred: Pairs, unanchored: np.ndarray) -> Gathered:
        """`believed` is symmetric, and holds the probability of each pair that is at all likely."""
        views = self._views(believed)
        proposed = (view.propose(self.length).pairs for view in views)
        pairs = Pairs.union(self.alike[0], given, Pairs(*sp.triu(believed, 1).coords), *proposed)
        pairs = array_store.to_memory_mapped(pairs.take(self.pool.allows(pairs) & ~pairs.isin(barred)))
        rows = shards_of(pairs, range(self.pool.size))
        kinds = [measured(view, pairs, rows, self.effort) for view in (self.profiles, *views)]
        shards = [Shard(own, columns) for own, *columns in zip(rows, *kinds, strict=True)]
        slots, count = self.pool.slots(pairs)
        own, theirs = (self.pool.network[side] for side in pairs)
        is_unanchored, floor = unanchored[own, theirs], np.full(pairs.size, -np.inf, np.float32)
        by_rule = is_unanchored & (own != theirs)
        floor[by_rule] = logit(compute_paired_dot(believed, pairs.take(by_rule)).clip(max=MOST_VOUCHED))
        return Gathered(
            pairs, Candidates.of_shards(slots, shards, count), pairs.isin(given), self.pool, is_unanchored, floor
        )

    @property
    def measures(self) -> list[Feature]:
        """The columns of the table that `gather` gives."""
        nothing, views = Pairs.empty(), self._views(sp.csr_array((self.pool.size,) * 2, dtype=np.float32))
        columns = {m: values for view in (self.profiles, *views) for m, values in view.measure(nothing).items()}
        return Candidates.of(nothing, columns, 0).measures

    def _views(self, believed: sp.csr_array) -> list[Mates | CirclesView]:
        return [Mates.of(self.pool, believed), *([self.circles.given(believed)] if self.circles else [])]


def best_places(pairs: Pairs, values: np.ndarray) -> np.ndarray:
    """A pair is listed once, with the better of its places among the pairs of its two accounts. They count from 0."""
    return rank_within_groups(np.tile(values, 2), np.concatenate(pairs)).reshape(2, -1).min(0)
