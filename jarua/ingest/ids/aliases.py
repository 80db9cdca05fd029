"""Normalize ids, and resolve aliases (handles and other names for a user) to user ids."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from jarua.config.inputs import Column, Table, normalize_column_name
from jarua.ingest.parsing import mojibake
from jarua.ingest.readers import files
from jarua.storage.location import Location

ALIAS_SCHEMA = pa.schema(dict.fromkeys(["user", "column", "key"], pa.string()))
ID_COLUMN, ALIAS_COLUMN = "id", "$alias"
HANDLE_COLUMNS = (
    *("handle", "username", "user_name", "login", "screen_name", "screenname", "nick", "nickname", "nick_name"),
    *("alias", "acct", "slug", "email", "e_mail", "uri", "profile_url", "html_url", "昵称", "用户名"),
)
"""Profile columns that identify a user, whether or not the job uses them in a `lookup`."""
_INTEGRAL_FLOAT_PATTERN = r"^(\d{1,15})\.0+$"


def normalize_id(name: str) -> str:
    """Normalize `name`: repair mojibake, and drop case, a leading `@`, invisible characters and a float's `.0`."""
    if not name.isascii():
        name = unicodedata.normalize("NFKC", mojibake.repair_text(name))
        name = "".join(character for character in name if unicodedata.category(character) != "Cf")
    key = name.casefold().lstrip("@")
    return re.sub(_INTEGRAL_FLOAT_PATTERN, r"\1", key) if key.endswith("0") and "." in key else key


def normalize_ids(names: pa.Array) -> pa.Array:
    """Apply `normalize_id` to each of `names`, with a vectorized fast path for ASCII."""
    is_fast_path = pc.and_(pc.string_is_ascii(names), pc.invert(pc.match_substring(names, ".0"))).fill_null(True)
    slow_path_keys = pa.array(map(normalize_id, names.filter(pc.invert(is_fast_path)).to_pylist()), pa.string())
    return pc.replace_with_mask(pc.ascii_ltrim(pc.ascii_lower(names), "@"), pc.invert(is_fast_path), slow_path_keys)


def to_string_array(names: Iterable[str] = ()) -> pa.Array:
    return pa.array(list(names), pa.string())


def list_handle_columns(table: Table, handles: Iterable[str]) -> list[Column]:
    """Return the possible columns for `handles`: top-level, or siblings of a nested id (`user.login` for `user.id`)."""
    id_paths = (column.column for name in table.id_fields for column in getattr(table, name))
    prefixes = {"", *(path[: path.rfind(".") + 1] for path in id_paths)}
    return [Column(column=prefix + name) for name in sorted(handles) for prefix in sorted(prefixes)]


@dataclass
class AliasIndex:
    """Maps one network's normalized aliases (keys) to user ids, and tracks which users opted out."""

    aliases: pa.Table = field(default_factory=ALIAS_SCHEMA.empty_table)
    """One row per alias: the user id, the source column and the key."""
    profile_ids: pa.Array = field(default_factory=to_string_array)
    """The ids in the profile tables."""
    opted_out_keys: pa.Array = field(default_factory=to_string_array)
    """The keys of all aliases of the users who opted out."""
    removed_ids: set[str] = field(default_factory=set)
    """The ids removed by the opt-out list, as written in the files."""
    _ids_by_column: dict[str, dict[str, str]] = field(default_factory=dict, init=False)

    def resolve_id(self, name: str, columns: Sequence[str]) -> str:
        """Return the id of the only user with the alias `name` in one of `columns`.

        Return `name` unchanged if it is a profile id, or matches no unique alias.
        """
        if name in self._profile_id_set:
            return name
        key = normalize_id(name)
        return next((user for column in columns if (user := self.get_ids_by_key(column).get(key))), name)

    def resolve_file_owner(self, file: Location, columns: Sequence[str]) -> str:
        """Return the longest owner candidate in the name of `file` that identifies a user, or else the shortest."""
        *longer, shortest = files.list_owner_candidates(file)
        for name in longer:
            if self.resolve_id(name, [*columns, ID_COLUMN]) in self._profile_id_set or self.is_opted_out(name):
                return name
        return shortest

    def select_existing_keys(self, keys: Iterable[str]) -> set[str]:
        """Return the subset of `keys` that belong to a user."""
        return set(self.aliases.filter(pc.field("key").isin(to_string_array(keys)))["key"].to_pylist())

    def is_opted_out(self, name: str) -> bool:
        return normalize_id(name) in self._opted_out_key_set

    def get_ids_by_key(self, column: str) -> dict[str, str]:
        """Return the user id for each key in `column` that belongs to exactly one user."""
        if column not in self._ids_by_column:
            rows = self.aliases.filter(pc.field("column") == normalize_column_name(column))
            users = rows.group_by("key", use_threads=False).aggregate([("user", "min"), ("user", "max")])
            users = users.filter(pc.field("user_min") == pc.field("user_max"))
            self._ids_by_column[column] = dict(
                zip(users["key"].to_pylist(), users["user_min"].to_pylist(), strict=True)
            )
        return self._ids_by_column[column]

    @cached_property
    def _profile_id_set(self) -> set[str]:
        return set(self.profile_ids.to_pylist())

    @cached_property
    def _opted_out_key_set(self) -> set[str]:
        return set(self.opted_out_keys.to_pylist())
