"""Tests of worker processes and thread limits."""

import io
import os
import sys

import psutil
import pytest

from benchmarks.processes import build_environment, start_process, wait_until
from jarua import parallel
from tests.runs import run_command

BLOCKED_WORKER_SCRIPT = """
import os, time
from jarua import parallel
parallel.THREAD_COUNT = 2
for process, _ in parallel.map_in_processes(lambda _: (os.getpid(), bytes(2**22)), range(99)):
    print(process, flush=True)
    time.sleep(3600)
"""
THREAD_LIMIT_SCRIPT = """
import os, pyarrow, threadpoolctl
from jarua import parallel
{imports}
parallel.THREAD_COUNT, arrow_count = 1, pyarrow.cpu_count()
with parallel.limit_native_threads():
    import faiss, lightgbm, torch
    counts = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
    print(set([*counts, pyarrow.cpu_count(), faiss.omp_get_max_threads(), torch.get_num_threads()]))
print(pyarrow.cpu_count() == arrow_count, os.environ.get("OMP_NUM_THREADS"))
"""
DAEMON_SCRIPT = """
import multiprocessing
from jarua import parallel
parallel.THREAD_COUNT = 2
def work(_):
    return list(parallel.map_in_processes(abs, [-1, -2, -3]))
print(multiprocessing.get_context("fork").Pool(1).map(work, [0]))
"""


def test_a_worker_ends_with_a_run_that_was_killed(tmp_path):
    with start_process(sys.executable, "-c", BLOCKED_WORKER_SCRIPT, log=(log := tmp_path / "log")) as run:
        worker = psutil.Process(int(wait_until(log.read_text)))
        run.kill()
        run.wait()
        assert wait_until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE, timeout=60)


def test_a_daemon_process_maps_without_child_processes():
    assert run_command(sys.executable, "-c", DAEMON_SCRIPT).stdout == "[[1, 2, 3]]\n"


@pytest.mark.parametrize(("value", "expected"), [("4,2", 4), (" 3 ", 3), ("12", 12)])
def test_the_thread_count_is_the_first_number_of_the_variable(monkeypatch, value, expected):
    monkeypatch.setenv("OMP_NUM_THREADS", value)

    assert parallel.get_thread_count() == expected


@pytest.mark.parametrize("value", ["", "0", "-2", "many", "2.5", ",4", "²"])
def test_without_a_valid_variable_the_cgroup_quota_applies(monkeypatch, value):
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    monkeypatch.setattr(os.path, "exists", lambda path: path == "/sys/fs/cgroup/cpu.max")
    monkeypatch.setattr("loky.backend.context.open", lambda _: io.StringIO("650000 100000\n"), raising=False)

    assert parallel.get_thread_count() == 7


@pytest.mark.parametrize("imports", ["pass", "import faiss, lightgbm, torch"], ids=["loaded later", "loaded earlier"])
def test_one_thread_count_limits_every_native_library(imports):
    variables = {name: value for name, value in build_environment().items() if not name.endswith("_NUM_THREADS")}

    output = run_command(sys.executable, "-c", THREAD_LIMIT_SCRIPT.format(imports=imports), env=variables).stdout

    assert output == "{1}\nTrue None\n"
