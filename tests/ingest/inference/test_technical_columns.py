"""Detection of technical columns: row indexes and export timestamps."""

import random
from datetime import datetime, timedelta

import pytest

from tests.crawls import ingest_files

NOON = datetime(2026, 3, 1, 12)


def sample_distinct(numbers, count):
    return random.Random(0).sample(numbers, count)


def sample_with_replacement(numbers, count):
    return random.Random(0).choices(numbers, k=count)


def build_profiles(cells, first_index=0):
    """Return a profiles table with `cells` in column `x`, and ids that count from `u{first_index}`."""
    return {"id": [f"u{first_index + index}" for index in range(len(cells))], "x": list(cells)}


def get_excluded_columns(directory, cells, overrides=()):
    """Ingest source profiles with `cells` in column `x`, and return the names of the excluded columns."""
    return ingest_files(directory, {"source/profiles.parquet": build_profiles(cells)}, overrides=overrides).left_out[
        "source"
    ]


TECHNICAL_COLUMNS = {
    "from 0": range(20),
    "from 1, as text": [str(n) for n in range(1, 200)],
    "from an offset": range(5_000_001, 5_000_200),
    "in tens": range(10, 2000, 10),
    "floats": [float(n) for n in range(200)],
    "floats as text": [f"{n}.0" for n in range(200)],
    "padded": [f"{n:06}" for n in range(200)],
    "prefixed": [f"row-{n:04}" for n in range(200)],
    "shuffled": sample_distinct(range(200), 200),
    "a quarter kept": sample_distinct(range(800), 200),
    "half kept, from an offset": sample_distinct(range(7000, 7400), 200),
    "a block deleted": [*range(100), *range(9000, 9100)],
    "shards joined": [*range(100), *range(100), *range(37)],
    "export times": [NOON + timedelta(seconds=7 * n) for n in range(200)],
    "crawl times as text": [
        f"{(NOON + timedelta(seconds=n)).isoformat()}Z" for n in sample_distinct(range(90_000), 200)
    ],
    "Unix milliseconds": [1_772_000_000_000 + n for n in sample_distinct(range(10**7), 200)],
}
INFORMATIVE_COLUMNS = {
    "too few values": range(12),
    "phones": [f"555{n:04}" for n in sample_distinct(range(10_000), 2000)],
    "a block of phones": [f"+1 650 555 {2000 + n}" for n in range(200)],
    "a block of local phones": [f"(650) 555-{2000 + n}" for n in range(200)],
    "postcodes": sample_with_replacement(range(2000, 2900), 300),
    "birth years": sample_with_replacement(range(1940, 2005), 300),
    "birth years that happen to differ": sample_distinct(range(1950, 2000), 22),
    "birth dates": [f"{NOON - timedelta(days=n):%Y%m%d}" for n in sample_with_replacement(range(20_000), 5000)],
    "house numbers": sample_with_replacement(range(1, 100), 2000),
    "follower counts": [int(1000 / n) for n in range(1, 1000)],
    "sparse customer numbers": [f"C{n}" for n in sample_distinct(range(3000), 300)],
    "a mostly null number": [n // 3 if n % 3 == 0 else None for n in range(300)],
    "handles": [f"{name}{n}" for n, name in enumerate(["ana", "bo"] * 100)],
    "sign-up times": [NOON - timedelta(hours=13 * n) for n in range(200)],
}


@pytest.mark.parametrize("case", TECHNICAL_COLUMNS)
def test_row_indexes_and_export_timestamps_are_excluded(tmp_path, case):
    assert get_excluded_columns(tmp_path, TECHNICAL_COLUMNS[case]) == ["x"]


@pytest.mark.parametrize("case", INFORMATIVE_COLUMNS)
def test_informative_columns_are_kept(tmp_path, case):
    assert get_excluded_columns(tmp_path, INFORMATIVE_COLUMNS[case]) == []


@pytest.mark.parametrize(
    ("anchors", "shift", "expected"),
    [
        (sample_distinct(range(200), 30), 0, []),
        (sample_distinct(range(199), 30), 1, ["x"]),
        (range(30), 0, ["x"]),
        (range(185), 0, ["x"]),
    ],
    ids=["agreeing throughout", "disagreeing", "anchors in first rows", "anchors in nearly all first rows"],
)
def test_counter_is_kept_if_anchors_show_that_it_is_a_shared_identifier(tmp_path, anchors, shift, expected):
    staff = build_profiles([f"E{n:05}" for n in range(200)])
    pairs = "source_id,target_id\n" + "".join(f"u{n},u{n + shift}\n" for n in anchors)
    files = {"source/profiles.parquet": staff, "target/profiles.parquet": staff, "anchors.csv": pairs}

    assert ingest_files(tmp_path, files).left_out == {"source": expected, "target": expected}


@pytest.mark.parametrize("as_people", [True, False], ids=["people", "pairs"])
def test_multi_network_counter_is_kept_only_where_it_is_a_shared_identifier(tmp_path, as_people):
    numbers = {"a": range(200), "b": range(199, -1, -1), "c": range(200)}
    files = {f"networks/{name}.parquet": build_profiles(values) for name, values in numbers.items()}
    anchor_indices = sample_distinct(range(200), 30)
    people = "person_id,network,account_id\n" + "".join(f"p{n},{name},u{n}\n" for n in anchor_indices for name in "abc")
    pairs = "source_id,target_id\n" + "".join(f"a:u{n},{name}:u{n}\n" for n in anchor_indices for name in "bc")

    result = ingest_files(tmp_path, files | {"anchors.csv": people if as_people else pairs})

    assert result.left_out == {"a": [], "b": ["x"], "c": []}


def test_row_index_may_restart_in_each_file(tmp_path):
    shards = {f"source/profiles/{n}.parquet": build_profiles(range(500 + n, 600, 1 + n), 100 * n) for n in range(3)}

    assert ingest_files(tmp_path, shards).left_out == {"source": ["x"], "target": []}


def test_years_in_per_user_files_are_not_a_row_index(tmp_path):
    shards = {f"source/profiles/{n}.csv": f"id,x\nu{n},{1950 + n % 40}\n" for n in range(60)}

    assert ingest_files(tmp_path, shards).left_out["source"] == []


def test_one_warning_names_the_column_and_a_declared_type_keeps_it(tmp_path):
    rows = "No.,id\n" + "".join(f"{n},u{n}\n" for n in [*range(30), *range(10)])
    files = {"source/profiles.csv": rows, "target/profiles.csv": rows}

    assert ingest_files(tmp_path, files).warnings == [
        'source.profiles and target.profiles: "no." numbers the rows, so it is left out. '
        "If it does tell who a user is, keep it with `kinds: {no.: text}`."
    ]
    result = ingest_files(tmp_path, files, overrides=["kinds={no.: text}"])
    assert (result.left_out, result.warnings) == ({"source": [], "target": []}, [])
