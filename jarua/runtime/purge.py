"""Removes opted-out accounts from run directories and published copies."""

import uuid
from collections.abc import Callable, Iterable, Mapping

from jarua.errors import Refusal
from jarua.ingest.readers.files import expand_glob
from jarua.runtime.lease import Lease, is_run_directory, lock_directory
from jarua.runtime.manifest import read_manifest
from jarua.runtime.opt_out_filter import OptOutFilter
from jarua.runtime.plan import Step
from jarua.runtime.result_filter import filter_results
from jarua.runtime.run_directory import FinishedRun, StepOutput
from jarua.storage.csv_escape import to_csv
from jarua.storage.location import Location

MATCHES_FILE = "matches.parquet"
SPARK_LOG_FILE = "spark.log"
PROMOTED_MANIFEST_FILE = "promoted.json"
"""The manifest of the last promoted run, whose steps garbage collection keeps."""
_KEY_FILE = "opt-out"
"""Contains the key of the opt-out list that the steps under `work` were computed with."""
_RETAINED_MANIFEST_KEYS = ("format_version", "settings", "last_round", "started", "result", "rows", "copied_from")
"""Kept by a purge: they contain no account ids, and the quality gate compares the next run with them."""


def purge_directories(
    paths: Iterable[str], opt_out: OptOutFilter, log: Callable[[str], None], missing_ok: bool
) -> None:
    """Purge each run directory or published copy that `paths` match. An error in one does not skip the others.

    Each path is such a directory, a parent of such directories, or a glob. A path that matches none is an error, unless
    `missing_ok` is true. `log` receives the progress messages.
    """
    errors: list[str] = []
    roots: dict[Location, None] = {}
    for path in map(Location.from_path, paths):
        if path.exists() and not is_run_directory(path):
            matches = [path / name for name in path.list_names()] if path.is_directory() else []
        else:
            matches = list(expand_glob(path))
        if (
            not (run_directories := [match.resolve_symlinks() for match in matches if is_run_directory(match)])
            and not missing_ok
        ):
            errors.append(f"{path} matches no run directory. Pass a run directory, its parent directory or a glob.")
        roots |= dict.fromkeys(run_directories)
    purged_count = 0
    for root in roots:
        try:
            if _is_purge_required(root, opt_out):
                with lock_directory(root):
                    purged_count += purge_opted_out_users(Lease.acquire(root), opt_out)
                log(f"Purged {root}")
        except (Refusal, OSError) as error:
            errors.append(f"{root} is not purged: {error}")
    log(f"Purged {purged_count:,} of {len(roots):,} run directories and published copies.")
    if errors:
        raise Refusal(*errors)


def _is_purge_required(root: Location, opt_out: OptOutFilter) -> bool:
    """Return whether `root` has results or steps that were computed with an opt-out list other than `opt_out`."""
    if (manifest := read_manifest(root)) and not opt_out.is_applied_to(manifest):
        return True
    key_file = root / "work" / _KEY_FILE
    is_recorded = key_file.exists() and key_file.read_bytes() == opt_out.key.encode()
    is_published_copy = manifest and "copied_from" in manifest
    return bool(
        opt_out.key and not is_recorded and not is_published_copy and Lease(root, token="").list_managed_directories()
    )


def purge_opted_out_users(lease: Lease, opt_out: OptOutFilter) -> bool:
    """Delete the steps that were computed with another opt-out list, save `opt_out`, and return whether it purged.

    A model cannot unlearn an account, so all steps and checkpoints are deleted. The result tables are kept, without the
    opted-out accounts.
    """
    manifest = read_manifest(lease.root)
    if is_required := _is_purge_required(lease.root, opt_out):
        run = FinishedRun.from_manifest(lease.root, manifest) if manifest else None
        lease.collect_garbage(keep=[str(run.get_step_directory_name(Step("publish")))] if run else [])
        (lease.work_directory / SPARK_LOG_FILE).delete()
        (lease.work_directory / PROMOTED_MANIFEST_FILE).delete()
        if run and MATCHES_FILE in (tables := _find_result_tables(run)):
            lease.collect_garbage(keep=[_republish_purged_results(lease, run, tables, opt_out)])
        else:
            lease.replace_results({}, None)
    if not (manifest and "copied_from" in manifest):  # on S3, a published copy's readers can read its `work`
        opt_out.save(lease.root)
        (lease.work_directory / _KEY_FILE).write_bytes(opt_out.key.encode())
    return is_required


def _find_result_tables(run: FinishedRun) -> dict[str, Location]:
    """Return the Parquet files of the publish step by name or, if `work` was deleted, their copies in `run.root`."""
    publish_output = run.find_step_output(Step("publish"))
    directory = publish_output.directory if publish_output else run.root
    return {
        name: directory / name
        for name in directory.list_names()
        if name in run.manifest["files"] and name.endswith(".parquet")
    }


def _republish_purged_results(
    lease: Lease, run: FinishedRun, tables: Mapping[str, Location], opt_out: OptOutFilter
) -> str:
    """Write the filtered `tables` as a new publish step and as the results. Return the step's directory name."""
    directory_name, step = f"publish-{uuid.uuid4().hex[:20]}", Step("publish")
    manifest = {name: run.manifest[name] for name in _RETAINED_MANIFEST_KEYS if name in run.manifest}
    manifest |= {
        "purged": True,
        "purged_at": opt_out.read_at,
        "pooled": run.is_multi_network,
        "opt_out_key": opt_out.key,
        "steps": {"publish": {"folder": directory_name}},
    }
    purged_run = FinishedRun.from_manifest(lease.root, manifest)
    attempt_directory = purged_run.allocate_attempt_directory(step)
    for name, table in filter_results(
        {file_name: file.read_table() for file_name, file in tables.items()}, opt_out, run.is_multi_network
    ).items():
        (attempt_directory / name).write_table(table)
        if name in (MATCHES_FILE, "people.parquet"):
            (attempt_directory / name.replace(".parquet", ".csv")).write_bytes(to_csv(table))
    results = attempt_directory.read_files()
    purged_run.commit_step(step, StepOutput(attempt_directory, {}, 0))
    lease.replace_results(results, manifest)
    return directory_name
