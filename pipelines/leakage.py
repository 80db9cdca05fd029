"""Detect pairs of columns that may leak the labels, because their values match users one-to-one."""

from jarua.engine.frames import Frame, sql

ID_ATTRIBUTE = ""
"""The attribute name under which a user's id is compared."""
MIN_PAIR_COUNT = 5
MIN_AGREEMENT = 0.95


def find_leaky_columns(keys: Frame, labelled_pairs: Frame) -> Frame:
    """Return the column pairs, across two networks, whose values match users one-to-one, as `LeakyColumnPair` rows.

    `keys` is (user, side, attribute, key). `labelled_pairs` is (user, partner, partner_side), with each pair in both
    orders. `shared` counts the values that occur exactly once in each network, and `agreeing` those of them that join a
    labelled pair. The two id columns are not paired, since ids are never compared. With too few labelled pairs to
    validate against, a column pair is reported only if its values look like keys or cover nearly a full column.
    """
    unique_values, labelled_users = (
        _select_unique_values(keys),
        t"SELECT DISTINCT user, partner_side FROM {labelled_pairs}",
    )
    is_keylike = t"regexp_like(one.key, '[0-9]') AND NOT contains(one.key, ' ')"
    column_pairs = sql(t"""
        SELECT one.side AS source_network, other.side AS target_network,
            one.attribute AS source, other.attribute AS target, count(*) AS shared,
            count(pair.partner) AS agreeing,
            count(coalesce(forth.partner_side, back.partner_side)) AS judged,
            count(*) FILTER (WHERE {is_keylike}) / count(*) AS keylike,
            min(least(one.filled, other.filled)) AS filled
        FROM {unique_values} AS one JOIN {unique_values} AS other
            ON one.key = other.key AND one.side < other.side
                AND NOT (one.attribute = {ID_ATTRIBUTE} AND other.attribute = {ID_ATTRIBUTE})
        LEFT JOIN {labelled_pairs} AS pair ON pair.user = one.user AND pair.partner = other.user
        LEFT JOIN ({labelled_users}) AS forth ON forth.user = one.user AND forth.partner_side = other.side
        LEFT JOIN ({labelled_users}) AS back ON back.user = other.user AND back.partner_side = one.side
        GROUP BY one.side, other.side, one.attribute, other.attribute
    """)
    is_confirmed = t"judged >= {MIN_PAIR_COUNT} AND agreeing >= {MIN_AGREEMENT} * judged"
    looks_like_key = t"keylike >= {MIN_AGREEMENT} OR source <> target"
    has_coverage = t"shared >= filled * CASE WHEN {looks_like_key} THEN {0.2} ELSE {MIN_AGREEMENT} END"
    is_likely = t"judged < {MIN_PAIR_COUNT} AND agreeing = judged AND shared >= {MIN_PAIR_COUNT}"
    return sql(t"""
        SELECT source_network, target_network, source, target, shared, agreeing
        FROM {column_pairs}
        WHERE {has_coverage} AND ({is_confirmed} OR {is_likely})
    """)


def _select_unique_values(keys: Frame) -> Frame:
    """Return (side, attribute, key, user, filled) for the values that occur once, in nearly unique columns.

    Only these values are joined, so a frequent value adds no cost. `filled` is the column's value count.
    """
    value_counts = sql(t"""
        SELECT side, attribute, key, min(user) AS first_user, count(*) AS holders
        FROM {keys}
        GROUP BY side, attribute, key
    """).cache()
    high_cardinality_columns = sql(t"""
        SELECT side, attribute, CAST(sum(holders) AS BIGINT) AS filled
        FROM {value_counts}
        GROUP BY side, attribute
        HAVING count(*) >= {MIN_AGREEMENT} * sum(holders)
    """)
    return sql(t"""
        SELECT side, attribute, key, first_user AS user, filled
        FROM {value_counts} JOIN {high_cardinality_columns} USING (side, attribute)
        WHERE holders = 1
    """)
