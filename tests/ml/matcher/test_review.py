import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jarua.ml.core.pairs import Pairs
from jarua.ml.matcher.review import most_instructive

MANY = Pairs(np.arange(100, 300), np.arange(300, 500))


def pick(rows, count=10, anchors=MANY, hubs=(), **options):
    """Rows are (source, target, score, probability)."""
    source, target, score, probability = np.array(rows, np.float32).reshape(-1, 4).T
    pairs, degree = Pairs(source.astype(int), target.astype(int)), np.full(500, 3)
    degree[list(hubs)] = 40
    return [rows[at][:2] for at in most_instructive(pairs, score, probability, degree, anchors, count, **options)]


def test_doubt_comes_before_certainty_either_way_and_friends_count_on_both_sides():
    rows = [(0, 10, 9, 0.99), (1, 11, 0, 0.5), (2, 12, -5, 0.01), (3, 13, 0, 0.4), (4, 14, 0, 0.4)]
    assert pick(rows, hubs=[3, 13, 4]) == [(3, 13), (1, 11), (4, 14), (0, 10), (2, 12)]


def test_with_few_anchors_a_likely_yes_is_worth_more_than_a_coin_toss():
    rows = [(0, 10, 2, 0.9), (1, 11, 0, 0.5)]
    assert (pick(rows, 1), pick(rows, 1, MANY.take(slice(5)))) == ([(1, 11)], [(0, 10)])


@pytest.mark.parametrize("probability", [np.nan, 0, 1e-9])
def test_without_telling_probabilities_a_clear_lead_comes_first(probability):
    scores = [(0, 10, -50), (0, 11, -50.1), (1, 12, -50), (1, 13, -70), (2, 14, -80), (2, 15, -81)]
    assert pick([(*row, probability) for row in scores], 1) == [(1, 12)]


def test_an_alternative_follows_its_pair_only_when_asked_for():
    rows = [(0, 10, 0, 0.5), (1, 11, 0, 0.4), (0, 12, 0, 0.3), (2, 10, 0, 0.2)]
    assert pick(rows) == [(0, 10), (1, 11)]
    assert pick(rows, alternatives=True) == [(0, 10), (0, 12), (1, 11)]


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.dictionaries(st.tuples(st.integers(0, 5), st.integers(6, 11)), st.floats(0, 1)), st.integers(0, 6))
def test_no_user_comes_twice_no_anchor_at_all_and_no_free_pair_is_withheld(chances, count):
    picked = pick([(*pair, chance, chance) for pair, chance in chances.items()], count, Pairs(*np.array([[0], [6]])))
    users = [0, 6, *(user for pair in picked for user in pair)]
    assert len(users) == len(set(users))
    assert len(picked) == count or (len(picked) < count and all(set(pair) & set(users) for pair in chances))
