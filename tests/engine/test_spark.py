"""Tests of Spark sessions, Parquet I/O and concurrent queries."""

import os
import stat
import threading
from pathlib import Path

import pyarrow as pa
import pytest
from graphframes import GraphFrame

from jarua.engine.spark import attach_session, read_parquet, run_concurrently, write_parquet
from jarua.errors import Refusal
from jarua.schemas.tables import RELATIONS
from jarua.storage.location import Location
from tests.markers import MARKER, MarkerScanner


@pytest.mark.parametrize("rows", [[], [{"src": 1, "dst": 2}]])
def test_parquet_round_trips_in_a_directory_with_special_characters(spark, tmp_path, rows):
    directory = Location.from_path(tmp_path / "run [1] {a,b} 50%20 运行*")
    (directory / "in").write_table(pa.Table.from_pylist(rows, RELATIONS))

    write_parquet(read_parquet(spark, directory / "in", RELATIONS), directory / "out")

    assert (directory / "out").read_table().to_pylist() == rows
    assert read_parquet(spark, directory / "out", RELATIONS).toArrow().to_pylist() == rows


def test_the_session_has_graphframes(spark):
    graph = GraphFrame(spark.range(3), spark.sql("VALUES (0, 1), (1, 2) AS edges(src, dst)"))
    assert graph.find("(a)-[]->(b); (b)-[]->(c)").selectExpr("a.id", "c.id").collect() == [(0, 2)]


@pytest.fixture
def block_directory(spark):
    return Path(*spark.sparkContext.parallelize([0], 1).map(lambda _: os.environ["SPARK_LOCAL_DIRS"]).collect())


def test_local_session_encrypts_its_shuffle_files(spark, block_directory):
    existing_files = set(block_directory.rglob("shuffle_*.data"))
    shuffled = spark.range(100).selectExpr(f"concat('{MARKER}', id)").repartition(2)

    assert len(shuffled.collect()) == 100
    assert set(block_directory.rglob("shuffle_*.data")) - existing_files
    assert MarkerScanner(block_directory).find_marked_files() == []


def test_the_shuffle_directory_of_a_callers_local_session_becomes_private(block_directory):
    block_directory.chmod(0o755)
    with attach_session():
        assert stat.S_IMODE(block_directory.stat().st_mode) == 0o700


def test_concurrent_queries_overlap_and_each_gets_a_copy_of_the_local_properties(spark):
    context, barrier = spark.sparkContext, threading.Barrier(2, timeout=60)

    def run_query(row_count):
        context.setLocalProperty("per_thread", str(row_count))
        barrier.wait()
        return (
            spark.range(row_count).count(),
            context.getLocalProperty("per_thread"),
            context.getLocalProperty("inherited"),
        )

    context.setLocalProperty("inherited", "kept")
    try:
        assert run_concurrently(spark, lambda: run_query(3), lambda: run_query(2)) == [
            (3, "3", "kept"),
            (2, "2", "kept"),
        ]
    finally:
        context.setLocalProperty("inherited", None)


@pytest.mark.parametrize("exception_type", [Refusal, KeyboardInterrupt])
def test_exception_cancels_concurrent_queries_but_not_later_ones(spark, exception_type):
    barrier, error_messages = threading.Barrier(2, timeout=60), []

    def raise_exception():
        barrier.wait()
        raise exception_type("first")

    def run_long_query():
        barrier.wait()
        try:
            spark.range(10**11).selectExpr("max(xxhash64(id))").collect()
        except Exception as error:
            error_messages.append(str(error))
            raise

    with pytest.raises(exception_type, match="first"):
        run_concurrently(spark, run_long_query, raise_exception)

    assert ["cancelled" in message for message in error_messages] == [True]
    assert spark.range(3).count() == 3
