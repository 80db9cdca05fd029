"""Reports opt-out entries that are ambiguous, or that match no account but resemble one. Each is an error."""

import re
import string
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from jarua.config.inputs import Column, Network, ProfileTable
from jarua.ingest.diagnostics import Diagnostics
from jarua.ingest.ids.aliases import (
    HANDLE_COLUMNS,
    AliasIndex,
    list_handle_columns,
    normalize_id,
    normalize_ids,
    to_string_array,
)
from jarua.ingest.ids.corruption import diagnose_id_corruption
from jarua.ingest.mapping import MappedBatch
from jarua.ingest.opt_out.scope import UNKNOWN_NETWORK, Entry
from jarua.ingest.parsing import mojibake, values
from jarua.ingest.scan import TableScan
from jarua.schemas.tables import NetworkName

_SCOPE_ADVICE = "Specify its network, or `all`, in a column `network` of the list."
_MIN_DISTINCT_FRACTION = 0.9
"""The minimum fraction of distinct values for a field to count as identifying users."""


def find_account_ids(network: Network, alias_index: AliasIndex, query_keys: pa.Array) -> set[str]:
    """Return the ids, as written in the files, whose key is in `query_keys`. Includes accounts with no profile."""
    probe = replace(alias_index, opted_out_keys=query_keys, removed_ids=set())
    probe.removed_ids.update(
        alias_index.profile_ids.filter(pc.is_in(normalize_ids(alias_index.profile_ids), query_keys)).to_pylist()
    )
    for table in (*network.relations, *network.links, *network.posts) if len(query_keys) else ():
        # The scan adds each matching id to `probe.removed_ids`. Ingest reports the files' errors later.
        sum(TableScan("", table, Diagnostics(), dict.fromkeys(table.id_fields, probe)).map_batches(len))
    return probe.removed_ids


def _find_account_keys(network: Network, alias_index: AliasIndex, query_keys: Iterable[str]) -> set[str]:
    """Return those of `query_keys` that are an id or an alias in `network`."""
    query_keys = set(query_keys)
    return alias_index.select_existing_keys(query_keys) | set(
        map(normalize_id, find_account_ids(network, alias_index, to_string_array(query_keys)))
    )


def find_ambiguous_entries(
    entries: list[Entry], network_name: NetworkName, alias_index: AliasIndex, network: Network
) -> Iterator[str]:
    """Yield an error for each of `entries` whose alternative interpretation selects an account of `network`."""
    alternative_keys = {
        entry: normalize_id(entry.alternative.name)
        for entry in entries
        if entry.alternative and network_name in entry.alternative.networks and not entry.row.is_exact
    }
    account_keys = _find_account_keys(network, alias_index, alternative_keys.values())
    for entry in (entry for entry, name_key in alternative_keys.items() if name_key in account_keys):
        if entry.has_prefix:
            cause = f'can be read as NETWORK:ID, or as a literal id in "{network_name}". {_SCOPE_ADVICE}'
        elif entry.selector.networks:
            cause = (
                f'matches no account in its list\'s network, but as NETWORK:ID it names a user of "{network_name}". '
                "Move it to the list for all networks or, if it is a literal id, set `exact_ids: true` on the list."
            )
        else:
            cause = (
                f'names a network that its list does not apply to, and its id is a user\'s in "{network_name}". Write '
                "the network's current name, or `all`. If that network has left the job, set `exact_ids: true` on the "
                "list; if the column contains no networks, rename it."
            )
        yield f"{entry.row.file}: {entry.row.line} {cause}"


def check_hint(entry: Entry, matched_networks: Collection[NetworkName]) -> Iterator[str]:
    """Yield an error if `entry`, which selects accounts in `matched_networks`, seems to be meant for fewer."""
    if entry.hint is None or entry.row.is_exact:
        return
    if entry.hint == UNKNOWN_NETWORK and len(matched_networks) > 1:
        cause = f"is a number that matches users of {', '.join(matched_networks)}, in a list that may be for only one"
    elif entry.hint != UNKNOWN_NETWORK and (other_networks := sorted(set(matched_networks) - {entry.hint})):
        cause = f'matches a user of "{other_networks[0]}", but its row, header, sheet or file mentions "{entry.hint}"'
    else:
        return
    yield f"{entry.row.file}: {entry.row.line} {cause}. {_SCOPE_ADVICE}"


def check_unmatched_entries(entries: list[Entry], alias_index: AliasIndex, network: Network) -> Iterator[str]:
    """Yield an error for each of `entries` that resembles an account of `network`. None of them selects one."""
    entries = [entry for entry in entries if not entry.row.is_exact]
    tokens_by_entry = {entry: _tokenize_entry(entry) for entry in entries}
    account_keys = _find_account_keys(
        network, alias_index, (token for tokens in tokens_by_entry.values() for token in tokens)
    )
    corrupted, cause = diagnose_id_corruption(
        to_string_array(entry.selector.name for entry in entries), alias_index.profile_ids
    )
    corrupted_ids = set(corrupted.to_pylist())
    # Numeric entries are skipped, as they could equal a count by coincidence.
    fields = _find_fields_containing(
        {normalize_id(entry.selector.name) for entry in entries if not entry.selector.name.isdigit()}, network
    )
    for entry in entries:
        if entry.selector.name in corrupted_ids:
            diagnosis = f"so an opted-out user might not be removed. {cause}"
        elif tokens_by_entry[entry] & account_keys:
            diagnosis = (
                "but a part of it names a user. Write that user's id, alone or after its network's current name."
            )
        elif field := fields.get(normalize_id(entry.selector.name)):
            diagnosis = f"but occurs in {field}. List that user's id, or add `lookup` with a column of the profiles."
        else:
            continue
        advice = "If it is correct, set `exact_ids: true` on the list."
        yield f"{entry.row.file}: {entry.row.line} matches no account, {diagnosis} {advice}"


def _tokenize_entry(entry: Entry) -> set[str]:
    """Return the keys of the entry's words, of the text after a prefix, and of its row's non-numeric other cells."""
    name = entry.selector.name
    words = [*re.split(r"[\s,;:|/?=<>()\"']+", name), name.partition(":")[2].strip()]
    words += [word.strip(string.punctuation) for word in words]
    words += [cell for cell in entry.row.cells if not cell.isdigit()]
    return {normalize_id(word) for word in words if word} - {normalize_id(name)}


def _find_fields_containing(query_keys: set[str], network: Network) -> dict[str, str]:
    """Map each of `query_keys` that occurs in an identifying field of `network` to a description of the field.

    Identifying fields are the profile fields with mostly distinct values, and the handles in profiles, relations and
    posts.
    """

    def search_batch(rows: MappedBatch) -> dict[str, str]:
        """Return the field descriptions for the `query_keys` that occur in `rows`."""
        batch_fields: dict[str, str] = {}
        for name in rows.batch.get_column_names():
            is_handle = name.rpartition(".")[2] in HANDLE_COLUMNS
            cells = (
                rows.get_cells(name, [Column(column=name)]) if is_handle or rows.scan.table_name == "profiles" else None
            )
            if cells is None or not (pa.types.is_string(cells.type) or cells.type == values.STRING_LIST_TYPE):
                continue
            cell_keys = normalize_ids(
                values.to_trimmed_text(mojibake.repair_mojibake(values.to_string_lists(cells).flatten())[0]).drop_null()
            )
            if is_handle or len(cell_keys.unique()) >= _MIN_DISTINCT_FRACTION * len(cell_keys):
                matches = cell_keys.filter(pc.is_in(cell_keys, to_string_array(query_keys))).to_pylist()
                batch_fields |= dict.fromkeys(matches, f'the field "{name}" of the {rows.scan.table_name}')
        return batch_fields

    fields: dict[str, str] = {}
    for role in ("profiles", "relations", "posts") if query_keys else ():
        for table in getattr(network, role):
            # A nested record keeps only the fields that its table names, so the handles are named as aliases.
            columns = [] if isinstance(table, ProfileTable) else list_handle_columns(table, HANDLE_COLUMNS)
            for batch_fields in TableScan(
                role, table.model_copy(update={"aliases": table.aliases + columns}), Diagnostics()
            ).map_batches(search_batch):
                fields |= batch_fields
    return fields
