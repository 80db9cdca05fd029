"""Loading a job: precedence, path resolution and validation errors."""

from importlib.resources import files

import pytest

from jarua.config.builtin import list_builtin_names
from jarua.config.inputs import Inputs
from jarua.config.job_tree import NETWORK_TABLES
from jarua.errors import Refusal
from jarua.ingest.job.loader import load_job
from tests.crawls import create_job, write_files

PROFILES = {"source/profiles.csv": "id\na\n"}
NETWORKS = {"source": "a.csv", "target": "b.csv"}


def capture_load_errors(job, preset=None, overrides=()):
    """Assert that loading `job` raises `Refusal`, and return its error messages."""
    with pytest.raises(Refusal) as caught:
        load_job(job, preset, overrides)
    return caught.value.errors


def test_precedence_is_overrides_then_job_then_preset():
    job = NETWORKS | {"preset": "mguil", "seed": 1, "training": {"patience": 7, "max_epochs": 8}}

    settings = load_job(job, "paper", ["training.max_epochs=9", "training.learning_rate=1e-3"]).settings

    assert (settings.encoder, settings.seed, settings.training.loss) == ("jarua", 1, "margin")
    assert (settings.training.patience, settings.training.max_epochs, settings.training.learning_rate) == (7, 9, 0.001)
    assert job["training"] == {"patience": 7, "max_epochs": 8}


def test_all_errors_are_reported_with_the_closest_valid_name():
    job = {"source": {"profiles": {"path": "a.csv", "encodng": "gbk"}}, "target": "b.csv", "anchor": "c.csv"}

    errors = "\n".join(capture_load_errors(job, "papr", ["top_k=3", "output.topk=3", "seed=-1", "seed"]))

    for text in "paper", "source.profiles.encoding", "anchors":
        assert f'Did you mean "{text}"?' in errors
    assert errors.count('Did you mean "output.top_k"?') == 2
    assert "seed is -1" in errors
    assert "--set seed has no value" in errors


def test_paths_are_relative_to_the_job_file_and_overrides_to_the_working_directory(tmp_path, monkeypatch):
    write_files(tmp_path, {"jobs/job.yaml": "source: a.csv\ntarget: {profiles: [b.csv, /data/c.csv]}"})
    monkeypatch.chdir(tmp_path)

    inputs = load_job("jobs/job.yaml", overrides=["review=[x.csv, y.csv]"]).inputs

    paths = [path.removeprefix(f"{tmp_path}/") for _, table in inputs.iter_tables() for path in table.path]
    assert paths == ["jobs/a.csv", "jobs/b.csv", "/data/c.csv", "x.csv", "y.csv"]


def test_job_directory_accepts_overrides_and_excludes_the_truth_file(tmp_path):
    extras = dict.fromkeys(["anchors.parquet", "Review.CSV", "truth.csv", "source/opt_out.txt", "notes.md"], "")
    overrides = ["anchors=null", "ignore=[Full Name]", "source.profiles.encoding=gbk", "text.levels={Bio: word}"]

    job = create_job(tmp_path, PROFILES | extras, overrides=overrides)

    assert [name for name, _ in job.inputs.iter_tables()] == [
        "source.profiles",
        "target.profiles",
        "opt_out.source",
        "review",
    ]
    assert (job.inputs.ignore, job.inputs.source.profiles[0].encoding) == (["full_name"], "gbk")
    assert job.settings.text.levels == {"bio": "word"}


@pytest.mark.parametrize(
    ("extra", "message"),
    [("source/profiles.jsonl", "could be the profiles"), ("anchor.csv", '"anchors"'), ("optout.txt", '"opt_out"')],
)
def test_duplicate_or_misnamed_file_in_a_job_directory_is_rejected(tmp_path, extra, message):
    with pytest.raises(Refusal, match=message):
        create_job(tmp_path, PROFILES | {extra: ""})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("source: [", "not valid YAML"),
        (b"\xff\x00PAR1", "not valid YAML"),
        ("", "maps `source` and `target`"),
        ("source: a.csv", "target is missing"),
        ("source: a.csv\nsource: c.csv\ntarget: b.csv", 'key "source" twice'),
        ("source: {nodes: a.csv}\ntarget: b.csv", "name a file of profiles"),
        ("source: {format: mastadon, profiles: a}\ntarget: b.csv", 'Did you mean "mastodon"'),
        ("source: {profiles: {path: a, encoding: klingon}}\ntarget: b.csv", "no such encoding"),
        ("source: {profiles: {path: a, id: {column: x, pattern: '('}}}\ntarget: b.csv", "regular expression"),
        ("source: {profiles: {path: a, id: {colum: x}}}\ntarget: b.csv", "source.profiles.id.column"),
        ("source: {format: [1], profiles: {path: 3, attributes: 4}}\ntarget: 5\n6: 7", "no format"),
    ],
)
def test_invalid_job_file_error_includes_its_path(tmp_path, text, message):
    write_files(tmp_path, {"job.yaml": text})

    errors = "\n".join(capture_load_errors(tmp_path / "job.yaml"))

    assert message in errors
    assert "job.yaml" in errors


@pytest.mark.parametrize("name", list_builtin_names("format"))
def test_inputs_round_trip_through_json(name):
    inputs = load_job({"source": {"format": name} | dict.fromkeys(NETWORK_TABLES, "a"), "target": "b"}).inputs

    assert Inputs.model_validate_json(inputs.model_dump_json()) == inputs


def test_the_example_job_loads():
    assert load_job(str(files("jarua.conf") / "examples/job.yaml")).settings.output.top_k == 5
