"""What a kind of evidence has to do: propose pairs, and measure them. It knows nothing of folds or files."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol, Self

import numpy as np
import scipy.sparse as sp

from jarua.ml.core.pairs import Pairs
from jarua.ml.core.search import RankedPairs
from jarua.ml.core.sparse import build_symmetric_matrix
from jarua.schemas.results import Feature

SETTLED = 0.97
"""A user is settled once one of their pairs is this likely."""
SETTLED_APPEAL = 0.2
"""How much a user who surely has a partner still counts in other users' lists."""


type Columns = dict[Feature, np.ndarray]
"""A value for each pair, NaN where it is missing."""


class Alignment(NamedTuple):
    """What is known and believed when a pass begins. The matrices are symmetric, with a row for each user and node."""

    anchored: sp.csr_array
    believed: sp.csr_array
    """The anchors at 1, and the other pairs at their probability."""
    certainty: np.ndarray
    """The probability of each user's likeliest pair."""
    is_open: np.ndarray
    """Which users have no anchor."""

    @classmethod
    def of(cls, anchors: Pairs, pairs: Pairs, weights: np.ndarray, size: int) -> Self:
        anchored = build_symmetric_matrix(*anchors, size)
        believed = anchored + build_symmetric_matrix(*pairs, size, weights)
        return cls(anchored, believed, believed.max(axis=1).toarray(), np.diff(anchored.indptr) == 0)

    @property
    def appeal(self) -> np.ndarray:
        """Each user's weight in a search for candidates."""
        return np.where(self.is_open, 1 - (1 - SETTLED_APPEAL) * self.certainty, 0)


class Breadth(NamedTuple):
    """How many candidates to propose for each user."""

    by_graph: int
    by_profile: int
    far: bool
    """Whether to propose users who only lie in the same part of the graph, too."""


class Measuring(Protocol):
    def measure(self, pairs: Pairs) -> Columns:
        """The same measures in every call. The pairs are one shard's, sorted and unique, and this may be a copy."""


class View(Measuring, Protocol):
    """A kind of evidence, as it stands in one pass."""

    def propose(self, breadth: Breadth) -> Iterable[RankedPairs]:
        """Each user's best candidates."""


class Kind(Protocol):
    def given(self, alignment: Alignment) -> View:
        """Do the work that `propose` and `measure` share. A kind that needs no alignment is its own view."""
