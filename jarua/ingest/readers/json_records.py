"""Reads JSON and JSON Lines files."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from jarua.config.inputs import Table
from jarua.ingest.readers import headers, limits, row_batches, streams
from jarua.ingest.readers.batches import JSON_DECODER, Batch, MalformedRow, SkippedContent
from jarua.ingest.readers.documents import NumberedDocument, build_document_batches
from jarua.ingest.readers.errors import FileParseError
from jarua.storage.location import Location

_WHITESPACE_PATTERN = re.compile(r"\s*")


def build_json_batches(
    documents: Iterator[NumberedDocument | MalformedRow], table: Table
) -> Iterator[Batch | MalformedRow | SkippedContent]:
    """Build batches from `documents`. Arrays of ids are read and validated as an edge list, and all else as records."""

    def convert_to_row(document: NumberedDocument | MalformedRow) -> headers.NumberedRow:
        if isinstance(document, MalformedRow):
            return document.line_number, None
        is_flat = isinstance(document[1], list) and all(isinstance(cell, str) for cell in document[1])
        return document[0], document[1] if is_flat else None

    head = list(islice(documents, headers.HEADER_SEARCH_ROWS))
    head_rows = [convert_to_row(document)[1] for document in head if not isinstance(document, MalformedRow)]
    if _has_two_id_columns(table) and head_rows and all(head_rows):
        return row_batches.build_headerless_batches(
            max(len(cells or ()) for cells in head_rows), map(convert_to_row, chain(head, documents)), table
        )
    return build_document_batches(chain(head, documents), table)


def _has_two_id_columns(table: Table) -> bool:
    """Return whether `table` has two id fields, and reads neither from the file name."""
    return len(table.id_fields) == 2 and not table.uses_file_names()


def read_json_documents(file: Location, table: Table, by_line: bool) -> Iterator[NumberedDocument | MalformedRow]:
    """Yield the numbered JSON values of `file`, which has one value per line or values that span lines.

    Each item of a top-level array is a separate document. If `by_line`, an invalid first line is a malformed row
    instead of the start of a multi-line value.
    """
    lines = (
        (line_number, line)
        for line_number, line in enumerate(streams.read_lines(file, table.encoding), 1)
        if line.strip()
    )
    head = list(islice(lines, 2))
    if len(head) < 2 or head[0][1].strip() in ("[", "{") or not (by_line or _is_valid_json(head[0][1])):
        documents = list(_parse_concatenated_json(chain(head, lines)))
        if len(documents) == 1 and not table.records and _is_keyed_by_id(documents[0], table):
            raise FileParseError(
                "is one object whose keys look like ids or columns. If each key is a user's id, set `records: '*'` "
                "and `id: $key`, or `src: $key` and `dst: $value`. Otherwise save it as an array of records."
            )
        yield from enumerate(documents, 1)
        return
    expects_pairs = _has_two_id_columns(table)
    for line_number, line in chain(head, lines):
        try:
            value = JSON_DECODER.decode(line)
        except ValueError:
            yield MalformedRow(line_number)
            continue
        is_document_list = isinstance(value, list) and not (expects_pairs and value and isinstance(value[0], str))
        yield from ((line_number, document) for document in (value if is_document_list else [value]))


def _is_keyed_by_id(document: Any, table: Table) -> bool:
    """Return whether the values of `document` are objects with similar keys or, if `table` has pairs, lists of ids."""
    children = list(document.values()) if isinstance(document, dict) else []
    if _has_two_id_columns(table) and len(children) > 1 and all(isinstance(value, list) for value in children):
        return not any(isinstance(item, dict) for value in children for item in value)
    if len(children) < 3 or not all(isinstance(value, dict) for value in children):
        return False
    counts = Counter(name for value in children for name in value)
    return sum(count for count in counts.values() if count > len(children) / 2) > counts.total() / 2


def _is_valid_json(line: str) -> bool:
    try:
        JSON_DECODER.decode(line)
    except ValueError:
        return False
    return True


def _parse_concatenated_json(lines: Iterable[tuple[int, str]]) -> Iterator[Any]:
    """Yield the consecutive JSON values in `lines`, or the items of those that are arrays.

    Omitted blank lines are restored, so that a parse error has the correct line number.
    """
    parts, length = list[str](), 0
    for line_number, line in lines:
        parts += ["\n"] * (line_number - len(parts) - 1) + [line]
        if (length := length + len(line)) > limits.MAX_DOCUMENT_CHARACTERS:
            raise FileParseError(
                f"exceeds {limits.MAX_DOCUMENT_CHARACTERS:,} characters, the limit. Save it as JSON Lines."
            )
    text, offset = "".join(parts), 0
    while (offset := _WHITESPACE_PATTERN.match(text, offset).end()) < len(text):  # type: ignore[union-attr]
        try:
            value, offset = JSON_DECODER.raw_decode(text, offset)
        except ValueError as error:
            raise FileParseError(f"is not valid JSON ({error}). Repair it, or export it again.") from None
        yield from value if isinstance(value, list) else [value]
