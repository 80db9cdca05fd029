"""Tests of the degree statistics and clustering coefficients."""

import random
from functools import partial
from itertools import combinations
from statistics import mean

import pytest

from jarua.pipelines.graph import clustering as on_graphframes
from jarua.pipelines.statistics import compute_network_statistics
from tests.frames import INT64, make_frame

embedded_only = pytest.mark.parametrize("engine_name", ["embedded"], indirect=True)


@pytest.fixture
def compute_statistics(engine, spark):
    """Degrees are counted by the engine, and triangles by GraphFrames."""

    def compute(relations, users, partitions=1):
        edges = make_frame(engine, relations, partitions, src=INT64, dst=INT64)
        graph = spark.createDataFrame(edges.collect()).repartition(partitions)
        return compute_network_statistics(
            edges, users, partial(on_graphframes.compute_clustering_coefficients, graph, users, 0)
        )

    return compute


def generate_relations(seed, networks):
    rng = random.Random(seed)
    return [
        edge for network, probability in networks for edge in combinations(network, 2) if rng.random() < probability
    ]


def compute_reference_clustering(relations, users):
    related = set(relations)
    neighbour_lists = [sorted(sum(edge) - user for edge in relations if user in edge) for user in users]
    return mean(
        mean([pair in related for pair in combinations(neighbours, 2)] or [0]) for neighbours in neighbour_lists
    )


def test_a_triangle_with_a_tail_beside_a_network_without_relations(compute_statistics):
    metrics = compute_statistics([(0, 1), (0, 2), (1, 2), (2, 3)], {"source": 5, "target": 2})

    assert list(metrics["source"].values()) == [5, 4, 0, 0.8, 3, pytest.approx((1 + 1 + 1 / 3) / 5), None]
    assert list(metrics["target"].values()) == [2, 0, 0, 0, 0, 0, None]


@pytest.mark.parametrize("exact_limit", [10**9, 0])
def test_exact_and_sampled_coefficients_match_the_definition_on_a_small_graph(
    compute_statistics, monkeypatch, exact_limit
):
    monkeypatch.setattr(on_graphframes, "MAX_EXACT_SQUARED_DEGREE_SUM", exact_limit)
    relations = generate_relations(0, [(range(18), 0.5), (range(18, 48), 0.15)])

    metrics = compute_statistics(relations, {"source": 18, "target": 30})

    for network, users in [("source", range(18)), ("target", range(18, 48))]:
        degrees = [sum(user in edge for edge in relations) for user in users]
        assert (metrics[network]["min_degree"], metrics[network]["max_degree"]) == (min(degrees), max(degrees))
        assert metrics[network]["clustering"] == pytest.approx(compute_reference_clustering(relations, users))
        assert (metrics[network]["clustering_sample"] is None) == bool(exact_limit)


@embedded_only
def test_a_sample_is_close_and_ignores_row_order(compute_statistics, monkeypatch):
    for name, value in {
        "MAX_EXACT_SQUARED_DEGREE_SUM": 0,
        "SAMPLED_USER_COUNT": 60,
        "MAX_SAMPLED_NEIGHBOURS": 10,
    }.items():
        monkeypatch.setattr(on_graphframes, name, value)
    relations, users = generate_relations(1, [(range(120), 0.3)]), {"source": 120, "target": 1}

    metrics = compute_statistics(relations, users)

    assert metrics["source"]["clustering"] == pytest.approx(
        compute_reference_clustering(relations, range(120)), abs=0.03
    )
    assert metrics == compute_statistics(relations[::-1], users, partitions=3)


@embedded_only
def test_a_hub_of_100_000_is_sampled(compute_statistics):
    # A wheel: each user on the rim has the hub and two others, and two of those three pairs are related.
    relations = [(0, user) for user in range(1, 100_001)] + [(user, user + 1) for user in range(1, 100_000)]

    metrics = compute_statistics(relations, {"source": 100_001, "target": 1})["source"]

    assert (metrics["max_degree"], metrics["clustering"]) == (100_000, pytest.approx(2 / 3, abs=0.001))
    assert "5,000 users" in metrics["clustering_sample"]
