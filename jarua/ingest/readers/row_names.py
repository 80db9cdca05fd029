"""Detects a first column of row names, as R's `write.table` and pandas' `to_csv` write by default."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_high

from jarua.config.inputs import EdgeTable, IdTable, Table
from jarua.ingest.readers.edge_lists import DECIMAL_PATTERN, NUMBER_PATTERN
from jarua.ingest.readers.errors import FileParseError
from jarua.ingest.readers.headers import NumberedRow, find_header_index, get_column_positions
from jarua.ingest.readers.row_batches import TabularItem, build_column_batches, build_headerless_batches

_MIN_NUMERIC_ROWS = 10
"""In fewer numeric rows, the ids in the first column may be ascending by coincidence."""
_DEFAULT_NAMES = (("V", 1), ("X", 1), ("", 0))
"""The prefix and the first number of each sequence of default column names."""


@dataclass(frozen=True)
class Layout:
    """The layout of a file whose first column contains row names."""

    column_count: int
    """Excludes the row names."""
    header: list[str] | None = None
    """The column names. None if there is no header row, or it has only default names such as V1 and V2."""
    header_row_count: int = 1


def detect_layout(rows: Sequence[list[str]], table: Table, is_quoted: bool, has_header: bool) -> Layout | None:
    """Return the layout if the first column of `rows` contains row names. Raise `FileParseError` if that is ambiguous.

    `rows` are the first non-empty rows of a file. `is_quoted` is whether the first two start with a quote,
    and `has_header` whether a row or a comment names the table's id columns.
    """
    is_first_column_skipped = get_column_positions(table) and 1 not in get_column_positions(table)
    if not rows or is_first_column_skipped or getattr(table, "adjacency", None) is not None:
        return None
    if len(table.id_fields) == 2:  # a spreadsheet pads a short header with an empty cell at its end
        rows = [_strip_trailing_cells(row) for row in rows]
    first_row, *body = rows
    if table.header and (body := _select_regular_rows(body, min_fraction=0.5)):
        column_count = len(body[0]) - 1
        if len(first_row) == column_count + 1 and not first_row[0].strip():
            return _detect_unnamed_column(first_row[1:], body, table)
        if len(first_row) == column_count and _is_header(first_row) and any(row[-1].strip() for row in body):
            return _detect_short_header(first_row, body, table, is_quoted)
    if has_header or not (rows := _select_regular_rows(rows, min_fraction=0.9)):
        return None
    return _detect_without_header(rows, table, is_quoted)


def read_rows(layout: Layout, rows: Iterable[NumberedRow], table: Table, pad: bool = False) -> Iterator[TabularItem]:
    """Read the `rows` below the header, without their first cells."""

    def drop_row_name(cells: list[str] | None) -> list[str] | None:
        is_malformed = cells and len(cells) == 1 and cells[0].strip()
        return None if is_malformed else cells and cells[1:]

    data_rows = ((line_number, drop_row_name(cells)) for line_number, cells in rows)
    if layout.header:
        return build_column_batches(layout.header, data_rows, table, pad)
    return build_headerless_batches(layout.column_count, data_rows, table, pad)


def _strip_trailing_cells(row: list[str]) -> list[str]:
    """Return `row` without its trailing blank cells, keeping at least one cell."""
    return row[: max((position for position, cell in enumerate(row, 1) if cell.strip()), default=1)]


def _select_regular_rows(rows: Sequence[list[str]], min_fraction: float) -> list[list[str]]:
    """Return the rows of median length if they are at least `min_fraction` of `rows`, or else an empty list.

    A few malformed lines therefore do not prevent the detection of a layout.
    """
    length = median_high(map(len, rows)) if rows else 0
    regular_rows = [row for row in rows if len(row) == length]
    return regular_rows if len(regular_rows) >= min_fraction * len(rows) else []


def _detect_unnamed_column(names: list[str], body: Sequence[list[str]], table: Table) -> Layout | None:
    """Return the layout if `names` are a header and the unnamed first column of `body` contains only integers."""
    is_indexed = _is_header(names) and all(row[0].isdecimal() for row in body)
    return _create_layout(names, table) if is_indexed else None


def _detect_short_header(names: list[str], body: Sequence[list[str]], table: Table, is_quoted: bool) -> Layout | None:
    """Return the layout if the unnamed column is the first one, where `names` is one cell shorter than the rows.

    Return None if it is the last one, and raise `FileParseError` if that is ambiguous.
    """
    first_cells = [row[0] for row in body]
    if len(set(first_cells)) < len(body):
        return None
    is_integer = all(map(str.isdecimal, first_cells))
    has_r_default_names = _has_default_names(names) and not names[0].isdecimal()
    if is_integer and (is_quoted or has_r_default_names):
        return _create_layout(names, table)
    if not is_quoted:
        if (
            not is_integer
            or names[0].isdecimal()
            or (len(table.id_fields) == len(names) == 2 and not _may_be_ids(body, table))
        ):
            return None
        is_counter = _is_counter(first_cells)
        if len(table.id_fields) != 1 and len(names) > 1:
            has_text_ids = not any(NUMBER_PATTERN.fullmatch(cell) for row in body for cell in row[1:3])
            shared_ids = {row[1] for row in body} & {row[2] for row in body}
            if _are_edges(body) or (is_counter and (has_text_ids or len(shared_ids) >= _MIN_NUMERIC_ROWS)):
                return _create_layout(names, table)
        if not (is_counter or (len(body) >= _MIN_NUMERIC_ROWS and _is_ascending(first_cells))):
            return None
    raise FileParseError(
        f"has {len(names)} column names and {len(names) + 1} cells in each row, so its first column may be row names, "
        "as R's write.table writes them. Add the missing column name, or write the file with row.names=FALSE."
    )


def _detect_without_header(rows: Sequence[list[str]], table: Table, is_quoted: bool) -> Layout | None:
    """Return the layout if the first column of the headerless `rows` contains row names, or None if it does not.

    Raise `FileParseError` if it may contain either row names or ids.
    """
    first_cells = [row[0].strip() for row in rows]
    if not all(map(str.isdecimal, first_cells)) or len(set(first_cells)) < len(rows):
        return None
    column_count = len(rows[0]) - 1
    if not table.id_fields:  # `jarua init` is inferring the table's role
        return Layout(column_count, header_row_count=0) if column_count > 1 and _are_edges(rows) else None
    is_edge_table = isinstance(table, EdgeTable)
    has_default_ids = all(getattr(table, name) == type(table).model_fields[name].default for name in table.id_fields)
    is_positional = get_column_positions(table) == set(range(1, len(table.id_fields) + 1)) and (
        is_edge_table or has_default_ids
    )
    if not is_positional or column_count < len(table.id_fields):
        return None
    if isinstance(table, IdTable):
        is_ambiguous = column_count == 1 and (is_quoted or (len(rows) > 1 and _is_counter(first_cells)))
    elif not _may_be_ids(rows, table):
        return None
    elif is_edge_table and _are_edges(rows):
        return Layout(column_count, header_row_count=0)
    else:
        has_text_ids = not any(NUMBER_PATTERN.fullmatch(cell) for row in rows for cell in row[1:3])
        is_significant = is_quoted or has_text_ids or len(rows) >= _MIN_NUMERIC_ROWS
        is_ambiguous = is_significant and (_is_ascending(first_cells) or (is_quoted and has_text_ids))
    if not is_ambiguous:
        return None
    shifted, unshifted = (
        " and ".join(f"`{name}: {position}`" for position, name in enumerate(table.id_fields, start))
        for start in (2, 1)
    )
    fix = (
        "Write one id per line (row.names=FALSE in R, index=False in pandas), or add a header."
        if isinstance(table, IdTable)
        else f"If so, set {shifted}. If it contains ids, set {'`adjacency: false`' if is_edge_table else unshifted}."
    )
    raise FileParseError(f"has no header, and its first column looks like R's row names or a pandas index. {fix}")


def _create_layout(names: list[str], table: Table) -> Layout:
    """Create the layout for the header `names`, omitting default names that `table` does not reference."""
    is_unnamed = _has_default_names(names) and (names[0].isdecimal() or find_header_index([names], table) is None)
    return Layout(len(names), None if is_unnamed else names)


def _has_default_names(names: list[str]) -> bool:
    """Return whether `names` are what R (x; V1, V2; X1, X2) or pandas (0, 1) calls columns that have no name."""
    sequences = ([f"{prefix}{start + index}" for index in range(len(names))] for prefix, start in _DEFAULT_NAMES)
    return bool(names) and (names == ["x"] or names in sequences)


def _is_header(cells: list[str]) -> bool:
    """Return whether `cells` are default column names, or all non-blank and non-numeric."""
    return _has_default_names(cells) or all(cell.strip() and not NUMBER_PATTERN.fullmatch(cell) for cell in cells)


def _is_counter(cells: Sequence[str]) -> bool:
    """Return whether `cells` are consecutive integers that start at 0 or 1."""
    numbers = list(map(int, cells))
    return numbers[0] <= 1 and all(after == before + 1 for before, after in pairwise(numbers))


def _is_ascending(cells: Sequence[str]) -> bool:
    """Return whether `cells` are strictly ascending integers, as row names are even after rows are filtered out."""
    return all(before < after for before, after in pairwise(map(int, cells)))


def _may_be_ids(rows: Sequence[list[str]], table: Table) -> bool:
    """Return whether the third cells may be ids, and are not evidently weights or labels."""
    cells = [row[2].strip() for row in rows]
    if not all(cells) or any(DECIMAL_PATTERN.fullmatch(cell) or cell.startswith("{") for cell in cells):
        return False
    if isinstance(table, EdgeTable):  # a constant is a weight or, next to a counter, possibly the center of a star
        return len(set(cells)) > 1 or _is_counter([row[0] for row in rows])
    return len(set(cells)) > len(cells) / 2


def _are_edges(rows: Sequence[list[str]]) -> bool:
    """Return whether the second and third columns share ids, of a form that the first column does not have."""
    first, second, third = ({row[index].strip() for row in rows} for index in range(3))
    first_forms, second_forms = ({re.sub(r"\d", "0", cell) for cell in cells} for cells in (first, second))
    return not second.isdisjoint(third) and first_forms.isdisjoint(second_forms) and first.isdisjoint(third)
