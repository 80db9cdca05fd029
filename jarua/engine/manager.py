"""Manage the engines of one process. Each starts on first use; importing this module loads neither Spark nor DuckDB."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from jarua.config.settings import EngineSetting
from jarua.engine.frames import Engine
from jarua.engine.selection import has_active_spark_context, is_spark_submit_process, select_engine
from jarua.storage.location import Location

if TYPE_CHECKING:
    from pyspark import SparkContext
    from pyspark.sql import SparkSession

    from jarua.storage.array_store import ArrayStore


class EngineManager(ExitStack):
    """Opens table engines, the Spark session and the array store on demand, and closes the latter two on exit."""

    def __init__(
        self, setting: EngineSetting, get_ingest_directory: Callable[[], Location], log_path: Location
    ) -> None:
        """`get_ingest_directory` returns ingest's output, whose size selects and sizes the engine.

        A JVM that this manager starts writes its output to `log_path`.
        """
        super().__init__()
        self.setting, self.get_ingest_directory, self.log_path = setting, get_ingest_directory, log_path
        self.session: SparkSession | None = None
        self.owns_session = False
        self.array_store: ArrayStore | None = None

    def open_table_engine(self) -> AbstractContextManager[Engine]:
        """Return a context manager for the engine that runs a step's transforms."""
        # Resolve "auto" only once, so that a JVM started later for GraphFrames does not change the engine.
        if self.setting == "auto":
            self.setting = select_engine(self.setting, self.get_ingest_directory().get_size_bytes())
        if self.setting == "embedded":
            from jarua.engine.duckdb_backend import open_duckdb_engine

            return open_duckdb_engine()
        from jarua.engine.spark_backend import open_spark_engine

        return open_spark_engine(self.get_spark_session())

    def get_spark_session(self) -> SparkSession:
        """Return a session on the caller's or spark-submit's application if one exists, or else start a local JVM."""
        if self.session is None:
            from jarua.engine.spark import (
                attach_session,
                configure_session,
                open_submitted_session,
                start_local_session,
            )

            ingest_directory = self.get_ingest_directory()
            if has_active_spark_context():
                session = attach_session()
            elif is_spark_submit_process():
                session = open_submitted_session()
            else:
                session = start_local_session(
                    self.log_path.path, ingest_directory.get_size_bytes(), s3=ingest_directory.uri.startswith("s3://")
                )
                self.owns_session = True
            self.session = self.enter_context(session)
            configure_session(self.session, ingest_directory.get_size_bytes())
        return self.session

    def release_memory(self, finished_stage: str) -> None:
        """After the stage describe or extend, release the memory of a JVM that this manager started."""
        if self.owns_session and self.session and finished_stage in ("describe", "extend"):
            from jarua.engine.spark import release_jvm_memory

            release_jvm_memory(self.session)

    @contextmanager
    def use_out_of_core_execution(self, scratch_directory: Location) -> Iterator[None]:
        """Within this context, store the matcher's arrays in files, and map its shards on a cluster's executors if any.

        The files exist until the manager exits. They are under `scratch_directory`, unless that is remote and there is
        no cluster: then they are in a local temporary directory.
        """
        from jarua.ml.core import parallel_map
        from jarua.storage import array_store

        context = self._get_cluster_context()
        if self.array_store is None:
            location = scratch_directory / f"shards-{uuid.uuid4().hex[:12]}"
            copy_directory = Path(
                location.path if location.is_local else self.enter_context(TemporaryDirectory(prefix="jarua-"))
            )
            self.array_store = array_store.ArrayStore(
                location if context else Location.from_path(copy_directory), copy_directory, owns_files=True
            )
            self.callback(self.array_store.location.delete)
            if context:
                from jarua.engine.executors import delete_copies_on_exit

                self.enter_context(delete_copies_on_exit(context, location))
        mapper: parallel_map.Mapper = parallel_map.map_threaded
        if context:
            from jarua.engine.executors import ExecutorMapper

            mapper = ExecutorMapper(context, self.array_store)
        with array_store.use_store(self.array_store), parallel_map.use_mapper(mapper):
            yield

    def _get_cluster_context(self) -> SparkContext | None:
        """Return the caller's or spark-submit's context. None if absent or local, where threads are faster."""
        if (
            self.setting == "embedded"
            or self.owns_session
            or not (has_active_spark_context() or is_spark_submit_process())
        ):
            return None
        from jarua.engine.spark import is_local_master

        return None if is_local_master(context := self.get_spark_session().sparkContext) else context
