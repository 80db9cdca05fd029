"""An encoder's embeddings."""

from typing import NamedTuple, Self

import numpy as np

from jarua.ml.core.dot_products import compute_paired_cosine
from jarua.ml.core.pairs import Pairs
from jarua.ml.core.search import RankedPairs
from jarua.ml.evidence.protocol import Alignment, Breadth, Columns
from jarua.schemas.results import ENCODER_GROUP, Feature


class EmbeddingEvidence(NamedTuple):
    rows: np.ndarray
    """Of length one; zeros for a user whom the encoder has not seen."""
    neighbours: RankedPairs

    @classmethod
    def mean(cls, parts: list[Self]) -> Self:
        """Side by side, several encoders' rows give the mean of their cosines. The first one's neighbours serve."""
        if len(parts) == 1:
            return parts[0]
        return cls(np.hstack([part.rows for part in parts]) / len(parts) ** 0.5, parts[0].neighbours)

    def given(self, alignment: Alignment) -> Self:
        return self

    def propose(self, breadth: Breadth) -> list[RankedPairs]:
        return [self.neighbours.keep_top_k(breadth.by_profile)]

    def measure(self, pairs: Pairs) -> Columns:
        return {Feature(ENCODER_GROUP, "cosine"): compute_paired_cosine(self.rows, pairs)}
