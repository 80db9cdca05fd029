"""Matches attributes that only one network has to the probable equivalents in the other networks."""

import re
from collections.abc import Collection, Iterator, Mapping
from difflib import SequenceMatcher
from itertools import combinations

from jarua.ingest.diagnostics import format_truncated_list
from jarua.schemas.tables import NetworkName
from jarua.schemas.types import FieldType

CANONICAL_NAME_PATTERNS = {
    "name": r"(full|display|real)_?name|姓名|昵称",
    "username": r"user_?name|screen_?name|login|handle",
    "bio": r"description|about(_me)?|biography|note|summary|signature|简介",
    "location": r"city|place|所在地",
    "url": r"website|homepage|blog",
    "affiliation": r"company|organi[sz]ation|employer",
    "email": r"e_?mail(_address)?|mail|邮箱",
    "phone": r"(tele)?phone(_number)?|mobile|电话",
    "birthday": r"birth_?(day|date)|date_of_birth|dob|born|生日",
}
MIN_NAME_SIMILARITY = 0.7

type AttributesByNetwork = Mapping[NetworkName, Collection[str]]


def canonicalize_column_name(column: str) -> str:
    """Return the canonical attribute name of `column`, such as `bio` for `about_me`, or else `column` itself."""
    return next((name for name, pattern in CANONICAL_NAME_PATTERNS.items() if re.fullmatch(pattern, column)), column)


def match_derived_columns(
    unpaired: AttributesByNetwork,
    attributes: AttributesByNetwork,
    derived_names: Collection[str],
    field_types: Mapping[str, FieldType],
) -> dict[NetworkName, dict[str, str]]:
    """Return, for each network, the new names of its `unpaired` attributes that are in `derived_names`.

    Those attributes were derived from two columns. Each is renamed if exactly one attribute of its field type is in the
    `attributes` of other networks and not of its network.
    """
    renames: dict[NetworkName, dict[str, str]] = {network: {} for network in unpaired}
    for network, names in unpaired.items():
        other_names = {
            name for other_network in attributes.keys() - {network} for name in attributes[other_network]
        } - set(attributes[network])
        for name in sorted(set(derived_names) & set(names) & field_types.keys()):
            if (
                len(
                    candidates := [
                        candidate for candidate in other_names if field_types.get(candidate) == field_types[name]
                    ]
                )
                == 1
            ):
                renames[network][name] = candidates[0]
    return renames


def format_unpaired_warnings(
    unpaired: AttributesByNetwork, field_types: Mapping[str, FieldType], prefix: str = ""
) -> Iterator[str]:
    """Yield a warning that suggests `rename` for each similar pair of `unpaired` attributes, then list the rest.

    `prefix` precedes a network's name in the job's keys, such as `networks.`.
    """

    def compute_similarity(name_a: str, name_b: str) -> float:
        """Return 2 for equal canonical names, or else the string similarity, plus 1 for equal field types."""
        if canonicalize_column_name(name_a) == canonicalize_column_name(name_b):
            return 2
        is_same_type = name_a in field_types and field_types[name_a] == field_types.get(name_b)
        return is_same_type + SequenceMatcher(None, name_a, name_b).ratio()

    remaining = {network: sorted(names) for network, names in unpaired.items()}
    attributes = [(network, name) for network, names in remaining.items() for name in names[: 200 // len(remaining)]]
    pairs = sorted(
        (-compute_similarity(first[1], second[1]), first, second)
        for first, second in combinations(attributes, 2)
        if first[0] != second[0]
    )
    for negated_similarity, (network, name_a), (other_network, name_b) in pairs:
        if (
            -negated_similarity >= MIN_NAME_SIMILARITY
            and name_a in remaining[network]
            and name_b in remaining[other_network]
        ):
            remaining[network].remove(name_a)
            remaining[other_network].remove(name_b)
            yield (
                f'Only the {network} has "{name_a}", and only the {other_network} "{name_b}", so they are not compared '
                "with each other. If they are the same attribute, set "
                f"`{prefix}{other_network}.profiles.rename: {{{name_b}: {name_a}}}`."
            )
    for network, names in remaining.items():
        if names:
            yield (
                f"Only the {network} has {format_truncated_list(names)}. "
                "Text is still searched for the other network's values."
            )
