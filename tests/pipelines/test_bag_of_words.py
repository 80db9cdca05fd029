"""Tests of the subword and word bags against reference counts."""

import random
from collections import Counter

import pytest

from jarua.pipelines.bag_of_words import build_subword_vocabulary, count_subwords, count_words
from tests.frames import INT64, STRING, STRING_LIST, collect_sorted_rows, make_frame

TEXTS = {"user": INT64, "latin": STRING, "words": STRING_LIST}


def generate_texts(seed):
    rng = random.Random(seed)
    latins = ["".join(rng.choices("aab~c1_ ", k=rng.randrange(9))) for _ in range(150)]
    return [(rng.randrange(60), latin, latin.split()) for latin in latins]


def build_expected_rows(bags, vocabulary, level):
    token = {text: index for index, text in enumerate(sorted(vocabulary))}
    return sorted((user, level, token[text], count) for (user, text), count in bags.items() if text in token)


def test_a_frequent_merge_joins_the_characters(engine):
    texts = make_frame(engine, [(0, "a b", []), (0, "a", []), (1, "abc", []), (2, "", [])], **TEXTS)

    vocabulary = build_subword_vocabulary(texts, min_count=2)

    a, ab, b, c = range(len(vocabulary))
    bags = collect_sorted_rows(count_subwords(texts, vocabulary), "user", "token", "count")
    assert bags == [(0, a, 2), (0, ab, 1), (0, b, 1), (1, a, 1), (1, ab, 1), (1, b, 1), (1, c, 1)]


@pytest.mark.parametrize(("seed", "partitions"), [(0, 1), (1, 3)])
def test_subword_bags_match_reference_counts(engine, seed, partitions):
    rows = generate_texts(seed)
    grams = [
        (user, word[start : start + size])
        for user, _, words in rows
        for word in ["".join(words)]
        for size in (1, 2, 3)
        for start in range(len(word) - size + 1)
    ]
    vocabulary = [gram for gram, count in Counter(gram for _, gram in grams).items() if count >= 4 or len(gram) == 1]
    texts = make_frame(engine, rows, partitions, **TEXTS)

    bags = count_subwords(texts, build_subword_vocabulary(texts, min_count=4))

    assert collect_sorted_rows(bags) == build_expected_rows(Counter(grams), vocabulary, "subword")


@pytest.mark.parametrize(("seed", "partitions"), [(0, 1), (1, 3)])
def test_word_bags_match_reference_counts(engine, seed, partitions):
    rows = generate_texts(seed)
    counts = Counter((user, word) for user, _, words in rows for word in words)
    profiles = Counter(word for _, word in counts)
    assert min(profiles.values()) < 2 and max(profiles.values()) > 6

    bags, size = count_words(make_frame(engine, rows, partitions, **TEXTS), min_profiles=2, max_profiles=6)

    vocabulary = [word for word in profiles if 2 <= profiles[word] <= 6]
    assert (collect_sorted_rows(bags), size) == (build_expected_rows(counts, vocabulary, "word"), len(vocabulary))
