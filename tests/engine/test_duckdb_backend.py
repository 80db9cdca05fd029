"""Tests of the embedded engine's batching, interruption and memory handling."""

import os
import signal
import tempfile
import threading
import time

import pyarrow as pa
import pytest

from jarua.engine import duckdb_backend
from jarua.engine.duckdb_backend import open_duckdb_engine
from jarua.engine.sizing import MB
from jarua.storage.location import ROW_GROUP_SIZE, Location

ITEM_SCHEMA = pa.schema({"item": pa.int64()})
UNSPILLABLE_QUERY = (
    "FROM range(1000000) AS items(item) UNION ALL SELECT len(list(item)) FROM range(8000000) AS items(item)"
)
"""Its last row needs a 64 MB list, which DuckDB cannot spill."""
CONSUMERS = {
    "cached": lambda rows, _: rows.cache().collect(),
    "collected": lambda rows, _: rows.collect(),
    "mapped": lambda rows, _: rows.map_batches(iter, ITEM_SCHEMA).collect(),
    "written": lambda rows, location: rows.write_parquet(location, ITEM_SCHEMA) or location.read_table(),
}


@pytest.mark.parametrize("name", ["item=7 [1]*?'运行", "DOMAIN\\user"])
def test_temporary_directory_name_may_contain_special_characters(tmp_path, monkeypatch, name):
    (temporary_directory := tmp_path / name).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary_directory))

    with open_duckdb_engine() as engine:
        assert engine.from_arrow(pa.table({"item": [1]})).map_batches(iter, ITEM_SCHEMA).collect_rows() == [{"item": 1}]

    assert list(temporary_directory.iterdir()) == []


@pytest.mark.parametrize("exception_type", [KeyboardInterrupt, SystemExit])
def test_signal_interrupts_a_query_during_write_parquet(tmp_path, exception_type):
    def raise_exception(*_):
        raise exception_type

    def schedule_signal(batches):
        for batch in batches:
            if batch["item"][0].as_py() == 0:
                threading.Timer(1, os.kill, (os.getpid(), signal.SIGUSR1)).start()
            yield batch

    previous_handler, start_time = signal.signal(signal.SIGUSR1, raise_exception), time.monotonic()
    try:
        with open_duckdb_engine() as engine, pytest.raises(exception_type):
            # The query returns its first rows immediately, and then none for minutes.
            slow_frame = engine.run_query(
                "FROM range(50000000000) AS items(item) WHERE item < 3000000 OR hash(item) = 7"
            )
            slow_frame.map_batches(schedule_signal, ITEM_SCHEMA).write_parquet(
                Location.from_path(tmp_path), ITEM_SCHEMA
            )
    finally:
        signal.signal(signal.SIGUSR1, previous_handler)

    assert time.monotonic() - start_time < 30


def test_an_exception_between_two_fetches_stops_the_query():
    with open_duckdb_engine() as engine:
        slow_frame = engine.run_query("FROM range(50000000000) AS items(item) WHERE item < 3000000 OR hash(item) = 7")
        batches = slow_frame.iter_batches()
        next(batch for batch in batches if batch["item"][-1].as_py() > 2_700_000)
        time.sleep(1)  # the query's background tasks reach the range that has no rows

        batches.close()  # blocks for minutes unless the query is interrupted

        assert engine.run_query("SELECT 1 AS item").collect().to_pylist() == [{"item": 1}]


@pytest.mark.parametrize(("row_count", "text_length"), [(0, 1), (200_000, 1), (20_000, 5000), (200, 500_000)])
def test_map_batches_passes_every_row_in_batches_of_bounded_size(row_count, text_length):
    sizes = []

    def record_batch_sizes(batches):
        for batch in batches:
            sizes.append((len(batch), batch.nbytes))
            yield batch

    with open_duckdb_engine() as engine:
        texts = engine.run_query(
            f"SELECT item, repeat('x', {text_length}) AS text FROM range({row_count}) AS items(item)"
        )
        assert texts.map_batches(record_batch_sizes, ITEM_SCHEMA).collect()["item"].to_pylist() == list(
            range(row_count)
        )

    assert all(batch_row_count <= ROW_GROUP_SIZE and batch_bytes <= 32 * MB for batch_row_count, batch_bytes in sizes)


def test_map_batches_uses_worker_processes_for_a_large_table_and_preserves_order(monkeypatch):
    monkeypatch.setattr(duckdb_backend, "_MAX_IN_PROCESS_BATCHES", 1)
    monkeypatch.setattr("jarua.parallel.THREAD_COUNT", 2)

    def append_process_id(batches):
        return (batch.append_column("process", pa.repeat(os.getpid(), len(batch))) for batch in batches)

    with open_duckdb_engine() as engine:
        rows = engine.run_query("FROM range(300000) AS items(item)")
        result = rows.map_batches(append_process_id, ITEM_SCHEMA.append(pa.field("process", pa.int64()))).collect()

    assert result["item"].to_pylist() == list(range(300_000))
    assert result["process"][0].as_py() == os.getpid() != result["process"][-1].as_py()


@pytest.fixture
def low_memory_limit(monkeypatch):
    monkeypatch.setattr(duckdb_backend, "THREAD_COUNT", 1)
    monkeypatch.setattr(duckdb_backend, "compute_duckdb_memory_limit", lambda _: 32 * MB)


@pytest.mark.parametrize("consumer", CONSUMERS)
def test_unspillable_query_retries_with_more_memory_without_duplicate_rows(low_memory_limit, tmp_path, consumer):
    with open_duckdb_engine() as engine:
        items = CONSUMERS[consumer](engine.run_query(UNSPILLABLE_QUERY), Location.from_path(tmp_path))["item"]

    assert engine.memory_limit_bytes > 32 * MB
    assert sorted(items.to_pylist()) == [*range(1_000_000), 8_000_000]


@pytest.mark.parametrize("consumer", CONSUMERS)
def test_query_exceeding_machine_memory_raises_with_the_limit_and_fix(
    low_memory_limit, tmp_path, monkeypatch, consumer
):
    monkeypatch.setattr(duckdb_backend, "get_machine_memory", lambda: 60 * MB)

    with open_duckdb_engine() as engine, pytest.raises(OSError, match=r"more than 40 MiB of memory.*`engine: spark`"):
        CONSUMERS[consumer](engine.run_query(UNSPILLABLE_QUERY), Location.from_path(tmp_path))


@pytest.mark.parametrize("consumer", CONSUMERS)
def test_exhausted_spill_space_is_reported_as_a_full_disk(low_memory_limit, tmp_path, consumer):
    with open_duckdb_engine() as engine, pytest.raises(OSError, match=r"No space left on device in .*TMPDIR"):
        engine.database.execute("SET max_temp_directory_size = '1MB'")  # by default, most of what the disk has free
        rows = engine.run_query("FROM range(9000000) AS items(item) ORDER BY hash(item)")
        CONSUMERS[consumer](rows, Location.from_path(tmp_path))
