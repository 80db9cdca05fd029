"""Parses timestamps. The format of each value is detected independently of the other rows."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from jarua.ingest.parsing.values import NUMBER_PATTERN

_YEAR_PATTERN, _MONTH_PATTERN, _DAY_PATTERN, _HOUR_PATTERN = (
    r"(?:19|20)\d\d",
    r"(?:0[1-9]|1[0-2])",
    r"[0-3]\d",
    r"[0-2]\d",
)
_COMPACT_FORMATS = {
    _YEAR_PATTERN: "%Y",
    _YEAR_PATTERN + _MONTH_PATTERN: "%Y%m",
    _YEAR_PATTERN + r"\d{4}": "%Y%m%d",
    r"20[0-2]\d" + _MONTH_PATTERN + _DAY_PATTERN + _HOUR_PATTERN: "%Y%m%d%H",  # as Unix times, these are after 2033
    _YEAR_PATTERN + r"\d{8}": "%Y%m%d%H%M",
    _YEAR_PATTERN + r"\d{10}": "%Y%m%d%H%M%S",
    _YEAR_PATTERN + r"\d{13}": "%Y%m%d%H%M%S%f",
}
_SPREADSHEET_DAY_RANGE = 25_569, 73_050
"""The years 1970 and 2100 as spreadsheet serial dates (days since 1900)."""
_VALID_SECONDS_RANGE = -2_208_988_800, 7_258_118_400
"""The years 1900 and 2200 in Unix seconds. Dates outside this range are sentinels for "never"."""
_TIME_ZONE_PATTERN = r"(?i):\d\d(?:[.,]\d+)?\s*(?:[ap]m\s*)?(?:z\b|utc|gmt|[-+]\d\d)|t\d{4,6}(?:z|[-+]\d)"


class ParsedTimestamps(NamedTuple):
    """The result of `parse_timestamps`, with one element for each input value."""

    seconds: pa.Array
    """Unix seconds. Null for a missing, unparsed or invalid value."""
    is_unparsed: np.ndarray
    """A mask of the values in no supported format. Other non-null values without `seconds` are invalid dates."""
    is_ambiguous: np.ndarray
    """A mask of the values whose order of day and month is ambiguous."""


def parse_timestamps(text: pa.Array, time_format: str | None, time_zone: str | None) -> ParsedTimestamps:
    """Parse `text` as Unix seconds.

    `time_format` is a strptime format, or None to detect each value's format. `time_zone` applies to the values that
    have no UTC offset, and defaults to UTC.
    """
    cells = text.to_pandas()
    seconds = pd.Series(np.nan, cells.index)
    is_unix = is_ambiguous = pd.Series(False, cells.index)
    is_date = cells.str.match(r"0000|0001|9999", na=False)  # has a date format, even if the date is invalid
    if time_format:
        seconds = _parse_with_format(cells, time_format)
    else:
        is_number = cells.str.match(NUMBER_PATTERN, na=False)
        digits = cells[is_number].str.removesuffix(".0")
        for pattern, compact_format in _COMPACT_FORMATS.items():
            is_match = digits.str.fullmatch(pattern)
            seconds, digits = seconds.fillna(_parse_with_format(digits[is_match], compact_format)), digits[~is_match]
            is_date |= cells.index.isin(is_match.index[is_match])
        numbers = pd.to_numeric(digits, errors="coerce").astype(float).reindex(cells.index)
        is_date |= numbers <= 0
        is_unix = numbers.notna() & ~numbers.between(*_SPREADSHEET_DAY_RANGE)
        numbers = numbers.where(is_unix, (numbers - _SPREADSHEET_DAY_RANGE[0]) * 86_400).where(numbers > 0)
        for _ in range(3):  # milli-, micro- and nanoseconds
            numbers = numbers.mask(numbers > 1e11, numbers / 1000)
        seconds = seconds.fillna(numbers)
        # The order of day and month is unambiguous only with a leading year or a month name.
        unambiguous_pattern = r"^\d{4}|(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec).*\d{4}"
        is_unambiguous = cells.str.contains(unambiguous_pattern, na=False) & ~is_number & ~is_date
        # pandas parses GMT+8 as UTC-08:00, as POSIX does. In common usage and in JavaScript it is UTC+08:00.
        date_strings = cells[is_unambiguous].str.replace(r"(?:GMT|UTC)([-+][\d:]+)(?: \(.*\))?", r"\1", regex=True)
        for candidate_format in "ISO8601", "%a %b %d %H:%M:%S %z %Y", "mixed":
            seconds = seconds.fillna(_parse_with_format(date_strings[seconds[is_unambiguous].isna()], candidate_format))
        is_ambiguous = cells.str.match(r"\d\d?[-./]\d\d?[-./]\d\d", na=False)
        is_date |= cells.str.match(r"\d{4}-\d\d-\d\d(?:[T ][\d:.]+Z?)?$", na=False)
    is_date |= seconds.notna() & ~is_unix
    seconds = seconds.where(seconds.between(*_VALID_SECONDS_RANGE))
    if time_zone:
        naive = pd.to_datetime(seconds[~is_unix & ~cells.str.contains(_TIME_ZONE_PATTERN, na=False)].dropna(), unit="s")
        localized = naive.dt.tz_localize(time_zone, ambiguous=np.ones(len(naive), bool), nonexistent="shift_forward")
        seconds.update(_to_epoch_seconds(localized))
    is_unparsed = cells.notna() & seconds.isna() & ~is_date
    return ParsedTimestamps(pa.array(seconds, pa.float64()), is_unparsed.to_numpy(), is_ambiguous.to_numpy())


def _parse_with_format(cells: pd.Series, time_format: str) -> pd.Series:
    """Return `cells` as Unix seconds, with NaN for those that do not match `time_format`."""
    return _to_epoch_seconds(pd.to_datetime(cells, format=time_format, utc=True, errors="coerce"))


def _to_epoch_seconds(timestamps: pd.Series) -> pd.Series:
    return (timestamps.dt.as_unit("us") - pd.Timestamp(0, unit="us", tz="UTC")).dt.total_seconds()
