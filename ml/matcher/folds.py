"""Anchors, and the folds that hide them.

An anchor that the matcher is given would always look like a perfect pair, and teach nothing. So each fold repeats the
matching with a part of the anchors hidden, and those then look like any unknown pair.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from jarua.ml.core.pairs import Pairs
from jarua.ml.evidence.embeddings import EmbeddingEvidence
from jarua.ml.evidence.kinds import Evidence
from jarua.ml.matcher.beliefs import Beliefs

ONE_FOLD_ANCHORS = 3000
"""From this many anchors, one fold hides enough to learn from, so a lean run has no more."""


@dataclass(frozen=True)
class Anchors:
    """Sorted pairs, and for each: which fold hides it (or -1), and where it comes from."""

    pairs: Pairs
    hidden_in: np.ndarray
    seeded: np.ndarray
    """The run proposed it, for want of anchors."""
    reviewed: np.ndarray
    """It comes from a review alone."""
    confirmed: np.ndarray
    """A reviewer has looked at it, so it is never suspect."""

    @classmethod
    def split(cls, pairs: Pairs, folds: int, lean: bool, seed: int) -> Self:
        """Plain anchors, hidden by lot."""
        lots, never = np.random.default_rng(seed).permutation(pairs.size), np.zeros(pairs.size, bool)
        if lean and pairs.size >= ONE_FOLD_ANCHORS:
            hidden_in = np.where(lots < min(pairs.size // folds, ONE_FOLD_ANCHORS), 0, -1)
        else:
            hidden_in = lots % folds
        return cls(pairs, hidden_in, never, never, never)

    def with_seeds(self, seeds: Pairs, seed: int) -> Anchors:
        """These anchors and the seeds, which the folds hide in the same proportions. No seed may touch an anchor."""
        pairs, never = Pairs.concatenate(self.pairs, seeds), np.zeros(seeds.size, bool)
        order = np.argsort(pairs.keys)
        added = np.random.default_rng(seed).choice(self.hidden_in, seeds.size), ~never, never, never
        own = self.hidden_in, self.seeded, self.reviewed, self.confirmed
        columns = (np.concatenate(parts)[order] for parts in zip(own, added, strict=True))
        return Anchors(pairs.take(order), *columns)

    @property
    def folds(self) -> range:
        return range(self.hidden_in.max(initial=0) + 1)

    def given(self, fold: int, left_out: np.ndarray | bool = False) -> Pairs:
        return self.pairs.take((self.hidden_in != fold) & np.logical_not(left_out))

    def hidden(self, fold: int) -> Pairs:
        return self.pairs.take(self.hidden_in == fold)


@dataclass(frozen=True)
class Fold:
    evidence: Evidence
    given: Pairs
    hidden: Pairs = field(default_factory=Pairs.empty)
    beliefs: Beliefs = field(default_factory=Beliefs.empty)
    """About the users whom it is not given."""

    @property
    def hidden_weight(self) -> float:
        """The mean probability of the hidden anchors."""
        return float(self.beliefs.weights_of(self.hidden).sum()) / max(1, self.hidden.size)


def mean_beliefs(folds: Sequence[Fold]) -> Beliefs:
    """Each pair's mean weight in the folds that are given neither of its users."""
    keys, position = np.unique(np.concatenate([fold.beliefs.pairs.keys for fold in folds]), return_inverse=True)
    pairs = Pairs.from_keys(keys)
    judges = sum(~pairs.has_account_in(fold.given) for fold in folds)
    weights = np.bincount(position, np.concatenate([fold.beliefs.weights for fold in folds])) / np.maximum(judges, 1)
    return Beliefs(pairs, weights.clip(max=1).astype(np.float32))


def merged(folds: Sequence[Fold], given: Pairs, beliefs: Beliefs) -> Fold:
    """A fold that hides nothing, with the mean of the others' evidence."""
    evidence = folds[0].evidence.propagating_from(given)
    if evidence.propagated:
        others = [fold.evidence.propagated for fold in folds if fold.evidence.propagated]
        evidence = replace(evidence, propagated=evidence.propagated.averaged_with(others))
    if embeddings := [fold.evidence.embeddings for fold in folds if fold.evidence.embeddings]:
        evidence = replace(evidence, embeddings=EmbeddingEvidence.mean(embeddings))
    return Fold(evidence, given, beliefs=beliefs.take(~beliefs.pairs.has_account_in(given)))
