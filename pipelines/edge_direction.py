"""Infer which relation types are directed.

A file that has each pair once, in any order, is undirected. A type is directed if some of its pairs occur in both
directions and others do not. With many types, as in a knowledge graph, each may occur in one direction only. Direction
is then inferred from users that are nearly always at the same end of a type's edges.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from jarua.engine.frames import Frame, sql
from jarua.pipelines.clean_summary import Row
from jarua.schemas.summaries import RelationsSummary
from jarua.schemas.tables import NetworkName

NOISE_FRACTION = 0.02
"""The maximum fraction of pairs that may occur in both directions, or in only one, because of input errors."""
MAX_EDGE_TYPES = 10_000
MIN_DEGREE_IMBALANCE = 2.0
"""The minimum squared difference between out-degree and in-degree, relative to that of randomly oriented edges."""
MIN_RECIPROCAL_FRACTION = 0.002
"""The minimum fraction of pairs with opposite directions under different types, which sorting by user cannot cause."""


class EdgeDirections(NamedTuple):
    """The result of `infer_edge_directions`."""

    summaries: dict[NetworkName, RelationsSummary]
    typed_edges: Frame | None
    """`tables.ARCS`, or None if every network's relations are undirected, unweighted and of one type."""
    warnings: list[str]


def infer_edge_directions(relations: Frame) -> EdgeDirections:
    """Decide which edge types of each network are directed, and return summaries, typed edges and warnings.

    `relations` has one row for each pair and type, with `side`, `forth`, `back`, `weight` and the input's `directed`
    flag.
    """
    warnings = []
    if len(type_counts := _aggregate_by_edge_type(relations)) > MAX_EDGE_TYPES:
        warnings = [f"The relations have over {MAX_EDGE_TYPES:,} types, too many to learn from, so types are ignored."]
        relations = sql(t"SELECT side, src, dst, '' AS type, weight, forth, back, directed FROM {relations}")
        type_counts = _aggregate_by_edge_type(relations)
    type_counts_by_network = {
        network: [row for row in type_counts if row["side"] == network]
        for network in sorted({row["side"] for row in type_counts})
    }
    directed_types = {
        network: _find_directed_types(relations, network, rows) for network, rows in type_counts_by_network.items()
    }
    summaries = {
        network: _summarize_relations(rows, directed_types[network])
        for network, rows in type_counts_by_network.items()
        if rows
    }
    if not any(summary["directed"] or summary["types"] > 1 or summary["weighted"] for summary in summaries.values()):
        return EdgeDirections(summaries, None, warnings)
    directed_keys = [f"{network}:{name}" for network, names in directed_types.items() for name in names]
    has_direction = t"concat_ws(':', side, type) IN {directed_keys}"
    return EdgeDirections(
        summaries,
        sql(t"""
            SELECT src, dst, type, weight,
                CASE WHEN forth <> back AND {has_direction} THEN CASE WHEN forth THEN 1 ELSE -1 END ELSE 0 END AS way
            FROM {relations}
        """),
        warnings,
    )


def _aggregate_by_edge_type(relations: Frame) -> list[Row]:
    """Return pair counts and flags for each network and edge type, for up to `MAX_EDGE_TYPES + 1` types.

    `mutual` counts the pairs that occur in both directions, and `stated` those declared as directed. `answered` is true
    if more than half of the pairs have a `directed` flag.
    """
    return sql(t"""
        SELECT side, type, count(*) AS pairs, count(*) FILTER (WHERE forth AND back) AS mutual,
            count(*) FILTER (WHERE directed) AS stated, 2 * count(directed) > count(*) AS answered,
            coalesce(min(weight) < max(weight), false) AS weighted
        FROM {relations}
        GROUP BY side, type
        LIMIT {MAX_EDGE_TYPES + 1}
    """).collect_rows()


def _find_directed_types(relations: Frame, network: NetworkName, type_counts: Sequence[Row]) -> list[str]:
    """Return the edge types of `network` that are directed, by the input's flags or else by their reciprocity."""
    directed_types, partly_mutual_types, unidirectional_types = [], [], []
    for row in type_counts:
        if row["answered"]:
            directed_types += [row["type"]] * bool(row["stated"] and row["mutual"] < row["pairs"])
        elif row["mutual"] < NOISE_FRACTION * row["pairs"]:
            unidirectional_types.append(row["type"])
        elif row["mutual"] < (1 - NOISE_FRACTION) * row["pairs"]:
            partly_mutual_types.append(row["type"])
    if partly_mutual_types and not _is_partial_crawl(
        sql(t"SELECT * FROM {relations} WHERE side = {network} AND type IN {partly_mutual_types}")
    ):
        directed_types += partly_mutual_types
    if len(unidirectional_types) > 1 and _has_consistent_orientation(
        sql(t"SELECT * FROM {relations} WHERE side = {network} AND type IN {unidirectional_types}")
    ):
        directed_types += unidirectional_types
    return directed_types


def _is_partial_crawl(relations: Frame) -> bool:
    """Return whether nearly all pairs are mutual among the users that have outgoing edges.

    The remaining pairs then occur in one direction only because one user's neighbour list was not crawled.
    """
    crawled_users = sql(t"SELECT src AS user FROM {relations} WHERE forth UNION SELECT dst FROM {relations} WHERE back")
    (row,) = sql(t"""
        SELECT avg(CAST(forth AND back AS INT)) AS mutual
        FROM {relations} AS pair
        SEMI JOIN {crawled_users} AS one ON one.user = pair.src
        SEMI JOIN {crawled_users} AS other ON other.user = pair.dst
    """).collect_rows()
    return bool(row["mutual"] >= 1 - NOISE_FRACTION)


def _has_consistent_orientation(relations: Frame) -> bool:
    """Return whether users tend to be at the same end of each edge type, and no ordering of the users explains it."""
    sign = t"CAST(forth AS INT) - CAST(back AS INT)"
    (imbalance_row,) = sql(t"""
        SELECT CAST(sum(balance * balance) AS DOUBLE) / sum(ends) AS lopsided
        FROM (
            SELECT sum(sign) AS balance, count(*) AS ends
            FROM (
                SELECT src AS user, type, {sign} AS sign FROM {relations}
                UNION ALL SELECT dst, type, -({sign}) FROM {relations}
            )
            GROUP BY user, type
        )
    """).collect_rows()
    (reciprocity_row,) = sql(t"""
        SELECT avg(CAST(turned AS INT)) AS turned
        FROM (SELECT bool_or(forth) AND bool_or(back) AS turned FROM {relations} GROUP BY src, dst)
    """).collect_rows()
    return bool(
        imbalance_row["lopsided"] > MIN_DEGREE_IMBALANCE and reciprocity_row["turned"] > MIN_RECIPROCAL_FRACTION
    )


def _summarize_relations(type_counts: Sequence[Row], directed_types: Sequence[str]) -> RelationsSummary:
    """Summarize one network's edge types. `mutual` is the fraction of the directed types' pairs that are mutual."""
    totals, directed_set = Counter[str](), set(directed_types)
    for row in type_counts:
        totals.update({name: row[name] for name in ("pairs", "mutual")} if row["type"] in directed_set else {})
    return RelationsSummary(
        types=len(type_counts),
        directed=len(directed_types),
        mutual=round(totals["mutual"] / max(1, totals["pairs"]), 4),
        weighted=any(row["weighted"] for row in type_counts),
        stated=all(row["answered"] for row in type_counts),
    )
