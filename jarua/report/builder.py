"""Build the data of `report.html`: metrics, sampled pairs, and pairs to review."""

import os

import numpy as np
import pyarrow.compute as pc

from jarua.errors import Refusal
from jarua.ml.core.pairs import Pairs
from jarua.ml.matcher.estimates import estimated
from jarua.ml.matcher.review import most_instructive
from jarua.ml.matcher.threshold import passes
from jarua.report import page, sampling
from jarua.report.run_results import RunResults
from jarua.report.search_index import build_search_index
from jarua.runtime.lease import Lease, lock_directory
from jarua.runtime.run_directory import RunDirectory, open_run
from jarua.schemas.reports import ReportData, ThresholdEstimate
from jarua.schemas.run_files import MANIFEST_FILE, REPORT
from jarua.schemas.summaries import PublishSummary, get_smaller_network_size
from jarua.schemas.tables import PAIR_ENDS
from jarua.storage import row_groups
from jarua.storage.location import Location

SAMPLE_SIZES = {"found": 200, "unlikely": 40, "suspect": 20, "anchor": 10}
REVIEW_SIZE, MAX_REVIEW_SUSPECTS, MAX_REVIEW_RANK = 100, 10, 3
MAX_TEXT_LENGTH = 300
NEAR_MISS_FRACTION = 0.5
"""A sampled non-match has a probability of at least this fraction of the threshold."""
AUDIT_PAIR_KEYS = ("source_id", "target_id", "source_label", "target_label", "profiles", "friends")


def render_report(run: RunDirectory, last_round: int, result: PublishSummary, shows_profiles: bool) -> bytes:
    """Return the HTML report of `run`, with profile text only if `shows_profiles`."""
    settings, results = run.plan.settings, RunResults(run, last_round, result["threshold"])
    samples = _sample_pairs(results, np.random.default_rng(settings.seed))
    sample = [pair for pairs in samples.values() for pair in pairs]
    review, audit = [], []
    if shows_profiles:  # a reviewer cannot label a pair from its ids alone
        review = samples["suspect"][:MAX_REVIEW_SUSPECTS]
        review += _to_tuples(choose_review_pairs(results, REVIEW_SIZE - len(review), alternatives=True))
        audit = (
            sampling.draw_audit_sample(sampling.build_shuffled_strata(results), sampling.DEFAULT_SAMPLE_SIZE)
            if result["found"]
            else []
        )
    pairs = list(dict.fromkeys(sample + review + audit))
    explanations = dict(
        zip(pairs, results.explain_pairs(pairs, MAX_TEXT_LENGTH if shows_profiles else None), strict=True)
    )
    audit_result = get_audit_location(run).read_json() if get_audit_location(run).exists() else None
    report = ReportData(
        key=results.run_key,
        method=settings.bootstrap.method,
        shows_profiles=shows_profiles,
        result=result,
        inputs=results.clean_output.summary,
        cuts=_estimate_at_thresholds(results, result),
        rounds=[run.get_stage_output("match", round_index).summary["passes"] for round_index in range(last_round + 1)],
        sample=[explanations[pair] for pair in sample],
        review=[explanations[pair] for pair in review],
        audit=[
            {name: value for name, value in explanations[pair].items() if name in AUDIT_PAIR_KEYS} for pair in audit
        ],
        audit_name=f"run {results.audit_key}",
        audited=audit_result if audit_result and audit_result["key"] == results.audit_key else None,
        verdicts=_read_review_verdicts(run) if shows_profiles else [],
        index=build_search_index(results, shows_profiles),
        folder=str(run.root) if shows_profiles else "DIR",
        reasons=results.reasons,
    )
    return page.render_page(report)


def get_audit_location(run: RunDirectory) -> Location:
    """Return the path of the JSON file that stores the latest audit result of `run`."""
    return run.root / "work" / "audit.json"


def _read_review_verdicts(run: RunDirectory) -> list[dict[str, str | None]]:
    """Return the review verdicts as ingested, including those on accounts absent from the input."""
    rows = row_groups.read_rows(
        run.get_stage_output("ingest").directory / "edges", where=pc.field("table") == "review"
    ).to_pylist()
    verdict = {"anchor": "same", "rejected": "different"}
    is_multi_network = run.get_stage_output("clean").summary.get("pool")

    def get_account_id(row: dict[str, str], end: str) -> str:
        """Return the id in column `end` of `row`, as `NETWORK:ID` in a multi-network run."""
        return f"{row[f'{end}_side']}:{row[end]}" if is_multi_network else row[end]

    return [
        {
            "source_id": get_account_id(row, "src"),
            "target_id": get_account_id(row, "dst"),
            "verdict": verdict[row["kind"]],
            "audit": row.get("type"),
        }
        for row in rows
    ]


def write_report(run_dir: str | os.PathLike[str], out: str | None = None, profiles: bool = True) -> Location:
    """Regenerate the report at `out` (default: the run's `report.html`), and return its path."""
    run, root = open_run(run_dir), Location.from_path(run_dir).resolve_symlinks()
    output_path = Location.from_path(out).resolve_symlinks() if out else root / REPORT
    if not profiles and output_path == root / REPORT:
        raise Refusal(
            f"{output_path} follows output.report_profiles. Specify another file for the shared report with --out."
        )
    if output_path != root / REPORT and (output_path.is_directory() or not output_path.uri.endswith((".html", ".htm"))):
        raise Refusal(f"{output_path} is no name for a page. Set --out to a file name that ends in .html.")
    is_published = output_path == root / REPORT and "copied_from" in run.manifest
    has_profiles = profiles and run.plan.settings.output.report_profiles and not is_published
    content = render_report(run, run.last_round, run.publish_output.summary, has_profiles)
    if output_path != root / REPORT:
        output_path.write_bytes(content, output_path.parent.get_private_mode() if has_profiles else None)
        return output_path
    with lock_directory(root):
        manifest = (root / MANIFEST_FILE).read_json()
        if manifest["steps"] != run.manifest["steps"]:
            raise Refusal(f"Another run finished in {root} during rendering and wrote a newer {REPORT}. Use that file.")
        Lease(root, token="").replace_result_file(REPORT, content, manifest, has_profiles)
    return output_path


def choose_review_pairs(results: RunResults, count: int, alternatives: bool = False) -> Pairs:
    """Select up to `count` candidates for manual review, most informative first."""
    candidates = results.read_candidates(pc.field("rank") <= MAX_REVIEW_RANK, [*PAIR_ENDS, "score", "probability"])
    source, target, score, probability = (column.to_numpy() for column in candidates.columns)
    degree = np.zeros(results.account_count, np.int64)
    for edges in row_groups.iter_row_groups(results.clean_output.directory / "relations"):
        for end in edges.columns:
            np.add.at(degree, end.to_numpy(), 1)
    anchors = Pairs(*(results.chosen_pairs.filter(pc.field("anchor"))[pair_end].to_numpy() for pair_end in PAIR_ENDS))
    rejected = Pairs(
        *((results.clean_output.directory / "rejected").read_table()[pair_end].to_numpy() for pair_end in PAIR_ENDS)
    )
    is_eligible = ~Pairs(source, target).isin(rejected)
    pairs = Pairs(source, target).take(is_eligible)
    return pairs.take(
        most_instructive(pairs, score[is_eligible], probability[is_eligible], degree, anchors, count, alternatives)
    )


def _sample_pairs(results: RunResults, rng: np.random.Generator) -> dict[str, list[tuple[int, int]]]:
    """Return a random sample of pairs for each category in `SAMPLE_SIZES`."""
    source, target, probability, anchor, suspect = (column.to_numpy() for column in results.chosen_pairs.columns)
    masks = {
        "found": results.is_published & ~anchor,
        "unlikely": ~results.is_published & (probability >= NEAR_MISS_FRACTION * results.threshold),
        "suspect": suspect,
        "anchor": anchor & ~suspect,
    }
    return {
        category: _to_tuples(
            Pairs(source, target).take(rng.permutation(np.flatnonzero(mask))[: SAMPLE_SIZES[category]])
        )
        for category, mask in masks.items()
    }


def _to_tuples(pairs: Pairs) -> list[tuple[int, int]]:
    """Convert `pairs` to (source index, target index) tuples."""
    return list(zip(pairs.source.tolist(), pairs.target.tolist(), strict=True))


def _estimate_at_thresholds(results: RunResults, result: PublishSummary) -> list[ThresholdEstimate]:
    """Estimate precision and recall at thresholds 0.00 to 0.99, and at the run's threshold."""
    if not result["estimates"]:
        return []
    probability = results.chosen_pairs.filter(~pc.field("anchor"))["probability"].to_numpy()
    anchors = result["matches"] - result["found"] - result["suspect"]
    smaller_network_size, published = (
        get_smaller_network_size(results.clean_output.summary),
        results.is_published[~results.chosen_pairs["anchor"].to_numpy()],
    )

    def estimate_at_threshold(threshold: float) -> ThresholdEstimate:
        match_probabilities = probability[
            published if threshold == results.threshold else passes(probability, threshold)
        ]
        metrics = estimated(match_probabilities, results.match_output.summary, anchors, smaller_network_size)
        assert metrics
        return ThresholdEstimate(
            threshold=threshold,
            found=len(match_probabilities),
            precision=metrics["precision"],
            recall=metrics["recall"],
        )

    return list(map(estimate_at_threshold, sorted({results.threshold, *(step / 100 for step in range(100))})))
