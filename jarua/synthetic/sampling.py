"""Seeded, vectorized random sampling."""

import numpy as np
from numpy.random import Generator


def sample_zipf(rng: Generator, options: np.ndarray, count: int) -> np.ndarray:
    """Sample `count` of `options` from a long-tailed Zipf distribution, with the ranks shuffled by `rng`."""
    weights = 1 / (rng.permutation(len(options)) + 10)
    return rng.choice(options, count, p=weights / weights.sum())


def sample_mixture(rng: Generator, count: int, *choices: tuple[float, np.ndarray | str | None]) -> np.ndarray:
    """Sample `count` rows from `choices`, each a (weight, value) pair whose value is a scalar or a column."""
    weights = np.array([weight for weight, _ in choices])
    chosen = rng.choice(len(choices), count, p=weights / weights.sum())
    return np.choose(chosen, [np.asarray(values, dtype=object) for _, values in choices])


def sample_digit_strings(rng: Generator, count: int, upper_bound: int) -> np.ndarray:
    """Sample `count` integers from 0 to `upper_bound - 1`, as decimal strings."""
    return rng.choice(np.arange(upper_bound).astype(str).astype(object), count)
