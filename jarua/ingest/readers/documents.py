"""Builds batches of flattened records from nested documents, such as JSON objects or GraphML elements."""

from collections.abc import Iterable, Iterator
from typing import Any

from jarua.config.inputs import IdTable, ProfileTable, Table, normalize_column_name
from jarua.ingest.readers.batches import (
    DocumentBatch,
    FlatRecord,
    MalformedRow,
    extract_records,
    flatten_record,
    list_path_prefixes,
)

RECORDS_PER_BATCH = 20_000
NumberedDocument = tuple[int, Any]
"""A document's line number or position in its file, and the document."""


def get_required_paths(table: Table) -> set[str] | None:
    """Return the paths that `table` reads and their prefixes, so that other fields can be skipped. None means all."""
    if isinstance(table, IdTable) or (isinstance(table, ProfileTable) and table.attributes is None):
        return None
    return {
        parent for column in table.list_columns() for parent in list_path_prefixes(normalize_column_name(column.column))
    } or None


def build_document_batches(
    documents: Iterable[NumberedDocument | MalformedRow], table: Table
) -> Iterator[DocumentBatch | MalformedRow]:
    """Yield the flattened records of `documents` in batches of `RECORDS_PER_BATCH`, and pass malformed rows through."""
    required_paths = get_required_paths(table)
    batch = DocumentBatch([], line_numbers := list[int]())
    for document in documents:
        if isinstance(document, MalformedRow):
            yield document
            continue
        for record in extract_records(document[1], table.records):
            flat = flatten_record(record, required_paths, batch.skipped_paths)
            batch.records.append(_expand_references(flat, document[1], table) if table.expand else flat)
            line_numbers.append(document[0])
            if len(line_numbers) == RECORDS_PER_BATCH:
                yield batch
                batch = DocumentBatch([], line_numbers := list[int]())
    if line_numbers:
        yield batch


def _expand_references(record: FlatRecord, document: Any, table: Table) -> FlatRecord:
    """Return `record` with the fields of the objects in `document` that it references by id, per `table.expand`."""
    for path, source_path in table.expand.items():
        parent_path = normalize_column_name(path).rpartition(".")[0] or normalize_column_name(path)
        for referenced in extract_records(document, [source_path]) if record.get(normalize_column_name(path)) else ():
            if (
                referenced is not document
                and isinstance(referenced, dict)
                and str(referenced.get("id")) in record[normalize_column_name(path)]
            ):
                record = flatten_record({parent_path: referenced}) | record
    return record
