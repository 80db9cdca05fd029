"""The matcher's input: two networks as arrays, in the shared index space of `jarua.schemas.tables`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from jarua.ml.core.checkins import Checkins
from jarua.ml.core.pairs import IndexRanges
from jarua.schemas.results import Feature
from jarua.schemas.types import FieldType


class TextColumn(NamedTuple):
    """One text attribute, with one entry per index; null where the value is missing."""

    latin: pa.Array
    words: pa.Array


class TypedField(NamedTuple):
    """The field type and comparison keys of a text attribute that has a specific type."""

    field_type: FieldType
    keys: pa.Array
    """As in `jarua.schemas.tables.FIELDS`, with one entry per user."""


class CustomComparison(NamedTuple):
    """A user-defined comparison (see `CustomComparisonSettings`). `values` has one entry per user."""

    name: str
    attribute: str
    values: pa.Array
    function: Callable[..., Any]
    keys: Callable[..., Any] | None


class TypedEdges(NamedTuple):
    """The columns of `jarua.schemas.tables.ARCS`, with `type` as an integer code. `way` is the edge's direction."""

    src: np.ndarray
    dst: np.ndarray
    type: np.ndarray
    way: np.ndarray
    weight: np.ndarray


@dataclass(frozen=True)
class Dataset:
    """The graphs and attributes of both networks. Square matrices have one row per user and per node."""

    users: IndexRanges
    nodes: IndexRanges
    relations: sp.csr_array
    links: sp.csr_array
    indirect_links: sp.csr_array
    """Edges from users to nodes that they reach only through other nodes, such as the locations of their posts."""
    typed_edges: TypedEdges | None = None
    checkins: Checkins | None = None
    clock_offset: float = 0.0
    """The seconds that were subtracted from the target network's check-in times."""
    custom_comparisons: Sequence[CustomComparison] = ()
    texts: dict[str, TextColumn] = field(default_factory=dict)
    fields: dict[str, TypedField] = field(default_factory=dict)
    vectors: dict[str, np.ndarray] = field(default_factory=dict)
    """[users, width]; a missing value is a row of NaN."""
    numbers: dict[str, np.ndarray] = field(default_factory=dict)
    text_embeddings: dict[str, np.ndarray] = field(default_factory=dict)
    """Text attributes embedded by a pretrained model, in the format of `vectors`."""
    column_token_counts: sp.csr_array | None = None
    """[users, tokens]: for a wide table, each attribute's word or number counts, concatenated by column."""
    previous_features: frozenset[Feature] = frozenset()
    """In an update, the features that the previous run's model was fitted on."""
    node_texts: TextColumn | None = None
    node_types: dict[str, np.ndarray] = field(default_factory=dict)
    """The node indices of each node type."""

    def uses_feature(self, feature: Feature, default: bool) -> bool:
        """Return whether to compute `feature`, which is optional depending on the data or the resource profile.

        If `previous_features` includes its group, follow the previous model. Otherwise return `default`.
        """
        return (
            feature in self.previous_features
            if any(other.group == feature.group for other in self.previous_features)
            else default
        )
