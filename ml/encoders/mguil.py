"""The MGUIL encoder: attention over a user's meta-paths, then over the user's neighbours."""

import scipy.sparse as sp
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from jarua.config.settings import MguilSettings
from jarua.ml.encoders.attention import AttentionGraph, add_self_loops
from jarua.ml.encoders.base import Encoder, Layer


class AttentionHeads(nn.Module):
    """A learned matrix and an attention vector for each head of one layer."""

    def __init__(self, input_width: int, output_width: int, head_count: int) -> None:
        super().__init__()
        self.weight_matrices = nn.Parameter(torch.empty(head_count, input_width, output_width))
        self.attention_vectors = nn.Parameter(torch.empty(head_count, 2, output_width))
        for weights in (*self.weight_matrices, *self.attention_vectors):
            nn.init.xavier_uniform_(weights)


class Mguil(Encoder):
    """The concatenation of the meta-path fusion vector and the global fusion vector. C columns, R rows, K heads."""

    def __init__(
        self,
        initial_vectors: Tensor,
        paths: sp.csr_array,
        relations: sp.csr_array,
        settings: MguilSettings,
        device: torch.device,
    ) -> None:
        """`initial_vectors` is [users + nodes, F]; `paths` is [users, users + nodes]."""
        width = settings.path_dimensions + settings.dimensions
        super().__init__(
            [add_self_loops(paths), add_self_loops(relations)], paths.shape[0], width, settings.heads, device
        )
        self.input_features, self.settings = initial_vectors.to(device), settings
        self.path_attention = AttentionHeads(initial_vectors.shape[1], settings.path_dimensions, settings.heads)
        self.neighbour_attention = AttentionHeads(settings.path_dimensions, settings.dimensions, 1)
        self.to(device)

    def get_input_features(self) -> Tensor:
        return self.input_features

    def build_layer(self, layer_index: int, features: Tensor) -> Layer:
        """Return graph attention averaged over heads. Outputs have unit norm, or scaling would satisfy any margin."""
        heads = self.neighbour_attention if layer_index else self.path_attention
        scores = (heads.attention_vectors @ heads.weight_matrices.mT) @ features.T  # [K, 2, C]

        def apply_attention(graph: AttentionGraph) -> Tensor:
            # A head's projection is linear, so it is applied after the sum, to only the R rows.
            sums = [
                graph.aggregate_features(graph.compute_attention(row_scores, column_scores), features)
                for row_scores, column_scores in scores
            ]
            fused = F.elu(
                self.apply_with_autocast(torch.matmul, torch.cat(sums, dim=1), heads.weight_matrices.flatten(0, 1))
                / len(sums)
            )
            return F.normalize(fused)

        return apply_attention

    def compute_distance(self, left: Tensor, right: Tensor) -> Tensor:
        """Return w times the first layer's Chebyshev distance plus 1 - w times the second's, for w = `path_weight`."""
        widths, weight = [self.settings.path_dimensions, self.settings.dimensions], self.settings.path_weight
        first, second = (left - right).abs().split(widths, dim=-1)
        return weight * first.amax(-1) + (1 - weight) * second.amax(-1)
