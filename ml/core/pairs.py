"""Arrays of account pairs with set operations, and the index ranges of the two networks."""

from typing import NamedTuple

import numpy as np


class Pairs(NamedTuple):
    """Parallel arrays of source and target indices."""

    source: np.ndarray
    target: np.ndarray

    @classmethod
    def from_keys(cls, keys: np.ndarray) -> Pairs:
        """Decode the 64-bit integers of `Pairs.keys`."""
        return cls((keys >> 32).astype(np.int32), keys.astype(np.int32))

    @classmethod
    def empty(cls) -> Pairs:
        return cls.from_keys(np.empty(0, np.int64))

    @classmethod
    def union(cls, *parts: Pairs) -> Pairs:
        """Return the distinct pairs of `parts`, sorted by source and then target."""
        keys = np.concatenate([part.keys for part in parts])
        keys.sort()  # several times faster than `np.unique`
        return cls.from_keys(np.concatenate([keys[:1], keys[1:][keys[1:] != keys[:-1]]]))

    @classmethod
    def concatenate(cls, *parts: Pairs) -> Pairs:
        """Return the pairs of `parts` in order, keeping duplicates."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def keys(self) -> np.ndarray:
        """One int64 per pair, `source << 32 | target`, which sorts by source and then target."""
        keys = self.source.astype(np.int64)
        keys <<= 32
        keys |= self.target
        return keys

    @property
    def size(self) -> int:
        return len(self.source)

    def take(self, selection: np.ndarray | slice) -> Pairs:
        """Return the pairs at `selection`: indices, a mask or a slice."""
        return Pairs(self.source[selection], self.target[selection])

    def isin(self, other: Pairs) -> np.ndarray:
        """Return a mask of the pairs that are also in `other`."""
        mask = np.isin(self.source, other.source)
        mask[mask] = other.find_indices(self.take(mask)) >= 0
        return mask

    def find_indices(self, queries: Pairs) -> np.ndarray:
        """Return the index in `self` of each pair in `queries`, or -1 if it is absent."""
        if not self.size:
            return np.full(queries.size, -1)
        keys = self.keys
        order = None if (keys[:-1] <= keys[1:]).all() else np.argsort(keys, kind="stable")
        indices = np.searchsorted(keys if order is None else keys[order], queries.keys).clip(max=self.size - 1)
        indices = indices if order is None else order[indices]
        return np.where(keys[indices] == queries.keys, indices, -1)

    def has_account_in(self, other: Pairs) -> np.ndarray:
        """Return a mask of the pairs whose source is a source in `other`, or whose target is a target in `other`."""
        return np.isin(self.source, other.source) | np.isin(self.target, other.target)

    def get_unpaired_mask(self, ranges: IndexRanges) -> np.ndarray:
        """Return a mask of the accounts in `ranges` that occur in no pair."""
        return np.bincount(np.concatenate(self), minlength=ranges.stop) == 0


class IndexRanges(NamedTuple):
    """The source and target index ranges of the users or typed nodes. A multi-network run has two equal ranges."""

    source: range
    target: range

    @property
    def is_multi_network(self) -> bool:
        return self.source == self.target

    @property
    def stop(self) -> int:
        """The exclusive upper bound of both ranges."""
        return self.target.stop

    def select_indices(self, mask: np.ndarray) -> list[np.ndarray]:
        """Return the source indices and the target indices at which `mask` is true."""
        return [network.start + np.flatnonzero(mask[network.start : network.stop]) for network in self]
