"""Neighbour sampling: the subgraph that a batch of users needs, with a bounded fan-out per user."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp
import torch

from jarua.ml.encoders.attention import AttentionGraph


def sample_layers(
    layers: Sequence[sp.csr_array], batch: np.ndarray, fan_out: Sequence[int], device: torch.device
) -> list[AttentionGraph]:
    """Return one sampled graph per layer, whose rows begin with `batch`. `batch` must have no duplicates.

    Each graph's columns are the previous graph's rows. The first keeps all columns, so it reads the input features
    without a copy. A user has the same limit and random draw in all layers, which keeps the subgraph small.
    """
    rows, limits, draws = batch, np.empty(0, np.int64), np.empty(0)
    graphs = []
    for hop, edges in enumerate(reversed(layers)):
        new_row_count = len(rows) - len(limits)
        limits = np.append(limits, np.full(new_row_count, fan_out[min(hop, len(fan_out) - 1)]))
        draws = np.append(draws, torch.rand(new_row_count).numpy())
        columns, starts = _sample_neighbours(edges, rows, limits, draws)
        self_columns, width = rows, edges.shape[1]
        if hop + 1 < len(layers):
            rows, columns = _map_to_local_indices(rows, columns, width)
            self_columns, width = np.arange(len(self_columns)), len(rows)
        sampled_edges = sp.csr_array((np.ones(len(columns), bool), columns, starts), shape=(len(self_columns), width))
        graphs.append(AttentionGraph(sampled_edges, device, self_columns))
    return graphs[::-1]


def _sample_neighbours(
    edges: sp.csr_array, rows: np.ndarray, limits: np.ndarray, draws: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the CSR columns and row offsets of at most `limits` neighbours for each of `rows`.

    Systematic sampling from the random offsets `draws` selects each neighbour with equal probability, at a cost
    independent of the degree.
    """
    row_starts = edges.indptr[rows].astype(np.int64)
    degrees = edges.indptr[rows + 1] - row_starts
    counts = np.minimum(degrees, limits)
    starts = np.append(0, counts.cumsum())
    row = np.repeat(np.arange(len(rows)), counts)
    steps, offsets = np.arange(len(row)) - starts[row], (draws * degrees).astype(np.int64)
    return edges.indices[row_starts[row] + (offsets[row] + steps * degrees[row]) // counts[row]], starts


def _map_to_local_indices(rows: np.ndarray, columns: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return `rows` followed by the other users in `columns`, and each column's index in that array."""
    is_new = np.zeros(size, bool)
    is_new[columns], is_new[rows] = True, False
    users = np.append(rows, np.flatnonzero(is_new))
    local_indices = np.empty(size, np.int32)
    local_indices[users] = np.arange(len(users))
    return users, local_indices[columns]
