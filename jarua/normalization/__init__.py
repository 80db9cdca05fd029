"""Defines the field types: how each is detected, and the canonical form in which its values are compared.

A field is a text attribute that also has a field type. Importing this package does not import the large libraries that
the normalizers use.
"""

from collections.abc import Callable
from typing import NamedTuple

from jarua.normalization import contact, dates, geocoding, names
from jarua.schemas.types import FieldType


class FieldTypeSpec(NamedTuple):
    """The detection patterns and the normalizer of one field type."""

    column_pattern: str
    """Matches the typical names of a column of this type."""
    value_pattern: str
    """Matches the values of this type."""
    unambiguous_pattern: str | None = None
    """Matches the values that identify this type regardless of the column's name."""
    normalize: Callable[[str], str | None] | None = None
    """Returns a value's canonical form: None if it is invalid for this type, and empty if it adds no information."""


FIELD_TYPE_SPECS: dict[FieldType, FieldTypeSpec] = {
    "handle": FieldTypeSpec(r"(user|screen|nick)_?name|login|handle|nick|acct", r"^\S+$"),
    "name": FieldTypeSpec(
        r"((full|display|real|person)_?)?name|姓名|氏名|이름", names.NAME_PATTERN, None, names.romanise_name
    ),
    "email": FieldTypeSpec(
        r".*e_?mail.*|mail|邮箱", contact.EMAIL_PATTERN, contact.EMAIL_PATTERN, contact.normalize_email
    ),
    "phone": FieldTypeSpec(r".*(phone|mobile).*|tel|cell|电话", contact.PHONE_PATTERN, None, contact.normalize_phone),
    "url": FieldTypeSpec(
        r"(.*_)?(url|link)|(web_?)?site|home_?page|blog",
        contact.URL_PATTERN,
        contact.FULL_URL_PATTERN,
        contact.normalize_urls,
    ),
    "date": FieldTypeSpec(
        r".*(date|birth).*|dob|born|生日", dates.DATE_PATTERN, dates.UNAMBIGUOUS_DATE_PATTERN, dates.normalize_date
    ),
    "place": FieldTypeSpec(
        r"(home_?)?(city|town)|location|place|所在地",
        r"\S",
        geocoding.COORDINATES_PATTERN,
        geocoding.resolve_coordinates,
    ),
}
