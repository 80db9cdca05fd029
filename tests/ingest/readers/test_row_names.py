"""Tests files whose first column contains R's row names or a pandas index."""

import io
import random

import pandas as pd
import pytest

from jarua.ingest.job.init import write_job_file
from jarua.ingest.job.loader import load_job
from tests.crawls import DEFAULT_TARGET_FILES, capture_ingest_error, ingest_files, ingest_job, write_files

TEXT_EDGES = [("ana", "bo"), ("bo", "cy"), ("cy", "ana"), ("cy", "di")]
NUMERIC_EDGES = random.Random(0).sample([(src, dst) for src in range(1, 21) for dst in range(1, 21) if src != dst], 80)
PROFILES = {"source/profiles.csv": "id\nana\nbo\ncy\n"}
ANCHORS = [("ana", "t1"), ("bo", "t3"), ("cy", "t2")]


def format_r_table(rows, names, separator=" ", quote='"', row_names=None):
    """Return what R's write.table writes. With "" as the first name and a comma, that is write.csv."""
    row_names = row_names or range(1, len(rows) + 1)
    lines = [*([names] if names else []), *([str(name), *row] for name, row in zip(row_names, rows, strict=True))]
    cells = ([f"{quote}{cell}{quote}" if isinstance(cell, str) else str(cell) for cell in line] for line in lines)
    return "".join(separator.join(line) + "\n" for line in cells)


def sort_as_text(pairs):
    """Return `pairs` as sorted pairs of strings."""
    return sorted((str(src), str(dst)) for src, dst in pairs)


WRITERS = {
    "write.table": lambda rows, names: format_r_table(rows, names),
    "write.table title": lambda rows, names: "# export\nWeek one\n\n" + format_r_table(rows, names),
    "write.table V1": lambda rows, _: format_r_table(rows, ["V1", "V2"]),
    "write.table X1 tab": lambda rows, _: format_r_table(rows, ["X1", "X2"], "\t"),
    "write.table comma": lambda rows, names: format_r_table(rows, names, ","),
    "write.table unquoted": lambda rows, names: format_r_table(rows, names, quote=""),
    "write.table unquoted V1": lambda rows, _: format_r_table(rows, ["V1", "V2"], "\t", quote=""),
    "write.table reordered": lambda rows, names: format_r_table(rows, names, row_names=range(3 * len(rows), 0, -3)),
    "write.table weighted": lambda rows, names: format_r_table([(*row, 0.5) for row in rows], [*names, "weight"]),
    "write.table padded": lambda rows, names: format_r_table(rows, [*names, ""], ",", quote=""),
    "write.csv": lambda rows, names: format_r_table(rows, ["", *names], ","),
    "write.csv2 V1": lambda rows, _: format_r_table(rows, ["", "V1", "V2"], ";"),
    "pandas": lambda rows, names: pd.DataFrame(rows, columns=names).to_csv(),
    "pandas space": lambda rows, names: pd.DataFrame(rows, columns=names).to_csv(sep=" "),
    "pandas unnamed": lambda rows, _: pd.DataFrame(rows).to_csv(),
    "pandas unnamed space": lambda rows, _: pd.DataFrame(rows).to_csv(sep=" "),
    "pandas unnamed tab": lambda rows, _: pd.DataFrame(rows).to_csv(sep="\t"),
}


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize(("edges", "extension"), [(TEXT_EDGES, "txt"), (NUMERIC_EDGES, "txt"), (TEXT_EDGES, "csv")])
def test_row_names_are_not_part_of_an_edge(tmp_path, writer, edges, extension):
    result = ingest_files(tmp_path, {f"source/relations.{extension}": WRITERS[writer](edges, ["from", "to"])})

    assert (result.relations, result.set_aside) == (sort_as_text(edges), [])


@pytest.mark.parametrize("writer", WRITERS)
def test_row_names_are_not_part_of_an_anchor(tmp_path, writer):
    result = ingest_files(tmp_path, PROFILES | {"anchors.txt": WRITERS[writer](ANCHORS, ["source_id", "target_id"])})

    assert [pair[1:] for pair in result.pairs] == ANCHORS


def test_row_names_are_detected_despite_a_truncated_line(tmp_path):
    result = ingest_files(
        tmp_path, {"source/relations.txt": format_r_table(NUMERIC_EDGES[:20], ["from", "to"]) + '"21" 4'}
    )

    assert (result.relations, result.set_aside) == (
        sort_as_text(NUMERIC_EDGES[:20]),
        [("malformed", "relations.txt:22")],
    )


def test_row_names_are_not_profile_ids(tmp_path):
    text = format_r_table([("ana", "Ana Lind, MD"), ("bo", "Bo Ek")], ["id", "name"])

    assert ingest_files(tmp_path, {"source/profiles.txt": text}).users == {
        "ana": {"name": "Ana Lind, MD"},
        "bo": {"name": "Bo Ek"},
    }


@pytest.mark.parametrize(
    "text", ['"x"\n"1" "bo"\n', '"id"\n"1" "bo"\n', '"","x"\n"1","bo"\n', ",0\n0,bo\n", "x\n1 bo\n"]
)
def test_row_names_are_not_opt_out_entries(tmp_path, text):
    files = {"source/profiles.csv": "id\n0\n1\nbo\nx\n", "source/opt_out.txt": text}

    assert sorted(ingest_files(tmp_path, files).users) == ["0", "1", "x"]


def test_a_short_header_in_a_workbook_is_shifted(tmp_path):
    rows = [(number, *edge) for number, edge in enumerate(TEXT_EDGES, 1)]
    pd.DataFrame(rows, columns=["from", "to", ""]).to_excel(stream := io.BytesIO(), index=False)

    assert ingest_files(tmp_path, {"source/relations.xlsx": stream.getvalue()}).relations == TEXT_EDGES


def test_a_pandas_index_in_a_workbook_is_skipped(tmp_path):
    pd.DataFrame(TEXT_EDGES).to_excel(stream := io.BytesIO())

    assert ingest_files(tmp_path, {"source/relations.xlsx": stream.getvalue()}).relations == TEXT_EDGES


@pytest.mark.parametrize(
    "text", [format_r_table(TEXT_EDGES, None), pd.DataFrame(TEXT_EDGES).to_csv(header=False)], ids=["R", "pandas"]
)
def test_row_names_without_a_header_are_skipped_if_they_cannot_be_ids(tmp_path, text):
    assert ingest_files(tmp_path, {"source/relations.txt": text}).relations == TEXT_EDGES


@pytest.mark.parametrize(
    ("text", "first_row_name"),
    [(format_r_table(NUMERIC_EDGES, None), 1), (pd.DataFrame(NUMERIC_EDGES).to_csv(header=False), 0)],
    ids=["R", "pandas"],
)
def test_ambiguous_row_names_are_rejected_unless_columns_are_configured(tmp_path, text, first_row_name):
    files = {"source/relations.txt": text}
    unshifted = [(number, src) for number, (src, _) in enumerate(NUMERIC_EDGES, first_row_name) if number != src]

    assert "row names or a pandas index. If so, set `src: 2` and `dst: 3`" in capture_ingest_error(tmp_path, files)
    shifted = ingest_files(tmp_path, files, overrides=["source.relations.src=2", "source.relations.dst=3"])
    assert shifted.relations == sort_as_text(NUMERIC_EDGES)
    relations = ingest_files(tmp_path, files, overrides=["source.relations.adjacency=false"]).relations
    assert [(src, dst) for src, dst in relations if src != dst] == sort_as_text(unshifted)


def test_anchors_with_row_names_and_no_header_are_rejected_unless_columns_are_configured(tmp_path):
    files = PROFILES | {"anchors.txt": format_r_table(ANCHORS, None)}

    assert "If so, set `source_id: 2` and `target_id: 3`" in capture_ingest_error(tmp_path, files)
    result = ingest_files(tmp_path, files, overrides=["anchors.source_id=2", "anchors.target_id=3"])
    assert [pair[1:] for pair in result.pairs] == ANCHORS


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("source/opt_out.txt", '"1" "bo"\n', "row names"),
        ("source/opt_out.txt", '"x"\n"bo" 1\n', "row names"),
        ("source/opt_out.txt", '"x"\n"1" "bo"\ncy\n', "malformed (first: line 3)"),
        ("source/opt_out.txt", "1 bo\n2 cy\n", "row names"),
        ("source/relations.txt", "src dst\n1 2 5\n2 3 1\n3 1 2\n", "first column may be row names"),
        ("source/relations.txt", format_r_table(TEXT_EDGES, ["fan", "star"]), "Columns found: 'fan', 'star'"),
        ("source/relations.csv", pd.DataFrame([[0, 1, 1], [1, 0, 0], [1, 0, 0]]).to_csv(), "adjacency matrix"),
    ],
)
def test_other_files_with_row_names_are_rejected(tmp_path, name, text, expected):
    assert expected in capture_ingest_error(tmp_path, PROFILES | {name: text})


@pytest.mark.parametrize("header", ["", "src dst\n"])
def test_ascending_ids_before_weights_are_not_row_names(tmp_path, header):
    edges = [(number, number + 1) for number in range(1, 30)]
    text = header + "".join(f"{src} {dst} 0.{src}\n" for src, dst in edges)

    assert ingest_files(tmp_path, {"source/relations.txt": text}).relations == sort_as_text(edges)


@pytest.mark.parametrize("names", [["from", "to"], ["V1", "V2"], None])
def test_init_maps_the_columns_after_the_row_names(tmp_path, names):
    write_files(tmp_path, DEFAULT_TARGET_FILES | {"source/edges.txt": format_r_table(TEXT_EDGES, names)})

    job_file = write_job_file([str(tmp_path / "source"), str(tmp_path / "target")], str(tmp_path / "job.yaml"))

    assert ingest_job(load_job(job_file.uri)).relations == TEXT_EDGES
