"""Candidate pairs with their evidence, as the table that a scorer takes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched, pairwise
from typing import NamedTuple

import numpy as np

from jarua.ml.core.kernels import allocate_top2, compute_margin, jit, update_top2
from jarua.ml.core.pairs import Pairs
from jarua.ml.core.parallel_map import map_shards
from jarua.ml.core.prefetch import PREFETCH_DISTANCE, prefetch
from jarua.ml.evidence.protocol import Columns
from jarua.schemas.results import Feature
from jarua.storage import array_store
from jarua.storage.array_store import InMemoryRef, StoredRef

CHUNK = 2000
"""Rows of the table that fit in a processor's cache. At a power of two, its columns would evict each other."""
BUNDLE = 8
"""The similarities whose leaders are found together, and fill one line of that cache."""
FEW = 20_000
"""So many pairs are held as one shard, in memory."""


class Shard(NamedTuple):
    rows: slice
    """Where its pairs stand among all."""
    kinds: Sequence[StoredRef[Columns]]

    def load_value(self) -> Columns:
        return {measure: values for kind in self.kinds for measure, values in kind.load_value().items()}


@dataclass(frozen=True)
class Candidates:
    """The margins triple the columns, so they are worked out a few rows at a time."""

    pairs: Pairs
    size: int
    """The number of users."""
    measured: Sequence[Feature]
    shards: Sequence[Shard]
    leaders: Sequence[np.ndarray]
    """By bundle, [users, similarities, 2]: the two largest values among each user's candidates."""

    @classmethod
    def of(cls, pairs: Pairs, columns: Columns, size: int) -> Candidates:
        return cls.of_shards(pairs, [Shard(slice(0, pairs.size), [InMemoryRef(columns)])], size)

    @classmethod
    def of_shards(cls, pairs: Pairs, shards: Sequence[Shard], size: int) -> Candidates:
        measured = list(shards[0].load_value())
        bundles = list(batched((measure for measure in measured if measure.similarity), BUNDLE, strict=False))
        find = partial(_leaders, pairs, shards, size)
        return cls(pairs, size, measured, shards, map_shards(find, bundles) if shards[1:] else list(map(find, bundles)))

    @property
    def measures(self) -> list[Feature]:
        """The table's columns: each similarity is followed by its lead over either user's rivals."""
        leads = [f", lead over the {side} user's best rival" for side in Pairs._fields]
        return [
            measure._replace(name=measure.name + suffix)
            for measure in self.measured
            for suffix in ["", *(leads if measure.similarity else [])]
        ]

    @property
    def columns(self) -> Columns:
        """All at once, and so only for a few pairs. The same holds for `table`."""
        return _joined([shard.load_value() for shard in self.shards])

    @property
    def table(self) -> np.ndarray:
        """[pairs, measures]"""
        return self._table(self.pairs, self.columns, slice(None))

    def tables(self, shard: Shard, length: int = CHUNK) -> Iterator[tuple[Pairs, np.ndarray]]:
        """A shard's pairs and their table, in pieces of this length."""
        pairs, columns = self.pairs.take(shard.rows), shard.load_value()
        return ((pairs.take(rows), self._table(pairs, columns, rows)) for rows in _chunks(pairs.size, length))

    def map(self, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """The value that a function of the table's rows gives for each pair."""

        def work(number: int) -> np.ndarray:
            parts = (function(table) for _, table in self.tables(self.shards[number]))
            return np.concatenate([np.empty(0, np.float32), *parts])

        return np.concatenate(map_shards(work, range(len(self.shards))))

    def take(self, which: np.ndarray) -> Candidates:
        """Some of the pairs, with the margins that they have among all. Positions have to ascend."""
        at = np.flatnonzero(which) if which.dtype == bool else which
        ends = np.searchsorted(at, [*(shard.rows.start for shard in self.shards), self.pairs.size]).tolist()
        shards, rows, is_few = self.shards, [slice(*bounds) for bounds in pairwise(ends)], len(at) <= FEW

        def work(number: int) -> StoredRef[Columns]:
            own = at[rows[number]] - shards[number].rows.start
            columns = {measure: values[own] for measure, values in shards[number].load_value().items()}
            return InMemoryRef(columns) if is_few else array_store.store_value(columns)

        numbers = range(len(shards))
        if is_few:
            taken = [
                Shard(slice(0, len(at)), [InMemoryRef(_joined([work(number).load_value() for number in numbers]))])
            ]
        else:
            taken = [Shard(own, [kind]) for own, kind in zip(rows, map_shards(work, numbers), strict=True)]
        return replace(self, pairs=self.pairs.take(at), shards=taken)

    def among_themselves(self) -> Candidates:
        """As if there were no other pairs than these."""
        return self.of_shards(self.pairs, self.shards, self.size)

    def alone(self, side: int, columns: Columns) -> Candidates:
        """With these columns, and as if the users on one side had no other pairs. The users are numbered afresh."""
        users, numbers = np.unique(np.concatenate(self.pairs), return_inverse=True)
        own = Candidates.of(Pairs(*numbers.reshape(2, -1)), columns, len(users))
        others = own.pairs[1 - side]
        for leaders, among_all in zip(own.leaders, self.leaders, strict=True):
            leaders[others] = among_all[users[others]]
        return own

    def _table(self, pairs: Pairs, columns: Columns, rows: slice) -> np.ndarray:
        users = np.array(pairs.take(rows), np.int32)
        is_similarity = np.array([measure.similarity for measure in columns], bool)
        places = np.cumsum([0, *(1 + 2 * is_similarity)])
        table = np.empty((places[-1], users.shape[1]), np.float32)
        for place, values in zip(places[:-1].tolist(), columns.values(), strict=True):
            table[place] = values[rows]
        for number, leaders in enumerate(self.leaders):
            _fill_margins(table, places[:-1][is_similarity][number * BUNDLE :][:BUNDLE], leaders, users)
        return table.T


def _leaders(pairs: Pairs, shards: Sequence[Shard], size: int, similarities: Sequence[Feature]) -> np.ndarray:
    leaders = allocate_top2(size, len(similarities))
    for shard in shards:
        own, columns = pairs.take(shard.rows), shard.load_value()
        for rows in _chunks(own.size, 8 * CHUNK):
            values = np.array([columns[measure][rows] for measure in similarities], np.float32)
            for side in own:
                update_top2(leaders, values, side[rows].astype(np.int32))
    return array_store.to_memory_mapped(leaders) if shards[1:] else leaders


def _chunks(count: int, length: int) -> Iterator[slice]:
    return (slice(start, start + length) for start in range(0, count, length))


def _joined(parts: Sequence[Columns]) -> Columns:
    return {measure: np.concatenate([part[measure] for part in parts]) for measure in parts[0]}


@jit
def _fill_margins(table: np.ndarray, places: np.ndarray, leaders: np.ndarray, users: np.ndarray) -> None:
    """`table` is [measures, pairs]. The two rows after each of the `places` get its leads."""
    count = users.shape[1]
    theirs = np.empty((len(places), 2, count), np.float32)
    for side in range(2):
        for p in range(count):
            prefetch(leaders, users[side, min(p + 2 * PREFETCH_DISTANCE, count - 1)] * 2 * len(places))
            own = leaders[users[side, p]]
            for s in range(len(places)):
                theirs[s, 0, p], theirs[s, 1, p] = own[s, 0], own[s, 1]
        for s, place in enumerate(places):
            values, leads, first, second = table[place], table[place + 1 + side], theirs[s, 0], theirs[s, 1]
            for p in range(count):
                leads[p] = compute_margin(values[p], first[p], second[p])
