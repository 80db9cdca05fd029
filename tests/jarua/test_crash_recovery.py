"""Tests of resuming a run after a killed process or a full disk."""

import subprocess

import pytest

from benchmarks.processes import start_process, wait_until
from jarua.runtime.run_directory import open_run
from tests.runs import JARUA_COMMAND, read_result_rows, read_step_attempts, read_top_level_files, run_command

# Blocks after a step has written its output but before its commit marker: the worst case for a crash.
STALL_SCRIPT = """
import sys, time
from jarua.runtime.run_directory import RunDirectory
from jarua.cli import main

target_step, commit = sys.argv.pop(1), RunDirectory.commit_step

def stall(run, step, output):
    if str(step) == target_step:
        print("stalled in", step, flush=True)
        time.sleep(3600)
    commit(run, step, output)

RunDirectory.commit_step = stall
main()
"""


def test_a_run_killed_in_each_step_resumes_to_identical_results(tiny_job, reference_run, tmp_path):
    out, completed = tmp_path / "run", {}
    for index, step in enumerate(open_run(reference_run).manifest["steps"]):
        log = tmp_path / f"{step}.log"
        with start_process(
            JARUA_COMMAND[0], "-c", STALL_SCRIPT, step, "run", tiny_job, "--out", out, log=log
        ) as process:
            wait_until(lambda log=log, process=process: "stalled" in log.read_text() or process.poll() is not None)
            assert process.poll() is None, log.read_text()
        assert completed.items() <= read_step_attempts(out).items()
        assert len(completed := read_step_attempts(out)) == index
        assert read_top_level_files(out) == {}

    run_command(*JARUA_COMMAND, "run", tiny_job, "--out", out)

    assert completed.items() <= read_step_attempts(out).items()
    assert (read_result_rows(out), read_result_rows(out, "candidates")) == (
        read_result_rows(reference_run),
        read_result_rows(reference_run, "candidates"),
    )
    assert all(
        len(list((out / "work" / step).iterdir())) == 2 for step in read_step_attempts(out)
    )  # a marker and one attempt


# A small file system that only this shell and its children see. It grows by a step after each failed run.
DISK_FULL_SCRIPT = """
disk=$1 kept=$2 step=$3; shift 3
mount -t tmpfs -o size="$step" none "$disk"
for size in $(seq "$step" "$step" $((step * 20))); do
  mount -o remount,size="$size" "$disk"
  "$@" --out "$disk/run"; status=$?
  cp -r "$disk/run" "$kept/$(printf %012d "$size")"
  [ $status = 0 ] && break
done
"""


def test_a_run_resumes_to_identical_results_after_a_full_disk(tiny_job, reference_run, tmp_path):
    disk, snapshots = tmp_path / "disk", tmp_path / "kept"
    disk.mkdir(), snapshots.mkdir()
    if subprocess.run(["sh", "-c", 'unshare -Urm mount -t tmpfs none "$0"', disk]).returncode:
        pytest.skip("needs user namespaces, to make a small file system")
    step = sum(max(file.stat().st_size, 4096) for file in reference_run.rglob("*") if file.is_file()) // 5

    stderr = run_command(
        "unshare", "-Urm", "sh", "-c", DISK_FULL_SCRIPT, "sh", disk, snapshots, step, *JARUA_COMMAND, "run", tiny_job
    ).stderr

    *failed, last = sorted(snapshots.iterdir())
    assert len(failed) > 1
    assert "No space left on device" in stderr
    assert "Traceback" not in stderr
    assert all(
        read_top_level_files(run) == {} and read_step_attempts(run).items() <= read_step_attempts(last).items()
        for run in failed
    )
    assert read_result_rows(last) == read_result_rows(reference_run)
