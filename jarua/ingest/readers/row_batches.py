"""Builds column batches from rows of cells, and reports the rows that are malformed."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

import pyarrow as pa
import pyarrow.compute as pc

from jarua.config.inputs import EdgeTable, IdTable, Table
from jarua.ingest.readers import limits, streams
from jarua.ingest.readers.batches import ColumnBatch, MalformedRow, SkippedContent
from jarua.ingest.readers.errors import FileParseError
from jarua.ingest.readers.headers import (
    HEADER_SEARCH_ROWS,
    NumberedRow,
    build_positional_header,
    flag_caption_rows,
    validate_headerless_rows,
)
from jarua.storage.csv_escape import unescape_formulas

_CELLS_PER_BATCH = 200_000
_SPREADSHEET_ERROR_VALUES = ("#N/A", "#VALUE!", "#REF!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!")
TabularItem = ColumnBatch | MalformedRow | SkippedContent


def build_headerless_batches(
    width: int, rows: Iterable[NumberedRow], table: Table, pad: bool = False
) -> Iterator[TabularItem]:
    """Build batches with `width` positional columns. Validate `rows`, or expand them if `table.adjacency` is set."""
    if isinstance(table, EdgeTable) and table.adjacency:
        return build_column_batches(build_positional_header(2), _expand_adjacency_rows(rows), table)
    row_iterator = iter(rows)
    head = list(islice(row_iterator, HEADER_SEARCH_ROWS))
    validate_headerless_rows(head, table)
    return build_column_batches(
        build_positional_header(width),
        chain(head, row_iterator),
        table,
        pad or getattr(table, "adjacency", None) is False,
    )


def _expand_adjacency_rows(rows: Iterable[NumberedRow]) -> Iterator[NumberedRow]:
    """Yield one [node, neighbour] row for each neighbour in the adjacency list `rows`."""
    for line_number, cells in rows:
        if cells is None:
            yield line_number, None
        else:
            yield from (
                (line_number, [cells[0].removesuffix(":"), neighbour]) for neighbour in cells[1:] if neighbour.strip()
            )


def build_column_batches(
    header: list[str], rows: Iterable[NumberedRow], table: Table, pad: bool = False
) -> Iterator[TabularItem]:
    """Yield batches of `rows` with the columns `header`, and the malformed rows and skipped content.

    If `pad` is true, a row may be shorter or longer than `header`, as in a workbook.
    """
    limits.validate_column_count(len(header))
    untrimmed_width = len(header)
    while header and not header[-1].strip():
        header = header[:-1]
    width = len(header)
    has_header = header != build_positional_header(width)
    unnamed_indices = [
        index for index in range(1, width) if not header[index].strip()
    ]  # an unnamed first column is an index
    has_unnamed_cells = False
    buffered_cells: list[str] = []  # one flat list, which the garbage collector need not traverse
    line_numbers: list[int] = []

    def build_batch() -> ColumnBatch:
        nonlocal has_unnamed_cells
        has_unnamed_cells |= any(cell.strip() for index in unnamed_indices for cell in buffered_cells[index::width])
        columns = (pa.array(buffered_cells[index::width], pa.string()) for index in range(width))
        cleaned = (pc.if_else(pc.is_in(cells, pa.array(_SPREADSHEET_ERROR_VALUES)), "", cells) for cells in columns)
        return ColumnBatch.from_arrays(header, list(map(unescape_formulas, cleaned)), line_numbers)

    names = [name.strip().lower() for name in header]
    header_names = set(names) if has_header else set()

    def is_blank_or_header(cells: list[str]) -> bool:
        """Return whether `cells` are empty or repeat the header, as in concatenated files."""
        if cells and (first_cell := cells[0].strip()) and first_cell.lower() not in header_names:
            return False
        normalized = [cell.strip().lower() for cell in cells[:width]]
        if has_header and normalized != names and sorted(normalized) == sorted(names):
            raise FileParseError(
                "repeats its header, with the columns in another order. Keep the concatenated files separate."
            )
        return not "".join(cells).strip() or (has_header and normalized == names)

    data_rows = ((line_number, cells) for line_number, cells in rows if cells is None or not is_blank_or_header(cells))
    is_id_list = isinstance(table, IdTable)  # any row of an opt-out list may be an id
    for row in data_rows if is_id_list else flag_caption_rows(data_rows, has_header):
        if isinstance(row, MalformedRow):
            yield row
            continue
        line_number, cells = row
        if cells is not None and len(cells) != width:
            if len(cells) < width:
                is_valid = pad or table.ragged
            else:
                is_valid = not "".join(cells[width if is_id_list else untrimmed_width :]).strip() or (
                    pad and not is_id_list
                )
                has_unnamed_cells |= is_valid and bool("".join(cells[width:]).strip())
            cells = (cells + [""] * width)[:width] if is_valid else None
        if cells is None or cells[0] == streams.TRUNCATED_LINE_MARKER:
            yield MalformedRow(line_number)
            continue
        buffered_cells += cells
        line_numbers.append(line_number)
        if len(buffered_cells) >= _CELLS_PER_BATCH:
            yield build_batch()
            buffered_cells, line_numbers = [], []
    yield build_batch()
    if has_unnamed_cells:
        yield SkippedContent("cells in columns that have no name")
