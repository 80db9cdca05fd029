from dataclasses import replace

import numpy as np
import pytest

from jarua.ml.core.dataset import TypedEdges
from jarua.ml.core.pairs import Pairs
from jarua.ml.core.sparse import build_symmetric_matrix
from jarua.ml.evidence.kinds import Evidence
from jarua.ml.evidence.protocol import Alignment
from jarua.ml.evidence.roles import MOST_ROLES, Correspondence, roles_of
from jarua.ml.evidence.ties import ALIKE, TiesEvidence
from jarua.ml.matcher.beliefs import Beliefs
from jarua.schemas.results import COMMON_NEIGHBOURS_GROUP, Feature
from tests.networks import FULL_PROFILE, make_dataset, make_pairs

SIZE = 40


def twins(kind):
    """Users 0 and 1 have the same friends, 2 to 9, but in other roles. The target names its roles otherwise."""
    rng = np.random.default_rng(0)
    edges = [(twin, friend, twin) for twin in (0, 1) for friend in range(2, 10)]
    edges += [(*sorted(rng.choice(range(2, SIZE), 2, replace=False)), rng.integers(2)) for _ in range(150)]
    src, dst, role = np.array(list({edge[:2]: edge for edge in edges}.values())).T
    none, both = np.zeros(2 * len(src), int), np.concatenate([role, 1 - role])
    columns = {"type": none, "way": none, "weight": none * np.nan} | {kind: 2 * both - 1 if kind == "way" else both}
    return TypedEdges(np.concatenate([src, src + SIZE]), np.concatenate([dst, dst + SIZE]), **columns)


@pytest.mark.parametrize("kind", ["type", "way"])
def test_roles_tell_apart_users_with_the_same_friends_whatever_the_roles_are_called(kind):
    anchors = Pairs(np.arange(2, SIZE), np.arange(2, SIZE) + SIZE)
    view = TiesEvidence(make_dataset(SIZE).users, twins(kind)).given(Alignment.of(anchors, *Beliefs.empty(), 2 * SIZE))

    found = view.measure(make_pairs((0, SIZE), (0, SIZE + 1), (1, SIZE), (1, SIZE + 1)))

    assert (found[Feature(COMMON_NEIGHBOURS_GROUP, f"{ALIKE}: log-likelihood ratio")] > 0).tolist() == [
        True,
        False,
        False,
        True,
    ]
    assert found[Feature(COMMON_NEIGHBOURS_GROUP, f"{ALIKE}: in common")] == pytest.approx([8, 0, 0, 8], abs=0.5)


def test_a_weight_above_its_types_median_makes_another_role():
    arcs = TypedEdges(*np.array([[0, 0, 0], [1, 2, 3], [0, 0, 0], [0, 0, 0]]), np.array([1.0, 2, 9]))
    assert roles_of(arcs, np.ones(6, bool)).tolist() == [0, 0, 1] * 2


def test_a_role_that_the_other_network_seldom_has_survives_less():
    # Role 0 joins people 0 and 1 in both networks, and role 1 joins 1 and 2 in the source alone.
    user, friend, role = np.array([[0, 1, 3], [1, 2, 4], [0, 1, MOST_ROLES]])

    fits = Correspondence.among(make_pairs((0, 3), (1, 4), (2, 5)), user, friend, role, 6)

    assert fits.survival[:2] == pytest.approx([2 / 3, 1 / 3])
    assert fits.chance(np.array([MOST_ROLES] * 2), np.array([0, 1])) == pytest.approx([1 / 3, 0])


def test_plain_relations_cost_no_further_evidence():
    arcs = twins("type")
    plain = replace(make_dataset(SIZE), relations=build_symmetric_matrix(arcs.src, arcs.dst, 2 * SIZE))
    counts = [len(Evidence.of(given, 0, FULL_PROFILE).kinds) for given in (plain, replace(plain, typed_edges=arcs))]
    assert counts[1] == counts[0] + 1
