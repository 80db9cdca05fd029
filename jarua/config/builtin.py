"""Loads the built-in presets and formats from the YAML files in `jarua.conf`."""

from importlib.resources import files

import yaml

from jarua.config.job_tree import JobTree
from jarua.errors import format_suggestion


def list_builtin_names(category: str) -> list[str]:
    """Return the sorted built-in names of `category`, which is `preset` or `format`."""
    return sorted(file.name.removesuffix(".yaml") for file in (files("jarua.conf") / f"{category}s").iterdir())


def load_builtin(category: str, name: str, errors: list[str]) -> JobTree:
    """Return the built-in preset or format `name`. If it is unknown, append to `errors` and return `{}`."""
    valid_names = list_builtin_names(category)
    if name not in valid_names:
        errors.append(
            f'there is no {category} "{name}".{format_suggestion(str(name), valid_names)} '
            f"Choose from {', '.join(valid_names)}."
        )
        return {}
    return dict(yaml.safe_load((files("jarua.conf") / f"{category}s" / f"{name}.yaml").read_bytes()))
