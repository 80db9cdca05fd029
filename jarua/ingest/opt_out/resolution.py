"""Resolves opt-out entries to the accounts that they select, and to all ids and aliases of those accounts."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from jarua.config.inputs import Inputs
from jarua.errors import Refusal
from jarua.ingest.diagnostics import Diagnostics, format_truncated_list
from jarua.ingest.fingerprint import compute_fingerprint
from jarua.ingest.ids.alias_scan import build_alias_index
from jarua.ingest.ids.aliases import AliasIndex, normalize_id, normalize_ids, to_string_array
from jarua.ingest.opt_out.entries import read_opt_out_entries
from jarua.ingest.opt_out.scope import Entry
from jarua.ingest.opt_out.validation import (
    check_hint,
    check_unmatched_entries,
    find_account_ids,
    find_ambiguous_entries,
)
from jarua.schemas.tables import NetworkName


@dataclass(frozen=True)
class OptOutList:
    """A job's opt-out entries, and each network's alias index with the opted-out keys set."""

    inputs: Inputs
    entries: list[Entry]
    alias_indexes: dict[NetworkName, AliasIndex]

    @classmethod
    def from_inputs(cls, inputs: Inputs, diagnostics: Diagnostics) -> OptOutList:
        """Read the opt-out lists and build each network's alias index. Raises `Refusal` if either has errors."""
        entries, alias_indexes = read_opt_out_entries(inputs, diagnostics), {}
        alternative_networks = {name for entry in entries if entry.alternative for name in entry.alternative.networks}
        for network_name in inputs.networks_by_name:
            network_entries = _filter_by_network(entries, network_name)
            alias_index = build_alias_index(
                inputs, network_name, bool(network_entries) or network_name in alternative_networks, diagnostics.errors
            )
            alias_indexes[network_name] = (
                replace(alias_index, opted_out_keys=_collect_opted_out_keys(alias_index, network_entries))
                if network_entries
                else alias_index
            )
        diagnostics.raise_if_errors()
        return cls(inputs, entries, alias_indexes)

    @cached_property
    def unmatched_entries(self) -> list[Entry]:
        """The entries that match no account. Valid only after the networks have been scanned.

        Raises `Refusal` if an entry is ambiguous, contradicts its hint, or nearly matches an account.
        """
        networks_by_entry: dict[Entry, list[NetworkName]] = {}
        for network_name in self.alias_indexes:
            for entry in self._find_matched_entries(network_name):
                networks_by_entry.setdefault(entry, []).append(network_name)
        unmatched = [entry for entry in self.entries if entry not in networks_by_entry]
        ambiguous = [entry for entry in self.entries if entry.has_prefix or entry not in networks_by_entry]
        errors = [error for entry, networks in networks_by_entry.items() for error in check_hint(entry, networks)]
        for network_name, network in self.inputs.networks_by_name.items():
            errors += find_ambiguous_entries(ambiguous, network_name, self.alias_indexes[network_name], network)
            errors += check_unmatched_entries(
                _filter_by_network(unmatched, network_name), self.alias_indexes[network_name], network
            )
        if errors:
            raise Refusal(*list(dict.fromkeys(errors))[:10])
        return unmatched

    def _find_matched_entries(self, network_name: NetworkName) -> list[Entry]:
        """Return the entries that match an id, an alias or a removed id of the network `network_name`."""
        alias_index = self.alias_indexes[network_name]
        keys_by_entry = {
            entry: _list_key_variants(entry.selector.name) for entry in _filter_by_network(self.entries, network_name)
        }
        existing_keys = alias_index.select_existing_keys(chain.from_iterable(keys_by_entry.values())) | set(
            map(normalize_id, alias_index.removed_ids)
        )
        return [entry for entry, entry_keys in keys_by_entry.items() if existing_keys.intersection(entry_keys)]


def _filter_by_network(entries: list[Entry], network: NetworkName) -> list[Entry]:
    """Return the `entries` that apply to `network`."""
    return [entry for entry in entries if network in entry.selector.networks]


def find_opted_out_ids(inputs: Inputs) -> dict[NetworkName, set[str]]:
    """Return, for each network, the entries' names and the ids that they remove, as written in the job's files."""
    opt_out_list = resolve_opt_out_list(inputs)
    # A previous run may have a network that the job lacks. Its entries are added to every network, as NETWORK:ID.
    qualified_ids = {
        f"{entry.row.network}:{entry.row.name}" for entry in opt_out_list.entries if not entry.selector.networks
    }
    return {
        network_name: {entry.selector.name for entry in _filter_by_network(opt_out_list.entries, network_name)}
        | alias_index.removed_ids
        | qualified_ids
        for network_name, alias_index in opt_out_list.alias_indexes.items()
    }


def format_unmatched_warnings(inputs: Inputs) -> Iterator[str]:
    """Yield a warning for each list with unmatched entries. It cites line numbers, so that no log contains ids."""
    unmatched = resolve_opt_out_list(inputs).unmatched_entries
    for file in dict.fromkeys(entry.row.file for entry in unmatched):
        lines = [entry.row.line for entry in unmatched if entry.row.file == file]
        yield (
            f"{file}: {len(lines):,} ids match no account in the job's files, and have no effect: "
            f"{format_truncated_list(lines)}."
        )


def resolve_opt_out_list(inputs: Inputs) -> OptOutList:
    """Return the opt-out list of `inputs`, resolved by a scan of the networks. The scan is cached for reuse."""
    if any(inputs.opt_out.values()):
        return _resolve_opt_out_list_cached(inputs.model_dump_json(), compute_fingerprint(inputs)[1])
    diagnostics = Diagnostics()
    entries = read_opt_out_entries(inputs, diagnostics)
    diagnostics.raise_if_errors()
    return OptOutList(inputs, entries, {network_name: AliasIndex() for network_name in inputs.networks_by_name})


@lru_cache(maxsize=1)
def _resolve_opt_out_list_cached(inputs_json: str, content_digest: str) -> OptOutList:
    """Resolve and validate the opt-out list. `content_digest` only invalidates the cache when a file changes."""
    inputs = Inputs.model_validate_json(inputs_json)
    opt_out_list = OptOutList.from_inputs(inputs, Diagnostics())
    for network_name, alias_index in opt_out_list.alias_indexes.items():
        alias_index.removed_ids.update(
            find_account_ids(inputs.networks_by_name[network_name], alias_index, alias_index.opted_out_keys)
        )
    _ = opt_out_list.unmatched_entries  # raises for a near match now, before the run directory is modified
    return opt_out_list


def _list_key_variants(name: str) -> list[str]:
    """Return the key of `name`, and that key with `@server` replaced by `@*`: a local Mastodon account's alias."""
    key = normalize_id(name)
    return [key, re.sub(r"@[^@]+$", "@*", key)]


def _collect_opted_out_keys(alias_index: AliasIndex, entries: list[Entry]) -> pa.Array:
    """Return the keys of `entries`, and all ids and aliases of the users that they match.

    An alias that is also another user's id is omitted.
    """
    entry_keys = {normalize_id(entry.selector.name) for entry in entries}
    entry_keys |= {_list_key_variants(name)[1] for name in entry_keys - alias_index.select_existing_keys(entry_keys)}
    users = alias_index.aliases.filter(pc.field("key").isin(to_string_array(entry_keys)))["user"].unique()
    alias_keys = alias_index.aliases.filter(pc.field("user").isin(users))["key"].unique()
    handles = alias_keys.filter(pc.invert(pc.is_in(alias_keys, normalize_ids(alias_index.profile_ids))))
    return pa.concat_arrays([to_string_array(entry_keys), normalize_ids(users), handles]).unique()
