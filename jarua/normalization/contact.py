"""Normalizes email addresses, phone numbers and URLs."""

import re
from contextlib import suppress

EMAIL_PATTERN = r"^(?:mailto:|[^<>@]*<)?([^@\s<>]+)@([^@\s<>]+\.[^@\s<>]+)>?$"
PHONE_PATTERN = r"^(?:tel:)?[(+\s]*(?:\d[\s().\-/]*){7,17}(?:\D{1,12}\d+)?$"
FULL_URL_PATTERN = r"^(?i:https?://|www\.)\S+(?: .*)?$"
URL_PATTERN = r"^(?i:https?://)?(?:[^\s./@]+\.)+[^\s./\d@]{2,}(?:[/:?#]\S*)?(?: .*)?$"
MAX_EMAIL_LENGTH, MAX_URL_LENGTH = 320, 2000
PHONE_SUFFIX_LENGTH = 9
"""The count of trailing digits that are equal with and without the country code, which most numbers omit."""
_SIMPLE_URL_PATTERN = re.compile(r"(?:https?://)?[A-Za-z0-9_./@~-]+")
_TRACKING_PARAMETER_PATTERN = re.compile(r"(?:utm_\w+|fbclid|gclid|igshid|ref)=")


def normalize_email(value: str) -> str | None:
    """Return `value` case-folded and without the local part's dots and +tag, which most providers ignore.

    Return None if it is not an email address.
    """
    if len(value) > MAX_EMAIL_LENGTH or not (match := re.match(EMAIL_PATTERN, value.casefold())):
        return None
    mailbox = match[1].partition("+")[0].replace(".", "") or match[1]
    return f"{mailbox}@{match[2].replace('googlemail.', 'gmail.')}"


def normalize_phone(value: str) -> str | None:
    """Return the last `PHONE_SUFFIX_LENGTH` digits of the national number in `value`, or None if it is invalid."""
    import phonenumbers

    try:
        # 00 is the most common international prefix. Any region that uses it can parse a national number.
        digits = str(phonenumbers.parse(value, "DE").national_number)
    except phonenumbers.NumberParseException:
        return None
    return digits[-PHONE_SUFFIX_LENGTH:] if len(digits) > 5 else None


def normalize_urls(value: str) -> str | None:
    """Normalize each URL in `value` and case-fold its other words. Return None if it contains no URL."""
    words = value.split()
    url_matches = [len(word) <= MAX_URL_LENGTH and re.match(URL_PATTERN, word) for word in words]
    normalized = (
        _normalize_url(word) if is_url else word.casefold() for word, is_url in zip(words, url_matches, strict=True)
    )
    return " ".join(normalized) if any(url_matches) else None


def _normalize_url(url: str) -> str:
    """Return `url` case-folded, without scheme, `www.` or `m.`, trailing slash, fragment and tracking parameters."""
    if not _SIMPLE_URL_PATTERN.fullmatch(url):  # percent-encoding, ports and internationalized domain names
        from url_normalize import url_normalize

        with suppress(ValueError):
            url = url_normalize(url) or url
    host_and_path, _, query = re.sub(r"^(?:\w+://)?(?:www\.|m\.)?|#(?![/!]).*", "", url.casefold()).partition("?")
    filtered_query = "&".join(
        parameter for parameter in query.split("&") if not _TRACKING_PARAMETER_PATTERN.match(parameter)
    )
    return host_and_path.rstrip("/") + (filtered_query and f"?{filtered_query}")
