"""Reads delimited text: CSV, TSV and whitespace-separated edge lists."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from statistics import median_low

from jarua.config.inputs import EdgeTable, IdTable, Table
from jarua.ingest.readers import edge_lists, limits, row_names, streams
from jarua.ingest.readers.batches import SkippedContent
from jarua.ingest.readers.errors import FileParseError
from jarua.ingest.readers.headers import (
    HEADER_SEARCH_ROWS,
    NumberedRow,
    build_positional_header,
    extract_ids_above_header,
    find_header_index,
    get_column_positions,
    infer_header_index,
    is_headerless,
    validate_header,
    validate_headerless_rows,
)
from jarua.ingest.readers.row_batches import TabularItem, build_column_batches, build_headerless_batches
from jarua.storage.location import Location

CANDIDATE_DELIMITERS = ",;\t|"
_ESCAPE_HINT = "If Spark wrote the file, a backslash escapes its quotes: set `escape: \\`."


def read_delimited(file: Location, table: Table, is_edge_list: bool) -> Iterator[TabularItem]:
    """Read `file` into batches, detecting its delimiter and header row.

    The first lines are split at each candidate delimiter. The one that yields the id columns of `table` is selected, or
    else the one that splits the most lines. If `is_edge_list`, the header is optional and spaces may separate ids.
    """
    csv.field_size_limit(limits.MAX_CELL_CHARACTERS + 1)
    lines = streams.read_lines(file, table.encoding)
    if isinstance(table, IdTable):  # an id such as #7 is not a comment; the added space is trimmed later
        lines = (re.sub(r"^(?=[#%]\S)", " ", line) for line in lines)
    if table.escape:
        lines = (re.sub(r'\\(["\\])', _convert_backslash_escape, line) if '"' in line else line for line in lines)
    head = list(islice(lines, HEADER_SEARCH_ROWS))
    while (
        head
        and all(map(_is_comment, head[-HEADER_SEARCH_ROWS // 2 :]))
        and (next_lines := list(islice(lines, HEADER_SEARCH_ROWS)))
    ):
        head += next_lines
    lines = chain(head, lines)
    allows_spaces = table.separator == " " or (is_edge_list and not table.separator and not isinstance(table, IdTable))
    delimiters = table.separator or CANDIDATE_DELIMITERS + " " * allows_spaces
    rows_by_delimiter = {delimiter: [_split_line(line, delimiter) for line in head] for delimiter in delimiters}
    header_candidates = [
        (delimiter, header_index)
        for delimiter, rows in rows_by_delimiter.items()
        if (header_index := find_header_index(rows, table)) is not None
    ]
    data_indices = [index for index, line in enumerate(head) if not _is_comment(line)]
    if data_indices and (
        items := _read_with_row_names(lines, head, data_indices, table, has_header=bool(header_candidates))
    ):
        return items
    if header_candidates:
        delimiter, header_index = max(
            header_candidates,
            key=lambda candidate: (candidate[0] != " ", len(rows_by_delimiter[candidate[0]][candidate[1]])),
        )
    elif not data_indices:
        return iter(())
    else:
        delimiter = max(
            table.separator or CANDIDATE_DELIMITERS,
            key=lambda delimiter: sum(len(rows_by_delimiter[delimiter][index]) > 1 for index in data_indices),
        )
        header_index = data_indices[infer_header_index([rows_by_delimiter[delimiter][index] for index in data_indices])]
        column_count = len(rows_by_delimiter[delimiter][header_index])
        if is_headerless(table, rows_by_delimiter[delimiter][data_indices[0]], column_count, is_edge_list):
            rows = (
                "" if _is_comment(line) and (is_edge_list or index < data_indices[0]) else line
                for index, line in enumerate(lines)
            )
            if allows_spaces and (
                column_count == 1 or delimiter in " \t" or _has_trailing_dict(head[data_indices[0]], delimiter)
            ):
                return _read_whitespace_edge_list(rows, [head[index] for index in data_indices], table)
            return build_headerless_batches(column_count, _parse_csv_rows(rows, delimiter, table, 0), table)
        validate_header(rows_by_delimiter[delimiter][header_index:], table)
    header, body = rows_by_delimiter[delimiter][header_index], islice(lines, header_index + 1, None)
    header[0] = header[0].lstrip("#% ")
    if delimiter == " ":
        return build_column_batches(header, _parse_whitespace_rows(body, header_index + 1, len(header)), table)
    rows_above_header = [
        (index + 1, rows_by_delimiter[delimiter][index]) for index in data_indices if index < header_index
    ]
    return build_column_batches(
        header,
        chain(
            extract_ids_above_header(rows_above_header, header, table),
            _parse_csv_rows(body, delimiter, table, header_index + 1),
        ),
        table,
    )


def _read_with_row_names(
    lines: Iterator[str], head: list[str], data_indices: list[int], table: Table, has_header: bool
) -> Iterator[TabularItem] | None:
    """Return the items of a file whose first column contains row names, or else None, without consuming `lines`.

    R separates cells by spaces by default, whatever the file's extension.
    """
    sample = [head[index] for index in data_indices]
    rows_by_delimiter = {
        delimiter: [_parse_csv_line(line, delimiter) for line in sample]
        for delimiter in table.separator or f"{CANDIDATE_DELIMITERS} "
    }
    separator = max(
        rows_by_delimiter,
        key=lambda delimiter: sum(len(row) > 1 for row in rows_by_delimiter[delimiter][len(sample) > 1 :]),
    )
    title_count = 0 if isinstance(table, IdTable) else find_header_index(rows_by_delimiter[separator], table) or 0
    sample, rows = sample[title_count:], rows_by_delimiter[separator][title_count:]
    if separator == " " and sample[0].startswith(" ") and not any(line.startswith(" ") for line in sample[1:]):
        rows[0].insert(0, "")  # the empty name of a pandas index, which the parser skips as padding
    is_quoted = table.quoted and all(line.startswith('"') for line in sample[:2])
    layout = row_names.detect_layout(rows, table, is_quoted, has_header)
    if not layout:
        return None
    start = data_indices[title_count + layout.header_row_count]
    body: Iterator[str] = islice(lines, start, None)
    if not layout.header:
        body = ("" if _is_comment(line) else line for line in body)
    return row_names.read_rows(layout, _parse_csv_rows(body, separator, table, start), table)


def _read_whitespace_edge_list(lines: Iterable[str], head: list[str], table: Table) -> Iterator[TabularItem]:
    """Read `lines` as an edge list or adjacency list without a header. `head` contains its first data lines."""
    if isinstance(table, EdgeTable) and table.adjacency:
        return build_headerless_batches(2, enumerate(map(_split_ids, lines), 1), table)
    validate_headerless_rows([(0, _split_ids(line)) for line in head if " {" not in line], table)
    max_width = max(len(_split_ids(line)) for line in head)
    width = min(max(get_column_positions(table), default=2), max_width)
    median_width = median_low(len(_split_ids(line)) for line in head)
    skipped_content = [SkippedContent(f"the cells after the first {width} of each line")] * (median_width > width)
    typical_width = None if getattr(table, "adjacency", None) is False else max(median_width, width)
    return chain(
        skipped_content,
        build_column_batches(
            build_positional_header(width), _parse_whitespace_rows(lines, 0, width, typical_width), table
        ),
    )


def _convert_backslash_escape(match: re.Match[str]) -> str:
    """Return the standard CSV form of the backslash-escaped quote or backslash in `match`."""
    return '""' if match[1] == '"' else match[1]


def _is_comment(line: str) -> bool:
    """Return whether `line` is blank or starts with `#` or `%`."""
    return line.startswith(("#", "%")) or not line.strip()


def _has_trailing_dict(line: str, delimiter: str) -> bool:
    """Return whether `line` ends with a NetworkX attribute dict, and has no `delimiter` before it."""
    return line.rstrip().endswith("}") and delimiter not in line.partition("{")[0]


def _split_line(line: str, delimiter: str) -> list[str]:
    """Split `line` into cells: at any whitespace if `delimiter` is a space, or else as CSV."""
    if delimiter == " ":
        return [] if _is_comment(line) else line.split()
    return _parse_csv_line(line, delimiter)


def _parse_csv_line(line: str, delimiter: str) -> list[str]:
    """Parse `line` as one CSV row. Return one empty cell if that fails."""
    try:
        return next(csv.reader([line.rstrip("\n")], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return [""]


def _parse_csv_rows(lines: Iterable[str], delimiter: str, table: Table, line_offset: int) -> Iterator[NumberedRow]:
    """Yield the line number and cells of each CSV row. `line_offset` is the count of file lines before `lines`.

    Raise `FileParseError` for an oversized cell, an unclosed quote or an unconfigured backslash escape.
    """
    last_line = ""
    reader = csv.reader(
        ((last_line := line) for line in lines),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if table.quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    consumed_count = 0
    while True:
        try:
            for cells in reader:
                yield line_offset + consumed_count + 1, cells
                consumed_count = reader.line_num
            return
        except csv.Error as error:
            line_number = line_offset + consumed_count + 1
            if "limit" in str(error):
                raise FileParseError(f"line {line_number}: {limits.CELL_LENGTH_MESSAGE}") from None
            if '\\"' in last_line and not table.escape:
                raise FileParseError(
                    f"line {line_number} has a backslash before a quotation mark. {_ESCAPE_HINT}"
                ) from None
            if reader.line_num > consumed_count + 1 or "end of data" in str(error):
                raise FileParseError(
                    f"line {line_number} opens a quote that is not closed, so later rows would be merged into it. "
                    "Close it, or set `quoted: false` if quotation marks are literal text in this file. "
                    f"{'' if table.escape else _ESCAPE_HINT}"
                ) from None
            # Text follows a closing quote: padding, or the rest of a value that starts with a quotation.
            yield line_number, _split_line(last_line, delimiter)
            consumed_count = reader.line_num


def _parse_whitespace_rows(
    lines: Iterable[str], line_offset: int, width: int, typical_width: int | None = None
) -> Iterator[NumberedRow]:
    """Yield the line number and first `width` cells of each line, with None as the cells of a malformed line.

    Weights, timestamps or a NetworkX dict may follow the ids; extra words indicate an id that contains a space. After
    `typical_width` cells, only decimal fractions are valid, since any other value may be an id. `line_offset` is the
    count of file lines before `lines`.
    """
    for line_number, line in enumerate(lines, line_offset + 1):
        cells = _split_ids(line)
        is_valid = len(cells) <= width or (
            (
                "\t" in line.strip()
                or (" {" not in line and all(map(edge_lists.NUMBER_PATTERN.fullmatch, cells[width:])))
            )
            and (not typical_width or all(map(edge_lists.DECIMAL_PATTERN.fullmatch, cells[typical_width:])))
        )
        yield line_number, cells[:width] if is_valid else None


def _split_ids(line: str) -> list[str]:
    """Split `line` at tabs, or at whitespace if it has none. Drop a trailing NetworkX dict and enclosing quotes."""
    cells = line.rstrip("\n").partition(" {")[0].split("\t" if "\t" in line.strip() else None)
    if '"' in line or "\t\t" in line:
        return [re.sub(r'^"(.*)"$', r"\1", cell.strip()) for cell in cells if cell]
    return cells
