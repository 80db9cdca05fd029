"""Jobs whose tables are pandas, Arrow, Spark or networkx objects."""

from pathlib import Path

import networkx as nx
import pandas as pd
import pyarrow as pa
import pytest

from jarua.errors import Refusal
from jarua.ingest.fingerprint import compute_fingerprint
from jarua.ingest.job.in_memory import open_job, save_and_load_job
from jarua.storage.location import Location
from tests.crawls import ingest_job

LONG_ID = 9_000_000_000_000_000_001
EXPECTED_USERS = {"7": {"name": "Ann", "age": "30"}, str(LONG_ID): {}}
COLUMNS = {"id": [7, LONG_ID], "name": ["Ann", None], "age": [30, None]}
EDGES = {"src": [7], "dst": [LONG_ID]}
TARGET = pd.DataFrame({"id": ["t1", 2]})


def build_graph():
    """Return a networkx graph with the users of `COLUMNS` and the edge of `EDGES`."""
    network = nx.MultiDiGraph([(7, LONG_ID)])
    network.add_node(7, name="Ann", age=30)
    return network


def test_every_table_type_yields_the_same_network(spark, tmp_path):
    sources = [
        {"profiles": pd.DataFrame(COLUMNS, index=[5, 3]), "relations": pd.DataFrame(EDGES)},
        {"profiles": pd.DataFrame(COLUMNS).set_index("id"), "relations": build_graph()},
        {"profiles": pa.table(COLUMNS), "relations": [{"path": pa.table(EDGES), "src": "src"}]},
        {"profiles": spark.createDataFrame(pa.table(COLUMNS)), "relations": spark.createDataFrame(pa.table(EDGES))},
        build_graph(),
    ]
    anchors = pd.DataFrame({"source_id": [LONG_ID], "target_id": [2]})

    for source in sources:
        result = ingest_job(
            save_and_load_job({"source": source, "target": TARGET, "anchors": anchors}, Location.from_path(tmp_path))
        )

        assert (result.users, result.kinds) == (EXPECTED_USERS, {"age": "number", "name": "text"})
        assert (result.relations, result.pairs) == ([("7", str(LONG_ID))], [("anchor", str(LONG_ID), "2")])


def test_temporary_copies_are_deleted_and_equal_tables_have_equal_fingerprints():
    job = {"source": build_graph(), "target": TARGET, "opt_out": {"source": pd.Series([7])}}

    with open_job(job, None, ()) as first, open_job(job, None, ()) as second:
        (copies, first_digest), (_, second_digest) = (
            compute_fingerprint(first.inputs),
            compute_fingerprint(second.inputs),
        )
        assert ingest_job(first).users == {str(LONG_ID): {}}

    assert first_digest == second_digest
    assert [Path(copy).exists() for copy in copies] == [False] * 4


def test_ids_that_pandas_coerced_to_float_are_rejected(tmp_path):
    with pytest.raises(Refusal, match=r"source.parquet: .* floating-point"):
        ingest_job(
            save_and_load_job(
                {"source": pd.DataFrame({"id": [LONG_ID, None]}), "target": TARGET}, Location.from_path(tmp_path)
            )
        )
