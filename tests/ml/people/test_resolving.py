import numpy as np
import pytest

from jarua.ml.core.pairs import Pairs
from jarua.ml.people.pool import Known, Pool, pairs_within, people_of
from jarua.ml.people.resolving import belonging, resolve


def pairs_of(*listed):
    return Pairs(*np.array(listed, np.int32).reshape(-1, 2).T)


def resolved(networks, links, repeats=(), anchors=(), named=(), rejected=()):
    pool = Pool(np.array(networks), np.isin(np.arange(max(networks) + 1), repeats))
    known = Known(people_of(pairs_of(*anchors), pool.size), np.isin(np.arange(pool.size), named), pairs_of(*rejected))
    return resolve(pool, known, pairs_of(*links), np.array([*links.values()]), 0.5).tolist()


def test_one_link_does_not_chain_two_people():
    within = {(0, 1): 0.99, (0, 2): 0.99, (1, 2): 0.99, (3, 4): 0.99}
    assert resolved([0] * 5, within | {(2, 3): 0.9}, repeats=[0]) == [0, 0, 0, 3, 3]
    assert resolved([0] * 5, within | {(a, b): 0.7 for a in range(3) for b in (3, 4)}, repeats=[0]) == [0] * 5


def test_a_second_account_joins_only_where_the_network_allows_it():
    links = {(0, 2): 0.9, (1, 2): 0.8, (0, 1): 0.8}
    assert resolved([0, 0, 1], links) == [0, 1, 0]
    assert resolved([0, 0, 1], links, repeats=[0]) == [0, 0, 0]


def test_a_rejected_pair_stays_apart_through_a_third_account():
    assert resolved([0, 1, 2], {(0, 1): 1.0, (1, 2): 0.99, (0, 2): 0.9}, rejected=[(0, 2)]) == [0, 0, 2]


def test_known_pairs_may_be_one_person_but_named_people_may_not():
    links, anchors = {(a, b): 0.9 for a in (0, 1) for b in (2, 3)}, [(0, 1), (2, 3)]
    assert resolved([0, 1, 2, 3], links, anchors=anchors) == [0] * 4
    assert resolved([0, 1, 2, 3], links, anchors=anchors, named=range(4)) == [0, 0, 2, 2]


@pytest.mark.parametrize("seed", range(20))
def test_whatever_the_links_the_people_honour_what_is_known(seed):
    rng = np.random.default_rng(seed)
    pool = Pool(np.repeat(np.arange(4), 8), rng.random(4) < 0.3)
    pairs = Pairs(*np.triu_indices(pool.size, 1))
    pairs = pairs.take(rng.random(pairs.size) < 0.7)
    anchors, rejected = pairs_of((0, 8), (8, 16)), pairs.take((rng.random(pairs.size) < 0.1) & (pairs.source > 8))
    known = Known(people_of(anchors, pool.size), np.zeros(pool.size, bool), rejected)

    within = pairs_within(resolve(pool, known, pairs, rng.random(pairs.size) ** 0.3, 0.5))

    assert within.size > 10 and pool.allows(within).all()
    assert anchors.isin(within).all() and not rejected.isin(within).any()


def test_an_account_belongs_as_surely_as_its_middle_pair_and_is_alone_unless_its_best_pair_is_true():
    pairs = pairs_of((0, 1), (0, 2), (0, 3), (1, 2), (1, 3), (2, 3), (3, 4))
    sureness = belonging(np.array([0, 0, 0, 0, 4, 5]), pairs, np.array([0.9, 0.9, 0.4, 0.9, 0.6, 0.7, 0.3]))
    assert sureness == pytest.approx([0.9, 0.9, 0.9, 0.6, 0.7, 1])
