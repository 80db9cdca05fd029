"""`jarua audit`: write a random sample of pairs for manual labelling, and compute metrics from the verdicts."""

import os
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jarua.errors import Refusal
from jarua.ingest.evaluation_files import read_verdicts
from jarua.ingest.parsing.values import format_id_examples
from jarua.ml.core.pairs import Pairs
from jarua.report import sampling
from jarua.report.builder import MAX_TEXT_LENGTH, get_audit_location, write_report
from jarua.report.intervals import VerdictCounts, summarize_audit
from jarua.report.profiles import ProfileReader
from jarua.report.run_results import RunResults
from jarua.runtime import array_io
from jarua.runtime.run_directory import FinishedRun, open_run
from jarua.schemas.reports import AuditResult
from jarua.schemas.tables import PAIR_ENDS
from jarua.storage.csv_escape import to_csv
from jarua.storage.location import Location

type PathLike = str | os.PathLike[str]

DEFAULT_MARGIN = 0.03
MAX_SKIPPED_FRACTION = 0.5
"""A verdict file that skips a larger fraction of the sample before its last pair is rejected."""


def write_audit_sample(
    run_dir: PathLike, out: PathLike | None = None, size: int = sampling.DEFAULT_SAMPLE_SIZE
) -> tuple[Location, int]:
    """Write the sample CSV; return its path and pair count. A larger `size` gives a superset."""
    run, results = _open_auditable_run(run_dir)
    output_path = Location.from_path(out or f"audit-{results.audit_key}-{size}.csv")
    if output_path.exists():
        raise Refusal(f"{output_path} exists already, and may contain verdicts. Specify another file with --out.")
    pairs = sampling.draw_audit_sample(sampling.build_shuffled_strata(results), size)
    users = {user for pair in pairs for user in pair}
    shows_profiles = run.plan.settings.output.report_profiles
    profiles = ProfileReader(results.clean_output, users, users, MAX_TEXT_LENGTH if shows_profiles else None)

    def build_row(source: int, target: int) -> dict[str, str | None]:
        """Return the pair's CSV row: its ids, an empty verdict, and both profiles."""
        ids, values = profiles.describe_pair(source, target), profiles.build_profile_rows(source, target)
        profile_cells = {
            f"{end}_profile": " | ".join(f"{value['name']}: {value[end]}" for value in values if value[end])
            for end in PAIR_ENDS
        }
        return {"source_id": ids["source_id"], "target_id": ids["target_id"], "verdict": ""} | profile_cells

    table = pa.Table.from_pylist([build_row(*pair) | {"audit": f"run {results.audit_key}"} for pair in pairs])
    output_path.write_bytes(to_csv(table), output_path.parent.get_private_mode() if shows_profiles else None)
    return output_path, len(pairs)


def audit_run(run_dir: PathLike, verdicts: list[PathLike], margin: float = DEFAULT_MARGIN) -> AuditResult:
    """Compute audit metrics from the `verdicts` files, store them, and update the report."""
    run, results = _open_auditable_run(run_dir)
    files = ", ".join(paths := [os.fspath(path) for path in verdicts])
    pairs, verdict = _parse_verdicts(run, results.audit_key, read_verdicts(paths), files)
    counts, is_drawn = {}, np.zeros(pairs.size, bool)
    for name, order in sampling.build_shuffled_strata(results).items():
        indices = order.find_indices(pairs)
        is_drawn |= (in_stratum := indices >= 0)
        verdict_counts, prefix_length = Counter(verdict[in_stratum]), int(indices.max()) + 1
        if in_stratum.sum() < (1 - MAX_SKIPPED_FRACTION) * prefix_length:
            raise _build_sample_mismatch_error(files, "its pairs are not the first of this run's sample")
        # Skipped pairs count as unsure: reviewers may skip the hard pairs, so dropping them would bias the result.
        counts[name] = VerdictCounts(
            order.size,
            verdict_counts["same"],
            verdict_counts["different"],
            prefix_length - verdict_counts["same"] - verdict_counts["different"],
        )
    if not is_drawn.all():
        raise _build_sample_mismatch_error(
            files, f"{(~is_drawn).sum():,} of its {pairs.size:,} pairs are not in this run's sample"
        )
    estimates = run.publish_output.summary["estimates"]
    result = summarize_audit(
        results.audit_key, counts["matches"], counts["misses"], estimates and estimates["precision"], margin
    )
    get_audit_location(run).write_json(result)
    if run.root == Location.from_path(run_dir).resolve_symlinks():  # a published copy retains its promoted report
        write_report(run_dir)
    return result


def _open_auditable_run(run_dir: PathLike) -> tuple[FinishedRun, RunResults]:
    """Open `run_dir`. Raise `Refusal` if the run has no predicted matches."""
    run = open_run(run_dir)
    results = RunResults(run, run.last_round, run.publish_output.summary["threshold"])
    if not run.publish_output.summary["found"]:
        raise Refusal(f"{run.root} has no matches other than its anchors, so there is nothing to audit.")
    return run, results


def _parse_verdicts(run: FinishedRun, key: str, rows: pa.Table, files: str) -> tuple[Pairs, np.ndarray]:
    """Return the distinct pairs and verdicts of audit `key`, ignoring review rows in `rows`."""
    if rows["audit"].null_count < len(rows) and not len(rows := rows.filter(pc.field("audit") == f"run {key}")):
        raise _build_sample_mismatch_error(files, "its column `audit` names another run")
    rows = (
        rows.filter(pc.field("verdict").is_valid())
        .group_by([f"{end}_id" for end in PAIR_ENDS])
        .aggregate([("verdict", "distinct")])
    )
    if not len(rows):
        raise Refusal(f"{files} holds no verdict. Write same, different or unsure in its column `verdict`.")
    if len(conflicts := rows.filter(pc.greater(pc.list_value_length(rows["verdict_distinct"]), 1))):
        raise Refusal(
            f"{files}: {len(conflicts):,} pairs have two verdicts "
            f"(such as {format_id_examples(conflicts['source_id'])}). Keep one."
        )
    ids, account_indices = array_io.read_published_ids(run), []
    for end, users in zip(PAIR_ENDS, array_io.get_index_ranges(run)[0], strict=True):
        indices = pc.index_in(rows[f"{end}_id"], ids[users.start : users.stop])
        if len(unknown := rows[f"{end}_id"].filter(indices.is_null()).unique()):
            raise Refusal(
                f"{files}: {len(unknown):,} {end}_id values are no users of this run "
                f"(such as {format_id_examples(unknown)}). "
                "If a spreadsheet has changed them, open the file with those columns as text."
            )
        account_indices.append(indices.to_numpy() + users.start)
    return Pairs(*account_indices), pc.list_flatten(rows["verdict_distinct"]).to_numpy()


def _build_sample_mismatch_error(files: str, cause: str) -> Refusal:
    """Return the error for verdict `files` that do not match this run's audit sample, for the reason `cause`."""
    return Refusal(
        f"{files}: {cause}. The file probably comes from another run, or from a review, whose pairs are not random. "
        "Label the sample that `jarua audit DIR` writes, in row order."
    )
