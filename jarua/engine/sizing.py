"""Derive memory limits, JVM flags and Spark partition counts from the machine's memory and the input size."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

MB = 2**20
TINY_INPUT_BYTES = 32 * MB
"""Below this input size, JIT optimization costs more than it saves, so the JVM uses only its first compiler tier."""
SMALL_INPUT_BYTES = 64 * MB
"""Below this input size, the heap is small enough for the serial garbage collector."""
LARGE_INPUT_BYTES = 2048 * MB
"""Above this size of ingested Parquet, `engine: auto` selects Spark, which normalizes text on all cores, not one."""
LOCAL_MASTER_SETTINGS = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.executorEnv.PYTHONSAFEPATH": "1",
}
"""With a local master, the driver binds to loopback only. Its Python workers start in the user's working directory,
where a file must not shadow a library that jarua imports.
"""
IO_ENCRYPTION = {"spark.io.encryption.enabled": "true"}
"""Spark's shuffle, spill, cache and broadcast files contain profile text. The driver creates its files with the umask,
and leaves them if it is killed. This encrypts them all with a key that exists only in the application's memory.
"""


def build_driver_settings(input_bytes: int) -> dict[str, str]:
    """Return the Spark settings for `input_bytes` of input that must be set before a local driver's JVM starts."""
    heap_bytes = max(1024 * MB, min(2048 * MB + 8 * input_bytes, get_machine_memory() // 3))
    is_small = input_bytes < SMALL_INPUT_BYTES
    # Both collectors return memory to the OS after a full collection, down to -Xms. The parallel collector does not.
    flags = ["-XX:+UseSerialGC -XX:-ShrinkHeapInSteps" if is_small else "-XX:+UseG1GC", "-Xms128m"]
    flags += [
        "-XX:ReservedCodeCacheSize=256m",
        *(["-XX:TieredStopAtLevel=1"] if input_bytes < TINY_INPUT_BYTES else []),
    ]
    return {
        "spark.driver.memory": f"{heap_bytes // MB}m",
        "spark.driver.extraJavaOptions": " ".join(flags),
        # Each sort, join and aggregation allocates at least one page, whose default size is up to 64 MB.
        **({"spark.buffer.pageSize": "1m"} if is_small else {}),
        "spark.ui.showConsoleProgress": "false",
    }


def compute_partition_count(input_bytes: int, core_count: int) -> int:
    """Return the shuffle partition count: 2 plus one per 4 MB up to `core_count`, but at least one per 16 MB."""
    return max(min(core_count, 2 + input_bytes // (4 * MB)), input_bytes // (16 * MB))


def compute_duckdb_memory_limit(thread_count: int) -> int:
    """Return the bytes of memory that the embedded engine may use before it spills to disk."""
    return min(1024 * MB + 512 * MB * thread_count, get_machine_memory() // 3)


def get_machine_memory() -> int:
    """Return the physical memory in bytes, or the cgroup limit of a container or batch job if that is lower."""
    return min([os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), *read_cgroup_memory_limits(Path("/"))])


def read_cgroup_memory_limits(root: Path) -> Iterator[int]:
    """Yield the memory limits in bytes of this process's cgroup (v1 or v2) and its ancestors, read under `root`."""
    entries = []
    with suppress(OSError):
        entries = [line.split(":", 2) for line in (root / "proc/self/cgroup").read_text().splitlines()]
    for _, controller, path in entries:
        if limit_file := {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controller):
            process_cgroup = Path(path.lstrip("/"))
            for cgroup in process_cgroup, *process_cgroup.parents:
                with suppress(OSError, ValueError):  # a cgroup may be unreadable, or have the limit "max"
                    yield int((root / "sys/fs/cgroup" / controller / cgroup / limit_file).read_text())
