from dataclasses import replace

from jarua.ml.core.metrics import compute_true_match_ranks
from jarua.ml.core.pairs import Pairs
from jarua.ml.evidence.kinds import Evidence
from jarua.ml.matcher import unlearnt
from jarua.ml.matcher.folds import Fold
from tests.networks import FULL_PROFILE, generate_network_pair, make_dataset, make_pairs, make_text_column


def ranked(given, anchors, rejected=None):
    evidence = Evidence.of(given, 0, FULL_PROFILE).propagating_from(anchors)
    return unlearnt.unlearnt_answer(Fold(evidence, Pairs.union(anchors)), rejected or Pairs.empty())


def ranks(answer, truth):
    return compute_true_match_ranks(answer.candidates.pairs, answer.score, truth)


def test_without_anchors_like_names_rank_first_and_no_probability_is_claimed():
    names = make_text_column(["ilva quorn", "ilva brask", "tomo brask", "tomo brasc", "ilva quorne", "ilva brask"])

    answer = ranked(make_dataset(3, texts={"name": names}), Pairs.empty())

    assert ranks(answer, make_pairs((0, 4), (1, 5), (2, 3))).tolist() == [1, 1, 1]
    assert (answer.probability, answer.log_odds) == (None, None)


def test_anchored_users_and_rejected_pairs_are_not_listed():
    given = make_dataset(3, texts={"name": make_text_column(["ilva", "tomo", "brask"] * 2)})

    answer = ranked(given, make_pairs((0, 3)), rejected=make_pairs((1, 4)))

    assert list(zip(*answer.candidates.pairs, strict=True)) == [(2, 5)]


def test_a_few_anchors_spread_through_the_relations_pass_by_pass(monkeypatch):
    given, truth = generate_network_pair(0, size=200, overlap=200)
    given, anchors, rest = replace(given, texts={}), truth.take(slice(20)), truth.take(slice(20, None))

    spread = (ranks(ranked(given, anchors), rest) == 1).mean()
    monkeypatch.setattr(unlearnt, "PASSES", 1)
    at_first = (ranks(ranked(given, anchors), rest) == 1).mean()

    assert spread > max(0.8, at_first + 0.2)
