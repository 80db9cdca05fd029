"""Computes digests of JSON values and of the package's files, for cache keys."""

import hashlib
import json
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import Any


def hash_json(value: Any) -> str:
    """Return the first 20 hex digits of the SHA-256 of `value` as JSON with sorted keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


@cache
def compute_code_version() -> str:
    """Return a digest of the package's code and data files, which is the same in a checkout, a wheel and a zip."""
    return hash_json([[name, hashlib.sha256(content).hexdigest()] for name, content in iter_package_files()])


def iter_package_files() -> Iterator[tuple[str, bytes]]:
    """Yield the path and content of each file of the package in sorted order, except hidden files and bytecode."""

    def walk_directory(directory: Traversable, path: str) -> Iterator[tuple[str, bytes]]:
        for entry in sorted(directory.iterdir(), key=lambda entry: entry.name):
            if not entry.name.startswith((".", "__pycache__")):
                name = f"{path}/{entry.name}"
                yield from walk_directory(entry, name) if entry.is_dir() else [(name, entry.read_bytes())]

    return walk_directory(files("jarua"), "jarua")
