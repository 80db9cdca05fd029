"""`jarua check`: runs the stages ingest and clean in a temporary directory, and returns their summary."""

import tempfile
from collections.abc import Sequence

from jarua.config.inputs import Inputs
from jarua.config.settings import EngineSetting
from jarua.engine.manager import EngineManager
from jarua.errors import Refusal
from jarua.ingest.job.loader import JobValidationError, load_job
from jarua.ingest.pipeline import ingest_inputs
from jarua.jobs.clean import clean_ingested_tables
from jarua.parallel import limit_native_threads
from jarua.progress import ProgressReporter
from jarua.schemas.summaries import CheckSummary, IngestSummary
from jarua.storage.location import Location

_SKIPPED_TABLES = ("texts", "nodes")
"""Normalizing their text takes half of clean's time, and detects no input error."""


@limit_native_threads()
def check_job(job: str, preset: str | None = None, overrides: Sequence[str] = ()) -> CheckSummary:
    """Return clean's summary with the first quarantined rows. Errors in settings and files are raised together."""
    with tempfile.TemporaryDirectory(prefix="jarua-") as temporary_path:
        work_directory = Location.from_path(temporary_path)
        try:
            loaded_job = load_job(job, preset, overrides)
        except JobValidationError as error:
            if error.inputs is not None:
                _run_ingest(error.inputs, work_directory / "ingest", error.errors)
            raise
        return _run_clean(
            work_directory, _run_ingest(loaded_job.inputs, work_directory / "ingest"), loaded_job.settings.engine
        )


def _run_ingest(inputs: Inputs, output_directory: Location, job_errors: Sequence[str] = ()) -> IngestSummary:
    try:
        return ingest_inputs(inputs, output_directory, ProgressReporter())
    except Refusal as error:
        raise Refusal(*job_errors, *error.errors) from None


def _run_clean(work_directory: Location, ingest_summary: IngestSummary, setting: EngineSetting) -> CheckSummary:
    output_directory = work_directory / "clean"
    with (
        EngineManager(setting, lambda: work_directory / "ingest", work_directory / "spark.log") as engines,
        engines.open_table_engine() as engine,
    ):
        summary = clean_ingested_tables(
            engine, work_directory / "ingest", ingest_summary, output_directory, _SKIPPED_TABLES
        )
    first_quarantined_rows = (
        (output_directory / "set_aside")
        .read_table()
        .group_by(["table", "reason"])
        .aggregate([("row", "min")])
        .to_pylist()
    )
    return CheckSummary(**summary, first_set_aside=first_quarantined_rows)
