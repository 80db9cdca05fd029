"""Writes CSV that spreadsheets cannot evaluate as formulas (CSV injection), and reverses the escaping."""

import csv
import io

import pyarrow as pa
import pyarrow.compute as pc

# A formula that already starts with apostrophes gets one more, so that `unescape_formulas` restores every value.
_FORMULA_PATTERN = r"'*(?:[\t\r]|\s*[=+\-@])"


def to_csv(table: pa.Table) -> bytes:
    """Return `table` as UTF-8 CSV with a header. Text that could be read as a formula gets a leading apostrophe."""
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(_escape_formulas(pa.array(table.column_names, pa.string())).to_pylist())
    for batch in table.to_batches(65_536):
        writer.writerows(zip(*(_escape_formulas(column).to_pylist() for column in batch.columns), strict=True))
    return buffer.getvalue().encode()


def unescape_formulas(cells: pa.Array) -> pa.Array:
    """Remove the leading apostrophes that `to_csv` adds from `cells`."""
    if not pc.any(pc.starts_with(cells, "'")).as_py():
        return cells
    return pc.replace_substring_regex(cells, f"^'({_FORMULA_PATTERN})", r"\1", max_replacements=1)


def _escape_formulas(column: pa.Array) -> pa.Array:
    """Prefix each value of `column` that matches `_FORMULA_PATTERN` with an apostrophe, unless `column` is numeric."""
    if pa.types.is_integer(column.type):
        return column
    cells = column.cast(pa.string())
    if pa.types.is_floating(column.type):
        return cells
    return pc.replace_substring_regex(cells, f"^({_FORMULA_PATTERN})", r"'\1", max_replacements=1)
