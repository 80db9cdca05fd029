"""Tests filtered reads of Parquet row groups."""

import pyarrow as pa
import pyarrow.parquet as pq

from jarua.storage.location import Location
from jarua.storage.row_groups import build_index_filter, iter_row_groups, read_rows


def test_only_row_groups_with_a_matching_row_are_yielded(tmp_path):
    for shard in range(2):
        users = range(10 * shard, 10 * shard + 10)
        pq.write_table(pa.table({"user": users, "id": list(map(str, users))}), tmp_path / f"{shard}", row_group_size=3)
    (tmp_path / "_SUCCESS").touch()

    parts = iter_row_groups(Location.from_path(tmp_path), ["id"], build_index_filter("user", {0, 2, 13}))

    assert [part["id"].to_pylist() for part in parts] == [[], ["0", "2"], ["13"]]
    assert read_rows(Location.from_path(tmp_path), where=build_index_filter("user", ())).to_pydict() == {
        "user": [],
        "id": [],
    }
