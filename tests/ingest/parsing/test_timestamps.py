"""Tests timestamp parsing through ingest."""

from datetime import datetime

import pytest

from tests.crawls import capture_ingest_error, ingest_files

EXPECTED_BY_TIMESTAMP = {
    "2024-02-01T13:30:00+08:00": "2024-02-01T05:30Z",
    "2024-02-01T13:30:00": "2024-02-01T13:30",
    "2024-02-01 13:30:00.5Z": "2024-02-01T13:30:00.5Z",
    "Thu Feb 01 13:30:00 +0000 2024": "2024-02-01T13:30Z",
    "Thu Feb 01 2024 13:30:00 GMT+0800 (China Standard Time)": "2024-02-01T05:30Z",
    "2024-02-01 13:30 UTC-5": "2024-02-01T18:30Z",
    "2024.02.01": "2024-02-01T00:00",
    "1 February 2024": "2024-02-01T00:00",
    "20240201": "2024-02-01T00:00",
    "2024020113": "2024-02-01T13:00",
    "202402011330": "2024-02-01T13:30",
    "20240201133015": "2024-02-01T13:30:15",
    "45000": "2023-03-15T00:00",
    "45000.5": "2023-03-15T12:00",
    "1706794200": "2024-02-01T13:30Z",
    "1706794200000": "2024-02-01T13:30Z",
}


def build_profile_files(cells):
    """Return a profiles file with one row for each of `cells`, in the column `seen`."""
    return {"source/profiles.csv": "id,seen\n" + "".join(f"u{index},{cell}\n" for index, cell in enumerate(cells))}


def ingest_timestamps(directory, cells, *settings):
    """Ingest `cells` with the table `settings`, and return the parsed Unix seconds and the warnings."""
    result = ingest_files(
        directory,
        build_profile_files(cells),
        overrides=[f"source.profiles.{text}" for text in ("time=seen", *settings)],
    )
    return [row["time"] for row in result.entities if row["side"] == "source"], result.warnings


@pytest.mark.parametrize(("settings", "offset"), [([], "Z"), (["time_zone=Asia/Shanghai"], "+08:00")])
def test_each_timestamp_is_parsed_independently_of_other_rows(tmp_path, settings, offset):
    expected = [
        datetime.fromisoformat(text if "Z" in text else text + offset).timestamp()
        for text in EXPECTED_BY_TIMESTAMP.values()
    ]

    assert ingest_timestamps(tmp_path, EXPECTED_BY_TIMESTAMP, *settings) == (expected, [])
    assert [ingest_timestamps(tmp_path, [cell], *settings)[0][0] for cell in EXPECTED_BY_TIMESTAMP] == expected


@pytest.mark.parametrize(
    "cell", ["0001-01-01T00:00:00Z", "0000-00-00", "9999-12-31", "2023-02-30", "20241399", "0", "soon"]
)
def test_a_single_invalid_date_becomes_null_with_a_warning(tmp_path, cell):
    seconds, warnings = ingest_timestamps(tmp_path, ["1970-01-02", cell])

    assert seconds == [86_400, None]
    assert warnings == ["source.profiles: 1 times are impossible or cannot be read, and count as missing."]


def test_a_format_that_fails_on_many_rows_is_rejected_with_a_line_number(tmp_path):
    settings = ["source.profiles.time=seen", "source.profiles.time_format=%d/%m/%Y"]

    message = capture_ingest_error(
        tmp_path, build_profile_files(["01/02/2024", "03/04/2024", "01/13/2024", "01/14/2024"]), overrides=settings
    )

    assert "2 of 4 times cannot be read (first: profiles.csv, line 4)" in message
