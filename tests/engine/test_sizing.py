"""Tests of the JVM settings and partition counts derived from the input size."""

import pytest

from jarua.engine.sizing import MB, build_driver_settings, compute_partition_count


@pytest.mark.parametrize(
    ("megabytes", "is_jit_limited", "collector", "page_size"),
    [(1, True, "Serial", "1m"), (50, False, "Serial", "1m"), (500, False, "G1", None)],
)
def test_jvm_flags_and_page_size_depend_on_input_size(megabytes, is_jit_limited, collector, page_size):
    settings = build_driver_settings(megabytes * MB)
    flags = settings["spark.driver.extraJavaOptions"].split()

    assert ("-XX:TieredStopAtLevel=1" in flags) == is_jit_limited
    assert [flag for flag in flags if flag.endswith("GC")] == [f"-XX:+Use{collector}GC"]
    assert settings.get("spark.buffer.pageSize") == page_size


def test_partition_count_grows_to_the_core_count_and_then_with_input_size():
    assert [compute_partition_count(megabytes * MB, core_count=16) for megabytes in (0, 20, 100, 1600)] == [
        2,
        7,
        16,
        100,
    ]
