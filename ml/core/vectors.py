"""Normalization and missing-value detection for dense vectors."""

import numpy as np

MIN_EMBEDDING_DIMENSIONS = 4
"""Below this dimension, a constant vector (a position, for example) is a valid value."""


def normalize_rows(vectors: np.ndarray) -> np.ndarray:
    """Return the L2-normalized rows as float32. Zero rows stay zero."""
    norms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    return (vectors / np.maximum(norms, 1e-12)[:, None]).astype(np.float32, copy=False)


def has_vector(vectors: np.ndarray) -> np.ndarray:
    """Return a mask of the rows that are finite and not constant. A constant embedding denotes missing text."""
    return np.isfinite(vectors).all(1) & ((np.ptp(vectors, axis=1) > 0) | (vectors.shape[1] < MIN_EMBEDDING_DIMENSIONS))
