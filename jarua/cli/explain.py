"""The command `jarua explain`."""

import json
from typing import Annotated

import typer

from jarua.cli.options import JsonOption, RunDirectoryArgument


def run_command(
    run_directory: RunDirectoryArgument,
    account: Annotated[str, typer.Argument(metavar="WHO", help="An id or a name in any network, or NETWORK:ID.")],
    other_account: Annotated[
        str | None, typer.Argument(metavar="OTHER", help="By default, the user's match or best candidate.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Show why two users were matched, or why they were not."""
    from jarua.report.explain import explain_pair, print_explanation

    explanation = explain_pair(run_directory, account, other_account)
    if as_json:
        print(json.dumps(explanation, indent=2))
    else:
        print_explanation(explanation)
