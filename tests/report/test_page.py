"""Tests of the report's metrics, charts and search, in headless Chromium."""

import re

import pyarrow as pa
import pytest

import jarua
from jarua.report import search_index
from jarua.report.builder import SAMPLE_SIZES, write_report
from jarua.runtime.run_directory import open_run
from jarua.storage.csv_escape import to_csv
from jarua.synthetic.multi_network import generate_multi_network
from tests.browser import (
    LAPTOP_SCREEN,
    PHONE_SCREEN,
    download_verdict_rows,
    get_displayed_pair_ids,
    get_pair_ids,
    open_report_page,
    parse_csv_rows,
    press_keys,
)
from tests.pages import INJECTION_TEXT, read_page_data, rewrite_column
from tests.runs import read_result_rows

on_each_screen = pytest.mark.parametrize("screen", [LAPTOP_SCREEN, PHONE_SCREEN], ids=["laptop", "phone"])


def search_first_result(page, query):
    """Search for `query`, and return the text of the first result and of the detail panel."""
    page.fill("#search", query)
    return page.locator("#pair-list button").first.inner_text(), page.inner_text("#pair-detail")


@on_each_screen
def test_threshold_slider_rounds_precision_down(browser, reference_run, screen):
    predicted = [row for row in read_result_rows(reference_run) if row["origin"] == "found"]
    cuts = read_page_data(reference_run / "report.html")["cuts"]
    with open_report_page(browser, reference_run, screen) as page:
        assert page.locator(".chart:has(.trace)").count() == 4
        assert page.evaluate("document.documentElement.scrollWidth") == screen["viewport"]["width"]
        assert page.inner_text("#cut-found") == str(len(predicted))
        for index in 20, 70, 90, 99:
            page.fill("#cut", str(index))
            displayed = float(re.fullmatch(r"(\d+\.\d)%", page.inner_text("#cut-precision"))[1]) / 100
            assert 0 <= cuts[index]["precision"] - displayed + 1e-9 < 0.001
            assert f"output.target_precision={min(displayed, 0.999):g}" in page.inner_text("#cut-advice")
        assert page.inner_text("#cut-found") == str(sum(row["probability"] > 0.99 for row in predicted))
        assert "output.min_probability=0.99" in page.inner_text("#cut-advice")


@on_each_screen
def test_search_finds_any_account_by_id_or_name(browser, finished_run_copy, tiny_job, monkeypatch, screen):
    monkeypatch.setitem(SAMPLE_SIZES, "found", 1)
    write_report(finished_run_copy)
    result, match = (
        jarua.Result(finished_run_copy),
        [row for row in read_result_rows(finished_run_copy) if row["origin"] == "found"][9],
    )
    unmatched_explanation = result.explain(min(set(result.candidates.source_id) - set(result.matches.source_id)))
    names = {row["id"]: row["name"] for row in read_result_rows(tiny_job.parent / "target", "profiles")}
    with open_report_page(browser, finished_run_copy, screen) as page:
        for query in match["source_id"].upper(), match["target_id"]:
            _, detail = search_first_result(page, query)
            assert all(
                fragment in detail
                for fragment in (*get_pair_ids(match), "Probability", "Matched: ", "Source", "Target")
            )
        _, detail = search_first_result(page, unmatched_explanation["source_id"])
        assert unmatched_explanation["target_id"] in detail and unmatched_explanation["reason"] in detail
        name = next(name for name in map(names.get, result.matches.target_id) if name and len(name.split()[0]) > 5)
        assert f"name: {name}" in search_first_result(page, name.lower())[0]
        assert "nearly name: " in search_first_result(page, name[:2] + "q" + name[3:])[0]
        page.fill("#search", "no such words")
        assert "No account has" in page.inner_text("#pair-detail")


def test_search_prefers_a_name_match_to_a_substring_match(browser, finished_run_copy):
    anchor = next(row for row in read_result_rows(finished_run_copy) if row["origin"] == "anchor")
    users = (open_run(finished_run_copy).get_stage_output("clean").directory / "users").read_table().to_pylist()
    user = next(row["user"] for row in users if row["id"] == anchor["source_id"])
    rewrite_column(
        finished_run_copy, "clean", "texts", "raw", lambda row: "Ting Wu" if row["user"] == user else "knitting wurst"
    )
    write_report(finished_run_copy)
    with open_report_page(browser, finished_run_copy) as page:
        hit, detail = search_first_result(page, "Ting Wu")
        assert "name: Ting Wu" in hit and anchor["source_id"] in detail
        assert page.locator("#pair-list button").count() == 1


def test_run_without_a_search_index_shows_the_explain_command(browser, finished_run_copy, monkeypatch):
    monkeypatch.setattr(search_index, "MAX_ACCOUNTS", 10)
    write_report(finished_run_copy)
    with open_report_page(browser, finished_run_copy) as page:
        assert "too large" in page.inner_text("#pairs")
        page.fill("#search", "O'Neill Q")
        assert page.inner_text("#pair-detail code") == rf"jarua explain {finished_run_copy} -- 'O'\''Neill Q'"


def test_input_text_is_escaped_in_the_page_and_the_downloaded_csv(browser, finished_run_copy, tmp_path):
    id_prefixes = ["=", "'+", " @", "\t", "-", "'", "\u3000=", '",\n<img src=x>']
    rewrite_column(finished_run_copy, "clean", "texts", "raw", lambda row: INJECTION_TEXT)
    rewrite_column(
        finished_run_copy, "clean", "users", "id", lambda row: id_prefixes[row["user"] % len(id_prefixes)] + row["id"]
    )
    for marker in (finished_run_copy / "work").glob("*/done.json"):
        marker.write_text(marker.read_text().replace('"group": "name"', '"group": "<a href=x>name</a>"'))
    write_report(finished_run_copy)
    with open_report_page(browser, finished_run_copy) as page:
        assert INJECTION_TEXT in page.locator("#pair-detail td").all_inner_texts()
        assert "name: <script>alert(1)</script>" in search_first_result(page, "alert")[0]
        page.click("#start-review")
        assert INJECTION_TEXT in page.locator("#judging-body td").all_inner_texts()
        assert "<a href=x>name</a>" in page.locator("#evidence-chart .ytick").all_text_contents()
        press_keys(page, *"d" * 30)
        page.click("#list")
        assert page.locator("main :is(script, img), .chart a").count() == 0
        saved_rows = download_verdict_rows(page, tmp_path / "marks.csv")
    review_pairs = read_page_data(finished_run_copy / "report.html")["review"][:30]
    columns = {name: [pair[name] for pair in review_pairs] for name in ("source_id", "target_id")}
    expected = parse_csv_rows(to_csv(pa.table(columns | {"verdict": ["different"] * 30})))
    assert sorted(row[:3] for row in saved_rows) == sorted(expected)


def test_paper_preset_is_reported_without_probabilities(browser, finished_run_copy, tiny_job):
    result = jarua.align(tiny_job, finished_run_copy, preset="paper", quiet=True)
    review_pair = read_page_data(finished_run_copy / "report.html")["review"][0]
    with open_report_page(browser, finished_run_copy) as page:
        assert "gives no probabilities" in page.inner_text("#result")
        page.click("#start-review")
        assert get_displayed_pair_ids(page) == get_pair_ids(review_pair)
    pair = result.explain(*get_pair_ids(review_pair))
    assert (pair["probability"], pair["contributions"]) == (None, [])
    assert pair["status"] in ("found", "taken", "not mutual") and pair["score"] <= 0


def test_run_without_a_fitted_model_is_reported(browser, tmp_path):
    job = {
        network: {"profiles": pa.table({"id": ["1", "2"], "name": ["ana", "bo"]})} for network in ("source", "target")
    }
    result = jarua.align(job, tmp_path, settings={"encoder": "none"}, quiet=True)
    assert "linear" not in open_run(tmp_path).get_stage_output("match").summary
    with open_report_page(browser, tmp_path) as page:
        assert "learnt no model" in page.inner_text("#result")
        page.click("#start-review")
        assert "No model" in page.inner_text("#judging-body")
    assert result.explain(1).items() >= {"target_id": "1", "status": "unlearnt", "matched": False}.items()


def test_multi_network_report_shows_people_and_its_verdicts_apply_to_a_rerun(browser, tmp_path):
    data_directory, run_directory = (
        generate_multi_network(tmp_path / "data", 200, duplicate_fraction=0),
        tmp_path / "run",
    )
    result = jarua.align(data_directory, run_directory, quiet=True)
    match = result.matches.query("origin == 'found'").iloc[-1]
    with open_report_page(browser, run_directory, PHONE_SCREEN) as page:
        assert f"{result.people.person_id.nunique()} people hold 600 accounts" in page.inner_text("h1")
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE_SCREEN["viewport"]["width"]
        assert match.target_id in search_first_result(page, match.target_id.split(":")[1])[1]
        page.click("#start-review")
        reviewed_ids = get_displayed_pair_ids(page)
        press_keys(page, "s")
        download_verdict_rows(page, data_directory / "review.csv")
    assert (
        jarua.align(data_directory, run_directory, previous=run_directory, quiet=True).explain(*reviewed_ids)["status"]
        == "anchor"
    )
    assert list(map(get_pair_ids, read_page_data(run_directory / "report.html")["verdicts"])) == [reviewed_ids]
