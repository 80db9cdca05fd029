"""Copies a run's results to a stable location, unless a quality gate detects a regression from the results there."""

import logging
import random
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from typing import Any

from jarua.errors import Refusal
from jarua.runtime.lease import Lease, LeaseLostError, lock_directory
from jarua.runtime.manifest import read_manifest
from jarua.runtime.opt_out_filter import OptOutFilter
from jarua.runtime.purge import PROMOTED_MANIFEST_FILE, purge_opted_out_users
from jarua.runtime.run_directory import FinishedRun
from jarua.schemas.run_files import REPORT
from jarua.storage.location import Location

Manifest = dict[str, Any]
MAX_ATTEMPTS = 6


def promote_run(
    run: FinishedRun,
    destination: Location,
    min_match_share: float,
    max_precision_drop: float,
    force: bool,
    report: Callable[[], bytes] | None = None,
    has_profiles: bool = False,
) -> None:
    """Replace the results in `destination` with those of `run`, or raise `Refusal` if the quality gate fails.

    If the gate fails, the run's opt-out list is still applied to the results in `destination`. `force` skips the
    regression checks, but not the opt-out checks. `report` renders the report to publish, and `has_profiles` is whether
    it contains profile text. The report in the run directory is never copied.
    """

    def check_quality_gate() -> None:
        """Raise `Refusal` if `run` must not be published. First apply its opt-out list, if that is newer."""
        published_manifest = read_manifest(destination)
        if published_manifest and "copied_from" not in published_manifest:
            raise Refusal(
                f"{destination} is a run directory. Publish to a separate directory, "
                "so that a bad run cannot overwrite the published results."
            )
        if errors := _find_promotion_errors(
            run, published_manifest, destination, None if force else (min_match_share, max_precision_drop)
        ):
            opt_out = OptOutFilter.from_run_directory(run.root)
            if (
                published_manifest
                and not opt_out.is_applied_to(published_manifest)
                and opt_out.read_at > _get_opt_out_timestamp(published_manifest)
            ):
                purge_opted_out_users(Lease.acquire(destination), opt_out)
                errors.append(f"The opted-out users were removed from {destination}.")
            raise Refusal(*errors)

    @cache
    def read_files() -> dict[str, bytes]:
        files = {name: content for name, content in run.publish_output.directory.read_files().items() if name != REPORT}
        return files | {REPORT: report()} if report else files

    manifest = run.manifest | {"copied_from": run.root.uri}
    with lock_directory(destination):
        for attempt in range(MAX_ATTEMPTS):
            with suppress(LeaseLostError):
                _replace_published_results(destination, read_files, manifest, check_quality_gate, has_profiles)
                break
            time.sleep(random.uniform(1, 2) * 2**attempt)  # back off until the concurrent promotion ends
        else:
            raise OSError(f"Lost the lease on {destination} to concurrent promotions in all {MAX_ATTEMPTS} attempts.")
    try:
        (run.root / "work" / PROMOTED_MANIFEST_FILE).write_json(run.manifest)
    except OSError as error:
        logging.getLogger(__name__).warning(
            "The results are in %s. %s cannot be written to (%s), so a later run there may delete "
            "the step outputs that an update from the published copy needs.",
            destination,
            run.root,
            error,
        )


def _find_promotion_errors(
    run: FinishedRun, published_manifest: Manifest | None, destination: Location, limits: tuple[float, float] | None
) -> list[str]:
    """Return the error messages if `run` must not replace the results of `published_manifest`, or an empty list.

    `limits` is `(min_match_share, max_precision_drop)`. If it is None, only the opt-out checks apply.
    """
    if run.is_purged:
        return [f"{run.root} was purged for an opt-out list, and no run has finished since. Run the job first."]
    if not published_manifest:
        return []
    if published_manifest.get("opt_out_key", "") not in ("", run.manifest.get("opt_out_key")) and (
        run.manifest["started"] < _get_opt_out_timestamp(published_manifest)
    ):
        return [
            f"{run.root} is held back from {destination}: it began before the opt-out list that is applied there, and "
            "could restore opted-out users. Run the job again."
        ]
    if limits and (regressions := find_regressions(published_manifest, run.manifest, *limits)):
        return [
            *(f"{run.root} is held back from {destination}: {regression}." for regression in regressions),
            "The published results are unchanged. If the new results are correct, publish them with "
            f"`jarua promote {run.root} {destination} --force`.",
        ]
    return []


def _get_opt_out_timestamp(manifest: Manifest) -> str:
    """Return the time at which the opt-out list that applies to the results of `manifest` was read."""
    return str(manifest.get("purged_at") or manifest["started"])


def _replace_published_results(
    destination: Location,
    read_files: Callable[[], Mapping[str, bytes]],
    manifest: Manifest,
    check_quality_gate: Callable[[], None],
    has_profiles: bool,
) -> None:
    """Check the quality gate, acquire the lease on `destination`, and replace its results.

    An object store has no lock, so another promotion may be running. The order of the statements fences it off.
    """
    check_quality_gate()  # before acquiring the lease, so that a rejected promotion does not interrupt another
    files = read_files()
    lease = Lease.acquire(destination)  # a concurrent promotion now fails `verify_token`
    published_steps = (read_manifest(destination) or {}).get("steps", {}).values()
    # If it has already passed `verify_token`, this deletes the staged files that it would move.
    lease.collect_garbage(keep=[step["folder"] for step in published_steps])
    check_quality_gate()  # the concurrent promotion may have finished since the first check
    lease.replace_results(files, manifest, has_profiles)
    lease.collect_garbage(keep=())  # deletes the publish step of a purged copy


def find_regressions(
    published_manifest: Manifest, new_manifest: Manifest, min_match_share: float, max_precision_drop: float
) -> list[str]:
    """Return a message for each regression of `new_manifest` from `published_manifest`.

    The checks cover the start time, the match counts, the accounts per person and the estimated precision.
    """
    old_result, new_result = published_manifest["result"], new_manifest["result"]
    # Anchors would mask a drop in predicted matches, but predicted matches that have become anchors are not a loss.
    expected_predicted_count = min(
        old_result["found"], old_result["matches"] - (new_result["matches"] - new_result["found"])
    )
    regressions = []
    if new_manifest["started"] < published_manifest["started"]:
        regressions.append("it began before the run that is published there")
    if new_result["matches"] < min_match_share * old_result["matches"]:
        regressions.append(f"its matches fell from {old_result['matches']:,} to {new_result['matches']:,}")
    elif new_result["found"] < min_match_share * expected_predicted_count:
        regressions.append(f"its predicted matches fell from {old_result['found']:,} to {new_result['found']:,}")
    if "people" in old_result and _compute_accounts_per_person(
        published_manifest
    ) < min_match_share * _compute_accounts_per_person(new_manifest):
        regressions.append(
            f"its accounts for each person rose from {_compute_accounts_per_person(published_manifest):.1f} "
            f"to {_compute_accounts_per_person(new_manifest):.1f}"
        )
    old_precision, new_precision = ((result["estimates"] or {}).get("precision") for result in (old_result, new_result))
    if old_precision is not None and new_precision is not None and new_precision < old_precision - max_precision_drop:
        regressions.append(f"its estimated precision fell from {old_precision:.2f} to {new_precision:.2f}")
    return regressions


def _compute_accounts_per_person(manifest: Manifest) -> float:
    """Return the mean cluster size, which rises sharply when false matches chain different people together."""
    return float(manifest["rows"]["users"] / manifest["result"].get("people", manifest["rows"]["users"]))
