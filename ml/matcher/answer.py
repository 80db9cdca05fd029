"""The last passes, with every anchor given: the candidates that are published."""

from dataclasses import dataclass, replace

import numpy as np

from jarua.ml.core.assignment import normalize_assignment
from jarua.ml.core.kernels import rank_within_groups
from jarua.ml.core.pairs import Pairs
from jarua.ml.matcher.candidates import Candidates
from jarua.ml.matcher.folds import Fold
from jarua.ml.matcher.gathering import gather
from jarua.ml.matcher.model import Model


@dataclass(frozen=True)
class Answer:
    fold: Fold
    """With its last beliefs, from which an update starts."""
    candidates: Candidates
    score: np.ndarray
    suspects: Pairs
    model: Model | None = None
    """This and what follows are None if there was too little to learn from."""
    log_odds: np.ndarray | None = None
    probability: np.ndarray | None = None

    @property
    def expected(self) -> float:
        """How many of the candidates are true."""
        return 0.0 if self.probability is None else float(self.probability.sum())


def refreshed(fold: Fold, model: Model, rejected: Pairs) -> Fold:
    """With the beliefs of one more pass, for a fold that has been given many new anchors or users."""
    candidates = gather(fold, rejected).candidates
    score = normalize_assignment(candidates.pairs, candidates.map(model.scorer.rough_log_odds), fold.evidence.size)
    return replace(fold, beliefs=fold.beliefs.revised(candidates.pairs, model.calibration.belief(score, candidates)))


def answer(fold: Fold, model: Model, rejected: Pairs, suspects: Pairs) -> Answer:
    size, effort = fold.evidence.size, fold.evidence.effort
    candidates = gather(fold, rejected, effort.widest, far=True, also=suspects).candidates
    log_odds = candidates.map(model.scorer.log_odds)
    score = normalize_assignment(candidates.pairs, log_odds, size)
    fold = replace(fold, beliefs=fold.beliefs.revised(candidates.pairs, model.calibration.belief(score, candidates)))
    probability = model.calibration.stated(score, candidates, bool(fold.evidence.profiles.comparisons))
    kept = (rank_within_groups(score, candidates.pairs.source) < effort.published) | candidates.pairs.isin(suspects)
    return Answer(fold, candidates.take(kept), score[kept], suspects, model, log_odds[kept], probability[kept])
