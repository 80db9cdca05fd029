"""Start, attach to and configure Spark sessions, and read and write Parquet with them."""

import os
import re
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed, wait
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
from pyspark import SparkConf, SparkContext, inheritable_thread_target
from pyspark.errors import PySparkRuntimeError
from pyspark.java_gateway import launch_gateway
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from jarua.engine.jars import GRAPHFRAMES_COORDINATES, build_s3_settings, find_java, find_spark_directory, resolve_jars
from jarua.engine.sizing import IO_ENCRYPTION, LOCAL_MASTER_SETTINGS, build_driver_settings, compute_partition_count
from jarua.errors import Refusal
from jarua.parallel import THREAD_COUNT
from jarua.signals import restore_signal_handlers
from jarua.storage.location import Location

GRAPHFRAME_CLASS = "org/graphframes/GraphFrame.class"
MAX_CONCURRENT_QUERIES = 3


def read_parquet(spark: SparkSession, location: Location, schema: pa.Schema) -> DataFrame:
    """Read a Parquet file or a directory of shards. The explicit `schema` saves Spark a schema inference job."""
    pattern = "".join(f"\\{character}" if character in "\\*?[]{}" else character for character in location.spark_uri)
    return spark.read.schema(from_arrow_schema(schema)).parquet(pattern)


def write_parquet(frame: DataFrame, location: Location) -> None:
    """Write `frame` to the directory `location` as Parquet shards. An empty frame writes one empty shard."""
    frame.write.parquet(location.spark_uri)


def run_concurrently[T](spark: SparkSession, *queries: Callable[[], T]) -> list[T]:
    """Run independent `queries` on up to `MAX_CONCURRENT_QUERIES` threads, and return their results in order.

    While one is being planned or waits for its last task, the others use the cores. The first exception, or an
    interrupt, cancels them all.
    """
    context, tag = spark.sparkContext, f"jarua-{uuid4().hex}"

    def run_tagged_query(query: Callable[[], T]) -> T:
        context.addJobTag(tag)
        return query()

    with ThreadPoolExecutor(MAX_CONCURRENT_QUERIES) as executor:
        # Each thread gets a copy of this thread's local properties, in which Spark records each job's query.
        futures = [executor.submit(inheritable_thread_target(spark)(run_tagged_query), query) for query in queries]
        try:
            for future in as_completed(futures):
                future.result()
        except BaseException:
            started_futures = [future for future in futures if not future.cancel()]
            while wait(started_futures, timeout=0.1).not_done:
                context.cancelJobsWithTag(tag)
            raise
    return [future.result() for future in futures]


def configure_session(spark: SparkSession, input_bytes: int) -> None:
    """Set the SQL options that jarua's queries require, and the partition count for `input_bytes` of Parquet."""
    spark.conf.set(
        "spark.sql.shuffle.partitions", str(compute_partition_count(input_bytes, spark.sparkContext.defaultParallelism))
    )
    # Spark coalesces partitions by byte size, which would assign a few rows with a high fan-out to a single task.
    spark.conf.set("spark.sql.adaptive.coalescePartitions.enabled", "false")
    spark.conf.set("spark.sql.ansi.enabled", "true")
    spark.conf.set("spark.sql.caseSensitive", "true")
    spark.conf.set("spark.sql.session.timeZone", "UTC")


def release_jvm_memory(spark: SparkSession) -> None:
    """Unpersist all RDDs and run a garbage collection. Call it only for a JVM that jarua started."""
    context = spark.sparkContext
    assert context._jvm
    for checkpoint in list(context._jsc.getPersistentRDDs().values()):
        checkpoint.unpersist(True)
    context._jvm.System.gc()


def is_local_master(context: SparkContext) -> bool:
    """Return whether the master is `local` or `local[...]`, so that the driver is the only executor."""
    return bool(re.fullmatch(r"local(\[.*])?", context.master or ""))


@contextmanager
def start_local_session(
    log_path: str | os.PathLike[str], input_bytes: int = 0, s3: bool = False
) -> Iterator[SparkSession]:
    """Start a local JVM sized for `input_bytes`, yield its session, and stop it on exit.

    The JVM's stdout and stderr go to `log_path`. `s3` adds the S3 connector.
    """
    # A JVM that is killed does not delete its temporary files.
    with (
        tempfile.TemporaryDirectory(prefix="jarua-") as scratch_directory,
        _launch_jvm_session(log_path, input_bytes, s3, scratch_directory) as spark,
    ):
        yield spark


@contextmanager
def _launch_jvm_session(
    log_path: str | os.PathLike[str], input_bytes: int, s3: bool, scratch_directory: str
) -> Iterator[SparkSession]:
    """Implement `start_local_session`, with `scratch_directory` as the JVM's temporary directory."""
    find_java()
    settings = {
        **build_driver_settings(input_bytes),
        "spark.master": f"local[{THREAD_COUNT}]",
        "spark.app.name": "jarua",
        **LOCAL_MASTER_SETTINGS,
        **IO_ENCRYPTION,
        "spark.driver.extraClassPath": os.pathsep.join(map(str, resolve_jars(s3))),
        **(build_s3_settings() if s3 else {}),
    }
    settings["spark.driver.extraJavaOptions"] += f' "-Djava.io.tmpdir={scratch_directory}"'
    # Without SPARK_HOME, Spark's scripts locate Spark through the first Python on PATH.
    os.environ.setdefault("SPARK_HOME", str(find_spark_directory()))
    conf = SparkConf(loadDefaults=False).setAll(list(settings.items()))
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    Path(log_path).parent.mkdir(parents=True, exist_ok=True)
    Path(log_path).touch(0o600)
    with Path(log_path).open("wb") as log_file:
        try:
            gateway = launch_gateway(conf, popen_kwargs={"stdout": log_file, "stderr": log_file})
        except PySparkRuntimeError:
            raise Refusal(
                f"Spark failed to start; see {log_path} for the cause. Check that {find_java()} is Java 25 or later."
            ) from None
    # A session that the caller has stopped leaves its gateway and JVM in these attributes. Restore them on exit.
    previous_gateway_and_jvm = SparkContext._gateway, SparkContext._jvm
    SparkContext._gateway = SparkContext._jvm = None
    try:
        with (
            _create_session(lambda: SparkSession(SparkContext(conf=conf, gateway=gateway))) as spark,
            _load_graphframes(spark),
        ):
            configure_session(spark, input_bytes)
            yield spark
    finally:
        gateway.shutdown()
        gateway.proc.stdin.close()
        gateway.proc.wait()
        SparkContext._gateway, SparkContext._jvm = previous_gateway_and_jvm


@contextmanager
def open_submitted_session() -> Iterator[SparkSession]:
    """Yield the session of the application that spark-submit started, with the submitted master and memory settings."""
    with (
        _create_session(SparkSession.builder.config(map=dict(IO_ENCRYPTION)).getOrCreate) as spark,
        _load_graphframes(spark),
    ):
        yield spark


@contextmanager
def attach_session() -> Iterator[SparkSession]:
    """Yield a new session on the caller's `SparkContext`, isolated from the caller's settings and temporary views."""
    caller_session = _create_session(SparkSession.builder.getOrCreate)
    try:
        with _load_graphframes(session := caller_session.newSession()):
            _restrict_block_directories(session.sparkContext)
            yield session
    finally:
        SparkSession._activeSession = SparkSession._instantiatedSession = caller_session
        caller_session._jsparkSession.setActiveSession(caller_session._jsparkSession)


def _restrict_block_directories(context: SparkContext) -> None:
    """Make a local master's shuffle directories private, as IO_ENCRYPTION cannot be set on a running context.

    Spark passes their paths only to its Python workers, in SPARK_LOCAL_DIRS.
    """
    if is_local_master(context):
        (directories,) = context.parallelize([0], 1).map(lambda _: os.environ["SPARK_LOCAL_DIRS"]).collect()
        for directory in directories.split(","):
            Path(directory).chmod(0o700)


def _create_session(factory: Callable[[], SparkSession]) -> SparkSession:
    """Return `factory()`, without PySpark's SIGINT handler, which would call the JVM during another JVM call."""
    # Spark emits this warning at start-up and at every `mapInArrow`, although jarua passes it only Arrow data.
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas", FutureWarning)
    with restore_signal_handlers():
        return factory()


@contextmanager
def _load_graphframes(spark: SparkSession) -> Iterator[None]:
    """Add the GraphFrames jars to `spark` if it lacks them. With a local master, workers use this Python until exit."""
    context = spark.sparkContext
    assert context._jvm
    loader = context._jvm.Thread.currentThread().getContextClassLoader()
    if not loader.getResource(GRAPHFRAME_CLASS):
        for jar in resolve_jars():
            loader.addURL(context._jvm.java.net.URL(jar.as_uri()))
            context._jsc.addJar(jar.as_uri())
    if not loader.getResource(GRAPHFRAME_CLASS):
        raise Refusal(f"JARUA_JARS contains no GraphFrames jar. Add {' and '.join(GRAPHFRAMES_COORDINATES)}.")
    previous_python = context.pythonExec
    if is_local_master(context):
        context.pythonExec = sys.executable
    try:
        yield
    finally:
        context.pythonExec = previous_python
