"""A learned map between what the two networks say in different terms: Stockholm for Sweden, or one script for another.

The *terms* are the nodes that a user is linked to, or an attribute's words or spelling. The map is counted afresh in
each pass, among the pairs that are believed. Each of a user's terms brings a term about in the other network with a
chance of its own, beside that term's usual chance (a noisy-OR).
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from jarua.ml.core import tfidf
from jarua.ml.core.dataset import Dataset
from jarua.ml.core.dot_products import compute_paired_dot, compute_reversed_dot, search_sparse_top_k
from jarua.ml.core.kernels import keep_top_k_per_row
from jarua.ml.core.pairs import IndexRanges, Pairs
from jarua.ml.core.resource_profile import ResourceProfile
from jarua.ml.core.search import RankedPairs, build_ranked_pairs, compute_profile_search_budget
from jarua.ml.core.sparse import compute_degrees, replace_values, scale_matrix
from jarua.ml.evidence.protocol import Alignment, Breadth, Columns
from jarua.ml.evidence.text import is_short
from jarua.schemas.results import TYPED_NODES_GROUP, Feature

LOTS = 4
"""A user's map is counted without their own lot of users, or each believed pair would vouch for itself."""
PRIOR = 2.0
"""So many more users with a term are taken to have brought nothing about."""
OVERLAP = 0.5
"""A user's terms say much the same, so each counts for this share."""
MOST_TERMS, MOST_BROUGHT = 20, 10
"""The terms that a user keeps, which are the rarest, and those that one term can bring about."""
LIKELY, ENOUGH, SLIGHT = 0.05, 0.3, 0.01
"""What has to be passed: by a pair's probability, by the count of two terms together, and by their chance."""
GRAMS = range(3, 4)
FOREIGN = 0.4
"""An attribute is mapped if the two networks' words agree in less than this share of their use."""
MIN_FILLED = 200
"""The users with such words that each network needs, or any two vocabularies would differ by chance."""


def associations(networks: Dataset, effort: ResourceProfile) -> Iterator[AssociationEvidence]:
    """For the nodes, and for each text attribute in which the networks use other words. A lean run has none."""
    users, linked = networks.users, networks.links[: networks.users.stop]
    has_nodes = not effort.lean and _are_many(_recurring(linked), users)
    if networks.uses_feature(measure := _measure(TYPED_NODES_GROUP, "nodes"), has_nodes):
        yield AssociationEvidence(measure, users, linked)
    for name, texts in networks.texts.items():
        is_foreign = not effort.lean and _is_foreign(_recurring(tfidf.count_tokens(texts.words).sign()), users)
        if networks.uses_feature(measure := _measure(name, "words"), is_foreign):
            yield AssociationEvidence(measure, users, tfidf.count_tokens(texts.words))
        if networks.uses_feature(measure := _measure(name, "spelling"), is_foreign and is_short(texts, effort)):
            yield AssociationEvidence(
                measure, users, tfidf.count_char_ngrams(tfidf.normalize_alphanumeric(texts.latin), GRAMS)
            )


def _measure(group: str, terms: str) -> Feature:
    return Feature(group, f"corresponding {terms}")


def _by_side(held: sp.csr_array, users: IndexRanges) -> sp.csr_array:
    """[users, twice the terms]: a term is another one in each network."""
    return sp.block_diag([held[side.start : side.stop].sign() for side in users], format="csr")


def _recurring(held: sp.csr_array) -> sp.csr_array:
    """Without the terms of just one user, such as posts: no other pair could show what they come with."""
    return _above(scale_matrix(held, columns=held.sum(0) > 1), 0)


def _above(matrix: sp.csr_array, least: float) -> sp.csr_array:
    kept = replace_values(matrix, np.where(matrix.data > least, matrix.data, 0)).copy()
    kept.eliminate_zeros()
    return kept


def _are_many(held: sp.csr_array, users: IndexRanges) -> bool:
    return min(map(len, users.select_indices(compute_degrees(held) > 0))) >= MIN_FILLED


def _is_foreign(words: sp.csr_array, users: IndexRanges) -> bool:
    source, target = (words[side.start : side.stop].sum(0) for side in users)
    return _are_many(words, users) and np.minimum(source / source.sum(), target / target.sum()).sum() < FOREIGN


class AssociationEvidence:
    def __init__(self, measure: Feature, users: IndexRanges, terms: sp.csr_array) -> None:
        held = _recurring(_by_side(terms, users))
        self.measure, self.held = measure, keep_top_k_per_row(held, MOST_TERMS, -held.sum(0))
        self.users, self.holders = users, self.held.T.tocsr()
        self.usual = (self.held.sum(0) + 0.1) / (np.repeat(list(map(len, users)), terms.shape[1]) + 1)
        """The share of its network's users that has each term."""

    def given(self, alignment: Alignment) -> AssociationView:
        held, stop = self.held, self.held.shape[0]
        believed = _above(alignment.believed[:stop, :stop], LIKELY)
        across, matched = believed @ held, believed.sum(1)
        together, alone = _above(self.holders @ across, ENOUGH), matched @ held
        lots, rates = [np.arange(lot, stop, LOTS) for lot in range(LOTS)], []
        for lot in lots:
            own = held[lot]
            others = _above(together - own.T.tocsr() @ across[lot], ENOUGH)
            rates.append(own @ self._rates(others, alone - matched[lot] @ own))
        rate = sp.vstack(rates, format="csr")[np.argsort(np.concatenate(lots))]
        gains = np.log1p(np.expm1(rate.data) / self.usual[rate.indices]).astype(np.float32)
        return AssociationView(self, alignment.appeal[:stop], replace_values(rate, gains), -rate.sum(1))

    def _rates(self, together: sp.csr_array, alone: np.ndarray) -> sp.csr_array:
        """[terms, terms]: minus the log of the chance that the first does not bring the second about."""
        holders, usual = np.repeat(alone, np.diff(together.indptr)), self.usual[together.indices]
        chance = ((together.data - holders * usual) / (holders + PRIOR) / (1 - usual)).clip(max=0.95)
        kept = keep_top_k_per_row(_above(replace_values(together, chance.astype(np.float32)), SLIGHT), MOST_BROUGHT)
        return replace_values(kept, -OVERLAP * np.log1p(-kept.data))


class AssociationView(NamedTuple):
    kind: AssociationEvidence
    appeal: np.ndarray
    gains: sp.csr_array
    """[users, terms]: the log-odds that a pair of the user's gains if its other user has the term."""
    all_lost: np.ndarray
    """The log-odds of a pair in which the user's terms bring nothing about."""

    def propose(self, breadth: Breadth) -> list[RankedPairs]:
        asked, postings = np.flatnonzero(self.appeal), _above(scale_matrix(self.kind.holders, columns=self.appeal), 0)
        length, budget = breadth.by_profile, compute_profile_search_budget(self.kind.users)
        return [build_ranked_pairs(asked, search_sparse_top_k(self.gains, postings, asked, length, budget))]

    def measure(self, pairs: Pairs) -> Columns:
        held, whole = self.kind.held, self.kind.measure
        gains = compute_paired_dot(self.gains, pairs, held), compute_reversed_dot(self.gains, pairs, held)
        odds = [gain + self.all_lost[side] for gain, side in zip(gains, pairs, strict=True)]
        columns, (group, name, _) = {whole: odds[0] + odds[1]}, whole
        for side, gain, own in zip(Pairs._fields, gains, odds, strict=True):
            columns[Feature(group, f"{name}: surprise, given the {side}'s")] = gain
            columns[Feature(group, f"{name}: log-likelihood ratio, given the {side}'s")] = own
        return columns
