"""Test the report in Debian's Firefox through Marionette, because Playwright requires a patched Firefox build."""

import shutil

import pytest

from tests.browser import get_pair_ids, parse_csv_rows
from tests.pages import read_page_data


@pytest.mark.slow
def test_verdicts_persist_and_download_as_csv_from_a_file_url(reference_run, tmp_path):
    driver = pytest.importorskip("marionette_driver")
    if not (firefox := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("needs firefox on PATH")
    data = read_page_data(reference_run / "report.html")
    (first, second), file = map(get_pair_ids, data["review"][:2]), tmp_path / f"review-{data['key']}.csv"
    prefs = {"browser.download.folderList": 2, "browser.download.dir": str(tmp_path)}
    browser = driver.marionette.Marionette(bin=firefox, headless=True, prefs=prefs, gecko_log=str(tmp_path), port=0)
    try:
        browser.start_session()
        browser.timeout.implicit = 30
        browser.navigate((reference_run / "report.html").as_uri())
        browser.find_element("css selector", "#pair-detail > *")
        browser.find_element("id", "start-review").click()
        browser.find_element("id", "judging-body").send_keys("ds")
        browser.refresh()
        for button in "start-review", "save":
            browser.find_element("id", button).click()
        driver.Wait(browser, timeout=30).until(lambda _: file.exists() and file.stat().st_size)
    finally:
        browser.cleanup()
    assert set(parse_csv_rows(file.read_bytes())[1:]) == {(*first, "different", ""), (*second, "same", "")}
