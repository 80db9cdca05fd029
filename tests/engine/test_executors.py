"""Tests of mapping shards on Spark executors."""

import os
import stat
import sys
from pathlib import Path

import numpy as np
import pytest

from jarua.config.settings import MatcherSettings
from jarua.engine.executors import ExecutorMapper, attach_s3_options, delete_copies_on_exit
from jarua.ml.core import parallel_map
from jarua.ml.matcher.passes import State
from jarua.ml.matcher.rounds import play_round
from jarua.progress import ProgressReporter
from jarua.storage import array_store
from jarua.storage.location import Location
from tests.networks import MINIMAL_PROFILE, generate_network_pair, make_matcher_inputs
from tests.servers import S3_SECRET_KEY


@pytest.fixture
def executor_mapper(spark, tmp_path):
    return ExecutorMapper(
        spark.sparkContext, array_store.ArrayStore(Location.from_path(tmp_path), tmp_path, owns_files=True)
    )


def test_mapper_runs_in_other_processes_and_deletes_its_files(executor_mapper, tmp_path):
    values = np.arange(9000) * 3

    with array_store.use_store(executor_mapper.store), parallel_map.use_mapper(executor_mapper):
        results = parallel_map.map_shards(
            lambda item: (os.getpid(), array_store.to_memory_mapped(values + 1) - 1 + item), range(3)
        )

    assert os.getpid() not in {process_id for process_id, _ in results}
    np.testing.assert_array_equal([row for _, row in results], values + np.arange(3)[:, None])
    del results
    assert list(tmp_path.iterdir()) == []


@pytest.fixture
def s3_context(spark, bucket, executor_aws_variables, monkeypatch):
    """A context whose executors can reach `bucket` only with the settings in its Hadoop configuration."""
    context = spark.sparkContext
    monkeypatch.setattr(context, "environment", context.environment | executor_aws_variables)
    configuration = context._jsc.hadoopConfiguration()
    options = {
        "fs.s3a.endpoint": executor_aws_variables["AWS_ENDPOINT_URL"],
        "fs.s3a.bucket.runs.endpoint": os.environ["AWS_ENDPOINT_URL"],
        "fs.s3a.access.key": "test",
        "fs.s3a.secret.key": S3_SECRET_KEY,
    }
    for name, value in options.items():
        configuration.set(name, value)
    yield context
    for name in options:
        configuration.unset(name)


def test_executors_use_the_applications_s3_settings_and_delete_their_copies(s3_context, bucket, tmp_path):
    location, values = Location.from_path(bucket) / "shards-test", np.arange(9000)
    executor_mapper = ExecutorMapper(s3_context, array_store.ArrayStore(location, tmp_path / "copies", owns_files=True))
    (block_directory,) = s3_context.parallelize([0], 1).map(lambda _: os.environ["SPARK_LOCAL_DIRS"]).collect()
    copy_directory = Path(block_directory, "shards-test")

    with delete_copies_on_exit(s3_context, location), array_store.use_store(executor_mapper.store):
        np.testing.assert_array_equal(executor_mapper(lambda item: values + item, [0, 1]), [values, values + 1])
        assert any(copy_directory.iterdir()) and stat.S_IMODE(copy_directory.stat().st_mode) == 0o700

    assert not copy_directory.exists()
    assert S3_SECRET_KEY not in repr(attach_s3_options(s3_context, location) / "file")


def test_round_on_executors_equals_the_local_round_and_imports_no_ml_library(executor_mapper, monkeypatch):
    """The bundle does not include torch, LightGBM or scikit-learn."""
    dataset, truth = generate_network_pair(0, size=150, overlap=120)
    mapped_function_names = []

    def map_with_import_check(function, items):
        def call_and_check_imports(item):
            result = function(item)
            assert not {"torch", "lightgbm", "sklearn"} & sys.modules.keys()
            return result

        mapped_function_names.append(getattr(function, "__qualname__", ""))
        return executor_mapper(call_and_check_imports, items)

    def run_round():
        inputs = make_matcher_inputs(dataset, truth.take(slice(60)), truth.take(slice(60, 62)), MINIMAL_PROFILE)
        return play_round(
            inputs, State.first(inputs.anchors), MatcherSettings(max_passes=1), True, ProgressReporter()
        ).outcome

    local_outcome = run_round()
    monkeypatch.setattr("jarua.ml.matcher.gathering.SHARD_USERS", 64)
    monkeypatch.setattr("jarua.ml.matcher.candidates.FEW", 300)
    monkeypatch.setattr(parallel_map, "CHUNK_SIZE", 250)
    monkeypatch.setattr("jarua.engine.executors.TASKS_PER_CORE", 1)
    with array_store.use_store(executor_mapper.store), parallel_map.use_mapper(map_with_import_check):
        executor_outcome = run_round()

    assert local_outcome.model and {"Remembered", "measured", "Candidates"} <= {
        name.split(".")[0] for name in mapped_function_names
    }
    np.testing.assert_array_equal(executor_outcome.candidates.table, local_outcome.candidates.table)
    np.testing.assert_array_equal(executor_outcome.probability, local_outcome.probability)
