"""Fixtures for all tests: the Spark session, the table engines, a tiny job and a reference run of it."""

import os
import shutil
from pathlib import Path

import pytest
import yaml

from jarua.engine.environment import NATIVE_LIBRARY_ENVIRONMENT

pytest_plugins = ["tests.servers"]

# Tests run in parallel, so a busy-waiting native thread takes a core from another test. The libraries read these
# variables on import, which in tests happens before any run begins.
os.environ.update(NATIVE_LIBRARY_ENVIRONMENT | {"OPENBLAS_NUM_THREADS": "1"} | os.environ)


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """One Spark session with GraphFrames for the entire suite. Runs that need Spark reuse it while it is active.

    `engine: auto` is patched to ignore it, because a test's engine would otherwise depend on the preceding tests.
    """
    from jarua.engine import manager
    from jarua.engine.spark import start_local_session

    with (
        start_local_session(tmp_path_factory.mktemp("spark") / "spark.log") as session,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setattr(manager, "select_engine", lambda setting, _: "embedded" if setting == "auto" else setting)
        yield session


@pytest.fixture(scope="module", params=["embedded", "spark"])
def engine_name(request):
    """Parametrizes a test over the embedded and Spark engines."""
    if request.param == "spark":
        request.getfixturevalue("spark")
    return request.param


@pytest.fixture(scope="module")
def engine(engine_name, tmp_path_factory):
    """An open table engine of the type `engine_name`."""
    from tests.frames import create_engine_manager

    with (
        create_engine_manager(engine_name, tmp_path_factory.mktemp("engine")) as engines,
        engines.open_table_engine() as engine,
    ):
        yield engine


@pytest.fixture(scope="session")
def tiny_job(tmp_path_factory):
    """The file of a small job that runs every stage, in two rounds. Its directory has the data and the ground truth."""
    from jarua.synthetic.network_pair import generate_network_pair

    directory = generate_network_pair(tmp_path_factory.mktemp("tiny"), user_count=150, seed=1, anchor_fraction=0.4)
    job = {
        network: {
            name: f"{network}/{next((directory / network).glob(f'{name}.*')).name}"
            for name in ("profiles", "relations")
        }
        for network in ("source", "target")
    }
    job |= {
        "anchors": "anchors.parquet",
        "encoder": "jarua",
        "training": {"max_epochs": 4, "check_every": 2},
        "bootstrap": {"max_rounds": 2},
        "matcher": {"max_passes": 2, "min_encoder_share": 0},
    }
    (directory / "job.yaml").write_text(yaml.safe_dump(job))
    return directory / "job.yaml"


@pytest.fixture(scope="session")
def reference_run(spark, tiny_job, tmp_path_factory):
    """The directory of an uninterrupted, embedded run of `tiny_job`. Tests that write use `finished_run_copy`."""
    import jarua

    return Path(jarua.align(tiny_job, tmp_path_factory.mktemp("reference"), quiet=True).folder)


@pytest.fixture
def finished_run_copy(reference_run, tmp_path):
    """A writable copy of `reference_run`."""
    return shutil.copytree(reference_run, tmp_path / "run")


@pytest.fixture
def job_copy(tiny_job, tmp_path):
    """The job file in a writable copy of the directory of `tiny_job`."""
    return shutil.copytree(tiny_job.parent, tmp_path / "data") / tiny_job.name
