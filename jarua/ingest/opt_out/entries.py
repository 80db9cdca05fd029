"""Reads the entries of a job's opt-out lists. Anything that could drop an entry is an error."""

import re
from collections.abc import Iterator

from jarua.config.file_types import split_file_name
from jarua.config.inputs import Column, IdTable, Inputs
from jarua.ingest.diagnostics import Diagnostics
from jarua.ingest.opt_out.file_detection import check_unreferenced_opt_out_files
from jarua.ingest.opt_out.scope import Entry, ListRow, resolve_scope
from jarua.ingest.parsing import mojibake, values
from jarua.ingest.readers.batches import ColumnBatch
from jarua.ingest.scan import TableScan
from jarua.schemas.tables import NetworkName
from jarua.storage.location import Location


def read_opt_out_entries(inputs: Inputs, diagnostics: Diagnostics) -> list[Entry]:
    """Read every opt-out list in `inputs`. A row that the job assigns to several networks becomes one entry.

    Errors and warnings are added to `diagnostics`, but row counts are not.
    """
    list_diagnostics = Diagnostics(
        errors=diagnostics.errors,
        warnings=diagnostics.warnings,
        unused_fields_by_file=diagnostics.unused_fields_by_file,
    )
    all_networks = inputs.networks_by_name
    tables: dict[str, tuple[IdTable, list[NetworkName]]] = {}
    for network, network_tables in sorted(inputs.opt_out.items()):
        for table in network_tables:
            tables.setdefault(table.model_dump_json(), (table, []))[1].append(network)
    rows: dict[tuple[str, str, str], tuple[ListRow, tuple[NetworkName, ...]]] = {}
    for table, networks in tables.values():
        for row in _read_rows(networks[0], table, list_diagnostics):
            first_row, previous_networks = rows.get(row_key := (row.file, row.line, row.name), (row, ()))
            rows[row_key] = first_row if first_row.is_exact else row, tuple(sorted({*previous_networks, *networks}))
    names = {name for _, _, name in rows}
    for table, networks in (item for item in tables.values() if item[0].where or item[0].sheet):
        unfiltered_rows = _read_rows(
            networks[0], table.model_copy(update={"where": {}, "sheet": None}), list_diagnostics
        )
        if dropped_rows := [row for row in unfiltered_rows if row.name not in names]:
            diagnostics.errors.append(
                f"{dropped_rows[0].file}: `where` or `sheet` leaves {len(dropped_rows):,} rows of the opt-out list "
                f"without a network (first: {dropped_rows[0].line}). Assign them to one, or remove them from the file."
            )
    for among_users in False, True:
        diagnostics.errors += check_unreferenced_opt_out_files(
            inputs, _list_table_directories(inputs, among_users), among_users
        )
    return [resolve_scope(row, networks, all_networks) for row, networks in rows.values()]


def _read_rows(network: NetworkName, table: IdTable, diagnostics: Diagnostics) -> Iterator[ListRow]:
    """Yield the rows of `table`, an opt-out list of `network`, with the context that determines their scope."""
    roots = [re.sub(r"/[^/]*[*?].*", "", path) for path in table.path]
    first_names: dict[tuple[str, str | None], str] = {}
    for rows in TableScan(f"opt_out.{network}", table, diagnostics).map_batches(lambda rows: rows):
        file, sheet = rows.file.uri, rows.batch.sheet if isinstance(rows.batch, ColumnBatch) else None
        subdirectories = min((file.removeprefix(root) for root in roots), key=len).split("/")[1:-1]
        labels = tuple(filter(None, (sheet, *subdirectories, split_file_name(file)[0])))
        row_networks = rows.get_text("network").to_pylist()
        has_default_id = table.id == IdTable.model_fields["id"].default
        if has_default_id and rows.source_columns.get("id") == "account_id" and "network" not in rows.source_columns:
            diagnostics.errors.append(f'{file}: has no column "id". Set `id` to the id column, or add `network`.')
        columns = (
            values.to_trimmed_text(mojibake.repair_mojibake(rows.get_cells(name, [Column(column=name)]))[0]).to_pylist()
            for name in rows.batch.get_column_names()
        )
        for line, name, row_network, *cells in zip(
            rows.format_line_labels(), rows.ids["id"].to_pylist(), row_networks, *columns, strict=True
        ):
            yield ListRow(
                file=file,
                line=line,
                name=name,
                network=None if table.where else row_network,
                cells=tuple(cell for cell in cells if cell and cell not in (name, row_network)),
                labels=labels,
                is_file_named=file in table.path,
                header=first_names.setdefault((file, sheet), name),
                is_exact=bool(table.exact_ids),
            )


def _list_table_directories(inputs: Inputs, among_users: bool) -> list[Location]:
    """Return the directories of the tables with per-user file names if `among_users`, or else of the others."""
    paths = {path for _, table in inputs.iter_tables() if table.uses_file_names() == among_users for path in table.path}
    roots = {re.sub(r"/[^/]*[*?].*", "/", path) for path in paths}
    directories = {uri for root in roots for uri in (root.rstrip("/"), root.rpartition("/")[0])}
    return [Location(uri) for uri in sorted(directories)]
