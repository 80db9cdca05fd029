import numpy as np
import pytest
from scipy.special import expit

from jarua.ml.people.teaching import fitted_curve


@pytest.mark.parametrize("coverage", [0.1, 0.5, 0.95])
def test_labels_on_a_share_of_the_true_pairs_give_the_true_probabilities(coverage):
    rng = np.random.default_rng(0)
    score = rng.normal(-2, 5, 60_000)
    chance = expit(0.8 * score - 1)
    curve = fitted_curve(score, rng.random(len(score)) < coverage * chance)
    assert curve.coverage == pytest.approx(coverage, rel=0.1)
    assert np.abs(curve(score) - chance).max() < 0.08


def test_false_pairs_that_touch_known_people_steady_the_curve_of_a_few_labels():
    def error(seed, with_touches):
        rng = np.random.default_rng(seed)
        score = np.concatenate([rng.normal(3, 2, 450), rng.normal(-7, 3, 5000)])
        is_true, lot = rng.random(len(score)) < expit(score - 2), rng.random(len(score))
        touches = lot < np.where(is_true, 0.2, 0.33)
        curve = fitted_curve(score, touches & is_true, touches if with_touches else None)
        return abs(curve(score)[score > 0].mean() - is_true[score > 0].mean())

    steadied, plain = (np.mean([error(seed, with_touches) for seed in range(12)]) for with_touches in (True, False))
    assert steadied < 0.04 and steadied < 0.6 * plain
