"""Stores large arrays in files that shard jobs memory-map, so each array is stored once and no process has to load it.

A value is pickled with its arrays as out-of-band buffers. Buffers that are already backed by a file are referenced
there, and the others are written to a new file. A file is deleted when its last reference is released.
"""

import io
import mmap
import pickle
import uuid
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol, cast
from weakref import WeakSet, WeakValueDictionary, finalize

import cloudpickle
import pyarrow as pa
from pyarrow import fs

from jarua.storage.location import Location

MIN_OUT_OF_BAND_BYTES = 8192
"""Arrays below this size are serialized inside the pickle."""
ALIGNMENT_BYTES = 64


class StoredRef[T](Protocol):
    """A picklable reference to a stored value."""

    def load_value(self) -> T:
        """Return the value. Its arrays must be treated as read-only."""


@dataclass(frozen=True)
class InMemoryRef[T]:
    """A `StoredRef` that keeps the value in memory, used when no store is active."""

    value: T

    def load_value(self) -> T:
        return self.value


class ArrayStore:
    """Array files in `location`, which all processes of a run can access.

    Processes map the files from `cache_directory`. If `location` is local, both are the same directory.
    """

    def __init__(self, location: Location, cache_directory: Path, owns_files: bool) -> None:
        """Open the store at `location`, and create `cache_directory`.

        `owns_files` is true in one process, which may delete any file: it schedules the work, so it knows which files
        are still needed. The other processes delete only files that they wrote and never pickled a reference to.
        """
        self.location, self.cache_directory, self.owns_files = location, cache_directory, owns_files
        self.files: WeakValueDictionary[str, _ArrayFile] = WeakValueDictionary()
        self.memory_maps: WeakSet[_MemoryMap] = WeakSet()
        self.deleted_names: set[str] = set()
        # Created only here: a task that outlives its application must not recreate a directory that Spark deleted.
        cache_directory.mkdir(parents=True, exist_ok=True)

    def store_value[T](self, value: T) -> StoredRef[T]:
        """Pickle `value`, write its large arrays to a file unless they are already in one, and return a reference."""
        buffers: list[pickle.PickleBuffer] = []

        def keep_in_band(buffer: pickle.PickleBuffer) -> bool:
            """Return True for a small `buffer`. Collect a large one in `buffers`, to be stored out of band."""
            if buffer.raw().nbytes < MIN_OUT_OF_BAND_BYTES:
                return True
            buffers.append(buffer)
            return False

        _Pickler(stream := io.BytesIO(), buffer_callback=keep_in_band).dump(value)
        extents = [self._find_extent(buffer.raw()) for buffer in buffers]
        new_extents = iter(
            self._write_buffers([buffer.raw() for buffer, extent in zip(buffers, extents, strict=True) if not extent])
        )
        return _PickledRef(stream.getvalue(), [extent or next(new_extents) for extent in extents])

    def get_file(self, name: str, is_new: bool = False) -> _ArrayFile:
        """Return the handle of the file `name`. If `owns_files` or `is_new`, releasing the handle deletes the file."""
        if not (file := self.files.get(name)):
            file = self.files[name] = _ArrayFile(self, name)
            if self.owns_files or is_new:
                file.finalizer = finalize(file, self._delete_file, name)
                file.finalizer.atexit = False
        return file

    def release_memory(self) -> None:
        """Release mapped pages and free allocator memory to the operating system, which may keep the pages cached."""
        for memory_map in self.memory_maps:
            memory_map.madvise(mmap.MADV_DONTNEED)
        pa.default_memory_pool().release_unused()
        pa.system_memory_pool().release_unused()  # memory that NumPy has freed

    def delete_cached_files(self, deleted_names: Collection[str]) -> None:
        """Delete the local copies of `deleted_names`, which another process has deleted from a remote store."""
        for cached_file in () if self.location.is_local else self.cache_directory.glob("*.arrays"):
            if cached_file.name in deleted_names:
                cached_file.unlink(missing_ok=True)

    def _find_extent(self, buffer: memoryview) -> _Extent | None:
        """Return the file range that backs `buffer`, or None if it is not in one of this store's memory maps."""
        address = pa.py_buffer(buffer).address
        for memory_map in self.memory_maps:
            if 0 <= (start := address - memory_map.address) < len(memory_map):
                return _Extent(memory_map.file, start, start + buffer.nbytes)
        return None

    def _write_buffers(self, buffers: Sequence[memoryview]) -> list[_Extent]:
        """Write `buffers` to one new file at aligned offsets, upload it to a remote store, and return the ranges."""
        if not buffers:
            return []
        file, extents = self.get_file(f"{uuid.uuid4().hex}.arrays", is_new=True), []
        with (self.cache_directory / file.name).open("wb") as stream:
            for buffer in buffers:
                stream.write(bytes(-stream.tell() % ALIGNMENT_BYTES))
                extents.append(_Extent(file, stream.tell(), stream.tell() + stream.write(buffer)))
        if not self.location.is_local:
            fs.copy_files(stream.name, (self.location / file.name).path, fs.LocalFileSystem(), self.location.filesystem)
        return extents

    def _delete_file(self, name: str) -> None:
        self.deleted_names.add(name)
        with suppress(OSError):  # the entire directory is deleted at the end
            (self.cache_directory / name).unlink(missing_ok=True)
            (self.location / name).delete()


class _ArrayFile:
    """A handle of one file in an `ArrayStore`, whose lifetime determines when the file is deleted."""

    def __init__(self, store: ArrayStore, name: str) -> None:
        self.store, self.name = store, name
        self.finalizer: finalize[Any, Any] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the handle by name. In a process without `owns_files`, this also cancels the file's deletion."""
        if self.finalizer and not self.store.owns_files:
            self.finalizer.detach()
        return _get_file, (self.name,)

    def open_memory_map(self) -> memoryview:
        """Map the file read-only, after downloading it to the cache directory if necessary."""
        location, cached_file = self.store.location / self.name, self.store.cache_directory / self.name
        if not location.is_local and not cached_file.exists():
            partial_file = cached_file.with_suffix(f".{uuid.uuid4().hex}")  # other local processes may download it too
            fs.copy_files(location.path, str(partial_file), location.filesystem, fs.LocalFileSystem())
            partial_file.rename(cached_file)
        with cached_file.open("rb") as stream:
            memory_map = _MemoryMap(stream.fileno(), 0, access=mmap.ACCESS_READ, trackfd=False)
        memory_map.file, memory_map.address = self, pa.py_buffer(memory_map).address
        self.store.memory_maps.add(memory_map)
        return memoryview(memory_map)


class _MemoryMap(mmap.mmap):
    """A memory map that keeps its `file` alive and records its base `address`."""

    file: _ArrayFile
    address: int


class _Extent(NamedTuple):
    """The byte range from `start` to `stop` in `file`."""

    file: _ArrayFile
    start: int
    stop: int


class _PickledRef[T](NamedTuple):
    """A `StoredRef` that consists of a pickle and the file ranges of its out-of-band buffers."""

    pickled: bytes
    extents: Sequence[_Extent]

    def load_value(self) -> T:
        maps = {file: file.open_memory_map() for file in {extent.file for extent in self.extents}}
        buffers = [maps[file][start:stop] for file, start, stop in self.extents]
        return cast(T, pickle.loads(self.pickled, buffers=buffers))


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """Pickle numba functions by name. By default they are sent by value, and every process recompiles them."""
        is_compiled = type(value).__name__ == "CPUDispatcher"
        return value.__qualname__ if is_compiled else super().reducer_override(value)


_current_store: ContextVar[ArrayStore | None] = ContextVar("array_store", default=None)


def _get_file(name: str) -> _ArrayFile:
    """Resolve a pickled file handle in the active store."""
    store = _current_store.get()
    assert store
    return store.get_file(name)


@contextmanager
def use_store(store: ArrayStore) -> Iterator[None]:
    """Make `store` the active store in this context. Without one, as in a small run, values stay in memory."""
    with _current_store.set(store):
        yield


def store_value[T](value: T) -> StoredRef[T]:
    """Store `value` in the active store, or in memory if there is none, and return a reference."""
    return store.store_value(value) if (store := _current_store.get()) else InMemoryRef(value)


def to_memory_mapped[T](value: T) -> T:
    """Return `value` with its large arrays memory-mapped from the active store, or unchanged if there is none."""
    return store_value(value).load_value()


def release_memory() -> None:
    """Call `ArrayStore.release_memory` on the active store, if there is one."""
    if store := _current_store.get():
        store.release_memory()
