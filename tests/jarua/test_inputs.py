"""End-to-end runs on each supported input format."""

import csv
import gzip
import json

import networkx as nx
import pandas as pd
import pytest
import yaml

import jarua
from tests.crawls import write_files
from tests.runs import JARUA_COMMAND, read_result_rows, read_top_level_files, run_command

WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, sep=";", encoding="utf-8-sig", lineterminator="\r\n"),
    "tsv.gz": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
    "jsonl.gz": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "json": lambda frame, path: frame.to_json(path, orient="records", indent=2),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2),
    "txt": lambda frame, path: frame.to_csv(path, sep=" ", index=False, header=False),
    "graphml": lambda frame, path: nx.write_graphml(convert_to_graph(frame), path),
}
# For the source's profiles and relations, the target's, and the anchors.
FORMATS = [
    ("xlsx", "txt", "jsonl.gz", "graphml", "csv"),
    pytest.param(("csv", "json", "graphml", "tsv.gz", "xlsx"), marks=pytest.mark.slow),
    pytest.param(("json", "csv", "tsv.gz", "jsonl.gz", "txt"), marks=pytest.mark.slow),
]


def convert_to_graph(frame):
    if "src" in frame:
        return nx.from_pandas_edgelist(frame, "src", "dst")
    graph = nx.Graph()
    graph.add_nodes_from((user, row.dropna().to_dict()) for user, row in frame.set_index("id").iterrows())
    return graph


@pytest.mark.parametrize("extensions", FORMATS)
def test_the_same_networks_in_other_forms_give_the_same_matches(job_copy, reference_run, tmp_path, extensions):
    job = yaml.safe_load(job_copy.read_text())
    slots = [(job[network], name) for network in ("source", "target") for name in ("profiles", "relations")]
    for (group, name), extension in zip([*slots, (job, "anchors")], extensions, strict=True):
        path = job_copy.parent / group[name]
        group[name] = path.with_suffix(f".{extension}")
        WRITERS[extension](pd.read_parquet(path).sample(frac=1, random_state=0), group[name])

    jarua.align(job, tmp_path / "out", quiet=True)

    assert any(row["origin"] == "found" for row in read_result_rows(reference_run))
    assert read_result_rows(tmp_path / "out") == read_result_rows(reference_run)


def test_odd_ids_in_memory_come_out_unchanged_and_never_as_formulas(tmp_path):
    ids = ["007", "7", "NA", "null", "9000000000000000001", "9000000000000000002", "=1+1", "@ilva", "-5"]
    pairs = list(zip(ids, ids[1:] + ids[:1], strict=True))  # both networks use the same ids, for different people
    job = {
        "source": nx.path_graph(ids),
        "target": {"profiles": pd.DataFrame({"id": ids}), "relations": pd.DataFrame(pairs, columns=["src", "dst"])},
        "anchors": pd.DataFrame(pairs, columns=["source_id", "target_id"]),
    }

    matches = jarua.align(job, tmp_path, settings={"encoder": "none"}, quiet=True).matches

    assert sorted(zip(matches.source_id, matches.target_id, strict=True)) == sorted(pairs)
    with (tmp_path / "matches.csv").open() as file:
        assert {row["source_id"] for row in csv.DictReader(file)} == {*ids[:6], "'=1+1", "'@ilva", "'-5"}


def test_invalid_input_exits_2_and_keeps_the_previous_results(job_copy, finished_run_copy):
    before = read_top_level_files(finished_run_copy)
    write_files(
        job_copy.parent, {"bad.jsonl.gz": gzip.compress(json.dumps({"source_id": 9e18, "target_id": "a"}).encode())}
    )

    process = run_command(
        *JARUA_COMMAND,
        "run",
        job_copy,
        "--out",
        finished_run_copy,
        "--set",
        "anchors=bad.jsonl.gz",
        expected_exit_code=2,
        cwd=job_copy.parent,
    )

    assert 'bad.jsonl.gz: 1 ids in "source_id" are floating-point' in process.stderr
    assert "Traceback" not in process.stderr
    assert read_top_level_files(finished_run_copy) == before
