"""Tests storing, memory-mapping and deleting array files."""

import pickle

import numpy as np
import pyarrow as pa
import pytest
import scipy.sparse as sp

from jarua.ml.core import kernels
from jarua.storage import array_store
from jarua.storage.location import Location

LARGE_ARRAY = np.arange(50_000)


@pytest.fixture
def store_directory(tmp_path):
    """The directory of an active, local `ArrayStore`."""
    with array_store.use_store(array_store.ArrayStore(Location.from_path(tmp_path), tmp_path, owns_files=True)):
        yield tmp_path


def test_a_stored_value_round_trips_and_is_read_only(store_directory):
    matrix, texts = sp.random_array((900, 40), density=0.3, rng=0, format="csr"), pa.array(map(str, LARGE_ARRAY))

    loaded = array_store.to_memory_mapped(
        {"matrix": matrix, "texts": texts[7:], "columns": LARGE_ARRAY.reshape(-1, 4).T, "few": LARGE_ARRAY[:3]}
    )

    assert (
        (loaded["matrix"] != matrix).nnz == 0 and loaded["texts"] == texts[7:] and loaded["few"].tolist() == [0, 1, 2]
    )
    np.testing.assert_array_equal(loaded["columns"], LARGE_ARRAY.reshape(-1, 4).T)
    with pytest.raises(ValueError, match="read-only"):
        loaded["columns"][0] = 1


def test_an_array_is_stored_once_and_its_file_is_deleted_with_the_last_reference(store_directory):
    mapped_array = array_store.to_memory_mapped(LARGE_ARRAY)
    (file,) = store_directory.iterdir()

    slice_ref = array_store.store_value(lambda part=mapped_array[25_000:]: part.sum())
    del mapped_array
    array_store.release_memory()

    assert list(store_directory.iterdir()) == [file] and len(pickle.dumps(slice_ref)) < 2000
    assert slice_ref.load_value()() == LARGE_ARRAY[25_000:].sum()
    del slice_ref
    assert list(store_directory.iterdir()) == []


def test_a_numba_function_is_pickled_by_name(store_directory):
    pickled = pickle.dumps(array_store.store_value(kernels.update_top2))
    assert len(pickled) < 300 and pickle.loads(pickled).load_value() is kernels.update_top2


def test_nothing_is_copied_without_an_active_store():
    assert array_store.to_memory_mapped(LARGE_ARRAY) is LARGE_ARRAY


def test_an_executor_caches_files_from_an_object_store_and_evicts_deleted_ones(bucket, tmp_path):
    location = Location.from_path(bucket) / "shards"
    driver, executor = (
        array_store.ArrayStore(location, tmp_path / name, name == "driver") for name in ("driver", "executor")
    )
    stored_ref = driver.store_value(LARGE_ARRAY)

    with array_store.use_store(executor):
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(stored_ref)).load_value(), LARGE_ARRAY)
    executor.delete_cached_files(driver.deleted_names)
    assert len(location.list_names()) == len(list(executor.cache_directory.iterdir())) == 1

    del stored_ref
    executor.delete_cached_files(driver.deleted_names)
    assert (
        location.list_names()
        == list(executor.cache_directory.iterdir())
        == list(driver.cache_directory.iterdir())
        == []
    )
