"""Parses and validates coordinates, and detects tables whose latitude and longitude columns are swapped."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jarua.ingest.diagnostics import Diagnostics
from jarua.ingest.parsing import values

GRID_CELL_DEGREES = 5
"""The cell width of the histogram grid on which two tables' points are compared."""
MIN_POINT_COUNT, MAX_DISJOINT_OVERLAP, MIN_SWAPPED_OVERLAP = 20, 0.05, 0.3
"""Thresholds for detecting swapped axes in two tables of at least `MIN_POINT_COUNT` points each.

Their histograms must overlap by less than `MAX_DISJOINT_OVERLAP` as they are, and by more than `MIN_SWAPPED_OVERLAP`
with one of them transposed.
"""


@dataclass
class _CoordinateStatistics:
    """The point counts of one table, and the histogram of its valid points by latitude and longitude."""

    point_count: int = 0
    invalid_count: int = 0
    valid_if_swapped_count: int = 0
    grid_counts: np.ndarray = field(default_factory=lambda: np.zeros((360 // GRID_CELL_DEGREES + 1,) * 2))


def parse_degrees(cells: pa.Array) -> pa.Array:
    """Parse `cells` as signed degrees, including forms such as `59,91` and `122.3 W`. Invalid values become null."""
    if values.is_numeric(cells.type):
        return cells.cast(pa.float64(), safe=False)
    text = pc.replace_substring(pc.utf8_upper(pc.utf8_normalize(cells, "NFKC")), ",", ".")
    text = pc.replace_substring_regex(pc.replace_substring_regex(text, r"^(.*)[SW]$", r"-\1"), r"[°\s]*[NE]?$", "")
    return pc.if_else(pc.match_substring_regex(text, values.NUMBER_PATTERN), text, values.NULL_STRING).cast(
        pa.float64()
    )


class CoordinateParser:
    """Parses coordinate columns, and accumulates statistics by table for `report_diagnostics`."""

    def __init__(self) -> None:
        self.statistics_by_table: defaultdict[str, _CoordinateStatistics] = defaultdict(_CoordinateStatistics)

    def parse_points(self, table: str, lat: pa.Array, lon: pa.Array) -> tuple[pa.Array, pa.Array]:
        """Return `lat` and `lon` (text or numbers) as degrees, and update the statistics of `table`.

        Both are null in a row where either is invalid, and at exactly (0, 0), a common sentinel for no position.
        """
        degrees = np.array([parse_degrees(column).to_numpy(zero_copy_only=False) for column in (lat, lon)])
        is_present, magnitude = np.asarray(pc.or_(lat.is_valid(), lon.is_valid())) & degrees.any(0), np.abs(degrees)
        is_valid = is_present & (magnitude[0] <= 90) & (magnitude[1] <= 180)
        statistics = self.statistics_by_table[table]
        statistics.point_count += int(is_present.sum())
        statistics.invalid_count += int((is_present & ~is_valid).sum())
        statistics.valid_if_swapped_count += int(
            (~is_valid & (magnitude[0] <= 180) & (magnitude[1] <= 90) & is_present).sum()
        )
        np.add.at(statistics.grid_counts, tuple(((degrees[:, is_valid] + 180) // GRID_CELL_DEGREES).astype(int)), 1)
        return pa.array(degrees[0], mask=~is_valid), pa.array(degrees[1], mask=~is_valid)

    def report_diagnostics(self, diagnostics: Diagnostics) -> None:
        """Add an error to `diagnostics` for each table with swapped axes, or a warning if it has invalid points."""
        for table, statistics in sorted(self.statistics_by_table.items()):
            if statistics.valid_if_swapped_count > max(1, MAX_DISJOINT_OVERLAP * statistics.point_count):
                diagnostics.errors.append(
                    f"{table}: {statistics.valid_if_swapped_count:,} of {statistics.point_count:,} latitudes lie "
                    "beyond 90 degrees but valid as longitudes, so `lat` and `lon` seem to be swapped. Swap them."
                )
            elif statistics.invalid_count:
                diagnostics.warnings.append(
                    f"{table}: {statistics.invalid_count:,} of {statistics.point_count:,} coordinates are out of "
                    "range, no number or half a pair, and count as missing."
                )
        diagnostics.errors += () if diagnostics.errors else self._detect_swapped_axes()

    def _detect_swapped_axes(self) -> Iterator[str]:
        """Yield an error for each two tables of the same role whose points overlap only if one has its axes swapped.

        For longitudes within ±90 degrees, a swap leaves all values in range, so only this comparison detects it.
        """
        for left_table, right_table in combinations(sorted(self.statistics_by_table), 2):
            left, right = (
                self.statistics_by_table[left_table].grid_counts,
                self.statistics_by_table[right_table].grid_counts,
            )
            if (
                left_table.rpartition(".")[2] == right_table.rpartition(".")[2]
                and min(left.sum(), right.sum()) >= MIN_POINT_COUNT
            ):
                overlap, swapped_overlap = (
                    np.minimum(left / left.sum(), grid / grid.sum()).sum() for grid in (right, right.T)
                )
                if overlap < MAX_DISJOINT_OVERLAP and swapped_overlap > MIN_SWAPPED_OVERLAP:
                    yield (
                        f"The coordinates of {left_table} and {right_table} barely overlap, but do if one table has "
                        "`lat` and `lon` swapped. Check which table that is, and swap them."
                    )
