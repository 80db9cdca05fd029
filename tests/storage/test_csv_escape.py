"""Tests the escaping of spreadsheet formulas in CSV output."""

import csv
import io

import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from jarua.storage.csv_escape import to_csv, unescape_formulas


def write_and_parse_csv(table):
    return list(csv.reader(io.StringIO(to_csv(table).decode(), newline="")))


def test_text_is_escaped_and_numbers_are_not():
    table = pa.table({"=id": ["=1+1", "@ilva", "-7", "a=b", None], "score": [-0.5, 1, 2, 3, None]})

    assert write_and_parse_csv(table) == [
        ["'=id", "score"],
        ["'=1+1", "-0.5"],
        ["'@ilva", "1"],
        ["'-7", "2"],
        ["a=b", "3"],
        ["", ""],
    ]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("'=+-@ \t\r\n\",a", min_size=1, max_size=5), min_size=1))
def test_no_cell_is_a_formula_and_every_value_round_trips(texts):
    written_cells = [row[0] for row in write_and_parse_csv(pa.table({"id": texts}))[1:]]

    assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in written_cells)
    assert unescape_formulas(pa.array(written_cells)).to_pylist() == texts
