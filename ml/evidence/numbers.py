"""Attributes that are numbers."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from jarua.ml.core.tfidf import encode_numbers
from jarua.ml.evidence.comparison import Comparison, Material, Part, closeness, equality
from jarua.schemas.results import Feature


def parts(material: Material) -> list[Part]:
    return [partial(_of_attribute, *named) for named in material.networks.numbers.items()]


def _of_attribute(name: str, numbers: np.ndarray) -> Iterator[Comparison]:
    yield closeness(Feature(name, "closeness"), ~np.isnan(numbers), numbers)
    yield from equality(name, encode_numbers(numbers))
