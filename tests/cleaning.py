"""A helper that runs the ingest and clean stages on a small dataset."""

import uuid

from jarua.ingest.pipeline import ingest_inputs
from jarua.jobs.clean import clean_ingested_tables
from jarua.progress import ProgressReporter
from jarua.schemas import tables
from jarua.storage.location import Location
from tests.crawls import create_job

CLEAN_SCHEMAS = {
    "users": tables.USERS, "texts": tables.TEXTS, "vectors": tables.VECTORS, "numbers": tables.NUMBERS,
    "relations": tables.RELATIONS, "nodes": tables.NODES, "links": tables.RELATIONS, "anchors": tables.ANCHORS,
    "rejected": tables.REJECTED, "arcs": tables.ARCS, "visits": tables.CHECKINS, "fields": tables.FIELDS,
    "members": tables.MEMBERS,
}  # fmt: skip


def ingest_and_clean(engine, directory, files, overrides=()):
    """Return the clean stage's summary and its tables as sorted tuples, after asserting their schemas."""
    directory = directory / uuid.uuid4().hex
    ingest_directory, clean_directory = Location.from_path(directory / "raw"), Location.from_path(directory / "out")
    summary = clean_ingested_tables(
        engine,
        ingest_directory,
        ingest_inputs(
            create_job(directory / "in", files, None, overrides).inputs, ingest_directory, ProgressReporter()
        ),
        clean_directory,
    )
    outputs = {name: (clean_directory / name).read_table() for name in clean_directory.list_names()}
    for name, schema in CLEAN_SCHEMAS.items():
        assert outputs[name].schema.names == schema.names
        assert outputs[name].schema.types == schema.types
    return summary, {
        name: sorted((tuple(row.values()) for row in table.to_pylist()), key=str) for name, table in outputs.items()
    }
