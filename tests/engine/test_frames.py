"""Tests of the `Frame` and `Engine` interface on both engines."""

import random

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from jarua.engine.duckdb_backend import open_duckdb_engine
from jarua.engine.frames import sql
from jarua.schemas.tables import RELATIONS
from jarua.storage.location import Location
from tests.frames import INT64, STRING, collect_sorted_rows, make_frame

SPECIAL_STRINGS = [
    "",
    "it's",
    'a "b"',
    "`c`",
    "back\\",
    "\\'",
    "${spark.app.name}",
    "{x} ? :y $1",
    "-- ;",
    "\0\n",
    "苔🌿",
]


def test_interpolated_strings_are_literals_and_never_parsed_as_sql(engine):
    rows = make_frame(engine, [(text,) for text in [*SPECIAL_STRINGS, "other"]], text=STRING)

    assert collect_sorted_rows(sql(t"SELECT text FROM {rows} WHERE text IN {SPECIAL_STRINGS}")) == [
        (text,) for text in sorted(SPECIAL_STRINGS)
    ]
    assert collect_sorted_rows(
        sql(t"SELECT {SPECIAL_STRINGS[6]} AS constant FROM {rows} WHERE text = {SPECIAL_STRINGS[5]}")
    ) == [(SPECIAL_STRINGS[6],)]
    assert collect_sorted_rows(sql(t"SELECT text FROM {rows} WHERE text IN {[]}")) == []


def test_interpolating_an_unsupported_type_raises_type_error(engine):
    with pytest.raises(TypeError, match="Cannot render a value of type NoneType"):
        sql(t"SELECT {None} FROM {make_frame(engine, [], text=STRING)}")


@pytest.mark.parametrize("rows", [[], [{"src": 1, "dst": 2}]])
def test_parquet_round_trips_in_a_directory_with_special_characters(engine, tmp_path, rows):
    directory = Location.from_path(tmp_path / "src=run [1] {a,b} 50%20 运行*'\\")
    (directory / "in").write_table(pa.Table.from_pylist(rows, RELATIONS))

    engine.read_parquet(directory / "in", RELATIONS).write_parquet(directory / "out", RELATIONS)

    assert (directory / "out").read_table().to_pylist() == rows
    assert engine.read_parquet(directory / "out", RELATIONS).collect_rows() == rows


def test_the_embedded_engine_reads_and_writes_on_s3(bucket):
    directory, rows = Location.from_path(bucket), [{"src": 1, "dst": 2}, {"src": 3, "dst": 4}]
    for index, row in enumerate(rows):
        (directory / f"in/part-{index}.parquet").write_table(pa.Table.from_pylist([row], RELATIONS))
    (directory / "in/_SUCCESS").write_bytes(b"")

    with open_duckdb_engine() as engine:
        engine.read_parquet(directory / "in", RELATIONS).write_parquet(directory / "out", RELATIONS)

    assert (directory / "out").read_table().to_pylist() == rows


@pytest.mark.parametrize("row_count", [0, 300_000])
def test_add_row_index_is_contiguous_in_sort_order(engine, row_count):
    shuffled = random.Random(0).sample(range(row_count), row_count)

    indexed = engine.from_arrow(pa.table({"item": pa.array(shuffled, INT64)})).add_row_index("item")

    assert collect_sorted_rows(sql(t"SELECT count(*) AS correct_count FROM {indexed} WHERE item = number")) == [
        (row_count,)
    ]


def test_map_batches_result_can_be_queried(engine):
    def double_items(batches):
        for batch in batches:
            yield pa.record_batch({"twice": pc.multiply(batch["item"], 2)})

    mapped = make_frame(engine, [(1,), (2,), (3,)], 2, item=INT64).map_batches(
        double_items, pa.schema({"twice": INT64})
    )

    assert collect_sorted_rows(sql(t"SELECT twice FROM {mapped} WHERE twice > 2")) == [(4,), (6,)]
