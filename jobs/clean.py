"""The clean stage: build deduplicated, typed tables over one index space, and account for every input row."""

from collections import Counter
from collections.abc import Callable, Collection
from functools import partial
from typing import Any, cast

import pyarrow as pa
import pyarrow.compute as pc

from jarua.engine.frames import Engine, Frame
from jarua.pipelines import clean
from jarua.pipelines.clean_summary import Row, build_clean_summary, format_invalid_value_warnings
from jarua.pipelines.edge_direction import infer_edge_directions
from jarua.pipelines.fields import compute_field_keys
from jarua.pipelines.leakage import find_leaky_columns
from jarua.runtime.task import Task
from jarua.schemas import tables
from jarua.schemas.raw_tables import EDGES, ENTITIES, QUARANTINED
from jarua.schemas.summaries import CleanSummary, IngestSummary
from jarua.storage.location import Location


def run(task: Task) -> CleanSummary:
    """Clean ingest's output on the selected engine, and write the tables to `task.output_directory`."""
    ingest_output = task.run.get_stage_output("ingest")
    with task.engines.open_table_engine() as engine:
        summary = clean_ingested_tables(engine, ingest_output.directory, ingest_output.summary, task.output_directory)
    summary["engine"] = engine.name
    return summary


def clean_ingested_tables(
    engine: Engine,
    ingest_directory: Location,
    ingest_summary: IngestSummary,
    output_directory: Location,
    skipped_tables: Collection[str] = (),
) -> CleanSummary:
    """Write the clean tables for `ingest_directory` to `output_directory`, and return their summary.

    `skipped_tables` are neither written nor counted.
    """
    raw_edges = engine.read_parquet(ingest_directory / "edges", EDGES)
    raw_entities = clean.drop_attributes(
        engine.read_parquet(ingest_directory / "entities", ENTITIES), ingest_summary["left_out"]
    )
    entities = clean.merge_entities(clean.rename_attributes(raw_entities, ingest_summary["renamed"]), raw_edges)
    entity_counts = clean.count_entities(entities).collect_rows()
    edges = clean.merge_edges(raw_edges, entities).cache()
    checkins = clean.merge_checkins(raw_edges, entities).cache()
    edge_counts = clean.count_edges_and_values(edges, checkins, entities).collect_rows()
    relation_summaries, arcs, warnings = infer_edge_directions(clean.select_typed_relations(edges))
    has_types, user_count = (
        bool(warnings) or any(relation_summary["types"] > 1 for relation_summary in relation_summaries.values()),
        sum(row["kept"] for row in entity_counts if not row["type"]),
    )
    attribute_types = ingest_summary["kinds"]
    # A value's row type is its attribute's type. An edge's is its edge type, or "aside" if it is quarantined.
    present_types = {
        "aside" if row["reason"] else attribute_types.get(row["attribute"], row["kind"]) for row in edge_counts
    }
    present_types |= {"node" if row["type"] else "user" for row in entity_counts}
    present_types |= {
        "arc" if arcs else "",
        "field" if ingest_summary["fields"] else "",
        *(ingest_summary["rows"].keys() & {"review"}),
    }
    quarantine_path = ingest_directory / "set_aside"
    # The tables that need Python batch functions come first, because they are the slowest.
    outputs: dict[str, tuple[str, pa.Schema, Callable[[], Frame]]] = {
        "texts": ("text", tables.TEXTS, lambda: clean.select_texts(entities, attribute_types)),
        "nodes": ("node", tables.NODES, lambda: clean.select_nodes(entities)),
        "fields": (
            "field",
            tables.FIELDS,
            lambda: compute_field_keys(
                clean.select_values(entities), ingest_summary["fields"], ingest_summary["day_first"]
            ),
        ),
        "users": ("user", tables.USERS, lambda: clean.select_users(entities)),
        "numbers": ("number", tables.NUMBERS, lambda: clean.select_numeric_values(entities, attribute_types)),
        "vectors": ("vector", tables.VECTORS, lambda: clean.select_vectors(entities, attribute_types)),
        "relations": ("relation", tables.RELATIONS, lambda: clean.select_relations(edges, has_types)),
        "arcs": ("arc", tables.ARCS, lambda: cast(Frame, arcs)),
        "visits": ("post", tables.CHECKINS, lambda: clean.select_checkins(checkins, user_count)),
        "links": ("link", tables.RELATIONS, lambda: clean.select_valid_edges(edges, "link")),
        "anchors": ("anchor", tables.ANCHORS, lambda: clean.select_pairs(edges, "anchor")),
        "members": ("member", tables.MEMBERS, lambda: clean.select_members(edges)),
        "rejected": ("rejected", tables.REJECTED, lambda: clean.select_pairs(edges, "rejected")),
        "audited": ("review", tables.AUDITED, lambda: clean.select_audited_pairs(edges)),
        "set_aside": (
            "aside",
            QUARANTINED,
            lambda: clean.select_quarantined_rows(edges, engine.read_parquet(quarantine_path, QUARANTINED)),
        ),
    }

    def write_output_table(name: str) -> None:
        row_type, schema, build_frame = outputs[name]
        if row_type in present_types:
            build_frame().write_parquet(output_directory / name, schema)
        else:  # no row has this type, so skip the query
            (output_directory / name / "part-0.parquet").write_table(
                quarantine_path.read_table() if row_type == "aside" else schema.empty_table()
            )

    def collect_leaky_columns() -> list[Row]:
        if present_types.isdisjoint({"text", "number"}):
            return []
        return find_leaky_columns(
            clean.select_equality_keys(entities, attribute_types), clean.select_partners(edges, entities).cache()
        ).collect_rows()

    table_names = [name for name in outputs if name not in skipped_tables]
    queries: list[Callable[[], Any]] = [
        collect_leaky_columns,
        *(partial(write_output_table, name) for name in table_names),
    ]
    leaky_columns, *_ = engine.run_concurrently(*queries)
    row_counts = {name: len((output_directory / name).read_table([])) for name in table_names}
    summary = build_clean_summary(ingest_summary, entity_counts, edge_counts, leaky_columns, row_counts) | {
        "relations": relation_summaries
    }
    invalid_value_attributes = (output_directory / "fields").read_table(["attribute"], pc.field("key").is_null())[
        "attribute"
    ]
    summary["warnings"] += [
        *warnings,
        *format_invalid_value_warnings(
            summary["attributes"], Counter(invalid_value_attributes.to_pylist()), ingest_summary["declared"]
        ),
    ]
    return summary
