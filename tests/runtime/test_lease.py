"""Tests the directory lock, the lease, the replacement of results and garbage collection."""

import errno
import itertools
import shutil
import sys

import pytest

from benchmarks.processes import start_process, wait_until
from jarua.errors import Refusal
from jarua.runtime.lease import Lease, LeaseLostError, lock_directory
from jarua.runtime.manifest import read_manifest
from jarua.storage.location import Location
from tests.runs import read_top_level_files

MANIFEST = {"format_version": 1, "steps": {}}
OLD_FILES = {"matches.csv": b"old", "changes.parquet": b"old"}
NEW_FILES = {"matches.csv": b"new", "report.html": b"new"}


@pytest.fixture
def root(tmp_path):
    """A run directory with `OLD_FILES` as its results."""
    root = Location.from_path(tmp_path)
    Lease.acquire(root).replace_results(OLD_FILES, MANIFEST)
    return root


def read_result_files(directory):
    """Return the content of each top-level file in `directory` except the manifest, by name."""
    return {name: content for name, content in read_top_level_files(directory).items() if name != "manifest.json"}


def test_the_lock_excludes_other_runs_until_its_process_exits(root, tmp_path):
    script = (
        "import sys, time; from jarua.runtime.lease import *\n"
        "with lock_directory(Location(sys.argv[1])): print('held', flush=True); time.sleep(600)"
    )
    with start_process(sys.executable, "-c", script, root, log=tmp_path / "log"):
        wait_until(lambda: "held" in (tmp_path / "log").read_text(), interval=0.1)
        with pytest.raises(Refusal, match="Another run is writing"), lock_directory(root):
            pass
    with lock_directory(root):
        pass


def test_on_s3_the_newest_run_has_the_lease(bucket):
    root = Location.from_path(bucket) / "run"
    older, newer = Lease.acquire(root), Lease.acquire(root)
    newer.replace_results(NEW_FILES, MANIFEST)

    with pytest.raises(LeaseLostError):
        older.replace_results(OLD_FILES, MANIFEST)

    assert root.list_names() == ["manifest.json", "matches.csv", "report.html", "work"]
    assert (root / "matches.csv").read_bytes() == b"new"


def test_new_results_replace_all_managed_files_and_no_others(root, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    shutil.rmtree(tmp_path / "work")  # as a user might, to free disk space

    Lease.acquire(root).replace_results(NEW_FILES, MANIFEST)

    assert read_result_files(tmp_path) == NEW_FILES | {"notes.txt": b"mine"}


@pytest.mark.parametrize("name", ["matches.csv", "report.html", "manifest.json"])
def test_a_file_that_a_user_wrote_or_edited_is_never_replaced(root, tmp_path, name):
    lease = Lease.acquire(root)
    (tmp_path / name).write_text("mine")

    with pytest.raises(Refusal, match=name):
        lease.replace_results(NEW_FILES, MANIFEST)
    with pytest.raises(Refusal, match=name):
        Lease.acquire(root)

    assert read_result_files(tmp_path)["changes.parquet"] == b"old"
    assert (tmp_path / name).read_text() == "mine"


@pytest.mark.parametrize(("name", "message"), [("thesis.tex", "did not write"), ("jarua-format-2", "Upgrade jarua")])
def test_an_unmanaged_or_newer_format_work_directory_is_rejected_and_unchanged(tmp_path, name, message):
    (tmp_path / "work").mkdir()
    (tmp_path / "work" / name).touch()

    with pytest.raises(Refusal, match=message):
        Lease.acquire(Location.from_path(tmp_path))

    assert [file.name for file in (tmp_path / "work").iterdir()] == [name]


@pytest.mark.parametrize(("directory_mode", "expected_mode"), [(0o755, 0o700), (0o777, 0o700), (0o2755, 0o2770)])
@pytest.mark.parametrize("is_new", [True, False])
def test_work_is_private_or_group_accessible_in_a_setgid_directory(tmp_path, directory_mode, expected_mode, is_new):
    tmp_path.chmod(directory_mode)
    if not is_new:
        (tmp_path / "work").mkdir(0o755)

    Lease.acquire(Location.from_path(tmp_path))

    assert (tmp_path / "work").stat().st_mode & 0o7777 == expected_mode


@pytest.mark.parametrize("operation", ["open_write", "move", "delete"])
def test_the_next_run_recovers_from_a_failure_at_any_point_of_replace_results(root, tmp_path, monkeypatch, operation):
    original_method = getattr(Location, operation)
    for failing_call_index in itertools.count():
        call_counter, lease = itertools.count(), Lease.acquire(root)
        before = read_top_level_files(tmp_path)

        def fail_once(*arguments, call_counter=call_counter, failing_call_index=failing_call_index):
            if next(call_counter) == failing_call_index:
                raise OSError(errno.ENOSPC, "full")
            return original_method(*arguments)

        try:
            with monkeypatch.context() as patch:
                patch.setattr(Location, operation, fail_once)
                lease.replace_results(NEW_FILES, MANIFEST)
        except OSError:
            assert operation != "open_write" or read_top_level_files(tmp_path) == before  # only writing needs space
            assert read_manifest(root)
            Lease.acquire(root).replace_results(OLD_FILES, MANIFEST)
            assert read_result_files(tmp_path) == OLD_FILES
        else:
            break
    assert failing_call_index > 1
    assert read_result_files(tmp_path) == NEW_FILES


@pytest.mark.parametrize("failing_call_index", range(3))
def test_a_file_stays_managed_after_a_failure_at_any_point_of_replace_result_file(
    root, tmp_path, monkeypatch, failing_call_index
):
    original_method, call_counter, active_lease = Location.move, itertools.count(), Lease.acquire(root)

    def fail_once(*arguments):
        if next(call_counter) == failing_call_index:
            raise OSError(errno.ENOSPC, "full")
        return original_method(*arguments)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="full"):
        patch.setattr(Location, "move", fail_once)
        Lease(root, "").replace_result_file("matches.csv", b"second", read_manifest(root), has_profiles=False)
    Lease(root, "").replace_result_file("matches.csv", b"third", read_manifest(root), has_profiles=False)

    assert read_result_files(tmp_path) == OLD_FILES | {"matches.csv": b"third"}
    active_lease.replace_results(NEW_FILES, MANIFEST)
    assert read_result_files(tmp_path) == NEW_FILES


def test_garbage_collection_keeps_committed_attempts_checkpoints_and_unmanaged_files(root, tmp_path):
    committed, unfinished, stale = (f"train-{number}-{'a' * 20}" for number in range(3))
    expected_files = [f"{committed}/good/part", f"{unfinished}/checkpoints/epoch", "mine/notes"]
    for name in [*expected_files, f"{committed}/broken/part", f"{unfinished}/broken/part", f"{stale}/good/part"]:
        (root / "work" / name).write_bytes(b"")
    (root / "work" / committed / "done.json").write_json({"attempt": "good"})

    Lease.acquire(root).collect_garbage(keep=[committed, unfinished])

    work = tmp_path / "work"
    assert sorted(str(file.relative_to(work)) for file in work.glob("*/**/*") if file.is_file()) == sorted(
        [*expected_files, f"{committed}/done.json"]
    )
