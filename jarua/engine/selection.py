"""Resolve the `engine` setting to an engine name. Importing this module loads no engine."""

import os
import sys

from jarua.config.settings import EngineSetting
from jarua.engine.sizing import LARGE_INPUT_BYTES
from jarua.schemas.types import EngineName


def select_engine(setting: EngineSetting, input_bytes: int) -> EngineName:
    """Return `setting`, or for "auto": "spark" in a Spark application or above `LARGE_INPUT_BYTES`, else "embedded"."""
    if setting != "auto":
        return setting
    return (
        "spark"
        if is_spark_submit_process() or has_active_spark_context() or input_bytes > LARGE_INPUT_BYTES
        else "embedded"
    )


def has_active_spark_context() -> bool:
    """Return whether this process has a running `SparkContext`, without importing pyspark."""
    return "pyspark" in sys.modules and sys.modules["pyspark"].SparkContext._active_spark_context is not None


def is_spark_submit_process() -> bool:
    """Return whether spark-submit started this process, as it does for the DAG's Spark steps."""
    return "PYSPARK_GATEWAY_PORT" in os.environ
