"""Helpers that start jarua as a user does, and read run directories."""

import subprocess
import sys
from pathlib import Path

from benchmarks.processes import build_environment
from jarua.ingest.job.loader import load_job
from jarua.runtime import lifecycle
from jarua.storage.location import Location

REPOSITORY_ROOT = Path(__file__).parents[1]
JARUA_COMMAND = [sys.executable, "-m", "jarua"]


def run_command(*command, expected_exit_code=0, env=None, cwd=None):
    """Run `command`, assert that it exits with `expected_exit_code`, and return the completed process."""
    process = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, env=env or build_environment(), cwd=cwd
    )
    assert process.returncode == expected_exit_code, (process.stdout + process.stderr)[-6000:]
    return process


def begin_job_run(job, output_directory, previous=None, overrides=()):
    """Plan the job file `job` and begin its run in `output_directory`, without executing any step."""
    plan = lifecycle.plan_job(load_job(job, overrides=overrides))
    return lifecycle.begin_run(plan, Location.from_path(output_directory), previous and str(previous), print)


def write_opt_out_list(job, *user_ids):
    """Write the source network's `user_ids` as the opt-out list of the job file `job`."""
    (job.parent / "leavers.csv").write_text("\n".join(["id", *user_ids, ""]))
    if "opt_out" not in (text := job.read_text()):
        job.write_text(text + "opt_out: {source: leavers.csv}\n")


def read_tree_files(directory):
    """Return the distinct contents of the boosted-tree model files under `directory`."""
    return {file.read_bytes() for file in directory.rglob("trees.txt")}


def read_result_rows(directory, name="matches"):
    """Return the rows of the result table `name` in `directory` as dictionaries."""
    return (Location.from_path(directory) / f"{name}.parquet").read_table().to_pylist()


def read_step_attempts(directory):
    """Return the committed attempt id of each step, by step directory name. A step that runs again gets a new id."""
    work = Location.from_path(directory) / "work"
    markers = {name: work / name / "done.json" for name in work.list_names()}
    return {name: marker.read_json()["attempt"] for name, marker in markers.items() if marker.exists()}


def get_step_names(directory_names):
    """Return the step `directory_names` without their cache keys, sorted."""
    return sorted(name.rsplit("-", 1)[0] for name in directory_names)


def read_top_level_files(directory):
    """Return the content of each file directly in `directory`, by name."""
    return {file.name: file.read_bytes() for file in directory.iterdir() if file.is_file()}
