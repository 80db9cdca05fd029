"""Fixtures that run real servers on loopback. Each server is stopped by the fixture that started it."""

import json
import os
import shutil
import socket
import sqlite3
from contextlib import closing
from urllib.request import urlopen

import pytest

from benchmarks.cluster import start_standalone_cluster
from benchmarks.processes import build_environment, find_free_port, start_process, wait_until
from tests.runs import REPOSITORY_ROOT, run_command

S3_SECRET_KEY = "a-secret-for-tests-only"


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    """The URI of an empty bucket on a moto server, selected by AWS_* variables for this process and its children."""
    import boto3

    port = find_free_port()
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "test")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", S3_SECRET_KEY)
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    with start_process("moto_server", "-H", "127.0.0.1", "-p", port, log=tmp_path / "s3.log"):
        wait_until(lambda: urlopen(f"http://127.0.0.1:{port}/moto-api/").status == 200)
        boto3.client("s3").create_bucket(Bucket="runs")
        yield "s3://runs"


@pytest.fixture
def executor_aws_variables():
    """AWS variables with no credentials, and a loopback endpoint that rejects connections.

    An executor that ignores the application's S3 settings therefore fails, without contacting Amazon.
    """
    with socket.socket() as closed_socket:
        closed_socket.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{closed_socket.getsockname()[1]}"
        yield {"AWS_ENDPOINT_URL": endpoint, "AWS_EC2_METADATA_DISABLED": "true"}


@pytest.fixture
def cluster(tmp_path, executor_aws_variables):
    """A standalone Spark master with two workers, whose directories are `worker-0` and `worker-1`."""
    with start_standalone_cluster(tmp_path, workers=2, **executor_aws_variables) as running_cluster:
        yield running_cluster


class Airflow:
    """Runs the Airflow CLI with `directory` as AIRFLOW_HOME, and queries its metadata database."""

    def __init__(self, directory):
        self.directory = directory
        self.settings = {
            "AIRFLOW_HOME": directory,
            "AIRFLOW__CORE__DAGS_FOLDER": directory / "dags",
            "AIRFLOW__CORE__LOAD_EXAMPLES": False,
            "AIRFLOW_CONN_JARUA_SPARK": json.dumps({"conn_type": "spark", "host": "local[2]"}),
            "AIRFLOW__JARUA__MOST_ROUNDS": 4,
            "AIRFLOW__JARUA__RETRY_SECONDS": 0,
        }

    def __call__(self, *arguments, status=0):
        """Run `airflow` with `arguments`, and assert that it exits with `status`."""
        return run_command(
            "airflow", *arguments, expected_exit_code=status, env=build_environment(**self.settings), cwd=self.directory
        )

    def run_dag(self, *date, status=0, **params):
        """Run the DAG with `airflow dags test`, an optional logical `date` and `params`, and return its output."""
        process = self("dags", "test", "jarua_align", *date, "--conf", json.dumps(params, default=str), status=status)
        return process.stdout + process.stderr

    def query_rows(self, query):
        """Return the rows of the SQL `query` on the metadata database."""
        with closing(sqlite3.connect(self.directory / "airflow.db", timeout=60)) as database:
            return database.execute(query).fetchall()

    def get_task_states(self):
        """Return the state and the try count of each task of the last DAG run, by task id."""
        last_run_query = "SELECT run_id FROM dag_run ORDER BY id DESC LIMIT 1"
        rows = self.query_rows(
            f"SELECT task_id, state, try_number FROM task_instance WHERE run_id = ({last_run_query})"
        )
        return {name: (state, try_count) for name, state, try_count in rows}

    def get_asset_events(self):
        """Return the `extra` metadata of each asset event."""
        return [json.loads(extra) for (extra,) in self.query_rows("SELECT extra FROM asset_event")]


@pytest.fixture(scope="session")
def migrated_airflow_directory(tmp_path_factory):
    """An AIRFLOW_HOME directory with the DAG file and a migrated database."""
    airflow = Airflow(tmp_path_factory.mktemp("airflow"))
    (airflow.directory / "dags").mkdir()
    shutil.copy(REPOSITORY_ROOT / "dags/jarua_align.py", airflow.directory / "dags")
    airflow("db", "migrate")
    return airflow.directory


@pytest.fixture
def airflow(migrated_airflow_directory, tmp_path):
    """An `Airflow` with a private copy of `migrated_airflow_directory`."""
    return Airflow(
        shutil.copytree(migrated_airflow_directory, tmp_path / "airflow", ignore=shutil.ignore_patterns("airflow.cfg"))
    )
