"""Tests that results do not depend on row order, partitioning or the engine."""

import pandas as pd

import jarua
import jarua.engine.spark
from jarua.runtime.run_directory import open_run
from tests.runs import read_result_rows


def count_shards(run_directory):
    return sum(
        name.endswith(".parquet")
        for name in (open_run(run_directory).get_stage_output("clean").directory / "relations").list_names()
    )


def test_neither_row_order_nor_partitions_nor_the_engine_change_a_score(job_copy, reference_run, tmp_path, monkeypatch):
    for file in job_copy.parent.rglob("*.parquet"):
        pd.read_parquet(file).sample(frac=1, random_state=0).to_parquet(file, index=False)
    configure_session = jarua.engine.spark.configure_session

    def configure_five_partitions(session, input_bytes):
        configure_session(session, input_bytes)
        session.conf.set("spark.sql.shuffle.partitions", "5")

    monkeypatch.setattr(jarua.engine.spark, "configure_session", configure_five_partitions)

    jarua.align(job_copy, tmp_path / "run", settings={"engine": "spark"}, quiet=True)

    assert [open_run(run_directory).manifest["engine"] for run_directory in (reference_run, tmp_path / "run")] == [
        "embedded",
        "spark",
    ]
    assert count_shards(tmp_path / "run") > count_shards(reference_run)
    assert read_result_rows(tmp_path / "run", "candidates") == read_result_rows(reference_run, "candidates")
    assert read_result_rows(tmp_path / "run") == read_result_rows(reference_run)
