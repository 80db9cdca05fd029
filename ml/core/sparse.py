"""Construction and scaling of CSR matrices."""

import numpy as np
import scipy.sparse as sp


def build_symmetric_matrix(
    src: np.ndarray, dst: np.ndarray, size: int, weight: np.ndarray | None = None
) -> sp.csr_array:
    """Return the [size, size] adjacency matrix of the undirected edges (`src`, `dst`), each passed once."""
    values = np.ones(len(src), np.float32) if weight is None else weight.astype(np.float32)
    ends = np.concatenate([src, dst]).astype(np.int32), np.concatenate([dst, src]).astype(np.int32)
    return sp.csr_array((np.tile(values, 2), ends), shape=(size, size))


def compute_degrees(matrix: sp.csr_array) -> np.ndarray:
    """Return the number of stored entries in each row, as float32."""
    return np.diff(matrix.indptr).astype(np.float32)


def scale_matrix(
    matrix: sp.csr_array, rows: np.ndarray | None = None, columns: np.ndarray | None = None
) -> sp.csr_array:
    """Return `matrix` with row i multiplied by `rows[i]` and column j by `columns[j]`."""
    data = matrix.data.astype(np.float32)
    if rows is not None:
        data *= np.repeat(rows, np.diff(matrix.indptr))
    if columns is not None:
        data *= columns[matrix.indices]
    return replace_values(matrix, data)


def replace_values(matrix: sp.csr_array, data: np.ndarray) -> sp.csr_array:
    """Return a matrix with the sparsity pattern of `matrix` and the values `data`."""
    index_arrays = sp.safely_cast_index_arrays(matrix) if matrix.nnz < 2**31 else (matrix.indices, matrix.indptr)
    return sp.csr_array((data, *index_arrays), shape=matrix.shape)
