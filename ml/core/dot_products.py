"""Dot products of account rows: for specified pairs, for top-k search, and with a dense matrix."""

import math
import threading

import numpy as np
import scipy.sparse as sp

from jarua.ml.core.jit import compile_kernel
from jarua.ml.core.kernels import insert_top_k, jit
from jarua.ml.core.pairs import Pairs
from jarua.ml.core.parallel_map import map_chunks
from jarua.ml.core.prefetch import CACHE_LINE_ITEMS, PREFETCH_DISTANCE, prefetch

jit_fastmath = compile_kernel(fastmath={"reassoc", "contract"})

type CsrArrays = tuple[np.ndarray, np.ndarray, np.ndarray]

_thread_buffers = threading.local()


def _as_read_only(array: np.ndarray, dtype: type | None = None) -> np.ndarray:
    """Return `array` contiguous and read-only, like a memory-mapped array, so that numba compiles one signature."""
    view = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


def _get_csr_arrays(matrix: sp.csr_array) -> CsrArrays:
    """Return read-only `indptr`, `indices` and float32 `data` of `matrix`."""
    return _as_read_only(matrix.indptr), _as_read_only(matrix.indices), _as_read_only(matrix.data, np.float32)


def _get_pair_indices(pairs: Pairs) -> list[np.ndarray]:
    """Return the source and target indices of `pairs` as read-only int32 arrays."""
    return [_as_read_only(indices, np.int32) for indices in pairs]


def _get_zero_buffer(length: int) -> np.ndarray:
    """Return this thread's buffer of more than `length` zeros. The caller must reset the entries that it writes.

    Allocating a buffer per chunk would cost more than processing the chunk.
    """
    if len(getattr(_thread_buffers, "zeros", ())) <= length:
        _thread_buffers.zeros = np.zeros(length + 1, np.float32)
    return _thread_buffers.zeros


def compute_paired_dot(
    rows: np.ndarray | sp.csr_array, pairs: Pairs, target_rows: sp.csr_array | None = None
) -> np.ndarray:
    """Return the dot product of each pair's two rows. Fastest when `pairs` is sorted by source.

    If `rows` is sparse and `target_rows` is set, the targets' rows are taken from `target_rows`.
    """
    if isinstance(rows, np.ndarray):
        return _compute_dense_products(rows, pairs)[:, 0]
    left, right, width = (
        _get_csr_arrays(rows),
        _get_csr_arrays(rows if target_rows is None else target_rows),
        rows.shape[1],
    )
    return map_chunks(
        lambda chunk: _compute_sparse_dot_kernel(
            left, right, _get_zero_buffer(width), *_get_pair_indices(pairs.take(chunk))
        ),
        pairs.size,
    )


def compute_reversed_dot(target_rows: sp.csr_array, pairs: Pairs, source_rows: sp.csr_array) -> np.ndarray:
    """Return `target_rows[target] @ source_rows[source]` per pair. Suits long target rows: each is read once."""
    order, products = np.argsort(pairs.target, kind="stable"), np.empty(pairs.size, np.float32)
    products[order] = compute_paired_dot(target_rows, Pairs(pairs.target[order], pairs.source[order]), source_rows)
    return products


def compute_paired_cosine(rows: np.ndarray, pairs: Pairs) -> np.ndarray:
    """Return the cosine similarity of each pair's rows. A zero row is a missing value and yields NaN."""
    dot, *squares = _compute_dense_products(rows, pairs).T
    norms = np.sqrt(squares[0]) * np.sqrt(squares[1])
    return np.divide(dot, norms, out=np.full_like(dot, np.nan), where=norms > 0)


def _compute_dense_products(rows: np.ndarray, pairs: Pairs) -> np.ndarray:
    """Run `_compute_dense_dot_kernel` on chunks of `pairs`, and return the [pairs, 3] result."""
    rows = _as_read_only(rows, np.float32)
    return map_chunks(lambda chunk: _compute_dense_dot_kernel(rows, *_get_pair_indices(pairs.take(chunk))), pairs.size)


@jit_fastmath
def _compute_dense_dot_kernel(rows: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return [pairs, 3]: the dot product of the two rows, and the squared norms of the source and target rows."""
    result, width = np.empty((len(source), 3), np.float32), rows.shape[1]
    for p in range(len(source)):
        for d in range(0, min(width, 4 * CACHE_LINE_ITEMS), CACHE_LINE_ITEMS):
            prefetch(rows, target[min(p + PREFETCH_DISTANCE, len(target) - 1)] * width + d)
        left, right = rows[source[p]], rows[target[p]]
        dot = left_square = right_square = np.float32(0)
        for d in range(width):
            dot += left[d] * right[d]
            left_square += left[d] * left[d]
            right_square += right[d] * right[d]
        result[p, 0], result[p, 1], result[p, 2] = dot, left_square, right_square
    return result


@jit
def _compute_sparse_dot_kernel(
    left: CsrArrays, right: CsrArrays, dense_row: np.ndarray, source: np.ndarray, target: np.ndarray
) -> np.ndarray:
    """Return `left[source] @ right[target]` per pair. `dense_row` is a scratch buffer, zero on entry and on exit."""
    (left_starts, left_columns, left_values), (starts, columns, values) = left, right
    result, last = np.empty(len(source), np.float32), len(source) - 1
    for p in range(len(source)):
        prefetch(starts, target[min(p + 2 * PREFETCH_DISTANCE, last)])
        prefetch_start = starts[target[min(p + PREFETCH_DISTANCE, last)]]
        for offset in (0, CACHE_LINE_ITEMS):
            prefetch(columns, prefetch_start + offset)
            prefetch(values, prefetch_start + offset)
        left_entries = _get_row_range(left_starts, source[p])
        if p == 0 or source[p] != source[p - 1]:
            for e in left_entries:
                dense_row[np.uint32(left_columns[e])] = left_values[e]
        total = np.float32(0)
        for e in _get_row_range(starts, target[p]):
            total += dense_row[np.uint32(columns[e])] * values[e]
        result[p] = total
        if p == last or source[p] != source[p + 1]:
            for e in left_entries:
                dense_row[np.uint32(left_columns[e])] = 0
    return result


@compile_kernel(inline="always")
def _get_row_range(starts: np.ndarray, row: int) -> range:
    """Return the entry offsets of CSR row `row`. They are unsigned, to skip numba's check for negative indices."""
    return range(np.uint64(starts[row]), np.uint64(starts[row + 1]))


def multiply_sparse_dense(matrix: sp.csr_array, dense: np.ndarray, rows: slice) -> np.ndarray:
    """Return `(matrix @ dense)[rows]`, in a fifth of SciPy's time."""
    return _multiply_sparse_dense_kernel(
        _get_csr_arrays(matrix), _as_read_only(dense, np.float32), rows.start, rows.stop
    )


@jit_fastmath
def _multiply_sparse_dense_kernel(matrix: CsrArrays, dense: np.ndarray, start: int, stop: int) -> np.ndarray:
    """Return rows `start` to `stop` (exclusive) of `matrix @ dense`."""
    (starts, columns, values), width = matrix, dense.shape[1]
    result = np.zeros((stop - start, width), np.float32)
    for row in range(start, stop):
        total = result[row - start]
        for e in range(starts[row], starts[row + 1]):
            for d in range(0, min(width, 4 * CACHE_LINE_ITEMS), CACHE_LINE_ITEMS):
                prefetch(dense, columns[min(e + PREFETCH_DISTANCE, len(columns) - 1)] * width + d)
            weight, dense_row = values[e], dense[columns[e]]
            for d in range(width):
                total[d] += weight * dense_row[d]
    return result


def search_sparse_top_k(
    queries: sp.csr_array, postings: sp.csr_array, query_indices: np.ndarray, k: int, budget: int
) -> np.ndarray:
    """Return the columns of the `k` largest entries in rows `query_indices` of `queries @ postings`.

    Each result row is in descending order of score, padded with -1. A query reads its shortest posting lists first and
    reads at most `budget` entries, so hubs and frequent values add no cost and the search is linear.
    """
    left, right, width = _get_csr_arrays(queries), _get_csr_arrays(postings), postings.shape[1]

    def search_chunk(chunk: slice) -> np.ndarray:
        return _search_sparse_top_k_kernel(
            left, right, _get_zero_buffer(width), _as_read_only(query_indices[chunk], np.int32), k, budget
        )

    return map_chunks(search_chunk, len(query_indices))


@jit
def _search_sparse_top_k_kernel(
    queries: CsrArrays, postings: CsrArrays, sums: np.ndarray, query_indices: np.ndarray, k: int, budget: int
) -> np.ndarray:
    """Run `search_sparse_top_k` on one chunk of queries. `sums` is a scratch buffer, zero on entry and on exit."""
    (query_starts, tokens, query_values), (starts, columns, values) = queries, postings
    top_columns = np.full((len(query_indices), k), -1, np.int32)
    touched, top_scores, bucket_totals = (
        np.empty(budget + 1, np.uint32),
        np.empty(k, np.float32),
        np.empty(33, np.int64),
    )
    for q in range(len(query_indices)):
        # Bucket the posting lists by the bit length of their size, which avoids a sort.
        bucket_totals[:] = 0
        for e in _get_row_range(query_starts, query_indices[q]):
            prefetch(starts, tokens[min(int(np.int64(e)) + 4 * PREFETCH_DISTANCE, len(tokens) - 1)])
            begin, end = starts[tokens[e]], starts[tokens[e] + 1]
            prefetch(columns, begin)
            prefetch(values, begin)
            bucket_totals[math.frexp(float(end - begin))[1]] += end - begin
        cutoff_bucket, remaining = 0, budget
        while cutoff_bucket < 32 and bucket_totals[cutoff_bucket] <= remaining:
            remaining -= bucket_totals[cutoff_bucket]
            cutoff_bucket += 1
        count = np.uint64(0)
        for e in _get_row_range(query_starts, query_indices[q]):
            size = starts[tokens[e] + 1] - starts[tokens[e]]
            if 2 * size >= 1 << cutoff_bucket:
                if size >= 1 << cutoff_bucket or size > remaining:
                    continue
                remaining -= size
            weight = query_values[e]
            for f in _get_row_range(starts, tokens[e]):
                column = touched[count] = np.uint32(columns[f])
                count += np.uint64(sums[column] == 0)
                sums[column] += weight * values[f]
        top_scores[:] = threshold = 0.0
        for column in touched[:count]:
            if sums[column] > threshold:
                threshold = insert_top_k(top_scores, top_columns[q], sums[column], column)
            sums[column] = 0
    return top_columns
