"""Learning from labels that cover only some of the true pairs.

A *teacher* labels a true pair with some chance, its `coverage`, whatever the evidence that the scorer sees (as in Elkan
and Noto, 2008). So the share of labelled pairs levels off at the coverage among the surest pairs, and wherever it is
lower, the rest are false.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from jarua.ml.core.pairs import Pairs
from jarua.ml.matcher.scorer import Examples, Scorer
from jarua.ml.people.evidence import Gathered

MOST_LABELS = 4000
COMPLETE = 0.85
"""From this coverage of a known person's pairs on, their other pairs are taken as false."""
BINS_PER_POINT = 10
UNLIKELY, FEW_LABELS = -3.0, 200
EXPECTED, SPREAD = np.array([0, 1, -0.1]), np.array([2.0, 0.3, 0.2])
"""Of a calibration's intercept and slope, and of the log of how much more often a likely false pair touches a known
person than an unlikely one does."""


class Teacher(NamedTuple):
    person: np.ndarray
    """A number for each account that the teacher has a label for, the same for those that it pairs; otherwise -1."""
    heard: np.ndarray
    """Which accounts it could have paired."""
    blind: frozenset[str] = frozenset()
    """The groups of evidence that would give its labels away."""
    attribute: str | None = None
    """The attribute whose equal values are its labels. None for anchors."""

    def labels(self, pairs: Pairs) -> np.ndarray:
        return (self.person[pairs.source] == self.person[pairs.target]) & (self.person[pairs.source] >= 0)

    def hears(self, gathered: Gathered) -> np.ndarray:
        """Which candidates it could have labelled."""
        is_heard = self.heard[gathered.pairs.source] & self.heard[gathered.pairs.target] & ~gathered.is_given
        return is_heard if self.attribute else is_heard & ~gathered.is_unanchored & ~self._find_third_accounts(gathered)

    def _find_third_accounts(self, gathered: Gathered) -> np.ndarray:
        """Mark the pairs that would add a third network to a known person, if no known person has more than two.

        Anchors that are only pairs could not label those, so the lack of a label is no sign that they are false.
        """
        networks, network_count = gathered.pool.network, len(gathered.pool.repeats)
        person_keys = self.person.astype(np.int64) * network_count
        known_keys = np.unique((person_keys + networks)[self.person >= 0])
        mask = np.zeros(gathered.pairs.size, bool)
        if network_count > 2 and np.bincount(known_keys // network_count).max(initial=0) <= 2:
            for account, other in gathered.pairs, gathered.pairs[::-1]:
                mask |= (self.person[account] >= 0) & ~np.isin(person_keys[account] + networks[other], known_keys)
        return mask


class Curve(NamedTuple):
    """From a score to the probability of a true pair."""

    intercept: float
    slope: float
    coverage: float = 1.0

    def __call__(self, score: np.ndarray) -> np.ndarray:
        return expit(np.float32(self.intercept) + np.float32(self.slope) * score)

    def if_unlabelled(self, score: np.ndarray) -> np.ndarray:
        chance = self(score)
        return chance * (1 - self.coverage) / (1 - chance * self.coverage + 1e-9)


class Lesson(NamedTuple):
    scorer: Scorer
    curve: Curve
    score: np.ndarray
    """Of all candidates. Those of the pairs that taught are from a scorer that has not seen them."""


def fitted_curve(score: np.ndarray, labels: np.ndarray, touches: np.ndarray | None = None) -> Curve:
    """`touches` says which pairs have an account of a known person.

    A few labels give the coverage only roughly. But an unlabelled pair that touches a known person is seldom true,
    while a false pair does so by a chance that the unlikely pairs show. So those pairs count the false ones. That
    chance holds only roughly for likely pairs, so they have no say once the labels are many.
    """
    bins, at = np.unique(np.rint(score.clip(-30, 30) * BINS_PER_POINT), return_inverse=True)
    right, total, points = np.bincount(at, labels), np.bincount(at), bins / BINS_PER_POINT
    touching = (
        np.bincount(at, ~labels & touches) if touches is not None and right.sum() < FEW_LABELS else np.zeros(len(bins))
    )
    is_likely, unlabelled = points > UNLIKELY, (total - right) * touching.any()
    usual = (touching[~is_likely].sum() + 1) / (unlabelled[~is_likely].sum() + 2)

    def misfit(count: np.ndarray, among: np.ndarray, chance: np.ndarray) -> float:
        chance = chance.clip(1e-9, 1 - 1e-9)
        return float(-count @ np.log(chance) - (among - count) @ np.log1p(-chance))

    def loss(values: np.ndarray) -> float:
        intercept, slope, coverage, log_factor, if_true = values
        chance, coverage = expit(intercept + slope * points), expit(coverage)
        is_true = chance * (1 - coverage) / (1 - chance * coverage)
        touch = usual * np.exp(log_factor) * (1 - is_true) + expit(if_true) * is_true
        prior = (((values[[0, 1, 3]] - EXPECTED) / SPREAD) ** 2).sum() / 2
        of_touches = misfit(touching[is_likely], unlabelled[is_likely], touch[is_likely])
        return float(prior + misfit(right, total, coverage * chance) + of_touches)

    starts = ([0, 1, coverage, 0, -4] for coverage in (-2, 2))
    bounds = [(-20, 20), (0.1, 5), (-9, 9), (-3, 1), (-9, 9)]
    best = min((minimize(loss, start, bounds=bounds) for start in starts), key=lambda found: found.fun)
    return Curve(float(best.x[0]), float(best.x[1]), float(expit(best.x[2])))


def taught(gathered: Gathered, teacher: Teacher, seed: int, final: bool = False) -> Lesson | None:
    """None if the candidates hold too few labelled pairs."""
    pairs, candidates, *_ = gathered
    labels, is_heard = teacher.labels(pairs), teacher.hears(gathered)
    rng = np.random.default_rng(seed)
    lots = np.append(rng.random(teacher.person.max(initial=0) + 1), np.inf)
    lot = np.minimum(*(lots[teacher.person[side]] for side in pairs)) * max(1, labels.sum() / MOST_LABELS)
    rows = np.flatnonzero(is_heard & (lot < 1))  # the pairs of a sample of its people
    own = Examples(candidates.measures, candidates.take(rows).table, labels[rows])
    halves = [lot[rows] < 0.5, lot[rows] >= 0.5]
    if not all(Examples.suffice([_part(own, half)]) for half in halves):
        return None

    def unseen(examples: Examples) -> np.ndarray:
        log_odds = np.empty(len(rows), np.float32)
        for half in halves:
            log_odds[half] = Scorer.fit([_part(examples, ~half)], seed).log_odds(examples.table[half])
        return log_odds

    examples, held_out = own, unseen(own)
    if (near := fitted_curve(held_out, own.labels)).coverage < COMPLETE:
        examples = own._replace(labels=own.labels | (rng.random(len(rows)) < near.if_unlabelled(held_out)))
        held_out = unseen(examples) if Examples.suffice([examples]) else held_out
    scorer = Scorer.fit([examples], seed, final)
    log_odds = candidates.map(scorer.log_odds if final else scorer.rough_log_odds)
    log_odds[rows] = held_out
    score = gathered.balanced(log_odds)
    touches = None if teacher.attribute else np.isfinite(lot[is_heard])
    return Lesson(scorer, fitted_curve(score[is_heard], labels[is_heard], touches), score)


def _part(examples: Examples, which: np.ndarray) -> Examples:
    return Examples(examples.measures, examples.table[which], examples.labels[which])
