"""Calibration on decoys, which needs no fair sample of the true pairs because it describes only the false ones.

Take a confident match away from a user, and the best candidate that is left is false: a decoy. A real user's best
candidate is the better of such a false one and the true partner, if there is one. So among the users whose best score
is at most s, the false ones at s are as frequent as they are among the decoys, and any excess is true. This is the
mix-max form of the target-decoy estimate that proteomics uses.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from jarua.ml.core.assignment import Assignment
from jarua.ml.core.kernels import find_group_argmax
from jarua.ml.core.pairs import Pairs
from jarua.ml.evidence.comparison import EQUAL, SHARERS, with_one_holder_fewer
from jarua.ml.evidence.propagation import PROPAGATION
from jarua.ml.evidence.protocol import Alignment
from jarua.ml.matcher.candidates import Candidates
from jarua.ml.matcher.folds import Fold
from jarua.ml.matcher.passes import EASY
from jarua.ml.matcher.scorer import Scorer
from jarua.schemas.results import GRAPH_GROUPS, Feature

STRETCH = 0.3
"""False pairs that are believed together vouch for each other, and a decoy was never believed, so it scores lower than
they do. For a scorer that goes by the relations alone, decoys above the median are moved this much further from it.
Where profiles have a say, that takes a clique, so they are moved by no more than the networks' clustering."""
LOWEST = 0.7
"""The share of the decoys that lie too low to bear on a match. The line is fitted above them."""
SHIFT_SPREAD, SLOPE_SPREAD, MIN_SLOPE = 4.0, 0.2, 0.5
"""How far, as standard deviations, the line is expected to lie from leaving the scores as they are."""
ONLY_TWO = 0.4
"""The measure of equality is one over the value's holders."""
TINY = 1e-300


class Bests(NamedTuple):
    """The score of each user's best candidate, and of each decoy."""

    score: np.ndarray
    is_decoy: np.ndarray
    user: np.ndarray
    source: np.ndarray
    """The source user of the best pair or, for a decoy, of the match that was taken away."""

    @classmethod
    def joined(cls, parts: Iterable[Bests]) -> Bests:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, which: np.ndarray) -> Bests:
        return Bests(*(column[which] for column in self))


class Decoys(NamedTuple):
    bests: Bests
    namesakes: np.ndarray
    """[decoys, measures]: those in which the two users alone hold some value."""
    namesake_source: np.ndarray
    """As in `Bests`."""


def decoys_for(candidates: Candidates, assigned: Assignment, scorer: Scorer, matches: Pairs, fold: Fold) -> Decoys:
    """Each of the `matches` gives a decoy on either side. The fold's hidden anchors give no real best score."""
    pairs, size, (score, log_free) = candidates.pairs, candidates.size, assigned
    is_unknown, is_match = ~pairs.has_account_in(fold.hidden), pairs.isin(matches)
    source_of = np.zeros(size, int)
    source_of[matches.source] = source_of[matches.target] = matches.source
    partners, parts, tables = candidates.take(is_match), [], []
    for side, users in enumerate(pairs):
        best = find_group_argmax(score, users, size, is_unknown)
        parts.append(Bests(score[best], np.zeros(len(best), bool), users[best], pairs.source[best]))
        rows = np.flatnonzero(np.isin(users, matches[side]) & ~is_match)
        # Each user loses the partner alone, so the candidates are as free as they really are.
        alone = _without_partners(candidates.take(rows), partners, side, fold.hidden_weight > EASY)
        decoy = _after_assignment(alone.map(scorer.rough_log_odds), log_free[1 - side, rows], users[rows])
        best = find_group_argmax(decoy, users[rows], size)
        owners = users[rows[best]]
        parts.append(Bests(decoy[best], np.ones(len(best), bool), owners, source_of[owners]))
        tables.append(alone.take(best).table)
    bests, table = Bests.joined(parts), np.concatenate(tables)
    is_namesake = (table[:, [measure.name == EQUAL for measure in candidates.measures]] > ONLY_TWO).any(1)
    return Decoys(bests, table[is_namesake], bests.source[bests.is_decoy][is_namesake])


def _without_partners(taken: Candidates, partners: Candidates, side: int, is_easy: bool) -> Candidates:
    """The pairs, as they would be measured if their users on one side had lost their partners.

    A value that the partner held has one holder fewer. Without this, no decoy would be one of two lone namesakes.
    Propagation puts every user somewhere, so the chance that it gave the partner goes to the others. That holds
    only where partners are mostly found: elsewhere, a wrong best candidate usually stands beside a real partner.
    """
    columns, of_partners = taken.columns, partners.columns
    for measure in (measure for measure in columns if measure.name == EQUAL):
        is_held = np.isin(taken.pairs[side], partners.pairs[side][of_partners[measure] > 0])
        sharers = Feature(measure.group, SHARERS, False)
        columns[measure], columns[sharers] = with_one_holder_fewer(columns[measure], columns[sharers], is_held)
    if is_easy and PROPAGATION in columns:
        chances, owners = np.exp(columns[PROPAGATION].astype(np.float64)), taken.pairs[side]
        columns[PROPAGATION] = np.log(chances / np.bincount(owners, chances)[owners]).astype(np.float32)
    return taken.alone(side, columns)


def _after_assignment(log_odds: np.ndarray, log_free: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """The scores of each owner's candidates, given the chance that the other user is not taken."""
    offers = np.exp(log_odds.astype(np.float64).clip(-300, 300) + log_free)
    rivals = (np.bincount(owners, offers)[owners] - offers).clip(0)
    return np.log(offers + TINY) - np.log1p(rivals)


def _strata(fold: Fold) -> np.ndarray:
    """A number for each user. Users with about as many matched friends meet false pairs of like strength."""
    evidence = fold.evidence
    if not evidence.relations:
        return np.zeros(evidence.size, int)
    certainty = Alignment.of(fold.given, *fold.beliefs, evidence.size).certainty
    return np.log2(1.5 + evidence.relations.edges @ certainty).astype(int)


def line_for(seen: Bests, fold: Fold, scorer: Scorer) -> np.ndarray:
    """The line of `fit_line`, for the bests that this scorer gave in this fold."""
    relations, stretch = fold.evidence.relations, STRETCH
    if relations and fold.evidence.profiles.comparisons:
        stretch = min(stretch, relations.clustering)
    return fit_line(seen, _strata(fold), stretch * scorer.share_of(GRAPH_GROUPS))


def fit_line(seen: Bests, strata: np.ndarray, stretch: float) -> np.ndarray:
    """The intercept and slope from scores to log-odds. Only users of one stratum are compared with each other.

    Of all that score at most s, one at s is a decoy with the odds (decoys / real users) x (1 - p(s)).
    """
    prior, ridge = np.array([0.0, 1.0]), np.array([SHIFT_SPREAD, SLOPE_SPREAD]) ** -2
    if not seen.is_decoy.any():
        return prior
    above_median = (seen.score - np.median(seen.score[seen.is_decoy])).clip(0)
    score = seen.score + seen.is_decoy * stretch * above_median
    decoys, real = (_counted_below(kind, score, strata[seen.user]) for kind in (seen.is_decoy, ~seen.is_decoy))
    used = (decoys > 0) & (real > 0) & (score > np.quantile(score[seen.is_decoy], LOWEST))
    offset, is_decoy = np.log(decoys[used] / real[used]), seen.is_decoy[used]
    design = np.column_stack([np.ones(used.sum()), score[used]])

    def cost(line: np.ndarray) -> tuple[float, np.ndarray]:
        true_odds, away = design @ line, line - prior
        decoy_odds = offset + log_expit(-true_odds)
        value = -log_expit(np.where(is_decoy, decoy_odds, -decoy_odds)).sum() + ridge @ away**2 / 2
        return value, ((is_decoy - expit(decoy_odds)) * expit(true_odds)) @ design + ridge * away

    return np.asarray(minimize(cost, prior, jac=True, method="L-BFGS-B", bounds=[(None, None), (MIN_SLOPE, None)]).x)


def _counted_below(is_counted: np.ndarray, score: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """For each row, how many counted rows of its stratum score no higher."""
    levels, level = np.unique(score, return_inverse=True)
    first = strata * len(levels)
    keys = np.sort((first + level)[is_counted])
    return np.searchsorted(keys, first + level, "right") - np.searchsorted(keys, first)
