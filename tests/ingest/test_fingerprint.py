"""Tests of input fingerprints, opt-out list loading, truth files and jobs on S3."""

import gzip

import pyarrow as pa
import pytest

from jarua.ingest.evaluation_files import read_truth
from jarua.ingest.fingerprint import compute_fingerprint
from jarua.ingest.job.loader import load_job
from jarua.ingest.opt_out.resolution import find_opted_out_ids
from jarua.runtime.lifecycle import plan_job
from jarua.storage.location import Location
from tests.crawls import create_job, ingest_job, write_files

FILES = {"source/profiles.csv": "id,name\na,Ann\n", "source/relations/a.txt": "b\n"}
OWNER = ["source.relations.src=$owner", "source.relations.dst=1"]


def test_input_key_depends_on_content_and_mapping_but_not_path(tmp_path):
    def compute_key(directory, files=FILES, overrides=()):
        return compute_fingerprint(create_job(tmp_path / directory, files, overrides=[*OWNER, *overrides]).inputs)[1]

    edited = FILES | {"source/profiles.csv": "id,name\na,Anne\n"}
    other_owner = {name.replace("a.txt", "c.txt"): content for name, content in FILES.items()}

    assert compute_key("here") == compute_key("there", overrides=["seed=5"])
    assert (
        len(
            {
                compute_key("here"),
                compute_key("edited", edited),
                compute_key("owner", other_owner),
                compute_key("here", FILES, ["ignore=name"]),
            }
        )
        == 4
    )


@pytest.mark.parametrize("path", ["lists", "'lists/*.txt'", "[lists/a.txt, lists/leaver_followers.txt]"])
def test_plan_omits_the_file_name_of_an_opted_out_user(tmp_path, path):
    files = {"lists/a.txt": "b\n", "lists/leaver_followers.txt": "a\n", "out.txt": "leaver\n"}
    text = f"source: {{relations: {{path: {path}, src: $owner, dst: 1}}}}\nopt_out: out.txt"

    plan = plan_job(create_job(tmp_path, files, text))

    assert "leaver" not in plan.model_dump_json()
    assert ingest_job(plan).relations == [("a", "b")]
    assert plan_job(create_job(tmp_path, files | {"lists/a.txt": "c\n"}, text)).fingerprints != plan.fingerprints


def test_top_level_opt_out_list_applies_to_both_networks(tmp_path):
    job = create_job(
        tmp_path, FILES | {"opt_out.txt": "x\n", "source/opt_out.txt": "# asked, in spring\n#7\ny\nid\nz z\n"}
    )

    assert find_opted_out_ids(job.inputs) == {"source": {"x", "#7", "y", "id", "z z"}, "target": {"x"}}


def test_id_equal_to_its_column_index_is_not_a_header(tmp_path):
    assert find_opted_out_ids(create_job(tmp_path, FILES | {"opt_out.txt": "1\n2\n"}).inputs)["source"] == {"1", "2"}


def test_read_truth_deduplicates_rows_and_unescapes_ids(tmp_path):
    write_files(tmp_path, {"truth.csv": "Source_ID;Target_ID\n007;'=7\n007;'=7\n"})

    assert read_truth(str(tmp_path / "truth.csv")).to_pylist() == [{"source_id": "007", "target_id": "=7"}]


def test_job_file_and_globs_load_from_s3(bucket):
    files = {"job.yaml": b"source: a/*.csv.gz\ntarget: b", "a/1.csv.gz": gzip.compress(b"id\n007\n")}
    for name, content in files.items():
        (Location(bucket) / name).write_bytes(content)
    (Location(bucket) / "b/part-0.parquet").write_table(pa.table({"id": [7]}))

    job = load_job(f"{bucket}/job.yaml")

    assert [row["id"] for row in ingest_job(job).entities] == ["007", "7"]
    assert list(compute_fingerprint(job.inputs)[0]) == [f"{bucket}/a/*.csv.gz", f"{bucket}/b"]
