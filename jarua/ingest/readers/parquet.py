"""Reads Parquet files and Arrow record batches."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from jarua.config.inputs import Table
from jarua.ingest.readers import limits, streams
from jarua.ingest.readers.batches import Batch, ColumnBatch, MalformedRow
from jarua.ingest.readers.documents import RECORDS_PER_BATCH, build_document_batches
from jarua.storage.location import Location


def read_parquet(file: Location, table: Table) -> Iterator[Batch | MalformedRow]:
    """Yield the batches of `file`, including a named pandas range index as a column."""
    with streams.open_seekable(file) as stream:
        parquet = pq.ParquetFile(stream, coerce_int96_timestamp_unit="us")  # nanoseconds overflow in 2262
        limits.validate_column_count(parquet.metadata.num_columns)
        batches = parquet.iter_batches(RECORDS_PER_BATCH if table.records else 65_536)
        yield from read_record_batches(batches, table, _read_pandas_range_indexes(parquet))


def read_record_batches(
    batches: Iterable[pa.RecordBatch], table: Table, ranges: dict[str, range]
) -> Iterator[Batch | MalformedRow]:
    """Convert Arrow `batches`, flattening struct columns. `ranges` are additional columns, with one integer per row."""
    if table.records:
        documents = (document for batch in batches for document in batch.to_pylist(maps_as_pydicts="lossy"))
        yield from build_document_batches(enumerate(documents, 1), table)
        return
    row_offset = 0
    for batch in batches:
        batch.validate(full=True)  # the Parquet reader does not validate UTF-8
        flat = pa.Table.from_batches([batch])
        while any(pa.types.is_struct(field.type) for field in flat.schema):
            flat = flat.flatten()
        arrays = [_normalize_arrow_type(column.combine_chunks()) for column in flat.columns]
        indexes = {
            name: pa.array(index[row_offset : row_offset + len(batch)], pa.int64()) for name, index in ranges.items()
        }
        row_numbers = range(row_offset + 1, row_offset + len(batch) + 1)
        yield ColumnBatch.from_arrays([*indexes, *flat.column_names], [*indexes.values(), *arrays], row_numbers)
        row_offset += len(batch)


def _read_pandas_range_indexes(parquet: pq.ParquetFile) -> dict[str, range]:
    """Return the named pandas `RangeIndex`es of `parquet`, which pandas stores only in the metadata.

    An index is omitted if its length differs from the row count, or if a column has its name.
    """
    indexes = (parquet.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    ranges = {
        descriptor["name"]: range(descriptor["start"], descriptor["stop"], descriptor["step"])
        for descriptor in indexes
        if isinstance(descriptor, dict) and descriptor["name"]
    }
    is_stale = {name: len(index) != parquet.metadata.num_rows for name, index in ranges.items()}
    return {
        str(name): index
        for name, index in ranges.items()
        if not is_stale[name] and name not in parquet.schema_arrow.names
    }


def _normalize_arrow_type(column: pa.Array) -> pa.Array:
    """Decode dictionaries, and cast Arrow's string, UUID and list variants to `string` and `list`."""
    dtype = column.type
    if pa.types.is_dictionary(dtype):
        return _normalize_arrow_type(column.dictionary_decode())
    if pa.types.is_large_list(dtype) or pa.types.is_fixed_size_list(dtype):
        return column.cast(pa.list_(dtype.value_type))
    if dtype in (pa.large_string(), pa.string_view(), pa.null()):
        return column.cast(pa.string())
    if isinstance(dtype, pa.UuidType):
        return pa.array([value and str(value) for value in column.to_pylist()], pa.string())
    return column
