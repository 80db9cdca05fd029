"""Resolve an id or a name to an account of a finished run."""

import numpy as np
import pyarrow.compute as pc

from jarua.errors import Refusal
from jarua.report.profiles import select_name_attributes
from jarua.runtime.run_directory import FinishedRun
from jarua.schemas.tables import NetworkName
from jarua.storage import row_groups
from jarua.storage.row_groups import build_index_filter

type Account = tuple[NetworkName, int]
"""A network name and an account index."""

MAX_SUGGESTIONS = 8
MIN_SUGGESTION_SIMILARITY = 80
"""The minimum `fuzz.ratio` (0 to 100) of a suggested id or name."""


def find_account(
    run: FinishedRun, person_indices: np.ndarray, query: str, networks: tuple[NetworkName, ...]
) -> Account:
    """Resolve `query` by id, then by name, trying `networks` in order. A prefix, as in `target:ID`, selects one.

    `person_indices` maps each account index to its person index. Raise `Refusal` if no account matches, or if the
    matching accounts belong to several people.
    """
    clean = run.get_stage_output("clean")
    network, _, unprefixed_query = query.partition(":")
    interpretations = [(networks, query), *([((network,), unprefixed_query)] if network in networks else [])]
    for allowed_networks, text in interpretations:
        id_rows = row_groups.read_rows(clean.directory / "users", where=pc.field("id") == text).to_pylist()
        if rows := [row for name in allowed_networks for row in id_rows if row["side"] == name]:
            return rows[0]["side"], rows[0]["user"]
    allowed_networks, text = interpretations[-1]
    is_name = pc.field("attribute").isin(select_name_attributes(clean.summary) or [""])
    names = row_groups.read_rows(clean.directory / "texts", ["user", "raw"], is_name)
    normalized_names = pc.utf8_lower(pc.utf8_ltrim(names["raw"], "@"))
    matching_users = (
        names["user"].filter(pc.equal(normalized_names, " ".join(text.lstrip("@").lower().split()))).to_pylist()
    )
    rows = _read_users(run, matching_users, allowed_networks)
    if len({person_indices[row["user"]] for row in rows}) == 1:
        return rows[0]["side"], rows[0]["user"]
    if rows:
        raise Refusal(f"{len(rows):,} accounts have that name: {_format_accounts(rows)}. Specify one by its id.")
    from rapidfuzz import fuzz, process

    users = (clean.directory / "users").read_table(["user", "id"])
    choices = [*normalized_names.to_pylist(), *pc.utf8_lower(users["id"]).to_pylist()]
    choice_users = [*names["user"].to_pylist(), *users["user"].to_pylist()]
    suggestions = process.extract(
        text.lower(), choices, scorer=fuzz.ratio, score_cutoff=MIN_SUGGESTION_SIMILARITY, limit=MAX_SUGGESTIONS
    )
    rows = _read_users(run, [choice_users[index] for *_, index in suggestions], allowed_networks)
    hint = f"These are alike: {_format_accounts(rows)}." if rows else "Users who opted out are not in the run."
    network_prefix = f"{allowed_networks[0]} " if len(allowed_networks) == 1 else ""
    raise Refusal(f"{run.root} has no {network_prefix}user with the id or name {text!r}. {hint}")


def _read_users(run: FinishedRun, user_indices: list[int], networks: tuple[str, ...]) -> list[dict]:
    """Return the rows of the `users` table for those of `user_indices` that are in `networks`, sorted by index."""
    rows = row_groups.read_rows(
        run.get_stage_output("clean").directory / "users", where=build_index_filter("user", user_indices)
    ).sort_by("user")
    return [row for row in rows.to_pylist() if row["side"] in networks]


def _format_accounts(rows: list[dict]) -> str:
    """Format the first `MAX_SUGGESTIONS` of `rows` as quoted `NETWORK:ID` values."""
    return ", ".join(
        [repr(f"{row['side']}:{row['id']}") for row in rows[:MAX_SUGGESTIONS]] + ["..."] * (len(rows) > MAX_SUGGESTIONS)
    )
