"""Helpers that drive the HTML report in a browser."""

import csv
from contextlib import contextmanager

LAPTOP_SCREEN = {"viewport": {"width": 1280, "height": 720}}
PHONE_SCREEN = {"viewport": {"width": 390, "height": 664}, "has_touch": True, "is_mobile": True}


@contextmanager
def open_report_page(browser, directory, screen=LAPTOP_SCREEN):
    """Yield the report in `directory`. On exit, assert that it caused no error, dialog or request for another URL."""
    url, errors = (directory / "report.html").as_uri(), []
    with browser.new_context(**screen) as context:
        page = context.new_page()
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("dialog", lambda dialog: (errors.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url == url or errors.append(request.url))
        page.goto(url)
        page.wait_for_selector("#pair-detail > *")
        yield page
    assert errors == []


def press_keys(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def download_verdict_rows(page, file):
    """Click the save button, store the download at `file`, and return its CSV rows."""
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(file)
    return parse_csv_rows(file.read_bytes())


def parse_csv_rows(content):
    return [tuple(row) for row in csv.reader(content.decode().splitlines(keepends=True))]


def get_pair_ids(pair):
    return pair["source_id"], pair["target_id"]


def read_stored_verdicts(page):
    """Return the verdicts in `localStorage`, as {(source id, target id): verdict}."""
    return {
        get_pair_ids(label): label["verdict"] for label in page.evaluate("Object.values(localStorage).map(JSON.parse)")
    }


def get_displayed_pair_ids(page):
    """Return the source and target ids of the pair under review."""
    return tuple(page.locator("#judging-body .profiles tr").nth(1).locator("td").all_inner_texts())
