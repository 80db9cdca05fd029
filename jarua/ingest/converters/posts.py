"""Convert rows of posts to check-ins (time and coordinates), post and location nodes, and their edges."""

import hashlib
import json
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from jarua.ingest.converters.table_builders import build_node_table, build_table
from jarua.ingest.mapping import MappedBatch
from jarua.ingest.parsing import values
from jarua.ingest.parsing.coordinates import CoordinateParser
from jarua.schemas.raw_tables import EDGES
from jarua.schemas.tables import NetworkName


def convert_posts(
    network_name: NetworkName, rows: MappedBatch, coordinates: CoordinateParser, are_ids_unique: bool, has_links: bool
) -> list[pa.Table]:
    """Return the entity and edge tables for the posts in `rows`.

    A post becomes a node if it has text, or if it has an id and `has_links` (the network has a links table). A named
    place becomes a node too, linked to the post's node or, if there is none, to the author.
    """
    table_name, author, seconds = rows.scan.table_name, rows.ids["author"], rows.parse_times()
    text, place = (rows.replace_null_sentinels(name, rows.get_text(name)) for name in ("text", "place"))
    provided_ids = values.replace_with_null(values.to_trimmed_text(rows.get_cells("id")), rows.table.missing)
    values.validate_ids(provided_ids, "id", is_float=False)
    is_node = pc.or_(text.is_valid(), pc.and_(provided_ids.is_valid(), has_links))
    contents = pa.table([provided_ids, author, text, place, seconds], list("12345")).filter(is_node)
    ids = pc.replace_with_mask(pa.nulls(len(rows), pa.string()), is_node, _build_post_ids(contents, are_ids_unique))
    lat, lon = coordinates.parse_points(table_name, *(_get_coordinate_column(rows, name) for name in ("lat", "lon")))
    checkin = {"time": seconds, "lat": lat, "lon": lon, "place": pc.utf8_lower(place)}
    location_ids = pc.binary_join_element_wise("location", checkin["place"], ":")
    is_post_location, is_author_location = pc.and_(place.is_valid(), is_node), pc.and_not(place.is_valid(), is_node)
    return [
        build_node_table(table_name, network_name, ids.drop_null(), "post", text.filter(is_node)),
        build_node_table(None, network_name, location_ids.drop_null(), "location", place.drop_null()),
        # A post that is a node is counted in the entities, so its edge has a null `table`.
        build_table(
            EDGES,
            table=pc.if_else(is_node, None, table_name),
            kind="post",
            side=network_name,
            src=author,
            dst=ids,
            **checkin,
        ),
        build_table(
            EDGES,
            kind="link",
            side=network_name,
            src=ids.filter(is_post_location),
            dst=location_ids.filter(is_post_location),
        ),
        build_table(
            EDGES,
            kind="post",
            side=network_name,
            src=author.filter(is_author_location),
            dst=location_ids.filter(is_author_location),
        ),
    ]


def _get_coordinate_column(rows: MappedBatch, name: str) -> pa.Array:
    """Return the field `name` as floats if its column is numeric, and otherwise as text."""
    return rows.parse_numbers(name)[0] if values.is_numeric(rows.get_cells(name).type) else rows.get_text(name)


def _build_post_ids(contents: pa.Table, are_unique: bool) -> pa.Array:
    """Return a node id for each row of `contents`: the post's id if `are_unique`, and otherwise a hash.

    Ids may restart at 1 in each file, so the hash covers id, author and text. For a post without an id, it covers
    author, text, place and time.
    """
    rows = zip(*(column.to_pylist() for column in contents.columns), strict=True)
    ids = (
        post_id if post_id and are_unique else _hash_post_content([post_id, *content[:2]] if post_id else content)
        for post_id, *content in rows
    )
    return pa.array((f"post:{post_id}" for post_id in ids), pa.string())


def _hash_post_content(content: list[Any]) -> str:
    return hashlib.blake2b(json.dumps(content).encode(), digest_size=12).hexdigest()
