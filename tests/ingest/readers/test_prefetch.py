"""Tests that parsing files in worker processes equals parsing them serially."""

import gzip

import pytest

from jarua import parallel
from jarua.errors import Refusal
from jarua.ingest.job.loader import load_job
from jarua.ingest.pipeline import ingest_inputs
from jarua.ingest.readers import prefetch
from jarua.progress import ProgressReporter
from jarua.storage.location import Location
from tests.crawls import write_files


@pytest.fixture
def job_file(tmp_path):
    """Return a job file whose source profiles are 7 files of mixed formats and sizes, some with malformed rows."""
    files = {f"people/{part}.csv": f"id,name\n{part}a,Ilva\n{part}b,Torvin,,x\n{part}c,Moss\n" for part in range(4)}
    files |= {"people/4.jsonl": '{"id": "j", "name": "Quill"}\n', "people/5.csv": f"id,name\nlong,{'x' * 900}\n"}
    directory = write_files(tmp_path / "data", files | {"others.csv": "id,name\nz,Ilva\n"})
    (directory / "people/6.csv.gz").write_bytes(gzip.compress(b"id,name\npacked,Fern\n"))
    (directory / "job.yaml").write_text("source: {profiles: people}\ntarget: {profiles: others.csv}\n")
    return directory / "job.yaml"


def run_ingest(job_file, output_directory):
    """Ingest `job_file`, and return the summary and the output files, or else the list of errors."""
    output_directory = Location.from_path(output_directory)
    try:
        return ingest_inputs(
            load_job(job_file).inputs, output_directory, ProgressReporter()
        ), output_directory.read_files()
    except Refusal as error:
        return list(error.errors)


@pytest.mark.parametrize("content", [b"id,name\nfine,Ana\n", b"id,name\nbad,\xff\xfe\n"], ids=["valid", "invalid"])
def test_parallel_parsing_produces_the_same_tables_and_errors(job_file, content, tmp_path, monkeypatch):
    (job_file.parent / "people/2x.csv").write_bytes(content)
    serial_result, prefetched_files = run_ingest(job_file, tmp_path / "serial"), []
    for name, value in {"MIN_TABLE_BYTES": 0, "MIN_GROUP_BYTES": 60, "MAX_FILE_BYTES": 500}.items():
        monkeypatch.setattr(prefetch, name, value)
    monkeypatch.setattr(parallel, "THREAD_COUNT", 2)

    def record_and_map(function, groups):
        group_list = list(groups)
        prefetched_files.extend(file for group in group_list for file in group)
        return parallel.map_in_processes(function, group_list)

    monkeypatch.setattr(prefetch, "map_in_processes", record_and_map)

    assert run_ingest(job_file, tmp_path / "parallel") == serial_result
    assert len(prefetched_files) == 7 and isinstance(serial_result, tuple) == (b"fine" in content)
