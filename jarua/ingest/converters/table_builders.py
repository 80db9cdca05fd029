"""Assemble columns into the Arrow tables that ingest writes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from jarua.ingest.parsing import values
from jarua.schemas.raw_tables import ATTRIBUTE_VALUE, ENTITIES
from jarua.schemas.tables import NetworkName


def build_table(schema: pa.Schema, **columns: Any) -> pa.Table:
    """Build a table of `schema` from `columns`, which are arrays or constants. Omitted columns are null."""
    length = next(len(column) for column in columns.values() if isinstance(column, pa.Array))
    typed_columns = ((columns.get(field.name), field.type) for field in schema)
    arrays = [
        cells if isinstance(cells, pa.Array) else pa.repeat(pa.scalar(cells, dtype), length)
        for cells, dtype in typed_columns
    ]
    return pa.table(arrays, schema=schema)


def build_node_table(
    table: str | None, network_name: NetworkName, ids: pa.Array, types: pa.Array | str, text: pa.Array
) -> pa.Table:
    """Build the `ENTITIES` rows for typed nodes, with `text` as their only attribute."""
    return build_table(
        ENTITIES,
        table=table,
        side=network_name,
        id=ids,
        type=types,
        values=pack_attribute_values({"text": text}, len(ids)),
    )


def pack_attribute_values(columns: Mapping[str, pa.Array], length: int) -> pa.Array:
    """Return, for each of `length` rows, a list of its non-null values in `columns`, sorted by attribute name."""
    parts, row_index_parts = [pa.array([], ATTRIBUTE_VALUE)], [np.empty(0, np.int64)]
    for name, column in sorted(columns.items()):
        present = column.drop_null()
        value_fields = [
            present if present.type == dtype else pa.nulls(len(present), dtype)
            for dtype in (pa.string(), values.VECTOR_TYPE)
        ]
        parts.append(
            pa.StructArray.from_arrays([pa.repeat(name, len(present)), *value_fields], fields=list(ATTRIBUTE_VALUE))
        )
        row_index_parts.append(np.flatnonzero(column.is_valid().to_numpy(zero_copy_only=False)))
    row_indices = np.concatenate(row_index_parts)
    offsets = np.concatenate([[0], np.bincount(row_indices, minlength=length).cumsum()]).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, pa.concat_arrays(parts).take(np.argsort(row_indices, kind="stable")))
