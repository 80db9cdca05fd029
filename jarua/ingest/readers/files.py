"""Resolves a table's paths to files, and derives owner ids and partition columns from file paths."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from urllib.parse import unquote

import pyarrow as pa

from jarua.config.file_types import split_file_name
from jarua.config.inputs import IdTable, Table, TruthTable
from jarua.errors import Refusal, format_suggestion
from jarua.ingest.readers import unsupported_formats
from jarua.ingest.readers.delta import DeltaDirectory
from jarua.ingest.readers.table_formats import DELTA_LOG, replace_table_files
from jarua.storage.location import Location

_NEIGHBOUR_LIST_PATTERN = r"(?:followers|following|follows|friends)(?:[-_ ](?:accounts|list|ids))?"
_PAGE_SUFFIX_PATTERN = re.compile(
    r"(?:(?:(?<=[-_. ]followers)|(?<=[-_. ]following)|(?:^|[-_. ])page)[-_. ]?\d+)?(?: \(\d+\))?$", re.I
)
_OWNER_PATTERN = re.compile(
    rf"(.*)[-_. ]{_NEIGHBOUR_LIST_PATTERN}(?:[-_. ].*)?|{_NEIGHBOUR_LIST_PATTERN}(?:[-_. ](?:of[-_. ])?(.*))?", re.I
)


def find_files(table: Table, skipped: list[Location] | None = None) -> list[Location]:
    """Return the files that the paths, directories and globs of `table` match, in a deterministic order.

    Truth files are excluded unless `table` is a `TruthTable`, and a Delta table counts as one file. Files of unknown
    type in a directory are appended to `skipped`, unless they probably contain rows of the table. Raise `Refusal` for
    those, and for a path that is missing or unreadable.
    """
    files: list[Location] = []
    errors = []
    for path in table.path:
        location = Location(path)
        try:
            matches = list(expand_glob(location))
            candidates = replace_table_files([file for match in matches for file in _walk_files(match)], path)
            candidates = [file for file in candidates if not _is_disallowed_truth_file(file, table)]
            explicit = {*matches, *(file for file in candidates if isinstance(file, DeltaDirectory))}
            untyped = {
                file
                for file in candidates
                if not (table.file_type or file in explicit or any(split_file_name(file.uri)[1:]))
            }
            for file in sorted(untyped, key=str):
                if cause := _get_unknown_type_error(file, table):
                    errors.append(f"{file}: {cause} Or move it out of {path}.")
                elif skipped is not None:
                    skipped.append(file)
            if _is_disallowed_truth_file(location, table):
                errors.append(f"{path}: a truth file is for `jarua evaluate` alone. Put anchors in a separate file.")
            elif not matches:
                directory, name = _split_parent_and_name(location)
                suggestion = format_suggestion(name, directory.list_names()) if directory.is_directory() else ""
                errors.append(f"{path}: no such file.{suggestion} Paths are relative to the job file's directory.")
            elif len(candidates) == len(untyped):
                errors.append(f"{path}: contains no file of a known type. List the files, or set file_type.")
            files += (file for file in candidates if file not in untyped)
        except Refusal as input_error:
            errors += input_error.errors
        except (OSError, pa.ArrowException) as error:
            errors.append(f"{path}: cannot be read ({error}). Check the path and your access to it.")
    if errors:
        raise Refusal(*errors[:10])
    return list(dict.fromkeys(files))


def list_owner_candidates(file: Location) -> list[str]:
    """Return the possible ids of the user whose neighbour list `file` contains.

    They range from the full stem to the stem without its list name and page suffix. The last candidate is `7` for
    `7.txt`, `7_followers_2.txt` and `7/friends.txt`.
    """
    stem = split_file_name(file.uri)[0]
    unpaged = _PAGE_SUFFIX_PATTERN.sub("", stem, count=1)
    match = _OWNER_PATTERN.fullmatch(unpaged)
    stripped = (match[1] or match[2]) if match else unpaged
    directory_name = file.uri.split("/")[-2]
    is_ambiguous_number = bool(match and match[2] and stripped.isdigit())  # followers_2: user 2, or page 2
    return (
        list(dict.fromkeys([stem, unpaged, *[directory_name] * is_ambiguous_number, stripped]))
        if stripped
        else [directory_name]
    )


def parse_partition_columns(file: Location, table: Table) -> dict[str, str]:
    """Return the Hive partition columns of `file`, from directories such as `city=Oslo`.

    As in Spark, directories above the path of `table` are ignored.
    """
    uri = f"{file.uri}/" if isinstance(file, DeltaDirectory) else file.uri
    roots = (re.sub(r"/[^/]*[*?[].*", "", path) if not uri.startswith(path) else path for path in table.path)
    relative_path = (
        min(("" if root.startswith(uri) else uri.removeprefix(root) for root in roots), key=len) if "=" in uri else ""
    )
    pairs = re.findall(r"/([^/=]+)=([^/]*)(?=/)", relative_path)
    return {unquote(name): unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "") for name, value in pairs}


def _get_unknown_type_error(file: Location, table: Table) -> str | None:
    """Return the error message for a `file` of unknown type, or None if it can be skipped safely."""
    name = _split_parent_and_name(file)[1]
    if type(table) is Table:  # `jarua init` is sampling files, and the table has no role yet
        return None
    if isinstance(table, IdTable) or re.fullmatch(r"part-[\w-]+", name):
        return (
            unsupported_formats.get_extension_error(name)
            or "its type is not known. Use an extension such as .csv, or set file_type."
        )
    return unsupported_formats.get_extension_error(name)


def _is_disallowed_truth_file(file: Location, table: Table) -> bool:
    """Return whether the stem of `file` is `truth` and `table` is not a `TruthTable`."""
    return split_file_name(file.uri)[0].lower() == "truth" and not isinstance(table, TruthTable)


def _split_parent_and_name(location: Location) -> tuple[Location, str]:
    parent_uri, _, name = location.uri.rpartition("/")
    return Location(parent_uri), name


def _list_visible_names(directory: Location) -> list[str]:
    """Return the names in `directory`, except hidden files, Spark's marker files and Excel's lock files."""
    names = directory.list_names() if directory.is_directory() else []
    markers = ("_SUCCESS", "_metadata", "_common_metadata", "_temporary", "__MACOSX")
    return [name for name in names if not name.startswith((".", "~$")) and name not in markers]


def expand_glob(location: Location) -> Iterator[Location]:
    """Yield the files and directories that match `location`, which may contain `*`, `?`, `[...]` and `**`."""
    if location.exists():  # an existing name such as u[1].csv is literal
        yield location
    elif any(wildcard in location.uri for wildcard in "*?["):
        parent, pattern = _split_parent_and_name(location)
        for directory in expand_glob(parent):
            if pattern == "**":
                yield from _walk_directories(directory)
            else:
                yield from (
                    directory / name
                    for name in _list_visible_names(directory)
                    if name == pattern or fnmatchcase(name, pattern)
                )


def _is_traversable(location: Location) -> bool:
    """Return whether `location` is a directory other than a Delta log.

    A Delta log is treated as a file, so that it identifies its table even if the table has no data files.
    """
    return not location.uri.endswith(f"/{DELTA_LOG}") and location.is_directory()


def _walk_directories(directory: Location) -> Iterator[Location]:
    """Yield `directory` and its visible subdirectories, recursively."""
    if _is_traversable(directory):
        yield directory
        for name in _list_visible_names(directory):
            yield from _walk_directories(directory / name)


def _walk_files(location: Location) -> Iterator[Location]:
    """Yield `location` if it is a file, or else the visible files under it, recursively."""
    if not _is_traversable(location):
        yield location
    for directory in _walk_directories(location):
        yield from (
            directory / name for name in _list_visible_names(directory) if not _is_traversable(directory / name)
        )
