"""Controls write access to a run directory, and tracks which of its files jarua manages and may replace."""

import fcntl
import hashlib
import json
import os
import re
import stat
import uuid
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jarua.errors import Refusal
from jarua.runtime.manifest import check_format_version, read_manifest
from jarua.runtime.plan import STAGES
from jarua.schemas.run_files import COMMIT_MARKER_FILE, FORMAT_VERSION, MANIFEST_FILE, REPORT, RESULT_FILES
from jarua.storage.location import Location

_MANAGED_DIRECTORY_PATTERN = re.compile(rf"({'|'.join(STAGES)}|run)(-\d+)?-[0-9a-f]{{20}}")


class LeaseLostError(Refusal):
    """A newer run has acquired the lease on the run directory."""


def is_run_directory(root: Location) -> bool:
    """Return whether a run has started or finished in `root`, or has been promoted to it."""
    if not root.is_directory():
        return False
    return bool(read_manifest(root)) or any(name.startswith("jarua-format-") for name in (root / "work").list_names())


def _initialize_work_directory(root: Location) -> Location:
    """Create `root/work` with a format marker and return it. Raise `Refusal` if it is non-empty and has no marker.

    The marker is an empty file, so it cannot be partially written.
    """
    work = root / "work"
    try:
        names = work.list_names()
        versions = [int(match[1]) for name in names if (match := re.fullmatch(r"jarua-format-(\d+)", name))]
        if names and not versions:
            raise Refusal(f"{work} contains files that jarua did not write. Move it, or choose another directory.")
        check_format_version(max(versions, default=0), root)
        (work / f"jarua-format-{FORMAT_VERSION}").open_write().close()
        if root.is_local:
            _restrict_permissions(Path(work.path))
    except OSError as error:
        raise Refusal(f"{root} cannot be written to ({error}). Choose a writable directory.") from None
    return work


def _restrict_permissions(work: Path) -> None:
    """Restrict `work`, which contains copies of the profiles, to its owner.

    If the run directory has the setgid bit, its group has access too.
    """
    mode, status = 0o2770 if Location.from_path(work.parent).get_private_mode() & stat.S_IRGRP else 0o700, work.stat()
    if status.st_uid == os.geteuid() and stat.S_IMODE(status.st_mode) != mode:
        work.chmod(mode)


@contextmanager
def lock_directory(root: Location) -> Iterator[None]:
    """Hold an exclusive lock on a local `root`, or raise `Refusal` if another process holds it.

    The operating system releases the lock when the process exits. An object store is not locked.
    """
    if not root.is_local:
        yield
        return
    with Path((_initialize_work_directory(root) / "lock").path).open("a") as lock_file:
        try:
            fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Refusal(f"Another run is writing to {root}. Wait for it, or choose another directory.") from None
        yield


@dataclass(frozen=True)
class Lease:
    """A run's write access to `root`, valid until a newer run replaces the fencing `token` in `work/owner`."""

    root: Location
    token: str

    @classmethod
    def acquire(cls, root: Location) -> Lease:
        """Write a new token to `work/owner`, which invalidates any previous lease on `root`."""
        lease = cls(root, uuid.uuid4().hex[:20])
        _initialize_work_directory(root)
        lease.reject_unmanaged_files(RESULT_FILES)
        (lease.work_directory / "owner").write_bytes(lease.token.encode())
        return lease

    @property
    def work_directory(self) -> Location:
        return self.root / "work"

    @property
    def scratch_directory(self) -> Location:
        """The directory for this run's plan and temporary files."""
        return self.work_directory / f"run-{self.token}"

    def verify_token(self) -> None:
        """Raise `LeaseLostError` unless `work/owner` contains `self.token`."""
        owner_file = self.work_directory / "owner"
        if not owner_file.exists() or owner_file.read_bytes().decode() != self.token:
            raise LeaseLostError(
                f"Lost the lease on run directory {self.root}: work/owner no longer contains token {self.token}. "
                "A newer run acquired it; use that run's results."
            )

    def reject_unmanaged_files(self, names: Collection[str]) -> None:
        """Raise `Refusal` if any of the files `names` exists in `root` with content that jarua did not write."""
        errors = [
            f"{self.root / name} was written or edited by something other than jarua, and would be lost. "
            "Move it, or choose another directory."
            for name in self._find_unmanaged_files(names)
        ]
        if errors:
            raise Refusal(*errors)

    def replace_results(
        self, files: Mapping[str, bytes], manifest: Mapping[str, Any] | None, has_profiles: bool = False
    ) -> None:
        """Write `files` to `root` and delete all other managed files there. `manifest` is moved into `root` last.

        All files are staged in the scratch directory first, so a full disk leaves the previous results intact. If
        `has_profiles` is true, the report gets the same access restrictions as `work`.
        """
        if manifest:
            full_manifest = {**manifest, "files": {name: _hash_bytes(content) for name, content in files.items()}}
            files = {**files, MANIFEST_FILE: _encode_manifest(full_manifest)}
        for name, content in files.items():
            (self.scratch_directory / name).write_bytes(content, self._get_mode(name, has_profiles))
        self.verify_token()
        try:
            self.reject_unmanaged_files(files)
            stale_names = (self._write_journal(files) - files.keys()) & set(self.root.list_names())
            for name in stale_names - set(self._find_unmanaged_files(stale_names)):
                self.verify_token()
                (self.root / name).delete()
            for name in files:
                (self.scratch_directory / name).move(self.root / name)
        except OSError, Refusal:
            # The root cause may be a newer run, which has deleted the staged files or published its results.
            self.verify_token()
            raise
        self._journal_file.delete()

    def replace_result_file(self, name: str, content: bytes, manifest: Mapping[str, Any], has_profiles: bool) -> None:
        """Replace the result file `name` and its digest in `manifest`, without invalidating another run's lease."""
        files = {
            name: content,
            MANIFEST_FILE: _encode_manifest({**manifest, "files": manifest["files"] | {name: _hash_bytes(content)}}),
        }
        self.reject_unmanaged_files(files)
        had_journal = self._journal_file.exists()  # left by an interrupted replacement; the next run completes it
        self._write_journal(files)
        for file_name in files:
            (self.root / file_name).write_bytes(files[file_name], self._get_mode(file_name, has_profiles))
        if not had_journal:
            self._journal_file.delete()

    def _get_mode(self, name: str, has_profiles: bool) -> int | None:
        """Return private permissions if `name` is a report with profile text, or None for the default permissions."""
        return self.root.get_private_mode() if has_profiles and name == REPORT else None

    def list_managed_directories(self) -> list[str]:
        """Return the names of the run and step directories under `work`."""
        return [name for name in self.work_directory.list_names() if _MANAGED_DIRECTORY_PATTERN.fullmatch(name)]

    def collect_garbage(self, keep: Collection[str]) -> None:
        """Delete all managed directories except this run's scratch directory and the step directories in `keep`.

        A step in `keep` retains only its committed attempt or, if it has none, its checkpoints.
        """
        for name in set(self.list_managed_directories()) - {f"run-{self.token}"}:
            directory, marker = self.work_directory / name, self.work_directory / name / COMMIT_MARKER_FILE
            if name in keep:
                retained_names = (
                    {COMMIT_MARKER_FILE, marker.read_json()["attempt"]} if marker.exists() else {"checkpoints"}
                )
                to_delete = [directory / entry for entry in set(directory.list_names()) - retained_names]
            else:
                to_delete = [marker, directory]  # marker first, so a partly deleted step is not committed
            for location in to_delete:
                self.verify_token()
                location.delete()

    @property
    def _journal_file(self) -> Location:
        return self.work_directory / "replacing.json"

    def _read_managed_digests(self) -> dict[str, list[str]]:
        """Return the digests of the versions that jarua may have written of each file in `root`, by file name."""
        journal = self._journal_file.read_json() if self._journal_file.exists() else {}
        # The manifest may be newer than a journal that a run wrote after it lost the lease.
        if manifest := read_manifest(self.root):
            digests = manifest["files"] | {MANIFEST_FILE: _hash_bytes((self.root / MANIFEST_FILE).read_bytes())}
            journal |= {name: sorted({digest, *journal.get(name, ())}) for name, digest in digests.items()}
        return journal

    def _write_journal(self, files: Mapping[str, bytes]) -> set[str]:
        """Record the digests of `files` in the journal, and return the names that were managed before.

        After a crash during the replacement, the next run must recognize both the old and the new version as managed.
        """
        old_digests, new_digests = (
            self._read_managed_digests(),
            {name: [_hash_bytes(content)] for name, content in files.items()},
        )
        self._journal_file.write_json(
            {name: old_digests.get(name, []) + new_digests.get(name, []) for name in old_digests | new_digests}
        )
        return set(old_digests)

    def _find_unmanaged_files(self, names: Collection[str]) -> list[str]:
        """Return the `names` that exist in `root` with a digest that is in neither the manifest nor the journal."""
        managed_digests = self._read_managed_digests()
        existing_names = sorted(set(names) & set(self.root.list_names()))
        return [
            name
            for name in existing_names
            if name not in managed_digests or _hash_bytes((self.root / name).read_bytes()) not in managed_digests[name]
        ]


def _encode_manifest(manifest: Mapping[str, Any]) -> bytes:
    return json.dumps(manifest, indent=2, ensure_ascii=False).encode()


def _hash_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
