"""Tests of the granularity factor and the choice of token level."""

import pytest
import wordfreq

from jarua.pipelines.granularity import choose_level, compute_granularity_factors, sample_values, split_basic_tokens
from tests.frames import INT64, STRING, collect_sorted_rows, make_frame

TITLE = "A hierarchical three way interconnect architecture for hexagonal processors"


def test_factors_match_table_1_of_the_paper():
    samples = ["♣Joshi♣", "Joshi0001", "University of Florida", TITLE]

    factors = compute_granularity_factors({text: [text] for text in samples})

    assert [list(split_basic_tokens(text)) for text in samples[:2]] == [["♣", "joshi", "♣"], ["joshi", "0001"]]
    assert list(factors.values()) == [1 / 3, 0.5, 1, 1]


def test_a_factor_must_exceed_the_threshold():
    assert [choose_level(factor, 0.8) for factor in (0.5, 0.8, 0.81)] == ["subword", "subword", "word"]


@pytest.mark.parametrize(
    "prose",
    [
        "我喜欢在北京的大学里学习历史",
        "люблю читать книги и гулять",
        "escribo sobre montañas y viajes",
        "मुझे किताबें पसंद हैं",
    ],
)
def test_prose_has_granularity_factor_1_in_any_script(prose):
    assert compute_granularity_factors({"bio": [prose]}) == {"bio": 1}


def test_the_factor_is_computed_over_all_values_and_is_0_for_an_empty_sample():
    assert compute_granularity_factors({"a": ["quiet river", "xqzzv_77"], "b": []}) == {"a": 2 / 5, "b": 0}


def test_only_the_word_lists_that_the_text_needs_are_read(monkeypatch):
    opened, read = [], wordfreq.read_cBpack
    monkeypatch.setattr(wordfreq, "read_cBpack", lambda path: opened.append(path) or read(path))

    compute_granularity_factors({"bio": ["plain words 42"]})

    assert opened == [wordfreq.available_languages()["en"]]


def test_the_sample_follows_the_seed_and_not_the_row_order(engine):
    rows = [(user, "name", f"n{user}") for user in range(200)] + [(3, "bio", "b")]

    def collect_sample(rows, partitions, seed):
        texts = make_frame(engine, rows, partitions, user=INT64, attribute=STRING, text=STRING)
        return collect_sorted_rows(sample_values(texts, 10, seed))

    first = collect_sample(rows, 1, seed=0)
    assert [name for name, _ in first] == ["bio"] + ["name"] * 10
    assert first == collect_sample(rows[::-1], 3, seed=0) != collect_sample(rows, 1, seed=1)
