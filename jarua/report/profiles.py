"""Read the ids and profiles of selected accounts from the clean stage's tables, for display."""

from collections import defaultdict

import pyarrow.compute as pc

from jarua.runtime.array_io import get_published_ids
from jarua.runtime.run_directory import StepOutput
from jarua.schemas.reports import PairRecord, ProfileRow
from jarua.schemas.summaries import CleanSummary
from jarua.storage.row_groups import build_index_filter, read_rows

MAX_LABEL_LENGTH = 40
MAX_NODES_SHOWN, MAX_NODES_READ = 3, 50
"""Limits on an account's linked nodes (such as posts or locations): displayed per type, and read in total."""


def select_name_attributes(summary: CleanSummary) -> list[str]:
    """Return the attributes that contain account names. The first is the display label."""
    texts = [attribute for attribute in summary["attributes"] if attribute["kind"] == "text"]
    ranked = sorted(
        texts,
        key=lambda attribute: (
            attribute.get("field") != "name",
            attribute["name"] != "name",
            "name" not in attribute["name"],
        ),
    )
    return [
        attribute["name"]
        for index, attribute in enumerate(ranked)
        if not index or attribute.get("field") in ("name", "handle")
    ]


class ProfileReader:
    """Reads ids and labels of `label_users`, and profiles of `profile_users`; no text if `max_length` is None."""

    def __init__(
        self, clean: StepOutput[CleanSummary], label_users: set[int], profile_users: set[int], max_length: int | None
    ) -> None:
        self._directory, self._max_text_length = clean.directory, max_length
        users = read_rows(self._directory / "users", where=build_index_filter("user", label_users))
        self._ids = dict(
            zip(users["user"].to_pylist(), get_published_ids(users, clean.summary).to_pylist(), strict=True)
        )
        self._labels: dict[int | None, str] = {}
        self._values: dict[str, dict[int | None, str]] = {}
        if max_length:
            attributes = clean.summary["attributes"]
            self._values = {attribute["name"]: {} for attribute in attributes}
            self._read_attributes(profile_users)
            self._read_nodes(profile_users)
            for name in select_name_attributes(clean.summary)[:1]:
                is_label = build_index_filter("user", label_users) & (pc.field("attribute") == name)
                self._labels = dict(self._read_tuples("texts", ["user", "raw"], is_label))

    def get_ids(self, users: list[int]) -> list[str]:
        """Return the published id of each account index in `users`."""
        return [self._ids[user] for user in users]

    def describe_pair(self, source: int | None, target: int | None) -> PairRecord:
        """Return the ids and truncated display labels of the accounts `source` and `target`."""
        return PairRecord(
            source_id=self._ids.get(source),
            target_id=self._ids.get(target),
            source_label=_truncate_text(self._labels.get(source), MAX_LABEL_LENGTH),
            target_label=_truncate_text(self._labels.get(target), MAX_LABEL_LENGTH),
        )

    def build_profile_rows(self, source: int | None, target: int | None) -> list[ProfileRow]:
        """Return one row for each attribute or linked node type for which `source` or `target` has a value."""
        return [
            ProfileRow(
                name=name,
                source=_truncate_text(values.get(source), self._max_text_length),
                target=_truncate_text(values.get(target), self._max_text_length),
            )
            for name, values in self._values.items()
            if source in values or target in values
        ]

    def _read_attributes(self, users: set[int]) -> None:
        """Load the formatted text, numeric and vector attributes of `users` into `_values`."""
        for table, column, format_value in (
            ("texts", "raw", str),
            ("numbers", "value", _format_number),
            ("vectors", "vector", _format_vector),
        ):
            for user, attribute, value in self._read_tuples(
                table, ["user", "attribute", column], build_index_filter("user", users)
            ):
                self._values[attribute][user] = format_value(value)

    def _read_nodes(self, users: set[int]) -> None:
        """Load the text of the nodes linked to `users` into `_values`, with one entry per node type."""
        links = read_rows(self._directory / "links", where=build_index_filter("src", users)).sort_by("dst")
        grouped_links = links.group_by("src", use_threads=False).aggregate([("dst", "list")])
        user_nodes = dict(
            zip(
                grouped_links["src"].to_pylist(),
                pc.list_slice(grouped_links["dst_list"], 0, MAX_NODES_READ).to_pylist(),
                strict=True,
            )
        )
        node_filter = (
            build_index_filter("node", {node for nodes in user_nodes.values() for node in nodes})
            & pc.field("raw").is_valid()
        )
        node_values = {
            node: (node_type, raw)
            for node, node_type, raw in self._read_tuples("nodes", ["node", "type", "raw"], node_filter)
        }
        texts = defaultdict(list)
        for user, nodes in user_nodes.items():
            for node_type, raw in (node_values[node] for node in nodes if node in node_values):
                texts[node_type, user].append(raw)
        for (node_type, user), raw_texts in sorted(texts.items()):
            self._values.setdefault(f"{node_type} (linked)", {})[user] = " · ".join(raw_texts[:MAX_NODES_SHOWN])

    def _read_tuples(self, table: str, columns: list[str], where: pc.Expression) -> list[tuple]:
        """Return `columns` of the rows of `table` that satisfy `where`, as tuples."""
        return list(zip(*read_rows(self._directory / table, columns, where).to_pydict().values(), strict=True))


def _truncate_text(text: str | None, max_length: int | None) -> str | None:
    """Truncate `text` to `max_length` characters, appending an ellipsis if it was longer."""
    return f"{text[:max_length]}…" if text and max_length and len(text) > max_length else text


def _format_number(value: float) -> str:
    return f"{value:.12g}"


def _format_vector(vector: list[float]) -> str:
    """Format the length of `vector` and its first four values."""
    return f"{len(vector):,} numbers: {', '.join(f'{value:.2g}' for value in vector[:4])}{', …' * (len(vector) > 4)}"
