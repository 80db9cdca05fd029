"""The Python API. Importing it loads neither Spark nor torch."""

import json
import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

PathLike = str | os.PathLike[str]


class Result:
    """A finished run. `Result(folder)` opens an existing run directory.

    It caches what it reads, until another opt-out list is applied to the directory.
    """

    def __init__(self, folder: PathLike) -> None:
        from jarua.runtime.run_directory import open_run
        from jarua.storage.location import Location

        self._root = Location.from_path(folder).resolve_symlinks()
        self.folder = self._root.uri
        self._opt_out_state = self._read_opt_out_state()
        self._cache: dict[str, Any] = {"manifest": open_run(self._root, allow_purged=True).manifest}

    def __repr__(self) -> str:
        return f"Result({self.folder!r})"

    @property
    def manifest(self) -> dict[str, Any]:
        """The content of `manifest.json`."""
        from jarua.runtime.run_directory import open_run

        return self._get_cached("manifest", lambda: open_run(self._root, allow_purged=True).manifest)

    @property
    def people(self) -> pd.DataFrame | None:
        """One row for each account: person_id, network, account_id, probability. None for a run of release 0.1.0."""
        return self._read_table("people") if "people.parquet" in self.manifest["files"] else None

    @property
    def id_changes(self) -> pd.DataFrame | None:
        """The people who were merged or split since `previous`; None if the run was no update."""
        return self._read_table("id_changes") if "id_changes.parquet" in self.manifest["files"] else None

    @property
    def matches(self) -> pd.DataFrame:
        """One row for each pair: source_id, target_id, probability, origin, round, suspect."""
        return self._read_table("matches")

    @property
    def candidates(self) -> pd.DataFrame:
        """Each source user's best targets: source_id, target_id, rank, score, probability."""
        return self._read_table("candidates")

    @property
    def changes(self) -> pd.DataFrame | None:
        """The matches added, withdrawn and changed since `previous`; None if the run was no update."""
        return self._read_table("changes") if "changes.parquet" in self.manifest["files"] else None

    @property
    def embeddings(self) -> pd.DataFrame | None:
        """The encoder's vectors: network, id, vector. None if the run trained no encoder."""
        from jarua.report.embeddings import read_embeddings_table

        return self._get_cached(
            "embeddings", lambda: None if (table := read_embeddings_table(self.folder)) is None else table.to_pandas()
        )

    def evaluate(self, truth: PathLike | pd.DataFrame | pa.Table) -> dict[str, float]:
        """Return the metrics of the run against `truth`: a file or a table of held-out pairs or people."""
        from jarua.report.evaluate import evaluate_run, format_partial_truth_warning

        if warning := format_partial_truth_warning(metrics := evaluate_run(self.folder, truth)):
            warnings.warn(warning, stacklevel=2)
        return metrics

    def explain(self, source_id: str | int, target_id: str | int | None = None) -> dict[str, Any]:
        """Return what `jarua explain --json` prints. Each argument is an id or a name, the first in any network."""
        from jarua.report.explain import explain_pair

        return dict(explain_pair(self.folder, str(source_id), None if target_id is None else str(target_id)))

    def audit(self, *verdicts: PathLike, margin: float = 0.03) -> dict[str, Any]:
        """Return what `jarua audit --verdicts FILE --json` prints, and add it to the report."""
        from jarua.report.audit import audit_run

        return dict(audit_run(self.folder, list(verdicts), margin))

    def lookup(self, network: str, profile: Mapping[str, Any], friends: Iterable[str | int] = ()) -> dict[str, Any]:
        """Return what `jarua lookup --json` prints. The first call for a `network` takes seconds to fit a scorer."""
        from jarua.lookup import OpenRun

        return dict(self._get_cached("lookup", lambda: OpenRun(self.folder)).lookup(network, profile, friends))

    def _read_table(self, name: str) -> pd.DataFrame:
        return self._get_cached(name, lambda: (self._root / f"{name}.parquet").read_table().to_pandas())

    def _get_cached[T](self, name: str, load: Callable[[], T]) -> T:
        if (state := self._read_opt_out_state()) and state != self._opt_out_state:
            self._cache, self._opt_out_state = {}, state
        if name not in self._cache:
            self._cache[name] = load()
        return cast(T, self._cache[name])

    def _read_opt_out_state(self) -> list[tuple[Any, Any]]:
        """Return `opt_out_key` and `purged` of the directory and, for a published copy, of the run behind it."""
        from jarua.runtime.manifest import read_manifest
        from jarua.storage.location import Location

        manifests = [read_manifest(self._root)]
        if manifests[0] and (origin := manifests[0].get("copied_from")):
            with suppress(OSError):  # a reader of the copy may have no access to the run directory
                manifests.append(read_manifest(Location(origin)))
        return [(manifest.get("opt_out_key"), manifest.get("purged")) for manifest in manifests if manifest]


def align(
    job: PathLike | Mapping[str, Any],
    out: PathLike,
    *,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    previous: PathLike | None = None,
    quiet: bool = False,
) -> Result:
    """Do what `jarua run` does. A Spark session that is already running is used, and left running.

    Args:
        job: A YAML job file, a data directory, or a job as a mapping. In a mapping, a pandas, Arrow or Spark table or a
            networkx graph can replace any path.
        out: The run directory, on disk or S3.
        preset: A method of the papers, such as `paper`.
        settings: Changes to the job's settings, as `{"output.top_k": 5}` or `{"output": {"top_k": 5}}`.
        previous: An earlier run to update.
        quiet: Log no progress. Messages otherwise go to the logger `jarua`, or to standard error.

    Raises:
        Refusal: The input or the settings cannot be used. The message says what to change.
    """
    from jarua.ingest.job.in_memory import open_job
    from jarua.runner import run_job
    from jarua.signals import handle_termination_signals

    overrides = [f"{key}={_as_yaml(value)}" for key, value in (settings or {}).items()]
    with handle_termination_signals(), open_job(job, preset, overrides) as loaded_job:
        return Result(run_job(loaded_job, out, previous, quiet).root.uri)


def _as_yaml(value: Any) -> str:
    """Serialize `value` for `--set`. Paths, functions and NumPy scalars are first converted to JSON types."""
    import yaml

    from jarua.config.udf import register_function

    def convert_to_json_type(item: Any) -> Any:
        if callable(item):
            return register_function(item)
        return item.item() if hasattr(item, "item") else os.fspath(item)

    return yaml.safe_dump(json.loads(json.dumps(value, default=convert_to_json_type)))
