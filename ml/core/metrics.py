"""Ranking, matching and calibration metrics against ground-truth pairs."""

import numpy as np

from jarua.ml.core.pairs import Pairs


def compute_true_match_ranks(candidates: Pairs, scores: np.ndarray, truth: Pairs) -> np.ndarray:
    """Return each true target's 1-based rank among its source's candidates: the worst of ties, or inf if absent."""
    truth_indices = candidates.find_indices(truth)
    source_count = 1 + max(truth.source.max(initial=0), candidates.source.max(initial=0))
    true_scores = np.full(source_count, np.nan)
    true_scores[truth.source[truth_indices >= 0]] = scores[truth_indices[truth_indices >= 0]]
    ranks = np.bincount(candidates.source, scores >= true_scores[candidates.source], source_count)[truth.source]
    return np.where(truth_indices >= 0, ranks, np.inf)


def compute_ranking_metrics(candidates: Pairs, scores: np.ndarray, truth: Pairs) -> dict[str, float]:
    """Return Hits@k, MRR, Hit-Precision@k (JARUA eq. 17), Precision@k and MAP of the scored `candidates`."""
    ranks = compute_true_match_ranks(candidates, scores, truth)
    is_test_target = np.isin(candidates.target, truth.target)
    paper_ranks = compute_true_match_ranks(candidates.take(is_test_target), scores[is_test_target], truth)
    metrics = {
        **{f"hits@{k}": np.mean(ranks <= k) for k in (1, 10)},
        "mrr": np.mean(1 / ranks),
        # JARUA's eq. 17, which its authors compute among the test pairs' targets only.
        **{f"hit_precision@{k}": np.mean(np.maximum(0, (k - paper_ranks + 1) / k)) for k in (1, 3, 5)},
        # MGUIL's metrics. With one true match per account, they equal Hits@k and the mean reciprocal rank.
        **{f"precision@{k}": np.mean(ranks <= k) for k in (1, 5, 10, 30)},
        "map": np.mean(1 / ranks),
    }
    return {name: float(value) for name, value in metrics.items()}


def compute_matching_metrics(predicted: Pairs, truth: Pairs) -> dict[str, float]:
    """Return the precision, recall and F1 of `predicted` against `truth`."""
    correct_count = int(predicted.isin(truth).sum())
    return {
        "precision": correct_count / max(predicted.size, 1),
        "recall": correct_count / truth.size,
        "f1": 2 * correct_count / (predicted.size + truth.size),
    }


def compute_calibration_error(probabilities: np.ndarray, labels: np.ndarray, bin_count: int = 10) -> float:
    """Return the expected calibration error of `probabilities` against `labels`, over `bin_count` equal-width bins."""
    residual_sums = np.bincount(
        np.minimum(probabilities * bin_count, bin_count - 1).astype(int), probabilities - labels
    )
    return float(np.abs(residual_sums).sum() / max(1, len(probabilities)))
