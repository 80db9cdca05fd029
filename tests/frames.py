"""Helpers that build and read small frames on either engine."""

import pyarrow as pa

from jarua.engine.frames import quote_columns, sql
from jarua.engine.manager import EngineManager
from jarua.storage.location import Location

INT64, STRING, STRING_LIST = pa.int64(), pa.string(), pa.list_(pa.string())


def create_engine_manager(name, directory):
    """Return a manager for engine `name` with `directory` as its input. For Spark, also request the `spark` fixture."""
    return EngineManager(name, lambda: Location.from_path(directory), Location.from_path(directory / "spark.log"))


def make_frame(engine, rows, partition_count=1, **column_types):
    """Return a frame of the tuples `rows` with the schema `column_types`. `partition_count` applies only to Spark."""
    table = pa.table(
        [[row[column_index] for row in rows] for column_index in range(len(column_types))],
        schema=pa.schema(column_types),
    )
    frame = engine.from_arrow(table)
    if engine.name == "spark":
        frame.data = frame.data.repartition(partition_count)
    return frame


def collect_sorted_rows(frame, *names):
    """Return the rows of `frame` as sorted tuples of the columns `names`, or of all columns if there are none."""
    return sorted(
        tuple(row.values())
        for row in (sql(t"SELECT {quote_columns(*names)} FROM {frame}") if names else frame).collect_rows()
    )
