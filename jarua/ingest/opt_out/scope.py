"""Determines which networks each entry of an opt-out list applies to.

The job assigns each list to some networks. A row narrows that scope with its network column, with a sheet, file or
subdirectory that is named after a network, or with a `NETWORK:` prefix. Any other mention of a network is only a hint:
it does not narrow the scope, and an entry that selects an account that contradicts its hint is an error.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from jarua.config.inputs import normalize_column_name, resolve_network_name
from jarua.schemas.tables import NetworkName

LIST_NAME_PATTERN = r"(?<!ad)opt(?:ed)?[\W_]?out(?!put)s?"
UNKNOWN_NETWORK = ""
"""The hint of a numeric id in a sheet or file that may be named after a network which the job lacks."""
_LIST_NAME = re.compile(rf"{LIST_NAME_PATTERN}(?:[\W_]?lists?)?", re.I)
_ALL_NETWORKS = re.compile(r"all(?:_networks)?|any|\*")
_GENERIC_LABEL = re.compile(rf"(?:{_ALL_NETWORKS.pattern})?[\W\d_]*|.*\d|part_\d.*")
_COUNTER = re.compile(r"^[\W\d_]*[\W_]|[\W_][\W\d_]*$")


class ListRow(NamedTuple):
    """One row of an opt-out list, as it was read."""

    file: str
    line: str
    name: str
    network: str | None
    """The value of the table's `network` column. None if `where` has selected the row."""
    cells: tuple[str, ...]
    """The row's other non-empty cells."""
    labels: tuple[str, ...]
    """The names of its sheet and its file, and of the directories between the path in the job and that file."""
    is_file_named: bool
    """Whether the job names the file itself, and not a directory or a glob."""
    header: str
    """The file's first entry, which is a header such as `shop_id` if the file has one that is not `id`."""
    is_exact: bool


class Selector(NamedTuple):
    """Selects the accounts that have the id or alias `name` in one of `networks`."""

    networks: tuple[NetworkName, ...]
    name: str


class Entry(NamedTuple):
    """A row of an opt-out list, with its scope resolved."""

    row: ListRow
    selector: Selector
    """The accounts to remove. It has no networks if the row names a network that the list does not apply to."""
    alternative: Selector | None = None
    """Another plausible interpretation, which removes nothing. The run stops if it selects an account."""
    has_prefix: bool = False
    """Whether `selector` comes from a `NETWORK:` prefix. Otherwise `alternative` counts only if `selector` fails."""
    hint: NetworkName | None = None


def resolve_scope(row: ListRow, networks: tuple[NetworkName, ...], all_networks: Mapping[NetworkName, object]) -> Entry:
    """Return the entry for `row`, from a list that the job assigns to `networks`."""
    declared_network = (
        resolve_network_name(row.network, all_networks) if row.network else _find_network_name(row.labels, networks)
    )
    is_for_all = bool(
        declared_network
        and declared_network not in all_networks
        and _ALL_NETWORKS.fullmatch(normalize_column_name(declared_network))
    )
    if declared_network in networks:
        networks = (declared_network,)
    elif declared_network in all_networks or (declared_network and len(networks) > 1 and not is_for_all):
        return Entry(row, Selector((), row.name), Selector(tuple(all_networks), row.name))
    literal_selector = Selector(networks, row.name)
    prefix, _, account_id = (part.strip() for part in row.name.partition(":"))
    if account_id and (network := resolve_network_name(prefix, all_networks)) in all_networks:
        prefixed_selector = Selector((network,), account_id)
        return (
            Entry(row, prefixed_selector, literal_selector, has_prefix=True)
            if network in networks
            else Entry(row, literal_selector, prefixed_selector)
        )
    return Entry(row, literal_selector, hint=None if is_for_all or len(networks) == 1 else _find_hint(row, networks))


def _find_hint(row: ListRow, networks: tuple[NetworkName, ...]) -> NetworkName | None:
    """Return the network that `row` mentions in a cell, its header or a label, `UNKNOWN_NETWORK`, or None."""
    header = re.sub(r"_(?:ids?|users?|accounts?)$", "", normalize_column_name(row.header))
    if network := _get_first_network((*row.cells, header), networks) or _find_network_word(row.labels, networks):
        return network
    labels = row.labels[:-1] if row.is_file_named else row.labels
    is_generic = all(_GENERIC_LABEL.fullmatch(_strip_label(label)) for label in labels)
    return UNKNOWN_NETWORK if row.name.isdigit() and not is_generic else None


@lru_cache(maxsize=1024)
def _find_network_name(labels: tuple[str, ...], networks: tuple[NetworkName, ...]) -> NetworkName | None:
    """Return the network that one of `labels` is named after, as in `opt_out_shop_2027`."""
    variants = ((label, _strip_label(label), _COUNTER.sub("", _strip_label(label))) for label in labels)
    return _get_first_network((name for names in variants for name in names), networks)


@lru_cache(maxsize=1024)
def _find_network_word(labels: tuple[str, ...], networks: tuple[NetworkName, ...]) -> NetworkName | None:
    """Return the network whose name is a word in one of `labels`, as in `shop_users`."""
    text = normalize_column_name(" ".join(labels))
    return next(
        (name for name in networks if re.search(rf"(?<![a-z]){re.escape(normalize_column_name(name))}(?![a-z])", text)),
        None,
    )


def _get_first_network(names: Iterable[str], networks: Collection[NetworkName]) -> NetworkName | None:
    """Return the first of `names` that resolves to one of `networks`, or None."""
    return next((network for name in names if (network := resolve_network_name(name, networks)) in networks), None)


def _strip_label(label: str) -> str:
    """Normalize a sheet, file or directory name, and remove the words for an opt-out list."""
    return normalize_column_name(_LIST_NAME.sub("", label.removeprefix("network="))).strip("_.")
