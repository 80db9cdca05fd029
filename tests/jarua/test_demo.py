"""Tests of the `demo` command."""

import pytest

from jarua.cli.demo import run_demo
from jarua.errors import Refusal
from jarua.report.evaluate import evaluate_run


def test_the_demo_reaches_a_high_f1_and_reports_it(spark, tmp_path):
    report = run_demo(str(tmp_path))

    scores = evaluate_run(str(tmp_path), str(tmp_path / "demo-sites/truth.parquet"))
    assert scores["f1"] > 0.86
    assert f"F1 {scores['f1']:.3f}" in report


def test_an_object_store_is_rejected():
    with pytest.raises(Refusal, match="local directory"):
        run_demo("s3://bucket/demo")
