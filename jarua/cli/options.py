"""Arguments that several commands take."""

from typing import Annotated

from typer import Argument, Option

JobArgument = Annotated[str, Argument(metavar="JOB", help="A YAML job file, or a directory in the standard layout.")]
RunDirectoryArgument = Annotated[str, Argument(metavar="DIR", help="A run directory.")]
OutputDirectoryOption = Annotated[str, Option("--out", metavar="DIR", help="The run directory, on disk or S3.")]
PresetOption = Annotated[str | None, Option("--preset", metavar="NAME", help="A method of the papers, such as paper.")]
OverridesOption = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting. May be repeated.")
]
PreviousRunOption = Annotated[
    str | None, Option("--from", metavar="PREVIOUS", help="Update this earlier run, and list the changes.")
]
JsonOption = Annotated[bool, Option("--json", help="Print JSON.")]
