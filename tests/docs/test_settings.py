from scripts.settings_page import PAGE_PATH, render_page


def test_the_settings_page_is_current():
    assert PAGE_PATH.read_text(encoding="utf-8") == render_page(), "Run: python scripts/settings_page.py"
