"""Derive, parse and expand meta-paths: sequences of node types that start at a user (MGUIL, section 2.2)."""

import json
import re
from collections.abc import Collection
from itertools import pairwise

import pyarrow as pa

from jarua.engine.frames import Frame, sql
from jarua.errors import Refusal
from jarua.pipelines.sampling import sample_per_group

USER_TYPE = "user"
MIN_USERS_PER_SHARED_NODE = 1.2
CHECKIN_PATHS = {"user-post-time": "time", "user-post-location": "location"}
"""The meta-paths that a table of posts provides without any links, each mapped to its last node type."""
MetaPath = tuple[str, ...]
Hop = tuple[str, str]


def build_typed_links(users: Frame, nodes: Frame, links: Frame) -> Frame:
    """Return each link in both directions, as (src, src_type, dst, dst_type)."""
    vertices = sql(t"SELECT user AS id, {USER_TYPE} AS type FROM {users} UNION ALL SELECT node, type FROM {nodes}")
    forward_links = sql(t"""
        SELECT src, one.type AS src_type, dst, other.type AS dst_type
        FROM {links} JOIN {vertices} AS one ON one.id = src JOIN {vertices} AS other ON other.id = dst
    """).cache()
    return sql(t"SELECT * FROM {forward_links} UNION ALL SELECT dst, dst_type, src, src_type FROM {forward_links}")


def count_hubs_by_hop(typed_links: Frame, max_fan_out: int) -> dict[Hop, int]:
    """Return, for each linked (src_type, dst_type), the count of nodes with more than `max_fan_out` such links."""
    hub_counts = sql(t"""
        SELECT src_type, dst_type, count(*) FILTER (WHERE fan > {max_fan_out}) AS crowded
        FROM (SELECT src_type, dst_type, count(*) AS fan FROM {typed_links} GROUP BY src, src_type, dst_type)
        GROUP BY src_type, dst_type
    """)
    return {(row["src_type"], row["dst_type"]): row["crowded"] for row in hub_counts.collect_rows()}


def find_shared_node_types(typed_links: Frame) -> set[str]:
    """Return the node types that average more than `MIN_USERS_PER_SHARED_NODE` users, such as places but not posts."""
    shared_types = sql(t"""
        SELECT src_type FROM {typed_links} WHERE dst_type = {USER_TYPE}
        GROUP BY src_type
        HAVING count(*) / count(DISTINCT src) > {MIN_USERS_PER_SHARED_NODE}
    """)
    return {row["src_type"] for row in shared_types.collect_rows()}


def derive_meta_paths(hops: Collection[Hop], terminal_types: Collection[str] = ()) -> list[MetaPath]:
    """Return every path of one or two `hops` from a user to a node that does not continue past `terminal_types`."""
    first_hops = [hop for hop in hops if hop[0] == USER_TYPE]
    second_hops = [(start, end) for start, end in hops if end != USER_TYPE and start not in terminal_types]
    return sorted(
        [*first_hops, *((*path, end) for path in first_hops for start, end in second_hops if start == path[1])]
    )


def parse_meta_paths(path_strings: list[str], node_types: Collection[str], hops: Collection[Hop]) -> list[MetaPath]:
    """Parse strings such as `user-post-location` into sorted, distinct meta-paths.

    Raise `Refusal` if a path has a type outside `node_types`, does not lead from a user, or has a hop outside `hops`.
    """
    valid_types = sorted({USER_TYPE, *node_types})
    # A type name may contain a hyphen, as in `check-in`, so longer names are matched first.
    alternatives = "|".join(map(re.escape, sorted(valid_types, key=len, reverse=True)))
    type_pattern = re.compile(f"(?:^|-)((?:{alternatives})(?=-|$)|[^-]*)")
    paths = {text: tuple(type_pattern.findall(text)) for text in path_strings}
    errors = []
    for text, path in paths.items():
        if unknown_types := [name for name in path if name not in valid_types]:
            error = f'names the unknown type "{unknown_types[0]}". Use the types that exist: {", ".join(valid_types)}.'
        elif path[0] != USER_TYPE or len(path) < 2:
            error = "does not lead from a user to a node. Write it as in user-post-location."
        elif missing_hops := [hop for hop in pairwise(path) if hop not in hops]:
            available_hops = ", ".join(sorted(map("-".join, hops))) or "none"
            error = (
                f"needs links {'-'.join(missing_hops[0])}, which neither network has. "
                f"Use the link types that exist: {available_hops}."
            )
        else:
            continue
        errors.append(f'The setting paths.meta_paths: "{text}" {error}')
    if errors:
        raise Refusal(*errors)
    return sorted(set(paths.values()))


def get_subsequent_hops(paths: list[MetaPath]) -> set[Hop]:
    """Return the hops after the first of each path, to which the limit on a node's fan-out applies."""
    return {hop for path in paths for hop in pairwise(path[1:])}


def expand_meta_paths(
    typed_links: Frame, paths: list[MetaPath], max_nodes: int, max_fan_out: int, seed: int
) -> tuple[Frame, int]:
    """Return the nodes that each user reaches, as (user, node, hops), and the count of truncated node lists.

    A user's list for a path prefix has up to `max_nodes` nodes. After the first hop, up to `max_fan_out` links of a
    node are followed for each destination type.

    Paths with a common prefix reuse its steps, and one join advances all paths by one hop.
    """
    prefixes = typed_links.engine.from_arrow(_build_prefix_table(paths))
    subsequent_links = sql(
        t"SELECT * FROM {typed_links} SEMI JOIN (SELECT * FROM {prefixes} WHERE hops > 1) USING (src_type, dst_type)"
    )
    sampled_links = sample_per_group(subsequent_links, max_fan_out, seed, "dst", "src", "dst_type").cache()
    walks = sql(t"SELECT src, dst, stem FROM {typed_links} JOIN {prefixes} USING (src_type, dst_type) WHERE hops = 1")
    steps_sql = t""
    for hop_count in range(1, max(map(len, paths))):
        path_walks = sql(t"SELECT src, dst, stem, path FROM {walks} JOIN {prefixes} USING (stem)")
        # Sample `max_nodes + 1` nodes: the extra one shows that a list was truncated.
        sampled_walks = sample_per_group(path_walks, max_nodes + 1, seed, "dst", "src", "path")
        step = sql(t"SELECT src, dst, stem, draw FROM {sampled_walks}").cache()
        steps_sql += t" UNION ALL " if hop_count > 1 else t""
        steps_sql += t"SELECT *, CAST({hop_count} AS BIGINT) AS hops FROM {step}"
        walks = sql(t"""
            SELECT DISTINCT walk.src, fan.dst, longer.stem
            FROM {step} AS walk
            JOIN {prefixes} AS longer ON longer.shorter = walk.stem
            JOIN {sampled_links} AS fan ON fan.src = walk.dst AND fan.dst_type = longer.dst_type
            WHERE walk.draw <= {max_nodes} AND walk.src <> fan.dst
        """)
    (truncated_row,) = sql(t"SELECT count(*) AS lists FROM ({steps_sql}) WHERE draw > {max_nodes}").collect_rows()
    reached = sql(t"""
        SELECT src AS user, dst AS node, min(hops) AS hops
        FROM ({steps_sql}) WHERE draw <= {max_nodes} GROUP BY src, dst
    """)
    return reached, truncated_row["lists"]


def _build_prefix_table(paths: list[MetaPath]) -> pa.Table:
    """Return one row for each distinct prefix of `paths`, with the node types of its last hop.

    `stem` is the prefix's index, and `shorter` is the index of the prefix that it extends, or -1.
    """
    prefixes = sorted({path[:end] for path in paths for end in range(2, len(path) + 1)})
    return pa.table(
        {
            "stem": range(len(prefixes)),
            "path": [json.dumps(prefix) for prefix in prefixes],
            "hops": [len(prefix) - 1 for prefix in prefixes],
            "src_type": [prefix[-2] for prefix in prefixes],
            "dst_type": [prefix[-1] for prefix in prefixes],
            "shorter": [prefixes.index(prefix[:-1]) if len(prefix) > 2 else -1 for prefix in prefixes],
        }
    )
