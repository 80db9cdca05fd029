"""Infers the role and column mapping of input files from their names and first rows, for `jarua init`."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from jarua.config.builtin import list_builtin_names, load_builtin
from jarua.config.file_types import split_file_name
from jarua.config.inputs import LATITUDE_COLUMNS, LONGITUDE_COLUMNS, ProfileTable, Table, normalize_column_name
from jarua.ingest.diagnostics import Diagnostics
from jarua.ingest.inference.field_types import FieldTypeDetector
from jarua.ingest.inference.schema_matching import CANONICAL_NAME_PATTERNS, canonicalize_column_name
from jarua.ingest.opt_out.file_detection import is_opt_out_file
from jarua.ingest.parsing import values
from jarua.ingest.readers import files
from jarua.ingest.readers.batches import Batch, DocumentBatch
from jarua.ingest.scan import TableScan
from jarua.storage.location import Location

_SAMPLE_ROW_COUNT = 1_000
_ID_COLUMN_PATTERNS = (
    r"id_str",
    r"id(\.\$number(long|int))?",  # MongoDB wraps numbers, and its generated `_id` is seldom the account id
    r"_id",
    r"(user|account|member|profile|node|author|person)_?id|uid|did|用户id",
    r".*[_.]id",
    r"key|user",
)
_ENDPOINT_COLUMN_PATTERNS = (
    r"(src|source|from|follower|user|member|account|node_?[1a]|id_?1|a|u)(_?(node|user))?_?(id|1)?|1",
    r"(dst|target|to|follow(ee|ed|ing|s)|friend|buddy|contact|neighbou?r|node_?[2b]|id_?2|b|v)"
    r"(_?(node|user))?_?(id)?|user_?2|2",
)
_NEIGHBOUR_COLUMN_PATTERN = re.compile(
    r"(friends?|follow(ers?|ing|ees?|s)|neighbou?rs|contacts|connections)(_?ids)?(\.id)?"
)
_NEIGHBOUR_FILE_PATTERN = re.compile(r"follow(ers|ing|s)|friends", re.I)
_POST_COLUMN_PATTERNS = {
    "author": r"(author|user|member|account|poster)(_?id|\.id)?",
    "id": r"(post|tweet|status|comment|message)_?id",
    "text": r"text|body|content|message",
    "place": r"place|location|venue",
    "time": r"time|timestamp|date|(created|posted|published)(_at|_on)?",
    "lat": "|".join(LATITUDE_COLUMNS),
    "lon": "|".join(LONGITUDE_COLUMNS),
}
_CRAWL_TIME_COLUMN_PATTERN = r"(crawl|fetch|scrap|retriev|updat)(ed)?_?(at|time|date)"
_PERSONAL_COLUMN_PATTERN = re.compile(
    "|".join(
        [*CANONICAL_NAME_PATTERNS, *CANONICAL_NAME_PATTERNS.values(), "gender", *LATITUDE_COLUMNS, *LONGITUDE_COLUMNS]
    )
)
_TECHNICAL_COLUMN_PATTERN = re.compile(
    r"(.*[_.])?(count|id|id_str|index|avatar|image|image_url|color|cursor|\$oid)|.*_at|followers|following"
)


@dataclass
class InferredTable:
    """The inferred role and mapping of one table of a job, and the columns to exclude from its attributes."""

    role: str
    files: list[Location]
    mapping: dict[str, Any]
    excluded_columns: list[str] = field(default_factory=list)


def infer_tables(path: str, encoding: str, diagnostics: Diagnostics) -> list[InferredTable]:
    """Infer the tables under `path`, grouping files with equal mappings. Unrecognized files get role `unknown`."""
    groups: dict[str, InferredTable] = {}
    files_by_directory: defaultdict[Location, list[Location]] = defaultdict(list)
    for file in files.find_files(Table(path=[path])):
        files_by_directory[file.parent].append(file)
    for siblings in files_by_directory.values():
        tables_by_key: dict[object, list[InferredTable]] = {}
        for file in siblings:
            # In a directory of over 200 neighbour lists or shards, read one file for each file type and name pattern.
            cache_key = (
                (split_file_name(file.uri)[1:], bool(_NEIGHBOUR_FILE_PATTERN.search(file.uri)))
                if len(siblings) > 200
                else file
            )
            if not tables_by_key.get(cache_key):
                scan = TableScan("", Table(path=[file.uri], encoding=encoding), diagnostics)
                batch = next(scan.map_batches(lambda rows: rows.batch), None)
                partition_columns = files.parse_partition_columns(file, Table(path=[path]))
                tables_by_key[cache_key] = (
                    _infer_file_tables(file, batch.add_constant_columns(partition_columns), path) if batch else []
                )
            for table in tables_by_key[cache_key]:
                group_mapping = {
                    key: value for key, value in table.mapping.items() if key not in ("attributes", "kinds")
                }
                group = groups.setdefault(
                    repr([table.role, group_mapping]),
                    InferredTable(table.role, [], group_mapping, table.excluded_columns),
                )
                group.files.append(file)
                for key in table.mapping.keys() - group_mapping.keys():
                    group.mapping[key] = table.mapping[key] | group.mapping.get(key, {})
    tables = list(groups.values())
    if not any(table.role == "profiles" for table in tables):  # a format's posts embed their authors' profiles
        post_tables = [table for table in tables if table.role == "posts" and "format" in table.mapping]
        tables += [InferredTable("profiles", table.files, table.mapping) for table in post_tables]
    return tables


def _infer_file_tables(file: Location, batch: Batch, root: str) -> list[InferredTable]:
    """Infer the tables in `file`, which is under the path `root`, from its name and its first `batch`."""
    column_names, (stem, file_type, _) = batch.get_column_names(), split_file_name(file.uri)
    relative_path = file.uri.removeprefix(root.rsplit("/", 1)[0])
    is_neighbour_list = bool(_NEIGHBOUR_FILE_PATTERN.search(relative_path))

    def build_table(role: str, **mapping: Any) -> InferredTable:
        return InferredTable(role, [file], mapping)

    if is_opt_out_file(file) or is_opt_out_file(file.parent):
        return [build_table("opt_out")]
    for name in list_builtin_names("format"):
        builtin_format = load_builtin("format", name, [])
        roles = [
            role
            for role, signatures in builtin_format.get("signs", {}).items()
            if any({*map(normalize_column_name, signature)} <= {*column_names} for signature in signatures)
        ]
        if (
            "profiles" in roles
            and (is_neighbour_list or builtin_format.get("relations_in_profiles"))
            and "relations" not in roles
        ):
            roles.append("relations")
        if roles:
            extra_attributes = _find_extra_attributes(builtin_format.get("profiles", {}), column_names)
            return [
                build_table(role, format=name, **(extra_attributes if role == "profiles" else {})) for role in roles
            ]
    if re.fullmatch(r"\d+\.edges", file.uri.rsplit("/", 1)[-1]):
        return [build_table("relations", format="snap")]
    if normalize_column_name(stem) in ("anchors", "rejected", "review"):
        return [build_table(normalize_column_name(stem))]
    if file_type == "graphml":
        return [_infer_profile_table(file, batch, column_names, "id", ""), build_table("relations")]
    if "1" in column_names and (not batch.line_numbers or re.match("readme|licen[cs]e|notes", stem, re.I)):
        return [build_table("unknown")]
    if column_names == ["1"]:
        return [
            build_table("relations", src="$owner", dst=1)
            if is_neighbour_list or stem.isdigit()
            else build_table("unknown")
        ]
    src, dst = (_find_first_match(column_names, [pattern]) for pattern in _ENDPOINT_COLUMN_PATTERNS)
    id_column = _find_first_match(column_names, _ID_COLUMN_PATTERNS[:3])
    if (
        len(column_names) == 2
        and all(re.fullmatch(r".+_?id(_?[12ab])?", name) for name in column_names)
        and not (src and dst)
    ):
        src, dst = column_names
    if src and dst and src != dst and not (id_column and src.startswith(("user", "follower", "member", "account"))):
        return [
            build_table(
                "links" if normalize_column_name(stem) == "links" and _has_sibling_node_file(file) else "relations",
                src=src,
                dst=dst,
            )
        ]
    if normalize_column_name(stem) == "nodes" and {"id", "type"} <= set(column_names) <= {"id", "type", "text"}:
        return [build_table("nodes")]
    post_columns = {
        role: column
        for role, pattern in _POST_COLUMN_PATTERNS.items()
        if (column := _find_first_match(column_names, [pattern]))
    }
    if {"author", "text"} <= set(post_columns) or {"author", "time", "lat", "lon"} <= set(post_columns):
        return [build_table("posts", **post_columns)]
    records_path = ""
    if isinstance(batch, DocumentBatch) and not _find_first_match(
        [name for name in column_names if "." not in name], _ID_COLUMN_PATTERNS
    ):
        records_path = (_find_first_match(column_names, [r".*\.(id|id_str|user_?id|uid)"]) or "").rpartition(".")[0]
    record_columns = (
        [name.removeprefix(f"{records_path}.") for name in column_names if name.startswith(f"{records_path}.")]
        if records_path
        else column_names
    )
    id_column = _find_first_match(record_columns, [*_ID_COLUMN_PATTERNS, CANONICAL_NAME_PATTERNS["username"]]) or next(
        iter(record_columns), None
    )
    if not id_column or id_column == "1" or any(re.search(r"\w@\w|://", name) for name in column_names):
        # The first line is data, not a header.
        return [build_table("unknown")]
    records = {"records": f"{records_path}[]"} if records_path else {}
    delimiters = {
        name: _infer_list_delimiter(batch.get_column(f"{records_path}.{name}".lstrip(".")))
        for name in filter(_NEIGHBOUR_COLUMN_PATTERN.fullmatch, record_columns)
    }
    list_columns = {name: delimiter or "[]" for name, delimiter in delimiters.items() if delimiter or "." in name}
    profile_columns = [
        name for name in record_columns if not any(name.split(".")[0] == path.split(".")[0] for path in list_columns)
    ]
    tables = [_infer_profile_table(file, batch, profile_columns, id_column, records_path)]
    for name, delimiter in list_columns.items():
        head, dot, rest = name.partition(".")
        dst_column = {"column": f"{head}[]{dot}{rest}"} if delimiter == "[]" else {"column": name, "split": delimiter}
        tables.append(build_table("relations", **records, src=id_column, dst={**dst_column, "optional": True}))
    if (
        is_neighbour_list
        and not list_columns
        and files.list_owner_candidates(file)[-1] not in (root.rsplit("/", 1)[-1], "")
    ):
        tables.append(build_table("relations", **records, src="$owner", dst=id_column))
    return tables


def _find_extra_attributes(profile_mapping: dict[str, Any], column_names: list[str]) -> dict[str, Any]:
    """Return an `attributes` mapping for the personal columns that a format's `profile_mapping` does not use.

    A crawler may add such columns to the format's records. The result is empty if there are none.
    """
    if not (format_attributes := profile_mapping.get("attributes")):
        return {}
    mapped_names = {
        *format_attributes,
        *(normalize_column_name(column.column) for column in ProfileTable(path=[""], **profile_mapping).list_columns()),
    }
    extra_attributes = {
        canonicalize_column_name(name): name
        for name in column_names
        if _PERSONAL_COLUMN_PATTERN.fullmatch(name) and not {name, canonicalize_column_name(name)} & mapped_names
    }
    return {"attributes": extra_attributes} if extra_attributes else {}


def _infer_profile_table(
    file: Location, batch: Batch, column_names: list[str], id_column: str, records_path: str
) -> InferredTable:
    """Infer a profiles table from `column_names`, without technical columns. `records_path` is empty if flat."""
    time_column = _find_first_match(column_names, [_CRAWL_TIME_COLUMN_PATTERN])
    mapping: dict[str, Any] = {
        key: value
        for key, value in {
            "records": records_path and f"{records_path}[]",
            "id": id_column,
            "time": time_column,
        }.items()
        if value
    }
    attributes, attribute_types, excluded_columns = {}, {}, []
    for column in column_names:
        cells = batch.get_column(f"{records_path}.{column}".lstrip("."))
        if column in (id_column, time_column) or cells is None:
            continue
        if _TECHNICAL_COLUMN_PATTERN.fullmatch(column):
            excluded_columns.append(column)
            continue
        canonical_name = canonicalize_column_name(column)
        name = canonical_name if canonical_name not in column_names and canonical_name not in attributes else column
        attributes[name] = column
        if attribute_type := _infer_column_type(
            name, values.to_trimmed_text(cells[:_SAMPLE_ROW_COUNT]).drop_null(), values.is_numeric(cells.type)
        ):
            attribute_types[name] = attribute_type
    return InferredTable(
        "profiles",
        [file],
        mapping | {"attributes": attributes} | ({"kinds": attribute_types} if attribute_types else {}),
        excluded_columns,
    )


def _infer_column_type(name: str, text: pa.Array, is_numeric: bool) -> str | None:
    """Return `vector`, `html` or the field type for the sample `text` of attribute `name`, or else None."""
    number_pattern = r"-?[\d.]+(e[-+]?\d+)?"
    is_list = pc.all(
        pc.match_substring_regex(text, rf"^\[?\s*{number_pattern}([,\s]+{number_pattern}){{2,}}\s*\]?$")
    ).as_py()
    if is_list and values.count_true(pc.match_substring(text, ".")):
        return "vector"
    if values.count_true(pc.match_substring_regex(text, r"</(p|a|span|div|b|i)>|<br\s*/?>")):
        return "html"
    (detector := FieldTypeDetector()).observe_values("source", name, text, None)
    return None if is_numeric else detector.infer_field_type(name)


def _infer_list_delimiter(cells: pa.Array | None) -> str | None:
    """Return `[]` if `cells` contains lists of ids, their delimiter if delimited, or None for scalars like counts."""
    if cells is None:
        return None
    if pa.types.is_nested(cells.type):
        lengths = pc.list_value_length(values.to_string_lists(cells))
        is_count = pc.all(pc.utf8_is_digit(values.to_trimmed_text(cells))).as_py() and not values.count_true(
            pc.not_equal(lengths, 1)
        )
        return None if is_count else "[]"
    text = values.to_trimmed_text(cells)
    if values.count_true(pc.starts_with(text, "[")):
        return "[]"
    if pc.all(pc.match_substring_regex(text, r"^\d{1,3}(,?\d{3})*$")).as_py():
        return None
    return next((delimiter for delimiter in ";|, " if values.count_true(pc.match_substring(text, delimiter))), None)


def _has_sibling_node_file(file: Location) -> bool:
    """Return whether the directory of `file` contains both a `nodes` and a `profiles` table."""
    stems = {normalize_column_name(split_file_name(name)[0]) for name in file.parent.list_names()}
    return {"nodes", "profiles"} <= stems


def _find_first_match(names: list[str], patterns: Iterable[str]) -> str | None:
    """Return the first of `names` that fully matches a pattern, trying `patterns` in order, or None."""
    return next((name for pattern in patterns for name in names if re.fullmatch(pattern, name)), None)
