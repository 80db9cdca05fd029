"""The cache directory. It contains executable code, so no other user may be able to write to it."""

import os
import stat
import tempfile
from contextlib import suppress
from pathlib import Path


def get_user_cache_directory() -> Path:
    """Return jarua's directory under `XDG_CACHE_HOME` or `~/.cache`. It may be missing or read-only."""
    try:
        return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "jarua"
    except RuntimeError:  # HOME is unset, and the uid has no passwd entry
        return _get_temporary_cache_directory()


def create_cache_directory(name: str = "") -> Path:
    """Create and return the cache's subdirectory `name`, which only this user can write to.

    It is in the user's cache directory or, if that is read-only or writable by others, in the temporary directory.
    Raise `OSError` if neither can be used.
    """
    with suppress(OSError):
        return _create_private_directory(get_user_cache_directory() / name)
    return _create_private_directory(_get_temporary_cache_directory() / name)


def _get_temporary_cache_directory() -> Path:
    return Path(tempfile.gettempdir()) / f"jarua-cache-{os.geteuid()}"


def _create_private_directory(path: Path) -> Path:
    """Check every ancestor too, since whoever can write to one can replace the directories below it."""
    path = path.resolve()
    for directory in (*reversed(path.parents), path):
        with suppress(FileExistsError):
            if not directory.exists():
                directory.mkdir(0o700)
        status = directory.lstat()
        is_sticky_ancestor = status.st_mode & stat.S_ISVTX and directory != path
        is_shared = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH) and not is_sticky_ancestor
        if is_shared or status.st_uid not in (0, os.geteuid()):
            raise PermissionError(f"{directory} is writable by other users. Set XDG_CACHE_HOME to a private directory.")
    if not os.access(path, os.W_OK | os.X_OK):
        raise PermissionError(f"{path} is not writable. Set XDG_CACHE_HOME to a writable directory.")
    return path
