"""Compute each network's average clustering coefficient (JARUA's Table 2), exactly or from a sample."""

import math

from graphframes import GraphFrame
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from jarua.schemas.tables import PAIR_ENDS, NetworkName

MAX_EXACT_SQUARED_DEGREE_SUM = 100_000_000
"""The sum of squared degrees bounds the cost of enumerating all triangles. Above this value, users are sampled."""
SAMPLED_USER_COUNT = 5000
MAX_SAMPLED_NEIGHBOURS = 20


def compute_clustering_coefficients(
    relations: DataFrame, user_counts: dict[NetworkName, int], seed: int, squared_degree_sum: int
) -> tuple[dict[NetworkName, float], str | None]:
    """Return each network's coefficient, and a description of the sample, or None if the result is exact."""
    network_column = F.when(F.col("id") < user_counts["source"], "source").otherwise("target").alias("side")
    graph = GraphFrame(relations.sparkSession.range(sum(user_counts.values())), relations)
    if squared_degree_sum <= MAX_EXACT_SQUARED_DEGREE_SUM:
        return _compute_exact_coefficients(graph, user_counts, network_column), None
    sample_description = (
        f"about {SAMPLED_USER_COUNT:,} users a side, and up to {MAX_SAMPLED_NEIGHBOURS} neighbours of each"
    )
    return dict.fromkeys(PAIR_ENDS, 0.0) | _estimate_coefficients(
        graph, user_counts, network_column, seed
    ), sample_description


def _compute_exact_coefficients(
    graph: GraphFrame, user_counts: dict[NetworkName, int], network_column: Column
) -> dict[NetworkName, float]:
    """Return each network's exact coefficient, by enumerating each triangle once.

    Edges are oriented towards the higher degree, which keeps the neighbour lists short; GraphFrames' `triangleCount`
    intersects full lists. A user's key has the degree in its high 32 bits and the user index in its low 32 bits.
    """
    keyed_vertices = graph.degrees.selectExpr("id", "shiftleft(bigint(degree), 32) + id AS key")
    oriented_edges = GraphFrame(keyed_vertices, graph.edges).triplets.selectExpr(
        "least(src.key, dst.key) AS src", "greatest(src.key, dst.key) AS dst"
    )
    higher_neighbours = oriented_edges.groupBy(F.col("src").alias("id")).agg(F.collect_list("dst").alias("above"))
    triangles = GraphFrame(higher_neighbours, oriented_edges).triplets.selectExpr(
        "src.id AS a", "dst.id AS b", "explode(array_intersect(src.above, dst.above)) AS c"
    )
    keys = triangles.selectExpr("explode(array(a, b, c)) AS key")
    triangle_counts = (
        keys.selectExpr("key & 4294967295 AS id", "shiftright(key, 32) AS degree")
        .groupBy(network_column, "degree")
        .count()
    )
    terms = [
        (network, count / math.comb(degree, 2) / user_counts[network])
        for network, degree, count in triangle_counts.collect()
    ]
    return {
        network: math.fsum(term for term_network, term in terms if term_network == network) for network in PAIR_ENDS
    }


def _estimate_coefficients(
    graph: GraphFrame, user_counts: dict[NetworkName, int], network_column: Column, seed: int
) -> dict[NetworkName, float]:
    """Estimate each network's coefficient from a sample of users and of each user's neighbours.

    A uniform sample of a user's neighbours gives an unbiased estimate of that user's local coefficient.
    """
    network_size = F.when(network_column == "source", user_counts["source"]).otherwise(user_counts["target"])
    is_sampled = F.pmod(F.xxhash64(F.lit(seed), "id"), network_size) < SAMPLED_USER_COUNT
    symmetric_edges = graph.edges.selectExpr("src AS id", "dst").union(graph.edges.selectExpr("dst", "src"))
    random_order = Window.partitionBy("id").orderBy(F.xxhash64(F.lit(seed), "id", "dst"), "dst")
    sampled_edges = symmetric_edges.where(is_sampled).withColumn("draw", F.row_number().over(random_order))
    sampled_edges = sampled_edges.where(F.col("draw") <= MAX_SAMPLED_NEIGHBOURS).select("id", "dst")
    wedges = sampled_edges.withColumnRenamed("dst", "src").join(sampled_edges, "id", how="inner").where("src < dst")
    labelled_wedges = wedges.join(graph.edges.withColumn("closed", F.lit(1)), ["src", "dst"], how="left")
    local_coefficients = labelled_wedges.groupBy("id").agg((F.count("closed") / F.count("*")).alias("share"))
    sampled_users = graph.vertices.where(is_sampled).join(local_coefficients, "id", how="left")
    # Decimal addition, unlike floating-point addition, does not depend on the row order.
    means = sampled_users.groupBy(network_column).agg(F.avg(F.coalesce("share", F.lit(0)).cast("decimal(18, 12)")))
    return {network: float(mean) for network, mean in means.collect()}
