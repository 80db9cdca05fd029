import sys

from benchmarks.processes import build_environment
from tests.runs import REPOSITORY_ROOT, run_command

INTERRUPT_COMMAND = """
import os, signal, sys, threading
from pathlib import Path
from benchmarks.processes import wait_until
from jarua.dags.launch import run_jarua_command

def interrupt_task():
    wait_until(lambda: any(Path(os.environ["TMPDIR"]).glob("jarua-*/*")), interval=0.01)
    signal.pthread_kill(threading.main_thread().ident, signal.SIGALRM)

signal.signal(signal.SIGALRM, lambda *_: sys.exit(7))  # Airflow's execution timeout also raises a BaseException
threading.Thread(target=interrupt_task, daemon=True).start()
run_jarua_command("check", sys.argv[1])
"""


def test_an_interrupted_task_lets_its_command_delete_its_temporary_files(tiny_job, tmp_path):
    (temporary_directory := tmp_path / "tmp").mkdir()
    env = build_environment(AIRFLOW_HOME=tmp_path, TMPDIR=temporary_directory)

    run_command(sys.executable, "-c", INTERRUPT_COMMAND, tiny_job, expected_exit_code=7, env=env, cwd=REPOSITORY_ROOT)

    assert list(temporary_directory.iterdir()) == []
