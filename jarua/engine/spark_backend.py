"""The Spark engine: runs queries and batch functions on a session's executors."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from uuid import uuid4

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from jarua.engine.frames import BatchFunction, Engine, Frame
from jarua.engine.spark import read_parquet, run_concurrently, write_parquet
from jarua.storage.location import Location


@contextmanager
def open_spark_engine(spark: SparkSession) -> Iterator[Engine]:
    """Yield an engine on the session `spark`, and drop its temporary views on a normal exit."""
    engine = _SparkEngine(spark)
    yield engine
    # A view retains its checkpoints. After an exception the JVM may have exited, and the session ends anyway.
    for view in engine.views:
        spark.catalog.dropTempView(view)


class _SparkEngine(Engine):
    """An `Engine` on one Spark session."""

    name = "spark"

    def __init__(self, spark: SparkSession) -> None:
        self.spark, self.views = spark, list[str]()

    def read_parquet(self, location: Location, schema: pa.Schema) -> Frame:
        return _SparkFrame(self, read_parquet(self.spark, location, schema))

    def from_arrow(self, table: pa.Table) -> Frame:
        return _SparkFrame(self, self.spark.createDataFrame(table))

    def run_query(self, query: str) -> Frame:
        return _SparkFrame(self, self.spark.sql(query))

    def render_hex_literal(self, hex_digits: str) -> str:
        return f"CAST(X'{hex_digits}' AS STRING)"

    def run_concurrently[T](self, *functions: Callable[[], T]) -> list[T]:
        return run_concurrently(self.spark, *functions)


@dataclass
class _SparkFrame(Frame):
    """A `Frame` backed by a Spark `DataFrame`."""

    engine: _SparkEngine
    data: DataFrame

    @cached_property
    def name(self) -> str:  # type: ignore[override]
        """Register the rows as a temporary view on first access, and return its name."""
        self.data.createTempView(view := f"jarua_{uuid4().hex}")
        self.engine.views.append(view)
        return view

    def map_batches(self, function: BatchFunction, schema: pa.Schema) -> Frame:
        return _SparkFrame(self.engine, self.data.mapInArrow(function, from_arrow_schema(schema)))

    def cache(self) -> Frame:
        return _SparkFrame(self.engine, self.data.localCheckpoint(eager=False))

    def add_row_index(self, *sort_columns: str) -> Frame:
        """Index the rows by partition offset plus position. A global window would move all rows to one task."""
        # The low 33 bits are the row's position in its partition. After the sort, that is its rank in the partition.
        position = F.monotonically_increasing_id().bitwiseAND((1 << 33) - 1)
        positioned = self.data.orderBy(*sort_columns).withColumns(
            {"partition": F.spark_partition_id(), "position": position}
        )
        positioned = positioned.localCheckpoint(eager=False)
        row_counts = {row["partition"]: row["count"] for row in positioned.groupBy("partition").count().collect()}
        offsets = accumulate(
            (row_counts.get(partition, 0) for partition in range(max(row_counts, default=0))), initial=0
        )
        row_index = F.expr(f"array({', '.join(f'{offset}L' for offset in offsets)})[partition] + position")
        return _SparkFrame(self.engine, positioned.withColumn("number", row_index).drop("partition", "position"))

    def collect(self) -> pa.Table:
        return self.data.toArrow()

    def write_parquet(self, location: Location, schema: pa.Schema) -> None:
        write_parquet(self.data.to(from_arrow_schema(schema)), location)
