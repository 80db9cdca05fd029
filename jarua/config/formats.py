"""Expands a network's `format` and network-level options into the mapping of each of its tables."""

from collections.abc import Sequence

from jarua.config.builtin import list_builtin_names, load_builtin
from jarua.config.file_types import split_file_name
from jarua.config.inputs import as_list
from jarua.config.job_tree import NETWORK_TABLES, JobTree, merge_trees

_FILE_OPTION_KEYS = (
    *("path", "format", "file_type", "encoding", "separator", "header"),
    *("quoted", "escape", "ragged", "sheet", "records"),
)


def expand_network_tables(network: JobTree, errors: list[str]) -> None:
    """Move `format`, `encoding`, `directed` and `exact_ids` from `network` into its tables, in place.

    Unset `relations` and paths are derived from the profiles' files, whose `type`, `weight` and `directed` columns then
    do not describe relations. A table with a format becomes one table for each of the format's mappings.
    """
    network_options = {key: network.pop(key) for key in ("format", "encoding") if key in network}
    profiles = [network_options | table for table in network.get("profiles", [])]
    if "relations" not in network:
        network["relations"] = [
            _build_embedded_relation_table(table) for table in profiles if _has_embedded_relations(table)
        ]
    for table in network["relations"] if "directed" in network else ():
        table.setdefault("directed", network["directed"])
    network.pop("directed", None)
    for table in (*network["relations"], *network.get("posts", [])) if "exact_ids" in network else ():
        table.setdefault("exact_ids", network["exact_ids"])
    network.pop("exact_ids", None)
    for role in NETWORK_TABLES:
        tables = []
        for declared_table in network.get(role, []):
            table = (
                network_options
                | (_select_keys(profiles[0], _FILE_OPTION_KEYS) if profiles and "path" not in declared_table else {})
                | declared_table
            )
            format_name = table.pop("format", None)
            mappings = as_list(load_builtin("format", format_name, errors).get(role)) if format_name else []
            if "format" in declared_table and format_name in list_builtin_names("format") and not mappings:
                errors.append(f'the format "{format_name}" has no {role}, and would have no effect there. Remove it.')
            tables += [merge_trees(_make_attributes_optional(mapping), table) for mapping in mappings] or [table]
        network[role] = tables
    for table in network["relations"]:
        if not _is_graphml(table) and any(table.get("path") == profile_table.get("path") for profile_table in profiles):
            # In a profiles file, columns with these names describe the user, not the relation.
            table |= {key: table.get(key, []) for key in ("type", "weight", "directed")}


def _has_embedded_relations(profiles: JobTree) -> bool:
    """Return whether the files of the table `profiles` contain relations too, by their format or as GraphML."""
    if name := profiles.get("format"):
        return bool(load_builtin("format", name, []).get("relations_in_profiles"))
    return _is_graphml(profiles)


def _is_graphml(table: JobTree) -> bool:
    """Return whether all paths of `table` are GraphML, by `file_type` or by extension."""
    types = [table.get("file_type") or split_file_name(str(path))[1] for path in table.get("path", [""])]
    return set(types) == {"graphml"}


def _build_embedded_relation_table(profiles: JobTree) -> JobTree:
    """Return a relations table that reads the files of `profiles`.

    GraphML edges refer to nodes by `id`, so they need a lookup if the job maps the user id to another field.
    """
    has_custom_id = "id" in profiles and "format" not in profiles
    endpoints = {"src": {"column": "source", "lookup": "id"}, "dst": {"column": "target", "lookup": "id"}}
    return _select_keys(profiles, _FILE_OPTION_KEYS) | (endpoints if has_custom_id else {})


def _select_keys(table: JobTree, keys: Sequence[str]) -> JobTree:
    return {key: table[key] for key in keys if key in table}


def _make_attributes_optional(mapping: JobTree) -> JobTree:
    """Set `optional` on all attribute columns of a format's `mapping` in place, as exports differ in columns."""
    for name, fallbacks in mapping.get("attributes", {}).items():
        columns = (column if isinstance(column, dict) else {"column": column} for column in as_list(fallbacks))
        mapping["attributes"][name] = [column | {"optional": True} for column in columns]
    return mapping
