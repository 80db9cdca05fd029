"""Normalizes dates, such as birthdays, to ISO 8601."""

import datetime
import re
from collections.abc import Sequence

_MONTH_ABBREVIATIONS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH_PATTERN, _DAY_PATTERN, _TIME_SUFFIX_PATTERN = (
    rf"(?:{'|'.join(_MONTH_ABBREVIATIONS)})[a-z]*\.?",
    r"\d\d?(?:st|nd|rd|th|\.)?",
    r"(?:[Tt\s,].*)?$",
)
_YEAR_FIRST_PATTERN = r"(\d{4})[-/.年]\s?(\d\d?)[-/.月]\s?(\d\d?)日?"
_YEAR_LAST_PATTERN = r"(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)"
_MONTH_NAME_DATE_PATTERN = (
    rf"(?i:((?:[a-z]+,? )?(?:{_DAY_PATTERN}[\s-]*{_MONTH_PATTERN}|{_MONTH_PATTERN}\s*{_DAY_PATTERN}))[\s,-]+(\d{{4}}))"
)
_COMPACT_DATE_PATTERN = r"((?:19|20)\d\d)(\d\d)(\d\d)"
UNAMBIGUOUS_DATE_PATTERN = (
    rf"^(?:{_YEAR_FIRST_PATTERN}|\d\d?[-/.]\d\d?[-/.]\d{{4}}|{_MONTH_NAME_DATE_PATTERN}){_TIME_SUFFIX_PATTERN}"
)
DATE_PATTERN = (
    f"^(?:{_YEAR_FIRST_PATTERN}|{_YEAR_LAST_PATTERN}|{_MONTH_NAME_DATE_PATTERN}|{_COMPACT_DATE_PATTERN})"
    f"{_TIME_SUFFIX_PATTERN}"
)
DAY_FIRST_PATTERN, MONTH_FIRST_PATTERN = r"^(1[3-9]|[23]\d)[-/.]\d\d?[-/.]", r"^\d\d?[-/.](1[3-9]|[23]\d)[-/.]"
"""Match the dates that are valid in only one order of day and month."""
SENTINEL_DATES = {"1970-01-01", "1900-01-01", "0001-01-01"}
"""Dates that programs write to represent a missing date."""


def normalize_date(value: str, day_first: bool | None = None) -> str | None:
    """Return `value` as an ISO date such as 2024-02-01: None if it is invalid, and empty if it is a sentinel.

    If `day_first` is None, an ambiguous value such as 01/02/2024 returns both dates, separated by a space.
    """
    candidates: Sequence[Sequence[str | int]]
    if match := re.match(_YEAR_FIRST_PATTERN + _TIME_SUFFIX_PATTERN, value) or re.match(
        _COMPACT_DATE_PATTERN + _TIME_SUFFIX_PATTERN, value
    ):
        candidates = [match.groups()]
    elif match := re.match(_MONTH_NAME_DATE_PATTERN + _TIME_SUFFIX_PATTERN, value):
        month, day = re.findall(_MONTH_PATTERN, match[1].lower())[-1], re.findall(r"\d+", match[1])[0]
        candidates = [(match[2], _MONTH_ABBREVIATIONS.index(month[:3]) + 1, day)]
    elif match := re.match(_YEAR_LAST_PATTERN + _TIME_SUFFIX_PATTERN, value):
        first, second, year = match.groups()
        year = year if len(year) == 4 else ("20" if year < "35" else "19") + year
        as_day_first, as_month_first = (year, second, first), (year, first, second)
        candidates = [as_month_first, as_day_first] if day_first is False else [as_day_first, as_month_first]
    else:
        return None
    iso_dates = list(dict.fromkeys(filter(None, (_format_iso_date(*candidate) for candidate in candidates))))
    return (
        " ".join(day for day in iso_dates[: 2 if day_first is None else 1] if day not in SENTINEL_DATES)
        if iso_dates
        else None
    )


def _format_iso_date(*parts: str | int) -> str | None:
    """Format `parts` (year, month, day) as an ISO date, or return None if there is no such date."""
    try:
        return datetime.date(*map(int, parts)).isoformat()
    except ValueError:
        return None
