"""Detects technical columns, which describe the file and not its users: row indexes and export timestamps.

Two files in a similar row order agree in such a column, whichever users they contain. Detection uses only the values
and the anchors, so it depends on neither the column name nor the row order.
"""

import re
import string
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jarua.ingest.ids.labelled_pair import LabelledPair
from jarua.ingest.parsing.values import count_true
from jarua.schemas.tables import NetworkName
from jarua.storage.location import Location

_MIN_VALUE_COUNT = 20
_MIN_FILL_FRACTION = 0.9
"""The minimum fraction of its files' rows in which a technical column has a value."""
_MIN_ZERO_BASED_DENSITY, _MIN_DENSITY = 1 / 5, 1 / 3
"""The minimum fraction of its range that a row index covers. It is higher for a range with an offset, which may be a
block of phone numbers."""
_TRIMMED_GAP_FRACTION = 0.02
"""The fraction of the largest gaps that density ignores: they come from deleted blocks of rows, and from outliers."""
_MIN_EXPECTED_COLLISIONS = 8
"""Distinct values indicate a row index only if as many random values, such as years or postcodes, would be expected to
have this many collisions."""
_MIN_UNIFORM_FRACTION = 0.75
_MIN_AGREEING_ANCHORS, _MIN_AGREEMENT_FRACTION, _MIN_IN_RANGE_FRACTION = 10, 0.5, 0.75
_PHONE_PREFIX_PATTERN = r"^\(?\+|^\(?\d{3}[\d ().-]*[ ).-]\d{3}[ .-]$"
"""Matches the text before a phone number's last digits: `+1 650 555 ` or `(650) 555-`."""
_MAX_DIGITS = 18
_MAX_EXPORT_SECONDS = 3 * 86_400
_ISO_TIME_PATTERN = r"^\d{4}-\d\d-\d\d[T ]\d\d:\d\d"
_UNIX_TIME_PATTERN = r"^1[5-9]\d{8}(\.\d+|(\d{3}){0,3})$"
"""Matches Unix times from 2017 to 2033, in seconds, milliseconds, microseconds or nanoseconds."""


class Detection(NamedTuple):
    """A technical column in one network's profiles."""

    network_name: NetworkName
    column_name: str
    description: str
    """The reason for the detection, as a phrase that follows the column name in a warning."""


class TechnicalColumnDetector:
    """Collects statistics of the profile columns batch by batch, and then reports the technical columns."""

    def __init__(self) -> None:
        self.file_indices: dict[tuple[NetworkName, Location], int] = {}
        self.row_counts = Counter[int]()
        """Keyed by the file's index in `file_indices`."""
        self.column_statistics = defaultdict[tuple[NetworkName, str], _ColumnStatistics](_ColumnStatistics)

    def observe_batch(self, network: NetworkName, file: Location, ids: pa.Array, columns: dict[str, pa.Array]) -> None:
        """Add one batch of profiles from `file` to the statistics. `columns` maps each name to its text values."""
        file_index = self.file_indices.setdefault((network, file), len(self.file_indices))
        self.row_counts[file_index] += len(ids)
        for name, text in columns.items():
            if text.null_count < len(text):
                valid_ids = ids.filter(text.is_valid()) if text.null_count else ids
                self.column_statistics[network, name].add_values(file_index, valid_ids, text.drop_null())

    def detect_columns(self, labelled_pairs: Sequence[LabelledPair]) -> Iterator[Detection]:
        """Yield the export timestamp columns, and the row indexes that `labelled_pairs` do not show to be ids."""
        find_sharing_networks = cache(lambda name: self._find_networks_with_shared_identifier(name, labelled_pairs))
        for (network, name), column in sorted(self.column_statistics.items()):
            min_value_count = max(
                _MIN_VALUE_COUNT,
                _MIN_FILL_FRACTION * sum(self.row_counts[file_index] for file_index in column.file_indices),
            )
            if (
                column.integers.value_count >= min_value_count
                and column.integers.is_row_index()
                and network not in find_sharing_networks(name)
            ):
                yield Detection(network, name, "numbers the rows")
            elif column.timestamps.value_count >= min_value_count and column.timestamps.is_export_timestamp():
                yield Detection(network, name, "contains times within three days, like an export timestamp")

    def _find_networks_with_shared_identifier(
        self, name: str, labelled_pairs: Sequence[LabelledPair]
    ) -> list[NetworkName]:
        """Return the networks in which column `name` is an identifier shared with another, such as a staff number.

        The values must agree for enough of `labelled_pairs`. A row index also agrees if the labelled users come first
        in both files, so most values of the unlabelled users must be within the range of the agreeing values.
        """
        chunks_by_network = {
            network: column.integers.chunks
            for (network, column_name), column in self.column_statistics.items()
            if column_name == name
        }
        integers_by_network = {
            network: pa.concat_tables(chunks) for network, chunks in chunks_by_network.items() if chunks
        }
        if len(integers_by_network) < 2:
            return []
        accounts_by_network = defaultdict[NetworkName, list[tuple[str, str]]](list)
        for pair_index, pair in enumerate(labelled_pairs):
            for network, account_id in set(pair.accounts):
                accounts_by_network[network].append(
                    (f"person {pair.person_id}" if pair.person_id else f"pair {pair_index}", account_id)
                )
        labelled_tables, unlabelled_values = [], {}
        for network in accounts_by_network.keys() & integers_by_network.keys():
            rows, (person_keys, ids) = (
                integers_by_network[network],
                map(pa.array, zip(*accounts_by_network[network], strict=True)),
            )
            values = rows["number"].take(pc.index_in(ids, rows["id"]))
            labelled_tables.append(
                pa.table({"side": pa.repeat(network, len(ids)), "person": person_keys, "number": values}).drop_null()
            )
            unlabelled_values[network] = rows["number"].filter(pc.invert(pc.is_in(rows["id"], ids))).to_numpy()
        if not labelled_tables:
            return []
        comparable_rows = _select_cross_network_rows(pa.concat_tables(labelled_tables), ["person"])
        agreeing_rows = _select_cross_network_rows(comparable_rows, ["person", "number"])
        comparable_counts, agreeing_counts = (
            Counter(rows["side"].to_pylist()) for rows in (comparable_rows, agreeing_rows)
        )
        networks = [
            network
            for network, count in agreeing_counts.items()
            if count >= max(_MIN_AGREEING_ANCHORS, _MIN_AGREEMENT_FRACTION * comparable_counts[network])
        ]
        if not networks:
            return []
        agreeing_values, other_values = (
            agreeing_rows["number"].to_numpy(),
            np.concatenate([unlabelled_values[network] for network in networks]),
        )
        return (
            networks
            if ((agreeing_values.min() < other_values) & (other_values < agreeing_values.max())).sum()
            >= _MIN_IN_RANGE_FRACTION * len(other_values)
            else []
        )


def _select_cross_network_rows(rows: pa.Table, keys: list[str]) -> pa.Table:
    """Return the `rows` whose combination of `keys` occurs in more than one network."""
    groups = rows.group_by(keys).aggregate([("side", "count_distinct")])
    return rows.join(groups.filter(pc.field("side_count_distinct") > 1), keys, join_type="left semi")


class _ColumnStatistics:
    """The integer and timestamp statistics of one column, and the files in which it has values."""

    def __init__(self) -> None:
        self.file_indices: set[int] = set()
        self.integers, self.timestamps = _IntegerStatistics(), _TimestampStatistics()

    def add_values(self, file_index: int, ids: pa.Array, text: pa.Array) -> None:
        """Add `text`, the non-null values of the users `ids` in file `file_index`, to both statistics."""
        self.file_indices.add(file_index)
        self.integers.add_values(file_index, ids, text)
        self.timestamps.add_values(text)


class _IntegerStatistics:
    """A column's integer values, collected while they all have the same prefix, such as `row-` or none."""

    def __init__(self) -> None:
        self.prefixes: set[str] = set()
        self.chunks: list[pa.Table] = []
        self.value_count = 0

    def add_values(self, file_index: int, ids: pa.Array, text: pa.Array) -> None:
        """Collect the trailing integers of `text` with their `ids`. A second prefix discards all values."""
        if len(self.prefixes) > 1:
            return
        if count_true(pc.ends_with(text, ".0")) or count_true(pc.ends_with(text, ".")):
            text = pc.replace_substring_regex(text, r"\.0?$", "")
        prefixes = pc.ascii_rtrim(text, string.digits)
        digit_counts = pc.binary_length(text).to_numpy() - pc.binary_length(prefixes).to_numpy()
        has_integer = pa.array((digit_counts > 0) & (digit_counts <= _MAX_DIGITS))
        self.prefixes.update(prefixes.filter(has_integer).unique()[:2].to_pylist())
        if len(self.prefixes) > 1:
            self.chunks, self.value_count = [], 0
        elif integer_count := count_true(has_integer):
            (prefix,) = self.prefixes
            integers = pc.utf8_slice_codeunits(text.filter(has_integer), len(prefix)).cast(pa.int64())
            ids = ids if integer_count == len(ids) else ids.filter(has_integer)  # no copy: columns reuse one array
            self.chunks.append(pa.table({"file": pa.repeat(file_index, integer_count), "id": ids, "number": integers}))
            self.value_count += integer_count

    def is_row_index(self) -> bool:
        """Return whether the integers cover their range densely, and repeat only where the count restarts."""
        if any(re.search(_PHONE_PREFIX_PATTERN, prefix) for prefix in self.prefixes):
            return False
        rows = pa.concat_tables(self.chunks)
        distinct_values = np.sort(rows["number"].unique().to_numpy())
        if len(distinct_values) < _MIN_VALUE_COUNT:
            return False
        gaps = np.sort(np.diff(distinct_values))
        trimmed_gaps = gaps[: -max(1, int(_TRIMMED_GAP_FRACTION * len(gaps)))]
        step = np.gcd.reduce(trimmed_gaps)
        density = step / trimmed_gaps.mean()
        starts_at_zero = distinct_values[0] <= 10 * trimmed_gaps.mean()
        if density < (_MIN_ZERO_BASED_DENSITY if starts_at_zero else _MIN_DENSITY):
            return False
        rows = rows.group_by(rows.column_names).aggregate([])  # a duplicate row is not a collision
        return _is_distinct_in_each_file(rows, len(distinct_values) / density) or (
            distinct_values[0] <= 1 and _has_uniform_frequencies(rows)
        )


def _is_distinct_in_each_file(rows: pa.Table, range_size: float) -> bool:
    """Return whether the files have at most 1/20 of the collisions expected of draws from `range_size` values."""
    expected_collisions = _count_colliding_pairs(rows, ["file"]) / range_size
    return (
        expected_collisions >= _MIN_EXPECTED_COLLISIONS
        and _count_colliding_pairs(rows, ["file", "number"]) <= expected_collisions / 20
    )


def _count_colliding_pairs(rows: pa.Table, keys: list[str]) -> int:
    """Return the count of pairs of `rows` that are equal in all columns `keys`."""
    group_sizes = rows.group_by(keys).aggregate([([], "count_all")])["count_all"].to_numpy()
    return int((group_sizes * (group_sizes - 1) // 2).sum())


def _has_uniform_frequencies(rows: pa.Table) -> bool:
    """Return whether most integers are as frequent as their successor, as in concatenated shards' row indexes."""
    values, frequencies = np.unique(rows["number"].to_numpy(), return_counts=True)
    equals_next_frequency = (np.diff(values) == 1) & (np.diff(frequencies) == 0)
    return bool(frequencies[:-1][equals_next_frequency].sum() >= _MIN_UNIFORM_FRACTION * len(rows))


class _TimestampStatistics:
    """The range of a column's timestamps. User events span years, whereas an export takes hours."""

    def __init__(self) -> None:
        self.min_seconds, self.max_seconds, self.value_count = np.inf, -np.inf, 0
        self.distinct_samples: set[str] = set()

    def add_values(self, text: pa.Array) -> None:
        """Extend the range with the ISO 8601 and Unix times in `text`, unless it is too long for an export."""
        if self.max_seconds - self.min_seconds > _MAX_EXPORT_SECONDS:
            return
        iso_times, unix_times = (
            text.filter(pc.match_substring_regex(text, pattern)) for pattern in (_ISO_TIME_PATTERN, _UNIX_TIME_PATTERN)
        )
        if not len(iso_times) and not len(unix_times):
            return
        minutes = pc.replace_substring(pc.utf8_slice_codeunits(iso_times, 0, 16), "T", " ")
        timestamps = pc.strptime(minutes, "%Y-%m-%d %H:%M", "s", error_is_null=True).drop_null()
        for part in timestamps, pc.utf8_slice_codeunits(unix_times, 0, 10):
            seconds = part.cast(pa.int64()).to_numpy().astype(float)
            self.min_seconds, self.max_seconds = (
                seconds.min(initial=self.min_seconds),
                seconds.max(initial=self.max_seconds),
            )
            self.value_count += len(seconds)
        if len(self.distinct_samples) < _MIN_VALUE_COUNT:
            self.distinct_samples.update(
                pa.concat_arrays([iso_times, unix_times]).unique()[:_MIN_VALUE_COUNT].to_pylist()
            )

    def is_export_timestamp(self) -> bool:
        """Return whether there are `_MIN_VALUE_COUNT` distinct times, all within `_MAX_EXPORT_SECONDS`."""
        return (
            len(self.distinct_samples) >= _MIN_VALUE_COUNT
            and self.max_seconds - self.min_seconds <= _MAX_EXPORT_SECONDS
        )
