"""Compute each network's size, degree and clustering statistics (JARUA's Table 2)."""

from collections.abc import Callable
from itertools import accumulate

from jarua.engine.frames import Frame, sql
from jarua.schemas.summaries import NetworkStatistics
from jarua.schemas.tables import NetworkName

type ClusteringFunction = Callable[[int], tuple[dict[NetworkName, float], str | None]]
"""Takes the sum of squared degrees. Returns each network's coefficient, and a description of the sample or None."""


def compute_network_statistics(
    relations: Frame, user_counts: dict[NetworkName, int], compute_clustering: ClusteringFunction | None = None
) -> dict[NetworkName, NetworkStatistics]:
    """Return the statistics of each network in `user_counts`, whose order is that of the user indices, from 0."""
    endpoints = t"SELECT src AS id FROM {relations} UNION ALL SELECT dst FROM {relations}"
    network_case = t"CASE"
    for network, end_index in zip(user_counts, accumulate(user_counts.values()), strict=True):
        network_case += t" WHEN id < {end_index} THEN {network}"
    histogram = sql(t"""
        SELECT side, degree, count(*) AS users
        FROM (SELECT {network_case} END AS side, count(*) AS degree FROM ({endpoints}) GROUP BY id)
        GROUP BY side, degree
    """).collect_rows()
    degree_counts = {
        network: {row["degree"]: row["users"] for row in histogram if row["side"] == network} for network in user_counts
    }
    squared_degree_sum = sum(row["degree"] ** 2 * row["users"] for row in histogram)
    coefficients, sample_description = compute_clustering(squared_degree_sum) if compute_clustering else ({}, None)
    return {
        network: summarize_degree_histogram(
            user_counts[network], degree_counts[network], coefficients.get(network), sample_description
        )
        for network in user_counts
    }


def summarize_degree_histogram(
    user_count: int,
    degree_counts: dict[int, int],
    clustering: float | None = None,
    sample_description: str | None = None,
) -> NetworkStatistics:
    """Return one network's statistics. `degree_counts` maps each positive degree to its count of users."""
    relation_count = sum(degree * count for degree, count in degree_counts.items()) // 2
    return NetworkStatistics(
        users=user_count,
        relations=relation_count,
        min_degree=min(degree_counts, default=0) if sum(degree_counts.values()) == user_count else 0,
        average_degree=relation_count / max(user_count, 1),
        max_degree=max(degree_counts, default=0),
        clustering=clustering,
        clustering_sample=sample_description,
    )
