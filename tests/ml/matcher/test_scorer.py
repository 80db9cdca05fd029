import numpy as np
import pytest
from scipy.special import expit

from jarua.ml.matcher.forest import Forest
from jarua.ml.matcher.scorer import HOPELESS, Examples, Scorer
from jarua.ml.matcher.squashing import squash, squashed_sum
from jarua.schemas.results import Feature

MEASURES = [Feature("group", name) for name in "ab"]


def test_rough_odds_differ_only_for_hopeless_pairs():
    table = np.random.default_rng(0).normal(size=(5000, 2)).astype(np.float32)
    scorer = Scorer.fit([Examples(MEASURES, table, table[:, 0] > 1.5)], seed=0)

    rough, exact = scorer.rough_log_odds(table), scorer.log_odds(table)

    differs = np.abs(rough - exact) > 1e-4
    assert differs.any()
    assert (rough[differs] <= HOPELESS).all()
    assert (exact[differs] < -4).all()
    assert scorer.rough_log_odds(table[differs]).tolist() == rough[differs].tolist()


@pytest.mark.parametrize("seed", range(3))
def test_odds_stay_calibrated_although_hopeless_examples_are_sampled(seed):
    random = np.random.default_rng(seed)
    table = random.normal(size=(200_000, 2)).astype(np.float32)
    chances = expit(2 * table[:, 0] - 8)
    scorer = Scorer.fit([Examples(MEASURES, table, random.random(len(table)) < chances)], seed, final=True)

    hopeless = scorer.regression.log_odds(table) <= HOPELESS
    stated = expit(scorer.trees.predict(table, raw_score=True))

    assert hopeless.mean() > 0.5
    for part in (hopeless, ~hopeless):
        assert stated[part].sum() == pytest.approx(chances[part].sum(), rel=0.2, abs=20)


@pytest.mark.parametrize("seed", range(3))
def test_the_forest_predicts_what_lightgbm_does_even_for_values_that_were_never_missing(seed):
    random = np.random.default_rng(seed)
    table, asked = random.normal(size=(2, 3000, 2)).round(1).astype(np.float32)
    labels = table.sum(1) + random.normal(size=3000) > 1
    table[::7, 0] = asked[::5, 0] = asked[::3, 1] = np.nan
    trees = Scorer.fit([Examples(MEASURES, table, labels)], seed).trees

    np.testing.assert_allclose(Forest.of(trees).log_odds(asked), trees.predict(asked, raw_score=True), atol=1e-9)


def test_the_compiled_sum_squashes_alike_at_every_size():
    sizes = np.geomspace(1e-6, 1e30, 5000)
    values = np.concatenate([sizes, -sizes, [0, np.nan]]).astype(np.float32)
    np.testing.assert_allclose(squashed_sum(values[:, None], np.ones(1)), squash(values), rtol=1e-6, atol=2e-7)


def test_squashing_keeps_the_sign_and_takes_a_missing_value_as_zero():
    values = np.array([np.nan, 0, np.e - 1, 1 - np.e**2], np.float32)
    np.testing.assert_allclose(squash(values), [0, 0, 1, -2], atol=1e-6)
