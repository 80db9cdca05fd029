"""Reads Parquet tables that exceed memory, one row group at a time."""

from collections.abc import Collection, Iterator

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from jarua.storage.location import Location

ALL_ROWS = pc.scalar(True)


def build_index_filter(column: str, indices: Collection[int]) -> pc.Expression:
    """Return a filter for the rows whose `column` is in `indices`. Its range bounds let Parquet skip row groups."""
    field, low, high = pc.field(column), min(indices, default=0), max(indices, default=0)
    return field.isin(pa.array(list(indices), pa.int64())) & (field >= low) & (field <= high)


def iter_row_groups(
    location: Location, columns: list[str] | None = None, where: pc.Expression = ALL_ROWS
) -> Iterator[pa.Table]:
    """Yield an empty table with the schema, and then the rows that match `where`, one table per row group, in order.

    Row groups without matching rows are skipped. A dataset scan would read far ahead, and decode all their columns.
    """
    dataset = ds.dataset(location.path, filesystem=location.filesystem, format="parquet")
    yield dataset.schema.empty_table().select(columns or dataset.schema.names)
    for shard in dataset.get_fragments():
        for row_group in shard.split_by_row_group(where):
            if row_group.count_rows(where):
                yield row_group.to_table(dataset.schema, columns, where)


def read_rows(location: Location, columns: list[str] | None = None, where: pc.Expression = ALL_ROWS) -> pa.Table:
    """Return `columns` of the rows at `location` that match `where`, as one table."""
    return pa.concat_tables(iter_row_groups(location, columns, where))


def read_first_rows(location: Location, row_count: int) -> pa.Table:
    """Return the first `row_count` rows at `location`, without reading later row groups."""
    parts = []
    for part in iter_row_groups(location):
        parts.append(part)
        if sum(map(len, parts)) >= row_count:
            break
    return pa.concat_tables(parts)[:row_count]
