"""The command `jarua lookup`."""

import json
from typing import Annotated

from typer import Option

from jarua.cli.options import JsonOption, RunDirectoryArgument
from jarua.errors import Refusal


def run_command(
    run_directory: RunDirectoryArgument,
    network: Annotated[str, Option(metavar="NAME", help="The network that the account is in.")],
    profile: Annotated[str, Option(metavar="JSON", help='Its attributes, such as {"name": "Ana Silva"}.')],
    friend: Annotated[list[str] | None, Option(metavar="ID", help="A friend in that network. May be repeated.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Match one new account against a finished run."""
    from jarua.lookup import OpenRun
    from jarua.schemas.formatting import format_percent

    try:
        values = dict(json.loads(profile))
    except TypeError, ValueError, RecursionError:
        raise Refusal("""--profile is not a JSON object. Write it like '{"name": "Ana Silva"}'.""") from None
    result = OpenRun(run_directory).lookup(network, values, friend or ())
    if as_json:
        print(json.dumps(result, indent=2))
        return
    print("Match:" if result["match"] else "No match.")
    for candidate in result["candidates"]:
        account = f"{candidate['network']}:{candidate['account_id']}"
        print(f"{format_percent(candidate['probability']):>5}  {account!r}  {candidate['reason']}")
    if result["unknown_friends"]:
        print(f"{result['unknown_friends']:,} of the friends are not in the run.")
