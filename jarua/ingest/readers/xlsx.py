"""Reads Excel workbooks as rows of strings."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, time
from itertools import chain, islice
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape

from jarua.config.inputs import IdTable, Table
from jarua.ingest.readers import headers, limits, row_batches, row_names, streams, unsupported_formats
from jarua.ingest.readers.batches import ColumnBatch, SkippedContent
from jarua.ingest.readers.errors import FileParseError
from jarua.storage.location import Location

_UNEVALUATED_FORMULA_PATTERN = re.compile(
    rb'<c (?![^>]*t="str")[^>]*><f\b[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)


def read_xlsx(file: Location, table: Table) -> Iterator[row_batches.TabularItem]:
    """Yield the batches of the worksheets of `file` that `_select_sheets` selects, and report skipped content."""
    warnings.filterwarnings("ignore", module="openpyxl")  # they concern styles and extensions, which are not read
    with streams.open_seekable(file) as stream:
        if not zipfile.is_zipfile(stream):
            unsupported_formats.validate_magic_bytes(stream.read_at(8, 0))
        archive = zipfile.ZipFile(stream)
        limits.validate_compression_ratio(stream.size(), sum(entry.file_size for entry in archive.infolist()))
        workbook = _open_workbook(stream, archive)
        sheet_xmls = (archive.read(name) for name in archive.namelist() if name.startswith("xl/worksheets/"))
        if unevaluated_count := sum(len(_UNEVALUATED_FORMULA_PATTERN.findall(sheet)) for sheet in sheet_xmls):
            yield SkippedContent(
                f"{unevaluated_count:,} formulas with no stored value (a spreadsheet program stores them on saving)"
            )
        heads = {
            sheet.title: [cells for _, cells in islice(_iterate_sheet_rows(sheet), headers.HEADER_SEARCH_ROWS)]
            for sheet in workbook.worksheets
        }
        selected = _select_sheets(heads, table)
        if not table.sheet and (
            skipped_count := sum(any(head) for name, head in heads.items() if name not in selected)
        ):
            yield SkippedContent(f"{skipped_count} other sheets")
        for name in selected:
            for item in _read_sheet(workbook[name], heads[name], table):
                yield replace(item, sheet=name) if isinstance(item, ColumnBatch) and len(selected) > 1 else item


def _open_workbook(stream: Any, archive: zipfile.ZipFile) -> Any:
    """Open `stream` read-only with cached formula values. Raise `FileParseError` if invalid or Strict Open XML."""
    if "_rels/.rels" in archive.namelist() and b"purl.oclc.org/ooxml" in archive.read("_rels/.rels"):
        raise FileParseError('is a Strict Open XML workbook, which jarua does not read. Save it as "Excel Workbook".')
    try:
        return openpyxl.load_workbook(stream, read_only=True, data_only=True)
    except KeyError, ValueError, TypeError:
        raise FileParseError("is not a valid workbook. Save it again as .xlsx, or as CSV.") from None


def _select_sheets(heads: dict[str, list[list[str]]], table: Table) -> list[str]:
    """Return the names of the sheets to read. `heads` contains the first rows of each sheet.

    The result is `table.sheet` if set, and every sheet for an opt-out list. Otherwise it is the sheet that has the id
    columns of `table`, or else the one with the most cells in `heads`.
    """
    if table.sheet is not None:
        if table.sheet not in heads:
            raise FileParseError(f'has no sheet "{table.sheet}". Set sheet to one of: {", ".join(heads)}.')
        return [table.sheet]
    if isinstance(table, IdTable) or not heads:
        return list(heads)
    matching = [name for name, head in heads.items() if headers.find_header_index(head, table) is not None]
    if len(matching) > 1:
        raise FileParseError(
            f"the sheets {', '.join(matching)} all have the table's columns. Set sheet to the one to read."
        )
    return matching or [max(heads, key=lambda name: sum(map(len, heads[name])))]


def _read_sheet(sheet: Any, head: list[list[str]], table: Table) -> Iterator[row_batches.TabularItem]:
    """Read `sheet` into batches, detecting its header and row names from `head`, its first rows."""
    if not any(head):
        if any(cells for _, cells in _iterate_sheet_rows(sheet)):
            raise FileParseError(
                f'the first {headers.HEADER_SEARCH_ROWS} rows of the sheet "{sheet.title}" are empty. Remove them.'
            )
        return iter(())
    width = max(map(len, head))
    header_index, nonempty_indices = (
        headers.find_header_index(head, table),
        [index for index, cells in enumerate(head) if cells],
    )
    if header_index is None or len(table.id_fields) == 2:
        sample = list(filter(None, head))
        if layout := row_names.detect_layout(sample, table, is_quoted=False, has_header=header_index is not None):
            body = islice(_iterate_sheet_rows(sheet), nonempty_indices[layout.header_row_count], None)
            return row_names.read_rows(layout, body, table, pad=True)
    if header_index is None:
        if headers.is_headerless(table, next(filter(None, head)), width, is_edge_list=False):
            return row_batches.build_headerless_batches(width, _iterate_sheet_rows(sheet), table, pad=True)
        header_index = headers.infer_header_index(head)
        headers.validate_header(head[header_index:], table)
    rows_above_header = headers.extract_ids_above_header(enumerate(head[:header_index], 1), head[header_index], table)
    return row_batches.build_column_batches(
        head[header_index],
        chain(rows_above_header, islice(_iterate_sheet_rows(sheet), header_index + 1, None)),
        table,
        pad=True,
    )


def _iterate_sheet_rows(sheet: Any) -> Iterator[tuple[int, list[str]]]:
    """Yield the 1-based number and the formatted cells of each row of `sheet`, without trailing empty cells."""
    sheet.reset_dimensions()  # some writers store incorrect dimensions
    for row_number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = [_format_cell(value) for value in values]
        while cells and not cells[-1]:
            cells.pop()
        yield row_number, cells


def _format_cell(value: Any) -> str:
    """Convert the openpyxl cell `value` to a string. None becomes the empty string."""
    if isinstance(value, str):
        return re.sub("\r\n?", "\n", unescape(value)).encode(errors="backslashreplace").decode()
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float) and abs(value) >= 1e15:
        return f"{value:.14E}"  # a spreadsheet's 15 significant digits; `validate_ids` rejects this form
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    if value is None:
        return ""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
