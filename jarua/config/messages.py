"""Formats pydantic validation errors of a job as user-facing messages."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any, get_args, get_origin

from pydantic import BaseModel

from jarua.config.inputs import Inputs
from jarua.config.job_tree import NETWORK_TABLES
from jarua.config.settings import Settings
from jarua.schemas.tables import PAIR_ENDS

_NETWORK_OPTION_KEYS = ("format", "encoding", "exact_ids", "directed")


def format_validation_error(detail: Any) -> str:
    """Return a message for `detail`, an item of `ValidationError.errors()`. An unknown key gets a suggestion."""
    name = ".".join(str(part) for part in detail["loc"] if not isinstance(part, int))
    if detail["type"] == "missing":
        return f"{name} is missing. Add it; `jarua init` writes a complete job file."
    if detail["type"] != "extra_forbidden":
        value_text = re.sub(r"^'(-?[\d.]+)'$", r"\1", repr(detail["input"]))
        value_clause = "" if isinstance(detail["input"], dict | list) else f" is {value_text}"
        return f"{name}{value_clause}: {detail['msg'].removeprefix('Value error, ')}.".removeprefix(": ")
    valid_keys = [
        *_iterate_setting_keys(Inputs),
        *_iterate_setting_keys(Settings),
        "preset",
        *(f"{network_name}.{option}" for network_name in PAIR_ENDS for option in _NETWORK_OPTION_KEYS),
    ]
    valid_keys += [f"{network_name}.{role}.format" for network_name in PAIR_ENDS for role in NETWORK_TABLES]
    parent, _, leaf = name.rpartition(".")
    if detail["loc"][0] == "networks":
        network_prefix = f"networks.{detail['loc'][1]}."
        valid_keys += [network_prefix + key.removeprefix("source.") for key in valid_keys if key.startswith("source.")]
    sibling_keys = {key.rpartition(".")[2]: key for key in valid_keys if key.rpartition(".")[0] == parent}
    keys_by_leaf = {key.rpartition(".")[2]: key for key in sorted(valid_keys, key=lambda key: -key.count("."))}
    for candidates, cutoff in (sibling_keys, 0.7), (keys_by_leaf, 0.8), (sibling_keys, 0.5):
        if close_matches := get_close_matches(leaf, candidates, n=1, cutoff=cutoff):
            return f'there is no setting "{name}". Did you mean "{candidates[close_matches[0]]}"?'
    return f'there is no setting "{name}". Remove it, or choose from: {", ".join(sibling_keys or keys_by_leaf)}.'


def _iterate_setting_keys(annotation: Any, prefix: str = "") -> Iterator[str]:
    """Yield the dotted key, after `prefix`, of every field of the pydantic models nested in `annotation`."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            yield prefix + name
            yield from _iterate_setting_keys(field.annotation, f"{prefix}{name}.")
    for argument in get_args(annotation) if get_origin(annotation) is not dict or prefix != "networks." else ():
        yield from _iterate_setting_keys(argument, prefix)
