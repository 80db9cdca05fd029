"""Tests of engine selection, and of runs without Java."""

import sys

import pytest

import jarua
from benchmarks.processes import build_environment
from jarua.engine import selection
from jarua.engine.sizing import LARGE_INPUT_BYTES
from jarua.runner import run_step
from jarua.synthetic.network_pair import generate_network_pair
from tests.runs import JARUA_COMMAND, begin_job_run, read_result_rows, read_step_attempts, run_command

NO_ENCODER_SCRIPT = """
import sys, jarua
from jarua.check import check_job

check_job(sys.argv[1])
print(*{"numba", "scipy", "sklearn", "lightgbm"} & sys.modules.keys())
result = jarua.align(sys.argv[1], sys.argv[2], settings={"encoder": "none", "matcher.max_passes": 2})
print(result.manifest["engine"], *{"pyspark", "py4j", "graphframes", "torch"} & sys.modules.keys())
"""


@pytest.mark.parametrize(
    ("setting", "input_bytes", "is_submitted", "expected"),
    [
        ("auto", LARGE_INPUT_BYTES, False, "embedded"),
        ("auto", LARGE_INPUT_BYTES + 1, False, "spark"),
        ("auto", 0, True, "spark"),
        ("embedded", LARGE_INPUT_BYTES + 1, True, "embedded"),
        ("spark", 0, False, "spark"),
    ],
)
def test_auto_selects_spark_under_spark_submit_or_for_large_input(
    monkeypatch, setting, input_bytes, is_submitted, expected
):
    monkeypatch.delitem(sys.modules, "pyspark", raising=False)
    if is_submitted:
        monkeypatch.setenv("PYSPARK_GATEWAY_PORT", "1")

    assert selection.select_engine(setting, input_bytes) == expected


def test_auto_selects_spark_when_a_session_is_active(spark):
    assert selection.select_engine("auto", 0) == "spark"


def test_a_run_without_an_encoder_needs_no_java_and_loads_neither_spark_nor_torch(tmp_path):
    input_directory, env = (
        generate_network_pair(tmp_path / "data", 150, with_posts=True),
        build_environment(JAVA_HOME="/no/java"),
    )

    stdout = run_command(sys.executable, "-c", NO_ENCODER_SCRIPT, input_directory, tmp_path / "run", env=env).stdout

    assert stdout.split() == ["embedded"]
    assert any(row["origin"] == "found" for row in read_result_rows(tmp_path / "run"))


def test_spark_engine_without_java_is_rejected(tiny_job):
    process = run_command(
        *JARUA_COMMAND,
        "check",
        tiny_job,
        "--set=engine=spark",
        env=build_environment(JAVA_HOME="/no/java"),
        expected_exit_code=2,
    )

    assert "Spark needs Java" in process.stderr


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        (["--preset=paper", "--set=anchors=null"], "learn from anchors"),
        (["--preset=mguil", "--set=paths.meta_paths=[user-nothing]"], 'unknown type "nothing"'),
    ],
)
def test_invalid_job_is_rejected_before_java_is_needed(tiny_job, tmp_path, options, expected_message):
    process = run_command(
        *JARUA_COMMAND,
        "run",
        tiny_job,
        "--out",
        tmp_path,
        *options,
        env=build_environment(JAVA_HOME="/no/java"),
        expected_exit_code=2,
    )

    assert expected_message in process.stderr


@pytest.mark.parametrize(("first_engine", "second_engine"), [("embedded", "spark"), ("spark", "embedded")])
def test_run_resumes_on_the_other_engine_with_identical_results(spark, tiny_job, tmp_path, first_engine, second_engine):
    fast_settings = {"encoder": "none", "matcher.max_passes": 1}
    run = begin_job_run(tiny_job, tmp_path / "run", overrides=[f"engine={first_engine}"])
    for step in ("ingest", "clean"):
        run_step(run, step)
    initial_attempts = read_step_attempts(tmp_path / "run")

    steps = jarua.align(
        tiny_job, tmp_path / "run", settings=fast_settings | {"engine": second_engine}, quiet=True
    ).manifest["steps"]

    assert initial_attempts.items() < read_step_attempts(tmp_path / "run").items()
    assert [steps[name]["summary"]["engine"] for name in ("clean", "describe")] == [first_engine, second_engine]
    jarua.align(tiny_job, tmp_path / "uninterrupted", settings=fast_settings, quiet=True)
    assert read_result_rows(tmp_path / "run", "candidates") == read_result_rows(
        tmp_path / "uninterrupted", "candidates"
    )
