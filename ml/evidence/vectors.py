"""Attributes that are vectors, such as embeddings that came with the crawl."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import scipy.sparse as sp

from jarua.ml.core.vectors import has_vector, normalize_rows
from jarua.ml.evidence.comparison import Comparison, Material, Part, closeness, equality, inner_product
from jarua.schemas.results import Feature


def parts(material: Material) -> list[Part]:
    return [partial(_of_attribute, material.friends, *named) for named in material.networks.vectors.items()]


def _of_attribute(friends: sp.csr_array, name: str, vectors: np.ndarray) -> Iterator[Comparison]:
    if not (present := has_vector(vectors)).any():
        return
    centred = np.where(present[:, None], vectors - vectors[present].mean(0), 0).astype(np.float32)
    spread, axes = np.linalg.eigh(centred.T.astype(np.float64) @ centred)
    white = normalize_rows(centred @ (axes / np.sqrt(spread.clip(0) + 0.01 * spread.mean() + 1e-12)).astype(np.float32))
    yield inner_product(Feature(name, "cosine"), normalize_rows(centred), own=True)
    yield inner_product(Feature(name, "whitened cosine"), white, own=True)
    yield inner_product(Feature(name, "friends' cosine"), normalize_rows(friends @ white))
    lengths = np.linalg.norm(centred, axis=1)
    yield closeness(Feature(name, "like length"), present, np.log(lengths + 1e-9))
    yield Comparison(
        Feature(name, "length", False), present, lambda p: np.minimum(lengths[p.source], lengths[p.target])
    )
    codes = np.unique(centred.view(f"V{centred.shape[1] * 4}").ravel(), return_inverse=True)[1]
    yield from equality(name, np.where(present, codes, -1))
