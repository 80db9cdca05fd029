"""Tests of the command line's imports, exit codes and output."""

import json
import sys

import pytest

import jarua
from benchmarks.processes import build_environment
from jarua.engine.environment import NATIVE_LIBRARY_ENVIRONMENT
from tests.runs import JARUA_COMMAND, read_result_rows, read_step_attempts, read_top_level_files, run_command


def test_the_command_and_the_package_load_nothing_heavy():
    script = "import sys, jarua.cli; print(*{'pyspark', 'torch', 'pyarrow', 'pandas', 'pydantic'} & sys.modules.keys())"
    assert run_command(sys.executable, "-c", script).stdout.strip() == ""


def test_importing_any_module_sets_no_native_library_variable():
    script = """
import os, importlib, pkgutil, jarua
from jarua.engine.environment import NATIVE_LIBRARY_ENVIRONMENT
for module in pkgutil.walk_packages(jarua.__path__, "jarua."):
    if not module.name.startswith(("jarua.__main__", "jarua.dags")):
        importlib.import_module(module.name)
print(*NATIVE_LIBRARY_ENVIRONMENT.keys() & os.environ.keys())
"""
    environment = {name: value for name, value in build_environment().items() if name not in NATIVE_LIBRARY_ENVIRONMENT}
    assert run_command(sys.executable, "-c", script, env=environment).stdout.strip() == ""


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--set", "output.topk=3"], "output.top_k"),
        (["--preset", "papr"], "paper"),
        (["--from", "/no/such/run"], "/no/such/run holds no finished run"),
    ],
)
def test_invalid_input_exits_2_without_a_traceback_and_keeps_the_results(tiny_job, finished_run_copy, arguments, cause):
    before = read_top_level_files(finished_run_copy)

    stderr = run_command(
        *JARUA_COMMAND, "run", tiny_job, "--out", finished_run_copy, *arguments, expected_exit_code=2
    ).stderr

    assert cause in stderr
    assert "Traceback" not in stderr
    assert read_top_level_files(finished_run_copy) == before


def test_a_finished_run_needs_no_java_and_prints_its_summary(tiny_job, finished_run_copy, reference_run, monkeypatch):
    monkeypatch.setenv("JAVA_HOME", "/no/java")

    stderr = run_command(*JARUA_COMMAND, "run", tiny_job, "--out", finished_run_copy).stderr

    assert read_step_attempts(finished_run_copy) == read_step_attempts(reference_run)
    assert "round 1 train    already done" in stderr
    assert f"{len(read_result_rows(reference_run))} matches between 150 and 150 users" in stderr
    assert stderr.splitlines()[-1].startswith(f"Results are in {finished_run_copy}")


def test_the_api_and_the_command_give_the_same_tables_and_scores(tiny_job, reference_run):
    result, truth = jarua.Result(reference_run), tiny_job.parent / "truth.parquet"

    printed = run_command(*JARUA_COMMAND, "evaluate", reference_run, "--truth", truth, "--json").stdout

    assert json.loads(printed) == result.evaluate(truth)
    assert list(result.matches["target_id"]) == [row["target_id"] for row in read_result_rows(reference_run)]
    assert list(result.candidates) == ["source_id", "target_id", "rank", "score", "probability"]
    assert result.changes is None
