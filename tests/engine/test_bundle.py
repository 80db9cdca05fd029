"""Tests of the spark-submit bundle, and of runs submitted with it."""

import re
import venv

import pytest
import yaml

import jarua
from benchmarks.processes import build_environment
from jarua.engine.bundle import build_bundle
from jarua.errors import Refusal
from jarua.storage.location import Location
from tests.runs import REPOSITORY_ROOT, read_result_rows, run_command
from tests.servers import S3_SECRET_KEY

DEPLOYMENT_DOC = (REPOSITORY_ROOT / "docs/deployment.md").read_text()
PER_STEP_SCRIPT = next(
    block for block in re.findall(r"```bash\n(.*?)```", DEPLOYMENT_DOC, re.DOTALL) if "stage begin" in block
)
SINGLE_APPLICATION_SCRIPT = """
jarua bundle bundle --s3 &&
spark-submit $CLUSTER --name jarua --properties-file bundle/spark.properties bundle/main.py run "$JOB" --out "$OUT"
"""


def test_build_bundle_rejects_a_directory_with_unmanaged_files(tmp_path):
    (tmp_path / "main.py").write_text("user code")
    with pytest.raises(Refusal, match="not a jarua bundle"):
        build_bundle(tmp_path, libraries=False, s3=False)
    assert (tmp_path / "main.py").read_text() == "user code"


@pytest.mark.parametrize(
    ("script", "match_application", "encoder"),
    [
        pytest.param(SINGLE_APPLICATION_SCRIPT, "jarua", "none", id="one application"),
        pytest.param(PER_STEP_SCRIPT, "jarua-match-0", "jarua", id="the manual's script", marks=pytest.mark.slow),
    ],
)
def test_cluster_without_packages_on_s3_reproduces_the_local_results(
    script, match_application, encoder, job_copy, bucket, cluster, tmp_path
):
    job = yaml.safe_load(job_copy.read_text()) | {"encoder": encoder}
    job["matcher"]["budget"] = 40  # an out-of-core run, which maps its shards on the executors
    job_copy.write_text(yaml.safe_dump(job))
    reference_directory = jarua.align(
        job_copy, tmp_path / "reference", settings={"engine": "embedded"}, quiet=True
    ).folder
    for file in (file for file in job_copy.parent.rglob("*") if file.is_file()):
        (Location.from_path(bucket) / f"in/{file.relative_to(job_copy.parent)}").write_bytes(file.read_bytes())
    venv.create(tmp_path / "empty-venv")  # the executors' Python has no packages, not even jarua
    options = (
        f"--master {cluster.master_url} --conf spark.pyspark.python={tmp_path}/empty-venv/bin/python "
        "--conf spark.driver.host=127.0.0.1 --conf spark.ui.enabled=false "
        "--driver-java-options -XX:TieredStopAtLevel=1 --conf spark.executor.extraJavaOptions=-XX:TieredStopAtLevel=1"
    )
    run_directory = Location.from_path(bucket) / "run"

    process = run_command(
        "bash",
        "-c",
        script,
        env=build_environment(JOB=f"{bucket}/in/job.yaml", OUT=run_directory, CLUSTER=options),
        cwd=tmp_path,
    )

    assert (read_result_rows(run_directory.uri), read_result_rows(run_directory.uri, "candidates")) == (
        read_result_rows(reference_directory),
        read_result_rows(reference_directory, "candidates"),
    )
    assert (run_directory / "manifest.json").read_json()["engine"] == "spark"
    applications = {app["name"]: app["id"] for app in cluster.get_status()["completedapps"]}
    for worker in ("worker-0", "worker-1"):
        (executor,) = (tmp_path / worker / applications[match_application]).iterdir()
        assert "Finished task" in (executor / "stderr").read_text()
    assert any(tmp_path.glob("worker-*/*/*/cache/jarua/kernels/*/*.nbi"))  # not in the home directory
    assert not [file for file in run_directory.list_files() if "shards-" in file.path]
    output_contents = [Location(f"s3://{file.path}").read_bytes() for file in run_directory.list_files()]
    logs = [file.read_bytes() for file in [*tmp_path.glob("worker-*/*/*/std*"), tmp_path / "bundle/spark.properties"]]
    assert not any(
        S3_SECRET_KEY.encode() in text for text in [*output_contents, *logs, (process.stdout + process.stderr).encode()]
    )


@pytest.mark.slow
def test_submitted_run_resolves_its_jars_and_reproduces_the_reference(tiny_job, reference_run, tmp_path):
    application = REPOSITORY_ROOT / "jarua/__main__.py"
    run_command(
        "spark-submit", "--master", "local[2]", application, "run", tiny_job, "--out", tmp_path / "run", cwd=tmp_path
    )

    assert read_result_rows(tmp_path / "run") == read_result_rows(reference_run)
    assert not (tmp_path / "run/work/spark.log").exists()  # no second JVM
