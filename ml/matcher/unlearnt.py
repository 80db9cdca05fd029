"""A ranking by fixed rules, for runs whose anchors are too few to learn from. It claims no probability."""

from dataclasses import replace

import numpy as np

from jarua.ml.core.assignment import normalize_assignment
from jarua.ml.core.kernels import compute_margins, rank_within_groups
from jarua.ml.core.pairs import Pairs
from jarua.ml.evidence.friends import MATCHED
from jarua.ml.evidence.position import DEGREE_RATIO
from jarua.ml.matcher.answer import Answer
from jarua.ml.matcher.candidates import Candidates
from jarua.ml.matcher.folds import Fold
from jarua.ml.matcher.gathering import gather
from jarua.ml.matcher.squashing import squash
from jarua.schemas.results import COMMON_NEIGHBOURS_GROUP, ENCODER_GROUP, GRAPH_POSITION_GROUP, Feature

PASSES = 12
_FRIENDS = Feature(COMMON_NEIGHBOURS_GROUP, f"{MATCHED}: log-likelihood ratio")


def unlearnt_answer(fold: Fold, rejected: Pairs) -> Answer:
    """With nothing hidden, a few dozen anchors can still spread through the relations."""
    evidence = fold.evidence
    for left in reversed(range(PASSES if evidence.relations and fold.given.size else 1)):
        candidates = gather(fold, rejected, far=not left).candidates
        score = normalize_assignment(candidates.pairs, _rule(candidates, evidence.size), evidence.size)
        fold = replace(fold, beliefs=fold.beliefs.revised(candidates.pairs, score))
    kept = rank_within_groups(score, candidates.pairs.source) < evidence.effort.published
    return Answer(fold, candidates.take(kept), score[kept], suspects=Pairs.empty())


def _rule(candidates: Candidates, size: int) -> np.ndarray:
    columns = dict(zip(candidates.measures, candidates.table.T, strict=True))
    standardised = [
        np.nan_to_num((values - known.mean()) / (known.std() + 1e-9))
        for measure, values in columns.items()
        if measure.similarity
        and measure.group not in (COMMON_NEIGHBOURS_GROUP, GRAPH_POSITION_GROUP, ENCODER_GROUP)
        and (known := values[~np.isnan(values)]).size
    ]
    log_odds = np.full(candidates.pairs.size, -4, np.float32) + sum(standardised) / max(1, len(standardised))
    if _FRIENDS in columns:
        leads = sum(squash(compute_margins(columns[_FRIENDS].copy(), side, size)) for side in candidates.pairs)
        log_odds += squash(columns[_FRIENDS]) + 2 / 3 * leads - np.abs(columns[DEGREE_RATIO]) / 2
    return log_odds
