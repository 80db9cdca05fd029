"""Tests of the Word2Vec node vectors and their whitening."""

import random

import numpy as np

from jarua.pipelines.word_vectors import build_sentences, compute_mean_word_vectors, whiten_vectors

SENTENCES = "node long, words array<string>"


def compute_vectors(spark, rows, partitions=1, seed=0):
    sentences = spark.createDataFrame(rows, SENTENCES).repartition(partitions)
    return dict(compute_mean_word_vectors(sentences, 8, seed).collect())


def test_sentences_join_attributes_in_name_order_and_skip_what_has_no_words(spark):
    rows = [(0, "name", ["ilva"]), (0, "bio", ["maps", "moss"]), (1, "name", [])]
    texts = spark.createDataFrame(rows, "user long, attribute string, words array<string>")
    nodes = spark.createDataFrame([(2, ["park"]), (3, None)], SENTENCES)

    assert sorted(build_sentences(texts, nodes).collect()) == [(0, ["maps", "moss", "ilva"]), (2, ["park"])]


def test_a_vector_is_the_mean_of_its_words_however_rare(spark):
    node_vectors = compute_vectors(spark, [(0, ["ilva"]), (1, ["moss"]), (2, ["ilva", "moss"]), (3, ["torvin"])])

    assert np.allclose(node_vectors[2], np.add(node_vectors[0], node_vectors[1]) / 2)
    assert len(node_vectors[3]) == 8 and np.isclose(np.linalg.norm(node_vectors[3]), 1)


def test_one_word_is_enough(spark):
    assert np.any(compute_vectors(spark, [(0, ["ilva"])])[0])


def test_only_the_seed_changes_the_vectors(spark):
    rng = random.Random(0)
    rows = [(node, [f"w{rng.randrange(150)}" for _ in range(5)]) for node in range(100)]
    first = compute_vectors(spark, rows)
    conf, key = spark.sparkContext._conf, "spark.default.parallelism"

    conf.set(key, "5")
    try:
        assert compute_vectors(spark, rows[::-1], partitions=3) == first
        assert conf.get(key) == "5"
    finally:
        conf._jconf.remove(key)
    assert compute_vectors(spark, rows, seed=1) != first


def test_whitening_separates_vectors_with_a_dominant_common_direction():
    rng = np.random.default_rng(0)
    correlated = rng.normal(size=(500, 50)) + 30 * rng.random((500, 1))

    whitened = whiten_vectors(correlated.astype(np.float32))

    assert np.allclose(np.linalg.norm(whitened, axis=1), 1)
    assert np.abs(np.triu(whitened @ whitened.T, 1)).max() < 0.7
