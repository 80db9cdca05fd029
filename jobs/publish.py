"""The publish stage: write the people, matches and candidates with the input ids, the estimates and the report."""

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from jarua.ml.core.pairs import Pairs
from jarua.ml.matcher.estimates import estimated
from jarua.ml.people.pool import people_of
from jarua.report.builder import render_report
from jarua.runtime import array_io
from jarua.runtime.previous_results import PreviousResults
from jarua.runtime.task import Task
from jarua.schemas.run_files import REPORT
from jarua.schemas.summaries import PublishSummary, get_smaller_network_size
from jarua.schemas.tables import PAIR_ENDS
from jarua.storage import row_groups
from jarua.storage.csv_escape import to_csv
from jarua.storage.location import Location


def run(task: Task) -> PublishSummary:
    """Write the result files to `task.output_directory`. An update also writes the changes from the previous run."""
    match_output, resolve_output = (
        task.run.get_stage_output("match", task.step.round),
        task.run.get_stage_output("resolve", task.step.round),
    )
    accounts, clean_summary = array_io.read_accounts(task.run), task.run.get_stage_output("clean").summary
    ids = array_io.get_published_ids(accounts, clean_summary)
    _write_candidates(task, match_output.directory / "candidates", ids)
    person_id, membership_probability = (resolve_output.directory / "people").read_table().columns
    people = {
        "person_id": person_id,
        "network": accounts["side"],
        "account_id": accounts["id"],
        "probability": membership_probability,
    }
    _write_parquet_and_csv(task, "people", pa.table(people).sort_by("person_id"))
    published = row_groups.read_rows(resolve_output.directory / "links", where=pc.field("published"))
    published = published.append_column("origin", pc.if_else(published["anchor"], "anchor", "found"))
    _write_parquet_and_csv(
        task,
        "matches",
        matches := _replace_indices_with_ids(published, ids, ["probability", "origin", "round", "suspect"]),
    )

    predicted_probabilities, suspect_count = (
        published.filter(~pc.field("anchor"))["probability"].to_numpy(),
        int(published["suspect"].to_numpy().sum()),
    )
    summary = PublishSummary(
        people=resolve_output.summary["people"],
        matches=len(matches),
        found=len(predicted_probabilities),
        suspect=suspect_count,
        threshold=resolve_output.summary["threshold"],
        estimates=estimated(
            predicted_probabilities,
            match_output.summary,
            len(published) - len(predicted_probabilities) - suspect_count,
            get_smaller_network_size(clean_summary),
        ),
        notes=match_output.summary["notes"],
    )
    if previous_run := PreviousResults.from_task(task):
        person_indices = people_of(Pairs(*(published[end].to_numpy() for end in PAIR_ENDS)), len(accounts))
        (task.output_directory / "changes.parquet").write_table(
            changes := previous_run.compute_changes(matches, person_indices)
        )
        (task.output_directory / "id_changes.parquet").write_table(
            (resolve_output.directory / "id_changes").read_table()
        )
        change_types = changes["change"].to_pylist()
        summary["changes"] = {
            change_type: change_types.count(change_type) for change_type in ("added", "withdrawn", "changed")
        }
    (task.output_directory / REPORT).write_bytes(
        render_report(task.run, task.step.round, summary, task.settings.output.report_profiles)
    )
    return summary


def _write_parquet_and_csv(task: Task, name: str, table: pa.Table) -> None:
    (task.output_directory / f"{name}.parquet").write_table(table)
    (task.output_directory / f"{name}.csv").write_bytes(to_csv(table))


def _write_candidates(task: Task, candidates_path: Location, ids: pa.Array) -> None:
    """Stream the candidates with rank <= `output.top_k` to `candidates.parquet`, with indices replaced by `ids`."""
    score_columns = ["rank", "score", "probability"]
    candidate_groups = row_groups.iter_row_groups(
        candidates_path, [*PAIR_ENDS, *score_columns], pc.field("rank") <= task.settings.output.top_k
    )
    parts = (_replace_indices_with_ids(part, ids, score_columns) for part in candidate_groups)
    with (
        (task.output_directory / "candidates.parquet").open_write() as stream,
        pq.ParquetWriter(stream, next(parts).schema) as writer,
    ):
        for part in parts:
            writer.write_table(part)


def _replace_indices_with_ids(pairs: pa.Table, ids: pa.Array, columns: list[str]) -> pa.Table:
    """Return `columns` of `pairs`, preceded by `source_id` and `target_id`, which are looked up in `ids`."""
    return pa.table({f"{end}_id": ids.take(pairs[end]) for end in PAIR_ENDS} | {name: pairs[name] for name in columns})
