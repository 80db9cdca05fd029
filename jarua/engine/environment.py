"""Environment variables that native libraries read at load time."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

NATIVE_LIBRARY_ENVIRONMENT = {
    # By default, idle OpenMP threads spin for milliseconds, which makes torch and LightGBM several times slower when
    # another process competes for a core.
    "GOMP_SPINCOUNT": "2000",
    # Transparent huge pages avoid most of torch's page faults on a large graph.
    "THP_MEM_ALLOC_ENABLE": "1",
}


@contextmanager
def set_environment_defaults(variables: Mapping[str, str]) -> Iterator[None]:
    """Set those `variables` that are not already in `os.environ`, and remove them again on exit."""
    added = {name: value for name, value in variables.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)
