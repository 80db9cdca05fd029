"""Choose the pairs whose answer would teach a run the most.

A confirmed pair vouches for the friends of both its users, and a rejected one says next to nothing about anyone else.
So a question is worth the chance of a yes, times how much of that yes is news, times how many friends it reaches.
"""

import numpy as np
from scipy.special import expit

from jarua.ml.core.kernels import compute_margins
from jarua.ml.core.pairs import Pairs

FEW_ANCHORS = 20
"""With about this many, even a pair that looks certain is worth confirming: the model rests on little."""
TELLING = 0.5
"""Probabilities that all stay below this say only that the run is lost, and the scores are used instead."""


def most_instructive(
    pairs: Pairs,
    score: np.ndarray,
    probability: np.ndarray,
    degree: np.ndarray,
    anchors: Pairs,
    count: int,
    alternatives: bool = False,
) -> np.ndarray:
    """The positions of up to `count` candidates, the most instructive first. None touches an anchor.

    `probability` is NaN where there is none, and `degree` is by user number. No user comes twice, unless
    `alternatives` lets a pair be followed by one rival that is worth a question of its own.
    """
    places = np.flatnonzero(~pairs.has_account_in(anchors))
    if not places.size:
        return places
    pairs, chance = pairs.take(places), probability[places]
    if not (chance >= TELLING).any():
        chance = _chance_from_scores(pairs, score[places], len(degree))
    news = 1 - chance + (FEW_ANCHORS / max(anchors.size, FEW_ANCHORS)) ** 2
    # The friends in common can be no more than the smaller circle, and a hub's word counts for less with each.
    reach = np.sqrt(1 + np.minimum(degree[pairs.source], degree[pairs.target]))

    questions: list[list[int]] = []
    asked: dict[int, list[int]] = {}
    for at in np.argsort(-chance * news * reach, kind="stable"):
        if count <= 0:
            break
        users = (int(pairs.source[at]), int(pairs.target[at]))
        earlier = [asked[user] for user in users if user in asked]
        if not earlier:
            questions.append(question := [])
        elif alternatives and len(earlier) == len(earlier[0]) == 1:
            question = earlier[0]
        else:
            continue
        question.append(at)
        asked |= dict.fromkeys(users, question)
        count -= 1
    return places[[at for question in questions for at in question]]


def _chance_from_scores(pairs: Pairs, score: np.ndarray, size: int) -> np.ndarray:
    """A rough chance from scores on any scale: high for a high score that leads the rivals of both its users."""
    standard = ((score - score.mean()) / (score.std() + 1e-9)).astype(np.float32)
    lead = np.nan_to_num(np.fmin(*(compute_margins(standard, side, size) for side in pairs)))
    return np.asarray(expit(standard + 2 * lead - 4))
