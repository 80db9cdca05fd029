"""Schemas of the tables that ingest writes and clean reads.

The column `table` is the job file's key for the row's input table, such as `source.profiles`. `side` is a network name.
"""

import pyarrow as pa

_TEXT = pa.string()
ATTRIBUTE_VALUE = pa.struct([("attribute", _TEXT), ("raw", _TEXT), ("vector", pa.list_(pa.float32()))])

ENTITIES = pa.schema(
    [("table", _TEXT), ("side", _TEXT), ("id", _TEXT), ("type", _TEXT), ("time", pa.float64()),
     ("values", pa.list_(ATTRIBUTE_VALUE))]
)  # fmt: skip
"""Profiles (null `type`) and typed nodes, with `values` sorted by attribute. Nodes derived from posts have no `table`.
"""

EDGES = pa.schema(
    [("table", _TEXT), ("kind", _TEXT), ("side", _TEXT), ("src", _TEXT), ("dst", _TEXT),
     ("type", _TEXT), ("weight", pa.float64()), ("directed", pa.bool_()),
     ("time", pa.float64()), ("lat", pa.float64()), ("lon", pa.float64()), ("place", _TEXT),
     ("src_side", _TEXT), ("dst_side", _TEXT)]
)  # fmt: skip
"""`kind` is relation, link, post (`src` is its author), anchor, rejected or member. The last three have `src_side` and
`dst_side` instead of `side`. In a member row, `src` and `dst` are the same account, and `type` is its labelled person.

`type`, `weight` and `directed` describe a relation; `time`, `lat`, `lon` and `place` describe a post. A post that is
not a node has no `dst`. A pair from an audit sample has a `type`.
"""

QUARANTINED = pa.schema([("table", _TEXT), ("reason", _TEXT), ("row", _TEXT)])
"""Invalid rows, each identified in `row` by its file and row number or by its ids. Clean appends to ingest's rows."""
