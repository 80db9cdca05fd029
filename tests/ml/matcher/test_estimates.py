import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jarua.ml.matcher.estimates import estimated
from jarua.schemas import formatting

PASSED = np.full(400, 0.9)


def model(remaining, sample):
    return {"remaining": remaining, "calibration": {"sample": sample}}


def test_a_fair_sample_gives_every_figure():
    figures = estimated(PASSED, model(450, sample=100), anchors=100, smaller=1000)

    assert (figures["precision"], figures["recall"], figures["overlap"]) == (0.9, 0.8, 0.55)
    assert (
        formatting.format_estimates(figures)
        == "Estimated for those found: precision 90.0% (78–100%), recall 80.0% (68–92%)."
    )


def test_without_a_fair_sample_recall_is_only_bounded():
    figures = estimated(PASSED, model(450, sample=0), anchors=100, smaller=1000)

    assert (figures["precision"], figures["recall"], figures["overlap"]) == (0.9, None, None)
    assert figures["ranges"]["overlap"][1] == 1
    assert "recall cannot be known (29–96%)" in formatting.format_estimates(figures)


def test_recall_is_known_without_a_fair_sample_once_nearly_everyone_is_matched():
    figures = estimated(np.full(880, 0.999), model(885, sample=0), anchors=100, smaller=1000)

    assert figures["recall"] == pytest.approx(0.99, abs=0.01)


def test_no_recall_is_given_where_nothing_was_found_and_there_is_no_sample():
    figures = estimated(np.empty(0), model(30, sample=0), anchors=100, smaller=1000)

    assert (figures["recall"], figures["ranges"]["recall"]) == (None, None)


@pytest.mark.parametrize(("weights", "recall"), [([0.0, 0.0], None), ([0.0, 0.3], 0.8)])
def test_a_model_of_the_first_release_had_a_sample_only_if_it_has_weights(weights, recall):
    figures = estimated(PASSED, {"remaining": 450, "calibration": {"weights": weights}}, anchors=100, smaller=1000)

    assert figures["recall"] == recall


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.floats(0, 1), max_size=40), st.floats(0, 40), st.sampled_from([0, 20, 5000]), st.integers(0, 50))
def test_every_figure_lies_in_its_range_and_every_range_between_0_and_1(passed, missed, sample, spare):
    figures = estimated(np.array(passed), model(sum(passed) + missed, sample), 10, 10 + len(passed) + spare)

    for name, ends in figures["ranges"].items():
        low, high = ends or (0, 1)
        assert 0 <= low <= (low if figures[name] is None else figures[name]) <= high <= 1
