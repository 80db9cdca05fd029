"""Read anchors, rejected pairs and review verdicts, and reconcile them."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from jarua.config.inputs import (
    AnchorTable,
    Inputs,
    PairTable,
)
from jarua.ingest.converters.label_rows import convert_label_rows
from jarua.ingest.diagnostics import OPTED_OUT_REASON, Diagnostics
from jarua.ingest.ids.aliases import AliasIndex, to_string_array
from jarua.ingest.ids.labelled_pair import LabelledPair
from jarua.ingest.scan import TableScan
from jarua.ingest.validation import label_conflicts
from jarua.schemas.tables import PAIR_ENDS, NetworkName

OVERRULED_REASON, UNPAIRED_REASON = "overruled by a review", "the person has no account in the other network"


def read_labels(
    inputs: Inputs, alias_indexes: Mapping[NetworkName, AliasIndex], diagnostics: Diagnostics
) -> list[LabelledPair]:
    """Return the labelled pairs of `inputs`, except those with an opted-out account.

    A review verdict overrides anchors and rejected pairs. Any other conflict is added to `diagnostics.errors`.
    """
    pairs: list[LabelledPair] = []
    for name, table in inputs.iter_tables():
        if isinstance(table, PairTable):
            indexes_by_column = (
                {}
                if inputs.is_multi_network
                else {f"{network_name}_id": alias_index for network_name, alias_index in alias_indexes.items()}
            )
            if isinstance(table, AnchorTable):  # rows may be of either network; opt-outs are applied below
                indexes_by_column = {
                    column: replace(alias_index, opted_out_keys=to_string_array())
                    for column, alias_index in indexes_by_column.items()
                }
            for batch in TableScan(name, table, diagnostics, indexes_by_column).map_batches(
                partial(convert_label_rows, inputs=inputs)
            ):
                pairs += batch
    if any(len(alias_index.opted_out_keys) for alias_index in alias_indexes.values()):
        pairs = _quarantine_pairs(
            pairs,
            diagnostics,
            OPTED_OUT_REASON,
            lambda pair: any(
                alias_indexes[network_name].is_opted_out(account_id) for network_name, account_id in pair.accounts
            ),
        )
    if not inputs.is_multi_network:
        diagnostics.errors += label_conflicts.find_cluster_conflicts([pair for pair in pairs if pair.person_id], ())
        pairs = _convert_members_to_pairs(pairs, diagnostics)
    overruled = {(pair.accounts, not pair.is_match) for pair in pairs if pair.table_name == "review"}
    pairs = _quarantine_pairs(
        pairs,
        diagnostics,
        OVERRULED_REASON,
        lambda pair: pair.table_name != "review" and (pair.accounts, pair.is_match) in overruled,
    )
    diagnostics.errors += (
        label_conflicts.find_cluster_conflicts(pairs, inputs.networks_with_duplicates)
        if inputs.is_multi_network
        else label_conflicts.find_pair_conflicts(pairs)
    )
    return pairs


def _quarantine_pairs(
    pairs: list[LabelledPair], diagnostics: Diagnostics, reason: str, is_dropped: Callable[[LabelledPair], bool]
) -> list[LabelledPair]:
    """Quarantine under `reason` the `pairs` for which `is_dropped` is true, and return the others."""
    kept = []
    for pair in pairs:
        if is_dropped(pair):
            diagnostics.quarantine_rows(
                pair.table_name, reason, [pair.row_label if reason == OPTED_OUT_REASON else ", ".join(pair.ids)]
            )
        else:
            kept.append(pair)
    return kept


def _convert_members_to_pairs(pairs: list[LabelledPair], diagnostics: Diagnostics) -> list[LabelledPair]:
    """Replace each row that has a `person_id` with that person's source-target pair, or quarantine it if unpaired."""
    account_ids = {(pair.person_id, pair.network_names[0]): pair.ids[0] for pair in pairs if pair.person_id}
    pairs = _quarantine_pairs(
        pairs,
        diagnostics,
        UNPAIRED_REASON,
        lambda pair: (
            bool(pair.person_id)
            and any((pair.person_id, network_name) not in account_ids for network_name in PAIR_ENDS)
        ),
    )
    return [
        pair._replace(
            ids=(account_ids[pair.person_id, "source"], account_ids[pair.person_id, "target"]),
            network_names=PAIR_ENDS,
            person_id=None,
        )
        if pair.person_id
        else pair
        for pair in pairs
    ]
