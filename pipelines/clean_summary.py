"""Build the summary and warnings of the `clean` step, which account for every input row, from aggregated counts."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, cast

from jarua.schemas.summaries import (
    AttributeSummary,
    CleanRowCounts,
    CleanSummary,
    IngestSummary,
    LeakyColumnPair,
    get_network_names,
)
from jarua.schemas.tables import PAIR_ENDS, NetworkName

type Row = dict[str, Any]

_BENIGN_REASONS = ("self-loop", "unsure", "opted out", "overruled by a review")
"""Quarantine reasons that are counted but do not indicate an input error, so they produce no warning."""


def build_clean_summary(
    ingest_summary: IngestSummary,
    entity_counts: Sequence[Row],
    edge_counts: Sequence[Row],
    leakage_rows: Sequence[Row],
    table_counts: dict[str, int],
) -> CleanSummary:
    """Combine `ingest_summary` with the counts from cleaning into the step's summary.

    `entity_counts` comes from `clean.count_entities`, `edge_counts` from `clean.count_edges_and_values`, `leakage_rows`
    from `leakage.find_leaky_columns`, and `table_counts` from the written tables.
    """
    networks = get_network_names(ingest_summary)
    sizes = {f"{network}_{entity_kind}": 0 for entity_kind in ("users", "nodes") for network in networks}
    node_type_counts = {network: Counter[str]() for network in networks}
    differing_counts, missing_profile_counts = Counter[str](), Counter[NetworkName]()
    for row in entity_counts:
        sizes[f"{row['side']}_{'nodes' if row['type'] else 'users'}"] += row["kept"]
        if row["type"]:
            node_type_counts[row["side"]][row["type"]] += row["kept"]
        if row["table"]:
            differing_counts[row["table"]] += row["differing"]
        elif not row["type"] and f"{row['side']}.profiles" in ingest_summary["rows"]:
            missing_profile_counts[row["side"]] += row["kept"]
    row_counts = _reconcile_row_counts(ingest_summary, entity_counts, edge_counts)
    leaky_columns = [
        cast(LeakyColumnPair, row)
        for row in sorted(leakage_rows, key=itemgetter(*PAIR_ENDS, "source_network", "target_network"))
    ]
    return CleanSummary(
        sizes=sizes,
        pool=ingest_summary["pool"],
        attributes=_summarize_attributes(ingest_summary, edge_counts),
        node_types={network: dict(sorted(node_type_counts[network].items())) for network in networks},
        rows=row_counts,
        without_profile={network: missing_profile_counts[network] for network in networks},
        warnings=[
            *ingest_summary["warnings"],
            *_format_row_warnings(row_counts, differing_counts, missing_profile_counts),
            *_format_leakage_warnings(leaky_columns),
        ],
        counts=table_counts,
        giveaways=leaky_columns,
    )


def _reconcile_row_counts(
    ingest_summary: IngestSummary, entity_counts: Sequence[Row], edge_counts: Sequence[Row]
) -> dict[str, CleanRowCounts]:
    """Return, for each input table, the counts of rows read, kept, merged and quarantined (by reason)."""
    row_counts = {
        name: CleanRowCounts(read=row["read"], kept=0, merged=0, set_aside=dict(row["set_aside"]))
        for name, row in ingest_summary["rows"].items()
    }
    for row in (row for row in entity_counts if row["table"]):
        row_counts[row["table"]]["kept"] += row["kept"]
        row_counts[row["table"]]["merged"] += row["identical"] + row["differing"]
    for row in sorted((row for row in edge_counts if row["table"] in row_counts), key=str):
        table_counts = row_counts[row["table"]]
        if row["reason"]:
            table_counts["set_aside"][row["reason"]] = table_counts["set_aside"].get(row["reason"], 0) + row["copies"]
        else:
            table_counts["kept"] += row["rows"]
            table_counts["merged"] += row["copies"] - row["rows"]
    return row_counts


def _summarize_attributes(ingest_summary: IngestSummary, edge_counts: Sequence[Row]) -> list[AttributeSummary]:
    """Return the type, field type and per-network value count of each attribute that has at least one value."""
    value_counts = {(row["attribute"], row["table"]): row["rows"] for row in edge_counts if row["attribute"]}
    networks = get_network_names(ingest_summary)
    attributes = [
        AttributeSummary(
            name=name,
            kind=attribute_type,
            filled={network: value_counts.get((name, network), 0) for network in networks},
        )
        for name, attribute_type in ingest_summary["kinds"].items()
        if any((name, network) in value_counts for network in networks)
    ]
    for attribute in attributes:
        if field_type := ingest_summary["fields"].get(attribute["name"]):
            attribute["field"] = field_type
    return attributes


def format_invalid_value_warnings(
    attributes: Sequence[AttributeSummary], invalid_counts: Mapping[str, int], declared_names: Sequence[str]
) -> Iterator[str]:
    """Yield a warning for each attribute with values that are invalid for its field type, per `invalid_counts`.

    Unrecognized small towns are common, so a place attribute produces a warning only if it is in `declared_names`.
    """
    for attribute in attributes:
        if (count := invalid_counts.get(name := attribute["name"])) and (
            attribute["field"] != "place" or name in declared_names
        ):
            expected_type = "recognized town or coordinates" if attribute["field"] == "place" else attribute["field"]
            yield (
                f'{count:,} of {sum(attribute["filled"].values()):,} values of "{name}" are no {expected_type}, '
                f"so they are compared as text. Set `kinds: {{{name}: text}}` to compare all of its values as text."
            )


def _format_row_warnings(
    row_counts: dict[str, CleanRowCounts], differing_counts: Counter[str], missing_profile_counts: Counter[NetworkName]
) -> Iterator[str]:
    """Yield warnings about quarantined rows, repeated ids with differing values, and users without a profile."""
    for table, row in row_counts.items():
        for reason, count in row["set_aside"].items():
            if reason not in _BENIGN_REASONS:
                yield f"{table}: {count:,} of {row['read']:,} rows were set aside: {reason}."
    for table, count in sorted((+differing_counts).items()):
        yield (
            f"{table}: {count:,} rows repeat an id with other values. "
            "The latest row was kept, or else the row with the most values."
        )
    for network, count in sorted(missing_profile_counts.items()):
        yield f"{network}: {count:,} users have no profile. They are kept, with no attributes."


def _format_leakage_warnings(leaky_columns: Sequence[LeakyColumnPair]) -> Iterator[str]:
    """Yield one label-leakage warning for each pair of column names, across all pairs of networks."""
    for _, group in groupby(leaky_columns, itemgetter(*PAIR_ENDS)):
        first, *remaining = group
        source, target = (
            f'the {network}\'s "{column}"' if column else f"the {network}'s id"
            for network, column in (
                (first["source_network"], first["source"]),
                (first["target_network"], first["target"]),
            )
        )
        labelled_clause = f", {first['agreeing']:,} of them known pairs" if first["agreeing"] else ""
        networks_clause = f", and likewise in {len(remaining):,} more pairs of networks" if remaining else ""
        yield (
            f"May give the answer away: {source} equals {target} "
            f"for {first['shared']:,} pairs of users{labelled_clause}{networks_clause}. "
            "If the known or test pairs were derived from it, evaluation scores will be inflated: "
            f"set `ignore: [{first['source'] or first['target']}]`."
        )
