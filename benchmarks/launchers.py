"""Build the command for each launcher of a run. One-time deployment setup happens beforehand, and is not timed."""

import json
import shutil
import sys
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from benchmarks.processes import build_environment, run_monitored_command
from jarua.engine.bundle import build_bundle
from jarua.engine.sizing import LOCAL_MASTER_SETTINGS, build_driver_settings
from jarua.storage.location import Location

ALIGN_SCRIPT = """
import json, sys, yaml, jarua
run = json.loads(sys.argv[1])
run["settings"] = {key: yaml.safe_load(value) for key, value in (entry.split("=", 1) for entry in run["settings"])}
jarua.align(**run)
"""


class RunArguments(NamedTuple):
    """The fields have the names of `jarua.align`'s arguments, and of the DAG's params."""

    job: Path
    out: Path
    preset: str | None = None
    settings: tuple[str, ...] = ()
    previous: Path | None = None

    def to_cli_arguments(self) -> list[str]:
        options = [("out", self.out), ("preset", self.preset), ("from", self.previous)]
        options += [("set", setting) for setting in self.settings]
        return [str(self.job), *(f"--{name}={value}" for name, value in options if value)]

    def as_json(self) -> str:
        return json.dumps(self._asdict(), default=str)


class Command(NamedTuple):
    argv: list[object]
    env: dict[str, str] | None = None


def build_spark_submit_prefix(work: Path, master: str, job: Path, conf: dict[str, object]) -> list[object]:
    """Return the spark-submit arguments that replace the `jarua` command, with a local driver."""
    build_bundle(bundle := work / "bundle", libraries=False, s3=False)
    settings = {**build_driver_settings(Location.from_path(job).get_size_bytes()), **LOCAL_MASTER_SETTINGS, **conf}
    options = [word for name, value in settings.items() for word in ("--conf", f"{name}={value}")]
    properties = "--properties-file", bundle / "spark.properties"
    return ["spark-submit", "--master", master, *properties, *options, bundle / "main.py"]


def build_cli_command(run: RunArguments, work: Path) -> Command:
    return Command([sys.executable, "-m", "jarua", "run", *run.to_cli_arguments()])


def build_python_command(run: RunArguments, work: Path) -> Command:
    return Command([sys.executable, "-c", ALIGN_SCRIPT, run.as_json()])


def build_spark_submit_command(run: RunArguments, work: Path) -> Command:
    """All steps in one application."""
    return Command([*build_spark_submit_prefix(work, "local[*]", run.job, {}), "run", *run.to_cli_arguments()])


def build_airflow_command(run: RunArguments, work: Path) -> Command:
    """Return a command that runs all DAG tasks sequentially, without scheduler latency."""
    shutil.rmtree(airflow_directory := work / "airflow", ignore_errors=True)
    (airflow_directory / "dags").mkdir(parents=True)
    (airflow_directory / "dags/jarua_align.py").write_bytes((files("jarua.dags") / "jarua_align.py").read_bytes())
    env = build_environment(
        AIRFLOW_HOME=airflow_directory,
        AIRFLOW__CORE__LOAD_EXAMPLES=False,
        AIRFLOW__JARUA__RETRIES=0,
        AIRFLOW_CONN_JARUA_SPARK=json.dumps({"conn_type": "spark", "host": "local[*]"}),
    )
    run_monitored_command("airflow", "db", "migrate", log=airflow_directory / "migrate.log", env=env)
    return Command(["airflow", "dags", "test", "jarua_align", "--conf", run.as_json()], env)


LAUNCHERS: dict[str, Callable[[RunArguments, Path], Command]] = {
    "cli": build_cli_command,
    "python": build_python_command,
    "spark-submit": build_spark_submit_command,
    "airflow": build_airflow_command,
}
