"""Calibration on anchors that are a fair sample of the true pairs.

Every anchor has a partner and most users do not, so odds learnt around anchors are too high. But wherever unknown
pairs outnumber the hidden anchors by more than they do among the surest pairs, the excess is false. With p(x) the
chance that an unknown pair with evidence x is true, and c the number of hidden anchors per true pair that remains, a
pair is a hidden anchor rather than unknown with the odds c p(x). Both are fitted at once.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from jarua.ml.core.pairs import Pairs
from jarua.ml.matcher.calibration import Calibration
from jarua.ml.matcher.folds import Anchors
from jarua.ml.matcher.passes import Inputs, Pass, teachers
from jarua.ml.matcher.squashing import squash

EVIDENCE_RIDGE, LINE_RIDGE = 100.0, 3.0
SHIFT_RIDGE, SLOPE_RIDGE, MIN_SLOPE = 2.0, 1000.0, 0.3
COUNT_ERROR = 0.03
"""How far, as a standard deviation of its logarithm, the fit may move the count that the surest pairs give."""
MAX_UNKNOWN = 40_000
MIN_SAMPLE = 20
NEAR = -3.0
"""Lower scores hardly bear on a match, and are left out of the first line."""


class Judged(NamedTuple):
    """The scored candidates of all folds, one after the other."""

    score: np.ndarray
    is_sample: np.ndarray
    """A hidden anchor of the sample."""
    is_near: np.ndarray
    """It has a user of one of those, so it is known to be true or false."""
    is_unknown: np.ndarray
    """It has no user of any hidden anchor."""


def sample_of(anchors: Anchors, last: Pass) -> Pairs:
    """The hidden anchors that may be a fair sample. Reviewed pairs were chosen for their evidence."""
    in_sample = (anchors.hidden_in >= 0) & ~last.suspect & ~anchors.reviewed
    if len(last.folds) == 1:  # its scorer has learnt from these, so their scores are too good
        in_sample &= ~anchors.pairs.isin(teachers(anchors, last.suspect, 0))
    return anchors.pairs.take(in_sample)


def calibrate(inputs: Inputs, last: Pass, sample: Pairs) -> Calibration | None:
    """None if the candidates hold too little to count."""
    folds = len(last.folds)
    rows = _rows(last, sample)
    if sample.size < MIN_SAMPLE or not (rows.is_sample.any() and rows.is_unknown.any()):
        return None
    with_partner = platt(rows.score[rows.is_near], rows.is_sample[rows.is_near])
    most = max(1, min(map(len, inputs.evidence.users)) - int((~last.suspect).sum()))
    stride = -(-int(rows.is_unknown.sum()) // MAX_UNKNOWN)
    is_used = rows.is_sample.copy()
    is_used[np.flatnonzero(rows.is_unknown)[::stride]] = True
    first_guess = np.clip(_count_by_the_surest(rows, with_partner, sample.size, folds), 1, most)
    counts = Counts(sample.size, sampled=sample.size * stride / folds, first_guess=first_guess, most=most)
    return _fit(rows.score[is_used], _table(last, is_used), rows.is_sample[is_used], with_partner, counts)


def calibrate_on_seeds(last: Pass, sample: Pairs) -> Calibration:
    """Nothing says how many users lack a partner, so the scores may be lowered but not raised."""
    rows = _rows(last, sample)
    shift = min(platt(rows.score[rows.is_near], rows.is_sample[rows.is_near])[0], 0)
    return Calibration(np.array([shift, 1]), np.zeros(len(last.examples[0].measures)), remaining=0.0, sample=0)


def _rows(last: Pass, sample: Pairs) -> Judged:
    parts = []
    for fold, (candidates, score) in zip(last.folds, last.scored, strict=True):
        pairs, beside_hidden = candidates.pairs, candidates.pairs.has_account_in(fold.hidden)
        is_near = pairs.has_account_in(sample) & beside_hidden & (score > NEAR)
        parts.append(Judged(score, pairs.isin(sample), is_near, ~beside_hidden))
    return Judged(*map(np.concatenate, zip(*parts, strict=True)))


def _table(last: Pass, wanted: np.ndarray) -> np.ndarray:
    by_fold = np.split(wanted, np.cumsum([len(scored.score) for scored in last.scored[:-1]], dtype=int))
    return np.concatenate([scored.candidates.take(own).table for scored, own in zip(last.scored, by_fold, strict=True)])


def _count_by_the_surest(rows: Judged, with_partner: np.ndarray, sample: int, folds: int) -> float:
    """The true pairs that remain, as the surest unknown pairs are about as often right as they are around anchors."""
    is_sure = rows.score >= np.median(rows.score[rows.is_sample])
    chance = expit(with_partner[0] + with_partner[1] * rows.score)
    return chance[is_sure & rows.is_unknown].sum() / folds * sample / (is_sure & rows.is_sample).sum()


class Counts(NamedTuple):
    sample: int
    sampled: float
    """The hidden anchors for each whole copy of the unknown pairs that the fit sees. Over the true pairs, it is c."""
    first_guess: float
    most: int
    """These two are numbers of true pairs that remain."""


def _fit(score: np.ndarray, table: np.ndarray, is_anchor: np.ndarray, line: np.ndarray, counts: Counts) -> Calibration:
    """Fit log c and p(x). The latter is drawn towards `line`, which holds for users who have a partner."""
    evidence, measures = squash(table).astype(np.float64), table.shape[1]
    centre, spread = evidence[is_anchor].mean(0), evidence.std(0) + 1e-3
    design = np.column_stack([np.ones(len(score)), score, (evidence - centre) / spread])
    prior, first_log_c = np.concatenate([line, np.zeros(measures)]), np.log(counts.sampled / counts.first_guess)
    ridge = np.array([SHIFT_RIDGE, SLOPE_RIDGE] + [EVIDENCE_RIDGE] * measures)

    def cost(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        log_c, away = parameters[0], parameters[1:] - prior
        true_odds, drift = design @ parameters[1:], (log_c - first_log_c) / COUNT_ERROR
        anchor_odds = log_c + log_expit(true_odds)
        error = expit(anchor_odds) - is_anchor
        value = -log_expit(np.where(is_anchor, anchor_odds, -anchor_odds)).sum() + ridge @ away**2 / 2
        gradient = [[error.sum() + drift / COUNT_ERROR], (error * expit(-true_odds)) @ design + ridge * away]
        return value + drift**2 / 2, np.concatenate(gradient)

    bounds = [(np.log(counts.sampled / counts.most), None), (None, None), (MIN_SLOPE, None), *[(None, None)] * measures]
    best = minimize(cost, np.concatenate([[first_log_c], prior]), jac=True, method="L-BFGS-B", bounds=bounds).x
    (log_c, intercept, slope), weights = best[:3], best[3:] / spread
    remaining = float(counts.sampled / np.exp(log_c))
    return Calibration(np.array([intercept - weights @ centre, slope]), weights, remaining, counts.sample)


def platt(score: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Platt's scaling, drawn towards leaving the scores as they are."""
    design, prior = np.column_stack([np.ones(len(score)), score]), np.array([0.0, 1.0])

    def cost(line: np.ndarray) -> tuple[float, np.ndarray]:
        odds, away = design @ line, line - prior
        value = -log_expit(np.where(labels, odds, -odds)).sum() + LINE_RIDGE * away @ away / 2
        return value, (expit(odds) - labels) @ design + LINE_RIDGE * away

    return np.asarray(minimize(cost, prior, jac=True, method="L-BFGS-B").x)
