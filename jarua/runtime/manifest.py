"""Reads the manifest of a run directory and checks its format version."""

from typing import Any

from jarua.errors import Refusal
from jarua.schemas.run_files import FORMAT_VERSION, MANIFEST_FILE
from jarua.storage.location import Location


def check_format_version(version: int, root: Location) -> None:
    """Raise `Refusal` if the format `version` of `root` is newer than this release supports."""
    if version > FORMAT_VERSION:
        raise Refusal(f"{root} has format {version}, but this release reads up to {FORMAT_VERSION}. Upgrade jarua.")


def read_manifest(root: Location) -> dict[str, Any] | None:
    """Return the manifest of the last run that finished in `root`, or None if there is no valid one."""
    try:
        manifest = (root / MANIFEST_FILE).read_json()
    except FileNotFoundError, NotADirectoryError, ValueError:
        return None
    return manifest if isinstance(manifest, dict) and {"format_version", "steps", "files"} <= manifest.keys() else None
