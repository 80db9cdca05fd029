"""The profile comparisons of the pairs that were measured before, since most pairs come up again in a later pass."""

import threading
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from jarua.ml.core.pairs import Pairs
from jarua.ml.core.parallel_map import map_shards
from jarua.ml.core.resource_profile import ResourceProfile
from jarua.ml.evidence.comparison import Comparison
from jarua.ml.evidence.protocol import Columns
from jarua.schemas.results import Feature
from jarua.storage import array_store
from jarua.storage.array_store import StoredRef


class Compared(NamedTuple):
    """The pairs that were new to one shard in one pass."""

    keys: np.ndarray
    values: np.ndarray
    """[pairs, comparisons]"""


class Remembered:
    def __init__(self, comparisons: Sequence[Comparison], effort: ResourceProfile) -> None:
        self._comparisons, self._effort, self._lock = comparisons, effort, threading.Lock()
        self._earlier: dict[int, list[StoredRef[Compared]]] = defaultdict(list)

    def measure(self, pairs: Pairs, shards: Sequence[slice], wanted: Collection[Feature]) -> list[StoredRef[Columns]]:
        """Each shard's columns. A shard should hold the same source users in every call."""
        comparisons, effort, earlier = self._comparisons, self._effort, self._earlier

        def work(number: int) -> tuple[StoredRef[Columns], StoredRef[Compared]]:
            values, new = _values(comparisons, effort, pairs.take(shards[number]), earlier[number])
            columns = zip(comparisons, np.ascontiguousarray(values.T), strict=True)
            return array_store.store_value(
                {c.measure: column for c, column in columns if c.measure in wanted}
            ), array_store.store_value(new)

        with self._lock:  # folds ask for much the same pairs, so each waits for those of the others
            results = map_shards(work, range(len(shards)))
            for number, (_, new) in enumerate(results):
                earlier[number].append(new)
        return [columns for columns, _ in results]


def _values(
    comparisons: Sequence[Comparison], effort: ResourceProfile, pairs: Pairs, earlier: Sequence[StoredRef[Compared]]
) -> tuple[np.ndarray, Compared]:
    keys, unknown = pairs.keys, np.arange(pairs.size)
    values = np.empty((pairs.size, len(comparisons)), effort.feature_dtype)
    for known in (shelved.load_value() for shelved in earlier):
        if len(known.keys):
            at = np.searchsorted(known.keys, keys[unknown]).clip(max=len(known.keys) - 1)
            is_known = known.keys[at] == keys[unknown]
            values[unknown[is_known]], unknown = known.values.take(at[is_known], axis=0), unknown[~is_known]
    fresh, new = pairs.take(unknown), np.empty((len(comparisons), len(unknown)), effort.feature_dtype)
    for row, comparison in zip(new, comparisons, strict=True):
        row[:] = effort.cast_features(comparison(fresh))
    values[unknown] = new = np.ascontiguousarray(new.T)
    return values, Compared(keys[unknown], new)
