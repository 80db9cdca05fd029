"""Extracts the text from HTML fragments."""

import re
from html.parser import HTMLParser


class _HtmlTextExtractor(HTMLParser):
    """Collects text in `parts`. Inline tags are dropped, since they may split a URL; other tags become spaces."""

    INLINE_TAGS = frozenset(
        {"a", "span", "b", "i", "u", "s", "em", "strong", "code", "small", "sub", "sup", "wbr", "font"}
    )

    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []

    def handle_starttag(self, tag: str, attrs: object = None) -> None:
        self.parts.append("" if tag in self.INLINE_TAGS else " ")

    handle_endtag = handle_starttag

    def handle_data(self, data: str) -> None:
        if not self.cdata_elem:
            self.parts.append(data)


def strip_html(html: str) -> str:
    """Return the text of `html` without tags, scripts and styles, with whitespace collapsed."""
    extractor = _HtmlTextExtractor()
    extractor.feed(html.replace("<![", "&lt;![") + " ")  # `HTMLParser` asserts on an unknown marked section
    extractor.close()
    return re.sub(r"\s+", " ", "".join(extractor.parts))
