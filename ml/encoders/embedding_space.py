"""The embeddings of all users, with the distances and similarities that the papers' methods rank pairs by."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from jarua.ml.core.pairs import IndexRanges, Pairs
from jarua.ml.encoders.base import Encoder
from jarua.ml.encoders.component_weights import ComponentWeights

MEAN_DISTANCE_SAMPLE_SIZE = 2000
MAX_VALIDATION_PAIRS, MAX_VALIDATION_TARGETS = 500, 5000


class EmbeddingSpace:
    """User embeddings, compared per component and combined by `component_weights`."""

    def __init__(self, encoder: Encoder, embeddings: Tensor, users: IndexRanges) -> None:
        """`embeddings` is [users, D]. `component_weights` is uniform until it is assigned or fitted."""
        self.encoder, self.embeddings, self.users, self.components = encoder, embeddings, users, encoder.components
        self.component_weights = ComponentWeights.create_uniform(len(self.components))
        all_users = torch.ones(len(embeddings), dtype=torch.bool, device=embeddings.device)
        self.has_component = torch.stack(
            [all_users if component.has_input is None else component.has_input for component in self.components], 1
        )
        self.mean_distances = embeddings.new_ones(len(self.components))
        """Each component's mean distance between users that have it. A single component keeps the paper's scale."""
        for index in range(len(self.components)) if self.components[1:] else ():
            users_with_input, rng = (
                users.select_indices(self.has_component[:, index].cpu().numpy()),
                np.random.default_rng(0),
            )
            if all(map(len, users_with_input)):
                random_pairs = Pairs(*(rng.choice(indices, MEAN_DISTANCE_SAMPLE_SIZE) for indices in users_with_input))
                self.mean_distances[index] = (
                    self._compare_components(encoder.compute_distance, random_pairs)[:, index].mean().clamp(min=1e-6)
                )

    def compute_distances(self, pairs: Pairs) -> np.ndarray:
        """Return each pair's distance: the weighted sum of the encoder's mean-scaled distance per component."""
        return (
            self.component_weights.combine_distances(
                self._compare_components(self.encoder.compute_distance, pairs) / self.mean_distances
            )
            .cpu()
            .numpy()
        )

    def compute_cosines(self, pairs: Pairs) -> np.ndarray:
        """Return each pair's cosine similarity: the weighted mean over the components that both users have."""
        cosines, weights = (
            self._compare_components(F.cosine_similarity, pairs),
            self.embeddings.new_tensor(self.component_weights.weights),
        )
        return ((cosines * weights).nansum(1) / (cosines.isfinite() * weights).sum(1)).cpu().numpy()

    def evaluate_held_out(self, held_out: Pairs, refit: bool) -> float:
        """Return the mean reciprocal rank of `held_out`, with ties ranked last, or 0 if it is empty.

        If `refit` is true, fit `component_weights` on `held_out` first.
        """
        if not held_out.size:
            return 0.0
        (queries, true_targets), targets = held_out.take(slice(MAX_VALIDATION_PAIRS)), self.users.target
        candidates = np.union1d(
            true_targets, np.arange(targets.start, targets.stop, -(-len(targets) // MAX_VALIDATION_TARGETS))
        )
        pairs = Pairs(np.repeat(queries, len(candidates)), np.tile(candidates, len(queries)))
        component_distances = (
            self._compare_components(self.encoder.compute_distance, pairs) / self.mean_distances
        ).view(len(queries), len(candidates), -1)
        match_indices = torch.tensor(np.searchsorted(candidates, true_targets), device=self.embeddings.device)
        if refit:
            self.component_weights = ComponentWeights.fit(component_distances, match_indices)
        distances = self.component_weights.combine_distances(component_distances)
        return float((1 / (distances <= distances.gather(1, match_indices[:, None])).sum(1)).mean())

    @cached_property
    def search_vectors(self) -> Tensor:
        """Vectors whose inner product is high where the distance is low. Cached: set `component_weights` first."""
        directions = torch.empty_like(self.embeddings)
        for component, has_input, weight in zip(
            self.components, self.has_component.T, self.component_weights.weights, strict=True
        ):
            block = self.embeddings[:, component.columns]
            centre = has_input.float() @ block / has_input.sum().clamp(min=1)
            directions[:, component.columns] = F.normalize(block - centre).mul_(has_input[:, None] * weight**0.5)
        return directions

    def compute_weighted_embeddings(self) -> np.ndarray:
        """Return the embeddings with each component scaled by its weight divided by its mean distance."""
        embeddings = self.embeddings.float().cpu().numpy().copy()
        for component, weight, mean_distance in zip(
            self.components, self.component_weights.weights, self.mean_distances.tolist(), strict=True
        ):
            embeddings[:, component.columns] *= weight / mean_distance
        return embeddings

    def _compare_components(self, compare: Callable[[Tensor, Tensor], Tensor], pairs: Pairs) -> Tensor:
        """Apply `compare` per component. Return [pairs, components], with NaN where either user lacks the component."""
        source, target = (torch.tensor(indices, dtype=torch.int64, device=self.embeddings.device) for indices in pairs)
        chunk_size, results = 2**16 if self.embeddings.is_cuda else 512, []
        for ends in zip(source.split(chunk_size), target.split(chunk_size), strict=True):
            left, right = (self.embeddings.index_select(0, users) for users in ends)
            results.append(torch.stack([compare(left[:, c.columns], right[:, c.columns]) for c in self.components], 1))
        return torch.cat(results).where(self.has_component[source] & self.has_component[target], torch.nan)
