"""Tests of text normalization and transliteration."""

import subprocess
import sys

import pytest
from anyascii import anyascii
from hypothesis import given, settings
from hypothesis import strategies as st
from pypinyin import lazy_pinyin

from jarua.pipelines.text_normalization import normalize_text


@pytest.mark.parametrize(
    ("raw", "text", "latin", "words"),
    [
        ("  Ilva_Q\t42\n", "ilva_q 42", "ilva_q 42", ["ilva", "q", "42"]),
        ("ＩＬＶＡ\u3000Straße", "ilva strasse", "ilva strasse", ["ilva", "strasse"]),
        ("𝐈𝐥𝐯𝐚 Jose\u0301 🌿", "ilva josé 🌿", "ilva jose", ["ilva", "josé"]),
        ("Иван Петров", "иван петров", "ivan petrov", ["иван", "петров"]),
        ("हिन्दी भाषा", "हिन्दी भाषा", "hindi bhasa", ["हिन्दी", "भाषा"]),
        ("張偉", "张伟", "zhang wei", ["张伟"]),
        ("我喜欢地图GIS", "我喜欢地图gis", "wo xi huan di tu gis", ["我", "喜欢", "地图", "gis"]),
    ],
)
def test_every_script_keeps_its_text(raw, text, latin, words):
    assert normalize_text(raw) == (text, latin, words)


@pytest.mark.parametrize(
    ("raw", "latin"),
    [("曾小明", "zeng xiao ming"), ("單田", "shan tian"), ("尉迟明", "yu chi ming"), ("曾经", "ceng jing"),
     ("单身", "dan shen"), ("区块链工程师", "qu kuai lian gong cheng shi")],
)  # fmt: skip
def test_surname_readings_apply_to_names_but_not_to_words(raw, latin):
    assert normalize_text(raw)[1] == latin


@settings(derandomize=True, deadline=None)
@given(st.text("重庆长大银行走音乐快了不一个地图〇𠀀々", min_size=5, max_size=12))
def test_chinese_transliteration_matches_pypinyin(raw):
    text, latin, _ = normalize_text(raw)

    assert latin == normalize_text(anyascii(" ".join(lazy_pinyin(text))))[1]


@settings(derandomize=True, deadline=None)
@given(st.text(max_size=20))
def test_latin_is_lower_case_ascii_with_single_spaces(raw):
    _, latin, words = normalize_text(raw)

    assert latin.isascii()
    assert latin == " ".join(latin.lower().split())
    assert all(word.strip() for word in words)


def test_chinese_libraries_load_only_for_chinese():
    code = (
        "import sys, jarua.pipelines.text_normalization as n; n.normalize_text('é'); "
        "print({'pypinyin', 'rjieba'} & {*sys.modules})"
    )

    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
