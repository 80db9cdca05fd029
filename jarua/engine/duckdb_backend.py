"""The embedded engine: in-process DuckDB. It has no start-up delay, and spills to disk above its memory limit."""

import errno
import glob
import math
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count, islice
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from jarua.engine.frames import BatchFunction, Engine, Frame, quote_columns, sql
from jarua.engine.sizing import MB, compute_duckdb_memory_limit, get_machine_memory
from jarua.parallel import THREAD_COUNT, map_in_processes
from jarua.storage.location import ROW_GROUP_SIZE, Location

_SPARK_FUNCTION_MACROS = """
    CREATE MACRO explode(items) AS unnest(items);
    CREATE MACRO size(items) AS len(items);
    CREATE MACRO sequence(first, last) AS generate_series(first, last);
    CREATE MACRO get(items, item_index) AS items[item_index + 1];
    CREATE MACRO regexp_like(text, pattern) AS regexp_matches(text, pattern);
"""
"""Defines the Spark SQL functions that jarua's queries use and that have other names in DuckDB."""
_FETCH_ROW_COUNT = 1024
"""Rows per fetch. Low enough for the longest values, because an Arrow array is limited to 2 GiB."""
_BATCH_BYTES = 16 * MB
"""Target batch size. A `BatchFunction` may need about 20 times as much memory, for example to tokenize text."""
_MAX_IN_PROCESS_BATCHES = 16
"""Batches mapped in this process, which is faster than starting workers. Worker processes map the remainder."""


@contextmanager
def open_duckdb_engine() -> Iterator[Engine]:
    """Yield an engine on an in-memory DuckDB database, with a scratch directory that is deleted on exit."""
    # Spill files contain profile text, so they go to a directory that only its owner can read.
    with tempfile.TemporaryDirectory(prefix="jarua-") as scratch_directory:
        memory_limit_bytes = compute_duckdb_memory_limit(THREAD_COUNT)
        settings: dict[str, str | bool | int | float | list[str]] = {
            "threads": THREAD_COUNT,
            "memory_limit": f"{memory_limit_bytes // MB}MiB",
            "temp_directory": f"{scratch_directory}/spilt",
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
        }
        with duckdb.connect(config=settings) as database:
            database.execute(f"SET enable_progress_bar = false; {_SPARK_FUNCTION_MACROS}")
            try:
                yield _DuckDBEngine(database, Path(scratch_directory), memory_limit_bytes)
            finally:
                database.interrupt()  # a reader that is still open would block `close`


class _DuckDBEngine(Engine):
    """An `Engine` on one DuckDB connection."""

    name = "embedded"

    def __init__(self, database: duckdb.DuckDBPyConnection, scratch_directory: Path, memory_limit_bytes: int) -> None:
        self.database, self.scratch_directory, self.frame_names = (
            database,
            scratch_directory,
            (f"frame_{index}" for index in count()),
        )
        self.memory_limit_bytes = memory_limit_bytes

    def read_parquet(self, location: Location, schema: pa.Schema) -> Frame:
        # DuckDB treats every path as a glob and needs an extension for S3, so it reads symlinks or local copies.
        link_directory = self.scratch_directory / next(self.frame_names)
        link_directory.mkdir()
        shards = sorted(file.path for file in location.list_files() if not file.base_name.startswith(("_", ".")))
        links = [link_directory / f"{index}.parquet" for index in range(len(shards))]
        for shard, link in zip(shards, links, strict=True):
            if location.is_local:
                link.symlink_to(shard)
            else:
                fs.copy_files(shard, str(link), location.filesystem, fs.LocalFileSystem())
        # Name each file explicitly, because DuckDB also splits a path that contains a wildcard at each backslash.
        paths = ", ".join(self.render_hex_literal(glob.escape(str(link)).encode().hex()) for link in links)
        files = self.run_query(f"SELECT * FROM read_parquet([{paths}], hive_partitioning = false)")
        return sql(t"SELECT {quote_columns(*schema.names)} FROM {files}")

    def from_arrow(self, table: pa.Table) -> Frame:
        self.database.register(name := next(self.frame_names), table)
        return _TableFrame(self, name)

    def run_query(self, query: str, object_type: str = "VIEW") -> Frame:
        """Create a temporary `object_type` ("VIEW" or "TABLE") from `query`, and return it as a frame."""
        name = next(self.frame_names)
        statement = f"CREATE TEMP {object_type} {name} AS {query.replace('`', '"')}"
        self.retry_on_oom(lambda: self.run_interruptible(lambda: self.database.execute(statement)))
        return _TableFrame(self, name)

    def render_hex_literal(self, hex_digits: str) -> str:
        return f"decode(unhex('{hex_digits}'))"

    def run_concurrently[T](self, *functions: Callable[[], T]) -> list[T]:
        """Call `functions` serially, because each DuckDB query already uses all cores."""
        return [function() for function in functions]

    def retry_on_oom[T](self, function: Callable[[], T]) -> T:
        """Return `function()`, retrying with twice the memory limit after each out-of-memory error.

        DuckDB cannot spill the rows that it is currently processing. Raise `OSError` if the disk is full, or if the
        limit has reached two thirds of the machine's memory.
        """
        while True:
            try:
                return function()
            except (duckdb.Error, OSError) as error:
                # Arrow re-raises DuckDB's errors as OSError, and DuckDB reports a failed spill as out of memory.
                message, disk_full_message = str(error), os.strerror(errno.ENOSPC)
                if "max_temp_directory_size" in message or (
                    disk_full_message in message and str(self.scratch_directory) in message
                ):
                    raise OSError(
                        f"{disk_full_message} in {self.scratch_directory.parent}. "
                        "Free disk space, or set TMPDIR to another directory."
                    ) from error
                if "Out of Memory Error" not in message:
                    raise
                if self.memory_limit_bytes >= (max_memory_bytes := get_machine_memory() * 2 // 3):
                    raise OSError(
                        f"The embedded engine needs more than {self.memory_limit_bytes // MB:,} MiB of memory. "
                        "Set OMP_NUM_THREADS to use fewer cores, or set `engine: spark`."
                    ) from error
            self.memory_limit_bytes = min(2 * self.memory_limit_bytes, max_memory_bytes)
            self.database.execute(f"SET memory_limit = '{self.memory_limit_bytes // MB}MiB'")

    def run_interruptible[T](self, function: Callable[[], T]) -> T:
        """Return `function()`, called on a worker thread so that a signal can interrupt its query.

        Python handles signals only in the main thread, and not while that thread is inside a query.
        """
        with ThreadPoolExecutor(1) as executor:
            future = executor.submit(function)
            try:
                return future.result()
            except BaseException:  # any exception that a signal handler raises
                while wait([future], timeout=0.05).not_done:
                    self.database.interrupt()
                raise


class _DuckDBFrame(Frame):
    """A `Frame` of the embedded engine."""

    engine: _DuckDBEngine

    def iter_batches(self) -> Iterable[pa.RecordBatch]:
        """Stream the frame's rows as record batches of bounded size."""
        relation = self.engine.database.table(self.name)
        fetch_row_count = ROW_GROUP_SIZE if all(dtype.id == "bigint" for dtype in relation.types) else _FETCH_ROW_COUNT
        # The query executes incrementally during the fetches, so those must be interruptible too.
        with self.engine.run_interruptible(lambda: relation.to_arrow_reader(fetch_row_count)) as reader:
            try:
                while batches := self.engine.run_interruptible(lambda: _read_next_batches(reader)):
                    yield from batches
            except BaseException:  # between two fetches, closing the reader would wait for the query's running tasks
                with suppress(duckdb.ConnectionException):  # the engine may have been closed first
                    self.engine.database.interrupt()
                raise

    def map_batches(self, function: BatchFunction, schema: pa.Schema) -> Frame:
        return _MappedFrame(self, function, schema)

    def cache(self) -> Frame:
        return self.engine.run_query(f"SELECT * FROM {self.name}", "TABLE")

    def add_row_index(self, *sort_columns: str) -> Frame:
        # A table preserves insertion order, so `rowid` is the index. A window function would copy the rows.
        ordered = sql(t"SELECT * FROM {self} ORDER BY {quote_columns(*sort_columns)}").cache()
        return sql(t"SELECT *, rowid AS number FROM {ordered}")

    def collect(self) -> pa.Table:
        engine, name = self.engine, self.name
        return engine.retry_on_oom(lambda: engine.run_interruptible(engine.database.table(name).to_arrow_table))

    def write_parquet(self, location: Location, schema: pa.Schema) -> None:
        self.engine.retry_on_oom(lambda: self._write_batches(location, schema))

    def _write_batches(self, location: Location, schema: pa.Schema) -> None:
        with (location / "part-0.parquet").open_write() as stream, pq.ParquetWriter(stream, schema) as writer:
            for batch in self.iter_batches():
                writer.write_batch(batch.select(schema.names).cast(schema), ROW_GROUP_SIZE)


def _read_next_batches(reader: pa.RecordBatchReader) -> list[pa.RecordBatch]:
    """Read about `ROW_GROUP_SIZE` rows, or fewer if they reach `_BATCH_BYTES`. Return [] if `reader` is exhausted."""
    batches, row_count, byte_count = [], 0, 0
    for batch in reader:
        batches.append(batch)
        row_count, byte_count = row_count + len(batch), byte_count + batch.nbytes
        if row_count >= ROW_GROUP_SIZE or byte_count >= _BATCH_BYTES:
            break
    if not row_count:
        return []
    combined, slice_row_count = pa.concat_batches(batches), math.ceil(row_count / max(1, byte_count // _BATCH_BYTES))
    return [combined.slice(start, slice_row_count) for start in range(0, row_count, slice_row_count)]


@dataclass
class _TableFrame(_DuckDBFrame):
    """A frame backed by a DuckDB table or view."""

    engine: _DuckDBEngine
    name: str


class _MappedFrame(_DuckDBFrame):
    """The lazy result of `map_batches`. It streams to its output file, or to a scratch file if a query uses it."""

    def __init__(self, source: _DuckDBFrame, function: BatchFunction, schema: pa.Schema) -> None:
        self.engine, self.source, self.function, self.schema = source.engine, source, function, schema

    def iter_batches(self) -> Iterable[pa.RecordBatch]:
        batches, function = iter(self.source.iter_batches()), self.function
        yield from function(islice(batches, _MAX_IN_PROCESS_BATCHES))
        yield from chain.from_iterable(map_in_processes(lambda batch: list(function([batch])), batches))

    @cached_property
    def name(self) -> str:  # type: ignore[override]
        """Materialize the rows in a scratch file, and return the name of a view of it."""
        location = Location.from_path(self.engine.scratch_directory / next(self.engine.frame_names))
        self.write_parquet(location, self.schema)
        return self.engine.read_parquet(location, self.schema).name
