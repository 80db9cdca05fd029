"""The ingest stage: convert a job's input files to Parquet with string ids, excluding opted-out users."""

from jarua.ingest.fingerprint import verify_inputs_unchanged
from jarua.ingest.pipeline import ingest_inputs
from jarua.runtime.task import Task
from jarua.schemas.summaries import IngestSummary


def run(task: Task) -> IngestSummary:
    """Ingest the plan's inputs to `task.output_directory`, and verify that they have not changed since planning."""
    plan = task.run.plan
    summary = ingest_inputs(plan.inputs, task.output_directory, task.progress)
    verify_inputs_unchanged(plan.inputs, plan.fingerprints)
    return summary
