"""The decorator of every numba kernel, and the cache of their machine code.

numba's built-in `cache=True` raises at import if no directory is writable, loads files from shared directories, and
invalidates a kernel only when its defining file changes, although callees and constants are compiled into it.
"""

import ast
import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import numba
import numpy as np
from numba.core import caching

from jarua.cache_directory import create_cache_directory


def compile_kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return a decorator like `numba.njit(nogil=True, **options)` that caches the machine code."""

    def decorate_kernel(function: Callable[..., Any]) -> Any:
        _compute_source_digest(function.__module__)  # at import, as the files may change before the first call
        kernel = numba.njit(nogil=True, **options)(function)
        kernel._cache = _OptionalCache(function)  # the attribute that `cache=True` sets
        return kernel

    return decorate_kernel


@cache
def _compute_source_digest(module_name: str) -> str:
    """Return a digest of a module's source and, transitively, of the modules that it imports from its package."""
    sources, pending = dict[str, str](), [module_name]
    while pending:
        if (name := pending.pop()) not in sources:
            sources[name], imports = _read_module(name)
            pending += imports
    return hashlib.sha256(repr([numba.__version__, np.__version__, sorted(sources.items())]).encode()).hexdigest()[:32]


@cache
def _read_module(module_name: str) -> tuple[str, list[str]]:
    """Return the source of a loaded module, and the modules of the same package that it imports at the top level."""
    loader: Any = sys.modules[module_name].__loader__  # of a file or of a zip
    source, names = loader.get_source(module_name) or "", []
    for node in ast.parse(source).body:
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [str(node.module), *(f"{node.module}.{alias.name}" for alias in node.names)]
    package = module_name.partition(".")[0]
    return source, [name for name in names if name.partition(".")[0] == package and name in sys.modules]


class _Locator(caching._CacheLocator):
    """Assigns one cache directory per module version, shared by a checkout, a wheel and a zip of that version."""

    def __init__(self, function: Callable[..., Any], source_path: str) -> None:
        self._py_file, self._line_number = source_path, function.__code__.co_firstlineno
        self._digest = _compute_source_digest(function.__module__)
        self._directory = create_cache_directory(f"kernels/{function.__module__}-{self._digest}")
        self._directory.chmod(0o700)  # the cache files' permissions follow the umask

    @classmethod
    def from_function(cls, function: Callable[..., Any], source_path: str) -> _Locator:
        return cls(function, source_path)

    def get_cache_path(self) -> str:
        return str(self._directory)

    def get_source_stamp(self) -> str:
        return self._digest

    def get_disambiguator(self) -> str:
        return str(self._line_number)


class _CacheImpl(caching.CompileResultCacheImpl):
    _locator_classes = [_Locator]  # noqa: RUF012


class _FunctionCache(caching.FunctionCache):
    _impl_class = _CacheImpl


class _OptionalCache(caching.NullCache):
    """A kernel cache that validates its directory on each access. Without a usable one, every process compiles."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        with suppress(OSError):
            return _FunctionCache(self._function).load_overload(signature, target_context)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError):
            _FunctionCache(self._function).save_overload(signature, result)
