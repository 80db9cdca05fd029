"""Construction of the encoders' non-trainable input features."""

from collections.abc import Collection, Iterator

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import randomized_svd

from jarua.ml.core.checkins import HOUR, Checkins
from jarua.ml.core.dataset import Dataset
from jarua.ml.core.kernels import keep_top_k_per_row
from jarua.ml.core.sparse import compute_degrees
from jarua.ml.core.vectors import has_vector, normalize_rows

CHECKIN_H3_RESOLUTION = 7
"""The H3 resolution of MGUIL's location nodes: cells about 3 km across."""


def compute_truncated_svd(bag: sp.csr_array, dimensions: int, seed: int) -> np.ndarray:
    """Return H' of JARUA's Sections 4.2.2 and 4.2.3. A `bag` with at most `dimensions` columns is only densified."""
    if bag.shape[1] <= dimensions:
        return np.asarray(bag.toarray(), np.float32)
    left, singular_values, _ = randomized_svd(bag.astype(np.float32), dimensions, n_iter=4, random_state=seed)
    return np.asarray(
        left * singular_values * (compute_degrees(bag) > 0)[:, None], np.float32
    )  # the mask keeps empty rows at zero despite rounding errors


def build_attribute_inputs(
    bags: list[sp.csr_array], dataset: Dataset, dimensions: int, seed: int
) -> Iterator[np.ndarray]:
    """Yield one [users, width] input per JARUA MLP: each bag, each vector column, and all numeric columns together."""
    yield from (compute_truncated_svd(bag, dimensions, seed) for bag in bags if bag.nnz)
    yield from (np.where(has_vector(rows)[:, None], rows, np.float32(0)) for rows in dataset.vectors.values())
    if columns := [values for values in dataset.numbers.values() if not np.isnan(values).all()]:
        numbers = np.arcsinh(np.column_stack(columns))
        standardized = (numbers - np.nanmean(numbers, axis=0)) / (np.nanstd(numbers, axis=0) + 1e-9)
        yield np.nan_to_num(standardized).astype(np.float32)


def add_missing_indicators(block: np.ndarray, source_count: int) -> np.ndarray:
    """Append one indicator column per network for zero rows, so that two missing values do not compare as equal."""
    missing, is_source = ~block.any(1), np.arange(len(block)) < source_count
    rms_norm = np.sqrt(np.square(block).sum() / max(1, (~missing).sum()))
    return np.column_stack([block, rms_norm * (missing & is_source), rms_norm * (missing & ~is_source)]).astype(
        np.float32
    )


def initialize_node_vectors(
    word_vectors: np.ndarray, paths: sp.csr_array, dataset: Dataset, seed: int
) -> tuple[np.ndarray, sp.csr_array]:
    """Return MGUIL's initial vectors, and `paths` with a zero-vector node for each node type that a network lacks.

    `word_vectors` is [users + nodes, width], with NaN where there is no text; those rows are initialized randomly.
    """
    random_vectors = 0.01 * np.random.default_rng(seed).standard_normal(word_vectors.shape, np.float32)
    initial_vectors = np.where(np.isnan(word_vectors), random_vectors, normalize_rows(word_vectors))
    for nodes in dataset.node_types.values():
        for users, network_nodes in zip(dataset.users, dataset.nodes, strict=True):
            if not ((nodes >= network_nodes.start) & (nodes < network_nodes.stop)).any():
                placeholder_column = np.zeros((paths.shape[0], 1), np.float32)
                placeholder_column[users.start : users.stop] = 1
                paths = sp.hstack([paths, sp.csr_array(placeholder_column)], format="csr")
    return np.pad(initial_vectors, ((0, paths.shape[1] - len(initial_vectors)), (0, 0))), paths


def add_checkin_nodes(
    initial_vectors: np.ndarray,
    paths: sp.csr_array,
    checkins: Checkins,
    node_types: Collection[str],
    max_nodes_per_user: int,
    seed: int,
) -> tuple[np.ndarray, sp.csr_array]:
    """Extend `initial_vectors` and `paths` with a node per hour and per location in which several users posted.

    The nodes are common to both networks. `node_types` selects "time" nodes, "location" nodes or both.
    """
    codes = {
        "time": np.nan_to_num((checkins.time - np.nanmin(checkins.time, initial=np.inf)) // HOUR, nan=-1).astype(int)
    }
    codes["location"] = (
        checkins.place if np.isnan(checkins.lat).all() else checkins.compute_h3_cells([CHECKIN_H3_RESOLUTION])[0]
    )
    for node_type in sorted(codes.keys() & set(node_types)):
        counts = keep_top_k_per_row(checkins.count_codes(codes[node_type], paths.shape[0]), max_nodes_per_user)
        paths = sp.hstack([paths, counts[:, np.flatnonzero(counts.sign().sum(0) > 1)]], format="csr").astype(bool)
    random_vectors = np.random.default_rng(seed).standard_normal(
        (paths.shape[1] - len(initial_vectors), initial_vectors.shape[1]), np.float32
    )
    return np.concatenate([initial_vectors, normalize_rows(random_vectors)]), paths


def has_input(blocks: list[np.ndarray], graphs: list[sp.csr_array], user_count: int) -> np.ndarray:
    """Return a mask of the users with a non-zero attribute or an edge. All others would get the same embedding."""
    masks = [block[:user_count].any(1) for block in blocks] + [
        compute_degrees(graph)[:user_count] > 0 for graph in graphs
    ]
    return np.any([np.zeros(user_count, bool), *masks], axis=0)
