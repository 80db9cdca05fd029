"""Parallel map over chunks of accounts or pairs, on threads or on a `Mapper` that the caller installs."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import Any, cast

import numpy as np
import scipy.sparse as sp

from jarua.parallel import THREAD_COUNT
from jarua.storage import array_store

MIN_THREADED_ITEMS, CHUNK_SIZE = 2000, 65_536
"""The minimum item count for using threads, and the chunk length for large inputs."""
CHUNK_ALIGNMENT = 64
"""Chunk lengths are multiples of this, so that vectorized loops round each item identically under any chunking."""

type Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]
"""Applies a function to each item and returns the results in order. The function may be pickled and run remotely."""


def map_serial[T, R](function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Apply `function` to `items` on the calling thread. Nested maps are serial too."""
    with use_mapper(map_serial):
        return list(map(function, items))


def map_threaded[T, R](function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Apply `function` to `items` on `THREAD_COUNT` threads, in order. Nested maps are serial."""
    if THREAD_COUNT == 1:
        return map_serial(function, items)
    with use_mapper(map_serial):
        return _map_in_thread_pool(function, items, THREAD_COUNT)


def map_concurrent[T, R](function: Callable[[T], R], items: Sequence[T], parallel: bool = True) -> list[R]:
    """Apply `function` to a few large `items`, such as folds, on up to `2 * THREAD_COUNT` threads, in order.

    Nested maps stay parallel, so other items use the cores while one runs serial code. Serial if `parallel` is false.
    """
    if THREAD_COUNT == 1 or len(items) < 2 or not parallel or _current_mapper.get() is map_serial:
        return list(map(function, items))
    return _map_in_thread_pool(function, items, 2 * THREAD_COUNT)


def _map_in_thread_pool[T, R](function: Callable[[T], R], items: Sequence[T], thread_count: int) -> list[R]:
    """Apply `function` to `items` on `thread_count` threads, each call in a copy of the caller's context."""
    context = copy_context()
    with ThreadPoolExecutor(thread_count) as executor:
        return list(executor.map(lambda item: context.copy().run(function, item), items))


_current_mapper: ContextVar[Mapper] = ContextVar("mapper", default=map_threaded)


@contextmanager
def use_mapper(mapper: Mapper) -> Iterator[None]:
    """Make `mapper` the current `Mapper` within the context."""
    with _current_mapper.set(mapper):
        yield


def map_shards[T, R](function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Apply `function` to `items` with the current `Mapper`.

    Each call must depend only on its item, and must not mutate objects that it did not create.
    """
    if len(items) < 2 or (mapper := _current_mapper.get()) is map_serial:
        return list(map(function, items))
    array_store.release_memory()
    results = mapper(function, items)
    array_store.release_memory()
    return results


def split_range(items: range, max_chunks: int) -> list[slice]:
    """Split `items` into at most `max_chunks` consecutive aligned slices, or one empty slice if it is empty."""
    length = CHUNK_ALIGNMENT * max(1, -(-len(items) // (CHUNK_ALIGNMENT * max_chunks)))
    return [slice(start, min(start + length, items.stop)) for start in items[::length] or [items.start]]


def map_chunks[R: (np.ndarray, sp.csr_array)](function: Callable[[slice], R], item_count: int) -> R:
    """Apply `function` to consecutive slices of `range(item_count)` and concatenate the resulting rows.

    An item's row must not depend on the other items in its slice.
    """
    if item_count >= CHUNK_SIZE:
        results = map_shards(function, split_range(range(item_count), max(2 * THREAD_COUNT, item_count // CHUNK_SIZE)))
    elif item_count >= MIN_THREADED_ITEMS and _current_mapper.get() is not map_serial:
        results = map_threaded(function, split_range(range(item_count), 2 * THREAD_COUNT))
    else:
        return function(slice(0, item_count))
    return cast(R, sp.vstack(results, "csr") if sp.issparse(results[0]) else np.concatenate(results))
