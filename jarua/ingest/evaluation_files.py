"""Read the review verdicts and the ground truth against which a run is evaluated."""

import pyarrow as pa

from jarua.config.inputs import ReviewTable, TruthTable
from jarua.ingest.converters.label_rows import parse_verdicts
from jarua.ingest.diagnostics import Diagnostics
from jarua.ingest.mapping import MappedBatch
from jarua.ingest.scan import TableScan
from jarua.storage.location import Location


def read_verdicts(paths: list[str]) -> pa.Table:
    """Return all rows of the review files `paths`, with the columns source_id, target_id, verdict and audit."""

    def convert_batch(rows: MappedBatch) -> pa.Table:
        return pa.table(rows.ids | {"verdict": parse_verdicts(rows), "audit": rows.get_text("audit")})

    diagnostics, empty_columns = (
        Diagnostics(),
        dict.fromkeys((*ReviewTable.id_fields, *ReviewTable.value_fields), pa.array([], pa.string())),
    )
    batches = list(
        TableScan(
            "verdicts", ReviewTable(path=[Location.from_path(path).uri for path in paths]), diagnostics
        ).map_batches(convert_batch)
    )
    diagnostics.raise_if_errors()
    return pa.concat_tables([pa.table(empty_columns), *batches])


def read_truth(path: str) -> pa.Table:
    """Return the distinct test pairs or clusters in `path`, a file of any supported type. Used only for evaluation.

    The result has the columns source_id and target_id. For clusters it also has person_id and network, and both id
    columns contain the row's account id.
    """

    def convert_batch(rows: MappedBatch) -> pa.Table:
        return pa.table(rows.ids | {name: rows.get_text(name) for name in TruthTable.value_fields})

    diagnostics, columns = Diagnostics(), [*TruthTable.id_fields, *TruthTable.value_fields]
    batches = list(
        TableScan("truth", TruthTable(path=[Location.from_path(path).uri]), diagnostics).map_batches(convert_batch)
    )
    diagnostics.raise_if_errors()
    empty_table = pa.table(dict.fromkeys(columns, pa.array([], pa.string())))
    rows = pa.concat_tables([empty_table, *batches]).group_by(columns, use_threads=False).aggregate([])
    has_clusters = rows["person_id"].null_count < len(rows) and rows["source_id"].equals(rows["target_id"])
    return rows if has_clusters else rows.group_by(list(TruthTable.id_fields), use_threads=False).aggregate([])
