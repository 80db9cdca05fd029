import numpy as np
import pytest

from jarua.ml.evidence.comparison import with_one_holder_fewer
from jarua.ml.matcher.decoys import Bests, fit_line


def bests(real, decoy):
    score, is_decoy = np.concatenate([real, decoy]), np.repeat([False, True], [len(real), len(decoy)])
    return Bests(score, is_decoy, np.arange(len(score)), np.arange(len(score)))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("with_partner", [0.2, 0.7])
def test_the_line_tells_how_many_of_the_best_pairs_are_true(seed, with_partner):
    rng = np.random.default_rng(seed)
    false, decoy = rng.normal(-3, 2, (2, 6000))
    true = np.where(rng.random(6000) < with_partner, rng.normal(2, 2, 6000), -np.inf)
    real = np.maximum(true, false)

    intercept, slope = fit_line(bests(real, decoy), np.zeros(12000, int), graph_share=0)

    chance = 1 / (1 + np.exp(-intercept - slope * real))
    assert chance[chance > 0.5].mean() == pytest.approx((true > false)[chance > 0.5].mean(), abs=0.04)


def test_users_are_compared_only_with_decoys_of_their_own_stratum():
    # Nobody has a partner. Most real users are in the stratum whose false pairs score high, and most decoys are not.
    rng, strata = np.random.default_rng(0), np.repeat([1, 0, 1, 0], [3000, 1000, 1000, 3000])
    score = rng.normal(np.where(strata, 0, -4), 2)
    seen = bests(score[:4000], score[4000:])

    stratified, pooled = (fit_line(seen, each, 0) @ [1, 1] for each in (strata, np.zeros_like(strata)))

    assert stratified < -1 < pooled


def test_without_decoys_the_scores_stay_as_they_are():
    assert fit_line(bests([1.0, 2.0], []), np.zeros(2, int), 1).tolist() == [0, 1]


def test_a_value_with_one_holder_fewer():
    # Three users hold the first value. In the second pair the other user holds a value of their own.
    equal, sharers = np.array([1 / 3, 0, 1 / 3]), np.array([6.0, 4, 6])

    equal, sharers = with_one_holder_fewer(equal, sharers, np.array([True, True, False]))

    assert (equal.tolist(), sharers.tolist()) == ([1 / 2, 0, 1 / 3], [4, 3, 6])
