"""Validate that a job's tables reference the same ids. Runs before Spark starts, so that invalid input fails fast."""

from collections import defaultdict

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from jarua.config.inputs import Inputs, PairTable
from jarua.ingest.diagnostics import Diagnostics
from jarua.ingest.ids.aliases import HANDLE_COLUMNS, normalize_ids, to_string_array
from jarua.ingest.ids.corruption import diagnose_id_corruption
from jarua.ingest.ids.labelled_pair import LabelledPair
from jarua.ingest.parsing.values import count_true, format_id_examples
from jarua.ingest.validation.dangling_ids import EXACT_IDS_HINT, DanglingIds
from jarua.schemas.tables import PAIR_ENDS, NetworkName
from jarua.storage.location import Location

_SRC, _DST = pc.field("src"), pc.field("dst")
_EDGE_TYPES_BY_USER_ENDPOINT = {"src": ["relation", "post"], "dst": ["relation"]}
"""For each endpoint column, the edge types in which it contains a user id."""


class ReferenceValidator:
    """Validates references between the tables that ingest wrote to `directory`, and reports to `diagnostics`."""

    def __init__(self, inputs: Inputs, directory: Location, diagnostics: Diagnostics) -> None:
        self.inputs, self.directory, self.diagnostics = inputs, directory, diagnostics
        self.edges = self._open_edges()
        self.entities = (directory / "entities").read_table(["side", "id", "type"])
        is_user = pc.field("type").is_null()
        self.user_ids = {
            network_name: self._filter_entities(network_name, is_user)["id"].combine_chunks()
            for network_name in inputs.networks_by_name
        }

    def validate_network(self, network_name: NetworkName) -> None:
        """Check one network for dangling ids, edge tables that match no entity, ambiguous node ids and rounded ids."""
        error_count = len(self.diagnostics.errors)
        self._validate_dangling_ids(network_name)
        has_dangling_id_error = len(self.diagnostics.errors) > error_count
        user_ids, nodes = self.user_ids[network_name], self._filter_entities(network_name, pc.field("type").is_valid())
        if not len(user_ids) and not self._find_first_edge(
            (pc.field("side") == network_name) & (pc.field("kind") != "link")
        ):
            self._add_error(
                network_name, "profiles", f'the network "{network_name}" has no users. Check that its files hold rows.'
            )
        for table, ids, entity_table in (
            ("relations", user_ids, "profiles"),
            ("links", nodes["id"].combine_chunks(), "nodes"),
        ):
            condition = pc.field("table") == f"{network_name}.{table}"
            first_edge = None if has_dangling_id_error else self._find_first_edge(condition)
            if not first_edge or (table == "relations" and not len(ids)):
                continue
            # The first edge usually references an existing id, which avoids the full search.
            is_first_resolved = count_true(pc.is_in(ids, to_string_array(first_edge.values())))
            if not (is_first_resolved or self._find_first_edge(condition & (_SRC.isin(ids) | _DST.isin(ids)))):
                self._add_error(
                    network_name,
                    table,
                    f"no row names an id from the {entity_table}. It has "
                    f"{format_id_examples([first_edge['src'], first_edge['dst']])}; "
                    f"the {entity_table} have {format_id_examples(ids) or 'none'}. "
                    "One file may hold handles and the other ids; map both to the same column.",
                )
        self._warn_if_title_row(network_name)
        type_counts = nodes.group_by(["id", "type"], use_threads=False).aggregate([])["id"].value_counts()
        is_ambiguous = pc.or_(
            pc.greater(type_counts.field("counts"), 1), pc.is_in(type_counts.field("values"), user_ids)
        )
        if len(ambiguous_ids := type_counts.field("values").filter(is_ambiguous)):
            self._add_error(
                network_name,
                "nodes",
                f"{len(ambiguous_ids):,} ids also name a user or a node of another type (such as "
                f"{format_id_examples(ambiguous_ids)}), so links "
                "to them are ambiguous. Give each type's ids a prefix, here and in the links.",
            )
        long_ids = user_ids.filter(pc.match_substring_regex(user_ids, r"^\d{16,}$"))
        if (rounded_count := count_true(pc.match_substring_regex(long_ids, r"^\d{15}0+$"))) > max(1, len(long_ids) / 2):
            self.diagnostics.warnings.append(
                f"{network_name}.profiles: {rounded_count:,} of {len(long_ids):,} long ids end in zeros, as after a "
                "spreadsheet has rounded them to 15 digits. Different users may now share an id."
            )

    def validate_labelled_accounts(self, pairs: list[LabelledPair]) -> None:
        """In a multi-network job, report each file in which over half of a network's labelled ids do not exist."""
        ids_by_file_and_network = defaultdict(set)
        for pair in pairs:
            for network_name, account in pair.accounts:
                ids_by_file_and_network[pair.file, network_name].add(account)
        for (file, network_name), accounts in sorted(ids_by_file_and_network.items()):
            ids = to_string_array(sorted(accounts))
            if len(unknown_ids := ids.filter(pc.invert(self._is_existing_user(network_name, ids)))) > len(ids) / 2:
                corrupted_ids, cause = diagnose_id_corruption(unknown_ids, self.user_ids[network_name])
                self.diagnostics.errors.append(
                    f'{file}: {len(unknown_ids):,} of {len(ids):,} ids are no accounts of "{network_name}" (such as '
                    f"{format_id_examples(unknown_ids)}). "
                    f"{cause if len(corrupted_ids) else 'Use the same ids here as in the profiles.'}"
                )

    def validate_labelled_pairs(self, pairs: list[LabelledPair]) -> None:
        """In a source-target job, report each file in which over half of the `pairs` have an id that does not exist."""
        for file in sorted({pair.file for pair in pairs}):
            rows = [pair.ids for pair in pairs if pair.file == file]
            columns = [pa.array(ids, pa.string()) for ids in zip(*rows, strict=True)]
            existence_masks = [
                self._is_existing_user(network_name, ids) for network_name, ids in zip(PAIR_ENDS, columns, strict=True)
            ]
            if count_true(pc.and_(*existence_masks)) >= len(rows) / 2:
                continue
            swapped_count = count_true(
                pc.and_(
                    *(
                        self._is_existing_user(network_name, ids)
                        for network_name, ids in zip(PAIR_ENDS, columns[::-1], strict=True)
                    )
                )
            )
            descriptions = (
                f"{len(unknown_ids):,} of {len(rows):,} {column} values are no {network_name} users (such as "
                f"{format_id_examples(unknown_ids)})"
                for network_name, column, ids, exists in zip(
                    PAIR_ENDS, PairTable.id_fields, columns, existence_masks, strict=True
                )
                if len(unknown_ids := ids.filter(pc.invert(exists)))
            )
            corruption_messages = (
                f"{column}: {cause}"
                for network_name, column, ids, exists in zip(
                    PAIR_ENDS, PairTable.id_fields, columns, existence_masks, strict=True
                )
                for corrupted_ids, cause in [
                    diagnose_id_corruption(ids.filter(pc.invert(exists)), self.user_ids[network_name])
                ]
                if len(corrupted_ids)
            )
            fix = (
                f"{swapped_count:,} pairs fit the other way round, so source_id and target_id may be swapped. Swap "
                "them."
                if swapped_count >= len(rows) / 2
                else " ".join(corruption_messages)
                or "Use the same ids here as in the profiles, or add `lookup` for handles."
            )
            self.diagnostics.errors.append(f"{file}: {', and '.join(descriptions)}. {fix}")

    def _validate_dangling_ids(self, network_name: NetworkName) -> None:
        """Merge id variants where that is safe, and report dangling ids that look like parsing errors.

        Skipped if a relation or post table sets `exact_ids: true`.
        """
        network = self.inputs.networks_by_name[network_name]
        if any(table.exact_ids for table in (*network.relations, *network.posts)):
            return
        dangling = self._find_dangling_ids(network_name)
        if len(dangling.ids) and (variants := dangling.find_id_variants()):
            description = f"{len(variants):,} ids differ from another user's only in case, a leading @ or a last .0"
            if not dangling.can_merge_variants(variants):
                fix = f"If they are the same users, set `exact_ids: false`. {EXACT_IDS_HINT}"
                self._add_error(
                    network_name,
                    "relations",
                    f"{description} (such as {format_id_examples(list(min(variants.items())))}). {fix}",
                )
                return
            self.diagnostics.warnings.append(
                f"{network_name}: {description}, and were merged with it. {EXACT_IDS_HINT}"
            )
            self._rewrite_edge_ids(network_name, variants)
            dangling = self._find_dangling_ids(network_name)
        for message in (
            dangling.find_parsing_errors(self._read_normalized_handles(network_name)) if len(dangling.ids) else ()
        ):
            self._add_error(network_name, "relations", f"{message} {EXACT_IDS_HINT}")

    def _find_dangling_ids(self, network_name: NetworkName) -> DanglingIds:
        """Return the user ids in the network's relations and posts that have no profile."""
        condition = (pc.field("side") == network_name) & pc.field("kind").isin(_EDGE_TYPES_BY_USER_ENDPOINT["src"])
        columns = {"src": _SRC, "dst": _DST, "is_relation": pc.field("kind") == "relation"}
        edges = self.edges.to_table(columns, condition)
        relations = edges.filter(edges["is_relation"])  # a post's `dst` is not a user
        endpoints = pa.chunked_array([*edges["src"].chunks, *relations["dst"].chunks], pa.string())
        user_ids = self.user_ids[network_name].unique()
        ids, row_counts = endpoints.filter(pc.invert(pc.is_in(endpoints, user_ids))).value_counts().flatten()
        return DanglingIds(self.inputs.networks_by_name[network_name], user_ids, ids, row_counts, relations)

    def _read_normalized_handles(self, network_name: NetworkName) -> pa.Array:
        """Return the normalized values of the network's attributes that are in `HANDLE_COLUMNS`."""
        rows = (self.directory / "entities").read_table(["side", "values"]).filter(pc.field("side") == network_name)
        attributes, text, _ = rows["values"].combine_chunks().flatten().flatten()
        return normalize_ids(text.filter(pc.is_in(attributes, to_string_array(HANDLE_COLUMNS))).drop_null())

    def _rewrite_edge_ids(self, network_name: NetworkName, replacements: dict[str, str]) -> None:
        """Rewrite the edges file, mapping the network's user ids through `replacements`."""
        old_ids, new_ids = to_string_array(replacements), to_string_array(replacements.values())
        temporary_file, edges_file = self.directory / "edges-respelt", self.directory / "edges"
        with temporary_file.open_write() as stream, pq.ParquetWriter(stream, self.edges.schema) as writer:
            for batch in self.edges.to_batches():
                columns = dict(zip(batch.schema.names, batch.columns, strict=True))
                for end, edge_types in _EDGE_TYPES_BY_USER_ENDPOINT.items():
                    is_user = pc.and_(
                        pc.equal(batch["side"], network_name), pc.is_in(batch["kind"], to_string_array(edge_types))
                    )
                    replaced_ids = pc.if_else(is_user, new_ids.take(pc.index_in(batch[end], old_ids)), None)
                    columns[end] = pc.coalesce(replaced_ids, batch[end])
                writer.write_table(pa.table(columns))
        edges_file.filesystem.move(temporary_file.path, edges_file.path)
        self.edges = self._open_edges()

    def _open_edges(self) -> ds.Dataset:
        return ds.dataset((self.directory / "edges").path, filesystem=self.directory.filesystem, format="parquet")

    def _warn_if_title_row(self, network_name: NetworkName) -> None:
        """Warn if the first relation may be a two-word title: its ids are alphabetic and occur in no other row."""
        condition = pc.field("table") == f"{network_name}.relations"
        if not (first_edge := self._find_first_edge(condition)) or not "".join(first_edge.values()).isalpha():
            return
        words = pa.array(first_edge.values())
        has_profile = count_true(pc.is_in(self.user_ids[network_name], words))
        if not has_profile and self.edges.count_rows(condition & (_SRC.isin(words) | _DST.isin(words))) == 1:
            self.diagnostics.warnings.append(
                f"{network_name}.relations: the first row joins two users who occur nowhere else. If it is a title, "
                "remove it."
            )

    def _is_existing_user(self, network_name: NetworkName, ids: pa.Array) -> pa.Array:
        """Return a mask of the `ids` that have a profile, or occur as a user in a relation or a post."""
        exists = pc.is_in(ids, self.user_ids[network_name])
        for end, edge_types in _EDGE_TYPES_BY_USER_ENDPOINT.items():
            if len(remaining_ids := ids.filter(pc.invert(exists))):
                condition = (
                    (pc.field("side") == network_name)
                    & pc.field("kind").isin(edge_types)
                    & pc.field(end).isin(remaining_ids)
                )
                exists = pc.or_(exists, pc.is_in(ids, self.edges.to_table([end], condition)[end].unique()))
        return exists

    def _filter_entities(self, network_name: NetworkName, condition: pc.Expression) -> pa.Table:
        return self.entities.filter((pc.field("side") == network_name) & condition)

    def _find_first_edge(self, condition: pc.Expression) -> dict[str, str] | None:
        """Return the `src` and `dst` of the first edge that satisfies `condition`, reading one row group at a time."""
        groups = (group for file in self.edges.get_fragments() for group in file.split_by_row_group(condition))
        tables = (group.to_table(columns=["src", "dst"], filter=condition) for group in groups)
        return next((rows.slice(0, 1).to_pylist()[0] for rows in tables if len(rows)), None)

    def _format_table_paths(self, network_name: NetworkName, table: str) -> str:
        """Join the paths of the network's `table`, or else of its relations, or else of its posts."""
        network = self.inputs.networks_by_name[network_name]
        tables = getattr(network, table) or network.relations or network.posts
        return ", ".join(path for table in tables for path in table.path)

    def _add_error(self, network_name: NetworkName, table: str, text: str) -> None:
        self.diagnostics.errors.append(f"{self._format_table_paths(network_name, table)}: {text}")
