"""Build a network's alias index in a first pass over its files. The pass is skipped if the job needs no aliases."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jarua.config.inputs import Column, Inputs, ProfileTable, normalize_column_name
from jarua.ingest.diagnostics import Diagnostics
from jarua.ingest.ids.aliases import (
    ALIAS_COLUMN,
    ALIAS_SCHEMA,
    HANDLE_COLUMNS,
    ID_COLUMN,
    AliasIndex,
    list_handle_columns,
    normalize_ids,
)
from jarua.ingest.mapping import MappedBatch
from jarua.ingest.parsing import mojibake, values
from jarua.ingest.scan import TableScan
from jarua.schemas.tables import NetworkName

AliasSources = list[tuple[str, Column]]
"""The source columns that contain aliases, each with the name under which its aliases are indexed."""


def build_alias_index(inputs: Inputs, network_name: NetworkName, include_all: bool, errors: list[str]) -> AliasIndex:
    """Index the aliases by which the job looks up users and, with `include_all`, all other aliases in the profiles.

    Invalid `lookup` columns are appended to `errors`; with `include_all`, so are read errors.
    """
    network = inputs.networks_by_name[network_name]
    lookups = _list_lookup_columns(inputs, network_name)
    lookup_names = {normalize_column_name(name) for _, column in lookups for name in column.lookup}
    tables = [(f"{network_name}.{role}", table) for role, role_tables in network for table in role_tables]
    if not (include_all or lookup_names or any(table.aliases or table.uses_file_names() for _, table in tables)):
        return AliasIndex()
    alias_tables, profile_ids = [ALIAS_SCHEMA.empty_table()], [pa.array([], pa.string())]
    available_columns = {ID_COLUMN}
    diagnostics = Diagnostics(errors=errors if include_all else [])  # otherwise the main pass reports them
    for name, table in tables:
        sources = [(ALIAS_COLUMN, column) for column in table.aliases]
        if isinstance(table, ProfileTable):
            sources += _list_alias_sources(table, lookup_names, include_all)
            attributes = {str(index): [column] for index, (_, column) in enumerate(sources)}
            table = table.model_copy(update={"attributes": attributes, "kinds": table.kinds | inputs.kinds})
        elif not sources:
            continue
        for user_ids, batch_aliases in TableScan(name, table, diagnostics).map_batches(
            partial(_extract_aliases, sources=sources, available_columns=available_columns)
        ):
            alias_tables += batch_aliases
            profile_ids += [user_ids] * isinstance(table, ProfileTable)
    for name, column in lookups if not diagnostics.errors else ():
        if not column.optional and available_columns.isdisjoint(map(normalize_column_name, column.lookup)):
            errors.append(
                f'{name}: `lookup` names "{column.lookup[0]}", which is no column of {network_name}.profiles.'
            )
    return AliasIndex(pa.concat_tables(alias_tables), pa.concat_arrays(profile_ids).unique())


def _list_lookup_columns(inputs: Inputs, network_name: NetworkName) -> list[tuple[str, Column]]:
    """Return the table name and column for each column with a `lookup` that refers to `network_name`."""
    lookups = []
    for name, table in inputs.iter_tables():
        is_network_table = name == f"opt_out.{network_name}" or name.rpartition(".")[0] == network_name
        columns = (
            table.list_columns() if is_network_table else table.get_columns_by_field().get(f"{network_name}_id", [])
        )
        lookups += [(name, column) for column in columns if column.lookup]
    return lookups


def _list_alias_sources(table: ProfileTable, lookup_names: set[str], include_all: bool) -> AliasSources:
    """Return the alias sources of `table`: columns and attributes with a requested name, also next to a nested id."""
    requested = lookup_names | set(HANDLE_COLUMNS if include_all else ())
    sources = [(name, column) for name in sorted(requested) for column in list_handle_columns(table, [name])]
    sources += [
        (name, source_column)
        for name, columns in (table.attributes or {}).items()
        if name in requested
        for source_column in columns
    ]
    if include_all:  # each id column, before and after its transforms
        sources += [
            ("", variant)
            for source_column in table.id
            if source_column.column
            for variant in (
                [source_column, Column(column=source_column.column)]
                if source_column.pattern or source_column.replace or source_column.split
                else [source_column]
            )
        ]
    return sources


def _extract_aliases(
    rows: MappedBatch, sources: AliasSources, available_columns: set[str]
) -> tuple[pa.Array, list[pa.Table]]:
    """Return the user ids and alias tables of `rows`, and add the sources present to `available_columns`."""
    user_ids = rows.ids[rows.table.id_fields[-1]]
    alias_tables = [_build_alias_table(user_ids, ID_COLUMN, user_ids)]
    roots = {name.partition(".")[0] for name in rows.batch.get_column_names()}
    for name, column in sources:
        if column.column[:1] in ("", "$") or normalize_column_name(column.column).partition(".")[0] in roots:
            available_columns.add(name)
            lists = values.to_string_lists(rows.get_cells(name, [column.model_copy(update={"optional": True})]))
            lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
            repeated_ids = user_ids.take(np.repeat(np.arange(len(user_ids)), lengths))
            # Trimming can cut the last byte off mojibake, so the value is indexed before and after its repair.
            repaired, repaired_count = mojibake.repair_mojibake(raw := lists.flatten())
            is_html = rows.table.kinds.get(name) == "html"
            for cells in (raw, repaired) if repaired_count else (raw,):
                alias_tables.append(
                    _build_alias_table(repeated_ids, name, values.clean_text(cells, rows.table.missing, is_html))
                )
    return user_ids, alias_tables


def _build_alias_table(user_ids: pa.Array, column: str, names: pa.Array) -> pa.Table:
    """Build the `ALIAS_SCHEMA` rows that map the normalized `names` in `column` to `user_ids`."""
    return pa.table([user_ids, pa.repeat(column, len(user_ids)), normalize_ids(names)], schema=ALIAS_SCHEMA).drop_null()
