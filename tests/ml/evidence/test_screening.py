"""Tables with very many columns."""

from dataclasses import replace

import numpy as np
import pytest

from jarua.ml.core.pairs import Pairs
from jarua.ml.evidence.across import BY_COLUMN
from jarua.ml.evidence.kinds import Evidence
from jarua.ml.evidence.screening import screened
from jarua.ml.matcher.gathering import measures_of
from tests.networks import FULL_PROFILE, MINIMAL_PROFILE, generate_network_pair, make_text_column

NETWORKS, TRUTH = generate_network_pair(0, size=200, overlap=200)
ANCHORS = TRUTH.take(slice(80))


def survey(columns, is_kept):
    """The names, a weight that a person gives about alike on both sides, and answers that they may or may not keep."""
    rng = np.random.default_rng(0)
    answers, weight = rng.choice(["yes", "no", "maybe"], (columns, 400)), rng.normal(70, 10, 400)
    weight[TRUTH.target] = weight[TRUTH.source] + rng.normal(0, 1, 200)
    if is_kept:
        answers[:, TRUTH.target] = answers[:, TRUTH.source]
    asked = {f"q{number}": make_text_column(column.tolist()) for number, column in enumerate(answers)}
    return replace(NETWORKS, texts=asked | NETWORKS.texts, numbers={"weight": weight})


def test_a_table_within_the_limit_stays_whole():
    given = survey(6, is_kept=False)
    kept = screened(given, ANCHORS, most=8)
    assert (kept.texts, kept.numbers, kept.column_token_counts) == (given.texts, given.numbers, None)


@pytest.mark.parametrize(("anchors", "numbers"), [(ANCHORS, ["weight"]), (Pairs.empty(), [])], ids=["anchors", "none"])
def test_only_what_tells_of_a_user_is_compared_one_by_one(anchors, numbers):
    kept = screened(survey(100, is_kept=False), anchors, most=8)
    assert (list(kept.texts), list(kept.numbers)) == (["name"], numbers)


@pytest.mark.parametrize(("columns", "apart"), [(100, 24), (23, 24), (20, 22)])
def test_columns_that_tell_little_alone_find_the_partner_together(columns, apart):
    kept = screened(survey(columns, is_kept=True), ANCHORS, most=24)

    (together,) = (c for c in Evidence.of(kept, 0, FULL_PROFILE).profiles.comparisons if c.measure == BY_COLUMN)

    assert len(kept.texts) + len(kept.numbers) == apart and "name" in kept.texts
    assert TRUTH.isin(together.search(kept.users, 1).pairs).mean() > 0.95


@pytest.mark.parametrize("was_screened", [True, False])
def test_an_update_has_its_models_measures_whatever_the_anchors_and_the_effort(was_screened):
    given = survey(20, is_kept=True)
    earlier = measures_of(Evidence.of(screened(given, Pairs.empty(), 8) if was_screened else given, 0, FULL_PROFILE))

    now = screened(given, ANCHORS, 8, {measure._replace(similarity=True) for measure in earlier})

    assert measures_of(Evidence.of(now, 0, MINIMAL_PROFILE._replace(short_text=1))) == earlier
