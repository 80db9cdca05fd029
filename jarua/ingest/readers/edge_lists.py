"""Validates that the rows of a file without a header are an edge list: one pair of ids per row."""

import re
from collections import Counter
from collections.abc import Sequence

from jarua.ingest.readers.errors import FileParseError

NUMBER_PATTERN = re.compile(r"[-+]?[\d.]+(?:[eE][-+]?\d+)?")
DECIMAL_PATTERN = re.compile(r"[-+]?\d*\.\d+(?:[eE][-+]?\d+)?")
_MIN_NUMERIC_LINES = 10
"""In fewer lines, integer weights may coincide with ids."""


def validate_edge_list(rows: Sequence[list[str]]) -> None:
    """Raise `FileParseError` if `rows` look like an adjacency matrix, triples or an adjacency list.

    Read as an edge list, their cells after the second would be dropped as weights.
    """
    rows = [cells for cells in rows if len(cells) > 1]
    if not (long_rows := [cells for cells in rows if len(cells) > 2]):
        return
    if _is_adjacency_matrix(rows):
        raise FileParseError(
            "looks like an adjacency matrix, which jarua does not read. Write one pair of ids per line."
        )
    if len(long_rows) == len(rows) and _are_triples(rows):
        raise FileParseError(
            "looks like triples, with the relation type between two ids. Set `dst: 3`, or `adjacency: false` if "
            "the first two cells are the ids."
        )
    extra_cells = [cell for cells in long_rows for cell in cells[2:]]
    if any(map(DECIMAL_PATTERN.fullmatch, extra_cells)):
        return
    modal_width_count = Counter(map(len, rows)).most_common(1)[0][1]
    is_ragged = modal_width_count < 0.9 * len(rows)
    is_informative = len(rows) >= _MIN_NUMERIC_LINES or not all(map(NUMBER_PATTERN.fullmatch, extra_cells))
    first_cells = {cells[0] for cells in rows}
    ids = first_cells | {cells[1] for cells in rows}
    are_ids = sum(cell in ids for cell in extra_cells) > len(extra_cells) / 2 and len(set(extra_cells)) > len(rows) / 2
    if is_ragged or (is_informative and are_ids and len(first_cells) == len(rows)):
        raise FileParseError(
            "has lines of more than two ids, as an adjacency list has. Set `adjacency: true` if a line is a user "
            "and then their neighbours, or `adjacency: false` if the extra cells are weights or labels. "
            "Use CSV if ids contain spaces."
        )


def _is_adjacency_matrix(rows: Sequence[list[str]]) -> bool:
    """Return whether `rows` are numeric, at least as wide as their count, and binary or zero on the diagonal."""
    if (
        len(rows) < 3
        or min(map(len, rows)) < len(rows)
        or not all(NUMBER_PATTERN.fullmatch(cells[-1]) for cells in rows)
    ):
        return False
    is_binary = all(re.fullmatch(r"[01](\.0*(e\+00)?)?", cell) for cells in rows for cell in cells[1:])
    return is_binary or all(re.fullmatch(r"0(\.0*(e\+00)?)?", cells[index]) for index, cells in enumerate(rows))


def _are_triples(rows: Sequence[list[str]]) -> bool:
    """Return whether column 3 resembles column 1 more than column 2 does, by values or else by digit pattern."""
    first_values, second_values, third_values = ({cells[index] for cells in rows} for index in range(3))
    if not second_values.isdisjoint(first_values | third_values):
        return False
    if first_values & third_values and (
        len(second_values) < len(third_values) or not any(map(NUMBER_PATTERN.fullmatch, second_values))
    ):
        return True
    first_forms, second_forms, third_forms = (
        {re.sub(r"\d+", "0", cell) for cell in cells} for cells in (first_values, second_values, third_values)
    )
    return third_forms <= first_forms and second_forms.isdisjoint(first_forms)
