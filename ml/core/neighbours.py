"""Nearest-neighbour search over dense vectors, in chunks, without materializing the all-pairs score matrix."""

import math
from typing import TYPE_CHECKING

import numpy as np

from jarua.ml.core.kernels import insert_top_k, jit
from jarua.ml.core.parallel_map import map_chunks, map_concurrent, map_threaded, use_mapper
from jarua.parallel import THREAD_COUNT

if TYPE_CHECKING:
    from torch import Tensor

MAX_CHUNK_SCORES, MATMUL_CHUNK_ROWS = 2**22, 384
MAX_EXACT_PAIRS, MAX_EXACT_CUDA_PAIRS = 4 * 10**8, 4 * 10**12
"""Above this number of query-key pairs, the search is approximate, with an inverted file (IVF) index on the CPU."""
IVF_PROBE_COUNT = 12


def search_nearest[Rows: (np.ndarray, Tensor)](queries: Rows, keys: Rows, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return [Q, k] indices and scores of each query's top keys by inner product, in descending order.

    Tensors are searched on their device. NumPy arrays do not import torch.
    """
    k, pair_count = min(k, len(keys)), len(queries) * len(keys)
    if not k or not len(queries):
        return np.empty((len(queries), k), np.int64), np.empty((len(queries), k), np.float32)
    if isinstance(keys, np.ndarray):
        return (search_approximate if pair_count > MAX_EXACT_PAIRS else _search_exact_arrays)(queries, keys, k)
    if pair_count > (MAX_EXACT_CUDA_PAIRS if keys.is_cuda else MAX_EXACT_PAIRS):
        return search_approximate(queries.cpu().numpy(), keys.cpu().numpy(), k)
    return search_exact_tensors(queries, keys, k)


def search_nearest_bidirectional(left: np.ndarray, right: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of each `left` row's top `k` in `right`, and the reverse, from one exact matrix product."""
    forward = _allocate_top_k(len(left), min(k, len(right)))
    if not len(left) or not len(right):
        return forward[1], _allocate_top_k(len(right), min(k, len(left)))[1]

    def search_chunks(starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        backward = _allocate_top_k(len(right), min(k, len(left)))
        for start in starts:
            _update_top_k(left[start : start + MATMUL_CHUNK_ROWS] @ right.T, start, *forward, *backward)
        return backward

    starts_per_thread = np.array_split(np.arange(0, len(left), MATMUL_CHUNK_ROWS), THREAD_COUNT)
    scores, indices = map(np.hstack, zip(*map_concurrent(search_chunks, starts_per_thread), strict=True))
    return forward[1], np.take_along_axis(indices, np.argsort(-scores, kind="stable")[:, : min(k, len(left))], axis=1)


def _allocate_top_k(row_count: int, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return [row_count, k] scores initialized to -inf, and indices initialized to 0."""
    return np.full((row_count, k), -np.inf, np.float32), np.zeros((row_count, k), np.int64)


@jit
def _update_top_k(
    products: np.ndarray,
    start: int,
    row_scores: np.ndarray,
    row_indices: np.ndarray,
    column_scores: np.ndarray,
    column_indices: np.ndarray,
) -> None:
    """Merge `products`, whose first row is `start`, into the row and column top-k. Ties go to the lower index."""
    column_thresholds = column_scores[:, -1].copy()
    for row in range(start, start + len(products)):
        row_threshold = row_scores[row, -1]
        for column, product in enumerate(products[row - start]):
            if product > row_threshold:
                row_threshold = insert_top_k(row_scores[row], row_indices[row], product, column)
            if product > column_thresholds[column]:
                column_thresholds[column] = insert_top_k(column_scores[column], column_indices[column], product, row)


def _search_exact_arrays(queries: np.ndarray, keys: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the result of `search_nearest` by exhaustive search with faiss."""
    import faiss

    scores, indices = faiss.knn(queries, keys, k, faiss.METRIC_INNER_PRODUCT)
    return indices, scores


def search_exact_tensors(queries: Tensor, keys: Tensor, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the result of `search_nearest` by exhaustive search on the tensors' device."""
    import torch

    chunk_rows = max(256, MAX_CHUNK_SCORES // len(keys))
    results = [(chunk @ keys.T).topk(k) for chunk in queries.split(chunk_rows)]
    return torch.cat([result.indices for result in results]).cpu().numpy(), torch.cat(
        [result.values for result in results]
    ).cpu().numpy()


def search_approximate(queries: np.ndarray, keys: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Approximate `search_nearest` with an IVF index. A row with fewer than `k` results is padded with its top key."""
    import faiss

    cell_count = max(1, min(int(2 * math.sqrt(len(keys))), len(keys) // 40))
    metric = faiss.METRIC_INNER_PRODUCT
    quantizer = faiss.IndexFlat(keys.shape[1], metric)
    index = faiss.IndexIVFFlat(quantizer, keys.shape[1], cell_count, metric)
    index.cp.niter, index.cp.max_points_per_centroid, index.nprobe = 5, 40, IVF_PROBE_COUNT
    index.train(keys)
    index.add(keys)
    with use_mapper(map_threaded):  # a faiss index is not an array, so each remote task would copy it
        results = map_chunks(lambda chunk: np.rec.fromarrays(index.search(queries[chunk], k)), len(queries))
    scores, indices = results["f0"], results["f1"]
    missing = indices < 0
    scores = np.where(missing, scores[:, :1], scores)
    return np.where(missing, indices[:, :1].clip(0), indices), scores
