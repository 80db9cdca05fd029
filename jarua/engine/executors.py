"""Run the matcher's per-shard functions on Spark executors. Arrays pass as files; Spark carries only their names."""

import os
import pickle
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from pyspark import SparkContext

from jarua.ml.core.parallel_map import map_serial
from jarua.storage.array_store import ArrayStore, use_store
from jarua.storage.location import Location, S3Options

TASKS_PER_CORE = 4


@dataclass(frozen=True)
class ExecutorMapper:
    """A `Mapper` that runs on Spark executors. Call it only inside `use_store(store)`."""

    context: SparkContext
    store: ArrayStore

    def __call__(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        """Apply `function` to each of `items` on the executors, and return the results in order."""
        stored_function = self.store.store_value(function)  # its files exist while this reference does
        location = attach_s3_options(self.context, self.store.location)
        task = partial(_run_partition, location, self.store.deleted_names.copy(), pickle.dumps(stored_function))
        task_count = min(len(items), TASKS_PER_CORE * self.context.defaultParallelism)
        results = self.context.parallelize(items, task_count).mapPartitions(task).collect()
        return [pickle.loads(result).load_value() for result in results]


def attach_s3_options(context: SparkContext, location: Location) -> Location:
    """Return `location` with the endpoint, region and credentials that the application's S3A connector uses.

    Spark copies the driver's AWS_* credentials into the Hadoop configuration, and sends that to the executors' JVMs
    with each task. Their Python processes receive the result of this function in the same way.
    """
    if not location.uri.startswith("s3://"):
        return location
    configuration, bucket = context._jsc.hadoopConfiguration(), location.path.partition("/")[0]

    def get_option(name: str) -> str | None:
        return configuration.get(f"fs.s3a.bucket.{bucket}.{name}") or configuration.get(f"fs.s3a.{name}") or None

    options = S3Options(
        endpoint_override=get_option("endpoint"),
        region=get_option("endpoint.region") or location.filesystem.region,
        access_key=get_option("access.key"),
        secret_key=get_option("secret.key"),
        session_token=get_option("session.token"),
    )
    return replace(location, s3_options=options)


@contextmanager
def delete_copies_on_exit(context: SparkContext, location: Location) -> Iterator[None]:
    """Delete the executors' copies of the files in `location`, as the caller's application may outlive the run.

    Spark cannot address an executor, but distributes these tasks over all that have a free core. After an exception the
    JVM may be gone, so the copies stay until the application ends.
    """
    yield
    if not location.is_local:
        task_count = TASKS_PER_CORE * context.defaultParallelism
        context.parallelize(range(task_count), task_count).foreach(
            lambda _: shutil.rmtree(_get_copy_directory(location), ignore_errors=True)
        )


def _get_copy_directory(location: Location) -> Path:
    """Return the directory for this executor's copies of the files in the remote `location`.

    It is beside the executor's shuffle files: the cluster manager hides those from other users, and deletes them when
    the application ends, even if it is killed. The executor's working directory has neither property.
    """
    return Path(os.environ["SPARK_LOCAL_DIRS"].split(",")[0], Path(location.path).name)


def _run_partition(
    location: Location, deleted_names: set[str], pickled_function: bytes, items: Iterable[Any]
) -> Iterator[bytes]:
    """On an executor, apply the stored function to `items`, and return the pickled references to the results.

    An executor's tasks share the local copies of a remote `location`'s files, until these appear in `deleted_names`.
    """
    copy_directory = Path(location.path) if location.is_local else _get_copy_directory(location)
    if not location.is_local:
        copy_directory.mkdir(0o700, exist_ok=True)
    store = ArrayStore(location, copy_directory, owns_files=False)
    store.delete_cached_files(deleted_names)
    with use_store(store):
        function = pickle.loads(pickled_function).load_value()
        return iter(map_serial(lambda item: pickle.dumps(store.store_value(function(item))), list(items)))
