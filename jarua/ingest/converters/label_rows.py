"""Convert rows of anchors, rejected pairs and review verdicts to `LabelledPair` records."""

from collections.abc import Collection
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from jarua.config.inputs import (
    AnchorTable,
    Inputs,
    PairTable,
    ReviewTable,
    format_unknown_network_error,
    resolve_network_name,
)
from jarua.ingest.ids.labelled_pair import Account, LabelledPair
from jarua.ingest.mapping import MappedBatch
from jarua.ingest.parsing import values
from jarua.ingest.readers.errors import FileParseError
from jarua.schemas.tables import PAIR_ENDS, NetworkName


def convert_label_rows(rows: MappedBatch, inputs: Inputs) -> list[LabelledPair]:
    """Return a `LabelledPair` for each of `rows`, and quarantine those with an empty or "unsure" verdict."""
    audits = [None] * len(rows)
    if isinstance(rows.table, ReviewTable):
        rows.drop_rows(pc.equal(parse_verdicts(rows).fill_null("unsure"), "unsure"), "unsure")
        match_flags, audits = pc.equal(parse_verdicts(rows), "same").to_pylist(), rows.get_text("audit").to_pylist()
    else:
        match_flags = [rows.scan.table_name == "anchors"] * len(rows)
    file_name, networks = rows.file.uri.rsplit("/", 1)[-1], inputs.networks_by_name.keys()
    ends = _parse_pair_ends(rows, networks if inputs.is_multi_network else None)
    if unknown := sorted({network_name for network_names, _, _ in ends for network_name in network_names} - networks):
        raise FileParseError(f"{format_unknown_network_error(unknown[0], networks)}.")
    row_labels = (f"{file_name}:{rows.batch.line_numbers[index]}" for index in rows.record_indices.tolist())
    return [
        LabelledPair(rows.scan.table_name, str(rows.file), row_label, is_match, *end, audit)
        for row_label, is_match, end, audit in zip(row_labels, match_flags, ends, audits, strict=True)
    ]


def _parse_pair_ends(
    rows: MappedBatch, valid_networks: Collection[NetworkName] | None
) -> list[tuple[Any, Any, str | None]]:
    """Return each row's two network names, two ids, and person id or None.

    `valid_networks` is None for a source-target job.
    """
    source, target = (rows.ids[column].to_pylist() for column in PairTable.id_fields)
    if isinstance(rows.table, AnchorTable) and all(
        rows.source_columns.get(end) == "account_id" for end in PairTable.id_fields
    ):
        person_ids, networks = (rows.get_text(column).to_pylist() for column in AnchorTable.value_fields)
        networks = (
            [*valid_networks] * len(rows)
            if valid_networks and len(valid_networks) == 1 and not any(networks)
            else networks
        )
        if not all(person_ids) or not all(networks):
            raise FileParseError("has rows with an account_id, but no person_id or no network. Fill them in.")
        networks = [resolve_network_name(name, valid_networks or PAIR_ENDS) for name in networks]
        return [
            ((network_name, network_name), (account_id, account_id), person_id)
            for network_name, account_id, person_id in zip(networks, source, person_ids, strict=True)
        ]
    if valid_networks is None:
        return [(PAIR_ENDS, ids, None) for ids in zip(source, target, strict=True)]
    ends = (
        [_parse_account(text, network_name, valid_networks) for text in ids]
        for network_name, ids in zip(PAIR_ENDS, (source, target), strict=True)
    )
    return [(*zip(*sorted(accounts), strict=True), None) for accounts in zip(*ends, strict=True)]  # type: ignore[misc]


def _parse_account(text: str, column: NetworkName, valid_networks: Collection[NetworkName]) -> Account:
    """Parse `text` as `NETWORK:ID`. The prefix is optional if there is one network, or if `column` names it."""
    network, colon, account_id = text.partition(":")
    if colon and (network := resolve_network_name(network, valid_networks)) in valid_networks:
        return network, account_id
    if len(valid_networks) == 1 or sorted(valid_networks) == list(PAIR_ENDS):
        return column if column in valid_networks else next(iter(valid_networks)), text
    if not colon:
        raise FileParseError(
            f"does not say which network {values.format_id_examples([text])} is in. Write each id as NETWORK:ID, or "
            "give people, "
            "with the columns person_id, network and account_id."
        )
    return network, account_id


def parse_verdicts(rows: MappedBatch) -> pa.Array:
    """Return the lowercase verdicts. Raise `FileParseError` for any but "same", "different", "unsure" or null."""
    verdicts = pc.utf8_lower(rows.get_text("verdict"))
    if invalid := set(verdicts.drop_null().to_pylist()) - {"same", "different", "unsure"}:
        raise FileParseError(
            f"has the verdict {values.format_id_examples(sorted(invalid))}. Write same, different or unsure."
        )
    return verdicts
