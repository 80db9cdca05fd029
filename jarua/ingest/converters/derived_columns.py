"""Detect attributes that span two columns: a first and a last name, or a latitude and a longitude."""

import re
from collections.abc import Collection

from jarua.config.inputs import LATITUDE_COLUMNS, LONGITUDE_COLUMNS

NAME_ATTRIBUTE, COORDINATES_ATTRIBUTE = "name", "coordinates"
_COMPONENT_COLUMNS = {
    NAME_ATTRIBUTE: (
        ("first_name", "firstname", "given_name", "forename"),
        ("last_name", "lastname", "family_name", "surname"),
    ),
    COORDINATES_ATTRIBUTE: (LATITUDE_COLUMNS, LONGITUDE_COLUMNS),
}


def find_derived_columns(attributes: Collection[str]) -> dict[str, tuple[str, str]]:
    """Return the two component columns of each derived attribute that has exactly one such pair in `attributes`.

    The components may have a prefix, as `geo.lat` and `geo.lon` do, but it must be the same for both.
    """
    derived: dict[str, tuple[str, str]] = {}
    for derived_name, (first_suffixes, second_suffixes) in _COMPONENT_COLUMNS.items():
        matches = (re.fullmatch(rf"(.*[._]|)(?:{'|'.join(first_suffixes)})", name) for name in sorted(attributes))
        pairs = [
            (match[0], match[1] + suffix)
            for match in matches
            if match
            for suffix in second_suffixes
            if match[1] + suffix in attributes
        ]
        derived |= {derived_name: pairs[0]} if len(pairs) == 1 else {}
    return derived
