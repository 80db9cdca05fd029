"""Names, handles, addresses, dates and places: what their kind adds to comparing them as text."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jarua.ml.core import tfidf
from jarua.ml.core.dataset import Dataset, TextColumn, TypedField
from jarua.ml.core.pairs import Pairs
from jarua.ml.evidence import names
from jarua.ml.evidence.comparison import Comparison, Material, Part, inner_product
from jarua.normalization.geocoding import COORDINATES_PATTERN
from jarua.schemas.results import CROSS_COLUMN_GROUP, Feature
from jarua.schemas.types import FieldType

EARTH_KM = 6371
CELLS_PER_DEGREE = 2
TIME_OF_DAY = r"[t ](?:\d?[1-9]:|[1-9]0:|\d\d:(?:\d[1-9]|[1-9]0))"
"""Any but midnight."""
IDENTITY = Feature(CROSS_COLUMN_GROUP, "spelling of names, handles and addresses together")


def respelt(networks: Dataset) -> Dataset:
    """With each field's text in the one spelling of its kind. A value that is not of the kind stays as it is."""
    texts = dict(networks.texts)
    for name, (kind, keys) in networks.fields.items():
        latin, words = texts[name]
        if kind == "name":
            texts[name] = TextColumn(names.best_readings(latin, _filled(keys)), words)
        elif kind == "handle":
            texts[name] = TextColumn(pc.utf8_ltrim(latin, "@"), words)
        elif kind == "place":  # coordinates are no text
            is_text = pc.invert(pc.match_substring_regex(latin, COORDINATES_PATTERN))
            texts[name] = TextColumn(*(pc.if_else(is_text, form, None) for form in (latin, words)))
        else:
            spelt = _filled(pc.coalesce(keys, latin))
            if kind == "date":  # a moment tells more than its day does
                spelt = pc.if_else(pc.match_substring_regex(latin, TIME_OF_DAY), latin, spelt)
            texts[name] = TextColumn(spelt, pc.split_pattern_regex(spelt, " " if kind == "date" else r"[^\pL\pN]+"))
    return replace(networks, texts=texts)


def _filled(text: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(text, ""), None, text)


def parts(material: Material) -> Iterator[Part]:
    texts = material.networks.texts
    fields = {name: field for name, field in material.networks.fields.items() if name in texts}
    for name, field in fields.items():
        if field.field_type in _BY_KIND:
            yield partial(_BY_KIND[field.field_type], name, field, texts[name].latin)
    own_words = [texts[name].latin for name, field in fields.items() if field.field_type in ("name", "handle", "email")]
    if len(own_words) > 1 and material.networks.uses_feature(IDENTITY, not material.effort.lean):
        yield partial(_identity, own_words)


def _name(name: str, field: TypedField, latin: pa.Array) -> Iterator[Comparison]:
    return names.comparisons(name, latin)


def _handle(name: str, field: TypedField, latin: pa.Array) -> Iterator[Comparison]:
    """Also a mailbox. People keep the letters, or the number, from one site to the next."""
    own = pc.replace_substring_regex(latin, "@.*", "")
    for label, others in ("letters", "[^a-z]+"), ("digits", "[^0-9]+"):
        codes = tfidf.encode_texts(pc.replace_substring_regex(own, others, ""))
        yield inner_product(Feature(name, f"the same {label}"), tfidf.build_exact_match_matrix(codes))


def _identity(columns: list[pa.Array]) -> Iterator[Comparison]:
    """A handle is often made of its owner's name, and a mailbox of a handle."""
    own = [tfidf.normalize_alphanumeric(pc.replace_substring_regex(latin, "@.*", "")) for latin in columns]
    yield inner_product(IDENTITY, tfidf.compute_tfidf(tfidf.count_char_ngrams_across_columns(own)))


def _date(name: str, field: TypedField, latin: pa.Array) -> Iterator[Comparison]:
    """[users, 2] of days: a date that could be read either way has both."""
    keys = _filled(field.keys)
    readings = (pc.utf8_slice_codeunits(keys, *ends) for ends in ((0, 10), (-10, None)))
    days = np.column_stack([text.cast(pa.date32()).cast(pa.int32()).fill_null(0) for text in readings])

    def apart(pairs: Pairs) -> np.ndarray:
        return np.abs(days[pairs.source][:, :, None] - days[pairs.target][:, None]).min((1, 2))

    present = np.asarray(keys.is_valid())
    yield Comparison(Feature(name, "closeness in days"), present, lambda pairs: -np.log1p(apart(pairs)))
    yield Comparison(
        Feature(name, "days from the source's to the target's", False),
        present,
        lambda pairs: days[pairs.target, 0] - days[pairs.source, 0],
    )


def _place(name: str, field: TypedField, latin: pa.Array) -> Iterator[Comparison]:
    present = np.asarray(field.keys.is_valid())
    numbers = pc.list_flatten(pc.split_pattern(field.keys.fill_null("0 0"), " ")).cast(pa.float64()).to_numpy()
    lat, lon = np.radians(numbers.reshape(-1, 2).T)
    points = (EARTH_KM * np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])).astype(
        np.float32
    )
    _, cell, holders = np.unique(
        np.rint(np.degrees(lat) * CELLS_PER_DEGREE) + 1j * np.rint(np.degrees(lon) * CELLS_PER_DEGREE),
        return_inverse=True,
        return_counts=True,
    )
    nearby = holders[cell]

    def closeness(pairs: Pairs) -> np.ndarray:
        return -np.log1p(np.linalg.norm(points[pairs.source] - points[pairs.target], axis=1))

    yield Comparison(Feature(name, "closeness in kilometres"), present, closeness)
    yield Comparison(
        Feature(name, "users who live nearby", False), present, lambda p: nearby[p.source] + nearby[p.target]
    )


_BY_KIND: dict[FieldType, Callable[[str, TypedField, pa.Array], Iterator[Comparison]]] = {
    "name": _name,
    "handle": _handle,
    "email": _handle,
    "date": _date,
    "place": _place,
}
