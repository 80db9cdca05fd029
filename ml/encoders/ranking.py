"""Pair selection from embeddings (mutual nearest neighbours and top-k), and dimensionality reduction."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from jarua.ml.core.kernels import compute_margins, rank_within_groups
from jarua.ml.core.neighbours import search_nearest
from jarua.ml.core.pairs import Pairs
from jarua.ml.encoders.base import CHUNK_ROWS, EmbeddingLookup, Encoder, concatenate_chunks
from jarua.ml.encoders.embedding_space import EmbeddingSpace

RANKING_SHORTLIST_SIZE, MUTUAL_SHORTLIST_SIZE = 300, 30
MIN_COSINE_MARGIN, MIN_DISTANCE_MARGIN = 1e-6, 0.05
"""A pair's minimum margin over its competitors: in cosine, or as a fraction of the mean weighted distance."""


def find_mutual_neighbours(space: EmbeddingSpace, mask: np.ndarray, min_cosine: float) -> Pairs:
    """Return the mutual nearest neighbours in `mask` with a cosine above `min_cosine` (Algorithm 1, lines 6-7)."""
    source, target = space.users.select_indices(mask)
    forward, backward = (
        _search_shortlists(space, source, target, MUTUAL_SHORTLIST_SIZE),
        _search_shortlists(space, target, source, MUTUAL_SHORTLIST_SIZE),
    )
    pairs = Pairs.union(forward, Pairs(*backward[::-1]))
    cosines = np.nan_to_num(space.compute_cosines(pairs), nan=-1)
    # A cosine has no value to impute for a missing component, so multiple components are ranked by distance. Attribute
    # blocks are also non-negative, which puts nearly every pair above `min_cosine`; hence the larger margin.
    similarities, min_margin = (
        (-space.compute_distances(pairs), MIN_DISTANCE_MARGIN) if space.components[1:] else (cosines, MIN_COSINE_MARGIN)
    )
    # Users with equal inputs have equal embeddings. Without a margin, their order would break the tie.
    lacks_margin = np.any(
        [compute_margins(similarities, end_users, space.users.stop) <= min_margin for end_users in pairs], axis=0
    )
    return pairs.take(~lacks_margin & (cosines > min_cosine))


def find_top_k_pairs(space: EmbeddingSpace, mask: np.ndarray, k: int) -> Pairs:
    """Return the `k` nearest targets by distance of each source in `mask`, from an inner-product shortlist."""
    source, target = space.users.select_indices(mask)
    pairs = Pairs.union(_search_shortlists(space, source, target, RANKING_SHORTLIST_SIZE))
    return pairs.take(rank_within_groups(-space.compute_distances(pairs), pairs.source) < k)


def _search_shortlists(space: EmbeddingSpace, query_indices: np.ndarray, key_indices: np.ndarray, k: int) -> Pairs:
    """Return (query, key) pairs of each query's top `k` keys by inner product of `space.search_vectors`."""
    neighbours = key_indices[
        search_nearest(space.search_vectors[query_indices], space.search_vectors[key_indices], k)[0]
    ]
    return Pairs(np.repeat(query_indices, neighbours.shape[1]), neighbours.ravel())


def reduce_embeddings(encoder: Encoder, lookup: EmbeddingLookup, width: int) -> Tensor:
    """Project the embeddings onto `width` principal components and L2-normalize, to cut storage and search cost.

    With `encoder.fan_out` set, the principal components are estimated from an evenly spaced sample of users.
    """
    users = torch.arange(encoder.user_count, device=encoder.device)
    chunk_rows = CHUNK_ROWS if encoder.fan_out else len(users)
    sample = F.normalize(lookup(users[:: -(-len(users) // chunk_rows)]))
    centre = sample.mean(0)
    sample -= centre
    # With few users or always-zero features, many eigenvalues are zero, and the solver can fail in float32.
    directions = torch.linalg.eigh((sample.T @ sample).double()).eigenvectors[:, -width:].float()
    del sample
    return concatenate_chunks(
        lambda rows: F.normalize(F.normalize(lookup(users[rows])).sub_(centre) @ directions), len(users), chunk_rows
    )
