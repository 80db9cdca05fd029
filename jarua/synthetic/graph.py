"""Generate the latent social graph, and sample the edges that one network observes."""

import numpy as np
from numpy.random import Generator

CLOSE_GROUP_SIZE = 12
OBSERVED_EDGE_FRACTION = 0.4
"""The approximate fraction of the latent edges drawn between a network's users that it has as relations."""


def generate_latent_graph(rng: Generator, community: np.ndarray, draw_count: int) -> np.ndarray:
    """Return the distinct edges, of shape [2, edges], that result from `draw_count` random draws.

    Each draw joins a person to a member of the same close group, a member of the same community, any person, or a
    person chosen by popularity. `community` is each person's community index, in ascending order.
    """
    person_count = len(community)
    degree_weights = rng.lognormal(0, 0.7, person_count)
    stubs = np.repeat(
        np.arange(person_count, dtype=np.int32), rng.multinomial(draw_count, degree_weights / degree_weights.sum())
    )
    popularity = 1 / (rng.permutation(person_count) + 3)
    edge_type = rng.choice(4, draw_count, p=[0.25, 0.45, 0.15, 0.15]).astype(np.int8)

    def sample_group_members(group: np.ndarray, person_indices: np.ndarray) -> np.ndarray:
        """Sample a member of the `group` of each of `person_indices`, weighted by the members' stub counts."""
        bounds = np.searchsorted(stubs, np.searchsorted(group, np.arange(group[-1] + 2)).astype(np.int32))
        return stubs[rng.integers(bounds[group[person_indices]], bounds[group[person_indices] + 1])]

    neighbours = np.empty_like(stubs)
    for index, group in enumerate(
        [np.arange(person_count) // CLOSE_GROUP_SIZE, community, np.zeros(person_count, dtype=int)]
    ):
        neighbours[edge_type == index] = sample_group_members(group, stubs[edge_type == index])
    neighbours[edge_type == 3] = rng.choice(
        person_count, np.count_nonzero(edge_type == 3), p=popularity / popularity.sum()
    )
    keys = np.sort(
        (np.minimum(stubs, neighbours).astype(np.int64) * person_count + np.maximum(stubs, neighbours))[
            stubs != neighbours
        ]
    )
    return np.array(np.divmod(keys[np.diff(keys, prepend=-1) > 0], person_count), dtype=np.int32)


def sample_observed_edges(
    rng: Generator, latent_edges: np.ndarray, account_indices: np.ndarray, activity: np.ndarray, edge_count: int
) -> np.ndarray:
    """Sample `edge_count` latent edges, as account indices of shape [2, edges], in random order and direction.

    `account_indices` is -1 for a person without an account. An edge's sampling weight is the product of its endpoints'
    `activity`. A very small network may have fewer than `edge_count` edges.
    """
    eligible_edges = latent_edges[:, (account_indices >= 0)[latent_edges].all(axis=0)]
    sampling_keys = (
        rng.exponential(size=eligible_edges.shape[1]) / activity[eligible_edges[0]] / activity[eligible_edges[1]]
    )
    observed = account_indices[eligible_edges[:, rng.permutation(np.argsort(sampling_keys)[:edge_count])]]
    return np.where(rng.random(observed.shape[1]) < 0.5, observed, observed[::-1])
