"""Schemas of the final round's match and resolve outputs, which publishing, reports and explanations read.

The match step's directory contains `candidates` (CANDIDATES) and, for the matcher method, these:

- `evidence`: the feature matrix. `source`, `target`, and a float32 column for each of the summary's `measures`, named
  by its index. It has a row for each candidate except the trusted anchors, sorted by source. NaN means missing.
- `trees.txt`: a LightGBM model on those columns, which `jarua.ml.matcher.model` writes and reads. It is absent if the
  run had too little training data.
"""

from typing import NamedTuple

import pyarrow as pa

CANDIDATES = pa.schema(
    [
        ("source", pa.int64()),
        ("target", pa.int64()),
        ("rank", pa.int32()),  # 1-based, by descending score
        ("score", pa.float32()),  # matcher: log-odds after assignment; papers' methods: negated distance
        ("log_odds", pa.float32()),  # the score before assignment; null without trees and for trusted anchors
        ("probability", pa.float32()),  # null for the papers' methods
        ("chosen", pa.bool_()),  # one-to-one: the anchors, and the pairs that are top-1 for both their users
        ("anchor", pa.bool_()),
        ("suspect", pa.bool_()),  # an anchor that the features contradict
        ("round", pa.int32()),  # 0 for an anchor; otherwise the first round (1-based) that predicted the pair
    ]
)
"""Up to 100 candidates per source user, sorted by source and rank. They include every anchor.

In a multi-network run, `rank` is the better of the pair's ranks for its two accounts, and `chosen` is true for every
pair with a non-negligible probability.
"""

LINKS = pa.schema(
    [
        *map(CANDIDATES.field, ["source", "target", "probability", "anchor", "suspect", "round"]),
        ("published", pa.bool_()),
    ]
)
"""Written by resolve: the `chosen` candidates, and every pair within a person; only the latter are `published`. In the
same directory, `people` has each account's `person_id` and `probability`, in account index order.
"""
ID_CHANGES = pa.schema([("previous_person_id", pa.string()), ("change", pa.string()), ("person_id", pa.string())])

COMMON_NEIGHBOURS_GROUP = "friends in common"
GRAPH_POSITION_GROUP = "place in the network"
ENCODER_GROUP = "encoder"
TYPED_NODES_GROUP = "posts, places and other nodes"
POST_PLACES_GROUP = "places of posts"
POST_TIMES_GROUP = "times of posts"
LINKED_ACCOUNTS_GROUP = "other accounts"
CROSS_COLUMN_GROUP = "across columns"
"""The feature groups that do not correspond to a single attribute."""
GRAPH_GROUPS = (COMMON_NEIGHBOURS_GROUP, GRAPH_POSITION_GROUP, ENCODER_GROUP)
"""The feature groups that are computed from the relations."""


class Feature(NamedTuple):
    """Describes one column of the feature matrix."""

    group: str
    """An attribute name, or one of the `*_GROUP` constants."""
    name: str
    similarity: bool = True
    """If true, the score is monotone increasing in this feature, and its margins over competitors are features too."""
