"""Tests of relation extension (JARUA eq. 7)."""

import random
from itertools import combinations

import pytest

from jarua.pipelines.graph.extension import find_added_relations


def extend_relations(spark, relations, pairs, partitions=1):
    relations = spark.createDataFrame(relations, "src long, dst long").repartition(partitions)
    pairs = spark.createDataFrame(pairs, "fold long, source long, target long")
    return sorted(find_added_relations(relations, pairs).collect())


def test_eq_7_matches_a_manually_computed_example(spark):
    # Users 0-3 are the source's and 4-8 the target's. Fold 0 pairs 0=7, 1=6, 2=5 and 3=4; fold 1 only 1=6 and 2=5.
    # 0-1 and 6-7 are the same relation. 0-3 reaches the target reversed, as does 5-6 the source. 8 has no partner.
    relations = [(0, 1), (0, 3), (6, 7), (5, 6), (5, 8)]
    pairs = [(0, 0, 7), (0, 1, 6), (0, 2, 5), (0, 3, 4), (1, 1, 6), (1, 2, 5)]

    assert extend_relations(spark, relations, pairs) == [(0, 1, 2), (0, 4, 7), (1, 1, 2)]


def test_no_pairs_add_nothing(spark):
    assert extend_relations(spark, [(0, 1)], []) == []


@pytest.mark.parametrize(("seed", "partitions"), [(0, 1), (1, 4)])
def test_added_relations_match_the_definition(spark, seed, partitions):
    rng = random.Random(seed)
    source, target = range(20), range(20, 45)
    relations = [edge for network in (source, target) for edge in combinations(network, 2) if rng.random() < 0.3]
    folds = [list(zip(rng.sample(source, 12), rng.sample(target, 12), strict=True)) for _ in range(3)]
    expected = [
        (fold, *sorted(mapped))
        for fold, pairs in enumerate(folds)
        for first_pair, second_pair in combinations(pairs, 2)
        for edges in [list(zip(first_pair, second_pair, strict=True))]
        for observed, mapped in (edges, edges[::-1])
        if tuple(sorted(observed)) in relations and tuple(sorted(mapped)) not in relations
    ]

    pairs = [(fold, *pair) for fold, pairs in enumerate(folds) for pair in pairs]
    assert extend_relations(spark, relations, pairs, partitions) == sorted(expected) != []
