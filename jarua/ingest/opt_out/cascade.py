"""Cascades an opt-out to the user's dependent data: the paths named after the user, and the linked typed nodes."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from jarua.config.file_types import split_file_name
from jarua.config.inputs import Inputs, Network, Table
from jarua.errors import Refusal
from jarua.ingest.diagnostics import Diagnostics
from jarua.ingest.ids.aliases import AliasIndex, normalize_ids, to_string_array
from jarua.ingest.opt_out.resolution import OptOutList, resolve_opt_out_list
from jarua.ingest.scan import TableScan
from jarua.storage.location import Location

_POST_TYPE_PATTERN = r"^(post|tweet|status|comment|message|check[-_ ]?in|review|photo)(e?s)?$"


def remove_opted_out_paths(inputs: Inputs) -> Inputs:
    """Return `inputs` without the paths named after opted-out users, because a run records its input paths.

    Raises `Refusal` if the job needs such a path.
    """
    opt_out_list, networks, dropped_paths = resolve_opt_out_list(inputs), dict[str, Network](), set[str]()
    if not opt_out_list.entries:
        return inputs
    unread_files = inputs.unread_files
    for network_name, alias_index in opt_out_list.alias_indexes.items():
        unread_files = [name for name in unread_files if not alias_index.is_opted_out(split_file_name(name)[0])]
        kept_tables: dict[str, list[Table]] = {}
        for role, tables in inputs.networks_by_name[network_name]:
            kept_tables[role] = []
            for table in tables:
                dropped_paths |= (
                    opted_out_paths := {path for path in table.path if _is_opted_out_path(path, table, alias_index)}
                )
                if paths := [path for path in table.path if path not in opted_out_paths]:
                    kept_tables[role].append(table.model_copy(update={"path": paths}))
        networks[network_name] = inputs.networks_by_name[network_name].model_copy(update=kept_tables)
    filtered_inputs = inputs.replace_networks(networks).model_copy(update={"unread_files": unread_files})
    if dropped_paths and not _can_drop_paths(dropped_paths, filtered_inputs, opt_out_list):
        raise _build_required_path_error(min(dropped_paths))
    return filtered_inputs


def _is_opted_out_path(path: str, table: Table, alias_index: AliasIndex) -> bool:
    """Return whether `path` is named after an opted-out user, and has no rows of other users.

    Raises `Refusal` if it is that user's file but does have such rows.
    """
    if not table.uses_file_names():
        return False
    lookups = [name for column in table.list_columns() if column.column.startswith("$") for name in column.lookup]
    is_owner = alias_index.is_opted_out(alias_index.resolve_file_owner(Location(path), lookups))
    if not (is_owner or any(map(alias_index.is_opted_out, path.split("/")))):
        return False
    diagnostics = Diagnostics()
    scan = TableScan(
        "", table.model_copy(update={"path": [path]}), diagnostics, dict.fromkeys(table.id_fields, alias_index)
    )
    if (row_count := sum(scan.map_batches(len))) and is_owner and not Location(path).is_directory():
        raise _build_required_path_error(path)
    return not row_count and (is_owner or not diagnostics.errors)


def _build_required_path_error(path: str) -> Refusal:
    """Return the error for a `path` that is named after an opted-out user but cannot be dropped."""
    return Refusal(
        f"{path} is named after a user who has opted out, and the run would have to record that name. "
        "Use its directory or a glob in the job instead."
    )


def _can_drop_paths(dropped_paths: set[str], filtered_inputs: Inputs, opt_out_list: OptOutList) -> bool:
    """Return whether `filtered_inputs` is complete without `dropped_paths`.

    Every network must still have users, no table may use those paths, and every opted-out key must still resolve.
    """
    has_users = all(
        network.profiles or network.relations or network.posts for network in filtered_inputs.networks_by_name.values()
    )
    if not has_users or any(dropped_paths.intersection(table.path) for _, table in filtered_inputs.iter_tables()):
        return False
    filtered_indexes = resolve_opt_out_list(filtered_inputs).alias_indexes
    return all(
        set(opt_out_list.alias_indexes[network_name].opted_out_keys.to_pylist())
        <= set(filtered_indexes[network_name].opted_out_keys.to_pylist())
        for network_name in filtered_indexes
    )


def find_opted_out_nodes(network: Network, alias_index: AliasIndex) -> set[str]:
    """Return the ids of the posts linked to opted-out users, and of other nodes linked to no other user."""
    if not (len(alias_index.opted_out_keys) and network.nodes):
        return set()
    diagnostics = Diagnostics()  # discarded: ingest reports these tables' errors later
    node_ids, post_ids = set[str](), set[str]()
    for node_table in network.nodes:
        for ids, types in TableScan("", node_table, diagnostics).map_batches(
            lambda rows: (rows.ids["id"], rows.get_text("type"))
        ):
            node_ids.update(ids.to_pylist())
            post_ids.update(
                ids.filter(pc.match_substring_regex(types, _POST_TYPE_PATTERN, ignore_case=True)).to_pylist()
            )

    unfiltered_indexes = dict.fromkeys(("src", "dst"), replace(alias_index, opted_out_keys=to_string_array()))

    def find_links(query_keys: pa.Array) -> set[tuple[str, str]]:
        """Return (matching id, other id) for each link that has an end whose key is in `query_keys`."""
        pairs = set[tuple[str, str]]()
        for link_table in network.links:
            for batch in TableScan("", link_table, diagnostics, unfiltered_indexes).map_batches(lambda rows: rows.ids):
                for query_end, other_end in ("src", "dst"), ("dst", "src"):
                    matches = pa.table(batch).filter(pc.is_in(normalize_ids(batch[query_end]), query_keys))
                    pairs.update(zip(matches[query_end].to_pylist(), matches[other_end].to_pylist(), strict=True))
        return pairs

    linked_nodes = {node for _, node in find_links(alias_index.opted_out_keys)} & node_ids
    node_links = find_links(normalize_ids(to_string_array(linked_nodes)))
    shared_nodes = {
        node for node, neighbour in node_links if neighbour not in node_ids and not alias_index.is_opted_out(neighbour)
    }
    return linked_nodes - (shared_nodes - post_ids)
