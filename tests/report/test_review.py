"""Tests of labelling pairs in the report, in headless Chromium."""

import json

import pytest

import jarua
from jarua.report.builder import write_report
from tests.browser import (
    LAPTOP_SCREEN,
    PHONE_SCREEN,
    download_verdict_rows,
    get_displayed_pair_ids,
    get_pair_ids,
    open_report_page,
    press_keys,
    read_stored_verdicts,
)
from tests.pages import read_page_data

PAUSE_MS = 600
"""Exceeds the double-click interval, so that consecutive clicks count separately."""


@pytest.fixture(params=[LAPTOP_SCREEN, PHONE_SCREEN], ids=["laptop", "phone"])
def screen(request):
    return request.param


def read_review_pairs(directory):
    """Return the (source id, target id) pairs in the review queue of the report in `directory`."""
    return list(map(get_pair_ids, read_page_data(directory / "report.html")["review"]))


def tap_verdict(page, screen, verdict, click_count=1):
    """Wait `PAUSE_MS`, then click or tap (according to `screen`) the `verdict` button `click_count` times."""
    page.wait_for_timeout(PAUSE_MS)
    box = page.locator(f"[data-verdict={verdict}]").bounding_box()
    centre = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    if screen is LAPTOP_SCREEN:
        page.mouse.click(*centre, click_count=click_count)
    for _ in range(click_count * (screen is PHONE_SCREEN)):
        page.touchscreen.tap(*centre)


def test_each_click_or_key_press_on_a_visible_pair_stores_one_verdict(browser, reference_run, screen):
    first, second, third = read_review_pairs(reference_run)[:3]
    with open_report_page(browser, reference_run, screen) as page:
        press_keys(page, *"sdu")
        page.locator("#search").press_sequentially("sdu")
        page.fill("#cut", "70")
        assert read_stored_verdicts(page) == {}

        page.click("#start-review")
        tap_verdict(page, screen, "different", click_count=2)
        press_keys(page, "Space", "Enter")
        assert (read_stored_verdicts(page), get_displayed_pair_ids(page)) == ({first: "different"}, second)

        page.keyboard.down("u")
        page.keyboard.down("u")  # a second keydown simulates auto-repeat
        page.keyboard.up("u")
        page.dispatch_event("#judging-body", "keydown", {"key": "\N{CYRILLIC SMALL LETTER VE}", "code": "KeyD"})
        assert read_stored_verdicts(page) == {first: "different", second: "unsure", third: "different"}
        assert page.input_value("#search") == "sdu"

        press_keys(page, "Escape", "d")
        assert len(read_stored_verdicts(page)) == 3


def test_verdict_is_displayed_can_be_undone_and_can_be_edited_from_the_list(browser, reference_run, screen):
    pairs = read_review_pairs(reference_run)
    with open_report_page(browser, reference_run, screen) as page:
        page.click("#start-review")
        press_keys(page, *"d" * 21, "u")
        assert page.inner_text("#judging-status").startswith("Pair 22, ")
        assert ": unsure. 22 marked." in page.inner_text("#judging-status")
        page.wait_for_timeout(PAUSE_MS)
        page.dblclick("#undo")
        assert (get_displayed_pair_ids(page), len(read_stored_verdicts(page))) == (pairs[21], 21)

        page.click("#list")
        page.locator(".list button", has_text="different").nth(2).click()
        assert get_displayed_pair_ids(page) == pairs[2]
        tap_verdict(page, screen, "unsure")
        assert read_stored_verdicts(page)[pairs[2]] == "unsure"
        press_keys(page, "z")
        assert read_stored_verdicts(page) == dict.fromkeys(pairs[:21], "different")


def test_verdict_buttons_meet_the_minimum_size_and_stay_in_the_viewport(browser, reference_run, screen):
    with open_report_page(browser, reference_run, screen) as page:
        page.click("#start-review")
        page.locator("#judging-body").evaluate("body => body.scrollTo(0, 1e6)")
        for button in page.locator("#judging .toolbar button").all():
            box = button.bounding_box()
            assert min(box["width"], box["height"]) >= 44
            assert 0 <= box["y"] <= screen["viewport"]["height"] - box["height"]
        tap_verdict(page, screen, "different")
        assert 0 < page.locator("#judging-body .profiles").bounding_box()["y"] < screen["viewport"]["height"] / 2


def test_tabs_synchronize_verdicts_and_a_report_without_profiles_has_no_review_controls(
    browser, finished_run_copy, tmp_path, screen
):
    write_report(finished_run_copy, str(tmp_path / "shared.html"), profiles=False)
    with open_report_page(browser, finished_run_copy, screen) as page:
        second_tab = page.context.new_page()
        second_tab.goto(page.url)
        for tab in page, second_tab:
            tab.click("#start-review")
        press_keys(page, "d")
        press_keys(second_tab, "ArrowRight", "u")
        page.wait_for_function("document.querySelector('#judging-status').textContent.includes('2 marked')")
        assert {row[:2]: row[2] for row in download_verdict_rows(page, tmp_path / "marks.csv")[1:]} == dict(
            zip(read_review_pairs(finished_run_copy), ["different", "unsure"], strict=False)
        )
        second_tab.goto((tmp_path / "shared.html").as_uri())
        assert second_tab.locator("#judging, #start-review, #start-audit").count() == 0


def test_second_partner_for_an_account_is_rejected(browser, reference_run):
    pairs = read_review_pairs(reference_run)
    index = next(index for index in range(len(pairs) - 1) if set(pairs[index]) & set(pairs[index + 1]))
    with open_report_page(browser, reference_run) as page:
        page.click("#start-review")
        press_keys(page, *["ArrowRight"] * index, "s", "ArrowLeft", "s")
        assert "one partner at most" in page.inner_text("#judging-status")
        assert read_stored_verdicts(page) == {pairs[index]: "same"}
        press_keys(page, "ArrowLeft", "c", "ArrowRight", "s")
        assert read_stored_verdicts(page) == {pairs[index + 1]: "same"}


def test_verdicts_stored_by_the_first_release_are_migrated(browser, reference_run):
    (source, target), key = read_review_pairs(reference_run)[0], read_page_data(reference_run / "report.html")["key"]
    stored = json.dumps([{"source_id": source, "target_id": target, "verdict": "same"}])
    with open_report_page(browser, reference_run) as page:
        page.evaluate("([key, marks]) => localStorage.setItem(key, marks)", [f"jarua-review-{key}", stored])
        page.click("#start-review")
        assert read_stored_verdicts(page) == {(source, target): "same"}


def test_verdicts_persist_across_two_review_and_rerun_cycles(browser, job_copy, finished_run_copy, screen):
    """The laptop case uses a job file, and the phone case uses a data directory."""
    data_directory, job_text, verdicts = job_copy.parent, job_copy.read_text(), {}
    for _ in range(2):
        pairs = read_review_pairs(finished_run_copy)
        assert not verdicts.keys() & pairs
        with open_report_page(browser, finished_run_copy, screen) as page:
            page.click("#start-review")
            tap_verdict(page, screen, "different")
            press_keys(page, "s")
            page.reload()
            setting, file_name = page.locator("#review code").all_inner_texts()
            page.click("#start-review")
            download_verdict_rows(
                page, data_directory / (setting.removeprefix("review: ") if screen is LAPTOP_SCREEN else file_name)
            )
        verdicts |= {pairs[0]: {"rejected"}, pairs[1]: {"anchor", "suspect"}}
        job_copy.write_text(f"{job_text}{setting}\n") if screen is LAPTOP_SCREEN else job_copy.unlink(missing_ok=True)
        job = job_copy if screen is LAPTOP_SCREEN else data_directory
        result = jarua.align(
            job, finished_run_copy, settings={"encoder": "none"}, previous=finished_run_copy, quiet=True
        )
        assert all(result.explain(*pair)["status"] in statuses for pair, statuses in verdicts.items())
    assert "Since the earlier run" in (finished_run_copy / "report.html").read_text()
