"""Helpers that parse a report's embedded data and modify a finished run's tables."""

import json
import re

import pyarrow as pa

from jarua.runtime.run_directory import open_run

INJECTION_TEXT = "<script>alert(1)</script></script><!-- \"q\" 'q' &amp; [red]x[/red] :smile: 😀 مرحبا שלום {{ 1 }}"


def read_page_data(file):
    """Return the JSON data embedded in the report `file`."""
    return json.loads(re.search(r'type="application/json">(.*?)</script>', file.read_text(), re.S)[1])


def rewrite_column(directory, stage, table_name, column, compute_value):
    """Replace `column` of the `stage` output `table_name` with `compute_value(row)` for each row."""
    run = open_run(directory)
    path = run.get_stage_output(stage, run.last_round if stage == "match" else 0).directory / table_name
    table = path.read_table()
    values = pa.array(map(compute_value, table.to_pylist()), table[column].type)
    path.delete()
    path.write_table(table.set_column(table.column_names.index(column), column, values))
