from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from scipy.special import expit
from sklearn.feature_extraction.text import CountVectorizer

from jarua.methods.notes import caps
from jarua.ml.core.assignment import normalize_assignment, select_mutual_best
from jarua.ml.core.kernels import compute_margins
from jarua.ml.core.pairs import IndexRanges, Pairs
from jarua.ml.core.search import RankedPairs, select_by_greedy_cover
from jarua.ml.core.sparse import build_symmetric_matrix
from jarua.ml.core.tfidf import count_char_ngrams
from jarua.ml.evidence.kinds import Evidence
from jarua.ml.evidence.neighbourhoods import Adjacency, Neighbourhoods
from jarua.ml.evidence.propagation import Propagation
from jarua.ml.matcher.candidates import Candidates
from jarua.ml.matcher.folds import Fold
from jarua.ml.matcher.gathering import gather, measures_of
from jarua.schemas.results import CROSS_COLUMN_GROUP, TYPED_NODES_GROUP, Feature
from jarua.storage import array_store
from jarua.storage.location import Location
from tests.networks import (
    FULL_PROFILE,
    MINIMAL_PROFILE,
    generate_network_pair,
    make_dataset,
    make_pairs,
    make_text_column,
)


def profiles_of(given):
    return Evidence.of(given, 0, FULL_PROFILE).profiles


def test_a_missing_value_is_neither_agreement_nor_disagreement():
    vectors = np.array([[1, 2, 0, 0], [np.nan] * 4, [7] * 4, [1, 3, 0, 0], [np.nan] * 4, [7] * 4], np.float32)
    given = make_dataset(
        3,
        texts={"name": make_text_column(["ana", None, None, "ana", None, "bo"])},
        vectors={"taste": vectors},
        numbers={"age": np.array([30, np.nan, np.nan, 30, np.nan, 4])},
    )
    evidence = profiles_of(given).measure(make_pairs((0, 3), (1, 4), (2, 5)))
    assert {measure.group for measure in evidence} == {"name", "taste", "age"}
    for values in evidence.values():
        assert np.isnan(values).tolist() == [False, True, True]


def test_a_rare_value_counts_for_more_than_a_common_one():
    names = make_text_column(["li wei", "li wei", "ilva quenneth"] * 2)
    common, rare = profiles_of(make_dataset(3, texts={"name": names})).measure(make_pairs((0, 3), (2, 5)))[
        Feature("name", "equal and rare")
    ]
    assert (common, rare) == pytest.approx((1 / 4, 1 / 2))


def test_a_handle_is_found_inside_another_column_in_either_direction():
    columns = {
        "handle": make_text_column(["moss_maps", "fernfern", "other1", "quill.9"]),
        "bio": make_text_column([None, "also at https://a.example/quill9", "find me @mossmaps too", None]),
    }
    evidence = profiles_of(make_dataset(2, texts=columns)).measure(make_pairs((0, 2), (0, 3), (1, 2), (1, 3)))
    assert (evidence[Feature(CROSS_COLUMN_GROUP, "one user's value inside the other's profile")] > 0).tolist() == [
        1,
        0,
        0,
        1,
    ]


@pytest.mark.parametrize("seed", range(3))
def test_friends_in_common_are_the_dense_product(seed):
    given, truth = generate_network_pair(seed, size=60, overlap=40)
    beliefs = build_symmetric_matrix(*truth, 120, np.random.default_rng(seed).random(40))
    everyone = Pairs(np.repeat(np.arange(60), 60), np.tile(np.arange(60, 120), 60))
    evidence = Neighbourhoods(Adjacency(given.relations, np.arange(120) < 60), beliefs).measure(
        everyone, "g", "friends"
    )
    expected = (given.relations @ beliefs @ given.relations).toarray()[:60, 60:]
    np.testing.assert_allclose(evidence[Feature("g", "friends: in common")].reshape(60, 60), expected, atol=1e-4)


def test_an_aligned_place_is_a_neighbour_in_common_and_a_user_without_links_has_none():
    # Users 0-2 and 3-5; places 6-7 and 8-9.
    links = build_symmetric_matrix(*make_pairs((0, 6), (1, 7), (3, 9), (4, 8)), 10)
    none = build_symmetric_matrix(*Pairs.empty(), 10)
    given = replace(
        make_dataset(3),
        nodes=IndexRanges(range(6, 8), range(8, 10)),
        relations=none,
        links=links,
        indirect_links=none,
        node_texts=make_text_column([None] * 6 + ["ada, oklahoma", "lisbon", "lisbon", "ada"]),
        node_types={"place": np.arange(6, 10)},
    )
    found, _ = gather(Fold(Evidence.of(given, 0, FULL_PROFILE), Pairs.empty()), Pairs.empty())
    assert list(zip(*found.pairs, strict=True)) == [(0, 3), (1, 4)]
    assert (found.table[:, found.measures.index(Feature(TYPED_NODES_GROUP, "matched nodes: in common"))] > 0.8).all()


def test_the_table_has_each_similarity_with_its_two_margins_however_it_is_cut():
    rng = np.random.default_rng(0)
    listed = Pairs.union(Pairs(rng.integers(900, size=5000), rng.integers(900, 1800, size=5000)))
    one, plain = np.where(rng.random((2, listed.size)) < 0.2, np.nan, rng.integers(9, size=(2, listed.size))).astype(
        "f"
    )
    candidates = Candidates.of(listed, {Feature("g", "plain", False): plain, Feature("g", "one"): one}, 1800)
    expected = np.column_stack([plain, one, *(compute_margins(one, side, 1800) for side in listed)])
    np.testing.assert_array_equal(candidates.table, expected)
    np.testing.assert_array_equal(candidates.map(lambda rows: rows[:, 3]), expected[:, 3])
    np.testing.assert_array_equal(candidates.take(plain > 6).table, expected[plain > 6])


@pytest.mark.parametrize("seed", range(3))
def test_the_evidence_is_the_same_in_any_shards_in_files_and_when_remembered(seed, monkeypatch, tmp_path):
    given, truth = generate_network_pair(seed, size=200, overlap=150)
    anchors, rejected = truth.take(slice(50)), Pairs.union(truth.take(slice(50, 55)))
    whole = gather(Fold(Evidence.of(given, 0, FULL_PROFILE), anchors), rejected, far=True)
    monkeypatch.setattr("jarua.ml.matcher.gathering.SHARD_USERS", 64)
    monkeypatch.setattr("jarua.ml.matcher.candidates.FEW", 3)

    with array_store.use_store(array_store.ArrayStore(Location.from_path(tmp_path), tmp_path, owns_files=True)):
        evidence = Evidence.of(given, 0, FULL_PROFILE)
        gather(Fold(evidence, truth.take(slice(20, 90))), rejected)
        sharded = gather(Fold(evidence, anchors), rejected, far=True)

        assert len(sharded.candidates.shards) > 1 and any(tmp_path.iterdir())
        for ours, theirs in zip(sharded, whole, strict=True):
            np.testing.assert_array_equal(ours.table, theirs.table)
            np.testing.assert_array_equal(ours.map(lambda rows: rows[:, 2]), theirs.table[:, 2])


@pytest.mark.parametrize("wide", [0, 99])
def test_the_odds_of_an_edge_are_those_of_its_survival_against_chance(wide, monkeypatch):
    # 0-1 and 3-4 are the only edges among the anchored 0, 1 and 3, 4. Each of 2 and 5 is a friend of the first of them.
    monkeypatch.setattr("jarua.ml.evidence.neighbourhoods.WIDE_BELIEFS", wide)
    graph = Adjacency(make_dataset(3, [(0, 1), (0, 2), (3, 4), (3, 5)]).relations, np.arange(6) < 3)

    found = Neighbourhoods(graph, build_symmetric_matrix(*make_pairs((0, 3), (1, 4)), 6)).measure(
        make_pairs((2, 5)), "g", "friends"
    )

    survival, chance = (1 + 10 * 3 / 4) / (1 + 10), 1 / 4 * 2  # that friend's one kept edge, and the network's share
    odds = np.log(1 - survival + survival * (1 + chance) / chance)
    for side in ("source", "target"):
        assert found[Feature("g", f"friends: log-likelihood ratio of the {side}'s edges")] == pytest.approx([odds])


def test_spellings_share_the_grams_that_a_plain_count_finds():
    values = ["ana", "banana 7", "a", None, "an a", "z9"]
    padded = [f"^{value.replace(' ', '')}$" if value else "" for value in values]
    plain = CountVectorizer(analyzer="char", ngram_range=(2, 4)).fit_transform(padded)
    counts = count_char_ngrams(pa.array(values))
    np.testing.assert_array_equal((counts @ counts.T).toarray(), (plain @ plain.T).toarray())


def test_a_list_that_finds_no_further_anchors_is_dropped():
    parts = {"most": range(800), "the same": range(700), "others": range(790, 850), "one more": [999]}
    assert select_by_greedy_cover({name: np.isin(np.arange(1000), part) for name, part in parts.items()}) == [
        "most",
        "others",
    ]


def test_the_attribute_that_picked_the_anchors_does_not_displace_the_lists_of_the_others(monkeypatch):
    monkeypatch.setattr("jarua.ml.evidence.profiles.MIN_JUDGES", 1)
    given, truth = generate_network_pair(0, size=200, overlap=200)
    anchors, others, mail = truth.take(slice(60)), truth.take(slice(60, None)), np.arange(400) + 10**6
    mail[anchors.target] = mail[anchors.source]
    given = replace(given, texts=given.texts | {"mail": make_text_column(list(map(str, mail)))})

    (narrowed,) = Evidence.of(given, 0, MINIMAL_PROFILE).profiles.narrowed([anchors])

    is_named = np.asarray(given.texts["name"].latin.is_valid())
    assert others.take(is_named[others.source] & is_named[others.target]).isin(narrowed.proposals.pairs).all()


def test_a_few_anchors_do_not_choose_among_the_lists():
    given, truth = generate_network_pair(0, size=60, overlap=40)
    profiles = Evidence.of(given, 0, MINIMAL_PROFILE).profiles
    everything = RankedPairs.union(*(profiles.listed(c) for c in profiles.comparisons if c.rows is not None))
    assert profiles.narrowed([truth])[0].proposals.pairs.size == everything.pairs.size


def test_the_measures_are_known_before_any_pair_is_gathered():
    given, truth = generate_network_pair(0, size=60, overlap=40)
    evidence, anchors = Evidence.of(given, 0, FULL_PROFILE), truth.take(slice(10))
    gathered = gather(Fold(evidence.propagating_from(anchors), anchors), Pairs.empty())
    assert measures_of(evidence) == gathered.candidates.measures


def test_a_hub_and_a_very_common_value_are_counted_but_not_quoted():
    star = [(0, user) for user in range(1, 2100)] + [(2100, 2101)]
    hub, common = caps(
        Evidence.of(make_dataset(2100, star, texts={"name": make_text_column(["li wei"] * 4200)}), 0, FULL_PROFILE)
    )
    assert "relations: 1 (the busiest has 2,099)" in hub
    assert "name (4,200 users)" in common and "li wei" not in common


def test_propagation_places_users_whom_no_anchor_touches():
    given, truth = generate_network_pair(0, size=120, overlap=120)
    chances = Propagation(given.relations, given.users).log_chances(truth.take(slice(15)))
    assert np.mean(chances[truth.source].argmax(1) + 120 == truth.target) > 0.9


@pytest.mark.filterwarnings("error")
def test_propagation_copes_with_users_for_whom_the_anchors_leave_no_place():
    users, ring = IndexRanges(range(20), range(20, 23)), make_pairs((0, 1), (20, 21), (21, 22), (20, 22))

    chances = np.exp(
        Propagation(build_symmetric_matrix(*ring, 23), users).log_chances(make_pairs((0, 20), (1, 21), (2, 22)))
    )

    np.testing.assert_allclose(chances.sum(1), 1, atol=1e-6)


def test_assignment_gives_the_exact_chances_on_a_chain():
    # The matchings of 0-2, 0-3, 1-3 weigh 1 (none), 2, 3, 4 and 2 * 4, in all 18.
    chances = expit(normalize_assignment(make_pairs((0, 2), (0, 3), (1, 3)), np.log([2.0, 3, 4]), 4))
    assert chances == pytest.approx([10 / 18, 3 / 18, 12 / 18], abs=1e-5)


def test_a_pair_too_slight_to_weigh_on_others_still_yields_to_them():
    score = normalize_assignment(make_pairs((0, 2), (0, 3)), np.array([np.log(3), -20]), 4)
    assert score == pytest.approx([np.log(3), -20 - np.log(4)])


def test_assignment_holds_at_overwhelming_odds():
    chances = expit(normalize_assignment(make_pairs((0, 2), (0, 3)), np.array([90.0, 90 - np.log(3)]), 4))
    assert chances == pytest.approx([0.75, 0.25], abs=1e-4)


def test_a_tie_leaves_a_user_without_a_partner():
    chosen = select_mutual_best(make_pairs((0, 3), (0, 4), (1, 5), (2, 5)), np.array([1, 1, 2, 3], np.float32), 6)
    assert chosen.tolist() == [False, False, False, True]


def test_the_clustering_is_that_of_the_users_with_two_neighbours_or_more():
    # In a triangle with a tail, two users have 1, and the one with the tail has 1/3.
    edges = [(first + a, first + b) for first in (0, 4) for a, b in [(0, 1), (1, 2), (0, 2), (2, 3)]]
    assert Evidence.of(make_dataset(4, edges), 0, FULL_PROFILE).relations.clustering == pytest.approx(7 / 9, abs=0.02)
