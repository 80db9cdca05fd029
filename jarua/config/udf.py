"""Loads user-defined functions, which a job references as `module:function` or `path/file.py:function`."""

import hashlib
import inspect
import pkgutil
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from jarua.errors import Refusal

type Function = Callable[..., Any]

_registered_functions: dict[str, Function] = {}


def register_function(function: Function) -> str:
    """Register `function`, passed through the Python API, and return a reference for `load_function`.

    The reference is valid only in this process. It includes a hash of the pickle, so it changes with closure values.
    """
    import cloudpickle

    label = getattr(function, "__name__", type(function).__name__).strip("<>")
    try:
        name = f"python-{hashlib.sha256(cloudpickle.dumps(function)).hexdigest()[:12]}:{label}"
    except Exception as error:
        raise Refusal(
            f"comparisons: {label} references an object that cannot be pickled ({type(error).__name__}), such as an "
            "open file. Define the function at module level, and create that object inside it."
        ) from None
    _registered_functions[name] = function
    return name


@dataclass(frozen=True)
class _SourceFileFunction:
    """A function in a non-importable module. It is pickled as source code, which each process executes once."""

    path: str
    source: bytes
    name: str

    def __call__(self, *arguments: Any) -> Any:
        return _execute_module_source(self.path, self.source)[self.name](*arguments)


@cache
def _execute_module_source(path: str, source: bytes) -> dict[str, Any]:
    """Execute `source`, the contents of `path`, as a new module, and return its namespace."""
    module = ModuleType(f"jarua_own_{hashlib.sha256(source).hexdigest()[:12]}")
    module.__file__, sys.modules[module.__name__] = path, module
    exec(compile(source, path, "exec"), vars(module))
    return vars(module)


def load_function(name: str) -> Function:
    """Return the function for the reference `name`. Raises `Refusal` if loading fails or it is not callable."""
    module_path, _, function_name = name.rpartition(":")
    try:
        if module_path.endswith(".py"):
            function: Function = _SourceFileFunction(
                module_path, source := Path(module_path).read_bytes(), function_name
            )
            resolved = _execute_module_source(module_path, source)[function_name]
        else:
            function = resolved = _registered_functions.get(name) or pkgutil.resolve_name(name)
    except Exception as error:  # executing the module can raise any exception
        raise Refusal(
            f'comparisons: "{name}" cannot be loaded ({type(error).__name__}: {error}). Write it as module:function, '
            "with the module installed or next to the job file."
        ) from None
    if not callable(resolved):
        raise Refusal(f'comparisons: "{name}" is not callable. Specify a function that takes two lists of values.')
    return function


def hash_function_source(name: str) -> str:
    """Return the SHA-256 of the file that defines function `name`, or an empty string if there is no such file.

    An edit to that file then invalidates the steps that call the function.
    """
    function = load_function(name)
    with suppress(OSError, TypeError):  # a built-in has no file; a notebook function's hash is in `name`
        source = (
            function.source
            if isinstance(function, _SourceFileFunction)
            else Path(inspect.getfile(function)).read_bytes()
        )
        return hashlib.sha256(source).hexdigest()
    return ""
