"""Render a pair's explanation for the terminal."""

import re

from rich import box
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from jarua.report.messages import GROUP_DESCRIPTIONS, LEGEND, STATUS_HEADINGS
from jarua.schemas.formatting import format_percent
from jarua.schemas.reports import Explanation, PairRecord

_CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
"""Control characters, line separators and bidirectional controls, which could alter the terminal's display."""


def render_explanation(pair: Explanation) -> RenderableType:
    """Render the status, profiles, contributions, common neighbours and competitors of `pair`."""
    probability = "" if pair["probability"] is None else f", probability {format_percent(pair['probability'])}"
    renderables: list[RenderableType] = [
        Text(STATUS_HEADINGS[pair["status"]] + probability, "bold"),
        Text(pair["reason"]),
    ]
    if pair["person_id"]:
        renderables.append(_escape_text(f"Person {pair['person_id']} holds {', '.join(pair['accounts'])}"))
    profiles = [(row["name"], row["source"], row["target"]) for row in pair["profiles"]]
    renderables.append(
        _build_table(["", "Source", "Target"], [("id", pair["source_id"], pair["target_id"]), *profiles])
    )
    if pair["contributions"]:
        descriptions = (
            f"{group}: {GROUP_DESCRIPTIONS[group]}"
            for contribution in pair["contributions"]
            if (group := contribution["group"]) in GROUP_DESCRIPTIONS
        )
        renderables += [_build_contribution_table(pair), Text("\n".join([LEGEND, *descriptions, ""]), "dim")]
    neighbours = pair["friends"]
    source, target = neighbours["source"], neighbours["target"]
    if source["friends"] or target["friends"]:
        renderables.append(
            Text(
                f"Matched friends in common: {neighbours['in_common']:,}. The source user has {source['friends']:,} "
                f"friends ({source['matched']:,} matched), the target user {target['friends']:,} "
                f"({target['matched']:,} matched)."
            )
        )
    if neighbours["examples"]:
        renderables.append(
            _build_table(
                ["Friend in the source", "In the target"], list(map(_format_account_names, neighbours["examples"]))
            )
        )
    if pair["rivals"]:
        competitors = [
            (
                *_format_account_names(competitor),
                _format_score(competitor["score"]),
                format_percent(competitor["probability"]),
                "matched" * competitor["matched"],
            )
            for competitor in pair["rivals"]
        ]
        renderables.append(Text(f"Closest rivals. This pair's score: {_format_score(pair['score'])}"))
        renderables.append(_build_table(["Source", "Target", "Score", "Probability", ""], competitors))
    return Group(*renderables)


def _build_contribution_table(pair: Explanation) -> Table:
    """Tabulate the base log-odds, group and feature contributions, adjustments and total of `pair`."""
    table = Table(
        _build_column("Evidence"), Column("Value", justify="right"), Column("Adds", justify="right"), box=box.SIMPLE
    )
    table.add_row("an ordinary candidate", "", _format_score(pair["base"]))
    for contribution in pair["contributions"]:
        colour = "green" if contribution["contribution"] > 0 else "red"
        table.add_row(
            _escape_text(contribution["group"]),
            "",
            Text(_format_score(contribution["contribution"]), colour),
            style="bold",
        )
        for feature in contribution["measures"]:
            value = "missing" if feature["value"] is None else f"{feature['value']:.3g}"
            name = Padding.indent(_escape_text(feature["name"]), 2)
            table.add_row(name, value, f"({_format_score(feature['contribution'])})", style="dim")
    table.add_row("the evidence alone", "", _format_score(total := pair["log_odds"] or 0), style="bold")
    for adjustment in pair["adjustments"]:
        table.add_row(adjustment["name"], "", _format_score(adjustment["contribution"]))
        total += adjustment["contribution"]
    table.add_row(
        f"in all: a probability of {format_percent(pair['probability'])}", "", _format_score(total), style="bold"
    )
    return table


def _build_table(headings: list[str], rows: list[tuple[str | None, ...]]) -> Table:
    """Build a table of `rows`, escaping every cell."""
    table = Table(*map(_build_column, headings), box=box.SIMPLE)
    for row in rows:
        table.add_row(*map(_escape_text, row))
    return table


def _build_column(heading: str) -> Column:
    """Build a column that wraps long values instead of truncating them."""
    return Column(heading, overflow="fold")


def _format_account_names(pair: PairRecord) -> tuple[str | None, ...]:
    """Format both accounts of `pair` as `id (label)`, or as the id alone if there is no label."""
    ends = ((pair["source_id"], pair["source_label"]), (pair["target_id"], pair["target_label"]))
    return tuple(f"{user} ({label})" if label else user for user, label in ends)


def _format_score(value: float | None) -> str:
    return "–" if value is None else f"{value:+.2f}"


def _escape_text(value: str | None) -> Text:
    """Escape control characters in `value`, and wrap it in `Text` so that it is not parsed as markup."""
    return Text(_CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], value or ""))
