"""Formats the summary of a finished run for the terminal."""

from jarua.runtime.run_directory import FinishedRun
from jarua.schemas.formatting import format_estimates
from jarua.schemas.summaries import get_user_counts


def format_run_summary(run: FinishedRun) -> str:
    """Return the match counts, quality estimates, changes, warnings and result files of `run` as lines of text."""
    result, steps = run.manifest["result"], run.manifest["steps"]
    user_counts = list(get_user_counts(steps["clean"]["summary"]).values())
    anchor_count = result["matches"] - result["found"]
    if run.is_multi_network:
        totals = (
            f"{result['people']:,} people among {sum(user_counts):,} accounts, with {result['matches']:,} matched pairs"
        )
    else:
        totals = f"{result['matches']:,} matches between {user_counts[0]:,} and {user_counts[1]:,} users"
    lines = [f"{totals}: {result['found']:,} found, {anchor_count:,} known before."]
    if result["estimates"] and (line := format_estimates(result["estimates"])):
        lines.append(line)
    if changes := result.get("changes"):
        lines.append(
            f"Since the previous run: {', '.join(f'{count:,} {change}' for change, count in changes.items())}."
        )
    if result["suspect"]:
        lines.append(f"The model contradicts {result['suspect']:,} of the anchors; they are marked `suspect`.")
    lines += [*steps["clean"]["summary"]["warnings"], *result["notes"]]
    lines.append(f"Results are in {run.root}: {', '.join(run.publish_output.directory.list_names())}")
    return "\n".join(lines)
