"""The JARUA encoder (eq. 8-15)."""

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from jarua.config.settings import JaruaSettings
from jarua.ml.encoders.attention import AttentionGraph, add_self_loops
from jarua.ml.encoders.base import Component, Encoder, Layer


def build_attribute_mlp(input_width: int, width: int) -> nn.Module:
    """Return the MLP f1 or f2 of Sections 4.2.2 and 4.2.3."""
    layers = [nn.Linear(input_width, width), nn.ReLU(), nn.BatchNorm1d(width), nn.Linear(width, width), nn.ReLU()]
    return nn.Sequential(*layers)


class Jarua(Encoder):
    """The concatenation (eq. 14) of attribute embeddings and graph attention without a weight matrix (eq. 8-13).

    C columns, D dimensions, Z heads.
    """

    def __init__(
        self, attributes: list[Tensor], relations: sp.csr_array | None, settings: JaruaSettings, device: torch.device
    ) -> None:
        edges = [] if relations is None else [add_self_loops(relations), *[relations] * settings.layers]
        user_count, width = (edges or attributes)[0].shape[0], settings.dimensions
        super().__init__(edges, user_count, width * (len(attributes) + len(edges)), settings.heads, device)
        self.attributes = [block.to(device) for block in attributes]
        self.mlps = nn.ModuleList(build_attribute_mlp(block.shape[1], width) for block in attributes)
        if edges:
            self.initial_embeddings = nn.Parameter(torch.empty(user_count, width).uniform_(-0.05, 0.05))
            bound = (6 / (width + 1)) ** 0.5
            self.attention_vectors = nn.Parameter(torch.empty(2 * settings.heads, width).uniform_(-bound, bound))
        self.dropout, self.width = settings.dropout, width
        self.to(device)

    def split_into_components(self, input_masks: list[np.ndarray]) -> None:
        """Create one component per attribute block and one for all graph layers.

        `input_masks` has one [users] mask per component, of the users that have its input.
        """
        width, stops = self.width, [*range(1, len(input_masks)), len(self.mlps) + len(self.edges)]
        self.components = [
            Component(slice(start, stop), slice(start * width, stop * width), torch.from_numpy(mask).to(self.device))
            for start, (stop, mask) in enumerate(zip(stops, input_masks, strict=True))
        ]

    def embed_attributes(self, users: Tensor | slice) -> list[Tensor]:
        return [
            self.apply_with_autocast(mlp, block[users].float())
            for mlp, block in zip(self.mlps, self.attributes, strict=True)
        ]

    def get_input_features(self) -> Tensor:
        return self.initial_embeddings if self.edges else torch.empty(0)

    def build_layer(self, layer_index: int, features: Tensor) -> Layer:
        """Return the neighbourhood mean (eq. 8) for layer 0, and multi-head attention (eq. 9-13) for later layers."""
        if not layer_index:
            return lambda graph: graph.aggregate_features(graph.mean_weights, features)  # eq. 8
        row_scores, column_scores = (self.attention_vectors @ features.T).chunk(2)  # [Z, C] each

        def apply_attention(graph: AttentionGraph) -> Tensor:
            # Eq. 12 is linear in the coefficients, so averaging the heads first leaves one sparse product.
            weights = torch.stack(list(map(graph.compute_attention, row_scores, column_scores, strict=True))).mean(0)
            return graph.aggregate_features(weights, features).relu_()

        return apply_attention

    def transform_layer_output(self, layer_index: int, features: Tensor) -> Tensor:
        return features if layer_index else features.relu()

    def compute_distance(self, left: Tensor, right: Tensor) -> Tensor:
        """Return the Manhattan distance (eq. 15)."""
        return (left - right).abs().sum(-1)
