"""Convert a job's files to two tables: entities (profiles and typed nodes) and edges (relations, links and pairs)."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, cast

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from jarua.config.inputs import Inputs, Network, PostTable, RelationTable, normalize_column_name
from jarua.errors import Refusal
from jarua.ingest.converters.attributes import AttributeConverter
from jarua.ingest.converters.posts import convert_posts
from jarua.ingest.converters.relations import build_relation_columns
from jarua.ingest.converters.table_builders import build_node_table, build_table, pack_attribute_values
from jarua.ingest.diagnostics import Diagnostics, format_truncated_list
from jarua.ingest.ids.aliases import AliasIndex, normalize_ids, to_string_array
from jarua.ingest.inference import schema_matching
from jarua.ingest.labels import read_labels
from jarua.ingest.mapping import MappedBatch
from jarua.ingest.opt_out import resolution
from jarua.ingest.opt_out.cascade import find_opted_out_nodes
from jarua.ingest.parsing import values
from jarua.ingest.readers import files
from jarua.ingest.readers.errors import FileParseError
from jarua.ingest.scan import TableScan
from jarua.ingest.validation.referential_integrity import ReferenceValidator
from jarua.progress import ProgressReporter
from jarua.schemas.raw_tables import EDGES, ENTITIES, QUARANTINED
from jarua.schemas.summaries import IngestRowCounts, IngestSummary, MultiNetworkSummary
from jarua.schemas.tables import NetworkName
from jarua.storage.location import Location

_ROW_GROUP_SIZE = 65_536


def ingest_inputs(inputs: Inputs, output_directory: Location, progress: ProgressReporter) -> IngestSummary:
    """Write `entities`, `edges` and `set_aside` to `output_directory`, or raise `Refusal` with all input errors."""
    diagnostics = Diagnostics()
    attributes = AttributeConverter(inputs, diagnostics)
    # Resolve the opt-out list first: nothing may be written if that fails.
    opt_out_list = resolution.OptOutList.from_inputs(inputs, diagnostics)
    with (
        _open_buffered_writer(output_directory / "entities", ENTITIES) as add_entities,
        _open_buffered_writer(output_directory / "edges", EDGES) as add_edges,
    ):
        valid_networks, names = [], [name for name, _ in inputs.iter_tables()]
        for network_name, network in inputs.networks_by_name.items():
            error_count = len(diagnostics.errors)
            for name, tables in _convert_network(
                network_name, network, opt_out_list.alias_indexes[network_name], attributes
            ):
                progress(names.index(name) / len(names), f"{name}: {diagnostics.read_counts[name]:,} rows")
                for table in tables:
                    (add_entities if table.schema == ENTITIES else add_edges)(table)
            valid_networks += [network_name] * (len(diagnostics.errors) == error_count)
        pairs = read_labels(inputs, opt_out_list.alias_indexes, diagnostics)
        edges = [
            (pair.table_name, pair.edge_type, *pair.ids, pair.person_id or pair.audit, *pair.network_names)
            for pair in pairs
        ]
        add_edges(
            _build_table_from_tuples(edges, EDGES, ["table", "kind", "src", "dst", "type", "src_side", "dst_side"])
        )
    dtypes = attributes.resolve_dtypes()
    attributes.coordinate_parser.report_diagnostics(diagnostics)
    validator = ReferenceValidator(inputs, output_directory, diagnostics)
    for network_name in valid_networks:
        validator.validate_network(network_name)
    if len(valid_networks) == len(inputs.networks_by_name):
        (validator.validate_labelled_accounts if inputs.is_multi_network else validator.validate_labelled_pairs)(pairs)
    diagnostics.raise_if_errors()
    if unmatched_lines := [entry.row.line for entry in opt_out_list.unmatched_entries]:
        diagnostics.warnings.append(
            f"opt_out: {len(unmatched_lines):,} ids match no account, and have no effect: "
            f"{format_truncated_list(unmatched_lines)}."
        )
    technical_columns = attributes.exclude_technical_columns([pair for pair in pairs if pair.is_match])
    field_types, unpaired_attributes = (
        attributes.resolve_field_types(dtypes),
        attributes.find_unpaired_attributes(technical_columns),
    )
    renamed = schema_matching.match_derived_columns(
        unpaired_attributes, attributes.attributes_by_network, attributes.derived_columns, field_types
    )
    paired = {name for names in renamed.values() for pair in names.items() for name in pair}
    if all(attributes.attributes_by_network.values()):
        unpaired = {network_name: names - paired for network_name, names in unpaired_attributes.items()}
        diagnostics.warnings += schema_matching.format_unpaired_warnings(
            unpaired, field_types, "networks." * bool(inputs.networks)
        )
    diagnostics.warnings += [
        *diagnostics.format_value_warnings(),
        *diagnostics.format_null_sentinel_warnings(),
        *diagnostics.format_unused_field_warnings(),
    ]
    if unread := inputs.unread_files:
        diagnostics.warnings.append(
            f"{len(unread):,} files or folders in the job's folder are not read: {format_truncated_list(unread)}."
        )
    (output_directory / "set_aside").write_table(
        _build_table_from_tuples(diagnostics.quarantined_rows, QUARANTINED, QUARANTINED.names)
    )
    row_counts = {
        name: IngestRowCounts(read=diagnostics.read_counts[name], set_aside=dict(diagnostics.quarantine_counts[name]))
        for name in diagnostics.read_counts
    }
    return IngestSummary(
        pool=MultiNetworkSummary(networks=list(inputs.networks_by_name), duplicates=inputs.networks_with_duplicates)
        if inputs.is_multi_network
        else None,
        kinds=dtypes,
        fields=field_types,
        declared=sorted(attributes.declared_types),
        day_first={
            network_name: attributes.field_type_detector.infer_day_first(network_name, field_types)
            for network_name in inputs.networks_by_name
        },
        renamed=renamed,
        left_out=technical_columns,
        rows=row_counts,
        warnings=diagnostics.warnings,
    )


def _convert_network(
    network_name: NetworkName, network: Network, alias_index: AliasIndex, attributes: AttributeConverter
) -> Iterator[tuple[str, list[pa.Table]]]:
    """Yield the input table's name and the entity and edge tables for each batch of `network`."""

    def convert_profiles(rows: MappedBatch) -> list[pa.Table]:
        attribute_values = pack_attribute_values(attributes.convert_batch(network_name, rows), len(rows))
        return [
            build_table(
                ENTITIES,
                table=rows.scan.table_name,
                side=network_name,
                id=rows.ids["id"],
                time=rows.parse_times(),
                values=attribute_values,
            )
        ]

    def convert_relations(rows: MappedBatch) -> list[pa.Table]:
        return [
            build_table(
                EDGES,
                table=rows.scan.table_name,
                kind="relation",
                side=network_name,
                **build_relation_columns(rows, _get_default_relation_type(rows, network)),
            )
        ]

    def convert_links(rows: MappedBatch) -> list[pa.Table]:
        return [build_table(EDGES, table=rows.scan.table_name, kind="link", side=network_name, **rows.ids)]

    def convert_nodes(rows: MappedBatch) -> list[pa.Table]:
        rows.drop_rows(rows.get_text("type").is_null(), "no type")
        types = pa.array(map(normalize_column_name, rows.get_text("type").to_pylist()), pa.string())
        if values.count_true(pc.equal(types, "user")):
            raise FileParseError('has nodes of type "user". List users in the profiles, and leave them out here.')
        text = rows.replace_null_sentinels("text", rows.get_text("text"))
        return [build_node_table(rows.scan.table_name, network_name, rows.ids["id"], types, text)]

    alias_index = replace(
        alias_index,
        opted_out_keys=pa.concat_arrays(
            [alias_index.opted_out_keys, normalize_ids(to_string_array(find_opted_out_nodes(network, alias_index)))]
        ),
    )
    are_ids_unique = _is_single_file(network.posts)
    converters: dict[str, Callable[[MappedBatch], list[pa.Table]]] = {
        "profiles": convert_profiles,
        "relations": convert_relations,
        "nodes": convert_nodes,
        "links": convert_links,
        "posts": lambda rows: convert_posts(
            network_name, rows, attributes.coordinate_parser, are_ids_unique, bool(network.links)
        ),
    }
    for role, tables in network:
        for table in tables:
            scan = TableScan(
                f"{network_name}.{role}", table, attributes.diagnostics, dict.fromkeys(table.id_fields, alias_index)
            )
            yield from ((scan.table_name, converted) for converted in scan.map_batches(converters[role]))


def _get_default_relation_type(rows: MappedBatch, network: Network) -> str | None:
    """Return a relation type that identifies the table of `rows`.

    Return None if `network` has one relation table, or if the table takes ids from its file names.
    """
    if len(network.relations) == 1 or rows.table.uses_file_names():
        return None
    return f"table {network.relations.index(cast(RelationTable, rows.table)) + 1}"


def _is_single_file(tables: list[PostTable]) -> bool:
    """Return whether `tables` match exactly one file in total."""
    try:
        return sum(len(files.find_files(table)) for table in tables) == 1
    except Refusal:  # reported when the table is scanned
        return False


def _build_table_from_tuples(rows: list[Any], schema: pa.Schema, names: list[str]) -> pa.Table:
    """Build a table of `schema` from `rows`, tuples of strings for the columns `names`."""
    return build_table(
        schema, **{name: pa.array([row[index] for row in rows], pa.string()) for index, name in enumerate(names)}
    )


@contextmanager
def _open_buffered_writer(location: Location, schema: pa.Schema) -> Iterator[Callable[[pa.Table], None]]:
    """Yield a function that appends tables to the Parquet file `location`, buffering `_ROW_GROUP_SIZE` rows."""
    buffer, row_count = [schema.empty_table()], 0

    def append_table(table: pa.Table) -> None:
        nonlocal row_count
        buffer.append(table)
        if (row_count := row_count + len(table)) >= _ROW_GROUP_SIZE:
            writer.write_table(pa.concat_tables(buffer))
            buffer[1:], row_count = [], 0

    with location.open_write() as stream, pq.ParquetWriter(stream, schema) as writer:
        yield append_table
        writer.write_table(pa.concat_tables(buffer))
