"""Schemas of the tables that stages exchange. Each is a Parquet file or a directory of shards, with unordered rows.

Users and typed nodes have one contiguous, 0-based index space: first the users, sorted by network and id, then the
typed nodes in the same order. Networks sort by name, so source precedes target. The column `side` is a network name.
"""

from typing import Final

import pyarrow as pa

type NetworkName = str
"""A network's name."""
PAIR_ENDS: Final = ("source", "target")
"""The network names of a two-network job, and the names of the two ends of any pair."""

_INT64 = pa.int64()
_TEXT_FORMS = [
    ("raw", pa.string()),  # the input value, for display
    ("text", pa.string()),  # normalized: NFKC, case-folded, simplified Chinese, single spaces
    ("latin", pa.string()),  # `text` in lower-case ASCII: pinyin for Chinese, accents and emoji removed
    ("words", pa.list_(pa.string())),  # the words and numbers of `text`, Chinese segmented
]

# Written by clean. A missing value has no row.
USERS = pa.schema([("user", _INT64), ("side", pa.string()), ("id", pa.string())])
TEXTS = pa.schema([("user", _INT64), ("attribute", pa.string()), *_TEXT_FORMS])
VECTORS = pa.schema([("user", _INT64), ("attribute", pa.string()), ("vector", pa.list_(pa.float32()))])
NUMBERS = pa.schema([("user", _INT64), ("attribute", pa.string()), ("value", pa.float64())])
RELATIONS = pa.schema([("src", _INT64), ("dst", _INT64)])
"""The undirected relations of all networks, once each with src < dst. `links` has this schema too, so its user is src.
"""
ARCS = pa.schema([("src", _INT64), ("dst", _INT64), ("type", pa.string()), ("way", _INT64), ("weight", pa.float64())])
"""The relations with one row per type. `way` is the direction: 1 if only src follows dst, -1 if only dst follows src,
and otherwise 0. The table is empty unless some relations have a direction, a weight or one of several types.
"""
CHECKINS = pa.schema(
    [("user", _INT64), ("time", pa.float64()), ("lat", pa.float64()), ("lon", pa.float64()), ("place", pa.string())]
)
"""Each post's time and location, null where absent. `time` is in seconds since the Unix epoch."""
FIELDS = pa.schema([("user", _INT64), ("attribute", pa.string()), ("key", pa.string())])
"""Typed field values, normalized by their field type's function in `jarua.normalization`. An ASCII name has no row."""
NODES = pa.schema([("node", _INT64), ("side", pa.string()), ("id", pa.string()), ("type", pa.string()), *_TEXT_FORMS])
"""The text forms are null for a node without text."""
ANCHORS = pa.schema([("source", _INT64), ("target", _INT64), ("reviewed", pa.bool_()), ("confirmed", pa.bool_())])
"""Labelled matching pairs. They are one-to-one, except in a multi-network job.

`confirmed` pairs are in a review file. `reviewed` pairs are only in a review file, so they are not an unbiased sample.
"""
MEMBERS = pa.schema([("user", _INT64), ("person", pa.string())])
"""In a multi-network job, the anchors that were supplied as person memberships instead of pairs."""
REJECTED = pa.schema([("source", _INT64), ("target", _INT64)])
AUDITED = pa.schema([("source", _INT64), ("target", _INT64), ("same", pa.bool_())])
"""The anchors and rejected pairs that come from an audit's random sample."""

# Written by describe.
TOKENS = pa.schema([("user", _INT64), ("level", pa.string()), ("token", _INT64), ("count", _INT64)])
"""The token counts of eq. 5 (level `subword`) and eq. 6 (`word`). `token` indexes the level's sorted vocabulary."""
PATHS = pa.schema([("user", _INT64), ("node", _INT64), ("hops", _INT64)])
"""Each node or other user on one of a user's meta-paths, once, with the minimum hop count."""
WORD_VECTORS = pa.schema([("node", _INT64), ("vector", pa.list_(pa.float32()))])
"""The mean Word2Vec vector of each user and node that has text. Written for the MGUIL encoder only."""

# Written by prepare, then by each round's match.
PAIRS = pa.schema(
    [("fold", _INT64), ("source", _INT64), ("target", _INT64), ("weight", pa.float32()), ("trusted", pa.bool_())]
)
"""Each fold's soft matches. The `trusted` pairs are one-to-one; they extend the relations and train the encoder."""

# Written by extend.
ADDED_RELATIONS = pa.schema([("fold", _INT64), ("src", _INT64), ("dst", _INT64)])
"""The relations that eq. 7 adds to either network, once each with src < dst."""
