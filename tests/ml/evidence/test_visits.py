import numpy as np
import pytest
import scipy.sparse as sp

from jarua.ml.core.checkins import DAY, HOUR, Checkins
from jarua.ml.core.pairs import Pairs
from jarua.ml.encoders.features import add_checkin_nodes
from jarua.ml.evidence.kinds import Evidence
from jarua.ml.evidence.visits import on_one_clock
from jarua.schemas.results import POST_PLACES_GROUP, POST_TIMES_GROUP, Feature
from tests.networks import FULL_PROFILE, make_dataset, make_matcher_inputs, make_pairs, run_matcher

SIZE, POSTS = 150, 12
TRUTH = Pairs(np.arange(SIZE), np.arange(SIZE) + SIZE)


def check_ins(seed, ahead=0, located=True, together=0.3):
    """Everyone has a home in one region and a favourite hour. Some posts are made on both sites at once."""
    rng, user = np.random.default_rng(seed), np.arange(2 * SIZE).repeat(POSTS)
    home, hour = rng.random((2, SIZE)) + np.array([[50], [8]]), rng.normal(14, 3, SIZE)
    point = home[:, user % SIZE] + rng.normal(0, 0.01, (2, len(user)))
    time = (rng.integers(400, size=len(user)) * DAY + rng.normal(hour[user % SIZE], 1) * HOUR).reshape(2, -1)
    time[1] = np.where(rng.random(SIZE * POSTS) < together, time[0] + 60, time[1]) + ahead * HOUR
    return make_dataset(
        SIZE, checkins=Checkins(user, time.ravel(), *(point if located else point * np.nan), user * 0 - 1)
    )


@pytest.mark.parametrize("ahead", [0, -15, 5.5])
@pytest.mark.parametrize(("anchors", "located"), [(50, False), (0, True)], ids=["by anchors", "by places"])
def test_the_clocks_offset_is_learnt(ahead, anchors, located):
    given = check_ins(0, ahead, located, together=0.8)
    assert on_one_clock(given, TRUTH.take(slice(anchors))).clock_offset == ahead * HOUR


def test_without_coincidences_the_daily_rhythm_gives_the_offset():
    assert on_one_clock(check_ins(0, 7, located=False, together=0), Pairs.empty()).clock_offset == 7 * HOUR


def test_check_ins_alone_match_people_across_an_offset():
    anchors, unknown = TRUTH.take(slice(80)), TRUTH.take(slice(80, None))

    answer = run_matcher(make_matcher_inputs(on_one_clock(check_ins(1, ahead=-15), anchors), anchors))

    assert unknown.isin(answer.candidates.pairs.take(answer.probability > 0.5)).mean() > 0.9


def test_a_rare_meeting_counts_for_more_and_a_user_without_posts_has_no_evidence():
    # Users 0 and 4 are alone at place 0. Four users are at place 1. Users 3 and 7 have no posts.
    user, place = np.array([[0, 1, 2, 4, 5, 6], [0, 1, 1, 0, 1, 1]])
    visits = Checkins(user, np.full(6, 1e9), *np.full((2, 6), np.nan), place)

    found = Evidence.of(make_dataset(4, checkins=visits), 0, FULL_PROFILE).profiles.measure(
        make_pairs((0, 4), (0, 5), (1, 5), (3, 7))
    )

    rare, apart, common, _ = found[Feature(POST_PLACES_GROUP, "at the same place in the same days, by name")]
    assert rare > common > apart == 0
    assert {m.group for m in found} == {POST_PLACES_GROUP, POST_TIMES_GROUP} and all(
        np.isnan(values[3]) for values in found.values()
    )


def test_mguil_gets_one_node_for_each_place_and_hour_that_users_share():
    lat, time = np.array([50.0, 10, 50]), np.array([0.0, 100, 9 * HOUR])
    visits = Checkins(np.arange(3), time, lat, lat, np.full(3, -1))

    starts, paths = add_checkin_nodes(
        np.zeros((3, 4)), sp.csr_array((3, 3), dtype=bool), visits, ["location", "time"], 9, 0
    )

    assert paths.toarray()[:, 3:].T.tolist() == [[True, False, True], [True, True, False]]
    assert np.linalg.norm(starts, axis=1) == pytest.approx([0, 0, 0, 1, 1])
