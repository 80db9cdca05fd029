import numpy as np

from jarua.ml.matcher.contributions import contributions
from jarua.ml.matcher.scorer import Examples, Scorer
from jarua.schemas.results import Feature


def test_contributions_add_up_and_go_to_the_measure_that_decides():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(2000, 3)).astype(np.float32)
    table[::3, 1], table[:, 2] = np.nan, 7
    labels = table[:, 0] > 1.5
    scorer = Scorer.fit([Examples([Feature("group", name) for name in "abc"], table, labels)], seed=0)

    parts, base = contributions(scorer, table[labels], table)

    np.testing.assert_allclose(base + parts.sum(1), scorer.log_odds(table[labels]), atol=1e-4)
    assert (parts[:, 0] > 2 * np.abs(parts[:, 1])).all()
    np.testing.assert_allclose(parts[:, 2], 0, atol=1e-6)
