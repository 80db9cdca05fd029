from itertools import combinations

import numpy as np
import pytest

from jarua.ml.core.pairs import Pairs
from jarua.ml.evidence.circles import GIVEN_CIRCLES, CircleEvidence
from jarua.ml.evidence.neighbourhoods import Adjacency
from jarua.ml.evidence.protocol import Alignment
from jarua.ml.matcher.beliefs import Beliefs
from tests.networks import make_dataset, make_pairs


def test_a_friend_in_common_counts_for_less_within_a_tight_circle():
    # 0 to 3 are a clique. 4 and 5 have as many friends, who do not know each other. Only 1 and 5 are anchors.
    edges = [*combinations(range(4), 2), (4, 5), (4, 6), (4, 7), (5, 8), (5, 9)]
    given = make_dataset(10, [*edges, *np.add(edges, 10)])
    anchors = Pairs(np.array([1, 5]), np.array([11, 15]))
    kind = CircleEvidence(Adjacency.of(given.relations, given))

    found = kind.given(Alignment.of(anchors, *Beliefs.empty(), 20)).measure(make_pairs((0, 10), (0, 14), (4, 14)))

    # With no edge between the anchors, an edge survives by an even chance.
    by_degrees = 3 * 3 / 22
    rarities = [1 + 1 / (by_degrees + 0.5 * 2 / 4), 0, 1 + 1 / by_degrees]
    assert found[GIVEN_CIRCLES] == pytest.approx(np.log(0.5 + 0.5 * np.array(rarities)))
    apart = [values for measure, values in found.items() if "apart" in measure.name]
    assert np.array(apart) == pytest.approx(np.array([(1 / 3, 0, 1)] * 2))
