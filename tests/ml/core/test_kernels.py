"""Dot-product, ranking and nearest-neighbour kernels, compared with dense reference results."""

import numpy as np
import pytest
import scipy.sparse as sp
import torch

from jarua.ml.core import dot_products, kernels, neighbours
from jarua.ml.core.pairs import Pairs


def make_random_rows(seed, shape=(40, 30), density=0.2):
    return sp.random_array(shape, density=density, rng=seed, dtype=np.float32, format="csr")


@pytest.mark.parametrize("seed", range(3))
def test_paired_dot_equals_the_dense_product(seed):
    rows, rng = make_random_rows(seed), np.random.default_rng(seed)
    pairs = Pairs(*rng.integers(40, size=(2, 5000)))
    expected = (rows @ rows.T).toarray()[pairs.source, pairs.target]
    for matrix in (rows, rows.toarray()):
        np.testing.assert_allclose(dot_products.compute_paired_dot(matrix, pairs), expected, atol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_paired_dot_of_two_matrices_and_sparse_dense_product_equal_scipy(seed):
    rows, target_rows, rng = make_random_rows(seed), make_random_rows(seed + 9), np.random.default_rng(seed)
    pairs, dense = Pairs(*np.sort(rng.integers(40, size=(2, 300)))), rng.random((30, 21), np.float32)
    np.testing.assert_allclose(
        dot_products.compute_paired_dot(rows, pairs, target_rows), (rows @ target_rows.T).toarray()[*pairs], atol=1e-5
    )
    np.testing.assert_allclose(
        dot_products.multiply_sparse_dense(rows, dense, slice(7, 40)), (rows @ dense)[7:], atol=1e-5
    )


def test_paired_cosine_normalizes_rows_and_is_nan_for_a_zero_row():
    rows = np.array([[3, 0], [3, 4], [0, 0]], np.float32)
    np.testing.assert_allclose(
        dot_products.compute_paired_cosine(rows, Pairs(*np.array([[0, 0], [1, 2]]))), [0.6, np.nan]
    )


def test_group_argmax_returns_the_first_maximum_within_the_mask():
    values, groups = np.array([5, 7, 7, 2, 9, 1], np.float32), np.array([2, 2, 2, 0, 0, 3])
    assert kernels.find_group_argmax(values, groups, 4).tolist() == [1, 4, 5]
    assert kernels.find_group_argmax(values, groups, 4, mask=values % 2 == 0).tolist() == [3]


@pytest.mark.parametrize("seed", range(3))
def test_sparse_top_k_is_exact_within_the_budget(seed):
    queries, postings = make_random_rows(seed, density=0.1), make_random_rows(seed + 9, (30, 50), 0.05)
    results = dot_products.search_sparse_top_k(queries, postings, np.arange(40), 4, budget=postings.nnz)
    for row, top_columns in zip((queries @ postings).toarray(), results, strict=True):
        assert top_columns.tolist() == [column if row[column] else -1 for column in np.argsort(-row)[:4]]


def test_sparse_top_k_skips_a_posting_list_over_the_budget_and_reads_a_short_one():
    postings = sp.csr_array(np.array([[9] * 100, [0] * 99 + [1]], np.float32))
    results = dot_products.search_sparse_top_k(
        sp.csr_array(np.ones((1, 2), np.float32)), postings, np.arange(1), 2, budget=50
    )
    assert results.tolist() == [[99, -1]]


def test_margin_is_the_difference_from_the_largest_other_value_in_the_group():
    values, groups = np.array([5, 3, np.nan, 2, 2, 7], np.float32), np.array([0, 0, 0, 1, 1, 2])
    np.testing.assert_array_equal(kernels.compute_margins(values, groups, 3), [2, -2, np.nan, 0, 0, np.nan])


def test_rows_keep_their_largest_entries():
    matrix = sp.csr_array(np.array([[1, 3, 2], [0, 4, 0], [5, 1, 6]], np.float32))
    assert kernels.keep_top_k_per_row(matrix, 2).toarray().tolist() == [[0, 3, 2], [0, 4, 0], [5, 0, 6]]


def test_chunked_search_equals_top_k_of_the_full_matrix(monkeypatch):
    monkeypatch.setattr(neighbours, "MAX_CHUNK_SCORES", 1)
    queries, keys = torch.randn(2, 600, 8, generator=torch.Generator().manual_seed(0))
    products = queries @ keys.T
    assert np.array_equal(neighbours.search_nearest(queries, keys, 3)[0], products.topk(3).indices)
    assert np.array_equal(neighbours.search_nearest(queries.numpy(), keys.numpy(), 3)[0], products.topk(3).indices)


def test_ivf_search_has_high_recall_for_close_neighbours(monkeypatch):
    monkeypatch.setattr(neighbours, "MAX_EXACT_PAIRS", 0)
    keys, noise = torch.randn(2, 3000, 16, generator=torch.Generator().manual_seed(0))
    results, _ = neighbours.search_nearest(keys + 0.1 * noise, torch.nn.functional.normalize(keys), 2)
    assert np.mean(results[:, 0] == np.arange(3000)) > 0.98


@pytest.mark.parametrize("sizes", [(900, 50), (3, 2), (0, 4)])
@pytest.mark.parametrize("thread_count", [1, 3])
def test_bidirectional_search_is_exact_and_breaks_ties_by_lowest_index(monkeypatch, sizes, thread_count):
    for module in ("neighbours", "parallel_map"):
        monkeypatch.setattr(f"jarua.ml.core.{module}.THREAD_COUNT", thread_count)
    left, right = (np.random.default_rng(size).integers(-3, 4, (size, 5)).astype(np.float32) for size in sizes)

    results = neighbours.search_nearest_bidirectional(left, right, 4)

    for indices, products in zip(results, (left @ right.T, right @ left.T), strict=True):
        np.testing.assert_array_equal(indices, np.argsort(-products, kind="stable")[:, :4])
