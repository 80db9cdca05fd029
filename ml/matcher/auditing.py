"""Calibration on an audit's verdicts.

They are a random sample of what a run offered, right and wrong, so they show how far its probabilities are off. To
show that fairly they teach no scorer, and are scored once as if nobody had judged them.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from jarua.ml.core.pairs import Pairs
from jarua.ml.matcher.anchor_calibration import platt
from jarua.ml.matcher.answer import answer
from jarua.ml.matcher.folds import Fold
from jarua.ml.matcher.model import Model

MIN_VERDICTS = 20
NEAR_CERTAIN = 1e-3
"""Probabilities are taken as at least this far from 0 and 1, or one slip of the judge's would bend the line."""


class Audited(NamedTuple):
    same: Pairs
    different: Pairs


NO_AUDIT = Audited(Pairs.empty(), Pairs.empty())


def corrected(model: Model, fold: Fold, rejected: Pairs, audited: Audited) -> Model:
    """The model, with the line from its log-odds to those that the verdicts bear out."""
    judged = Pairs.concatenate(*audited)
    if judged.size < MIN_VERDICTS:
        return model
    plain = model._replace(calibration=model.calibration._replace(audit=None))
    unjudged = replace(fold, given=fold.given.take(~fold.given.isin(audited.same)))
    scored = answer(unjudged, plain, rejected.take(~rejected.isin(audited.different)), suspects=Pairs.union(judged))
    assert scored.probability is not None
    at = scored.candidates.pairs.find_indices(judged)
    odds = logit(scored.probability[at[at >= 0]].clip(NEAR_CERTAIN, 1 - NEAR_CERTAIN))
    line = platt(odds, (np.arange(judged.size) < audited.same.size)[at >= 0])
    return model._replace(calibration=model.calibration._replace(audit=(float(line[0]), max(0.1, float(line[1])))))
