"""Normalize the values of typed fields, such as dates and e-mail addresses, to canonical keys."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial

import pyarrow as pa

from jarua.engine.frames import Frame, sql
from jarua.normalization import FIELD_TYPE_SPECS, dates
from jarua.schemas import tables
from jarua.schemas.tables import NetworkName
from jarua.schemas.types import FieldType


def compute_field_keys(
    values: Frame, field_types: Mapping[str, FieldType], day_first: Mapping[NetworkName, Mapping[str, bool]]
) -> Frame:
    """Return `tables.FIELDS`: the canonical key of each value in `values`, the result of `clean.select_values`.

    Field types without a normalizer, and names in printable ASCII, are skipped. `day_first` is the date order for each
    network and attribute.
    """
    normalizable_attributes = [
        name for name, field_type in field_types.items() if FIELD_TYPE_SPECS[field_type].normalize
    ]
    name_attributes = [name for name, field_type in field_types.items() if field_type == "name"]
    selected_values = sql(t"""
        SELECT user, side, attribute, raw FROM {values}
        WHERE attribute IN {normalizable_attributes}
            AND NOT coalesce(attribute IN {name_attributes} AND regexp_like(raw, {"^[ -~]*$"}), false)
    """)

    def normalize_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            normalize_value = cache(
                lambda network, attribute, raw: get_normalizer(
                    field_types[attribute], day_first[network].get(attribute)
                )(raw)
            )
            keys = map(
                normalize_value, *(batch[name].to_pylist() for name in ("side", "attribute", "raw")), strict=True
            )
            yield pa.record_batch([batch["user"], batch["attribute"], pa.array(keys, pa.string())], tables.FIELDS)

    return selected_values.map_batches(normalize_batches, tables.FIELDS)


def get_normalizer(field_type: FieldType, day_first: bool | None) -> Callable[[str], str | None]:
    """Return the function that maps a raw value of `field_type` to its canonical key, or to None if it is invalid."""
    normalize = (
        partial(dates.normalize_date, day_first=day_first)
        if field_type == "date"
        else FIELD_TYPE_SPECS[field_type].normalize
    )
    assert normalize
    return normalize
