"""Collect the row counts, quarantined rows, errors and warnings of an ingest run."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from jarua.errors import Refusal
from jarua.storage.location import Location

OPTED_OUT_REASON = "opted out"
_MAX_NAMES_IN_MESSAGE = 20


@dataclass
class Diagnostics:
    """Accumulates per-table row counts, and the errors and warnings to report to the user."""

    read_counts: Counter[str] = field(default_factory=Counter)
    quarantine_counts: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    quarantined_rows: list[tuple[str, str, str]] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    """Included in the report, which may be distributed, so they name tables and fields but never an id or a value."""
    unused_fields_by_file: dict[Location, tuple[str, frozenset[str]]] = field(default_factory=dict)
    """For each file, the first table that read it, and the fields that no table has used."""
    null_sentinel_counts: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """The count of null sentinels (such as `N/A`), by table and field."""
    value_warning_counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    """The count of affected values, by table and warning text. The text follows the count in the message."""

    def quarantine_rows(self, table: str, reason: str, rows: list[str]) -> None:
        """Count `rows` of `table` under `reason`, and record their labels unless `reason` is an opt-out."""
        if rows:
            self.quarantine_counts[table][reason] += len(rows)
        if reason != OPTED_OUT_REASON:
            self.quarantined_rows += [(table, reason, row) for row in rows]

    def record_field_usage(self, table: str, file: Location, available: frozenset[str], used: frozenset[str]) -> None:
        """Remove `used` from the unused fields of `file`, which start as `available`."""
        first_table, unused = self.unused_fields_by_file.get(file, (table, available))
        self.unused_fields_by_file[file] = first_table, _subtract_used_fields(unused, used)

    def format_unused_field_warnings(self) -> Iterator[str]:
        """Yield a warning for each table that has unused fields."""
        by_table = defaultdict[str, set[str]](set)
        for table, names in set(self.unused_fields_by_file.values()):
            by_table[table] |= names
        for table, unused in sorted(by_table.items()):
            if unused:
                yield f"{table}: {len(unused):,} fields are not used: {format_truncated_list(sorted(unused))}."

    def format_null_sentinel_warnings(self) -> Iterator[str]:
        """Yield a warning for each table in which null sentinels were replaced."""
        for table, counts in sorted(self.null_sentinel_counts.items()):
            fields = format_truncated_list(f"{name} ({count:,})" for name, count in sorted(counts.items()))
            yield f"{table}: placeholders like N/A count as missing: {fields}. `replace` keeps a real one."

    def format_value_warnings(self) -> Iterator[str]:
        """Yield a warning for each entry of `value_warning_counts`."""
        return (f"{table}: {count:,} {text}." for (table, text), count in sorted(self.value_warning_counts.items()))

    def raise_if_errors(self) -> None:
        """Raise `Refusal` with the distinct `errors`, if there are any."""
        if self.errors:
            raise Refusal(*dict.fromkeys(self.errors))


def format_truncated_list(names: Iterable[str]) -> str:
    """Join the first `_MAX_NAMES_IN_MESSAGE` of `names` with commas, each truncated to 60 characters."""
    truncated = [name[:60] for name in names]
    return ", ".join(truncated[:_MAX_NAMES_IN_MESSAGE] + ["..."] * (len(truncated) > _MAX_NAMES_IN_MESSAGE))


@lru_cache(maxsize=1024)
def _subtract_used_fields(available: frozenset[str], used: frozenset[str]) -> frozenset[str]:
    """Return `available - used`. Cached, so that thousands of files with the same fields reference one set."""
    return available - used
