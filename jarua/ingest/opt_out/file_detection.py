"""Detects files that are named like opt-out lists, so that no list is ignored silently."""

import re
from collections.abc import Iterable, Iterator

from jarua.config.file_types import split_file_name
from jarua.config.inputs import IdTable, Inputs
from jarua.errors import Refusal
from jarua.ingest.opt_out.scope import LIST_NAME_PATTERN
from jarua.ingest.readers import files, unsupported_formats
from jarua.storage.location import Location


def is_opt_out_file(location: Location, among_users: bool = False) -> bool:
    """Return whether `location` is named like an opt-out list.

    For a directory, and if `among_users` (the sibling files are named after users), the stem must be a list's name,
    such as `opt_out_2027`, and not merely contain one.
    """
    name = location.uri.rsplit("/", 1)[-1]
    if name.startswith((".", "~$")) or not re.search(LIST_NAME_PATTERN, name, re.I):
        return False
    stem, *extensions = split_file_name(name)
    if among_users or location.is_directory():
        return bool(re.fullmatch(rf"{LIST_NAME_PATTERN}(?:[-_ ]?lists?)?[\W\d_]*", stem, re.I))
    if re.search(r"\.ya?ml$", name):
        return not re.search(rb"\b(source|networks)\W*:", location.read_bytes())  # a job may be named after its list
    is_data = any(extensions) or unsupported_formats.get_extension_error(name)
    return bool(is_data or (re.match(LIST_NAME_PATTERN, name, re.I) and not re.search(r"\.(py|sh|log)$", name)))


def check_unreferenced_opt_out_files(
    inputs: Inputs, directories: Iterable[Location], among_users: bool = False
) -> Iterator[str]:
    """Yield an error for each file in `directories` that is named like an opt-out list but is not in `inputs`."""
    candidates = [
        location
        for directory in directories
        for location in _list_children(directory)
        if is_opt_out_file(location, among_users)
    ]
    try:
        opt_out_tables = (
            [table for _, table in inputs.iter_tables() if isinstance(table, IdTable)] if candidates else []
        )
        referenced_uris = {file.resolve_symlinks().uri for table in opt_out_tables for file in files.find_files(table)}
    except Refusal:
        return  # this error is reported when the list is read
    for location in candidates:
        uri = location.resolve_symlinks().uri
        if not any(file == uri or file.startswith(f"{uri}/") for file in referenced_uris):
            yield (
                f"{location} looks like an opt-out list, but would not be read. Add it to the job's `opt_out`, or "
                'move it. In a job directory, name it "opt_out" with a supported extension, or put all lists in a '
                "directory opt_out."
            )


def _list_children(directory: Location) -> list[Location]:
    """Return the children of `directory`, or an empty list if it is not a directory or cannot be listed."""
    try:
        return [directory / name for name in directory.list_names()] if directory.is_directory() else []
    except OSError, ValueError:  # read access to a job's files does not imply permission to list their directory
        return []
