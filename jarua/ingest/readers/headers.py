"""Detects the header, title and total rows among rows of cells from delimited text, workbooks or JSON arrays."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from statistics import median_low

from jarua.config.inputs import EdgeTable, IdTable, Table, normalize_column_name
from jarua.ingest.readers import edge_lists
from jarua.ingest.readers.batches import MalformedRow, list_path_prefixes
from jarua.ingest.readers.errors import FileParseError

HEADER_SEARCH_ROWS = 50
"""The count of leading rows that are searched for the header."""
_TOTAL_LABEL_PATTERN = re.compile(
    r"(?:Grand [Tt]otal|GRAND TOTAL|Totals?|TOTALS?|Sum|SUM|Gesamt|Summe|合计|总计|合計)\s*:?"
)
_NUMERIC_CELL_PATTERN = re.compile(r"[\d\W]*")
_MAX_TITLE_ROWS = 3
NumberedRow = tuple[int, list[str] | None]
"""A line number, and the row's cells or None if it is malformed."""


def extract_ids_above_header(rows: Iterable[NumberedRow], header: list[str], table: Table) -> Iterator[NumberedRow]:
    """Yield each cell of `rows`, which precede `header`, as a separate row if `table` is an opt-out list.

    Such a cell may be a title or an id, and treating it as an id is the safe choice.
    """
    if isinstance(table, IdTable):
        cells = ((line_number, cell) for line_number, row in rows for cell in row or () if not cell.startswith("sep="))
        yield from ((line_number, [cell] * len(header)) for line_number, cell in cells)


def get_column_positions(table: Table) -> set[int]:
    """Return the 1-based positions of the columns that `table` references by position."""
    return {int(column.column) for column in table.list_columns() if column.column.isdecimal()}


def validate_headerless_rows(head: list[NumberedRow], table: Table) -> None:
    """Validate that the rows in `head` are an edge list, if `table` reads columns 1 and 2 and `adjacency` is unset."""
    if get_column_positions(table) == {1, 2} and isinstance(table, EdgeTable) and table.adjacency is None:
        rows = flag_caption_rows((row for row in head if row[1]), has_header=False)
        edge_lists.validate_edge_list([row[1] or [] for row in rows if not isinstance(row, MalformedRow)])


def is_headerless(table: Table, first_row: list[str], width: int, is_edge_list: bool) -> bool:
    """Return whether a file that lacks the column names of `table` should be read as ids without a header."""
    if not table.header or getattr(table, "adjacency", None):
        return True
    if isinstance(table, IdTable):  # with more columns, the id column is ambiguous
        return width == 1
    is_positional = any(column.column.isdigit() for name in table.id_fields for column in getattr(table, name))
    return (is_positional or not table.id_fields) and (
        is_edge_list or all(cell.strip().isdigit() for cell in first_row[:2])
    )


def validate_header(rows: Sequence[list[str]], table: Table) -> None:
    """Raise `FileParseError` if `rows[0]` has a cell such as `1` or `2` that would be mistaken for an id column name.

    Call this when no row contains the column names of `table`. Id columns fall back to those positions in a file
    without a header, so such a row is data or the header of a matrix.
    """
    fallbacks = {column.column for name in table.id_fields for column in getattr(table, name)[1:]}
    if any(cell.strip().isdecimal() and cell.strip() in fallbacks for cell in rows[0]):
        validate_headerless_rows([(0, cells) for cells in rows[1:]], table)
        raise FileParseError("has no header that names its columns. Add one, or set `header: false`.")


def infer_header_index(rows: Sequence[list[str]]) -> int:
    """Return the index of the first row that has at least the median width and is mostly non-empty, or else 0.

    This skips title rows when no column name is available to search for.
    """
    median_width = median_low(len(row) for row in rows if row)
    return next(
        (
            index
            for index, row in enumerate(rows)
            if len(row) >= median_width and sum(map(bool, row)) > median_width / 2
        ),
        0,
    )


def build_positional_header(width: int) -> list[str]:
    """Return the column names "1" to `width`."""
    return [str(index + 1) for index in range(width)]


def find_header_index(rows: Sequence[list[str]], table: Table) -> int | None:
    """Return the index of the first row that contains a name for each id column of `table`, or None."""
    if not table.header:
        return None
    required_names = []
    for alternatives in (getattr(table, name) for name in table.id_fields):
        names = {
            name
            for column in alternatives
            for name in list_path_prefixes(normalize_column_name(column.column))
            if not name.isdigit()
        }
        if not any(column.column.startswith("$") or column.value for column in alternatives):
            required_names.append(names)
    for index, row in enumerate(rows):
        cells = {normalize_column_name(cell.lstrip("#%")) for cell in row if len(cell) < 200}
        if required_names and all(names & cells for names in required_names):
            # In a single-column id list, preceding rows are ids and not a title, so this row is not a header.
            return None if index and len(row) == 1 and isinstance(table, IdTable) else index
    return None


def flag_caption_rows(rows: Iterable[NumberedRow], has_header: bool) -> Iterator[NumberedRow | MalformedRow]:
    """Yield `rows`, with a `MalformedRow` replacing a final total row and, unless `has_header`, leading title rows."""
    row_iterator = iter(rows)
    head = list(islice(row_iterator, HEADER_SEARCH_ROWS))
    title_count = 0 if has_header else _count_title_rows([cells for _, cells in head])
    yield from (MalformedRow(line_number, is_caption=True) for line_number, _ in head[:title_count])
    last_row = None
    for row in chain(head[title_count:], row_iterator):
        if last_row:
            yield last_row
        last_row = row
    if last_row:
        label, *totals = [cell.strip() for cell in last_row[1] or () if cell.strip()] or [""]
        is_total = _TOTAL_LABEL_PATTERN.fullmatch(label) and all(map(_NUMERIC_CELL_PATTERN.fullmatch, totals))
        yield MalformedRow(last_row[0], is_caption=True) if is_total else last_row


def _count_title_rows(rows: Sequence[list[str] | None]) -> int:
    """Return the count of leading rows that start with a word, if all ids below them are integers, or else 0."""
    title_count = next((index for index, cells in enumerate(rows) if cells and re.match(r"\s*\S*\d", cells[0])), 0)
    id_rows = [cells[:2] for cells in rows[title_count:-1] if cells]  # the last row may be a total
    are_titles = (
        title_count <= _MAX_TITLE_ROWS
        and len(id_rows) > 1
        and all(cell.strip().isdigit() for ids in id_rows for cell in ids)
    )
    return title_count if are_titles else 0
