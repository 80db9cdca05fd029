"""The user's own comparisons: a function of two lists of an attribute's values."""

import traceback
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from jarua.errors import Refusal
from jarua.ml.core import tfidf
from jarua.ml.core.dataset import CustomComparison
from jarua.ml.core.pairs import Pairs
from jarua.ml.evidence.comparison import Comparison, Material, Part, inner_product
from jarua.schemas.results import Feature

BATCH = 50_000


def parts(material: Material) -> list[Part]:
    return [partial(_comparisons, own) for own in material.networks.custom_comparisons]


def _comparisons(own: CustomComparison) -> Iterator[Comparison]:
    present = np.asarray(own.values.is_valid())
    yield Comparison(Feature(own.attribute, own.name), present, partial(_compared, own))
    if own.keys:
        listed = (value if value is None else _called(own, _keys_of, own, value) for value in own.values.to_pylist())
        counts = tfidf.count_tokens(pa.array(listed, pa.list_(pa.string())))
        yield inner_product(
            Feature(own.attribute, f"{own.name}: keys in common"), tfidf.compute_tfidf(counts), own=True
        )


def _keys_of(own: CustomComparison, value: Any) -> list[str]:
    assert own.keys
    keys = own.keys(value)
    return [] if keys is None else [keys] if isinstance(keys, str) else list(map(str, keys))


def _compared(own: CustomComparison, pairs: Pairs) -> np.ndarray:
    result = np.empty(pairs.size, np.float32)
    for rows in (slice(start, start + BATCH) for start in range(0, pairs.size, BATCH)):
        source, target = (own.values.take(side[rows]).to_pylist() for side in pairs)
        numbers = _called(own, lambda *values: np.array(list(own.function(*values)), np.float32), source, target)
        if numbers.shape != (len(source),):
            raise Refusal(
                f'comparisons: "{own.name}" gave {numbers.size:,} numbers for {len(source):,} pairs. '
                "Return one for each."
            )
        result[rows] = np.where(np.isfinite(numbers), numbers, np.nan)
    return result


def _called(own: CustomComparison, function: Any, *arguments: Any) -> Any:
    """An error is told by its kind and place. Its message might quote a profile."""
    try:
        return function(*arguments)
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        where = "" if place.filename == __file__ else f" at {place.filename}, line {place.lineno}"
        raise Refusal(
            f'comparisons: "{own.name}" failed with {type(error).__name__}{where}. It takes two lists of values of '
            f'"{own.attribute}", and returns a number for each pair.'
        ) from None
