"""Deduplicate the ingested tables: one indexed row for each user and node, and one row for each edge.

The merged entities and edges keep each row's input `table`, and the count of input rows merged into it, `copies`. The
column `side` is the network's name, and `number` is the entity's index.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jarua.engine.frames import Frame, sql
from jarua.pipelines.leakage import ID_ATTRIBUTE
from jarua.pipelines.text_normalization import add_normalized_columns
from jarua.schemas import tables
from jarua.schemas.raw_tables import ATTRIBUTE_VALUE, ENTITIES
from jarua.schemas.tables import NetworkName

_TRAILING_ZEROS_PATTERN = r"\.?0+$"


def drop_attributes(entities: Frame, names_by_network: Mapping[NetworkName, Sequence[str]]) -> Frame:
    """Remove the values of the attributes in `names_by_network` from each network's users. Nodes are unchanged."""
    dropped_names = [f"{network}.{name}" for network in names_by_network for name in names_by_network[network]]

    def drop_values(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            values, row_indices = batch["values"].flatten(), pc.list_parent_indices(batch["values"])
            qualified_names = pc.binary_join_element_wise(
                batch["side"].take(row_indices), values.field("attribute"), "."
            )
            keep_mask = pc.or_(
                batch["type"].take(row_indices).is_valid(),
                pc.invert(pc.is_in(qualified_names, pa.array(dropped_names))),
            )
            end_offsets = np.bincount(row_indices.filter(keep_mask), minlength=len(batch)).cumsum()
            kept_values = pa.ListArray.from_arrays(np.append(0, end_offsets).astype(np.int32), values.filter(keep_mask))
            yield batch.set_column(batch.schema.get_field_index("values"), "values", kept_values)

    return entities.map_batches(drop_values, ENTITIES) if dropped_names else entities


def rename_attributes(entities: Frame, renames_by_network: Mapping[NetworkName, Mapping[str, str]]) -> Frame:
    """Apply each network's mapping from old to new attribute names. Each old name occurs in only one network."""
    new_names = {
        old_name: new_name for renames in renames_by_network.values() for old_name, new_name in renames.items()
    }

    def rename_values(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            value_lists = batch["values"]
            attributes, *other_fields = value_lists.values.flatten()
            for old_name, new_name in new_names.items():
                attributes = pc.if_else(pc.equal(attributes, old_name), new_name, attributes)
            values = pa.StructArray.from_arrays([attributes, *other_fields], fields=list(ATTRIBUTE_VALUE))
            yield batch.set_column(
                batch.schema.get_field_index("values"), "values", pa.ListArray.from_arrays(value_lists.offsets, values)
            )

    return entities.map_batches(rename_values, ENTITIES) if new_names else entities


def merge_entities(entities: Frame, edges: Frame) -> Frame:
    """Return one row for each (side, id), with its index in `number`.

    A user that occurs only in `edges` has a null `table` and `values`. Among differing rows with one id, the row with
    the latest `time` is kept, then the one with the most values, then the one whose values sort last. `versions` counts
    the distinct value lists.
    """
    repeated_or_missing_ids = sql(t"""
        SELECT side, id, CAST(sum(given) AS BIGINT) AS copies
        FROM (
            SELECT side, id, 1 AS given FROM {entities}
            UNION ALL SELECT side, src, 0 FROM {edges} WHERE kind IN ('relation', 'post')
            UNION ALL SELECT side, dst, 0 FROM {edges} WHERE kind = 'relation'
        )
        GROUP BY side, id
        HAVING sum(given) <> 1
    """).cache()
    # Compare only the rows of repeated ids. Exact duplicates, such as a frequent location's rows, are dropped first.
    versioned = sql(t"""
        SELECT *, dense_rank() OVER (PARTITION BY side, id ORDER BY `values`) AS version
        FROM (SELECT DISTINCT * FROM {entities} JOIN {repeated_or_missing_ids} USING (side, id))
    """)
    ranked = sql(t"""
        SELECT *, max(version) OVER (PARTITION BY side, id) AS versions, row_number() OVER (
            PARTITION BY side, id
            ORDER BY `time` DESC NULLS LAST, size(`values`) DESC, version DESC,
                type DESC NULLS LAST, `table` DESC NULLS LAST
        ) AS place
        FROM {versioned}
    """)
    merged = sql(t"""
        SELECT *, type IS NOT NULL AS is_node
        FROM (
            SELECT side, id, `table`, type, `values`, copies, versions FROM {ranked} WHERE place = 1
            UNION ALL SELECT side, id, `table`, type, `values`, 1, 1 FROM {entities}
                ANTI JOIN {repeated_or_missing_ids} USING (side, id)
            UNION ALL SELECT side, id, NULL, NULL, NULL, 0, 0 FROM {repeated_or_missing_ids} WHERE copies = 0
        )
    """)
    return merged.add_row_index("is_node", "side", "id")


def count_entities(entities: Frame) -> Frame:
    """Count the entities by network, type and table, with the identical and differing rows merged into them."""
    return sql(t"""
        SELECT side, type, `table`, count(*) AS kept,
            CAST(sum(copies - versions) AS BIGINT) AS identical, CAST(sum(versions - 1) AS BIGINT) AS differing
        FROM {entities}
        GROUP BY side, type, `table`
    """)


def merge_edges(edges: Frame, entities: Frame) -> Frame:
    """Resolve the edges' ids to entity indices, and return one row for each pair and type, with src < dst.

    An invalid edge has a `reason`, and its ids in `row`. `forth` and `back` are true if the input has the edge from src
    to dst and from dst to src, respectively.
    """
    resolved = sql(t"""
        SELECT edge.*, edge.side IS NULL AS is_pair, one.number AS src_number, other.number AS dst_number,
            coalesce(NOT one.is_node, false) AS src_is_user, coalesce(NOT other.is_node, false) AS dst_is_user
        FROM {edges} AS edge
        LEFT JOIN {entities} AS one ON one.side = coalesce(edge.side, edge.src_side) AND one.id = edge.src
        LEFT JOIN {entities} AS other ON other.side = coalesce(edge.side, edge.dst_side) AND other.id = edge.dst
        WHERE edge.dst IS NOT NULL
    """)
    reason = t"""CASE
        WHEN kind = 'member' THEN CASE WHEN NOT src_is_user THEN 'unknown user' END
        WHEN is_pair AND NOT src_is_user AND NOT dst_is_user THEN 'unknown source and target user'
        WHEN is_pair AND NOT src_is_user THEN 'unknown source user'
        WHEN is_pair AND NOT dst_is_user THEN 'unknown target user'
        WHEN src_number IS NULL OR dst_number IS NULL THEN 'unknown node'
        WHEN src_number = dst_number THEN 'self-loop'
        WHEN kind = 'relation' AND NOT (src_is_user AND dst_is_user) THEN 'not between users'
        WHEN kind = 'link' AND src_is_user AND dst_is_user THEN 'between two users'
    END"""
    validated = sql(t"""
        SELECT `table`, CASE kind WHEN 'post' THEN 'link' ELSE kind END AS kind, reason,
            CASE WHEN reason IS NOT NULL THEN concat_ws(', ', src, dst) END AS `row`,
            least(src_number, dst_number) AS src, greatest(src_number, dst_number) AS dst,
            type, weight, directed, src_number < dst_number AS ascends
        FROM (SELECT *, {reason} AS reason FROM {resolved})
    """)
    return sql(t"""
        SELECT `table`, kind, reason, `row`, src, dst, type, count(*) AS copies, max(weight) AS weight,
            bool_or(ascends OR NOT coalesce(directed, true)) AS forth,
            bool_or(NOT (ascends AND coalesce(directed, true))) AS back, bool_or(directed) AS directed
        FROM {validated}
        GROUP BY `table`, kind, reason, `row`, src, dst, type
    """)


def merge_checkins(edges: Frame, entities: Frame) -> Frame:
    """Return one row for each distinct table, author, time and location of the posts, with its count in `copies`."""
    return sql(t"""
        SELECT post.`table`, number AS user, `time`, lat, lon, place, count(*) AS copies
        FROM {edges} AS post JOIN {entities} AS author ON author.side = post.side AND author.id = post.src
        WHERE kind = 'post'
        GROUP BY post.`table`, number, `time`, lat, lon, place
    """)


def select_checkins(checkins: Frame, user_count: int) -> Frame:
    """Return the distinct check-ins of users (index below `user_count`) that have a time, coordinates or a place."""
    return sql(t"""
        SELECT DISTINCT user, `time`, lat, lon, place FROM {checkins}
        WHERE user < {user_count} AND NOT (`time` IS NULL AND lat IS NULL AND place IS NULL)
    """)


def select_typed_relations(edges: Frame) -> Frame:
    """Return the valid relations, one row for each pair and type, with their network, weight and direction flags."""
    return sql(t"""
        SELECT regexp_replace(`table`, '[.]relations$', '') AS side,
            src, dst, coalesce(type, '') AS type, weight, forth, back, directed
        FROM {edges}
        WHERE kind = 'relation' AND reason IS NULL
    """)


def select_relations(edges: Frame, has_types: bool) -> Frame:
    """Return one row for each related pair of users. With `has_types`, a pair's rows of different types are merged."""
    relations = select_valid_edges(edges, "relation")
    return sql(t"SELECT DISTINCT src, dst FROM {relations}") if has_types else relations


def count_edges_and_values(edges: Frame, checkins: Frame, entities: Frame) -> Frame:
    """Count the edges by table, kind and reason, the check-ins by table, and the values by network and attribute.

    Check-in counts have the `kind` "post". Value counts have the `kind` "value", and the network's name in `table`.
    """
    return sql(t"""
        SELECT `table`, kind, reason, CAST(NULL AS STRING) AS attribute,
            count(*) AS `rows`, CAST(sum(copies) AS BIGINT) AS copies
        FROM {edges}
        GROUP BY `table`, kind, reason
        UNION ALL
        SELECT `table`, 'post', NULL, NULL, count(*), CAST(sum(copies) AS BIGINT) FROM {checkins} GROUP BY `table`
        UNION ALL
        SELECT side, 'value', NULL, attribute, count(*), NULL FROM {select_values(entities)} GROUP BY side, attribute
    """)


def select_users(entities: Frame) -> Frame:
    """Return (user, side, id) for the entities that are users, where `user` is the entity index."""
    return sql(t"SELECT number AS user, side, id FROM {entities} WHERE NOT is_node")


def select_values(entities: Frame) -> Frame:
    """Return one (user, side, attribute, raw, vector) row for each attribute value of each user."""
    return sql(t"""
        SELECT number AS user, side, cell.attribute, cell.raw, cell.vector
        FROM (SELECT number, side, explode(`values`) AS cell FROM {entities} WHERE NOT is_node)
    """)


def select_texts(entities: Frame, attribute_types: Mapping[str, str]) -> Frame:
    """Return `tables.TEXTS`: the values of the text attributes, with their normalized forms."""
    names = _list_attributes_of_type(attribute_types, "text")
    raw_texts = sql(t"SELECT user, attribute, raw FROM {select_values(entities)} WHERE attribute IN {names}")
    return raw_texts.map_batches(add_normalized_columns, tables.TEXTS)


def select_numeric_values(entities: Frame, attribute_types: Mapping[str, str]) -> Frame:
    """Return (user, attribute, value) for the numeric attributes. A value that does not parse is null."""
    return sql(t"""
        SELECT user, attribute, try_cast(raw AS DOUBLE) AS value
        FROM {select_values(entities)}
        WHERE attribute IN {_list_attributes_of_type(attribute_types, "number")}
    """)


def select_equality_keys(entities: Frame, attribute_types: Mapping[str, str]) -> Frame:
    """Return (user, side, attribute, key), with each text, number and id normalized for comparison by equality.

    The attribute of an id is `ID_ATTRIBUTE`.
    """
    values = sql(t"""
        SELECT user, side, attribute, raw FROM {select_values(entities)}
        UNION ALL SELECT user, side, {ID_ATTRIBUTE}, id FROM {select_users(entities)}
    """)
    number_key = t"regexp_replace(CAST(try_cast(raw AS DECIMAL(38, 6)) AS STRING), {_TRAILING_ZEROS_PATTERN}, '')"
    # The engines lower-case a dotted I and a final sigma differently, so both are replaced explicitly.
    text_key = t"trim(LEADING '@' FROM replace(lower(replace(raw, 'İ', 'i')), 'ς', 'σ'))"
    numeric_names = _list_attributes_of_type(attribute_types, "number")
    key = t"CASE WHEN attribute IN {numeric_names} THEN {number_key} ELSE {text_key} END"
    return sql(t"SELECT * FROM (SELECT user, side, attribute, {key} AS key FROM {values}) WHERE key IS NOT NULL")


def select_vectors(entities: Frame, attribute_types: Mapping[str, str]) -> Frame:
    """Return (user, attribute, vector) for the vector attributes."""
    names = _list_attributes_of_type(attribute_types, "vector")
    return sql(t"SELECT user, attribute, vector FROM {select_values(entities)} WHERE attribute IN {names}")


def select_nodes(entities: Frame) -> Frame:
    """Return `tables.NODES`: the entities that are not users, with the normalized forms of their text."""
    raw_nodes = sql(
        t"SELECT number AS node, side, id, type, (get(`values`, 0)).raw AS raw FROM {entities} WHERE is_node"
    )
    return raw_nodes.map_batches(add_normalized_columns, tables.NODES)


def select_valid_edges(edges: Frame, edge_kind: str) -> Frame:
    """Return (table, src, dst) for the edges of `edge_kind` that have no quarantine `reason`."""
    return sql(t"SELECT `table`, src, dst FROM {edges} WHERE kind = {edge_kind} AND reason IS NULL")


def select_pairs(edges: Frame, edge_kind: str) -> Frame:
    """Return (source, target, reviewed, confirmed) for the valid pairs of `edge_kind`.

    A pair may occur both in the review table and in another table. It is `confirmed` if it occurs in the review table,
    and `reviewed` if it occurs only there.
    """
    return sql(t"""
        SELECT src AS source, dst AS target,
            bool_and(`table` = 'review') AS reviewed, bool_or(`table` = 'review') AS confirmed
        FROM {select_valid_edges(edges, edge_kind)}
        GROUP BY src, dst
    """)


def select_members(edges: Frame) -> Frame:
    """Return (user, person) for each account that the input assigns to a labelled person."""
    return sql(t"SELECT src AS user, type AS person FROM {edges} WHERE kind = 'member' AND reason IS NULL")


def select_partners(edges: Frame, entities: Frame) -> Frame:
    """Return (user, partner, partner_side) for accounts linked by an anchor or labelled person, in both orders."""
    anchors, members = select_valid_edges(edges, "anchor"), select_members(edges)
    symmetric_pairs = t"""
        SELECT src, dst FROM {anchors} UNION SELECT dst, src FROM {anchors}
        UNION SELECT one.user, other.user FROM {members} AS one JOIN {members} AS other USING (person)
    """
    return sql(t"""
        SELECT src AS user, dst AS partner, side AS partner_side
        FROM ({symmetric_pairs}) AS pairs JOIN {select_users(entities)} AS accounts ON dst = accounts.user
    """)


def select_audited_pairs(edges: Frame) -> Frame:
    """Return (source, target, same) for the reviewed pairs of an audit sample, which have a non-null `type`."""
    return sql(t"""
        SELECT DISTINCT src AS source, dst AS target, kind = 'anchor' AS same FROM {edges}
        WHERE `table` = 'review' AND reason IS NULL AND type IS NOT NULL
    """)


def select_quarantined_rows(edges: Frame, ingest_quarantined: Frame) -> Frame:
    """Return (table, reason, row) for each input row of an invalid edge, and for each row of `ingest_quarantined`."""
    return sql(t"""
        SELECT `table`, reason, `row`
        FROM (SELECT *, explode(sequence(1, copies)) AS nth FROM {edges} WHERE reason IS NOT NULL)
        UNION ALL SELECT `table`, reason, `row` FROM {ingest_quarantined}
    """)


def _list_attributes_of_type(attribute_types: Mapping[str, str], attribute_type: str) -> list[str]:
    return [name for name in attribute_types if attribute_types[name] == attribute_type]
