from dataclasses import replace

import numpy as np
import pytest

from jarua.ml.core.pairs import IndexRanges, Pairs
from jarua.ml.core.sparse import build_symmetric_matrix
from jarua.ml.evidence.associations import associations
from jarua.ml.evidence.kinds import Evidence
from jarua.ml.evidence.protocol import Alignment
from jarua.ml.matcher.beliefs import Beliefs
from jarua.schemas.results import TYPED_NODES_GROUP, Feature
from tests.networks import FULL_PROFILE, MINIMAL_PROFILE, align_dataset, make_dataset, make_text_column

SIZE = 400
TRUTH = Pairs(np.arange(SIZE), np.arange(SIZE) + SIZE)
KNOWN, UNKNOWN = TRUTH.take(slice(250)), TRUTH.take(slice(250, None))
STRANGERS = Pairs(UNKNOWN.source, np.roll(UNKNOWN.target, 1))


def interests(seed):
    """Four of sixty for each person."""
    rng = np.random.default_rng(seed)
    return np.array([rng.choice(60, 4, replace=False) for _ in range(SIZE)])


def in_words(source, target, languages=(0, 1)):
    rng = np.random.default_rng(0)
    words = [["".join(rng.choice(list("abcdefghijklmnopqrstuvwxyz"), 7)) for _ in range(60)] for _ in range(2)]
    sides = zip((source, target), languages, strict=True)
    values = [" ".join(words[language][n] for n in own) for side, language in sides for own in side]
    return make_dataset(SIZE, texts={"topics": make_text_column(values)})


def as_nodes(source, target):
    size, nodes = 2 * SIZE + 120, np.concatenate([source, target + 60]).ravel() + 2 * SIZE
    links = build_symmetric_matrix(np.arange(2 * SIZE).repeat(4), nodes, size)
    return replace(make_dataset(SIZE), nodes=IndexRanges(range(800, 860), range(860, 920)), links=links)


def odds(given, anchors, pairs):
    alignment = Alignment.of(anchors, *Beliefs.empty(), given.nodes.stop)
    return {k.measure: k.given(alignment).measure(pairs)[k.measure] for k in associations(given, FULL_PROFILE)}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("form", [in_words, as_nodes])
def test_terms_that_come_together_in_known_pairs_speak_for_other_pairs(form, seed):
    given = form(interests(seed), interests(seed))
    true, false = odds(given, KNOWN, UNKNOWN), odds(given, KNOWN, STRANGERS)

    words = [Feature("topics", "corresponding words"), Feature("topics", "corresponding spelling")]
    assert list(true) == (words if form is in_words else [Feature(TYPED_NODES_GROUP, "corresponding nodes")])
    for measure in true:
        assert np.mean(true[measure] > false[measure]) > 0.95


@pytest.mark.parametrize("form", [in_words, as_nodes])
def test_a_believed_pair_does_not_vouch_for_itself(form):
    given = form(interests(0), interests(1))
    others = Pairs(KNOWN.source, np.roll(KNOWN.target, 4))
    for believed, other in zip(odds(given, KNOWN, KNOWN).values(), odds(given, KNOWN, others).values(), strict=True):
        assert np.mean(believed > other) == pytest.approx(0.5, abs=0.1)


def test_a_run_finds_people_whose_profiles_share_no_word():
    answer = align_dataset(in_words(interests(0), interests(0)), KNOWN)
    assert UNKNOWN.isin(answer.candidates.pairs.take(answer.probability > 0.5)).mean() > 0.9


def test_only_other_words_are_mapped_and_an_update_keeps_to_its_model():
    foreign, same = (in_words(interests(0), interests(0), languages) for languages in ((0, 1), (0, 0)))
    words = Feature("topics", "corresponding words")

    assert not list(associations(same, FULL_PROFILE))
    assert not list(associations(foreign, MINIMAL_PROFILE))
    assert not list(
        associations(replace(foreign, previous_features=frozenset([Feature("topics", "words")])), FULL_PROFILE)
    )
    assert [
        kind.measure for kind in associations(replace(same, previous_features=frozenset([words])), MINIMAL_PROFILE)
    ] == [words]
    assert not Evidence.of(foreign, 0, FULL_PROFILE).without({"topics"}).associations
