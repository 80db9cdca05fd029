"""Loads YAML with scalars as strings, so that each setting's pydantic type does the conversion."""

from typing import Any

import yaml

_NULL_TAG, _MERGE_TAG = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"


class _StringScalarLoader(yaml.SafeLoader):
    """Resolves only nulls and merge keys. `SafeLoader` reads 0000000 as 0, NO as false and 1900-01-01 as a date."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first_character: [(tag, pattern) for tag, pattern in resolvers if tag in (_NULL_TAG, _MERGE_TAG)]
        for first_character, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
        if first_character != "N"  # NULL is a placeholder in many files, and only lowercase null unsets a key
    }

    def construct_sequence(self, node: yaml.SequenceNode, deep: bool = False) -> list[Any]:
        """Construct a list in which `null` is a string, since a list item cannot be unset."""
        return [item.value if item.tag == _NULL_TAG else self.construct_object(item, deep) for item in node.value]

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """Raise `KeyError` for a duplicate key. `SafeLoader` would silently drop a table or a setting."""
        keys = [key.value for key, _ in node.value]
        if duplicate_key := next((name for name in keys if keys.count(name) > 1), None):
            raise KeyError(duplicate_key)
        return super().construct_mapping(node, deep)


def load_yaml(text: str | bytes) -> Any:
    """Parse `text` with scalars as strings. Raises `KeyError` for a duplicate key in a mapping."""
    return yaml.load(text, _StringScalarLoader)
