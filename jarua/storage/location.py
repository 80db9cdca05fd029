"""Accesses files by local path or object store URI. All access to a run directory uses this module."""

import json
import os
import re
import stat
import uuid
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from jarua.errors import Refusal

_PARTIAL_SUFFIX = ".partial"
ROW_GROUP_SIZE = 65_536
MAX_S3_COPY_BYTES = 5 * 2**30
"""The size limit of one S3 copy request, which Arrow uses to move an object."""


def get_s3_endpoint() -> str | None:
    """Return the URL of a custom S3 endpoint from the standard AWS environment variables, or None."""
    return os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")


def get_s3_region() -> str | None:
    return os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")


@dataclass(frozen=True, kw_only=True)
class S3Options:
    """Arguments of pyarrow's `S3FileSystem`. Without keys, it uses the default credential chain of its process."""

    endpoint_override: str | None
    region: str
    access_key: str | None = field(repr=False)
    secret_key: str | None = field(repr=False)
    session_token: str | None = field(repr=False)


@cache
def _get_filesystem(root: str, endpoint: str | None, s3_options: S3Options | None) -> fs.FileSystem:
    """Return the cached filesystem for the bucket URI `root`. `s3_options` takes precedence over `endpoint`."""
    if s3_options:
        return fs.S3FileSystem(**asdict(s3_options))
    if root.startswith("s3://") and endpoint:
        return fs.S3FileSystem(endpoint_override=endpoint, region=get_s3_region() or "us-east-1")
    return fs.FileSystem.from_uri(root)[0]


@dataclass(frozen=True)
class Location:
    """A file or directory: an absolute local path, or a URI such as `s3://bucket/runs/today`."""

    uri: str
    s3_options: S3Options | None = field(default=None, compare=False)
    """Overrides the AWS_* variables, for a location that is sent to a process with a different environment."""

    @classmethod
    def from_path(cls, path: str | os.PathLike[str]) -> Location:
        """Normalize a local `path` or a URI. Raise `Refusal` if it contains credentials."""
        uri = re.sub("^s3a://", "s3://", re.sub("^file://", "", os.fspath(path)))
        if credentials := re.match(r"(\w+://)[^/@:]*(:[^@]*)?@", uri):
            raise Refusal(
                f"{credentials[1]}...@{uri[credentials.end() :]} contains credentials, which would be "
                "written to the manifest and the logs. "
                "Remove them, and set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY instead."
            )
        return cls(uri.rstrip("/") if "://" in uri else str(Path(uri).expanduser().absolute()))

    @property
    def parent(self) -> Location:
        return Location(self.uri.rsplit("/", 1)[0], self.s3_options)

    def __truediv__(self, name: str) -> Location:
        return Location(f"{self.uri}/{name}", self.s3_options)

    def __str__(self) -> str:
        return self.uri

    @property
    def is_local(self) -> bool:
        return "://" not in self.uri

    @property
    def path(self) -> str:
        """The path within `filesystem`."""
        return self.uri.split("://")[-1]

    @property
    def filesystem(self) -> fs.FileSystem:
        if self.is_local:
            return fs.LocalFileSystem()
        return _get_filesystem("/".join(self.uri.split("/")[:3]), get_s3_endpoint(), self.s3_options)

    @property
    def spark_uri(self) -> str:
        """The URI with the scheme that Spark expects: `file:` or `s3a://`."""
        return f"file:{self.uri}" if self.is_local else self.uri.replace("s3://", "s3a://", 1)

    def resolve_symlinks(self) -> Location:
        """Return the canonical location, with symbolic links resolved if it is local."""
        return Location(os.path.realpath(self.uri)) if self.is_local else self

    def exists(self) -> bool:
        return bool(self.filesystem.get_file_info(self.path).type != fs.FileType.NotFound)

    def get_private_mode(self) -> int:
        """Return the permissions for a file with profile text in this directory.

        Only the owner has access, unless the directory has the setgid bit, which grants its group access too.
        """
        has_setgid = self.is_local and self.exists() and Path(self.path).stat().st_mode & stat.S_ISGID
        return 0o660 if has_setgid else 0o600

    def is_directory(self) -> bool:
        return bool(self.filesystem.get_file_info(self.path).type == fs.FileType.Directory)

    def list_names(self) -> list[str]:
        """Return the sorted names in this directory, except partial files, or an empty list if it does not exist."""
        entries = self.filesystem.get_file_info(fs.FileSelector(self.path, allow_not_found=True))
        return sorted(info.base_name for info in entries if not info.base_name.endswith(_PARTIAL_SUFFIX))

    def list_files(self) -> list[fs.FileInfo]:
        """Return the metadata of this file, or of all files under this directory, recursively."""
        entries = [self.filesystem.get_file_info(self.path)]
        if entries[0].type == fs.FileType.Directory:
            entries = self.filesystem.get_file_info(fs.FileSelector(self.path, recursive=True))
        return [info for info in entries if info.is_file]

    def get_size_bytes(self) -> int:
        """Return the size of this file, or the total size of all files under this directory."""
        return sum(info.size for info in self.list_files())

    def flush(self) -> None:
        """Call fsync on this file, or on all files under this directory. An object store needs no flush."""
        for info in self.list_files() if self.is_local else ():
            with Path(info.path).open("rb") as file:
                os.fsync(file.fileno())

    def delete(self) -> None:
        """Delete this file or directory recursively, if it exists."""
        file_type = self.filesystem.get_file_info(self.path).type
        if file_type == fs.FileType.Directory:
            self.filesystem.delete_dir(self.path)
        elif file_type == fs.FileType.File:
            self.filesystem.delete_file(self.path)

    def read_bytes(self) -> bytes:
        with self.filesystem.open_input_stream(self.path, compression=None) as stream:
            return bytes(stream.read())

    def read_files(self) -> dict[str, bytes]:
        """Return the content of each file in this directory, by name."""
        return {name: (self / name).read_bytes() for name in self.list_names()}

    def open_write(self) -> pa.NativeFile:
        """Open this file for writing, and create its parent directories if it is local."""
        if self.is_local:
            Path(self.path).parent.mkdir(parents=True, exist_ok=True)
        return self.filesystem.open_output_stream(self.path, compression=None)

    def write_bytes(self, content: bytes, mode: int | None = None) -> None:
        """Replace the file atomically. A local file is created with the permissions `mode`, less the umask."""
        write_target = Location(f"{self.uri}.{uuid.uuid4().hex[:8]}{_PARTIAL_SUFFIX}") if self.is_local else self
        try:
            if self.is_local and mode is not None:
                Path(write_target.path).parent.mkdir(parents=True, exist_ok=True)
                Path(write_target.path).touch(mode, exist_ok=False)
            with write_target.open_write() as stream:
                stream.write(content)
            if self.is_local:
                write_target.flush()
                write_target.move(self)
        except BaseException:
            if self.is_local:
                Path(write_target.path).unlink(missing_ok=True)
            raise

    def move(self, destination: Location) -> None:
        """Move this file to `destination` on the same filesystem, and replace any file there atomically."""
        if self.is_local or self.get_size_bytes() <= MAX_S3_COPY_BYTES:
            self.filesystem.move(self.path, destination.path)
        else:
            # Not streamed, because closing an interrupted stream would commit a truncated object.
            destination.write_bytes(self.read_bytes())
            self.delete()

    def read_json(self) -> Any:
        return json.loads(self.read_bytes())

    def write_json(self, value: Any) -> None:
        self.write_bytes(json.dumps(value, indent=2, ensure_ascii=False).encode())

    def read_table(self, columns: list[str] | None = None, filters: Any = None) -> pa.Table:
        """Read one Parquet file, or a directory of Parquet shards."""
        return pq.read_table(self.path, filesystem=self.filesystem, columns=columns, filters=filters, partitioning=None)

    def write_table(self, table: pa.Table) -> None:
        """Write `table` as one Parquet file, in row groups of `ROW_GROUP_SIZE` rows."""
        with self.open_write() as stream:
            pq.write_table(table, stream, row_group_size=ROW_GROUP_SIZE)

    def write_row_groups(self, parts: Iterable[pa.Table], schema: pa.Schema) -> None:
        """Stream `parts` to one Parquet file, one row group at a time, for a feature table that exceeds memory."""
        writer_options = {"use_dictionary": False, "write_statistics": schema.names[:2]}
        with self.open_write() as stream, pq.ParquetWriter(stream, schema, **writer_options) as writer:
            for part in parts:
                writer.write_table(part)
