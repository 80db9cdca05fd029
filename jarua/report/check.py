"""Format the terminal output of `jarua check`."""

from collections.abc import Iterator
from typing import Any

from jarua.schemas.summaries import CheckSummary, RelationsSummary, get_user_counts


def format_check_summary(summary: CheckSummary) -> str:
    """Format `summary` as terminal text: row counts, attribute fill rates, relations, warnings and totals."""
    sizes, counts = summary["sizes"], summary["counts"]
    user_counts = get_user_counts(summary)
    quarantine_examples = {
        (row["table"], row["reason"]): f" (such as {row['row_min']!r})" for row in summary["first_set_aside"]
    }
    row_counts = [
        [name, row["read"], row["kept"], row["merged"], sum(row["set_aside"].values())]
        for name, row in summary["rows"].items()
    ]
    quarantine_lines = [
        f"{name}: {count:,} set aside: {reason}{quarantine_examples.get((name, reason), '')}"
        for name, row in summary["rows"].items()
        for reason, count in row["set_aside"].items()
    ]
    fill_rows = [
        [
            attribute["name"],
            attribute.get("field", attribute["kind"]),
            *(
                _format_count_with_percent(attribute["filled"][network], count)
                for network, count in user_counts.items()
            ),
        ]
        for attribute in summary["attributes"]
    ]
    node_count = sum(sizes[f"{network}_nodes"] for network in user_counts)
    label_counts = [f"{counts['anchors']:,} anchors"] if counts["anchors"] or not counts["members"] else []
    label_counts += [f"{counts['members']:,} accounts of known people"] if counts["members"] else []
    totals_line = (
        f"Ready to run: {''.join(f'{count:,} {network} users, ' for network, count in user_counts.items())}"
        f"{counts['relations']:,} relations, {node_count:,} typed nodes, {', '.join(label_counts)}."
    )
    sections = [
        _format_table(["table", "read", "kept", "merged", "set aside"], row_counts),
        quarantine_lines,
        _format_table(["attribute", "kind", *(f"filled in {network}" for network in user_counts)], fill_rows)
        if fill_rows
        else [],
        [f"{network}.relations: {_format_relations(relations)}" for network, relations in summary["relations"].items()],
        [text for text in summary["warnings"] if "set aside:" not in text],
        [totals_line],
    ]
    return "\n\n".join(text for section in sections if (text := "\n".join(section)))


def _format_relations(relations: RelationsSummary) -> str:
    """Describe one network's `relations`: type count, direction, reciprocity and weighting."""
    type_count, directed_count = relations["types"], relations["directed"]
    direction = (
        "undirected"
        if not directed_count
        else "directed"
        if directed_count == type_count
        else f"{directed_count:,} of them directed"
    )
    descriptions = (
        [f"{type_count:,} types"] * (type_count > 1)
        + [direction]
        + [f"{relations['mutual']:.0%} mutual"] * bool(directed_count)
    )
    hint = "" if relations["stated"] else f" The rows decided; `directed: {str(not directed_count).lower()}` overrules."
    return f"{', '.join(descriptions + ['weighted'] * relations['weighted'])}.{hint}"


def _format_count_with_percent(count: int, total: int) -> str:
    return f"{count:,} ({count / total:.0%})" if count else "none"


def _format_table(header: list[str], rows: list[list[Any]]) -> Iterator[str]:
    """Yield the lines of a text table, with the first column left-aligned and the others right-aligned."""
    cells = [header, *([f"{cell:,}" if isinstance(cell, int) else cell for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for name, *other_cells in cells:
        yield "  ".join([name.ljust(widths[0]), *map(str.rjust, other_cells, widths[1:], strict=True)])
