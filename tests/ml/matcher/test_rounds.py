from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp

from jarua.config.settings import MatcherSettings
from jarua.ml.core.metrics import compute_calibration_error, compute_matching_metrics, compute_true_match_ranks
from jarua.ml.core.pairs import Pairs
from jarua.ml.core.sparse import scale_matrix
from jarua.ml.evidence import profiles, propagation
from jarua.ml.evidence.kinds import Evidence
from jarua.ml.matcher import folds
from jarua.ml.matcher.gathering import gather
from jarua.ml.matcher.passes import State, advance, begin, teachers
from jarua.ml.matcher.rounds import play_round
from jarua.ml.matcher.seeding import find_seeds
from jarua.progress import ProgressReporter
from tests.networks import (
    FULL_PROFILE,
    MINIMAL_PROFILE,
    align_dataset,
    generate_network_pair,
    make_dataset,
    make_matcher_inputs,
    make_text_column,
    run_matcher,
)

NETWORKS, TRUTH = generate_network_pair(0, size=800, overlap=500)
ANCHORS, TEST = TRUTH.take(slice(150)), TRUTH.take(slice(150, None))


@pytest.fixture(autouse=True)
def as_for_large_graphs(monkeypatch):
    monkeypatch.setattr(propagation, "MAX_CELLS", 0)


def hits(found):
    return np.mean(compute_true_match_ranks(found.candidates.pairs, found.score, TEST) == 1)


def test_users_without_a_partner_stay_unmatched_and_the_probabilities_hold():
    found = align_dataset(NETWORKS, ANCHORS)
    pairs, likely = found.candidates.pairs, found.probability > 0.05
    figures = compute_matching_metrics(pairs.take(found.probability > 0.5), TEST)
    assert figures["precision"] > 0.93 and figures["recall"] > 0.85
    assert compute_calibration_error(found.probability[likely], pairs.isin(TEST)[likely]) < 0.07
    assert found.model.calibration.sample == ANCHORS.size


def test_the_probabilities_hold_as_a_mean_over_worlds():
    worlds = []
    for seed in range(3):  # the precision of a single one lies anywhere from 0.89 to 0.95
        given, truth = generate_network_pair(seed, size=800, overlap=500)
        found = align_dataset(given, truth.take(slice(150)))
        pairs, likely, test = found.candidates.pairs, found.probability > 0.05, truth.take(slice(150, None))
        figures = compute_matching_metrics(pairs.take(found.probability > 0.5), test)
        error = compute_calibration_error(found.probability[likely], pairs.isin(test)[likely])
        worlds.append([figures["precision"], figures["recall"], error])
        assert all(np.bincount(side, found.probability).max() < 1.001 for side in pairs)
    precision, recall, error = np.mean(worlds, axis=0)
    assert precision > 0.9 and recall > 0.9 and error < 0.07


def test_wrong_anchors_are_flagged_and_do_little_harm():
    wrong = Pairs(ANCHORS.source, np.concatenate([np.roll(ANCHORS.target[:15], 1), ANCHORS.target[15:]]))
    found = align_dataset(NETWORKS, wrong)
    flagged = found.suspects
    assert flagged.size >= 11 and not flagged.isin(TRUTH).any()
    assert hits(found) > 0.88


def test_a_rejected_pair_is_never_a_candidate():
    rejected = Pairs.union(TEST.take(slice(5)))
    found = align_dataset(NETWORKS, ANCHORS, rejected)
    assert not found.candidates.pairs.isin(rejected).any()
    inputs = make_matcher_inputs(NETWORKS, ANCHORS, rejected)
    for examples in advance(inputs, begin(inputs, State.first(inputs.anchors)), far=True).examples:
        assert not examples.labels[-5:].any()


def test_blank_users_without_relations_are_never_candidates():
    blank = np.isin(np.arange(1600), np.concatenate(TEST.take(slice(20))))
    relations = sp.csr_array(scale_matrix(NETWORKS.relations, ~blank, ~blank).toarray())
    names = [None if gone else name for gone, name in zip(blank, NETWORKS.texts["name"].latin.to_pylist(), strict=True)]
    found = align_dataset(replace(NETWORKS, relations=relations, texts={"name": make_text_column(names)}), ANCHORS)
    assert not blank[np.concatenate(found.candidates.pairs)].any()


@pytest.mark.parametrize("seed", range(3))
def test_a_graph_is_matched_with_its_own_copy_but_for_the_one_blank_user(seed, monkeypatch):
    monkeypatch.undo()
    edges = np.unique(np.sort(np.random.default_rng(seed).integers(119, size=(500, 2))), axis=0)
    edges = edges[edges[:, 0] != edges[:, 1]]
    found = align_dataset(make_dataset(120, [*edges, *(edges + 120)]), Pairs(np.arange(80), np.arange(120, 200)))
    matched = found.candidates.pairs.take(found.probability > 0.5)
    assert matched.size >= 37 and (matched.target == matched.source + 120).all()
    assert 119 not in found.candidates.pairs.source


def test_an_anchor_that_a_reviewer_confirmed_is_not_suspect():
    wrong = Pairs(ANCHORS.source, np.concatenate([np.roll(ANCHORS.target[:15], 1), ANCHORS.target[15:]]))
    inputs, confirmed = make_matcher_inputs(NETWORKS, wrong), wrong.take(slice(7))
    anchors = replace(inputs.anchors, confirmed=inputs.anchors.pairs.isin(confirmed))
    suspects = run_matcher(replace(inputs, anchors=anchors)).suspects
    assert suspects.size and not suspects.isin(confirmed).any()


def test_a_lone_fold_with_the_effort_of_a_large_network_stays_accurate_and_calibrated(monkeypatch):
    monkeypatch.setattr(folds, "ONE_FOLD_ANCHORS", 200)
    given, truth = generate_network_pair(0, size=3000, overlap=2000)
    inputs = make_matcher_inputs(given, truth.take(slice(700)), resource_profile=MINIMAL_PROFILE)
    found, anchors = run_matcher(inputs), inputs.anchors
    assert len(anchors.folds) == 1 and 0 < teachers(anchors, np.zeros(700, bool), 0).size < anchors.hidden(0).size
    chosen, test = found.probability > 0.5, truth.take(slice(700, None))
    figures = compute_matching_metrics(found.candidates.pairs.take(chosen), test)
    assert figures["f1"] > 0.9 and abs(found.probability[chosen].mean() - figures["precision"]) < 0.05


def test_a_round_changes_neither_its_inputs_nor_its_state():
    inputs = make_matcher_inputs(NETWORKS, ANCHORS)
    state = State.first(inputs.anchors)
    one, again = (
        play_round(inputs, state, MatcherSettings(max_passes=2), True, ProgressReporter()).outcome for _ in range(2)
    )
    np.testing.assert_array_equal(one.probability, again.probability)


@pytest.mark.parametrize("effort", [FULL_PROFILE, MINIMAL_PROFILE], ids=["small", "lean"])
def test_a_fold_knows_nothing_of_the_anchors_that_it_hides(monkeypatch, effort):
    """Anchors reach the evidence through propagation and, in a lean run, through the choice of lists."""
    monkeypatch.undo()
    monkeypatch.setattr(profiles, "MIN_JUDGES", 1)
    given, truth = generate_network_pair(0, size=200, overlap=200)
    inputs = make_matcher_inputs(given, truth.take(slice(60)), resource_profile=effort)
    anchors, codes = inputs.anchors, [None] * 400
    # Only the anchors that fold 0 hides, and some unknown pairs, have a code. No other list finds all of them.
    for number, pair in enumerate(zip(*Pairs.concatenate(anchors.hidden(0), truth.take(slice(60, 80))), strict=True)):
        codes[pair[0]] = codes[pair[1]] = str(1000 + number)
    inputs = replace(
        inputs, evidence=Evidence.of(replace(given, texts=given.texts | {"code": make_text_column(codes)}), 0, effort)
    )
    targets = anchors.pairs.target.copy()
    targets[anchors.hidden_in == 0] = np.roll(anchors.hidden(0).target, 1)
    swapped = replace(inputs, anchors=replace(anchors, pairs=Pairs(anchors.pairs.source, targets)))

    one, other = (
        [gather(fold, Pairs.empty(), far=True).candidates.table for fold in begin(each, State.first(anchors)).folds]
        for each in (inputs, swapped)
    )

    np.testing.assert_array_equal(one[0], other[0])
    assert not np.array_equal(one[1], other[1], equal_nan=True)


def seeds_of(given):
    return find_seeds(Evidence.of(given, 0, FULL_PROFILE), Pairs.empty(), Pairs.empty(), folds=3, seed=0)


def test_without_anchors_names_propose_seeds_and_relations_confirm_them():
    seeds = seeds_of(NETWORKS)
    assert seeds.attribute == "name" and seeds.pairs.size > 40 and seeds.pairs.isin(TRUTH).mean() > 0.9


def test_namesakes_in_unrelated_networks_give_no_seeds():
    other, _ = generate_network_pair(1, size=800, overlap=500)
    relations = sp.block_diag([NETWORKS.relations[:800, :800], other.relations[800:, 800:]], format="csr")
    assert seeds_of(replace(NETWORKS, relations=sp.csr_array(relations))).pairs.size == 0
