"""The schema of a job's inputs: the paths of its tables, and the mapping of their columns to jarua's fields."""

# ruff: noqa: RUF012 (pydantic copies mutable defaults)

import codecs
import re
import time
import unicodedata
import zoneinfo
from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from functools import lru_cache
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

from jarua.config.file_types import FileType
from jarua.config.settings import Section
from jarua.errors import format_suggestion
from jarua.schemas.tables import PAIR_ENDS, NetworkName
from jarua.schemas.types import AttributeType, FieldType

LATITUDE_COLUMNS, LONGITUDE_COLUMNS = ("lat", "latitude"), ("lon", "lng", "long", "longitude")
TRUE_VALUES, FALSE_VALUES = ("true", "yes", "1", "directed"), ("false", "no", "0", "undirected")
MAX_NETWORKS, MAX_ACCOUNTS_PER_PERSON = 1000, 1000
"""The maximum count of networks in a job, and of accounts for one person."""


@lru_cache(maxsize=65_536)
def normalize_column_name(name: str) -> str:
    """Return the canonical form of a column name: ` Full Name` and `full-name` both become `full_name`."""
    printable = "".join(filter(lambda character: character.isprintable() or character.isspace(), name)).replace(
        "[]", ""
    )
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", printable).strip().casefold())


def as_list(value: Any) -> list[Any]:
    """Return `value` as a list: empty for None, the items of a list or tuple, or else one item."""
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


T = TypeVar("T")
OneOrMany = Annotated[list[T], BeforeValidator(as_list)]
"""A list, for which a job may also specify a single item."""
ColumnName = Annotated[str, AfterValidator(normalize_column_name)]
DeclaredType = Literal["html", AttributeType, FieldType]


class ShorthandModel(Section):
    """A model that also accepts a value that is not a mapping, as the value of its first field."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, value: Any) -> Any:
        """Convert a `value` that is not a mapping to `{first_field: value}`."""
        return value if isinstance(value, dict | cls) else {next(iter(cls.model_fields)): value}


class Column(ShorthandModel):
    """The source of a field's value (a column, a constant or several columns), and its transformations."""

    column: str = ""
    """A column name, a path such as `data[].id`, or a file name variable: `$name`, `$file` (the stem) or `$owner`."""
    value: str | None = None
    """A constant, instead of `column`."""
    join: OneOrMany[str] = []
    """Several columns, instead of `column`. Their values are joined by spaces."""
    split: str | None = Field(None, min_length=1)
    """The delimiter between several values in one cell."""
    pattern: re.Pattern[str] | None = None
    """A regular expression. The value becomes its first group, or else the full match."""
    template: str | None = None
    r"""A substitution template that builds the value from the groups of `pattern`, such as `\2@\1`."""
    replace: dict[re.Pattern[str], str] = {}
    """Maps regular expressions to their literal replacements."""
    lookup: OneOrMany[str] = []
    """Profile columns, such as a handle, by which this column may refer to a user instead of by id."""
    optional: bool = False
    """Whether the files may lack this column. A record that lacks an optional endpoint yields no relation."""

    @model_validator(mode="after")
    def _validate_value_source(self) -> Column:
        """Require exactly one of `column`, `value` and `join`, and a `template` that is valid for `pattern`."""
        if bool(self.column) + (self.value is not None) + bool(self.join) != 1:
            raise ValueError("set exactly one of column, value and join")
        if self.template is not None:
            if self.pattern is None:
                raise ValueError("a template needs a pattern")
            try:
                self.pattern.sub(self.template, "")
            except (re.error, IndexError) as error:
                raise ValueError(f"the template is invalid for the pattern ({error})") from None
        return self


ColumnFallbacks = OneOrMany[Column]
"""Alternative columns: the first that a record contains is used."""


def _build_columns(*names: str, optional: bool = False) -> list[Column]:
    return [Column(column=name, optional=optional) for name in names]


_TABLE_SPECIFIC_OPTIONS = ("aliases", "decimal", "exact_ids", "kinds", "time_format", "time_zone")


class Table(ShorthandModel):
    """A set of files with the same read options and column mapping."""

    id_fields: ClassVar[tuple[str, ...]] = ()
    """The fields that contain ids."""
    value_fields: ClassVar[tuple[str, ...]] = ()
    """The other fields that map to a column."""
    supported_options: ClassVar[tuple[str, ...]] = ()
    """The subset of `_TABLE_SPECIFIC_OPTIONS` that has an effect in this table."""

    path: OneOrMany[str] = Field(min_length=1)
    """Files, directories or globs."""
    file_type: FileType | None = None
    """Needed only if the file extension does not determine the type."""
    encoding: str = "utf-8"
    separator: str | None = Field(None, min_length=1, max_length=1)
    """The field delimiter. If unset, it is detected from the header: comma, semicolon, tab or vertical bar."""
    header: bool = True
    """Without a header, columns are named 1, 2 and so on."""
    quoted: bool = True
    """Whether fields may be quoted. If false, a quotation mark is a literal character."""
    escape: Literal["\\"] | None = None
    """Set this if a quotation mark in a quoted field is escaped by a backslash, as Spark writes it, and not doubled."""
    ragged: bool = False
    """Whether a row may omit trailing columns, which are then empty. Otherwise such a row is malformed."""
    decimal: Literal[".", ","] | None = None
    """The decimal separator, for numbers that contain commas."""
    time_format: str | None = None
    """A strptime format, for times that are neither ISO 8601 nor numeric."""
    time_zone: str | None = None
    """The time zone of times without one, such as `Asia/Shanghai`. If unset, it is UTC."""
    sheet: str | None = None
    records: OneOrMany[str] = []
    """Paths to the records within an API response page. A page with none of these paths is itself a record."""
    expand: dict[str, str] = {}
    """Maps a field that contains an object id to the path of those objects in the page, whose fields are joined in."""
    where: dict[str, re.Pattern[str]] = {}
    """Keeps only the records whose columns fully match these regular expressions."""
    kinds: dict[ColumnName, DeclaredType] = {}
    missing: OneOrMany[str] = []
    """Placeholders that denote a missing value or id."""
    aliases: ColumnFallbacks = []
    """Columns with aliases of the user in `id`, `dst` or `author`. Any table may refer to the user by any alias."""
    exact_ids: bool | None = None
    """True takes each id verbatim, even if it looks malformed. False merges ids that differ only in case."""

    @field_validator("separator", mode="before")
    @classmethod
    def _parse_separator(cls, separator: Any) -> Any:
        r"""Accept `tab` and `\t` for the tab character."""
        return "\t" if separator in ("tab", r"\t") else separator

    @field_validator("encoding")
    @classmethod
    def _validate_encoding(cls, name: str) -> str:
        """Return the canonical codec name of the text encoding `name`, or raise `ValueError`."""
        try:
            "a".encode(name)
        except LookupError:
            raise ValueError("no such encoding; try utf-8, utf-16, cp1252 or gb18030") from None
        return codecs.lookup(name).name

    @field_validator("time_format")
    @classmethod
    def _validate_time_format(cls, time_format: str | None) -> str | None:
        """Raise `ValueError` unless `strptime` can parse a time that was formatted with `time_format`."""
        if time_format is not None:
            time.strptime(datetime.now(UTC).strftime(time_format), time_format)
        return time_format

    @field_validator("time_zone")
    @classmethod
    def _validate_time_zone(cls, name: str | None) -> str | None:
        if name is not None and name not in zoneinfo.available_timezones():
            raise ValueError("no such time zone; use an IANA name such as Europe/Oslo")
        return name

    @model_validator(mode="after")
    def _reject_unused_options(self) -> Self:
        """Raise `ValueError` if an option is set that has no effect in this table."""
        unused_options = [
            key
            for key in _TABLE_SPECIFIC_OPTIONS
            if key not in self.supported_options and getattr(self, key) not in (None, [], {})
        ]
        if "time" in self.value_fields and "time" not in self.get_columns_by_field():
            unused_options += [key for key in ("time_format", "time_zone") if getattr(self, key)]
        if "text" in self.value_fields:
            is_text = {name: name in ("text", "place", "type") and name in self.value_fields for name in self.kinds}
            unused_options += [
                f"kinds.{name}"
                for name, declared_type in self.kinds.items()
                if not is_text[name] or declared_type not in ("text", "html")
            ]
        if (
            "id" in self.id_fields
            and "exact_ids" not in self.supported_options
            and any(column.lookup for column in self.get_columns_by_field()["id"])
        ):
            unused_options.append("id.lookup")
        if unused_options:
            raise ValueError(f"{' and '.join(unused_options)} would have no effect in this table. Remove it")
        return self

    def uses_file_names(self) -> bool:
        """Return whether any column takes its value from the file's path: `$name`, `$file` or `$owner`."""
        return any(column.column in ("$name", "$file", "$owner") for column in self.list_columns())

    def get_columns_by_field(self) -> dict[str, list[Column]]:
        """Return the fallback columns of each id field and value field that is mapped."""
        return {name: getattr(self, name) for name in (*self.id_fields, *self.value_fields) if getattr(self, name)}

    def list_columns(self) -> list[Column]:
        """Return every column that the mapping references, including those in `join`, `where` and `expand`."""
        fallback_lists = [
            *self.get_columns_by_field().values(),
            self.aliases,
            *(getattr(self, "attributes", None) or {}).values(),
        ]
        filters = [Column(column=path) for path in (*self.where, *self.expand)]
        columns = [column for fallbacks in fallback_lists for column in fallbacks]
        return columns + [Column(column=part) for column in columns for part in column.join] + filters


class ProfileTable(Table):
    """User profiles: an id and attributes in each record."""

    id_fields, value_fields = ("id",), ("time",)
    supported_options = ("aliases", "decimal", "kinds", "time_format", "time_zone")

    id: ColumnFallbacks = Field(_build_columns("id"), min_length=1)
    time: ColumnFallbacks = []
    """The crawl time of the row. If a user's rows differ, the latest is used."""
    attributes: dict[ColumnName, ColumnFallbacks] | None = None
    """Maps each attribute name to its columns. If unset, every other column is an attribute with the column's name."""
    ignore: OneOrMany[ColumnName] = []
    """Columns to exclude from the attributes, if the files have them."""
    rename: dict[ColumnName, ColumnName] = {}
    """Maps attribute names to new names, such as the names that another network uses."""

    @field_validator("attributes", mode="before")
    @classmethod
    def _expand_attribute_list(cls, value: Any) -> Any:
        """Convert a list of column names to a mapping from each name to itself."""
        return value if value is None or isinstance(value, dict) else {str(name): name for name in as_list(value)}


class EdgeTable(Table):
    """Edges from `src` to `dst`."""

    id_fields = ("src", "dst")
    value_fields: ClassVar[tuple[str, ...]] = ("ego",)
    supported_options: ClassVar[tuple[str, ...]] = ("aliases", "exact_ids")

    src: ColumnFallbacks = Field(_build_columns("src", "source", "from", "1"), min_length=1)
    dst: ColumnFallbacks = Field(_build_columns("dst", "target", "to", "2"), min_length=1)
    ego: ColumnFallbacks = []
    """A user who has a relation to both endpoints of the row."""
    adjacency: bool | None = None
    """For a file without a header: true if a line's extra cells are more neighbours of its first cell, false if they
    are not ids."""


class RelationTable(EdgeTable):
    """Edges between users, where `src` follows `dst`."""

    value_fields = ("ego", "type", "weight", "directed", "reversed")
    supported_options = ("aliases", "decimal", "exact_ids")

    type: ColumnFallbacks = _build_columns("kind", "type", "relation", optional=True)
    weight: ColumnFallbacks = _build_columns("weight", optional=True)
    directed: ColumnFallbacks = _build_columns("directed", optional=True)
    """True, false, or a column of those values. If neither is present, it is inferred from the rows."""
    reversed: ColumnFallbacks = []
    """A column that is non-empty and not `false` where `dst` follows `src`. If unset, follower lists are detected by
    name."""

    @field_validator("directed", "reversed", mode="before")
    @classmethod
    def _parse_boolean_constant(cls, value: Any) -> Any:
        """Convert a boolean literal to a constant column. `0` and `1` remain column names."""
        text = str(value).lower()
        return {"value": text} if text in TRUE_VALUES + FALSE_VALUES and not text.isdigit() else value


class NodeTable(Table):
    """Typed nodes that are not users, such as posts and places."""

    id_fields, value_fields = ("id",), ("type", "text")
    supported_options = ("kinds",)

    id: ColumnFallbacks = Field(_build_columns("id"), min_length=1)
    type: ColumnFallbacks = Field(_build_columns("type"), min_length=1)
    text: ColumnFallbacks = _build_columns("text", optional=True)


class PostTable(Table):
    """Posts, each with an author and optionally text, a place, a time and coordinates."""

    id_fields, value_fields = ("author",), ("id", "text", "place", "time", "lat", "lon")
    supported_options = ("aliases", "exact_ids", "kinds", "time_format", "time_zone")

    author: ColumnFallbacks = Field(_build_columns("author"), min_length=1)
    id: ColumnFallbacks = _build_columns("id", optional=True)
    text: ColumnFallbacks = _build_columns("text", optional=True)
    place: ColumnFallbacks = _build_columns("place", "location", optional=True)
    time: ColumnFallbacks = _build_columns("time", optional=True)
    lat: ColumnFallbacks = _build_columns(*LATITUDE_COLUMNS, optional=True)
    lon: ColumnFallbacks = _build_columns(*LONGITUDE_COLUMNS, optional=True)


class PairTable(Table):
    """Pairs of account ids."""

    id_fields = ("source_id", "target_id")

    source_id: ColumnFallbacks = Field(_build_columns("source_id", "1"), min_length=1)
    target_id: ColumnFallbacks = Field(_build_columns("target_id", "2"), min_length=1)


class AnchorTable(PairTable):
    """Matching pairs, or accounts by person. In a row with `person_id`, the one account is read as both ends."""

    value_fields = ("person_id", "network")

    source_id: ColumnFallbacks = Field(_build_columns("source_id", "account_id", "1"), min_length=1)
    target_id: ColumnFallbacks = Field(_build_columns("target_id", "account_id", "2"), min_length=1)
    person_id: ColumnFallbacks = _build_columns("person_id", optional=True)
    network: ColumnFallbacks = _build_columns("network", optional=True)


class TruthTable(AnchorTable):
    """Ground-truth pairs or people for evaluation, which are never part of a job."""


class ReviewTable(PairTable):
    """Pairs with a reviewer's verdict."""

    value_fields = ("verdict", "audit")
    ignore: ClassVar = ("source_profile", "target_profile")
    """Columns that `jarua audit` writes only for the reviewer to read."""

    verdict: ColumnFallbacks = Field(_build_columns("verdict"), min_length=1)
    audit: ColumnFallbacks = _build_columns("audit", optional=True)
    """Non-empty if the pair was sampled at random."""


class IdTable(Table):
    """A list of account ids, such as an opt-out list."""

    id_fields, value_fields = ("id",), ("network",)
    supported_options = ("exact_ids",)

    id: ColumnFallbacks = Field(_build_columns("id", "account_id", "1"), min_length=1)
    network: ColumnFallbacks = _build_columns("network", "site", "platform", "service", optional=True)
    """The network of the row's account."""


class Network(Section):
    """The input tables of one network."""

    profiles: OneOrMany[ProfileTable] = []
    relations: OneOrMany[RelationTable] = []
    nodes: OneOrMany[NodeTable] = []
    links: OneOrMany[EdgeTable] = []
    posts: OneOrMany[PostTable] = []

    @model_validator(mode="after")
    def _validate_tables(self) -> Network:
        """Require a table that contains users, and reject `aliases` and `exact_ids` in `links`."""
        if not (self.profiles or self.relations or self.posts):
            raise ValueError("name a file of profiles or of relations")
        if any(links.aliases or links.exact_ids is not None for links in self.links):
            raise ValueError("aliases and exact_ids would have no effect in links. Remove them")
        return self


class Inputs(Section):
    """The input tables of a job, and the options that apply to all networks."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    source: Network | None = None
    target: Network | None = None
    networks: dict[NetworkName, Network] = {}
    """Up to `MAX_NETWORKS` networks by name, instead of `source` and `target`."""
    duplicates: OneOrMany[NetworkName] = []
    """The networks in which a person may have several accounts."""
    anchors: OneOrMany[AnchorTable] = []
    rejected: OneOrMany[PairTable] = []
    review: OneOrMany[ReviewTable] = []
    opt_out: dict[NetworkName, OneOrMany[IdTable]] = {}
    """For each network, the lists of users to exclude."""
    ignore: OneOrMany[ColumnName] = []
    """Attributes to exclude."""
    kinds: dict[ColumnName, DeclaredType] = {}
    """The declared type of an attribute, in every network."""
    unread_files: list[str] = []
    """The files in a job directory that belong to no table. `read_job_directory` sets this, for a warning."""

    @model_validator(mode="after")
    def _validate_networks(self) -> Self:
        """Require either `networks` or both `source` and `target`, and validate the network count and names."""
        if self.networks and (self.source or self.target):
            raise ValueError("give either `networks`, or `source` and `target`")
        if missing_networks := [
            network_name for network_name in PAIR_ENDS if not self.networks and not getattr(self, network_name)
        ]:
            raise ValueError(f"{missing_networks[0]} is missing. Add it; `jarua init` writes a complete job file")
        if len(self.networks) > MAX_NETWORKS:
            raise ValueError(f"there are {len(self.networks):,} networks, and the limit is {MAX_NETWORKS:,}")
        if invalid_names := [name for name in self.networks if not name or ":" in name or name == "opt_out"]:
            raise ValueError(f'a network cannot be called "{invalid_names[0]}". Choose another name, without a colon')
        for key in "duplicates", "opt_out":
            if unknown_names := [name for name in getattr(self, key) if name not in self.networks_by_name]:
                raise ValueError(f"{key}: {format_unknown_network_error(unknown_names[0], self.networks_by_name)}")
        return self

    @property
    def networks_by_name(self) -> dict[NetworkName, Network]:
        """The networks, in the order in which their accounts are indexed."""
        return dict(sorted(self.networks.items())) or {
            network_name: getattr(self, network_name) for network_name in PAIR_ENDS
        }

    @property
    def is_multi_network(self) -> bool:
        """Whether `networks` or `duplicates` is set, even for one network. All accounts then share one index."""
        return bool(self.networks or self.duplicates)

    @property
    def networks_with_duplicates(self) -> list[NetworkName]:
        """The sorted `duplicates`. A job with a single network implies duplicates in it."""
        return sorted(self.networks if len(self.networks) == 1 else set(self.duplicates))

    def replace_networks(self, networks: dict[NetworkName, Network]) -> Self:
        """Return a copy with `networks` as its named networks, or as its `source` and `target`."""
        return self.model_copy(update={"networks": networks} if self.networks else networks)

    def iter_tables(self) -> Iterator[tuple[str, Table]]:
        """Yield every table with its dotted key in the job, such as `source.profiles`."""
        groups: dict[str, Any] = {
            f"{network_name}.": network for network_name, network in self.networks_by_name.items()
        }
        groups |= {"opt_out.": sorted(self.opt_out.items()), "": self}
        for prefix, group in groups.items():
            for name, value in group:
                yield from ((prefix + name, table) for table in as_list(value) if isinstance(table, Table))


def resolve_network_name(name: str, valid_names: Collection[NetworkName]) -> NetworkName:
    """Return the only one of `valid_names` that equals `name` after normalization, or else `name` itself."""
    matches = (
        []
        if name in valid_names
        else [
            network_name
            for network_name in valid_names
            if normalize_column_name(network_name) == normalize_column_name(name)
        ]
    )
    return matches[0] if len(matches) == 1 else name


def format_unknown_network_error(name: str, valid_names: Collection[NetworkName]) -> str:
    """Return the error message for the unknown network `name`, with a suggestion from `valid_names`."""
    return (
        f'there is no network "{name[:40]}".{format_suggestion(name, valid_names)} Choose from {", ".join(valid_names)}'
    )
