"""Locates, commits and reads the step outputs in a run directory, the only state that stages have in common."""

import os
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, overload

from pydantic import ValidationError

from jarua.config.settings import Settings
from jarua.errors import Refusal
from jarua.runtime.lease import Lease
from jarua.runtime.manifest import check_format_version, read_manifest
from jarua.runtime.plan import Plan, Step
from jarua.schemas import summaries
from jarua.schemas.run_files import COMMIT_MARKER_FILE, MANIFEST_FILE
from jarua.storage.location import Location


@dataclass(frozen=True)
class StepOutput[S]:
    """The output directory, summary and duration of a committed step."""

    directory: Location
    summary: S
    seconds: float


@dataclass(frozen=True)
class RunDirectory:
    """The step outputs of one run. Each attempt at a step writes to a new directory, which a marker file commits."""

    root: Location
    plan: Plan
    lease: Lease | None = None

    @property
    def last_round(self) -> int:
        """The index of the round in which the matches converged."""
        rounds = range(self.plan.settings.bootstrap.max_rounds)
        return next(
            round_index for round_index in rounds if self.get_stage_output("match", round_index).summary["settled"]
        )

    def iter_steps(self) -> Iterator[Step]:
        """Yield the run's steps in order.

        Each step must finish before the next is requested, because a round's match step determines whether another
        round follows.
        """
        yielded_count = 0
        for round_index in range(self.plan.settings.bootstrap.max_rounds):
            *steps, resolve_step, publish_step = self.plan.list_steps(round_index)
            yield from steps[yielded_count:]
            yielded_count = len(steps)
            if self.get_stage_output("match", round_index).summary["settled"]:
                break
        yield from (resolve_step, publish_step)

    def get_step_directory_name(self, step: Step) -> str | None:
        """Return the name of the directory of `step` under `work`, or None if the run has no such step."""
        return f"{step}-{self.plan.compute_step_key(step)}" if self.plan.list_steps_through(step) else None

    def allocate_attempt_directory(self, step: Step) -> Location:
        """Return a unique location for a new attempt at `step`. The directory is not created."""
        return self._get_step_directory(step) / uuid.uuid4().hex[:12]

    @property
    def scratch_directory(self) -> Location:
        """The directory for files that outlive a step but not the run. The next run deletes those of a killed run."""
        assert self.lease
        return self.lease.scratch_directory

    def get_checkpoint_directory(self, step: Step) -> Location:
        """Return the checkpoint directory for all attempts at `step`. It is deleted when the step is committed."""
        return self._get_step_directory(step) / "checkpoints"

    def commit_step(self, step: Step, output: StepOutput[Any]) -> None:
        """Flush `output`, write the commit marker of `step` unless it exists, and delete the step's checkpoints."""
        output.directory.flush()
        if self.lease:
            self.lease.verify_token()
        # A killed task's process can keep running and finish concurrently with the retry. The first commit wins.
        if not self.find_step_output(step):
            attempt = output.directory.uri.rsplit("/", 1)[1]
            marker = {"attempt": attempt, "summary": output.summary, "seconds": output.seconds}
            (self._get_step_directory(step) / COMMIT_MARKER_FILE).write_json(marker)
        self.get_checkpoint_directory(step).delete()

    def find_step_output(self, step: Step) -> StepOutput[Any] | None:
        """Return the committed output of `step`, or None if there is none."""
        if (
            not self.get_step_directory_name(step)
            or not (marker := self._get_step_directory(step) / COMMIT_MARKER_FILE).exists()
        ):
            return None
        commit = marker.read_json()
        return StepOutput(self._get_step_directory(step) / commit["attempt"], commit["summary"], commit["seconds"])

    @overload
    def get_stage_output(self, stage: Literal["ingest"], round: int = 0) -> StepOutput[summaries.IngestSummary]: ...
    @overload
    def get_stage_output(self, stage: Literal["clean"], round: int = 0) -> StepOutput[summaries.CleanSummary]: ...
    @overload
    def get_stage_output(self, stage: Literal["describe"], round: int = 0) -> StepOutput[summaries.DescribeSummary]: ...
    @overload
    def get_stage_output(self, stage: Literal["prepare"], round: int = 0) -> StepOutput[summaries.PrepareSummary]: ...
    @overload
    def get_stage_output(self, stage: Literal["extend"], round: int = 0) -> StepOutput[summaries.ExtendSummary]: ...
    @overload
    def get_stage_output(self, stage: Literal["train"], round: int = 0) -> StepOutput[summaries.TrainSummary]: ...
    @overload
    def get_stage_output(self, stage: Literal["match"], round: int = 0) -> StepOutput[summaries.MatchSummary]: ...
    @overload
    def get_stage_output(self, stage: Literal["resolve"], round: int = 0) -> StepOutput[summaries.ResolveSummary]: ...
    @overload
    def get_stage_output(self, stage: Literal["publish"], round: int = 0) -> StepOutput[summaries.PublishSummary]: ...
    def get_stage_output(self, stage: str, round: int = 0) -> StepOutput[Any]:
        """Return the committed output of `stage` in `round`, with a typed summary. Raise `Refusal` if there is none."""
        return self.get_step_output(Step(stage, round))

    def get_step_output(self, step: Step) -> StepOutput[Any]:
        """Return the committed output of `step`. Raise `Refusal` if there is none."""
        if output := self.find_step_output(step):
            return output
        if self.lease:
            self.lease.verify_token()
        raise Refusal(
            f"{self.root} has no finished step {step}: it has not run yet, or a later run or an "
            "opt-out list has removed it. Run the job to completion in that directory."
        )

    def _get_step_directory(self, step: Step) -> Location:
        return self.root / "work" / str(self.get_step_directory_name(step))


@dataclass(frozen=True, kw_only=True)
class FinishedRun(RunDirectory):
    """A run as its manifest records it, so that any later release can read it. Its `plan` has only `settings`."""

    manifest: dict[str, Any]

    @classmethod
    def from_manifest(cls, root: Location, manifest: dict[str, Any]) -> FinishedRun:
        """Return the run that `manifest` describes in `root`. Raise `Refusal` if its format is too new."""
        check_format_version(manifest["format_version"], root)
        plan = Plan.model_construct(settings=_parse_recorded_settings(manifest["settings"]))  # type: ignore[call-arg]
        return cls(root, plan, manifest=manifest)

    @property
    def last_round(self) -> int:
        return int(self.manifest["last_round"])

    @property
    def is_multi_network(self) -> bool:
        """Whether the run's pair tables identify accounts as NETWORK:ID."""
        return bool(self.manifest.get("pooled"))

    @property
    def is_purged(self) -> bool:
        """Whether an opt-out purge has deleted everything except the result tables."""
        return bool(self.manifest.get("purged"))

    @property
    def publish_output(self) -> StepOutput[summaries.PublishSummary]:
        """The output of the publish step, whose files are copied to `root`."""
        return self.get_stage_output("publish", self.last_round)

    def get_step_directory_name(self, step: Step) -> str | None:
        return self.manifest["steps"].get(str(step), {}).get("folder")


def open_run(path: str | os.PathLike[str] | Location, allow_purged: bool = False) -> FinishedRun:
    """Open the last run that finished in `path`. A published copy resolves to its source run, unless it was purged.

    Raise `Refusal` if there is no finished run, or if it was purged and `allow_purged` is false.
    """
    root = Location.from_path(str(path)).resolve_symlinks()
    if not (manifest := read_manifest(root)):
        raise Refusal(
            f"{root} holds no finished run: it has no valid {MANIFEST_FILE}. Pass the output directory of a run."
        )
    if not manifest.get("purged"):
        return FinishedRun.from_manifest(Location(manifest.get("copied_from", root.uri)), manifest)
    if not allow_purged:
        raise Refusal(
            f"{root} was purged for an opt-out list, and has only its result tables. Use a later run of the job."
        )
    return FinishedRun.from_manifest(root, manifest)


def attach_run(path: str, token: str) -> RunDirectory:
    """Open the run that another process began in `path`. Raise `LeaseLostError` if `token` is no longer its lease's."""
    lease = Lease(Location.from_path(path).resolve_symlinks(), token)
    lease.verify_token()
    return RunDirectory(
        lease.root, Plan.model_validate((lease.scratch_directory / "plan.json").read_json()["plan"]), lease
    )


def _parse_recorded_settings(recorded: dict[str, Any]) -> Settings:
    """Parse the settings that another release recorded, with defaults for those that are invalid in this release.

    Each section is validated separately, because that release may have allowed a combination that this one rejects.
    """
    valid_names = recorded.keys() & Settings.model_fields
    return Settings().model_copy(update={name: _parse_recorded_section(name, recorded[name]) for name in valid_names})


def _parse_recorded_section(name: str, recorded: Any) -> Any:
    """Validate the `recorded` value of the setting or section `name`, with the default for each invalid field."""
    try:
        return getattr(Settings.model_validate({name: recorded}), name)
    except ValidationError as error:
        if not (invalid_fields := error.errors()[0]["loc"][1:2]):
            return getattr(Settings(), name)
        return _parse_recorded_section(
            name, {field: value for field, value in recorded.items() if field not in invalid_fields}
        )
