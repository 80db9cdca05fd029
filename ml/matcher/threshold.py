"""Which of the chosen pairs are published."""

import numpy as np

from jarua.config.settings import OutputSettings


def threshold_for(probabilities: np.ndarray, output: OutputSettings) -> float:
    """The probability that a found pair has to be above."""
    if output.target_precision is None:
        return output.min_probability
    falling = np.sort(probabilities.astype(np.float64))[::-1]
    short = np.cumsum(falling) < output.target_precision * np.arange(1, len(falling) + 1)
    return float(falling[short][0]) if short.any() else 0.0


def passes(probabilities: np.ndarray, threshold: float) -> np.ndarray:
    """A pair without a probability (NaN) passes any threshold."""
    return ~(probabilities <= threshold)
