"""The encoder base class: a stack of graph layers, run on the full graph, a sampled subgraph or chunks of rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from jarua.ml.encoders.attention import AttentionGraph
from jarua.ml.encoders.sampling import sample_layers

CHUNK_ROWS = 2**15

type Layer = Callable[[AttentionGraph], Tensor]
"""A layer bound to its [C, F] input. Maps a graph on those C columns to the [R, D] output of its rows."""
type EmbeddingLookup = Callable[[Tensor], Tensor]
"""Maps [B] user indices to their [B, D] embeddings."""


class Component(NamedTuple):
    """A range of embedding blocks that is trained with a separate loss term. The default is the full embedding."""

    blocks: slice = slice(None)
    columns: slice = slice(None)
    has_input: Tensor | None = None
    """A [users] mask of the users that have this component's input. None disables masking."""


class Encoder(nn.Module, ABC):
    """Embeds both networks' users in one space."""

    components: Sequence[Component] = (Component(),)
    dropout = 0.0
    """The fraction of embedding features dropped in training."""
    fan_out: Sequence[int] | None = None
    """The maximum neighbours sampled per user at each hop from the batch. None trains on the full graph."""
    mixed_precision = False

    def __init__(
        self, edges: list[sp.csr_array], user_count: int, width: int, head_count: int, device: torch.device
    ) -> None:
        """`edges` has one graph per layer, with one row per user. `width` is the dimension of the full embedding."""
        super().__init__()
        self.edges, self.user_count, self.device = edges, user_count, device
        # A full-graph step stores about 5 floats per feature, and 8 per edge and head.
        self.step_bytes = 4 * (5 * user_count * width + 8 * head_count * sum(layer.nnz for layer in edges))

    @abstractmethod
    def get_input_features(self) -> Tensor:
        """Return the first layer's input."""

    @abstractmethod
    def build_layer(self, layer_index: int, features: Tensor) -> Layer:
        """Precompute the terms of layer `layer_index` that are common to all rows, and bind it to `features`."""

    @abstractmethod
    def compute_distance(self, left: Tensor, right: Tensor) -> Tensor:
        """Map two [..., D] embeddings to the paper's distance between them, [...]."""

    def transform_layer_output(self, layer_index: int, features: Tensor) -> Tensor:
        """Map the output `features` of layer `layer_index` to its embedding block."""
        return features

    def embed_attributes(self, users: Tensor | slice) -> list[Tensor]:
        """Return the embedding blocks of `users` that depend only on their attributes, not on the graph."""
        return []

    def apply_with_autocast(self, function: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
        """Call `function`, in bfloat16 if training in mixed precision. Return float32, which sparse products need."""
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.mixed_precision and self.training):
            return function(*inputs).float()

    def forward(self, batch: Tensor | None = None) -> list[Tensor]:
        """Return the embedding's [users, width] blocks: for all users, or for `batch` on a sampled subgraph."""
        if batch is None:
            return self.embed_attributes(slice(None)) + self._apply_layers(
                lambda layer, layer_index: layer(self._full_graphs[layer_index])
            )
        assert self.fan_out
        graphs = sample_layers(self.edges, batch.cpu().numpy(), self.fan_out, self.device)
        return self.embed_attributes(batch) + self._apply_layers(
            lambda layer, layer_index: layer(graphs[layer_index]), len(batch)
        )

    def embed_batch(self, *groups: Tensor) -> tuple[list[Tensor], Sequence[Tensor]]:
        """Return embedding blocks that cover the users in `groups`, and each group's row indices in the blocks."""
        if not self.fan_out:
            return self(), groups
        batch, rows = torch.cat([group.flatten() for group in groups]).unique(return_inverse=True)
        group_rows = rows.split([group.numel() for group in groups])
        return self(batch), [indices.view_as(group) for indices, group in zip(group_rows, groups, strict=True)]

    def select_rows(self, blocks: list[Tensor], rows: Tensor) -> Tensor:
        """Return the [B, D] concatenation of `blocks` at `rows`."""
        return torch.cat([block.index_select(0, rows) for block in blocks], dim=1)

    @torch.no_grad()
    def build_lookup(self) -> EmbeddingLookup:
        """Return a lookup of exact embeddings, and switch to evaluation mode.

        With `fan_out` set, each layer is computed in chunks, and only the requested rows are concatenated.
        """
        self.eval()
        if not self.fan_out:
            return partial(self.select_rows, self())
        layers = self._apply_layers(self._apply_layer_in_chunks)
        return torch.no_grad()(lambda users: torch.cat([*self.embed_attributes(users), *(x[users] for x in layers)], 1))

    @cached_property
    def _full_graphs(self) -> list[AttentionGraph]:
        """One `AttentionGraph` per layer. Layers with the same edge matrix use the same object."""
        distinct = {id(edges): edges for edges in self.edges}
        graphs = {key: AttentionGraph(edges, self.device) for key, edges in distinct.items()}
        return [graphs[id(edges)] for edges in self.edges]

    def _apply_layers(self, apply_layer: Callable[[Layer, int], Tensor], row_count: int | None = None) -> list[Tensor]:
        """Return each layer's embedding block, or its first `row_count` rows.

        `apply_layer` receives each layer and its index, and calls the layer on a graph.
        """
        blocks, features = [], self.get_input_features()
        for layer_index in range(len(self.edges)):
            features = apply_layer(self.build_layer(layer_index, features), layer_index)
            blocks.append(
                self.transform_layer_output(layer_index, features if row_count is None else features[:row_count])
            )
        return blocks

    def _apply_layer_in_chunks(self, layer: Layer, layer_index: int) -> Tensor:
        """Return the output of `layer` for all users, computed `CHUNK_ROWS` rows at a time."""

        def apply_to_chunk(rows: slice) -> Tensor:
            return layer(AttentionGraph(self.edges[layer_index][rows], self.device, np.arange(rows.start, rows.stop)))

        return concatenate_chunks(apply_to_chunk, self.user_count, CHUNK_ROWS)


def concatenate_chunks(function: Callable[[slice], Tensor], row_count: int, chunk_rows: int) -> Tensor:
    """Apply `function` to slices of `chunk_rows` rows, writing into one preallocated tensor to avoid a second copy."""
    for start in range(0, row_count, chunk_rows):
        chunk = function(slice(start, min(start + chunk_rows, row_count)))
        if not start:
            result = chunk.new_empty(row_count, chunk.shape[1])
        result[start : start + chunk_rows] = chunk
    return result
