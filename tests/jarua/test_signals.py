"""Tests of cleanup after SIGINT and SIGTERM."""

import os
import signal
import sys

import pytest

from benchmarks.processes import build_environment, start_process, wait_until
from tests.runs import run_command

# Each prints "waiting" once the temporary directory has profiles. The first two are then in an engine's query.
CHECK = """
import jarua.cli, jarua.jobs.clean

def run_long_query(engine, *_):
    {}
    print("waiting", flush=True)
    engine.run_query("SELECT max(a * 7 % 1001) FROM range(1000000000000) AS numbers(a)").collect()

jarua.jobs.clean.clean_ingested_tables = run_long_query
jarua.cli.main()
"""
EMBEDDED = CHECK.format("")
ON_SPARK = CHECK.format("engine.spark.range(9).repartition(2).collect()")
ALIGN = """
import sys, time, jarua, jarua.runner, pandas

jarua.runner.run_job = lambda *_: (print("waiting", flush=True), time.sleep(600))
users = pandas.DataFrame({"id": ["a"], "bio": ["private"]})
jarua.align({"source": {"profiles": users}, "target": {"profiles": users}}, "run")
"""


@pytest.mark.parametrize(
    ("script", "signal_number", "status"),
    [
        pytest.param(EMBEDDED, signal.SIGINT, 130, id="check, Ctrl-C"),
        pytest.param(EMBEDDED, signal.SIGTERM, -signal.SIGTERM, id="check, SIGTERM"),
        pytest.param(ON_SPARK, signal.SIGINT, 130, id="check on Spark, Ctrl-C"),
        pytest.param(ON_SPARK, signal.SIGTERM, -signal.SIGTERM, id="check on Spark, SIGTERM", marks=pytest.mark.slow),
        pytest.param(ALIGN, signal.SIGTERM, -signal.SIGTERM, id="align, SIGTERM"),
    ],
)
def test_a_signal_leaves_no_temporary_file_and_no_traceback(tiny_job, tmp_path, script, signal_number, status):
    (temporary := tmp_path / "temporary files").mkdir()
    log, env = tmp_path / "log", build_environment(TMPDIR=temporary)
    private = {ON_SPARK: "shuffle_*", EMBEDDED: "entities", ALIGN: "*.parquet"}[script]
    engine = "--set=engine=spark" if "spark" in script else "--set=engine=embedded"
    script = f"import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n{script}"  # as in a terminal

    with start_process(sys.executable, "-c", script, "check", tiny_job, engine, log=log, env=env) as process:
        wait_until(lambda: "waiting" in log.read_text() or process.poll() is not None)
        assert any(temporary.rglob(private)), log.read_text()
        assert {directory.stat().st_mode & 0o077 for directory in temporary.iterdir()} == {0}
        os.killpg(process.pid, signal_number)
        assert process.wait(120) == status

    assert list(temporary.iterdir()) == []
    assert "Traceback" not in log.read_text() and "FutureWarning" not in log.read_text()


def test_a_second_signal_does_not_interrupt_cleanup_and_a_callers_handler_is_kept():
    script = """
import signal
from jarua.signals import handle_termination_signals

signal.signal(signal.SIGHUP, lambda *_: print("the caller's", flush=True))
with handle_termination_signals():
    signal.raise_signal(signal.SIGHUP)
    try:
        signal.raise_signal(signal.SIGTERM)
    finally:
        signal.raise_signal(signal.SIGTERM)
        print("cleaned", flush=True)
"""
    assert (
        run_command(sys.executable, "-c", script, expected_exit_code=-signal.SIGTERM).stdout
        == "the caller's\ncleaned\n"
    )


def test_a_signal_that_arrives_in_a_finalizer_still_ends_the_work():
    script = """
import signal, time, weakref
from jarua.signals import handle_termination_signals

with handle_termination_signals():
    try:
        weakref.finalize(set(), lambda: 1 / 0)
        weakref.finalize(set(), signal.raise_signal, signal.SIGTERM)
        time.sleep(30)
        print("went on", flush=True)
    finally:
        print("cleaned", flush=True)
"""
    process_result = run_command(sys.executable, "-c", script, expected_exit_code=-signal.SIGTERM)
    assert process_result.stdout == "cleaned\n"
    assert "ZeroDivisionError" in process_result.stderr and "KeyboardInterrupt" not in process_result.stderr
