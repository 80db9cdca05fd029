"""`jarua import` on the file layout of the published JARUA dataset."""

import pickle
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

from jarua.errors import Refusal
from jarua.ingest.evaluation_files import read_truth
from jarua.ingest.job.import_dataset import import_jarua_dataset
from jarua.ingest.job.loader import load_job
from tests.crawls import ingest_job, write_files

ATTRS = [[f"name {index}", "", f"title {index}"] for index in range(5)]


def write_published_dataset(directory, attrs):
    """Write a five-node dataset with `attrs` to `directory` in the published layout, and return its path."""
    source, target = nx.Graph([(0, 1)]), nx.Graph([(3, 4)])
    source.add_node(2, **{"dblp key": "the/Answer"})
    assert source.nodes and source.edges  # these views are cached, and so pickled too
    files = {"networks": pickle.dumps((source, target)), "attrs": pickle.dumps(attrs)}
    return str(write_files(directory, files | {"train_pairs0.3.txt": [[0, 3]], "test_pairs0.7.txt": [[1, 4]]}))


@pytest.mark.parametrize("attrs", [ATTRS, dict(enumerate(ATTRS)), np.array(ATTRS), np.array(ATTRS, object)])
def test_import_writes_a_job_directory_without_the_label_leaking_key(tmp_path, attrs):
    import_jarua_dataset(write_published_dataset(tmp_path / "in", attrs), str(tmp_path / "out"))

    result = ingest_job(load_job(tmp_path / "out"))
    assert result.users == {str(index): {"name": f"name {index}", "text": f"title {index}"} for index in range(3)}
    assert (result.relations, result.pairs) == ([("0", "1")], [("anchor", "0", "3")])
    assert read_truth(str(tmp_path / "out/truth.parquet")).to_pylist() == [{"source_id": "1", "target_id": "4"}]


def test_pickle_with_a_callable_is_rejected_without_execution(tmp_path):
    class FileCreatingPayload:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    with pytest.raises(Refusal, match=r"attrs: cannot be unpickled.*was not run"):
        import_jarua_dataset(write_published_dataset(tmp_path / "in", FileCreatingPayload()), str(tmp_path / "out"))
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_incomplete_attrs_and_non_empty_output_directory_are_rejected(tmp_path):
    with pytest.raises(Refusal, match="three strings for each node"):
        import_jarua_dataset(write_published_dataset(tmp_path / "in", ATTRS[:2]), str(tmp_path / "out"))
    with pytest.raises(Refusal, match="is not empty"):
        import_jarua_dataset(str(tmp_path / "in"), str(tmp_path))
