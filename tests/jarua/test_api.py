"""Tests of the Python API with a caller's Spark session, and of the returned embeddings."""

import sys

import numpy as np
import pandas as pd
import pytest

import jarua
from tests.runs import read_result_rows, run_command

CALLER_SCRIPT = """
import sys, jarua
from pyspark.sql import SparkSession

settings = {"spark.sql.shuffle.partitions": 7, "spark.sql.ansi.enabled": "false", "spark.ui.enabled": "false"}
spark = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
spark.range(3).createTempView("caller_view")

assert jarua.align(sys.argv[1], out=sys.argv[2]).manifest["engine"] == "spark"

assert SparkSession.getActiveSession().conf.get("spark.sql.shuffle.partitions") == "7"
assert SparkSession.builder.getOrCreate().table("caller_view").count() == 3
"""


@pytest.mark.slow
def test_a_callers_session_without_graphframes_is_used_and_left_as_it_was(tiny_job, reference_run, tmp_path):
    run_command(sys.executable, "-c", CALLER_SCRIPT, tiny_job, tmp_path / "run", cwd=tmp_path)

    assert read_result_rows(tmp_path / "run") == read_result_rows(reference_run)
    assert not (tmp_path / "run/work/spark.log").exists()


def test_embeddings_are_keyed_by_user_id(reference_run, tiny_job):
    vectors = jarua.Result(reference_run).embeddings.set_index(["network", "id"])["vector"]
    truth = pd.read_parquet(tiny_job.parent / "truth.parquet")

    source, target = (np.stack(vectors[network][truth[f"{network}_id"]]) for network in ("source", "target"))

    assert (source * target).sum(1).mean() > (source * np.roll(target, 1, axis=0)).sum(1).mean() + 0.1
