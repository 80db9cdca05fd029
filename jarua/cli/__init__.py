"""The `jarua` command: a module for each subcommand. Each imports what it needs when called, so `--help` is quick."""

import signal
import sys

import typer

from jarua.cli import (
    audit,
    bundle,
    check,
    demo,
    evaluate,
    explain,
    import_,
    init,
    lookup,
    promote,
    purge,
    report,
    run,
    stage,
)
from jarua.errors import INPUT_ERROR_EXIT_CODE, Refusal
from jarua.signals import handle_termination_signals

app = typer.Typer(
    help="Find the accounts that belong to the same person across social networks.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in demo, init, check, import_, run, evaluate, explain, lookup, report, audit, promote, purge, bundle:
    app.command(module.__name__.removeprefix("jarua.cli.").rstrip("_"))(module.run_command)
app.add_typer(stage.app, name="stage")


def main() -> None:
    try:
        with handle_termination_signals():
            app()
    except KeyboardInterrupt:
        print("Interrupted. Earlier results are whole, and the same command resumes.", file=sys.stderr)
        sys.exit(128 + signal.SIGINT)
    except Refusal as error:
        print(error, file=sys.stderr)
        sys.exit(INPUT_ERROR_EXIT_CODE)
    except OSError as error:  # such as a full disk, or a store that does not answer
        sys.exit(f"{error}\nEarlier results are whole. Once this is put right, the same command resumes.")
