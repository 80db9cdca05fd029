"""Loads a job whose tables are in memory: pandas, Arrow or Spark tables, and networkx graphs."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from jarua.config.job import Job
from jarua.errors import Refusal
from jarua.ingest.job.loader import load_job
from jarua.schemas.tables import PAIR_ENDS
from jarua.storage.location import Location


@contextmanager
def open_job(
    job: str | os.PathLike[str] | Mapping[str, Any], preset: str | None, overrides: Sequence[str]
) -> Iterator[Job]:
    """Load `job` from a path or a mapping, for the duration of the context.

    In-memory tables are copied to a temporary directory, never to the run directory, and are deleted on exit.
    """
    with tempfile.TemporaryDirectory(prefix="jarua-") as directory:
        yield (
            save_and_load_job(job, Location.from_path(directory), preset, overrides)
            if isinstance(job, Mapping)
            else load_job(job, preset, overrides)
        )


def save_and_load_job(
    job: Mapping[str, Any], directory: Location, preset: str | None = None, overrides: Sequence[str] = ()
) -> Job:
    """Write each in-memory table in `job` to a Parquet file in `directory`, and load the job with those paths."""
    # A table that is passed twice is written to one file, so that its relation columns do not become attributes.
    uris_by_object_id: dict[int, str] = {}

    def save_tables(value: Any, keys: tuple[str, ...]) -> Any:
        """Return `value`, the job's subtree at `keys`, with each table replaced by the URI of its Parquet copy."""
        name = ".".join(keys)
        file = directory / f"{name}.parquet"
        if isinstance(value, Mapping):
            return {key: save_tables(item, (*keys, str(key))) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [save_tables(item, (*keys, str(index))) for index, item in enumerate(value)]
        if hasattr(value, "adj") and hasattr(value, "edges"):
            if name in PAIR_ENDS or keys[:-1] == ("networks",):
                return save_tables({"profiles": value, "relations": value}, keys)
            file.write_table(_convert_networkx_graph(value, name, as_nodes="profiles" in keys or "nodes" in keys))
            return file.uri
        if id(value) not in uris_by_object_id:
            if isinstance(value, pd.DataFrame | pd.Series):
                file.write_table(
                    _convert_pandas_frame(value.to_frame(value.name or "id") if value.ndim == 1 else value, name)
                )
            elif hasattr(value, "mapInArrow"):
                _write_spark_frame(value, file)
            elif hasattr(value, "__arrow_c_stream__"):
                file.write_table(pa.table(value))
            else:
                return value
            uris_by_object_id[id(value)] = file.uri
        return uris_by_object_id[id(value)]

    return load_job(save_tables(job, ()), preset, overrides)


def _convert_pandas_frame(frame: pd.DataFrame, name: str) -> pa.Table:
    """Convert `frame` to Arrow, with its named index levels as columns. `name` identifies it in errors."""
    if frame.columns.has_duplicates:
        raise Refusal(f"{name}: two columns have the same name. Rename or drop one.")
    frame = frame.reset_index([level for level in frame.index.names if level and level not in frame.columns])
    return pa.table({str(column): _convert_pandas_series(frame[column]) for column in frame.columns})


def _convert_pandas_series(cells: pd.Series) -> pa.Array:
    """Convert `cells` to Arrow. Mixed types and integers that overflow become strings."""
    try:
        return pa.array(cells, from_pandas=True)
    except pa.ArrowException, OverflowError:
        return pa.array(cells.map(str, na_action="ignore"), pa.string(), from_pandas=True)


def _convert_networkx_graph(graph: Any, name: str, as_nodes: bool) -> pa.Table:
    """Return the nodes of `graph` with their attributes if `as_nodes`, or else its edge list."""
    if len(set(map(str, graph))) < len(graph):
        raise Refusal(f'{name}: different nodes have the same id as text, as 1 and "1" do. Relabel them.')
    if not as_nodes:
        directedness = {"directed": str(graph.is_directed())}
        edges = [
            {**data, **directedness, "src": str(src), "dst": str(dst)} for src, dst, data in graph.edges(data=True)
        ]
        frame = pd.DataFrame(edges or {"src": [], "dst": []}, dtype=object)
        return _convert_pandas_frame(
            frame.filter(["src", "dst", "directed", "kind", "type", "relation", "weight"]), name
        )
    records = [{**data, "id": str(node)} for node, data in graph.nodes(data=True)]
    return _convert_pandas_frame(pd.DataFrame(records or {"id": []}, dtype=object), name)


def _write_spark_frame(frame: Any, file: Location) -> None:
    """Write `frame` to `file` from the driver, one partition at a time: executors may lack access to `file`."""

    def serialize_batches(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Encode each of `batches` as one row that contains its Arrow IPC stream."""
        for batch in batches:
            sink = pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, batch.schema) as writer:
                writer.write(batch)
            yield pa.record_batch({"batch": [sink.getvalue().to_pybytes()]})

    empty_table = frame.limit(0).toArrow()
    with file.open_write() as stream, pq.ParquetWriter(stream, empty_table.schema) as writer:
        for row in frame.mapInArrow(serialize_batches, "batch binary").toLocalIterator():
            writer.write_table(pa.ipc.open_stream(bytes(row.batch)).read_all().cast(empty_table.schema))
