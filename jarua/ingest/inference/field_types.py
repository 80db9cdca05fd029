"""Infers the field type (name, date, place and so on) of text attributes from declarations, names and all values."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from jarua.ingest.parsing.values import count_true
from jarua.normalization import FIELD_TYPE_SPECS, dates, geocoding
from jarua.schemas.tables import NetworkName
from jarua.schemas.types import FieldType

MIN_MATCH_FRACTION, MIN_PLACE_MATCH_FRACTION = 0.8, 0.4
"""The minimum fraction of values that must match a field type. It is lower for places, as many values are too small for
the gazetteer, or are not places."""
MIN_DATE_ORDER_RATIO = 10
"""Day-first dates must outnumber month-first dates, or the reverse, by more than this factor to decide the order."""
_ANY_UNAMBIGUOUS_PATTERN = "|".join(
    f"(?:{spec.unambiguous_pattern})" for spec in FIELD_TYPE_SPECS.values() if spec.unambiguous_pattern
)


class FieldTypeDetector:
    """Counts the values that match each field type, batch by batch, and infers each attribute's type."""

    def __init__(self) -> None:
        self.match_counts: defaultdict[str, defaultdict[NetworkName, Counter[str]]] = defaultdict(
            lambda: defaultdict(Counter)
        )
        """Counts by attribute and network: all "values", the matches of each field type, and the dates with the "day"
        or the "month" first."""

    def observe_values(self, network: NetworkName, name: str, text: pa.Array, declared_type: FieldType | None) -> None:
        """Add `text`, a batch of values of attribute `name` in `network`, to `match_counts`."""
        text = text.drop_null()
        counts = self.match_counts[name][network]
        counts.update(dict(_count_matches_by_field_type(name, text, declared_type)), values=len(text))
        if counts["date"]:
            counts.update(
                day=_count_pattern_matches(text, dates.DAY_FIRST_PATTERN),
                month=_count_pattern_matches(text, dates.MONTH_FIRST_PATTERN),
            )

    def infer_field_type(self, name: str) -> FieldType | None:
        """Return the first field type that enough values of attribute `name` match in every network, or None."""
        network_counts = [counts for counts in self.match_counts[name].values() if counts["values"]]
        for field_type in FIELD_TYPE_SPECS if network_counts else ():
            if all(
                counts[field_type]
                >= (MIN_PLACE_MATCH_FRACTION if field_type == "place" else MIN_MATCH_FRACTION) * counts["values"]
                for counts in network_counts
            ):
                return field_type
        return None

    def infer_day_first(self, network: NetworkName, field_types: Mapping[str, FieldType]) -> dict[str, bool]:
        """Return whether the day comes first, for each date attribute of `network` whose values decide it."""
        date_counts = (
            (name, self.match_counts[name][network]) for name, field_type in field_types.items() if field_type == "date"
        )
        return {
            name: counts["day"] > counts["month"]
            for name, counts in date_counts
            if max(counts["day"], counts["month"]) > MIN_DATE_ORDER_RATIO * min(counts["day"], counts["month"])
        }


def _count_matches_by_field_type(
    name: str, text: pa.Array, declared_type: FieldType | None
) -> Iterator[tuple[str, int]]:
    """Yield each candidate field type of attribute `name`, with the count of values in `text` that match it.

    The only candidate is `declared_type`, if set. Otherwise `name` and unambiguous value patterns select them.
    """
    candidate_types = (
        [declared_type]
        if declared_type
        else [field_type for field_type, spec in FIELD_TYPE_SPECS.items() if re.fullmatch(spec.column_pattern, name)]
    )
    for field_type in candidate_types:
        yield (
            field_type,
            _count_geocodable_values(text)
            if field_type == "place"
            else _count_pattern_matches(text, FIELD_TYPE_SPECS[field_type].value_pattern),
        )
    if not declared_type and _count_pattern_matches(text, _ANY_UNAMBIGUOUS_PATTERN):
        other_patterns = (
            (field_type, spec.unambiguous_pattern)
            for field_type, spec in FIELD_TYPE_SPECS.items()
            if field_type not in candidate_types
        )
        yield from (
            (field_type, _count_pattern_matches(text, pattern)) for field_type, pattern in other_patterns if pattern
        )


def _count_pattern_matches(text: pa.Array, pattern: str) -> int:
    return count_true(pc.match_substring_regex(text, pattern))


def _count_geocodable_values(text: pa.Array) -> int:
    distinct_values, frequencies = (column.to_pylist() for column in text.value_counts().flatten())
    return sum(
        frequency
        for value, frequency in zip(distinct_values, frequencies, strict=True)
        if geocoding.is_geocodable(value)
    )
