"""Anchors that a rule picked."""

from dataclasses import replace

import numpy as np
import pytest

from jarua.config.settings import MatcherSettings
from jarua.methods.notes import how_anchors_compare
from jarua.ml.core.metrics import compute_matching_metrics
from jarua.ml.core.pairs import Pairs
from jarua.ml.core.sparse import compute_degrees
from jarua.ml.evidence import propagation
from jarua.ml.evidence.propagation import PROPAGATION
from jarua.ml.matcher import folds
from jarua.ml.matcher.folds import Fold
from jarua.ml.matcher.model import Model
from jarua.ml.matcher.passes import State
from jarua.ml.matcher.rounds import play_round, replay
from jarua.progress import ProgressReporter
from jarua.storage.location import Location
from tests.networks import FULL_PROFILE, generate_network_pair, make_matcher_inputs, make_text_column

SIZE, KNOWN = 800, 150
NETWORKS, TRUTH = generate_network_pair(0, size=SIZE, overlap=500)
BY_DEGREE = TRUTH.take(np.argsort(-compute_degrees(NETWORKS.relations)[TRUTH.source], kind="stable")[:KNOWN])


@pytest.fixture
def as_for_large_graphs(monkeypatch):
    monkeypatch.setattr(propagation, "MAX_CELLS", 0)


def with_mail(anchors):
    """Everyone has an address of their own, but for these pairs."""
    codes = np.random.default_rng(0).integers(10**12, size=2 * SIZE)
    codes[anchors.target] = codes[anchors.source]
    return replace(NETWORKS, texts=NETWORKS.texts | {"mail": make_text_column([f"{code:x}" for code in codes])})


def by_equal_mail():
    return with_mail(TRUTH.take(slice(KNOWN))), TRUTH.take(slice(KNOWN))


def by_full_profile():
    named = np.asarray(NETWORKS.texts["name"].latin.is_valid())
    return NETWORKS, TRUTH.take(named[TRUTH.source] & named[TRUTH.target]).take(slice(KNOWN))


def by_corner():
    """Each next anchor has the most friends among the earlier ones. In a random graph, mere nearness picks anyone."""
    friends = sum(NETWORKS.relations[side][:, side] for side in TRUTH).toarray()
    is_chosen = np.arange(TRUTH.size) == 0
    while is_chosen.sum() < KNOWN:
        is_chosen[np.argmax(np.where(is_chosen, -1, friends @ is_chosen))] = True
    return NETWORKS, TRUTH.take(is_chosen)


def played(given, anchors, effort=FULL_PROFILE):
    inputs = make_matcher_inputs(given, anchors, resource_profile=effort)
    return play_round(inputs, State.first(inputs.anchors), MatcherSettings(), True, ProgressReporter())


def figures_of(found, anchors):
    test, chosen = TRUTH.take(~TRUTH.has_account_in(anchors)), found.probability > 0.5
    return compute_matching_metrics(found.candidates.pairs.take(chosen), test) | {
        "estimate": found.probability[chosen].mean()
    }


@pytest.mark.usefixtures("as_for_large_graphs")
@pytest.mark.parametrize(
    ("rule", "said"),
    [
        (by_equal_mail, "100% against 0% have an equal mail"),
        (by_full_profile, "have an equal name"),
        (lambda: (NETWORKS, BY_DEGREE), "relations on average"),
        (by_corner, "The anchors differ"),
    ],
    ids=["equal", "full", "degree", "corner"],
)
def test_pairs_unlike_the_anchors_are_found_and_the_run_says_how_they_differ(rule, said):
    given, anchors = rule()

    _, found, differences = played(given, anchors)

    figures = figures_of(found, anchors)
    assert figures["f1"] > 0.85 and abs(figures["estimate"] - figures["precision"]) < 0.07
    assert said in how_anchors_compare(found, differences)[0]


def test_the_probabilities_hold_where_the_graphs_are_small_enough_for_propagation():
    given, anchors = by_equal_mail()

    found = played(given, anchors).outcome

    figures = figures_of(found, anchors)
    assert PROPAGATION in found.candidates.columns
    assert figures["f1"] > 0.85 and abs(figures["estimate"] - figures["precision"]) < 0.05


@pytest.mark.usefixtures("as_for_large_graphs")
def test_seeds_teach_beside_well_connected_anchors_and_are_not_given():
    inputs, said = make_matcher_inputs(NETWORKS, BY_DEGREE), []

    found = play_round(
        inputs, State.first(inputs.anchors), MatcherSettings(), True, ProgressReporter(said.append)
    ).outcome

    assert "looking for seeds" in "".join(said) and "learning from the pairs found" not in "".join(said)
    assert (shares := [int(line.split("%")[0]) for line in said]) == sorted(shares)
    assert found.fold.given.isin(BY_DEGREE).all() and found.model.calibration.sample == 0


@pytest.mark.usefixtures("as_for_large_graphs")
def test_where_every_pair_is_an_anchor_nothing_is_found_and_no_sample_is_claimed():
    given, truth = generate_network_pair(0, size=300, overlap=300)

    _, found, differences = played(given, truth)

    assert differences is None and found.model.calibration.sample == 0 and not (found.probability > 0.5).any()
    assert how_anchors_compare(found, differences)[0].startswith("Too few pairs were found")


@pytest.mark.usefixtures("as_for_large_graphs")
def test_relations_alone_carry_on_from_the_best_connected_anchors():
    _, found, differences = played(replace(NETWORKS, texts={}), BY_DEGREE)

    figures = figures_of(found, BY_DEGREE)
    assert "relations" in [difference.trait for difference in differences]
    assert figures["f1"] > 0.8 and abs(figures["estimate"] - figures["precision"]) < 0.05


@pytest.mark.usefixtures("as_for_large_graphs")
def test_a_rule_that_most_true_pairs_meet_too_does_not_lose_the_others():
    rng = np.random.default_rng(0)
    names = np.array([f"{number:x}" for number in rng.integers(10**15, size=2 * SIZE)])
    names[TRUTH.target] = names[TRUTH.source]
    anchors, others = TRUTH.take(slice(300)), TRUTH.take(slice(465, None))
    given = with_mail(TRUTH.take(slice(465)))

    _, found, differences = played(
        replace(given, texts=given.texts | {"name": make_text_column(names.tolist())}), anchors
    )

    assert "mail" in [difference.attribute for difference in differences]
    assert others.isin(found.candidates.pairs.take(found.probability > 0.5)).mean() > 0.9


@pytest.mark.usefixtures("as_for_large_graphs")
def test_strangers_who_meet_the_rule_are_suspect():
    anchors = Pairs(TRUTH.source[:KNOWN], np.concatenate([TRUTH.target[-10:], TRUTH.target[10:KNOWN]]))

    suspects = played(with_mail(anchors), anchors).outcome.suspects

    assert suspects.size >= 5 and not suspects.isin(TRUTH).any()


@pytest.mark.usefixtures("as_for_large_graphs")
def test_a_lone_fold_teaches_itself_too(monkeypatch):
    monkeypatch.setattr(folds, "ONE_FOLD_ANCHORS", 100)
    given, anchors = by_equal_mail()

    assert figures_of(played(given, anchors, FULL_PROFILE._replace(lean=True)).outcome, anchors)["f1"] > 0.85


@pytest.mark.usefixtures("as_for_large_graphs")
def test_a_saved_model_finds_the_same_pairs_again(tmp_path):
    given, anchors = by_equal_mail()
    found, folder = played(given, anchors).outcome, Location.from_path(tmp_path)

    model = Model.load(folder, found.model.save(folder, found.expected))
    again = replay(Fold(found.fold.evidence, anchors, beliefs=found.fold.beliefs), model, Pairs.empty(), Pairs.empty())

    assert (model.calibration.sample, model.calibration.doubt) == (0, found.model.calibration.doubt)
    before, after = (each.candidates.pairs.take(each.probability > 0.5) for each in (found, again))
    assert compute_matching_metrics(after, before)["f1"] > 0.97
