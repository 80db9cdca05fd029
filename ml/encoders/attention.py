"""Attention on a rectangular sparse graph: an edge softmax and a sparse product."""

import warnings
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn import functional as F

warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")


def add_self_loops(edges: sp.csr_array) -> sp.csr_array:
    """Return `edges` with an added edge from each row i to column i."""
    return edges + sp.eye_array(*edges.shape, dtype=edges.dtype, format="csr")


class AttentionGraph:
    """A graph of E edges from R rows (queries) to C columns (keys). Each row's user is also a column."""

    def __init__(self, edges: sp.csr_array, device: torch.device, self_columns: np.ndarray | None = None) -> None:
        """`self_columns` is the column index of each row's user. By default, row i is column i."""
        self._edges, self._device = edges if edges.has_sorted_indices else edges.sorted_indices(), device
        self.shape = edges.shape
        self.self_columns = slice(self.shape[0]) if self_columns is None else self._to_tensor(self_columns)
        self.row_offsets, self.columns = self._to_tensor(self._edges.indptr), self._to_tensor(self._edges.indices)
        self.rows = self._to_tensor(np.repeat(np.arange(self.shape[0], dtype=np.int32), np.diff(edges.indptr)))

    def _to_tensor(self, values: np.ndarray) -> Tensor:
        """Return `values` as an int32 tensor on the graph's device."""
        return torch.from_numpy(values.astype(np.int32, copy=False)).to(self._device)

    @cached_property
    def _transposed_indices(self) -> list[Tensor]:
        """The row offsets and columns of the transposed graph, and the original index of each of its edges."""
        edges = self._edges
        transposed = sp.csr_array((np.arange(edges.nnz), edges.indices, edges.indptr), shape=self.shape).tocsc()
        return [self._to_tensor(array) for array in (transposed.indptr, transposed.indices, transposed.data)]

    def build_matrix(self, weights: Tensor) -> Tensor:
        """Return the sparse [R, C] matrix with the [E] edge `weights`."""
        return torch.sparse_csr_tensor(self.row_offsets, self.columns, weights, self.shape, check_invariants=False)

    def build_transposed_matrix(self, weights: Tensor) -> Tensor:
        """Return the sparse [C, R] transpose of `build_matrix(weights)`."""
        starts, rows, order = self._transposed_indices
        return torch.sparse_csr_tensor(
            starts, rows, weights.index_select(0, order), self.shape[::-1], check_invariants=False
        )

    @cached_property
    def mean_weights(self) -> Tensor:
        """[E] weights with which `aggregate_features` computes each row's mean."""
        return 1 / self.row_offsets.diff().index_select(0, self.rows).float()

    def compute_attention(self, row_scores: Tensor, column_scores: Tensor) -> Tensor:
        """Map one head's two [C] halves of v.[h_i || h_j] to [E] coefficients (JARUA eq. 9-10)."""
        row_scores = row_scores[self.self_columns]
        logits = F.leaky_relu(row_scores.index_select(0, self.rows) + column_scores.index_select(0, self.columns), 0.2)
        with torch.no_grad():
            largest = torch.segment_reduce(logits, "max", offsets=self.row_offsets, unsafe=True)
        weights = (logits - largest.index_select(0, self.rows)).exp()
        totals = weights.new_zeros(self.shape[0]).index_add(0, self.rows, weights)
        return weights / totals.index_select(0, self.rows)

    def aggregate_features(self, weights: Tensor, features: Tensor) -> Tensor:
        """Map [E] weights and [C, D] features to each row's weighted sum, [R, D]."""
        return _SparseProduct.apply(weights, features, self)


def _multiply_sparse_dense(sparse: Tensor, dense: Tensor) -> Tensor:
    """Return `sparse @ dense`, without copying the result or, on a CPU, zero-initializing it."""
    result = (dense.new_empty if dense.is_cpu else dense.new_zeros)(sparse.shape[0], dense.shape[1])
    return result.addmm_(sparse, dense, beta=0)


class _SparseProduct(torch.autograd.Function):
    """A sparse-dense product whose weight gradient is computed on the edges only; torch's built-in one is dense."""

    @staticmethod
    def forward(ctx: Any, weights: Tensor, features: Tensor, graph: AttentionGraph) -> Tensor:
        ctx.graph = graph
        ctx.save_for_backward(weights, features)
        return _multiply_sparse_dense(graph.build_matrix(weights), features)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        (weights, features), gradient = ctx.saved_tensors, gradients[0].contiguous()
        weight_gradient = feature_gradient = None
        if ctx.needs_input_grad[0]:
            weight_gradient = torch.sparse.sampled_addmm(
                ctx.graph.build_matrix(weights), gradient, features.T, beta=0
            ).values()
        if ctx.needs_input_grad[1]:
            feature_gradient = _multiply_sparse_dense(ctx.graph.build_transposed_matrix(weights), gradient)
        return weight_gradient, feature_gradient, None
