"""Tests the reading of Delta tables, and the rejection of other table formats."""

import json
import shutil
import struct
import uuid
import zlib
from base64 import z85encode

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from jarua.errors import Refusal
from jarua.ingest.fingerprint import compute_fingerprint
from jarua.ingest.job.init import write_job_file
from jarua.ingest.job.loader import load_job
from jarua.storage.location import Location
from tests.crawls import DEFAULT_TARGET_FILES, capture_ingest_error, create_job, ingest_files, ingest_job, write_files

ROWS = {"id": ["a", "b", "c"], "name": ["Ana", "Bo", "Cy"], "city": ["Oslo/Sør", "Rome", None]}
CURRENT_USERS = {"a": {"name": "Anna", "city": "Oslo/Sør"}, "c": {"name": "Cy"}}


def write_versioned_users_table(directory, **options):
    """Write `ROWS`, then delete one row and update another. The data files of all three versions remain."""
    write_deltalake(directory, pa.table(ROWS), **options)
    DeltaTable(directory).delete("id = 'b'")
    DeltaTable(directory).update(new_values={"name": "Anna"}, predicate="id = 'a'")
    return directory


def append_commit(directory, *actions):
    """Write `actions` as the next commit in the log of the Delta table in `directory`."""
    version = DeltaTable(directory).version() + 1
    (directory / f"_delta_log/{version:020}.json").write_text("\n".join(map(json.dumps, actions)))


def add_deletion_vector(directory, row_index):
    """Mark a row of the table's only data file as deleted, in the format of the Delta protocol."""
    first_commit = (directory / f"_delta_log/{0:020}.json").read_text().splitlines()
    (add,) = (action["add"] for action in map(json.loads, first_commit) if "add" in action)
    # A magic number, then a 64-bit Roaring bitmap with one bucket that has one array container with one value.
    bitmap = struct.pack("<IQIIIHHIH", 1681511377, 1, 0, 12346, 1, 0, 0, 16, row_index)
    file_id = uuid.uuid4()
    content = b"\1" + struct.pack(">I", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
    (directory / f"deletion_vector_{file_id}.bin").write_bytes(content)
    vector = {"storageType": "u", "pathOrInlineDv": z85encode(file_id.bytes).decode(), "offset": 1}
    vector |= {"sizeInBytes": len(bitmap), "cardinality": 1}
    remove = {"path": add["path"], "dataChange": True, "deletionTimestamp": 1}
    append_commit(directory, {"remove": remove}, {"add": add | {"deletionVector": vector}})


def compute_input_key(job_directory):
    """Return the fingerprint of the inputs of the job in `job_directory`."""
    return compute_fingerprint(create_job(job_directory, {}).inputs)[1]


@pytest.mark.parametrize("partition_by", [None, "city"])
@pytest.mark.parametrize("column_mapping", ["none", "name", "id"])
def test_only_current_rows_are_read(tmp_path, partition_by, column_mapping):
    configuration = {"delta.columnMapping.mode": column_mapping, "delta.enableChangeDataFeed": "true"}
    write_versioned_users_table(tmp_path / "source/profiles", partition_by=partition_by, configuration=configuration)

    result = ingest_files(tmp_path, {})

    assert (result.users, result.warnings) == (CURRENT_USERS, [])


def test_a_deletion_vector_removes_its_row_and_changes_the_input_fingerprint(tmp_path):
    directory = tmp_path / "source/profiles"
    write_deltalake(directory, pa.table(ROWS), configuration={"delta.enableDeletionVectors": "true"})
    key = compute_input_key(tmp_path)

    add_deletion_vector(directory, row_index=1)

    assert sorted(ingest_files(tmp_path, {}).users) == ["a", "c"]
    assert compute_input_key(tmp_path) != key


@pytest.mark.parametrize(
    "path", ["lake", "lake/*", "lake/**/*.parquet", "lake/users/*", "lake/users/*/*.parquet", "lake/users/**", "link/*"]
)
def test_a_glob_or_parent_directory_reads_the_table(tmp_path, path):
    (tmp_path / "link").symlink_to(write_versioned_users_table(tmp_path / "lake/users", partition_by="city"))

    assert ingest_files(tmp_path, {}, f"source: {{profiles: '{path}'}}").users == CURRENT_USERS


@pytest.mark.parametrize("path", ["users/city=Rome", "users/city=R*/*.parquet", "users/_delta_log", "link"])
def test_a_part_of_a_table_is_rejected(tmp_path, path):
    (tmp_path / "link").symlink_to(write_versioned_users_table(tmp_path / "users", partition_by="city") / "city=Rome")

    assert f"only some files of the Delta table {tmp_path}/users" in capture_ingest_error(
        tmp_path, {}, f"source: {{profiles: '{path}'}}"
    )


def test_files_next_to_a_table_are_read_with_it(tmp_path):
    write_versioned_users_table(tmp_path / "source/profiles/year=2026")
    files = {"source/profiles/more.parquet": {"id": ["d"]}, "source/profiles/year=2026/more.csv": "id\ne\n"}

    users = ingest_files(tmp_path, files).users

    assert users == {user: values | {"year": "2026"} for user, values in (CURRENT_USERS | {"e": {}}).items()} | {
        "d": {}
    }


def test_a_table_may_be_in_a_directory_with_url_characters(tmp_path):
    shutil.copytree(write_versioned_users_table(tmp_path / "table"), tmp_path / "a b#ø/source/profiles")

    assert ingest_files(tmp_path / "a b#ø", {}).users == CURRENT_USERS


@pytest.mark.parametrize("name", ["shop", "shop.delta", "shop/profiles", "shop/profiles.delta"])
def test_a_delta_table_in_the_networks_directory_is_read_as_profiles(tmp_path, name):
    write_versioned_users_table(tmp_path / "networks" / name, partition_by="city")

    entities = ingest_job(load_job(tmp_path)).entities

    assert sorted((row["side"], row["id"]) for row in entities) == [("shop", "a"), ("shop", "c")]


def test_relations_and_opt_out_lists_may_be_tables(tmp_path):
    write_deltalake(tmp_path / "source/relations", pa.table({"src": ["a", "b"], "dst": [["b", "c"], ["c"]]}))
    write_deltalake(tmp_path / "source/opt_out", pa.table({"id": ["a"]}))
    write_deltalake(tmp_path / "source/opt_out", pa.table({"id": ["b"]}), mode="overwrite")
    DeltaTable.create(tmp_path / "opt_out", pa.schema({"id": pa.string()}))

    result = ingest_files(tmp_path, {"source/profiles.csv": "id\na\nb\nc\n"})

    assert (sorted(result.users), result.relations) == (["a", "c"], [("a", "c")])


def test_init_writes_the_table_path_instead_of_its_files(tmp_path):
    write_versioned_users_table(tmp_path / "source/users", partition_by="city")
    write_files(tmp_path, DEFAULT_TARGET_FILES)

    job = load_job(write_job_file([str(tmp_path / "source"), str(tmp_path / "target")], str(tmp_path / "job.yaml")).uri)

    assert job.inputs.source.profiles[0].path == [str(tmp_path / "source/users")]
    assert ingest_job(job).users == {"a": {"name": "Anna", "location": "Oslo/Sør"}, "c": {"name": "Cy"}}


def test_the_input_key_depends_only_on_the_current_content(tmp_path):
    directory = write_versioned_users_table(tmp_path / "here/source/profiles", partition_by="city")
    key = compute_input_key(tmp_path / "here")
    shutil.copytree(tmp_path / "here", tmp_path / "there")
    DeltaTable(directory).create_checkpoint()
    assert DeltaTable(directory).vacuum(0, dry_run=False, enforce_retention_duration=False)
    assert compute_input_key(tmp_path / "here") == compute_input_key(tmp_path / "there") == key

    DeltaTable(directory).delete("city IS NULL")  # writes no data file

    assert compute_input_key(tmp_path / "here") != key


@pytest.mark.parametrize("path", ["users", "users/*/*.parquet"])
def test_a_table_is_read_from_s3(tmp_path, bucket, path):
    for file in write_versioned_users_table(tmp_path / "users", partition_by="city").rglob("*.*"):
        (Location(bucket) / str(file.relative_to(tmp_path))).write_bytes(file.read_bytes())
    job = create_job(tmp_path, {}, f"source: {{profiles: '{bucket}/{path}'}}")

    assert ingest_job(job).users == CURRENT_USERS
    assert (
        compute_fingerprint(job.inputs)[1]
        == compute_fingerprint(create_job(tmp_path, {}, "source: {profiles: users}").inputs)[1]
    )


def test_an_unknown_reader_feature_is_rejected(tmp_path):
    features = {"readerFeatures": ["futureFeature"], "writerFeatures": ["futureFeature"]}
    directory = write_versioned_users_table(tmp_path / "source/profiles")
    append_commit(directory, {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}})

    assert "futureFeature" in capture_ingest_error(tmp_path, {})


def test_an_incomplete_table_is_rejected(tmp_path):
    directory = write_versioned_users_table(tmp_path / "source/profiles")
    for file in directory.glob("*.parquet"):
        file.unlink()
    assert "is a Delta table that cannot be read" in capture_ingest_error(tmp_path, {})

    (directory / f"_delta_log/{0:020}.json").unlink()
    with pytest.raises(Refusal, match="is a Delta table that cannot be read"):
        compute_input_key(tmp_path)


@pytest.mark.parametrize("path", ["lake", "lake/users", "lake/users/data/*.parquet", "lake/users/data/1.parquet"])
@pytest.mark.parametrize(
    ("name", "marker"),
    [("Iceberg", "metadata/v1.metadata.json"), ("Hudi", ".hoodie/hoodie.properties"), ("Paimon", "schema/schema-0")],
)
def test_unsupported_table_format_error_names_the_format_and_path(tmp_path, path, name, marker):
    files = {"lake/users/data/1.parquet": ROWS, f"lake/users/{marker}": "{}"}

    assert f"the {name} table {tmp_path}/lake/users," in capture_ingest_error(
        tmp_path, files, f"source: {{profiles: '{path}'}}"
    )
