"""Tests of cgroup memory limits."""

import pytest

from jarua.engine import sizing
from jarua.engine.sizing import MB
from tests.crawls import write_files

PROCESS_CGROUP_FILE, CGROUP_ROOT = "proc/self/cgroup", "sys/fs/cgroup"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, []),
        ({PROCESS_CGROUP_FILE: "0::/\n", f"{CGROUP_ROOT}/memory.max": "4096\n"}, [4096]),
        (
            {
                PROCESS_CGROUP_FILE: "0::/job/step\n",
                f"{CGROUP_ROOT}/job/memory.max": "8192\n",
                f"{CGROUP_ROOT}/job/step/memory.max": "max\n",
            },
            [8192],
        ),
        (
            {
                PROCESS_CGROUP_FILE: "5:cpu,cpuacct:/a\n4:memory:/hidden\n",
                f"{CGROUP_ROOT}/memory/memory.limit_in_bytes": "512\n",
            },
            [512],
        ),
    ],
)
def test_cgroup_v1_and_v2_memory_limits_are_read(tmp_path, files, expected):
    assert list(sizing.read_cgroup_memory_limits(write_files(tmp_path, files))) == expected


def test_duckdb_memory_limit_is_a_third_of_a_low_cgroup_limit(monkeypatch):
    monkeypatch.setattr(sizing, "read_cgroup_memory_limits", lambda _: [900 * MB])

    assert sizing.compute_duckdb_memory_limit(thread_count=64) == 300 * MB
