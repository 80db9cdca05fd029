"""The command `jarua audit`."""

import json
from typing import Annotated

from typer import Option

from jarua.cli.options import JsonOption, RunDirectoryArgument


def run_command(
    run_directory: RunDirectoryArgument,
    verdicts: Annotated[list[str] | None, Option(metavar="FILE", help="The labelled sample. May be repeated.")] = None,
    size: Annotated[int, Option(min=1, help="How many matches to draw. Half as many likely misses join them.")] = 100,
    out: Annotated[str | None, Option(metavar="FILE", help="Where to write the sample.")] = None,
    margin: Annotated[
        float, Option(min=0.001, max=0.5, help="The target half-width of the precision's interval.")
    ] = 0.03,
    as_json: JsonOption = False,
) -> None:
    """Draw a random sample to label, or compute the precision and its interval from the verdicts."""
    from jarua.report.audit import audit_run, write_audit_sample
    from jarua.report.messages import format_audit_sentences

    if verdicts:
        result = audit_run(run_directory, [*verdicts], margin)
        print(json.dumps(result, indent=2) if as_json else "\n".join(format_audit_sentences(result)))
        return
    sample_file, pair_count = write_audit_sample(run_directory, out, size)
    advice = (
        f"Wrote {pair_count:,} pairs to {sample_file}. In order, give each the verdict same, different or "
        "unsure, there or under Audit in report.html. Then run this again with --verdicts FILE."
    )
    print(json.dumps({"file": str(sample_file), "pairs": pair_count}) if as_json else advice)
