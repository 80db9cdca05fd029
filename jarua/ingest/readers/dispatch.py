"""Selects the reader for a file by its type."""

from collections.abc import Iterator

from jarua.config.file_types import FILE_TYPES, split_file_name
from jarua.config.inputs import Table
from jarua.ingest.readers import delimited, delta, files, unsupported_formats
from jarua.ingest.readers.batches import Batch, ColumnBatch, DocumentBatch, MalformedRow, SkippedContent
from jarua.ingest.readers.documents import build_document_batches
from jarua.ingest.readers.errors import FileParseError
from jarua.ingest.readers.graphml import read_graphml
from jarua.ingest.readers.json_records import build_json_batches, read_json_documents
from jarua.ingest.readers.parquet import read_parquet, read_record_batches
from jarua.storage.location import Location


def read_file(file: Location, table: Table) -> Iterator[Batch | MalformedRow | SkippedContent]:
    """Yield the record batches, malformed rows and skipped content of `file`, with its partition columns added."""
    constants = files.parse_partition_columns(file, table)
    for item in _read_by_file_type(file, table):
        if isinstance(item, ColumnBatch):
            item = item.select_nested_columns(table.records)
        yield item.add_constant_columns(constants) if isinstance(item, ColumnBatch | DocumentBatch) else item


def _read_by_file_type(file: Location, table: Table) -> Iterator[Batch | MalformedRow | SkippedContent]:
    """Call the reader for `table.file_type`, or else for the extension of `file`."""
    if isinstance(file, delta.DeltaDirectory):
        return read_record_batches(delta.read_batches(file), table, {})
    file_type = table.file_type or split_file_name(file.uri)[1]
    if file_type == "delta":
        raise FileParseError("is not in a Delta table, which is a directory that contains _delta_log. Check file_type.")
    if file_type in ("csv", "edges"):
        return delimited.read_delimited(file, table, is_edge_list=file_type == "edges")
    if file_type in ("json", "jsonl"):
        return build_json_batches(read_json_documents(file, table, by_line=file_type == "jsonl"), table)
    if file_type == "xlsx":
        from jarua.ingest.readers import xlsx  # openpyxl is slow to import

        return xlsx.read_xlsx(file, table)
    if file_type == "graphml":
        return build_document_batches(read_graphml(file, "edge" if len(table.id_fields) == 2 else "node"), table)
    if file_type == "parquet":
        return read_parquet(file, table)
    raise FileParseError(
        unsupported_formats.get_extension_error(split_file_name(file.uri)[0])
        or f"its type is not known. Use one of the extensions {', '.join(FILE_TYPES)}, or set file_type."
    )
