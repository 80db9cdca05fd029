"""Normalize text in any script to the three forms that later stages compare: `text`, `latin` and `words`."""

import re
import unicodedata
from collections.abc import Callable, Container, Iterable, Iterator
from functools import cache, lru_cache

import pyarrow as pa
import regex
from anyascii import anyascii

_ASCII_WORD = re.compile(r"[a-z0-9]+")
_WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{M}\p{N}]*")
_HAN = regex.compile(r"(\p{Han}+)")
_INVISIBLE = regex.compile(r"[\p{Cf}\p{Variation_Selector}]")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_EMOJI = regex.compile(r"[\p{Extended_Pictographic}\p{Regional_Indicator}\p{Emoji_Modifier}\p{So}\u20e3]")
_SURNAME_READINGS = {
    "曾": "zeng", "单": "shan", "解": "xie", "仇": "qiu", "区": "ou", "查": "zha", "朴": "piao", "乐": "yue",
    "覃": "qin", "翟": "zhai", "缪": "miao", "盖": "ge", "种": "chong", "召": "shao", "隗": "kui", "薄": "bo",
    "尉迟": "yu chi", "万俟": "mo qi", "长孙": "zhang sun", "单于": "chan yu", "澹台": "tan tai",
}  # fmt: skip
"""The pinyin of family names whose characters have a different reading in ordinary words."""


def normalize_text(raw: str) -> tuple[str, str, list[str]]:
    """Return the case-folded NFKC form of `raw` (Chinese is simplified), its ASCII transliteration, and its words."""
    if raw.isascii():
        text = _normalize_whitespace(raw.lower())
        return text, text, _ASCII_WORD.findall(text)
    folded = unicodedata.normalize("NFKC", _INVISIBLE.sub("", raw.replace("\u200b", " "))).casefold()
    text = _normalize_whitespace(unicodedata.normalize("NFKC", folded))
    if not _HAN.search(text):
        return text, _transliterate_to_ascii(text), _WORD.findall(text)
    import rjieba

    text = _load_simplified_chinese_converter()(text)
    parts = _HAN.split(text)  # runs of Han characters are at the odd indices
    words = [
        word for index, part in enumerate(parts) for word in (rjieba.cut(part) if index % 2 else _WORD.findall(part))
    ]
    is_short = sum(map(len, parts[1::2])) <= 4
    romanized_parts = (
        _convert_to_pinyin(part, may_be_name=is_short and index == 1) if index % 2 else part
        for index, part in enumerate(parts)
    )
    return text, _transliterate_to_ascii(" ".join(romanized_parts)), words


def add_normalized_columns(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Append the columns `text`, `latin` and `words`. Each distinct value of `raw` in a batch is normalized once."""
    column_types = {"text": pa.string(), "latin": pa.string(), "words": pa.list_(pa.string())}
    for batch in batches:
        encoded = batch["raw"].dictionary_encode()
        normalized = [normalize_text(raw) for raw in encoded.dictionary.to_pylist()]
        for index, (name, dtype) in enumerate(column_types.items()):
            batch = batch.append_column(name, pa.array([row[index] for row in normalized], dtype).take(encoded.indices))
        yield batch


def _normalize_whitespace(text: str) -> str:
    """Replace each run of whitespace and control characters with one space, and strip both ends."""
    return " ".join((text if text.isprintable() else _CONTROL.sub(" ", text)).split())


def _transliterate_to_ascii(text: str) -> str:
    """Return `text` in lower-case ASCII, without emojis."""
    return _normalize_whitespace((text if text.isascii() else anyascii(_EMOJI.sub(" ", text))).lower())


@cache
def _load_simplified_chinese_converter() -> Callable[[str], str]:
    import opencc

    return opencc.OpenCC("t2s").convert


@cache
def _load_pinyin_converter() -> tuple[Container[str], Callable[[str], list[str]], Callable[[str], list[str]]]:
    """Return pypinyin's phrase dictionary and the two stages of its `lazy_pinyin`: segmentation and conversion.

    Conversion is slow, so it is cached for each word.
    """
    from pypinyin import Style
    from pypinyin.constants import PHRASES_DICT
    from pypinyin.converter import DefaultConverter
    from pypinyin.core import Pinyin

    @lru_cache(maxsize=2**17)
    def convert_word(word: str) -> list[str]:
        readings = DefaultConverter().convert(word, Style.NORMAL, heteronym=False, errors="default", strict=True)
        return [syllable for reading in readings for syllable in reading]

    return PHRASES_DICT, Pinyin().seg, convert_word


def _convert_to_pinyin(han: str, may_be_name: bool) -> str:
    """Return the space-separated pinyin of `han`. With `may_be_name`, apply `_SURNAME_READINGS` to its start."""
    phrases, segment_words, convert_word = _load_pinyin_converter()
    syllables = [syllable for word in segment_words(han) for syllable in convert_word(word)]
    if may_be_name and len(han) > 1:
        if han[:2] in _SURNAME_READINGS:
            syllables[:2] = [_SURNAME_READINGS[han[:2]]]
        elif han[0] in _SURNAME_READINGS and han[:2] not in phrases and han not in phrases:
            syllables[0] = _SURNAME_READINGS[han[0]]
    return " ".join(syllables)
