"""Tests of the match threshold, and of the changes between two runs."""

import numpy as np
import pyarrow as pa
import pytest

import jarua
from jarua.config.settings import OutputSettings
from jarua.ml.matcher.threshold import threshold_for
from jarua.runtime.previous_results import compare_matches
from tests.runs import read_result_rows

# In descending order, the cumulative means are 1, 0.9375, 0.875, 0.78125 and 0.65.
PROBABILITIES = np.array([0.5, 1, 0.125, 0.75, 0.875], np.float32)


def make_matches(*rows):
    schema = pa.schema({"source_id": pa.string(), "target_id": pa.string(), "probability": pa.float32()})
    return pa.Table.from_pylist([dict(zip(schema.names, row, strict=True)) for row in rows], schema)


def compute_changes(before, after):
    return compare_matches(
        before.append_column("reason", pa.repeat("some", len(before))), after, is_multi_network=False
    )


def test_threshold_is_min_probability_without_a_target_precision():
    assert threshold_for(PROBABILITIES, OutputSettings(min_probability=0.8)) == 0.8


@pytest.mark.parametrize(("target", "expected_count"), [(0.95, 1), (0.9, 2), (0.875, 3), (0.7, 4), (0.6, 5)])
def test_target_precision_keeps_the_largest_set_that_reaches_it(target, expected_count):
    threshold = threshold_for(PROBABILITIES, OutputSettings(target_precision=target, min_probability=0.99))

    assert np.count_nonzero(threshold < PROBABILITIES) == expected_count


def test_unreachable_target_keeps_no_pair_and_ties_are_not_split():
    assert threshold_for(np.array([0.75, 0.5]), OutputSettings(target_precision=0.8)) == 0.75
    # Either one of the two pairs at 0.5 would still reach the target, but they are tied.
    assert threshold_for(np.array([1, 0.5, 0.5]), OutputSettings(target_precision=0.75)) == 0.5
    assert threshold_for(np.empty(0), OutputSettings(target_precision=0.8)) == 0


def test_run_publishes_matches_at_the_target_precision(finished_run_copy, tiny_job, reference_run):
    probabilities = sorted(row["probability"] for row in read_result_rows(reference_run) if row["origin"] == "found")
    target = (np.mean(probabilities) + probabilities[-1]) / 2

    result = jarua.align(tiny_job, finished_run_copy, settings={"output.target_precision": target}, quiet=True)

    published = sorted(result.matches.query("origin == 'found'")["probability"])
    assert 0 < len(published) < len(probabilities)
    assert published == probabilities[-len(published) :]
    assert np.mean(probabilities[-len(published) - 1 :]) < target <= np.mean(published)
    assert result.manifest["result"]["estimates"]["precision"] == pytest.approx(np.mean(published), abs=1e-4)
    assert len(result.matches.query("origin == 'anchor'")) == len(read_result_rows(tiny_job.parent, "anchors"))


def test_changes_include_added_withdrawn_and_changed_matches_but_not_probability_changes():
    before = make_matches(("d", "t4", 0.75), ("b", "t2", 0.625), ("a", "t1", 0.5))
    after = make_matches(("c", "t2", 0.875), ("d", "t5", 1), ("a", "t1", 0.75))

    changes = compute_changes(before, after)

    assert changes.to_pydict() == {
        "source_id": ["b", "c", "d"],
        "change": ["withdrawn", "added", "changed"],
        "target_id": [None, "t2", "t5"],
        "probability": [None, 0.875, 1],
        "previous_target_id": ["t2", None, "t4"],
        "previous_probability": [0.625, None, 0.75],
        "reason": ["some", None, "some"],
    }


def test_changes_support_null_probabilities_and_empty_match_tables():
    unscored_matches = make_matches(("a", "t1", None))

    assert compute_changes(unscored_matches, unscored_matches).num_rows == 0
    assert compute_changes(make_matches(), unscored_matches)["change"].to_pylist() == ["added"]
    assert compute_changes(unscored_matches, make_matches())["change"].to_pylist() == ["withdrawn"]
