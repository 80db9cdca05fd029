"""Merges, overrides and traverses a job tree: the nested dictionaries of a job before validation."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

import yaml

from jarua.config import yaml_loader
from jarua.config.inputs import Network, as_list
from jarua.schemas.tables import PAIR_ENDS

PAIR_TABLES = ("anchors", "rejected", "review")
NETWORK_TABLES = tuple(Network.model_fields)
GLOBAL_OPT_OUT_KEY = ("opt_out",)
"""The key of the opt-out lists that apply to every network, including one that an override adds. It is a tuple so that
it cannot collide with a job's keys."""
JobTree = dict[Any, Any]


def apply_override(tree: JobTree, override: str, errors: list[str]) -> None:
    """Apply `override`, written `dotted.key=value`, to `tree` in place, or append to `errors` if it has no `=`.

    The value is parsed as YAML, or else kept as a string. A scalar parent is replaced by a mapping, and in a list the
    key is set in each mapping. If the old and the new value are both mappings, they are merged.
    """
    key, separator, text = override.partition("=")
    if not separator:
        errors.append(f'--set {override} has no value. Write it as key=value, such as "output.top_k=5".')
        return
    try:
        value = yaml_loader.load_yaml(text)
    except yaml.YAMLError, ValueError, KeyError:
        value = text  # not valid YAML, such as a glob or a single comma
    *parents, leaf = key.strip().split(".")
    containers = [tree]
    for parent in parents:
        for container in containers:
            if not container.get(parent) or not isinstance(container[parent], dict | list):
                container[parent] = {}
        containers = [
            child for container in containers for child in as_list(container[parent]) if isinstance(child, dict)
        ]
    for container in containers:
        both_mappings = isinstance(value, dict) and isinstance(container.get(leaf), dict)
        container[leaf] = merge_trees(container[leaf], value) if both_mappings else value


def merge_trees(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> JobTree:
    """Return the recursive merge of `base` and `overrides`, where `overrides` takes precedence."""
    merged = dict(base)
    for key, value in overrides.items():
        base_value = merged.get(key)
        merged[key] = (
            merge_trees(base_value if isinstance(base_value, dict) else {}, value)
            if isinstance(value, Mapping)
            else value
        )
    return merged


def list_network_entries(tree: JobTree) -> list[tuple[JobTree, str]]:
    """Return a (container, key) pair for each network in `tree`, where `container[key]` is the network."""
    networks = tree["networks"] if isinstance(tree.get("networks"), dict) else {}
    return [
        *((tree, network_name) for network_name in PAIR_ENDS if network_name in tree),
        *((networks, name) for name in networks),
    ]


def iterate_table_entries(tree: JobTree) -> Iterator[tuple[JobTree, Any]]:
    """Return (container, key) for each table key in `tree`. `container[key]` is a table or a list of tables.

    First expands the network and `opt_out` shorthands in place, which sets `GLOBAL_OPT_OUT_KEY` for a shared list.
    """
    for container, network_name in list_network_entries(tree):
        if isinstance(network := container[network_name], str | os.PathLike):
            container[network_name] = {"profiles": network}
    if (opt_out := tree.get("opt_out")) is not None and (not isinstance(opt_out, dict) or "path" in opt_out):
        tree["opt_out"], tree[GLOBAL_OPT_OUT_KEY] = (
            {network_name: opt_out for _, network_name in list_network_entries(tree)},
            opt_out,
        )
    groups = [(tree, (*PAIR_TABLES, GLOBAL_OPT_OUT_KEY)), (tree.get("opt_out"), [*(tree.get("opt_out") or ())])]
    groups += [(container[network_name], NETWORK_TABLES) for container, network_name in list_network_entries(tree)]
    return ((group, key) for group, keys in groups if isinstance(group, dict) for key in keys if key in group)
