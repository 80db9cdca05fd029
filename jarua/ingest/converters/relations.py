"""Parse the type, weight and direction of rows of relations."""

import re
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from jarua.config.inputs import FALSE_VALUES, TRUE_VALUES, Column, RelationTable, normalize_column_name
from jarua.ingest.mapping import MappedBatch
from jarua.ingest.parsing import values

_GEPHI_EDGE_TYPES = ["directed", "undirected"]
"""The values of Gephi's `Type` column, which specify directedness and not a relation type."""
_FOLLOWERS_PATTERN = re.compile(r"(?<![a-z])(?:followers?|fans)(?![a-z])")
_FOLLOWING_PATTERN = re.compile(r"(?<![a-z])(?:following|follows|followees?|friends)(?![a-z])")


def build_relation_columns(rows: MappedBatch, default_type: str | None) -> dict[str, Any]:
    """Return the `EDGES` columns for the relations in `rows`. `default_type` replaces null types."""
    assert isinstance(rows.table, RelationTable)
    src, dst = rows.ids["src"], rows.ids["dst"]
    edge_type = values.replace_with_null(pc.utf8_lower(rows.get_text("type")), _GEPHI_EDGE_TYPES)
    directed = _parse_booleans(rows.get_text("directed"))
    if "type" in rows.source_columns and directed.null_count == len(directed):
        gephi_types = pc.utf8_lower(
            values.to_trimmed_text(rows.get_cells("type", [Column(column="type", optional=True)]))
        )
        directed = pc.if_else(pc.is_in(gephi_types, pa.array(_GEPHI_EDGE_TYPES)), _parse_booleans(gephi_types), None)
    if rows.table.ego:  # edges added for the ego have no direction
        directed = pc.if_else(pc.equal(src, rows.get_text("ego")).fill_null(False), False, directed)
    is_reversed = _is_reversed_by_name(rows)
    if rows.table.reversed:
        is_reversed = pc.coalesce(_parse_booleans(reversed_text := rows.get_text("reversed")), reversed_text.is_valid())
    if is_reversed is not False:
        src, dst = pc.if_else(is_reversed, dst, src), pc.if_else(is_reversed, src, dst)
    edge_type = edge_type.fill_null(default_type) if default_type else edge_type
    return {"src": src, "dst": dst, "type": edge_type, "weight": _parse_weights(rows), "directed": directed}


def _parse_booleans(text: pa.Array) -> pa.Array:
    """Parse `text` as booleans, with null for unrecognized values."""
    lowercase = pc.utf8_lower(text)
    return pc.if_else(
        pc.is_in(lowercase, pa.array(TRUE_VALUES + FALSE_VALUES)), pc.is_in(lowercase, pa.array(TRUE_VALUES)), None
    )


def _is_reversed_by_name(rows: MappedBatch) -> bool:
    """Return whether `dst` follows `src`, from the file or directory name of a per-user list, or the column names."""
    src, dst = (normalize_column_name(rows.source_columns.get(end, "")) for end in ("src", "dst"))
    if "$owner" in (src, dst):
        for name in map(str.casefold, rows.file.uri.split("/")[:-3:-1]):
            if matched_patterns := [
                pattern for pattern in (_FOLLOWERS_PATTERN, _FOLLOWING_PATTERN) if pattern.search(name)
            ]:
                return matched_patterns == [_FOLLOWERS_PATTERN if src == "$owner" else _FOLLOWING_PATTERN]
        return False
    return bool(_FOLLOWERS_PATTERN.search(dst)) and not _FOLLOWERS_PATTERN.search(src)


def _parse_weights(rows: MappedBatch) -> pa.Array:
    """Return the `weight` field. Negative and non-numeric values become null, and are counted in a warning."""
    weights, non_empty_count = rows.parse_numbers("weight")
    weights = pc.if_else(pc.less(weights, 0), None, weights)
    if invalid_count := non_empty_count - (len(weights) - weights.null_count):
        rows.scan.diagnostics.value_warning_counts[
            rows.scan.table_name, "weights are negative or no number, so their relations have none"
        ] += invalid_count
    return weights
