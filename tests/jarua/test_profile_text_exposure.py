"""No way of running a job lets other users read profile text: not during a run, after a stopped one, or at its end.

Each test stops a run in the middle of a step, and most then repeat the command to the end. The run directory, the
published copy, the logs, and every process's home and temporary directory are below `tmp_path` and are searched.
"""

import base64
import csv
import gzip
import json
import os
import random
import signal
import string
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from benchmarks.processes import build_environment, create_process_directories, start_process, wait_until
from jarua.engine.jars import resolve_jars
from tests.markers import MARKER, MarkerScanner, contains_marker
from tests.runs import REPOSITORY_ROOT, read_result_rows
from tests.servers import S3_SECRET_KEY

USER_COUNT = 250
"""Enough for the arrays of names to exceed `array_store.MIN_OUT_OF_BAND_BYTES`, and so to be written to files."""
TIMEOUT_SECONDS = 1200
SPARK_SETTINGS = {
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
    "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1",
}
SUBMIT_OPTIONS = [f"--conf={name}={value}" for name, value in SPARK_SETTINGS.items()]


@pytest.fixture(scope="module", autouse=True)
def default_umask():
    original_umask = os.umask(0o022)
    yield
    os.umask(original_umask)


@pytest.fixture(scope="module")
def marked_job(tmp_path_factory):
    """A job file, outside `tmp_path`, with the marker in every name and e-mail address."""
    directory, generator = tmp_path_factory.mktemp("marked"), random.Random(0)
    names = [["".join(generator.choices(string.ascii_lowercase, k=9)) for _ in range(2)] for _ in range(USER_COUNT)]
    for network in ("source", "target"):
        with (directory / f"{network}.csv").open("w") as file:
            writer = csv.writer(file)
            writer.writerow(["id", "name", "email"])
            for index, (first, last) in enumerate(names):
                name, email = f"{first} {MARKER}{last}".title(), f"{first}.{MARKER}{last}@{network}.example"
                writer.writerow([f"{network}-{index}", name, email])
    anchors = [f"source-{index},target-{index}\n" for index in range(USER_COUNT // 2)]
    (directory / "anchors.csv").write_text("".join(["source_id,target_id\n", *anchors]))
    job = {network: {"profiles": f"{network}.csv"} for network in ("source", "target")}
    job |= {"anchors": "anchors.csv", "encoder": "none", "bootstrap": {"max_rounds": 1}}
    job |= {"matcher": {"max_passes": 1, "budget": 40}}  # so small a budget keeps the matcher's arrays in files
    (directory / "job.yaml").write_text(yaml.safe_dump(job))
    return directory / "job.yaml"


class Driver:
    """Runs commands in `root`, and asserts on every poll that no marked file below `root` is readable by others."""

    def __init__(self, root):
        self.root, self.scanner, self.log = root, MarkerScanner(root), root / "driver.log"
        self.variables = {"JARUA_JARS": ",".join(map(str, resolve_jars()))}  # a new home directory has no cached jars
        self.use_directory("driver")

    def use_directory(self, name):
        """Give the following commands a new home and temporary directory below `root / name`."""
        self.directory = self.root / name
        self.variables |= create_process_directories(self.directory)

    def wait_until(self, condition, timeout=TIMEOUT_SECONDS):
        def poll():
            result = condition()
            assert self.scanner.find_exposed_files() == []
            return result

        return wait_until(poll, timeout, interval=0.2)

    def start(self, *command):
        return start_process(*command, log=self.log, env=build_environment(**self.variables))

    def wait_for_exit(self, process):
        self.wait_until(lambda: process.poll() is not None)
        return process.returncode

    def run_to_end(self, *command):
        with self.start(*command) as process:
            assert self.wait_for_exit(process) == 0, self.log.read_text()[-6000:]

    @contextmanager
    def start_until(self, condition, *command):
        """Yield the command's process once `condition` is true."""
        with self.start(*command) as process:
            self.wait_until(lambda: process.poll() is not None or condition())
            assert process.poll() is None, self.log.read_text()[-6000:]
            yield process

    def has_shuffled_profiles(self):
        """Return whether `clean` is past shuffle 2, which holds names and e-mail addresses."""
        return any(self.directory.glob("tmp/blockmgr-*/*/shuffle_[3-9]_*.data"))


@pytest.fixture
def driver(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Driver(tmp_path)


def assert_published_without_marker(driver):
    expected_matches = {(f"source-{index}", f"target-{index}") for index in range(USER_COUNT)}
    assert {
        (row["source_id"], row["target_id"]) for row in read_result_rows(driver.root / "latest")
    } == expected_matches
    assert driver.scanner.find_marked_files("latest/**") == []
    assert not driver.scanner.find_marked_files(f"{driver.directory.name}/**")


def test_the_cli_exposes_no_profile_text(driver, marked_job):
    command = "jarua", "run", marked_job, "--out", "run"

    with driver.start_until(lambda: driver.scanner.find_marked_files("run/work/**/*.arrays"), *command) as process:
        os.killpg(process.pid, signal.SIGKILL)
        assert driver.wait_for_exit(process) == -signal.SIGKILL

    driver.run_to_end(*command)
    driver.run_to_end("jarua", "promote", "run", "latest")
    assert_published_without_marker(driver)


def test_the_dag_exposes_no_profile_text_and_a_stopped_task_removes_its_files(driver, airflow, marked_job):
    driver.variables |= airflow.settings | {"AIRFLOW__JARUA__MOST_ROUNDS": 1, "AIRFLOW__JARUA__RETRIES": 0}
    params = {"job": marked_job, "out": driver.root / "run", "publish_to": driver.root / "latest"}
    command = "airflow", "dags", "test", "jarua_align", "--conf", json.dumps(params, default=str)

    with driver.start_until(driver.has_shuffled_profiles, *command) as process:
        os.killpg(process.pid, signal.SIGTERM)  # as Airflow's supervisor stops a task
        driver.wait_for_exit(process)
    assert airflow.get_task_states()["clean"] == ("failed", 1)
    assert list(driver.root.glob("driver/tmp/*")) == []

    driver.run_to_end(*command)
    assert_published_without_marker(driver)


def test_spark_submit_with_a_local_master_exposes_no_profile_text_when_killed(driver, marked_job):
    application = (
        REPOSITORY_ROOT / "jarua/__main__.py",
        "run",
        marked_job,
        "--out",
        "run",
    )  # without a bundle's properties
    command = "spark-submit", "--master=local[2]", *SUBMIT_OPTIONS, *application

    with driver.start_until(driver.has_shuffled_profiles, *command) as process:
        os.killpg(process.pid, signal.SIGKILL)
        assert driver.wait_for_exit(process) == -signal.SIGKILL

    assert driver.has_shuffled_profiles() and driver.scanner.find_marked_files("driver/**") == []


def test_a_cluster_with_s3_exposes_no_profile_text_and_keeps_none_on_its_workers(driver, bucket, cluster, marked_job):
    driver.variables["JARUA_JARS"] = ",".join(map(str, resolve_jars(s3=True)))
    driver.run_to_end("jarua", "bundle", "bundle", "--no-libraries", "--s3")
    application = (
        "--properties-file=bundle/spark.properties",
        "bundle/main.py",
        "run",
        marked_job,
        "--out",
        f"{bucket}/run",
    )
    command = "spark-submit", f"--master={cluster.master_url}", *SUBMIT_OPTIONS, *application

    with driver.start_until(lambda: driver.scanner.find_marked_files("worker-*/**/*.arrays"), *command) as process:
        os.killpg(process.pid, signal.SIGKILL)
        assert driver.wait_for_exit(process) == -signal.SIGKILL
    driver.wait_until(lambda: not driver.scanner.find_marked_files("worker-*/**"), timeout=120)

    driver.use_directory("second-driver")  # SIGKILL has left the first driver's private temporary files
    driver.run_to_end(*command)
    driver.run_to_end("jarua", "promote", f"{bucket}/run", "latest")
    assert driver.scanner.find_marked_files("worker-*/**") == []
    assert_published_without_marker(driver)
    logs = [*driver.root.glob("*.log"), *driver.root.glob("worker-*/*/*/std*"), driver.root / "bundle/spark.properties"]
    assert not [log for log in logs if S3_SECRET_KEY.encode() in log.read_bytes()]


def test_the_scanner_decodes_each_format_in_which_a_byte_search_misses_the_marker(spark, tmp_path):
    text = f"{MARKER[:5]}-{MARKER}"  # a compressor replaces the marker's first letters with a back reference
    pq.write_table(pa.table({"name": [text]}), tmp_path / "table", write_statistics=False, compression="gzip")
    java = spark.sparkContext._jvm
    codec = java.org.apache.spark.io.LZ4CompressionCodec(spark.sparkContext._jsc.getConf())
    stream = codec.compressedOutputStream(java.java.io.FileOutputStream(str(tmp_path / "shuffle")))
    stream.write(text.encode() * 20)
    stream.close()
    contents = [(tmp_path / name).read_bytes() for name in ("table", "shuffle")]
    contents += [base64.b64encode(gzip.compress(text.encode())), text.upper().encode("utf-32")]

    assert [(MARKER.encode() in content, contains_marker(content)) for content in contents] == [(False, True)] * 4
