"""A way to compare two users that does not depend on who else is matched, and the common ways to build one."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from jarua.ml.core import tfidf
from jarua.ml.core.dataset import Dataset
from jarua.ml.core.dot_products import compute_paired_dot
from jarua.ml.core.kernels import keep_top_k_per_row
from jarua.ml.core.pairs import IndexRanges, Pairs
from jarua.ml.core.parallel_map import map_chunks
from jarua.ml.core.resource_profile import ResourceProfile
from jarua.ml.core.search import (
    RankedPairs,
    compute_profile_search_budget,
    search_dense_candidates,
    search_sparse_candidates,
)
from jarua.ml.core.sparse import compute_degrees, replace_values
from jarua.schemas.results import Feature

EQUAL = "equal and rare"
SHARERS = "users who share the value"


class Material(NamedTuple):
    """What comparisons are built from."""

    networks: Dataset
    effort: ResourceProfile
    friends: sp.csr_array
    """[users, users]: the friends whose values are pooled for each user."""

    @classmethod
    def of(cls, networks: Dataset, effort: ResourceProfile) -> Self:
        relations, users = networks.relations, networks.users.stop
        # Quiet friends say the most about a user, so they are the ones that a hub keeps.
        priority, most = -compute_degrees(relations), effort.pooled_neighbours
        return cls(
            networks,
            effort,
            map_chunks(lambda block: keep_top_k_per_row(relations[block, :users], most, priority), users),
        )


@dataclass(frozen=True)
class Comparison:
    measure: Feature
    present: np.ndarray
    """Which users have a value. A pair that lacks one gets NaN: neither agreement nor disagreement."""
    compare: Callable[[Pairs], np.ndarray]
    rows: sp.csr_array | np.ndarray | None = None
    """The users' rows, if the comparison is their inner product. Only then can it be searched."""
    own: bool = False
    """Whether it compares the users' own values of one attribute, so that it may seed a run without anchors."""

    def __call__(self, pairs: Pairs) -> np.ndarray:
        both = self.present[pairs.source] & self.present[pairs.target]
        values = np.full(pairs.size, np.nan, np.float32)
        values[both] = self.compare(pairs.take(both))
        return values

    def search(self, sides: IndexRanges, length: int, askers: np.ndarray | None = None) -> RankedPairs:
        """Each user's best matches on the other side. `askers` says which users', if not everyone's."""
        if isinstance(self.rows, np.ndarray):
            return RankedPairs.union(*search_dense_candidates(self.rows, sides, length, query_mask=askers))
        return RankedPairs.union(
            *search_sparse_candidates(self.rows, sides, length, compute_profile_search_budget(sides), askers)
        )


type Part = Callable[[], Iterable[Comparison]]
"""Builds some comparisons, usually those of one attribute. Each part is a job of its own."""


def inner_product(measure: Feature, rows: sp.csr_array | np.ndarray, own: bool = False) -> Comparison:
    """A user whose row is empty has no value."""
    present = rows.any(1) if isinstance(rows, np.ndarray) else replace_values(rows, np.abs(rows.data)).sum(1) > 0
    return Comparison(measure, present, partial(compute_paired_dot, rows), rows, own)


def closeness(measure: Feature, present: np.ndarray, numbers: np.ndarray) -> Comparison:
    return Comparison(measure, present, lambda pairs: -np.log1p(np.abs(numbers[pairs.source] - numbers[pairs.target])))


def equality(attribute: str, codes: np.ndarray) -> Iterator[Comparison]:
    """Whether two values are equal, and how common they are. `codes` numbers the values, with -1 for a missing one."""
    present = codes >= 0
    holders = np.bincount(codes[present], minlength=1)[codes.clip(0)]
    yield inner_product(Feature(attribute, EQUAL), tfidf.build_exact_match_matrix(codes))
    yield Comparison(Feature(attribute, SHARERS, False), present, lambda p: holders[p.source] + holders[p.target])


def with_one_holder_fewer(equal: np.ndarray, sharers: np.ndarray, which: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The two measures of `equality`, where in some pairs one user's value has lost a holder from outside the pair."""
    both = which & (equal > 0)
    fewer = sharers - which - both
    return np.where(both, 2 / fewer, equal), fewer
