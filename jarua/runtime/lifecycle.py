"""Plans, begins and finishes a run, independently of the runner that executes its steps."""

from collections.abc import Callable
from typing import Any

from jarua.config.job import Job
from jarua.config.udf import hash_function_source
from jarua.ingest.fingerprint import compute_fingerprint
from jarua.ingest.opt_out.cascade import remove_opted_out_paths
from jarua.ingest.opt_out.resolution import find_opted_out_ids, format_unmatched_warnings
from jarua.runtime.lease import Lease
from jarua.runtime.manifest import read_manifest
from jarua.runtime.opt_out_filter import OptOutFilter, get_timestamp
from jarua.runtime.plan import Plan, PreviousRunReference, Step
from jarua.runtime.purge import PROMOTED_MANIFEST_FILE, purge_opted_out_users
from jarua.runtime.run_directory import FinishedRun, RunDirectory, open_run
from jarua.schemas.run_files import FORMAT_VERSION
from jarua.storage.digests import compute_code_version
from jarua.storage.location import Location


def plan_job(job: Job) -> Plan:
    """Build the plan for `job`, with digests of its input files, the package and its custom comparison functions."""
    inputs = remove_opted_out_paths(job.inputs)
    fingerprints, input_key = compute_fingerprint(inputs)
    return Plan(
        inputs=inputs,
        settings=job.settings,
        fingerprints=fingerprints,
        input_key=input_key,
        code_version=compute_code_version(),
        pooled=inputs.is_multi_network,
        own_code=tuple(
            hash_function_source(name)
            for comparison in job.settings.comparisons.values()
            for name in (comparison.function, comparison.keys)
            if name
        ),
    )


def begin_run(plan: Plan, root: Location, previous: str | None, log: Callable[[str], None]) -> RunDirectory:
    """Acquire the lease on `root`, apply the opt-out list, delete unreferenced steps, and save `plan` for the steps.

    `previous` is the path or URI of the run to update, if any. `log` receives the messages for the user.
    """
    opt_out = OptOutFilter.from_ids(find_opted_out_ids(plan.inputs))
    for warning in format_unmatched_warnings(plan.inputs):
        log(warning)
    if previous and Location.from_path(previous).resolve_symlinks() == root and not read_manifest(root):
        log(f"No run has finished in {root} yet, so this run starts from scratch.")
        previous = None
    previous_run = open_run(previous, allow_purged=True) if previous else None
    lease = Lease.acquire(root)
    if purge_opted_out_users(lease, opt_out):
        log(f"The opt-out list has changed: deleted the steps in {root}, and the opted-out users from its results.")
    if opt_out.key:
        log("This run purges no other run directory or published copy. `jarua purge` removes opted-out users there.")
    plan = plan.model_copy(update={"opt_out_key": opt_out.key})
    if previous and previous_run:
        if not previous_run.find_step_output(Step("publish")):  # a published copy of a run that was since purged
            previous_run = open_run(previous_run.root, allow_purged=True)
        may_reuse_model = opt_out.is_applied_to(previous_run.manifest)
        if not may_reuse_model or previous_run.is_purged:
            log(f"{previous_run.root} may have been trained on opted-out users, so this run trains a new model.")
        reference = _describe_previous_run(plan, root, Location.from_path(previous), previous_run, may_reuse_model)
        plan = plan.model_copy(update={"previous": reference})
    run = RunDirectory(root, plan, lease)

    # The steps of an interrupted run are kept for one more run, in case this run's settings are a mistake.
    plan_files = [
        lease.work_directory / name / "plan.json"
        for name in lease.list_managed_directories()
        if name.startswith("run-")
    ]
    unfinished_directories = [
        directory for plan_file in plan_files if plan_file.exists() for directory in plan_file.read_json()["folders"]
    ]
    steps = {step for last_round in range(plan.settings.bootstrap.max_rounds) for step in plan.list_steps(last_round)}
    step_directories = sorted(str(run.get_step_directory_name(step)) for step in steps)
    lease.collect_garbage(
        keep=[*step_directories, *unfinished_directories, *_list_referenced_directories(lease, plan.previous)]
    )
    (lease.scratch_directory / "plan.json").write_json(
        {"started": opt_out.read_at, "plan": plan.model_dump(mode="json"), "folders": step_directories}
    )
    return run


def finish_run(run: RunDirectory) -> FinishedRun:
    """Copy the results to the run directory's root, write the manifest, and delete unreferenced step directories."""
    assert run.lease
    plan, last_round = run.plan, run.last_round
    outputs = {step: run.get_step_output(step) for step in plan.list_steps(last_round)}
    results = run.get_stage_output("publish", last_round)
    manifest = {
        "format_version": FORMAT_VERSION,
        "started": (run.lease.scratch_directory / "plan.json").read_json()["started"],
        "finished": get_timestamp(),
        "result": results.summary,
        "rows": run.get_stage_output("clean").summary["counts"],
        "last_round": last_round,
        "engine": run.get_stage_output("clean").summary["engine"],
        **plan.model_dump(mode="json"),
        "steps": {
            str(step): {
                "folder": run.get_step_directory_name(step),
                "seconds": output.seconds,
                "summary": output.summary,
            }
            for step, output in outputs.items()
        },
    }
    run.lease.replace_results(results.directory.read_files(), manifest, plan.settings.output.report_profiles)
    run.lease.collect_garbage(keep=_list_referenced_directories(run.lease, plan.previous))
    return FinishedRun.from_manifest(run.root, manifest)


def _describe_previous_run(
    plan: Plan, root: Location, requested_location: Location, previous_run: FinishedRun, may_reuse_model: bool
) -> PreviousRunReference:
    """Return the reference to `previous_run` that `plan` stores. Its `model_key` is empty if no model is reused."""
    last_match_step = Step("match", previous_run.last_round)
    model_key = (
        _get_step_key(previous_run, last_match_step)
        if may_reuse_model and previous_run.find_step_output(last_match_step)
        else ""
    )
    if (
        previous_run.root == root
        and (recorded := previous_run.manifest.get("previous"))
        and recorded["named"] == requested_location.uri
    ):
        # If this same update has already finished in `root`, reuse it instead of applying it to its results again.
        recorded_reference = PreviousRunReference.model_validate(recorded)
        if plan.model_copy(update={"previous": recorded_reference}).compute_step_key(last_match_step) == model_key:
            return recorded_reference
    if previous_run.root == root and plan.compute_step_key(last_match_step) == model_key:
        model_key = ""  # nothing has changed since a run from scratch in `root`, so its steps are reused
    previous_run.get_stage_output("publish")  # if the output is missing, fail now and not after training
    manifest = {name: previous_run.manifest[name] for name in ("format_version", "settings", "last_round")}
    manifest["pooled"] = previous_run.is_multi_network
    manifest["steps"] = {name: {"folder": step["folder"]} for name, step in previous_run.manifest["steps"].items()}
    return PreviousRunReference(
        named=requested_location.uri,
        place=previous_run.root.uri,
        model_key=model_key,
        results_key=_get_step_key(previous_run, Step("publish")),
        manifest=manifest,
    )


def _get_step_key(run: FinishedRun, step: Step) -> str:
    """Return the cache key of `step`, which is the suffix of its directory name."""
    return str(run.get_step_directory_name(step)).rsplit("-", 1)[1]


def _list_referenced_directories(lease: Lease, previous: PreviousRunReference | None) -> list[str]:
    """Return the step directories of the current results, the run they updated, `previous` and the promoted run."""
    current_manifest = read_manifest(lease.root) or {}
    promoted_file = lease.work_directory / PROMOTED_MANIFEST_FILE
    manifests: list[dict[str, Any]] = [
        current_manifest,
        (current_manifest.get("previous") or {}).get("manifest", {}),
        previous.manifest if previous else {},
        promoted_file.read_json() if promoted_file.exists() else {},
    ]
    return [step["folder"] for manifest in manifests for step in manifest.get("steps", {}).values()]
