"""Neighbour sampling: fan-out limits and uniformity."""

import numpy as np
import torch

from jarua.ml.core.sparse import build_symmetric_matrix
from jarua.ml.encoders.sampling import sample_layers
from tests.networks import generate_network_pair

CPU = torch.device("cpu")


def test_sampled_edges_exist_and_are_limited_by_the_fan_out_of_their_hop():
    torch.manual_seed(0)
    relations, batch = generate_network_pair(0)[0].relations, np.array([700, 3, 40])
    first, *_ = graphs = sample_layers([relations] * 3, batch, [4, 2], CPU)
    users = first.self_columns.numpy()
    assert users[:3].tolist() == batch.tolist()
    assert [graph.shape[1] for graph in graphs] == [1000, first.shape[0], graphs[1].shape[0]]
    for graph in graphs:
        columns = graph.columns.numpy() if graph is first else users[graph.columns]
        for row, user in enumerate(users[: graph.shape[0]]):
            sampled, neighbours = set(columns[graph.rows.numpy() == row]), set(relations[[user]].indices)
            assert sampled <= neighbours
            assert len(sampled) == graph.row_offsets.diff()[row] == min(len(neighbours), 4 if row < 3 else 2)


def test_neighbours_of_a_hub_are_sampled_with_equal_probability():
    torch.manual_seed(0)
    hubs, neighbours = np.repeat(np.arange(7, 2007), 7), np.tile(np.arange(7), 2000)
    (graph,) = sample_layers([build_symmetric_matrix(hubs, neighbours, 2007)], np.arange(7, 2007), [3], CPU)
    np.testing.assert_allclose(graph.columns.bincount() / 2000, np.full(7, 3 / 7), atol=0.04)
