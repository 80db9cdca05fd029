"""Weights and checkpoints, streamed to and from the run directory without an in-memory copy."""

import uuid
from typing import Any

import torch

from jarua.storage.location import Location

_LATEST_POINTER_NAME = "latest"


def save_state(state: dict[str, Any], location: Location) -> None:
    """Write `state` to `location` with `torch.save`. A write failure raises the underlying `OSError`."""
    with location.open_write() as stream:
        try:
            torch.save(state, stream)
        except RuntimeError as error:  # torch reports a full disk as a failure to close the archive
            raise error.__context__ if isinstance(error.__context__, OSError) else error from None


def replace_checkpoint(state: dict[str, Any], directory: Location) -> None:
    """Replace the checkpoint in `directory` atomically: a reader gets the previous or the new state, never a part.

    The pointer file `latest` names the complete checkpoint, because an object store renames a file by copying it.
    """
    previous_checkpoint, name = _find_latest_checkpoint(directory), f"{uuid.uuid4().hex[:12]}.pt"
    try:
        save_state(state, directory / name)
    except BaseException:
        (directory / name).delete()
        raise
    (directory / name).flush()
    (directory / _LATEST_POINTER_NAME).write_bytes(name.encode())
    if previous_checkpoint:
        previous_checkpoint.delete()


def load_latest_checkpoint(directory: Location) -> Any:
    """Return the state that `replace_checkpoint` last saved in `directory`, or None."""
    return load_state(file) if (file := _find_latest_checkpoint(directory)) else None


def load_state(location: Location) -> Any:
    """Load the state at `location` onto the CPU, with `weights_only=True`."""
    with location.filesystem.open_input_file(location.path) as file:
        return torch.load(file, map_location="cpu", weights_only=True)


def _find_latest_checkpoint(directory: Location) -> Location | None:
    """Return the checkpoint that the pointer file in `directory` names, or None without a pointer file."""
    return (
        directory / (directory / _LATEST_POINTER_NAME).read_bytes().decode()
        if (directory / _LATEST_POINTER_NAME).exists()
        else None
    )
