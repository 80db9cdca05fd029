"""The command `jarua init`."""

from typing import Annotated

import typer


def run_command(
    crawls: Annotated[list[str], typer.Argument(metavar="CRAWL...", help="Each network's file, directory or glob.")],
    out: Annotated[str, typer.Option(metavar="FILE", help="The job file to write.")] = "job.yaml",
    encoding: Annotated[str, typer.Option(metavar="NAME", help="The encoding of the text files.")] = "utf-8",
) -> None:
    """Look at crawls, and write a commented job file for them. Two become a source and a target."""
    from jarua.ingest.job.init import write_job_file

    print(f"Wrote {write_job_file(crawls, out, encoding)}. Read it over, then run: jarua check {out}")
