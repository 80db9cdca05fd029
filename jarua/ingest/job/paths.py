"""Resolves the relative paths and function references in a job tree."""

import os
from typing import Any

from jarua.config import udf
from jarua.config.inputs import as_list
from jarua.config.job_tree import JobTree, iterate_table_entries
from jarua.storage.location import Location


def resolve_paths(tree: JobTree, base_directory: Location) -> JobTree:
    """Normalize each table in `tree` to a list of mappings, with paths resolved against `base_directory`.

    Also resolves the function references of custom comparisons. Modifies `tree` in place, and returns it.
    """

    def make_absolute(path: Any) -> Any:
        """Return `path` as an absolute path or URI. A value of any other type is left for validation to reject."""
        if not isinstance(path, str | int | os.PathLike) or isinstance(path, bool):
            return path
        text = os.fspath(path) if isinstance(path, os.PathLike) else str(path)
        return str(
            Location.from_path(text if "://" in text or text.startswith(("/", "~")) else f"{base_directory}/{text}")
        )

    for comparison in comparisons.values() if isinstance(comparisons := tree.get("comparisons"), dict) else ():
        if isinstance(comparison, dict):
            comparison |= {
                key: _resolve_function_reference(comparison[key], base_directory)
                for key in ("function", "keys")
                if key in comparison
            }
    for container, key in iterate_table_entries(tree):
        container[key] = [
            dict(table) if isinstance(table, dict) else {"path": table} for table in as_list(container[key])
        ]
        for table in container[key]:
            if "path" in table:
                table["path"] = [make_absolute(path) for path in as_list(table["path"])]
    return tree


def _resolve_function_reference(function: Any, base_directory: Location) -> Any:
    """Return a loadable reference for `function`, a callable or a `module:function` string.

    A callable is registered. A module in `base_directory` is referenced by path, as it may not be importable.
    """
    if callable(function):
        return udf.register_function(function)
    module, _, function_name = str(function).rpartition(":")
    file = base_directory / f"{module.removesuffix('.py')}.py"
    return (
        f"{file}:{function_name}"
        if module and not module.startswith("/") and file.is_local and file.exists()
        else function
    )
