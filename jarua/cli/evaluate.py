"""The command `jarua evaluate`."""

import json
import sys
from typing import Annotated

import typer

from jarua.cli.options import JsonOption, RunDirectoryArgument


def run_command(
    run_directory: RunDirectoryArgument,
    truth: Annotated[str, typer.Option(metavar="FILE", help="True pairs or people, written as anchors are.")],
    as_json: JsonOption = False,
) -> None:
    """Score a run against pairs that it was not given."""
    from jarua.report.evaluate import evaluate_run, format_partial_truth_warning

    metrics = evaluate_run(run_directory, truth)
    lines = [f"{name:<26}{f'{value:.4f}' if isinstance(value, float) else value}" for name, value in metrics.items()]
    print(json.dumps(metrics, indent=2) if as_json else "\n".join(lines))
    if warning := format_partial_truth_warning(metrics):
        print(warning, file=sys.stderr)
