"""`jarua init`: infers the tables and column mappings of input files, and writes a job file for them."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise, takewhile
from typing import Any

import yaml
from pydantic import ValidationError

from jarua.config.file_types import split_file_name
from jarua.config.inputs import Table, normalize_column_name
from jarua.config.job_tree import NETWORK_TABLES, PAIR_TABLES
from jarua.errors import Refusal
from jarua.ingest.diagnostics import Diagnostics
from jarua.ingest.inference.table_mapping import InferredTable, infer_tables
from jarua.ingest.opt_out.file_detection import is_opt_out_file
from jarua.ingest.readers import files
from jarua.schemas.tables import PAIR_ENDS
from jarua.storage.location import Location

_JOB_FILE_HEADER = """\
# A jarua job, inferred from the names and first rows of the files. Review it, then run `jarua check` on it.
# Paths are relative to this file's directory. Attributes with the same name in two networks are compared."""
_SHARD_PATTERN = re.compile(r"(?i)(part|shard|page|chunk|batch)[_-]?\d+|(?<!\d)0\d+")
_ENTITY_ANCHORS_COMMENT = (
    "Accounts known to be one person, as person_id, network and account_id. Even a few dozen help."
)
_COMMENTS_BY_KEY = {
    "profiles": "One record for each user.",
    "relations": "src follows dst. Columns named type and weight are used too.",
    "nodes": "Posts, places and other entities that are not users.",
    "links": "From a user to a node, or between two nodes.",
    "posts": "What each user wrote, and when and where.",
    "anchors": "Pairs known to be one person, as source_id and target_id. Even a few dozen help.",
    "rejected": "Pairs known to be two people.",
    "review": "Verdicts saved from report.html.",
    "format": "a built-in mapping; keys written here override it",
    "time": "if a user's rows differ, the latest is used",
    "attributes": "attribute name: input column",
    "kinds": "text, html, number, vector, name, handle, email, phone, date, url or place",
}


def write_job_file(paths: Sequence[str], output_path: str, encoding: str = "utf-8") -> Location:
    """Infer a job with one network for each of `paths`, write it to `output_path`, and return that location.

    Two paths become `source` and `target`, unless they are all the children of a `networks` directory. Any other count
    becomes named networks. Raises `Refusal` if `output_path` exists.
    """
    job_file = Location.from_path(output_path)
    if job_file.exists():
        raise Refusal(f"{job_file} exists already. Remove it, or pass another path as --out.")
    try:
        Table(path=[*paths], encoding=encoding)
    except ValidationError:
        raise Refusal(f'--encoding: "{encoding}" is not an encoding. Try utf-8, utf-16, cp1252 or gb18030.') from None
    locations, job_directory, inferred_tables = (
        list(map(Location.from_path, paths)),
        job_file.parent,
        _infer_network_tables(paths, encoding),
    )
    if len(paths) > len(PAIR_ENDS):
        _validate_distinct_networks(locations, inferred_tables)
    parent_directories = {location.parent for location in locations}
    # In a job directory, the anchors are next to `networks`, and refer to all of its networks.
    networks_directories = {
        parent
        for parent in parent_directories
        if parent.uri.endswith("/networks") and {*_list_children({parent})} <= {*locations}
    }
    is_pair = len(paths) == len(PAIR_ENDS) and not networks_directories
    tables_by_network = dict(
        zip(PAIR_ENDS if is_pair else _infer_network_names(locations), inferred_tables, strict=True)
    )
    network_lines = []
    for name, tables in tables_by_network.items():
        network_lines += [
            "",
            f"{_render_inline_yaml(name)}:",
            *([f"  encoding: {_render_inline_yaml(encoding)}"] if encoding != "utf-8" else []),
        ]
        network_lines += (f"  {line}" for line in _render_network(tables, job_directory))
    if not is_pair:
        network_lines = ["", "networks:", *(line and f"  {line}" for line in network_lines[1:])]
    lines = [_JOB_FILE_HEADER, *network_lines, "", "# The networks in which a person may have several accounts."]
    lines += [
        f"# duplicates: {_render_inline_yaml([*tables_by_network])}",
        *_render_labels_and_opt_out(
            parent_directories | {parent.parent for parent in networks_directories},
            tables_by_network,
            job_directory,
            is_pair,
        ),
    ]
    lines += ["", "# Attributes to exclude, such as one that leaks the labels.", "# ignore: [email]"]
    lines += ["", "# Attribute types. Columns of text files are text by default.", "# kinds: {age: number}", ""]
    job_file.write_bytes("\n".join(lines).encode())
    return job_file


def _infer_network_names(locations: list[Location]) -> list[str]:
    """Name each network after the last path component that is unique, such as `forum` in `forum/users.csv`.

    Falls back to `network1`, `network2` and so on if no component distinguishes all `locations`.
    """
    reversed_parts = (
        [part for part in location.uri.split("/")[::-1] if not re.search(r"[*?\[]", part)] for location in locations
    )
    for level in zip(*reversed_parts, strict=False):
        names = [
            re.sub(r"[^\w.-]+", "_", split_file_name(part)[0] if split_file_name(part)[1] else part) for part in level
        ]
        if all(names) and len(set(map(normalize_column_name, names))) == len(names):
            return names
    return [f"network{index + 1}" for index in range(len(locations))]


def _infer_network_tables(paths: Sequence[str], encoding: str) -> list[list[InferredTable]]:
    """Return the inferred tables of each of `paths`. Raises one `Refusal` with the errors of all paths."""
    diagnostics, inferred_tables = Diagnostics(), []
    for path in paths:
        error_count = len(diagnostics.errors)
        try:
            inferred_tables.append(infer_tables(Location.from_path(path).uri, encoding, diagnostics))
        except Refusal as error:
            diagnostics.errors += error.errors
        if len(diagnostics.errors) == error_count and not any(
            table.role in ("profiles", "relations") for table in inferred_tables[-1]
        ):
            diagnostics.errors.append(f"{path}: no file looks like profiles or relations. Pass the files' paths.")
    diagnostics.raise_if_errors()
    return inferred_tables


def _list_children(directories: set[Location]) -> list[Location]:
    return [
        directory / name for directory in directories if directory.is_directory() for name in directory.list_names()
    ]


def _validate_distinct_networks(locations: list[Location], inferred_tables: list[list[InferredTable]]) -> None:
    """Raise `Refusal` if two of `locations` appear to be tables or shards of one network.

    This happens when the shell expands an unquoted glob into one argument for each file.
    """
    has_profiles_by_path = [
        (location, any(table.role == "profiles" for table in tables))
        for location, tables in zip(locations, inferred_tables, strict=True)
    ]
    for (first, first_has_profiles), (second, second_has_profiles) in pairwise(
        sorted(has_profiles_by_path, key=lambda item: item[0].uri)
    ):
        if first.parent == second.parent and not first.is_directory() and not second.is_directory():
            are_shards = first != second and _SHARD_PATTERN.sub("", first.uri) == _SHARD_PATTERN.sub("", second.uri)
            if are_shards or first_has_profiles != second_has_profiles:
                raise Refusal(
                    f"{first} and {second} look like parts of one network. Pass its directory, or quote its glob. "
                    "If they are two networks, move each to a separate directory."
                )


def _render_labels_and_opt_out(
    parent_directories: set[Location],
    tables_by_network: dict[str, list[InferredTable]],
    job_directory: Location,
    is_pair: bool,
) -> Iterator[str]:
    """Yield the YAML lines for the labelled pairs and opt-out lists among the networks' files or next to them."""
    candidate_files = [
        *_list_children(parent_directories),
        *(file for tables in tables_by_network.values() for table in tables for file in table.files),
    ]
    for role in PAIR_TABLES:
        paths = _format_relative_paths(
            [file for file in candidate_files if split_file_name(file.uri)[0].lower() == role], job_directory
        )
        comment = _ENTITY_ANCHORS_COMMENT if role == "anchors" and not is_pair else _COMMENTS_BY_KEY[role]
        yield from ("", f"# {comment}", f"{role}: {_render_inline_yaml(paths)}" if paths else f"# {role}: {role}.csv")
    global_opt_out_files = list(filter(is_opt_out_file, _list_children({*parent_directories, job_directory})))
    opt_out_paths = {
        name: _format_relative_paths(
            [*global_opt_out_files, *(file for table in tables if table.role == "opt_out" for file in table.files)],
            job_directory,
        )
        for name, tables in tables_by_network.items()
    }
    yield from ("", "# Ids of users to exclude, with their relations and posts.")
    yield f"opt_out: {_render_inline_yaml(opt_out_paths)}" if any(opt_out_paths.values()) else "# opt_out: opt_out.txt"


def _render_network(tables: list[InferredTable], job_directory: Location) -> Iterator[str]:
    """Yield the YAML lines for one network's `tables`, with comments that list the unused columns and files."""
    for role in NETWORK_TABLES:
        if role_tables := [table for table in tables if table.role == role]:
            yield from (f"# {_COMMENTS_BY_KEY[role]}", f"{role}:")
        for table in role_tables:
            yield f"  - path: {_render_inline_yaml(_format_relative_paths(table.files, job_directory))}"
            for key, value in table.mapping.items():
                comment = (
                    f"  # {_COMMENTS_BY_KEY[key]}"
                    if key in _COMMENTS_BY_KEY and (role, key) != ("posts", "time")
                    else ""
                )
                if key == "attributes" and value:
                    yield f"    {key}:{comment}"
                    yield from (
                        f"      {_render_inline_yaml(name)}: {_render_inline_yaml(column)}"
                        for name, column in value.items()
                    )
                else:
                    yield f"    {key}: {_render_inline_yaml(value)}{comment}"
            if table.excluded_columns:
                yield f"    # Excluded as ids, counts or dates: {_render_inline_yaml(table.excluded_columns)}"
    for table in tables:
        if table.role == "unknown":
            paths = _format_relative_paths(table.files, job_directory)
            yield f"# Not used, as their role could not be inferred: {_render_inline_yaml(paths)}"


def _format_relative_paths(locations: list[Location], job_directory: Location) -> str | list[str]:
    """Return `locations` relative to `job_directory`, as globs where those match exactly the same files.

    A single path is returned as a string.
    """
    uris = sorted({file.uri for file in locations})
    uri_groups = [
        list(group) for _, group in groupby(sorted(uris, key=_get_directory_and_suffix), _get_directory_and_suffix)
    ]
    uris = _find_equivalent_glob(uris) or [uri for group in uri_groups for uri in _find_equivalent_glob(group) or group]
    paths = [
        os.path.relpath(uri, job_directory.uri) if job_directory.is_local and "://" not in uri else uri for uri in uris
    ]
    return paths[0] if len(paths) == 1 else paths


def _get_directory_and_suffix(uri: str) -> tuple[str, str]:
    """Return the parent directory of `uri` and its extensions, such as `.csv.gz`."""
    directory, _, name = uri.rpartition("/")
    return directory, name.removeprefix(split_file_name(name)[0])


def _find_equivalent_glob(uris: list[str]) -> list[str]:
    """Return a list of one glob that matches exactly `uris`, or an empty list if none does.

    The glob starts above partition directories such as `city=Oslo`, so that they are read as columns.
    """
    levels = zip(*(uri.split("/")[:-1] for uri in uris), strict=False)
    prefix = "/".join(names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels))
    prefix, is_partitioned = re.subn(r"(/[^/]+=[^/]*)+$", "", prefix)
    if len(uris) + is_partitioned < 2 or len({_get_directory_and_suffix(uri)[1] for uri in uris}) > 1:
        return []
    globs = (f"{prefix}/{wildcard}*{_get_directory_and_suffix(uris[0])[1]}" for wildcard in ("", "*/", "**/"))
    return next(([glob] for glob in globs if _expand_glob(glob) == uris), [])


def _expand_glob(glob: str) -> list[str]:
    """Return the sorted URIs of the files that `glob` matches, or an empty list if it is rejected."""
    try:
        return sorted(file.uri for file in files.find_files(Table(path=[glob])))
    except Refusal:
        return []


def _render_inline_yaml(value: Any) -> str:
    """Return `value` as one line of YAML, quoted where needed so that column and file names load unchanged."""
    needs_escapes = any(escape in repr(value) for escape in ("\\n", "\\r", "\\x", "\\u"))
    text = yaml.safe_dump(
        [value],
        default_flow_style=True,
        default_style='"' if needs_escapes else None,
        allow_unicode=True,
        width=2**31,
        sort_keys=False,
    )
    return text.strip()[1:-1]
