"""Tests of writing `report.html` and of the data that it embeds."""

import random

import pyarrow as pa
import pytest

import jarua
from jarua.report.builder import write_report
from jarua.runtime.lease import Lease
from jarua.runtime.opt_out_filter import OptOutFilter
from jarua.runtime.purge import purge_opted_out_users
from jarua.runtime.run_directory import open_run
from jarua.schemas.run_files import RESULT_FILES
from jarua.schemas.tables import NODES
from jarua.storage.location import Location
from tests.pages import read_page_data, rewrite_column
from tests.runs import JARUA_COMMAND, read_result_rows, run_command


def test_report_command_regenerates_an_identical_page(finished_run_copy, reference_run):
    expected = (finished_run_copy / "report.html").read_bytes().replace(bytes(reference_run), bytes(finished_run_copy))
    (finished_run_copy / "report.html").unlink()
    run_command(*JARUA_COMMAND, "report", finished_run_copy)
    assert (finished_run_copy / "report.html").read_bytes() == expected


def test_regenerated_report_stays_managed_and_an_edited_one_is_not_overwritten(finished_run_copy):
    rewrite_column(finished_run_copy, "clean", "texts", "raw", lambda row: "altered")
    write_report(finished_run_copy)
    assert '"altered"' in (finished_run_copy / "report.html").read_text()
    Lease(Location.from_path(finished_run_copy), "").reject_unmanaged_files(RESULT_FILES)

    (finished_run_copy / "report.html").write_text("my notes")
    with pytest.raises(jarua.Refusal, match="would be lost"):
        write_report(finished_run_copy)
    with pytest.raises(jarua.Refusal, match="no name for a page"):
        write_report(finished_run_copy, str(finished_run_copy / "matches.csv"))


def test_threshold_estimates_equal_the_published_metrics(reference_run):
    data, result = read_page_data(reference_run / "report.html"), jarua.Result(reference_run).manifest["result"]
    cuts = {cut["threshold"]: cut for cut in data["cuts"]}
    run_estimate = cuts[result["threshold"]]
    assert run_estimate["found"] == result["found"]
    assert [run_estimate["precision"], run_estimate["recall"]] == pytest.approx(
        [result["estimates"]["precision"], result["estimates"]["recall"]], abs=1e-4
    )
    assert cuts[0.9]["found"] == sum(
        row["origin"] == "found" and row["probability"] > 0.9 for row in read_result_rows(reference_run)
    )


def test_report_without_profiles_contains_no_profile_text(finished_run_copy, tiny_job, tmp_path):
    rewrite_column(finished_run_copy, "clean", "texts", "raw", lambda row: "a private matter")
    write_report(finished_run_copy, str(tmp_path / "full.html"))
    write_report(finished_run_copy, str(tmp_path / "shared.html"), profiles=False)
    jarua.align(tiny_job, finished_run_copy, settings={"output.report_profiles": False}, quiet=True)

    assert "a private matter" in (tmp_path / "full.html").read_text()
    assert "a private matter" not in (tmp_path / "shared.html").read_text()
    assert (finished_run_copy / "report.html").read_bytes() == (tmp_path / "shared.html").read_bytes()


def test_report_without_profiles_contains_no_location_or_input_path(finished_run_copy, tiny_job, tmp_path):
    clean = open_run(finished_run_copy).get_stage_output("clean")
    user_count = clean.summary["counts"]["users"]
    location_node = {
        "node": user_count,
        "side": "source",
        "id": "location:secret cove",
        "type": "location",
        "raw": "secret cove",
    }
    links = pa.table({"src": range(user_count), "dst": [user_count] * user_count})
    for name, rows in ("nodes", pa.Table.from_pylist([location_node], NODES)), ("links", links):
        (clean.directory / name).delete()
        (clean.directory / name).write_table(rows)

    write_report(finished_run_copy, str(tmp_path / "full.html"))
    write_report(finished_run_copy, str(tmp_path / "shared.html"), profiles=False)

    assert "secret cove" in (tmp_path / "full.html").read_text()
    shared_html = (tmp_path / "shared.html").read_text()
    assert "secret cove" not in shared_html and str(tiny_job.parent) not in shared_html


def test_report_of_a_purged_run_is_rejected(finished_run_copy):
    opt_out = OptOutFilter.from_ids({"source": {"leaver"}, "target": set()})
    purge_opted_out_users(Lease.acquire(Location.from_path(finished_run_copy)), opt_out)
    with pytest.raises(jarua.Refusal, match="was purged for an opt-out list"):
        write_report(finished_run_copy)


def test_report_stays_under_ten_megabytes_with_long_ids(finished_run_copy):
    rewrite_column(
        finished_run_copy, "clean", "users", "id", lambda row: random.Random(row["user"]).randbytes(4000).hex()
    )
    page = finished_run_copy / "report.html"
    write_report(finished_run_copy)
    assert 7e6 < page.stat().st_size < 10e6
    assert all(read_page_data(page)[section] for section in ("sample", "review", "audit", "index"))


def test_the_review_starts_with_a_suspect_anchor(finished_run_copy):
    anchor = next(row for row in read_result_rows(finished_run_copy) if row["origin"] == "anchor")
    for stage, name in ("match", "candidates"), ("resolve", "links"):
        first = iter([True])
        rewrite_column(
            finished_run_copy, stage, name, "suspect", lambda row, first=first: row["anchor"] and next(first, False)
        )
    write_report(finished_run_copy)
    suspect, *others = read_page_data(finished_run_copy / "report.html")["review"]
    assert (suspect["source_id"], suspect["status"]) == (anchor["source_id"], "suspect")
    assert others and not any(pair["anchored"] for pair in others)
