"""Helpers that write small input datasets and run ingest on them."""

import json
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from jarua.errors import Refusal
from jarua.ingest.job.loader import load_job
from jarua.ingest.pipeline import ingest_inputs
from jarua.progress import ProgressReporter
from jarua.storage.location import Location

DEFAULT_TARGET_FILES = {"target/profiles.csv": "id\nt1\nt2\nt3\n"}


def write_files(directory, files):
    """Write `files` under `directory`: text and bytes verbatim, columns as Parquet, anything else as JSON (Lines)."""
    for name, content in files.items():
        path = Path(directory, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str | bytes):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        elif name.endswith(".parquet"):
            pq.write_table(pa.table(content), path)
        else:
            path.write_text("".join(json.dumps(page) + "\n" for page in (content if ".jsonl" in name else [content])))
    return directory


def create_job(directory, files, job=None, overrides=()):
    """Write `files`, and load them as a directory job or with the YAML text `job`.

    If neither defines a target, `DEFAULT_TARGET_FILES` adds three users without attributes.
    """
    has_target = any(name.startswith(("target", "networks")) for name in files) or "target:" in (job or "")
    write_files(directory, files if has_target else files | DEFAULT_TARGET_FILES)
    if job:
        write_files(directory, {"job.yaml": job if has_target else f"{job}\ntarget: target/profiles.csv"})
    return load_job(directory / "job.yaml" if job else directory, overrides=overrides)


def ingest_job(job):
    """Ingest `job`, and return its summary fields and its output rows as attributes of one namespace."""
    with tempfile.TemporaryDirectory() as name:
        output_directory = Location(name)
        summary = ingest_inputs(job.inputs, output_directory, ProgressReporter())
        entities, edges, quarantined = (
            (output_directory / table).read_table().to_pylist() for table in ("entities", "edges", "set_aside")
        )
    for row in entities:
        row["values"] = {value["attribute"]: value["raw"] or value["vector"] for value in row["values"]}
    source = [row for row in entities if row["side"] == "source"]
    return SimpleNamespace(
        **summary,
        entities=entities,
        edges=edges,
        users={row["id"]: row["values"] for row in source if not row["type"]},
        nodes={row["id"]: (row["type"], row["values"].get("text")) for row in source if row["type"]},
        relations=sorted((row["src"], row["dst"]) for row in edges if row["table"] == "source.relations"),
        links=sorted((row["src"], row["dst"]) for row in edges if row["kind"] in ("link", "post") and row["dst"]),
        checkins=[tuple(row[key] for key in ("src", "time", "lat", "lon")) for row in edges if row["kind"] == "post"],
        pairs=sorted((row["kind"], row["src"], row["dst"]) for row in edges if not row["side"]),
        set_aside=[(row["reason"], row["row"]) for row in quarantined],
    )


def ingest_files(directory, files, job=None, overrides=()):
    """Create a job from `files`, and return the result of `ingest_job`."""
    return ingest_job(create_job(directory, files, job, overrides))


def capture_ingest_error(directory, files, job=None, overrides=()):
    """Return the message of the `Refusal` that `ingest_files` must raise."""
    with pytest.raises(Refusal) as caught:
        ingest_files(directory, files, job, overrides)
    return str(caught.value)
