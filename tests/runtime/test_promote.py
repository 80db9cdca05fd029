"""Tests the quality gate and concurrent promotions."""

import errno
import time

import pytest

import jarua
from jarua.errors import Refusal
from jarua.runtime.lease import Lease
from jarua.runtime.manifest import read_manifest
from jarua.runtime.promote import find_regressions, promote_run
from jarua.runtime.run_directory import FinishedRun, open_run
from jarua.storage.location import Location
from tests.runs import read_result_rows, read_top_level_files


def build_manifest(match_count, predicted_count, precision=0.9, started="2020-01-01"):
    estimates = precision and {"precision": precision}
    return {"started": started, "result": {"matches": match_count, "found": predicted_count, "estimates": estimates}}


@pytest.mark.parametrize(
    ("new_manifest", "expected"),
    [
        (build_manifest(900, 100, precision=0.8), []),
        (build_manifest(1000, 0), []),  # all predicted matches have become anchors
        (build_manifest(1000, 200, precision=None), []),
        (build_manifest(400, 200), ["its matches fell from 1,000 to 400"]),
        (build_manifest(810, 10), ["its predicted matches fell from 200 to 10"]),
        (build_manifest(1000, 200, precision=0.6), ["its estimated precision fell from 0.90 to 0.60"]),
        (build_manifest(1000, 200, started="2019-12-31"), ["it began before the run that is published there"]),
    ],
)
def test_the_gate_reports_regressions_and_tolerates_small_changes(new_manifest, expected):
    assert (
        find_regressions(build_manifest(1000, 200), new_manifest, min_match_share=0.5, max_precision_drop=0.15)
        == expected
    )


def test_the_last_good_run_stays_published_and_can_still_be_updated(
    finished_run_copy, tiny_job, reference_run, tmp_path
):
    def publish_run(force=False):
        promote_run(open_run(finished_run_copy), Location.from_path(tmp_path / "latest"), 0.5, 0.15, force)

    publish_run()
    published_files = read_top_level_files(tmp_path / "latest")
    jarua.align(tiny_job, finished_run_copy, settings={"output.min_probability": 1})

    with pytest.raises(Refusal, match="held back"):
        publish_run()

    assert read_top_level_files(tmp_path / "latest") == published_files
    assert read_result_rows(open_run(tmp_path / "latest").publish_output.directory.uri) == read_result_rows(
        reference_run
    )
    assert jarua.Result(tmp_path / "latest").matches.equals(jarua.Result(reference_run).matches)
    publish_run(force=True)
    assert (
        read_result_rows(tmp_path / "latest") == read_result_rows(finished_run_copy) != read_result_rows(reference_run)
    )


def test_a_run_directory_is_rejected_as_the_destination(finished_run_copy, reference_run):
    with pytest.raises(Refusal, match="is a run directory"):
        promote_run(open_run(reference_run), Location.from_path(finished_run_copy), 0.5, 0.15, force=True)


def create_finished_run(directory, day):
    """Create a finished run in `directory/day` that started on `day`, and whose only result file contains `day`."""
    publish_directory = Location.from_path(directory) / day / "work/publish"
    (publish_directory / "attempt/matches.csv").write_bytes(day.encode())
    (publish_directory / "done.json").write_json({"attempt": "attempt", "summary": {}, "seconds": 0})
    run_fields = {"format_version": 1, "settings": {}, "last_round": 0, "steps": {"publish": {"folder": "publish"}}}
    return FinishedRun.from_manifest(
        Location.from_path(directory) / day, build_manifest(10, 5, started=day) | run_fields
    )


@pytest.mark.parametrize("stalled_run", ["older", "newer"])
def test_on_s3_the_newer_of_two_concurrent_promotions_wins_wherever_one_stalls(
    bucket, tmp_path, monkeypatch, stalled_run
):
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    runs = [create_finished_run(tmp_path, day) for day in ("2020-01-02", "2020-01-03")]
    slow_run, fast_run = runs if stalled_run == "older" else runs[::-1]

    def publish_run(run, destination):
        try:
            promote_run(run, destination, 0.5, 0.15, force=False)
        except Refusal as error:
            assert run is runs[0] and "it began before" in str(error)

    for owner, name in [(Lease, "acquire"), (Lease, "replace_results"), (Location, "write_json"), (Location, "move")]:
        destination, original_method = Location.from_path(bucket) / name, getattr(owner, name)
        publish_run(create_finished_run(tmp_path, "2020-01-01"), destination)

        def publish_fast_run_first(
            *arguments, owner=owner, name=name, original_method=original_method, destination=destination, **options
        ):
            setattr(owner, name, original_method)
            publish_run(fast_run, destination)
            return original_method(*arguments, **options)

        monkeypatch.setattr(owner, name, publish_fast_run_first)
        publish_run(slow_run, destination)

        assert getattr(owner, name) is not publish_fast_run_first
        assert (read_manifest(destination)["started"], (destination / "matches.csv").read_bytes()) == (
            "2020-01-03",
            b"2020-01-03",
        )


def test_a_run_is_promoted_from_a_read_only_directory_with_a_warning(tmp_path, monkeypatch, caplog):
    run, open_write = create_finished_run(tmp_path, "2020-01-01"), Location.open_write

    def open_write_or_fail(location):  # permission bits do not restrict the root user
        if location.uri.startswith(run.root.uri):
            raise OSError(errno.EROFS, "Read-only file system")
        return open_write(location)

    monkeypatch.setattr(Location, "open_write", open_write_or_fail)

    promote_run(run, Location.from_path(tmp_path / "latest"), 0.5, 0.15, force=False)

    assert (tmp_path / "latest/matches.csv").read_text() == "2020-01-01"
    (record,) = caplog.records
    assert record.levelname == "WARNING" and "cannot be written to" in record.getMessage()
