"""Small synthetic network pairs as arrays, and matcher helpers, for the tests of `ml`."""

import numpy as np
import pyarrow as pa
import torch

from jarua.config.settings import MatcherSettings
from jarua.ml.core.dataset import Dataset, TextColumn
from jarua.ml.core.pairs import IndexRanges, Pairs
from jarua.ml.core.resource_profile import ResourceProfile, derive_resource_profile
from jarua.ml.core.sparse import build_symmetric_matrix
from jarua.ml.evidence.kinds import Evidence
from jarua.ml.matcher.folds import Anchors
from jarua.ml.matcher.passes import Inputs, State
from jarua.ml.matcher.rounds import play_round
from jarua.progress import ProgressReporter

FULL_PROFILE, MINIMAL_PROFILE = ResourceProfile(), derive_resource_profile(10**6, budget=1)


def make_pairs(*pairs):
    """Return `Pairs` from (source, target) tuples."""
    return Pairs(*np.array(pairs, np.int64).reshape(-1, 2).T)


def make_text_column(values):
    """Return a `TextColumn` of `values`, tokenized on whitespace."""
    words = [None if value is None else value.split() for value in values]
    return TextColumn(pa.array(values, pa.string()), pa.array(words, pa.list_(pa.string())))


def make_dataset(size, edges=(), **attributes):
    """Return a `Dataset` without nodes, with source users 0 to `size` - 1 followed by `size` target users."""
    users, no_edges = IndexRanges(range(size), range(size, 2 * size)), build_symmetric_matrix(*Pairs.empty(), 2 * size)
    nodes = IndexRanges(range(2 * size, 2 * size), range(2 * size, 2 * size))
    return Dataset(
        users, nodes, build_symmetric_matrix(*make_pairs(*edges), 2 * size), no_edges, no_edges, **attributes
    )


def generate_network_pair(seed, size=500, overlap=300):
    """Return a dataset of two noisy samples of one population, and the true pairs in random order.

    Each network has `size` users, of which `overlap` are in both. A third of the names are missing.
    """
    rng = np.random.default_rng(seed)
    person_count = 2 * size - overlap
    syllables = [a + b for a in "bdfgklmnprstv" for b in "aeiou"]
    names = [" ".join("".join(rng.choice(syllables, 2)) for _ in range(2)) for _ in range(person_count)]
    person_edges = np.unique(np.sort(rng.integers(person_count, size=(14 * person_count, 2)), axis=1), axis=0)
    account_indices, edges, values = np.full((2, person_count), -1), [], [None] * (2 * size)
    for network, members in enumerate([np.arange(size), np.arange(size - overlap, person_count)]):
        account_indices[network, members] = network * size + rng.permutation(size)
        observed_edges = account_indices[network][person_edges[rng.random(len(person_edges)) < 0.6]]
        edges += [edge for edge in observed_edges.tolist() if min(edge) >= 0 and edge[0] != edge[1]]
        for member in members[rng.random(size) > 1 / 3]:
            values[account_indices[network, member]] = names[member]
    truth = Pairs(*account_indices[:, rng.permutation(np.arange(size - overlap, size))])
    return make_dataset(size, edges, texts={"name": make_text_column(values)}), truth


def make_matcher_inputs(dataset, anchors, rejected=None, resource_profile=FULL_PROFILE):
    """Return the matcher's `Inputs` for `dataset`, with `anchors` split into up to three folds."""
    split = Anchors.split(Pairs.union(anchors), 3, resource_profile.lean, seed=0)
    return Inputs(
        evidence=Evidence.of(dataset, 0, resource_profile), anchors=split, rejected=rejected or Pairs.empty(), seed=0
    )


def run_matcher(inputs):
    """Run one production matcher round with default settings, and return its prediction."""
    return play_round(inputs, State.first(inputs.anchors), MatcherSettings(), True, ProgressReporter()).outcome


def align_dataset(dataset, anchors, rejected=None):
    """Return the matcher's prediction for `dataset`, `anchors` and `rejected` pairs."""
    return run_matcher(make_matcher_inputs(dataset, anchors, rejected))


def embed_all_users(encoder):
    """Return the [users, D] embeddings of all users."""
    return encoder.build_lookup()(torch.arange(encoder.user_count, device=encoder.device))
