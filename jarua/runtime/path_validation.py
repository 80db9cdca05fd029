"""Rejects a run directory whose files the job would read as input."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from jarua.config.inputs import Inputs
from jarua.errors import Refusal
from jarua.schemas.run_files import COMMIT_MARKER_FILE, RESULT_FILES
from jarua.storage.location import Location

_SAMPLE_OUTPUT_PATHS = (*RESULT_FILES, f"work/step/{COMMIT_MARKER_FILE}", "work/step/attempt/table/part-0.parquet")
"""One example of each type of path that a run writes, relative to the run directory."""


def validate_output_directory(inputs: Inputs, root: Location) -> None:
    """Raise `Refusal` if a path or glob in `inputs` would match files that a run writes in `root`.

    Call it before writing to `root`, whose symbolic links must be resolved.
    """
    result_files = {root / name for name in RESULT_FILES}  # a job may name a result file explicitly as an input
    output_paths = [
        output_path
        for name in _SAMPLE_OUTPUT_PATHS
        for output_path in _iter_enclosing_paths(PurePosixPath((root / name).uri))
    ]
    for name, table in inputs.iter_tables():
        for path in table.path:
            input_location = Location(path).resolve_symlinks()
            pattern = PurePosixPath(input_location.uri)
            if input_location not in result_files and any(
                output_path == pattern or output_path.full_match(pattern) for output_path in output_paths
            ):
                raise Refusal(
                    f"--out {root} is inside {path}, which the job reads as {name}, so the run would read its output "
                    "as input. Set --out to a directory outside it."
                )


def _iter_enclosing_paths(file: PurePosixPath) -> Iterator[PurePosixPath]:
    """Yield `file` and the ancestors from which a recursive read reaches it. Such a read skips hidden directories."""
    for path in (file, *file.parents):
        yield path
        if path.name.startswith("."):
            return
