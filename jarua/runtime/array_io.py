"""Converts between the Parquet tables of a run directory and the arrays of `jarua.ml`."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, batched, pairwise
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from jarua.ml.core.checkins import Checkins
from jarua.ml.core.dataset import Dataset, TextColumn, TypedEdges, TypedField
from jarua.ml.core.pairs import IndexRanges, Pairs
from jarua.ml.core.resource_profile import ResourceProfile, derive_resource_profile
from jarua.ml.core.sparse import build_symmetric_matrix
from jarua.ml.people.pool import Known, Pool, people_of
from jarua.runtime.run_directory import RunDirectory, StepOutput
from jarua.schemas import tables
from jarua.schemas.summaries import CleanSummary, get_network_names, get_user_counts
from jarua.storage import array_store
from jarua.storage.location import Location

_MAX_TABLE_SCANS = 16


def get_index_ranges(run: RunDirectory) -> tuple[IndexRanges, IndexRanges]:
    """Return the source's and the target's index ranges, first of the accounts and then of the typed nodes.

    In a multi-network run, the source range and the target range both cover all networks.
    """
    summary = run.get_stage_output("clean").summary
    user_counts, node_counts = (
        [summary["sizes"][f"{network}_{entity_type}"] for network in get_network_names(summary)]
        for entity_type in ("users", "nodes")
    )
    if summary.get("pool"):
        return IndexRanges(*[range(sum(user_counts))] * 2), IndexRanges(
            *[range(sum(user_counts), sum(user_counts + node_counts))] * 2
        )
    ranges = [range(*bounds) for bounds in pairwise(accumulate(user_counts + node_counts, initial=0))]
    return IndexRanges(*ranges[:2]), IndexRanges(*ranges[2:])


def build_account_index(run: RunDirectory) -> Pool:
    """Return each account's network index, and which networks allow duplicates. Also valid for a two-network run."""
    summary = run.get_stage_output("clean").summary
    user_counts, duplicate_networks = (
        get_user_counts(summary),
        pool_summary["duplicates"] if (pool_summary := summary.get("pool")) else [],
    )
    return Pool(
        np.repeat(np.arange(len(user_counts), dtype=np.int32), [*user_counts.values()]),
        np.isin([*user_counts], duplicate_networks),
    )


def read_constraints(run: RunDirectory) -> Known:
    """Read the clustering constraints: the anchors' clusters, the accounts with a person id, and rejected pairs."""
    account_count, members = (
        get_index_ranges(run)[0].stop,
        (run.get_stage_output("clean").directory / "members").read_table().sort_by("person"),
    )
    account_indices, person_indices = members["user"].to_numpy(), _encode_labels(members["person"]).to_numpy()
    member_pairs = Pairs(account_indices[:-1], account_indices[1:]).take(person_indices[:-1] == person_indices[1:])
    anchors = Pairs.concatenate(read_labelled_pairs(run, "anchors"), member_pairs)
    return Known(
        people_of(anchors, account_count),
        np.isin(np.arange(account_count), account_indices),
        read_labelled_pairs(run, "rejected"),
    )


def get_resource_profile(run: RunDirectory) -> ResourceProfile:
    """Return the resource limits for the run's account count and its `matcher.budget` setting."""
    return derive_resource_profile(get_index_ranges(run)[0].stop, run.plan.settings.matcher.budget)


def read_dataset(run: RunDirectory) -> Dataset:
    """Read the outputs of the clean and describe steps into a `Dataset`.

    In an out-of-core run, each part is written to the array store before the next is read.
    """
    clean, (user_ranges, node_ranges) = run.get_stage_output("clean"), get_index_ranges(run)
    attributes = {
        type_name: dict(_read_attributes(clean, type_name, user_ranges.stop)) for type_name in _ATTRIBUTE_CONVERTERS
    }
    typed_nodes = (clean.directory / "nodes").read_table(["node", "type", "latin", "words"])
    indirect_paths = (run.get_stage_output("describe").directory / "paths").read_table(
        filters=[("hops", ">", 1), ("node", ">=", user_ranges.stop)]
    )
    return Dataset(
        user_ranges,
        node_ranges,
        relations=array_store.to_memory_mapped(read_edges(clean.directory / "relations", node_ranges.stop)),
        links=read_edges(clean.directory / "links", node_ranges.stop),
        indirect_links=build_symmetric_matrix(
            indirect_paths["user"].to_numpy(), indirect_paths["node"].to_numpy(), node_ranges.stop
        ),
        typed_edges=_read_typed_edges(clean),
        checkins=read_checkins(clean),
        texts=attributes["text"],
        fields=_read_fields(clean, user_ranges.stop),
        vectors=attributes["vector"],
        numbers=attributes["number"],
        node_texts=_build_texts(typed_nodes, "node", node_ranges.stop) if len(typed_nodes) else None,
        node_types={
            type_name: np.sort(typed_nodes.filter(pc.field("type") == type_name)["node"].to_numpy())
            for type_name in sorted(pc.unique(typed_nodes["type"]).to_pylist())
        },
    )


def read_raw_attribute(run: RunDirectory, attribute: str) -> pa.Array:
    """Return the values of `attribute` before normalization, by account index."""
    clean = run.get_stage_output("clean")
    (attribute_type,) = (entry["kind"] for entry in clean.summary["attributes"] if entry["name"] == attribute)
    column = {"text": "raw", "number": "value", "vector": "vector"}[attribute_type]
    return _read_attribute_by_user(
        clean.directory / f"{attribute_type}s", attribute, column, get_index_ranges(run)[0].stop
    )


def _read_attribute_by_user(location: Location, attribute: str, column: str, user_count: int) -> pa.Array:
    """Return `column` of the rows for `attribute`, by account index, with null for an account that has no row."""
    rows = location.read_table(["user", column], [("attribute", "=", attribute)])
    return rows[column].take(_find_row_indices(rows["user"], user_count)).combine_chunks()


def _read_typed_edges(clean: StepOutput[CleanSummary]) -> TypedEdges | None:
    """Read the directed, typed edges of the `arcs` table in sorted order, or return None if there are none."""
    if not clean.summary["counts"].get("arcs"):
        return None
    edges = (clean.directory / "arcs").read_table().sort_by([(name, "ascending") for name in ("src", "dst", "type")])
    edges = edges.set_column(edges.schema.get_field_index("type"), "type", _encode_labels(edges["type"]))
    return TypedEdges(*(edges[name].to_numpy() for name in TypedEdges._fields))


def read_checkins(clean: StepOutput[CleanSummary]) -> Checkins | None:
    """Read the check-ins of the `visits` table in sorted order, or return None if there are none."""
    if not clean.summary["counts"].get("visits"):
        return None
    checkins = (clean.directory / "visits").read_table().sort_by([(name, "ascending") for name in Checkins._fields])
    checkins = checkins.set_column(checkins.schema.get_field_index("place"), "place", _encode_labels(checkins["place"]))
    return Checkins(*(checkins[name].to_numpy() for name in Checkins._fields))


def _encode_labels(labels: pa.ChunkedArray) -> pa.ChunkedArray:
    """Replace each label by its index among the sorted distinct `labels`, and null by -1."""
    return pc.index_in(labels, labels.unique().drop_null().sort()).fill_null(-1)


def _read_fields(clean: StepOutput[CleanSummary], user_count: int) -> dict[str, TypedField]:
    """Return the field type and the accounts' normalized keys of each attribute that has a field type, by name."""
    field_types = {entry["name"]: entry["field"] for entry in clean.summary["attributes"] if "field" in entry}
    return {
        name: TypedField(field_type, _read_attribute_by_user(clean.directory / "fields", name, "key", user_count))
        for name, field_type in field_types.items()
    }


def _find_row_indices(indices: pa.ChunkedArray, size: int) -> pa.Array:
    """Return the position in `indices` of each integer in `range(size)`, or null where it is absent."""
    return pc.index_in(pa.array(np.arange(size)), indices.combine_chunks())


def read_edges(location: Location, size: int, filters: Any = None) -> sp.csr_array:
    """Read the `src` and `dst` columns at `location` as a symmetric `size` x `size` adjacency matrix."""
    edges = location.read_table(["src", "dst"], filters)
    return build_symmetric_matrix(edges["src"].to_numpy(), edges["dst"].to_numpy(), size)


def read_pairs(location: Location, *columns: str, filters: Any = None) -> tuple[Any, ...]:
    """Return the pairs of the table at `location` in sorted order, followed by one array for each of `columns`."""
    table = location.read_table(["source", "target", *columns], filters).sort_by(
        [(end, "ascending") for end in tables.PAIR_ENDS]
    )
    source, target, *column_values = (column.to_numpy() for column in table.columns)
    return Pairs(source.astype(np.int32), target.astype(np.int32)), *column_values


def read_labelled_pairs(run: RunDirectory, table: Literal["anchors", "rejected"], filters: Any = None) -> Pairs:
    """Read the positive (`anchors`) or negative (`rejected`) pairs that the clean step wrote."""
    return read_pairs(run.get_stage_output("clean").directory / table, filters=filters)[0]


def read_embeddings(directory: Location) -> np.ndarray:
    """Read the `embeddings` table in `directory` as a float32 matrix."""
    return to_matrix((directory / "embeddings").read_table()["vector"])


def write_embeddings(directory: Location, embeddings: np.ndarray) -> None:
    """Write the matrix `embeddings` as the `embeddings` table in `directory`."""
    (directory / "embeddings").write_table(pa.table({"vector": to_vector_column(embeddings)}))


def build_pairs_table(pairs: Pairs, **columns: Any) -> pa.Table:
    """Return a table of `pairs` and `columns`. A scalar column is broadcast to all rows."""
    index_columns = {end: indices.astype(np.int64) for end, indices in pairs._asdict().items()}
    return pa.table(index_columns | {name: np.broadcast_to(values, pairs.size) for name, values in columns.items()})


def write_soft_matches(directory: Location, folds: Sequence[tuple[Pairs, Any, Any]]) -> None:
    """Write the `pairs` table in `directory`. Each of `folds` is a tuple of pairs, weights and a trusted mask."""
    fold_tables = [
        build_pairs_table(pairs, fold=fold_index, weight=weights, trusted=is_trusted)
        for fold_index, (pairs, weights, is_trusted) in enumerate(folds)
    ]
    (directory / "pairs").write_table(
        pa.concat_tables(table.select(tables.PAIRS.names).cast(tables.PAIRS) for table in fold_tables)
    )


def to_vector_column(matrix: np.ndarray) -> pa.Array:
    """Convert `matrix` to an Arrow array with one fixed-size list per row."""
    return pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])


def to_matrix(vectors: pa.ChunkedArray) -> np.ndarray:
    """Convert an Arrow column of equal-length lists to a float32 matrix."""
    return pc.list_flatten(vectors).to_numpy().astype(np.float32).reshape(len(vectors), -1)


def scatter_rows(values: np.ndarray, indices: pa.ChunkedArray, size: int) -> np.ndarray:
    """Return an array of `size` rows, with `values` at `indices` and NaN in all other rows."""
    scattered = np.full((size, *values.shape[1:]), np.nan, values.dtype)
    scattered[indices.to_numpy()] = values
    return scattered


def read_published_ids(run: RunDirectory) -> pa.Array:
    """Return the ids that the published pair tables use, by account index."""
    return get_published_ids(read_accounts(run), run.get_stage_output("clean").summary)


def read_accounts(run: RunDirectory) -> pa.Table:
    """Read the accounts table, whose columns include `side` (the network) and `id`, sorted by account index."""
    return (run.get_stage_output("clean").directory / "users").read_table().sort_by("user")


def read_qualified_ids(run: RunDirectory) -> pa.Array:
    """Return NETWORK:ID by account index. Unlike the index, it identifies the same account in every run."""
    users = read_accounts(run)
    return qualify_ids(users["side"], users["id"])


def get_published_ids(users: pa.Table, summary: CleanSummary) -> pa.Array:
    """Return the ids of `users`: qualified as NETWORK:ID in a multi-network run, and unqualified otherwise."""
    return qualify_ids(users["side"], users["id"]) if summary.get("pool") else users["id"].combine_chunks()


def qualify_ids(networks: pa.ChunkedArray | str, ids: pa.ChunkedArray) -> pa.Array:
    """Join `networks` and `ids` element-wise as NETWORK:ID."""
    return pc.binary_join_element_wise(networks, ids, ":").combine_chunks()


def _read_attributes(
    clean: StepOutput[CleanSummary], attribute_type: str, user_count: int
) -> Iterator[tuple[str, Any]]:
    """Yield the name and the values of each non-empty attribute of `attribute_type`, sorted by name.

    The attributes are read in batches, which limits memory use and takes at most `_MAX_TABLE_SCANS` table scans.
    """
    names = sorted(
        entry["name"]
        for entry in clean.summary["attributes"]
        if entry["kind"] == attribute_type and any(entry["filled"].values())
    )
    columns, convert = _ATTRIBUTE_CONVERTERS[attribute_type]
    for name_batch in batched(names, 1 + len(names) // _MAX_TABLE_SCANS, strict=False):
        rows = (clean.directory / f"{attribute_type}s").read_table(
            ["attribute", "user", *columns], [("attribute", "in", name_batch)]
        )
        for name in name_batch:
            attribute_rows = rows.filter(pc.equal(rows["attribute"], name)) if name_batch[1:] else rows
            yield name, array_store.to_memory_mapped(convert(attribute_rows, "user", user_count))


def _build_texts(rows: pa.Table, index_column: str, size: int) -> TextColumn:
    """Return the texts of `rows` as arrays of length `size`, indexed by `index_column`, with null for missing rows."""
    row_indices = _find_row_indices(rows[index_column], size)
    return TextColumn(*(rows[column].take(row_indices).combine_chunks() for column in TextColumn._fields))


_ATTRIBUTE_CONVERTERS: dict[str, Any] = {
    "text": (TextColumn._fields, _build_texts),
    "vector": (
        ["vector"],
        lambda rows, index_column, size: scatter_rows(to_matrix(rows["vector"]), rows[index_column], size),
    ),
    "number": (
        ["value"],
        lambda rows, index_column, size: scatter_rows(rows["value"].to_numpy(), rows[index_column], size),
    ),
}
"""For each attribute type, the columns to read and a function that converts the rows to one value per account."""
