"""Tests of evaluating a run against ground truth."""

import json

import pandas as pd
import pyarrow as pa
import pytest

import jarua
from jarua.errors import Refusal
from jarua.report.evaluate import evaluate_run
from jarua.schemas.run_files import FORMAT_VERSION

CANDIDATES = [
    ("k", "K", 9.0),
    ("a", "A", 5.0),
    ("b", "X", 4.0),
    ("b", "B", 3.0),
    ("c", "A", 2.0),
    ("c", "X", 1.5),
    ("c", "C", 1.0),
    ("d", "X", 1.0),
]
MATCHES = [("k", "K", "anchor"), ("a", "A", "found"), ("b", "X", "found")]


@pytest.fixture
def score_truth(tmp_path):
    """Return a function that evaluates a run directory with only published files against lines of a truth CSV."""
    manifest = {"format_version": FORMAT_VERSION, "settings": {}, "steps": {}, "files": {}}
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    pd.DataFrame(CANDIDATES, columns=["source_id", "target_id", "score"]).to_parquet(tmp_path / "candidates.parquet")
    pd.DataFrame(MATCHES, columns=["source_id", "target_id", "origin"]).to_parquet(tmp_path / "matches.parquet")

    def evaluate_lines(*lines):
        (tmp_path / "truth.csv").write_text("\n".join(["source_id,target_id", *lines]))
        return evaluate_run(tmp_path, tmp_path / "truth.csv")

    return evaluate_lines


def test_metrics_equal_manually_computed_values(score_truth):
    # The true targets rank 1, 2, 3 and unranked. JARUA's metric drops X (in no test pair): 1, 1, 2 and unranked.
    assert score_truth("a,A", "b,B", "c,C", "d,D") == pytest.approx(
        {
            "hits@1": 1 / 4,
            "hits@10": 3 / 4,
            "mrr": (1 + 1 / 2 + 1 / 3) / 4,
            "hit_precision@1": 2 / 4,
            "hit_precision@3": (2 + 2 / 3) / 4,
            "hit_precision@5": (2 + 4 / 5) / 4,
            "precision@1": 1 / 4,
            "precision@5": 3 / 4,
            "precision@10": 3 / 4,
            "precision@30": 3 / 4,
            "map": (1 + 1 / 2 + 1 / 3) / 4,
            "precision": 1 / 2,
            "recall": 1 / 4,
            "f1": 1 / 3,
        },
        abs=1e-4,
    )


def test_anchors_and_duplicate_truth_rows_do_not_change_the_metrics(score_truth):
    assert score_truth("k,K", "a,A", "a,A", "b,B") == score_truth("a,A", "b,B")


def test_pair_of_unknown_ids_counts_as_a_false_negative(score_truth):
    metrics = score_truth("a,A", "y,Y")

    assert (metrics["hits@10"], metrics["recall"]) == (0.5, 0.5)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["k,K"], "no pair beyond the run's anchors"),
        (["a,A", "a,B"], "one source user with several targets"),
        (["A,a", "B,b"], "not swapped"),
    ],
)
def test_invalid_truth_file_is_rejected(score_truth, lines, cause):
    with pytest.raises(Refusal, match=f"truth.csv.*{cause}"):
        score_truth(*lines)


def test_a_missing_truth_file_or_run_is_rejected(score_truth, tmp_path):
    with pytest.raises(Refusal, match=r"absent\.csv"):
        evaluate_run(tmp_path, tmp_path / "absent.csv")
    with pytest.raises(Refusal, match="holds no finished run"):
        evaluate_run(tmp_path / "elsewhere", tmp_path / "absent.csv")


def test_in_memory_table_and_file_give_equal_metrics(score_truth, tmp_path):
    expected, result = score_truth("a,A", "b,B", "c,C"), jarua.Result(tmp_path)
    frame = pd.read_csv(tmp_path / "truth.csv")

    for truth in (frame, frame[::-1], frame.set_index("source_id"), pa.table(frame)):
        assert result.evaluate(truth) == expected
    with pytest.raises(Refusal, match="a set, is neither a path nor a table"):
        result.evaluate({("a", "A")})


def test_partial_truth_warns_about_precision(reference_run, tiny_job):
    result, truth = jarua.Result(reference_run), pd.read_parquet(tiny_job.parent / "truth.parquet")
    assert "precision_where_labelled" not in result.evaluate(truth)
    with pytest.warns(UserWarning, match="cannot measure precision"):
        metrics = result.evaluate(truth[::5])
    assert metrics["precision"] < 0.4 < 0.8 < metrics["precision_where_labelled"]
