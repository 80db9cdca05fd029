"""Tests `Location` on a local disk and on S3."""

import sys

import boto3
import pyarrow as pa
import pytest

from jarua.errors import Refusal
from jarua.storage import location
from jarua.storage.location import Location
from tests.runs import run_command


@pytest.fixture(params=["disk", "s3"])
def directory(request, tmp_path):
    """A location with a space in its name, on a local disk and on S3."""
    return Location.from_path(request.getfixturevalue("bucket") if request.param == "s3" else tmp_path) / "a run"


def test_files_are_written_listed_moved_and_deleted(directory):
    (directory / "work/table").write_table(pa.table({"id": ["007"]}))
    (directory / "work/note").write_json("new")
    (directory / "note").write_json("old")

    (directory / "work/note").move(directory / "note")

    assert (directory.list_names(), (directory / "work").list_names()) == (["note", "work"], ["table"])
    assert (directory / "note").read_json() == "new"
    assert (directory / "work/table").read_table().to_pylist() == [{"id": "007"}]
    (directory / "work").delete()
    (directory / "absent").delete()
    assert (directory.read_files(), directory.get_size_bytes()) == ({"note": b'"new"'}, 5)


@pytest.mark.parametrize(("content", "is_copied"), [(b"1234", True), (b"12345", False)])
def test_an_object_above_the_s3_copy_limit_is_moved_by_upload(bucket, monkeypatch, content, is_copied):
    monkeypatch.setattr(location, "MAX_S3_COPY_BYTES", 4)
    client, directory = boto3.client("s3"), Location.from_path(bucket) / "run"
    client.put_object(Bucket="runs", Key="run/old", Body=content, Metadata={"kept": "by a copy"})

    (directory / "old").move(directory / "new")

    assert directory.read_files() == {"new": content}
    assert bool(client.head_object(Bucket="runs", Key="run/new")["Metadata"]) == is_copied


def test_an_interrupted_write_keeps_the_old_content(tmp_path):
    (tmp_path / "marker").write_text("old")
    script = (
        "import resource, sys; from jarua.storage.location import Location;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)); Location(sys.argv[1]).write_bytes(bytes(200))"
    )

    assert (
        "File too large" in run_command(sys.executable, "-c", script, tmp_path / "marker", expected_exit_code=1).stderr
    )
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("marker", "old")]


@pytest.mark.parametrize("uri", ["s3://key:hush@bucket/run", "s3a://key:hush/hush+@bucket/run"])
def test_credentials_in_a_uri_are_rejected_and_redacted(uri):
    with pytest.raises(Refusal, match=r"s3://\.\.\.@bucket/run") as exception_info:
        Location.from_path(uri)
    assert "hush" not in str(exception_info.value)


@pytest.mark.parametrize(
    ("path", "uri"),
    [("s3a://b/run/", "s3://b/run"), ("file:///runs/a", "/runs/a"), ("s3://b/12:00/a@b", "s3://b/12:00/a@b")],
)
def test_from_path_normalizes_the_uri(path, uri):
    assert Location.from_path(path).uri == uri
