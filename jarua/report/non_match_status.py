"""Classify scored non-matches consistently with the displayed probabilities."""

import numpy as np

from jarua.schemas.reports import PairStatus


def compute_best_competitor_probability(
    source: np.ndarray, target: np.ndarray, probability: np.ndarray, account_count: int
) -> np.ndarray:
    """Return, for each pair, the highest `probability` among the other pairs of its two accounts."""
    clipped_probability, maxima = np.nan_to_num(probability).astype(np.float32), []
    for users in (source, target):
        largest, second_largest = np.zeros((2, account_count), np.float32)
        np.maximum.at(largest, users, clipped_probability)
        is_largest = clipped_probability == largest[users]
        np.maximum.at(second_largest, users[~is_largest], clipped_probability[~is_largest])
        is_unique_largest = is_largest & (np.bincount(users[is_largest], minlength=account_count)[users] == 1)
        maxima.append(np.where(is_unique_largest, second_largest[users], largest[users]))
    return np.maximum(*maxima)


def get_non_match_status(probability: float, competitor_probability: float, threshold: float) -> PairStatus:
    """Classify a pair of unmatched accounts by `threshold` and its best competitor's probability."""
    if competitor_probability >= probability and competitor_probability > 0:
        return "outranked"
    return "unlikely" if probability <= threshold else "contested"
