"""Ranking, matching and calibration metrics, and the stopping rule of Algorithm 1."""

import numpy as np
import pytest

from jarua.ml.core import metrics
from jarua.ml.encoders import bootstrapping
from tests.networks import make_pairs


def test_ranking_metrics_equal_manually_computed_values():
    # Source 0's match ranks second, behind a target in no test pair. Source 1's match ties with target 10. Source 2's
    # match is not a candidate.
    candidates = make_pairs((0, 19), (0, 10), (1, 10), (1, 11), (2, 10))
    result = metrics.compute_ranking_metrics(
        candidates, np.array([9, 8, 5, 5, 1.0]), make_pairs((0, 10), (1, 11), (2, 12))
    )
    assert result["hits@1"] == result["precision@1"] == 0
    assert result["hits@10"] == result["precision@5"] == pytest.approx(2 / 3)
    assert result["mrr"] == result["map"] == pytest.approx(1 / 3)
    assert result["hit_precision@1"] == pytest.approx(1 / 3)
    assert result["hit_precision@3"] == pytest.approx((1 + 2 / 3) / 3)


def test_precision_and_recall():
    result = metrics.compute_matching_metrics(
        make_pairs((0, 10), (1, 12)), make_pairs((0, 10), (1, 11), (2, 12), (3, 13))
    )
    assert result == pytest.approx({"precision": 0.5, "recall": 0.25, "f1": 1 / 3})


def test_calibration_error_weighs_each_bin_by_its_size():
    error = metrics.compute_calibration_error(np.array([1, 1, 0.25, 0.25, 0.25, 0.25]), np.array([1, 0, 1, 0, 0, 0]))
    assert error == pytest.approx(1 / 6)


def test_algorithm_one_continues_while_the_held_out_score_improves_then_trains_on_all_anchors():
    anchors, predicted = make_pairs((0, 10), (1, 11)), make_pairs((1, 12), (2, 13))
    training_pairs = [make_pairs((0, 10)), make_pairs((0, 10), (4, 14))]
    improving = bootstrapping.plan_next_round(anchors, training_pairs, predicted, [0.3, 0.4], may_continue=True)
    assert (improving.pairs.target.tolist(), improving.is_last) == ([10, 12, 13, 14], False)
    stopped = bootstrapping.plan_next_round(anchors, training_pairs, predicted, [0.3, 0.4], may_continue=False)
    assert (stopped.pairs.target.tolist(), stopped.is_last) == ([10, 11, 13, 14], True)
    for scores, expected_targets in ([0.4, 0.401], [10, 11, 14]), ([1.0, 1.0], [10, 11, 14]), ([0.4, 0.3], [10, 11]):
        plateaued = bootstrapping.plan_next_round(anchors, training_pairs, predicted, scores, may_continue=True)
        assert (plateaued.pairs.target.tolist(), plateaued.is_last) == (expected_targets, True)
