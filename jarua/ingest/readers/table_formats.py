"""Detects table formats such as Delta and Iceberg, whose directories also contain the Parquet files of deleted rows."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache

from jarua.config.file_types import split_file_name
from jarua.errors import Refusal
from jarua.ingest.readers.delta import DeltaDirectory
from jarua.storage.location import Location

DELTA_LOG = "_delta_log"
_DELTA = "Delta"
_DELTA_METADATA = {DELTA_LOG, "_change_data"}


def _has_iceberg_metadata(directory: Location) -> bool:
    metadata = directory / "metadata"
    return metadata.is_directory() and any(
        re.search(r"\.metadata\.json(\.gz)?$", name) for name in metadata.list_names()
    )


_DETECTORS: dict[str, Callable[[Location], bool]] = {
    _DELTA: lambda directory: (directory / DELTA_LOG).is_directory(),  # first: UniForm adds the other formats' metadata
    "Iceberg": _has_iceberg_metadata,
    "Hudi": lambda directory: (directory / ".hoodie").is_directory(),
    "Paimon": lambda directory: (directory / "schema/schema-0").exists(),
}


def detect_table_format(directory: Location) -> str | None:
    """Return the name of the format if `directory` is the root of a table."""
    for name, detect in _DETECTORS.items():
        try:
            if detect(directory):
                return name
        except OSError as error:  # access to a file does not imply permission to list its parent directories
            if not isinstance(error, PermissionError) and "ACCESS_DENIED" not in str(error):
                raise
    return None


def replace_table_files(files: Sequence[Location], path: str) -> list[Location]:
    """Return `files`, the matches of `path`, with the files of each Delta table replaced by its root directory.

    Raise `Refusal` if they include only some of a Delta table's data files, or belong to a table of another format.
    """
    detect_format = cache(detect_table_format)
    directories = dict.fromkeys(file.parent for file in files if split_file_name(file.uri)[1] in ("parquet", None))
    roots = {directory: next(filter(detect_format, _list_ancestors(directory)), None) for directory in directories}
    tables = list(dict.fromkeys(filter(None, roots.values())))
    if not tables:
        return list(files)
    selected = {file.parent.resolve_symlinks() / file.uri.rpartition("/")[2] for file in files}
    for root in tables:
        if (name := detect_format(root)) != _DELTA:
            raise Refusal(
                f"{path}: jarua does not read the {name} table {root}, whose Parquet files may include deleted rows. "
                "Export its current version as Parquet or as a Delta table."
            )
        if not selected.issuperset(_list_data_files(root)):
            raise Refusal(
                f"{path}: selects only some files of the Delta table {root}, which may include deleted rows. "
                f"Set path to {root}, and select rows with `where`."
            )

    def is_in_table(file: Location) -> bool:
        is_other_type = split_file_name(file.uri)[1] not in ("parquet", None)
        if is_other_type and file.parent in tables:  # such as a CSV file saved next to the data files
            return False
        return bool(roots.get(file.parent)) or any(ancestor in tables for ancestor in _list_ancestors(file.parent))

    return [*(DeltaDirectory(root.uri) for root in tables), *(file for file in files if not is_in_table(file))]


def _list_ancestors(directory: Location) -> Iterator[Location]:
    """Yield `directory` and the directories that contain it: by its path, then with symbolic links resolved."""
    for ancestor in directory, directory.resolve_symlinks():
        while ancestor.path and not ancestor.uri.endswith(":/"):
            yield ancestor
            if ancestor.uri.endswith("/.."):
                break
            ancestor = ancestor.parent


def _list_data_files(root: Location) -> Iterator[Location]:
    """Yield the Parquet files of all versions of the Delta table `root`, with directory symlinks resolved."""
    for info in root.list_files():
        *directories, name = info.path.removeprefix(f"{root.path}/").split("/")
        is_hidden = any(part.startswith(".") or part in _DELTA_METADATA for part in (*directories, name))
        if name.endswith(".parquet") and not is_hidden:
            yield Location("/".join([root.uri, *directories])).resolve_symlinks() / name
