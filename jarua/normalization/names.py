"""Romanises Korean and Japanese personal names in their customary Latin form."""

import re
from functools import cache
from typing import Any

from anyascii import anyascii

NAME_PATTERN = r"^(?:[\pL\pM'’.\-]+[\s,・]*){1,5}$"
_KOREAN_NAME_PATTERN = re.compile(r"(남궁|황보|제갈|선우|독고|[가-힣])\s?([가-힣]{1,2})")
_JAPANESE_NAME_PATTERN = re.compile(r"(?=.*[一-鿿])[々ぁ-ヿ一-鿿\s]{2,10}")
_KOREAN_FAMILY_NAMES = {"김": "kim", "이": "lee", "박": "park", "최": "choi", "임": "lim", "노": "roh", "신": "shin"}
"""The family names whose customary romanisation differs greatly from the official one."""


def romanise_name(value: str) -> str:
    """Romanise `value` as a Korean name (two words) or, if it has kanji, a Japanese name. Otherwise return ""."""
    if value.isascii():
        return ""
    if match := _KOREAN_NAME_PATTERN.fullmatch(value):
        return f"{_KOREAN_FAMILY_NAMES.get(match[1]) or anyascii(match[1])} {anyascii(match[2])}".lower()
    if _JAPANESE_NAME_PATTERN.fullmatch(value) and "?" not in (romanised := _load_japanese_romaniser().romaji(value)):
        return str(romanised).lower()
    return ""


@cache
def _load_japanese_romaniser() -> Any:
    from cutlet import Cutlet

    return Cutlet(use_foreign_spelling=False)
