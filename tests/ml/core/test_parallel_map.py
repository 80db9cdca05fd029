"""Chunking, result order and mapper scoping of the parallel map."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp

from jarua.ml.core import parallel_map


def compute_squares(chunk):
    return np.arange(chunk.start, chunk.stop) ** 2


@pytest.mark.parametrize(
    ("items", "expected"),
    [(range(0), [(0, 0)]), (range(10), [(0, 10)]), (range(64, 400), [(64, 192), (192, 320), (320, 400)])],
)
def test_split_range_aligns_chunks(items, expected):
    assert [(chunk.start, chunk.stop) for chunk in parallel_map.split_range(items, 3)] == expected


def test_threaded_chunks_preserve_order(monkeypatch):
    monkeypatch.setattr(parallel_map, "THREAD_COUNT", 3)
    assert parallel_map.map_chunks(compute_squares, 5001).tolist() == [index**2 for index in range(5001)]


def test_sparse_chunks_are_stacked(monkeypatch):
    monkeypatch.setattr(parallel_map, "CHUNK_SIZE", 100)
    matrix = sp.random_array((700, 9), density=0.3, rng=0, format="csr")
    np.testing.assert_array_equal(parallel_map.map_chunks(lambda chunk: matrix[chunk], 700).toarray(), matrix.toarray())


def test_use_mapper_restores_the_previous_mapper_after_an_exception():
    with pytest.raises(ZeroDivisionError), parallel_map.use_mapper(lambda function, items: [function(7)]):
        assert parallel_map.map_shards(abs, [-1, -2]) == [7]
        raise ZeroDivisionError
    assert parallel_map.map_shards(abs, [-1, -2]) == [1, 2]


def test_a_mapper_propagates_to_child_threads_but_not_to_unrelated_threads(monkeypatch):
    monkeypatch.setattr(parallel_map, "THREAD_COUNT", 2)

    def run_shards(_):
        return parallel_map.map_shards(abs, [-1, -2])

    with parallel_map.use_mapper(lambda function, items: ["mapped"]), ThreadPoolExecutor(1) as unrelated_executor:
        assert parallel_map.map_concurrent(run_shards, [0, 1]) == [["mapped"]] * 2
        assert unrelated_executor.submit(run_shards, 0).result() == [1, 2]


def test_nested_map_shards_runs_serially(monkeypatch):
    monkeypatch.setattr(parallel_map, "THREAD_COUNT", 2)

    def collect_thread_ids(_):
        return {threading.get_ident(), *parallel_map.map_shards(lambda _: threading.get_ident(), range(9))}

    assert list(map(len, parallel_map.map_shards(collect_thread_ids, range(3)))) == [1, 1, 1]
