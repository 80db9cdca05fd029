"""Tests that every supported file format yields the same records, and that invalid files are rejected."""

import bz2
import gzip
import io
import json
import lzma
import random
import zipfile
from compression import zstd
from datetime import datetime
from decimal import Decimal

import networkx as nx
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from jarua.errors import Refusal
from jarua.ingest.readers import limits
from tests.crawls import capture_ingest_error, create_job, ingest_files, ingest_job, write_files
from tests.ingest.xlsx_helpers import build_workbook

BIO = 'Maps; "moss",\nand C:\\'
USERS = {"007": {"name": "Ilva 地图", "bio": BIO}, "7": {"name": "Na"}, "9000000000000000001": {"name": "Nil"}}
RECORDS = [{"id": user, **values} for user, values in USERS.items()]
ROWS = [["id", "name", "bio"], *([row["id"], row["name"], row.get("bio")] for row in RECORDS)]
CSV = 'id,name,bio\n007,Ilva 地图,"Maps; ""moss"",\nand C:\\"\n7,Na,\n9000000000000000001,Nil,\n'
JSON_LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
EDGES = [("007", "7"), ("7", "9000000000000000001")]


def format_delimited(delimiter, header=ROWS[0], leading_cells=()):
    """Return `ROWS` as quoted, delimited text under `header`, with `leading_cells` before each data row."""
    rows = [[*leading_cells, *(cell or "" for cell in row)] for row in ROWS[1:]]
    quoted = (delimiter.join('"' + cell.replace('"', '""') + '"' for cell in row) for row in rows)
    return "\n".join([delimiter.join(header), *quoted])


def build_graphml():
    """Return `USERS` and `EDGES` as GraphML."""
    graph = nx.Graph(EDGES)
    nx.set_node_attributes(graph, USERS)
    return "\n".join(nx.generate_graphml(graph))


def compress_with_long_window(content):
    """Compress `content` as `zstd --long=31` does."""
    compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    return compressor.compress(content) + compressor.flush()


PROFILES = {
    "csv": {"profiles.csv": CSV},
    "tsv": {"profiles.tsv": format_delimited("\t")},
    "semicolons": {"profiles.csv": "sep=;\n" + format_delimited(";")},
    "pipes": {"profiles.txt": format_delimited("|")},
    "bom and crlf": {"profiles.csv": "\ufeff" + CSV.replace("\n", "\r\n")},
    "header case and padding": {"profiles.csv": format_delimited(",", [" ID ", " Name", "BIO "])},
    "empty rows": {"profiles.csv": "\n" + CSV.replace("\n7,", "\n\n,,\n7,") + " \n\n"},
    "index column": {"profiles.csv": format_delimited(",", ["", *ROWS[0]], ["0"])},
    "pandas index column": {"profiles.csv": format_delimited(",", ["Unnamed: 0", *ROWS[0]], ["0"])},
    "title": {"profiles.csv": "Users by id, 2026,\n,,\n" + CSV},
    "concatenated files": {"profiles.csv": CSV.replace("\n7,", "\nid,name,bio\n7,")},
    "concatenated files with boms": {"profiles.csv": "\ufeff" + CSV.replace("\n7,", '\n\ufeff"ID", Name,bio\n7,')},
    "xz": {"profiles.json.xz": lzma.compress(JSON_LINES.encode())},
    "zstd with a long window": {"profiles.jsonl.zst": compress_with_long_window(JSON_LINES.encode())},
    "rotated shards": {"profiles/a.jsonl": RECORDS[:1], "profiles/a.jsonl.1": RECORDS[1:]},
    "array of pages": {"profiles.json": [RECORDS[:1], [], RECORDS[1:]]},
    "gzip": {"profiles.csv.gz": gzip.compress(CSV.encode())},
    "bzip2": {"profiles.jsonl.bz2": bz2.compress(JSON_LINES.encode())},
    "json lines": {"profiles.jsonl": "\ufeff" + JSON_LINES.replace('"9000000000000000001"', "9000000000000000001")},
    "json lines named json": {"profiles.json": JSON_LINES.replace('"name": "Na"', '"Name": "Na", "bio": null')},
    "json array": {"profiles.json": RECORDS},
    "indented json": {"profiles.json": json.dumps(RECORDS[:1], indent=2) + json.dumps(RECORDS[1:], indent=2)},
    "parquet": {"profiles.parquet": pa.Table.from_pylist(RECORDS)},
    "xlsx": {"profiles.xlsx": build_workbook(notes=[["About"]], users=[["Our users"], [], *ROWS])},
    "graphml": {"profiles.graphml": build_graphml()},
    "directory": {"profiles/_SUCCESS": "", "profiles/a/_u[1].jsonl": RECORDS[:1], "profiles/b.json": RECORDS[1:]},
}
RELATIONS = {
    "relations.csv": "Source;Target;Weight\n007;7;1\n 7 ;9000000000000000001\t;2\n",
    "relations.txt": "# Nodes: 3\n# FromNodeId\tToNodeId\n007\t7\r\n7  9000000000000000001 0.5\r\n",
    "relations.edgelist": "007 7 {'weight': 2, 'kind': 'a b'}\n7 9000000000000000001 {}\n",
    "relations.edges": "src dst\n007 7\n7 9000000000000000001\n",
    "relations.TXT": '"007"\t"7"\n"7"\t"9000000000000000001"\n',
    "relations.tsv": "007\t7\n7\t9000000000000000001\n",
    "relations.json": [list(edge) for edge in EDGES],
    "relations.jsonl": [list(edge) for edge in EDGES],
    "relations.xlsx": build_workbook(edges=[["src", "dst"], ["007", 7], [7.0, "9000000000000000001"]]),
    "relations.graphml": build_graphml(),
}


@pytest.mark.parametrize("variant", PROFILES)
def test_profiles_in_every_format_yield_the_same_users(tmp_path, variant):
    result = ingest_files(tmp_path, {f"source/{name}": content for name, content in PROFILES[variant].items()})

    assert result.users == USERS
    assert result.rows["source.profiles"] == {"read": 3, "set_aside": {}}


@pytest.mark.parametrize("name", RELATIONS)
def test_relations_in_every_format_yield_the_same_edges(tmp_path, name):
    result = ingest_files(tmp_path, {"source/profiles.csv": CSV, f"source/{name}": RELATIONS[name]})

    assert (result.relations, result.set_aside) == (EDGES, [])


def test_graphml_edges_and_default_values_are_read(tmp_path):
    text = build_graphml().replace(
        'attr.name="bio" attr.type="string" />', 'attr.name="bio"><default>none yet</default></key>'
    )

    result = ingest_files(tmp_path, {"g.graphml": text}, "source: g.graphml")

    assert (result.relations, result.users["7"]) == (EDGES, {"name": "Na", "bio": "none yet"})


def test_globs_match_subdirectories_and_exclude_truth_files(tmp_path):
    files = {"d[1]/a/x.csv": "id\na\n", "d[1]/a/b/y.csv": "id\nb\n", "d[1]/truth.csv": b"\xff", "d[1]/z.txt": "id\nc\n"}

    assert set(ingest_files(tmp_path, files, "source: 'd[1]/**/*.csv'").users) == {"a", "b"}
    assert "for `jarua evaluate` alone" in capture_ingest_error(
        tmp_path, files, "source: d[1]/z.txt\nanchors: d[1]/truth.csv"
    )


def test_malformed_rows_are_counted_by_line(tmp_path):
    files = {
        "source/profiles.csv": 'id,name\na,"x\ny"\nb,x,y\nc\nd,"Hi" there\n,x\ne,x\n',
        "source/relations.txt": "a d {}\na b c {}\na e {}\n",
        "anchors.jsonl": '{"source_id": "a", "target_id": "t1"}\n{"source_id": \n',
    }

    result = ingest_files(tmp_path, files)

    assert set(result.users) == {"a", "d", "e"}
    assert result.set_aside == [
        ("empty id", "profiles.csv:7"),
        *(("malformed", row) for row in ("profiles.csv:4", "profiles.csv:5", "relations.txt:2", "anchors.jsonl:2")),
    ]


@pytest.mark.parametrize(
    "files",
    [
        {"source/profiles.csv": 'id,name,age\nTotal,,1\na,#N/A,2\nTotal:,,"1,003.5"\n,,\n'},
        {
            "source/profiles.xlsx": build_workbook(
                a=[["id", "name", "age"], ["Total", "", 1], ["a", "#N/A", 2], ["合计"]]
            )
        },
    ],
)
def test_a_trailing_total_row_is_quarantined_and_spreadsheet_error_values_are_dropped(tmp_path, files):
    result = ingest_files(tmp_path, files)

    assert result.users == {"Total": {"age": "1"}, "a": {"age": "2"}}
    assert result.rows["source.profiles"] == {"read": 3, "set_aside": {"title or total": 1}}


def test_a_user_with_id_total_is_not_a_summary_row_in_profiles_or_opt_out_lists(tmp_path):
    files = {"source/profiles.csv": "id,name\na,Ann\nTotal,Tom\n"}

    assert set(ingest_files(tmp_path, files).users) == {"a", "Total"}
    assert set(ingest_files(tmp_path, files | {"opt_out.txt": "x\nTotal\n"}).users) == {"a"}


@pytest.mark.parametrize("title", ["Friend list\n", "Edges 2026\n\n", "Friends\nuser friend\n"])
@pytest.mark.parametrize("delimiter", " \t,")
def test_a_title_above_numeric_ids_is_quarantined(tmp_path, title, delimiter):
    result = ingest_files(
        tmp_path, {"source/relations.txt": title + "1 2\n2 3\n3 4\nTotal 3\n".replace(" ", delimiter)}
    )

    assert result.relations == [("1", "2"), ("2", "3"), ("3", "4")]
    assert {reason for reason, _ in result.set_aside} == {"title or total"}


@pytest.mark.parametrize(("first_line", "warning_count"), [("Friend list", 1), ("cy ann", 0)])
def test_a_possible_title_above_text_ids_is_kept_with_a_warning(tmp_path, first_line, warning_count):
    result = ingest_files(tmp_path, {"source/relations.txt": f"{first_line}\nann bo1\nbo1 di2\ndi2 ed3\n"})

    assert len(result.relations) == 4
    assert ["If it is a title" in warning for warning in result.warnings] == [True] * warning_count


@pytest.mark.parametrize("encoding", ["gb18030", "utf-16"])
def test_a_non_utf8_encoding_must_be_configured(tmp_path, encoding):
    files = {"source/profiles.csv": CSV.encode(encoding)}

    assert "profiles.csv: is not utf-8 text" in capture_ingest_error(tmp_path, files)
    assert ingest_files(tmp_path, files, overrides=[f"source.encoding={encoding}"]).users == USERS


def test_an_unpaired_surrogate_in_json_is_escaped(tmp_path):
    assert ingest_files(tmp_path, {"source/profiles.json": r'[{"id": 1, "bio": "a\ud83d"}]'}).users == {
        "1": {"bio": r"a\ud83d"}
    }


def test_quotes_are_literal_if_quoted_is_false(tmp_path):
    files = {"source/profiles.tsv": 'id\tname\na\t"Ace\nb\tBo\n'}

    assert "line 2 opens a quote" in capture_ingest_error(tmp_path, files)
    assert ingest_files(tmp_path, files, overrides=["source.profiles.quoted=false"]).users["a"] == {"name": '"Ace'}


def build_zip(content, name="a.xml"):
    """Return a ZIP archive with one member, `name`, that contains `content`."""
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return stream.getvalue()


XML_ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
INVALID_FILES = [
    ("csv", lambda: "uid,name\na,b\n", "has no column \"id\". Columns found: 'uid', 'name'"),
    ("csv", lambda: "id,name,Name\na,b,c\n", 'two columns named "name"'),
    ("csv", lambda: 'id,name\na,"b\nc,d\ne,"f"\n', "line 2 opens a quote"),
    ("csv", lambda: "id,name\na,b\nc;d\ne;f\n", "2 rows are malformed (first: line 3)"),
    ("csv", lambda: "", "no users"),
    ("csv", lambda: "id,name\n,a\n", "none of its 1 rows can be used (empty id)"),
    ("csv", lambda: "id,bio\na," + "x" * (limits.MAX_CELL_CHARACTERS + 2), "longer than 1,000,000"),
    ("csv", lambda: "id," + ",".join(map(str, range(limits.MAX_COLUMNS))), "more than 2,000 columns"),
    ("csv.gz", lambda: gzip.compress(b"id\n" + b"a\n" * 20_000_000), "decompresses to more than"),
    ("csv.gz", lambda: gzip.compress(CSV.encode())[:-12], "cannot be read"),
    ("json", lambda: '[\n\n{"id": 1},\n]', "line 3"),
    ("json", lambda: '{"id": 1, "a": ' + "[" * 40 + "1" + "]" * 40 + "}", "nested more than 32"),
    ("json", lambda: "[" * 100_000, "nested more than 32"),
    ("json", lambda: {"data": RECORDS}, "set `records`"),
    ("jsonl", lambda: [{"id": 1, "bio": "x" * (limits.MAX_CELL_CHARACTERS + 1)}], "longer than 1,000,000"),
    ("parquet", lambda: {"id": [1], "photo": [b"\xff"]}, '"photo" holds bytes'),
    ("parquet", lambda: CSV, "cannot be read"),
    ("xlsx", lambda: CSV, "cannot be read"),
    ("xlsx", lambda: build_zip("a"), "not a valid workbook"),
    ("xlsx", lambda: build_zip("a" * 40_000_000), "decompresses to more than"),
    ("xlsx", lambda: build_workbook(a=ROWS, b=ROWS), "the sheets a, b all have the table's columns"),
    ("xlsx", lambda: build_zip("http://purl.oclc.org/ooxml/x", "_rels/.rels"), "Strict Open XML"),
    ("xlsx", lambda: b"\xd0\xcf\x11\xe0" + bytes(99), "old or an encrypted Excel workbook"),
    ("csv", lambda: CSV.replace("地图", "").encode("utf-16-le"), "`encoding: utf-16-le`"),
    ("csv", lambda: "id\na\nb\0c\n", "contains a NUL"),
    ("csv", lambda: b"id\n" + b"a\n" * 9000 + b"\xff\n", "is not utf-8 text (line 9002)"),
    ("csv", lambda: gzip.compress(CSV.encode()), "is compressed"),
    ("csv", lambda: "id,name\na,b\nname,id\nc,d\n", "columns in another order"),
    ("csv.xz", lambda: lzma.compress(CSV.encode())[:-30], "cannot be read"),
    ("txt", lambda: '% by hand\n*Vertices 2\n1 "a"\n2 "b"\n*Edges\n1 2\n', "a Pajek file"),
    ("txt", lambda: "%%MatrixMarket matrix coordinate\n2 2 1\n1 2\n", "a Matrix Market file"),
    ("graphml", lambda: '<?xml version="1.0"?>\n<gexf></gexf>', "a GEXF file"),
    ("graphml", lambda: "<graphml><graph>", "cannot be read"),
    ("graphml", lambda: f'<!DOCTYPE g [<!ENTITY e0 "x">{XML_ENTITIES}]><g>&e9;</g>', "cannot be read"),
]


@pytest.mark.parametrize(("extension", "content", "cause"), INVALID_FILES)
def test_an_invalid_file_is_rejected_with_its_path_and_the_cause(tmp_path, extension, content, cause):
    message = capture_ingest_error(tmp_path, {f"source/profiles.{extension}": content()})

    assert message.startswith(f"{tmp_path}/source/profiles.{extension}: ")
    assert cause in message


@pytest.mark.parametrize("variant", ["csv", "gzip", "json lines", "indented json", "parquet", "xlsx", "graphml"])
def test_a_corrupt_file_is_read_or_rejected_without_crashing(tmp_path, variant):
    files = {f"source/{name}": content for name, content in PROFILES[variant].items()}
    job, path = create_job(tmp_path, files), tmp_path / next(iter(files))
    original, rng, rejected_count = path.read_bytes(), random.Random(0), 0

    for _ in range(40):
        offset, random_bytes = (
            rng.randrange(len(original)),
            bytes(rng.choices(b'",\n[]{}<>:\x00\xff1', k=rng.randrange(3))),
        )
        path.write_bytes(
            original[:offset] + random_bytes + original[offset + rng.choice([len(random_bytes), 5, len(original)]) :]
        )
        try:
            ingest_job(job)
        except Refusal as error:
            rejected_count += str(path) in str(error)

    assert rejected_count


def test_errors_in_several_files_are_reported_together(tmp_path):
    files = {"a.csv": "uid\n1\n", "b.csv": b"\xff", "pairs.csv": "x,y\na,b\n", "edges.csv": ""}

    message = capture_ingest_error(
        tmp_path, files, "source: {profiles: a.csv, relations: edge.csv}\ntarget: b.csv\nanchors: pairs.csv"
    )

    assert [line.split(":")[0].rsplit("/")[-1] for line in message.splitlines()] == [
        "a.csv",
        "edge.csv",
        "b.csv",
        "pairs.csv",
    ]
    assert 'Did you mean "edges.csv"?' in message


@pytest.mark.parametrize(
    ("column", "name"), [("Full Name", "full_name"), ("a.b_c", "a.b_c"), ("所在地", "所在地"), ("a`b'\x1b", "a`b'")]
)
def test_column_names_are_normalized_to_attribute_names(tmp_path, column, name):
    assert ingest_files(tmp_path, {"source/profiles.csv": f"id,{column}\na,x\n"}).users == {"a": {name: "x"}}


@pytest.mark.parametrize(
    ("name", "text"), [("jsonl", '{"id": "a"}\n{"id": "b"}\n{"id": "地'), ("csv", "id\na\nb\nc地")]
)
def test_a_last_line_truncated_within_a_character_is_quarantined(tmp_path, name, text):
    result = ingest_files(tmp_path, {f"source/profiles.{name}": text.encode()[:-1]})

    assert (list(result.users), [reason for reason, _ in result.set_aside]) == (["a", "b"], ["malformed"])


def test_backslash_escaped_quotes_require_the_escape_setting(tmp_path):
    files = {"source/profiles.csv": 'id,bio\na,"say \\"hi\\", \\\\ \n\\"bye\\""\nb,C:\\x\n'}

    assert "`escape: \\`" in capture_ingest_error(tmp_path, files)
    result = ingest_files(tmp_path, files, overrides=["source.profiles.escape=\\"])
    assert result.users == {"a": {"bio": 'say "hi", \\ \n"bye"'}, "b": {"bio": "C:\\x"}}


def test_an_object_keyed_by_id_requires_the_records_setting(tmp_path):
    files = {"u.json": {user: {"name": user * 2} for user in "abc"}, "f.json": {"a": ["b", "c"]}}
    profiles = "profiles: {path: u.json, records: '*', id: $key}"

    assert "`records: '*'`" in capture_ingest_error(tmp_path, files, "source: {profiles: {path: u.json, id: a.name}}")
    result = ingest_files(
        tmp_path, files, f"source: {{{profiles}, relations: {{path: f.json, records: '*', src: $key, dst: $value}}}}"
    )
    assert (result.users["c"], result.relations) == ({"name": "cc"}, [("a", "b"), ("a", "c")])


def test_partition_directories_below_the_path_become_columns(tmp_path):
    files = {
        "run=1/u/city=S%C3%A3o Paulo/seen=2024-01-01/part-0.parquet": {"id": ["a"]},
        "run=1/u/city=__HIVE_DEFAULT_PARTITION__/seen=2024-01-02/part-0.jsonl": [{"id": "b"}],
    }

    result = ingest_files(tmp_path, files, "source: {profiles: {path: run=1/u, time: seen}}")

    assert result.users == {"a": {"city": "São Paulo"}, "b": {}}
    assert [row["time"] for row in result.entities[:2]] == [1_704_067_200, 1_704_153_600]


def test_parquet_decimals_int96_timestamps_and_range_indexes_are_read(tmp_path):
    write_files(tmp_path, {"source/profiles/_SUCCESS": ""})
    warehouse_columns = {"id": pa.array([Decimal(10)], pa.decimal128(38, 10)), "until": [datetime(9999, 12, 31)]}
    pq.write_table(
        pa.table(warehouse_columns), tmp_path / "source/profiles/a.parquet", use_deprecated_int96_timestamps=True
    )
    pd.DataFrame({"n": ["x", "y"]}, pd.RangeIndex(3, 7, 2, name="id")).to_parquet(tmp_path / "source/profiles/b.pq")

    result = ingest_files(tmp_path, {})

    assert result.users == {"10": {"until": "9999-12-31 00:00:00.000000"}, "3": {"n": "x"}, "5": {"n": "y"}}


def test_workbook_escapes_are_decoded_and_skipped_content_is_reported(tmp_path):
    workbook = build_workbook(users=[["id", "bio", "name"], ["a", "x_x000D_\ny", "=A2"]], notes=[["About"]])

    result = ingest_files(tmp_path, {"source/profiles.xlsx": workbook})

    assert result.users == {"a": {"bio": "x\ny"}}
    assert [warning.split(": ")[2][:14] for warning in result.warnings] == ["1 formulas wit", "1 other sheets"]


@pytest.mark.parametrize(("field", "table"), [("id", "g.graphml"), ("name", "{path: g.graphml, id: name}")])
def test_graphml_generated_node_ids_are_replaced_by_the_original_ids(tmp_path, field, table):
    graph = nx.Graph([("n0", "n1")])
    nx.set_node_attributes(graph, {"n0": "ann", "n1": "bo"}, field)

    result = ingest_files(
        tmp_path, {"g.graphml": "\n".join(nx.generate_graphml(graph))}, f"source: {{profiles: {table}}}"
    )

    assert (list(result.users), result.relations) == (["ann", "bo"], [("ann", "bo")])


def test_unused_fields_and_files_are_reported(tmp_path):
    files = {
        "u/a.jsonl": [{"id": "a", "name": "Ann", "pals": ["b"], "meta": {"x": 1}, "age": 3, "old": 1}],
        "u/ann.jpg": "",
        "e.txt": "a b 0.5\n",
    }
    profiles = "{path: u, attributes: [name], ignore: old}"

    result = ingest_files(
        tmp_path, files, f"source: {{profiles: {profiles}, relations: [{{src: id, dst: pals}}, e.txt]}}"
    )

    assert set(result.warnings) == {
        "source.profiles: 1 files of no known type were skipped: .jpg.",
        "source.relations: 1 files of no known type were skipped: .jpg.",
        "source.relations: not read, in 1 of its files: the cells after the first 2 of each line.",
        "source.profiles: 2 fields are not used: age, meta.",
    }


@pytest.mark.parametrize(("name", "cause"), [("b.csv.zip", "is an archive"), ("part-00001", "type is not known")])
def test_an_unreadable_shard_is_an_error(tmp_path, name, cause):
    assert cause in capture_ingest_error(tmp_path, {"source/profiles/a.csv": CSV, f"source/profiles/{name}": ""})


@pytest.mark.parametrize("delimiter", " \t,")
@pytest.mark.parametrize(
    ("lines", "cause", "setting", "relations"),
    [
        ("1 2 3 4\n2 3\n3 4 5\n", "adjacency list", "adjacency=true", "12 13 14 23 34 35"),
        ("a b c\nb c d\nc d a\n", "adjacency list", "adjacency=true", "ab ac bc bd ca cd"),
        ("1 2\n2 3 7\n3 4\n", "adjacency list", "adjacency=false", "12 23 34"),
        ("1 likes 2\n2 knows 3\n4 likes 5\n", "triples", "dst=3", "12 23 45"),
    ],
)
def test_an_edge_list_with_extra_ids_requires_the_adjacency_or_dst_setting(
    tmp_path, delimiter, lines, cause, setting, relations
):
    files = {"source/relations.txt": lines.replace(" ", delimiter)}

    assert cause in capture_ingest_error(tmp_path, files)
    result = ingest_files(tmp_path, files, overrides=[f"source.relations.{setting}"])
    assert result.relations == [tuple(pair) for pair in relations.split()]


@pytest.mark.parametrize(
    "text", ["0 1 1\n1 0 0\n1 0 0\n", "0 2.5 3\n2.5 0 7\n3 7 0\n", ",0,1,2\n0,0,1,1\n1,1,0,0\n2,1,0,0\n"]
)
def test_an_adjacency_matrix_is_rejected(tmp_path, text):
    assert "adjacency matrix" in capture_ingest_error(tmp_path, {"source/relations.txt": text})


@pytest.mark.parametrize("suffix", [" 1", " 3 1700000000", " -1", "\tfriend"])
def test_weights_times_and_labels_may_follow_a_pair(tmp_path, suffix):
    pairs = [(str(user), str(user + 1)) for user in range(10, 40)]
    lines = "".join(f"{src}{suffix[0]}{dst}{suffix}\n" for src, dst in pairs)

    assert ingest_files(tmp_path, {"source/relations.txt": lines}).relations == pairs


def test_a_csv_without_a_header_requires_header_false(tmp_path):
    files = {"source/relations.csv": "a,b\nb,c\n"}

    assert "`header: false`" in capture_ingest_error(tmp_path, files)
    assert ingest_files(tmp_path, files, overrides=["source.relations.header=false"]).relations == [
        ("a", "b"),
        ("b", "c"),
    ]


@pytest.mark.parametrize(
    "text", ["1\tP31\t5\n2\tP17\t6\n", "1 100 2\n2 100 3\n3 101 4\n", "ann likes bo\nbo hates cy\n"]
)
def test_subject_predicate_object_triples_are_rejected_unless_dst_is_set(tmp_path, text):
    files = {"source/relations.txt": text}

    assert "looks like triples" in capture_ingest_error(tmp_path, files)
    result = ingest_files(tmp_path, files, overrides=["source.relations.dst=3"])
    assert result.relations == [(line.split()[0], line.split()[2]) for line in text.splitlines()]


@pytest.mark.parametrize("name", ["relations.json", "relations.jsonl"])
def test_json_arrays_are_validated_as_an_edge_list(tmp_path, name):
    files = {f"source/{name}": [[1, 2, 3], [2, 3]]}

    assert "as an adjacency list has" in capture_ingest_error(tmp_path, files)
    result = ingest_files(tmp_path, files, overrides=["source.relations.adjacency=true"])
    assert result.relations == [("1", "2"), ("1", "3"), ("2", "3")]


def test_a_json_object_of_lists_is_rejected_as_relations_unless_records_is_set(tmp_path):
    keyed, columns = {"1": [2, 3], "2": [3]}, {"src": [1, 2], "dst": [2, 3]}
    job = "source: {relations: {path: source/relations.json, records: '*', src: $key, dst: $value}}"

    for content in columns, keyed:
        assert "keys look like ids or columns" in capture_ingest_error(tmp_path, {"source/relations.json": content})
    assert ingest_files(tmp_path, {}, job).relations == [("1", "2"), ("1", "3"), ("2", "3")]


def test_numeric_ids_in_the_first_row_are_not_read_as_positional_column_names(tmp_path):
    result = ingest_files(tmp_path, {"source/relations.csv": "2,1,0.5\n3,4,0.1\n"})

    assert result.relations == [("2", "1"), ("3", "4")]
    assert "set `header: false`" in capture_ingest_error(tmp_path, {"anchors.csv": "1,t1\n2,t2\n"})


def test_an_adjacency_matrix_in_a_workbook_is_rejected(tmp_path):
    matrix = build_workbook(a=[[None, 0, 1, 2], [0, 0, 1, 0], [1, 1, 0, 1], [2, 0, 1, 0]])

    assert "adjacency matrix" in capture_ingest_error(tmp_path, {"source/relations.xlsx": matrix})


@pytest.mark.parametrize(
    "files",
    [
        {"source/profiles.csv": ",id,,name\n0,a,Oslo,Ann\n"},
        {"source/profiles.csv": "id,name,\na,Ann,Oslo\n"},
        {"source/profiles.xlsx": build_workbook(a=[["id", "name"], ["a", "Ann", None, "Oslo"]])},
    ],
)
def test_cells_in_unnamed_columns_are_reported(tmp_path, files):
    result = ingest_files(tmp_path, files)

    assert result.users == {"a": {"name": "Ann"}}
    assert result.warnings == ["source.profiles: not read, in 1 of its files: cells in columns that have no name."]


def test_a_short_row_is_malformed_unless_the_table_is_ragged(tmp_path):
    files = {"source/profiles.csv": "id,name,town\na,Ann,Oslo\nb,Bo\n"}

    assert ingest_files(tmp_path, files).set_aside == [("malformed", "profiles.csv:3")]
    assert ingest_files(tmp_path, files, overrides=["source.profiles.ragged=true"]).users["b"] == {"name": "Bo"}


def test_unread_files_in_a_job_directory_are_reported(tmp_path):
    unread = ["known.csv", "source/friends.csv", "source/lists/a.txt"]
    exempt = ["truth.csv", "matches.csv", "notes.md", "runs/a/matches.csv", "source/README.md", "source/.DS_Store"]

    result = ingest_files(tmp_path, {"source/profiles.csv": "id\na\n"} | dict.fromkeys(unread + exempt, ""))

    names = "known.csv, source/friends.csv, source/lists"
    assert result.warnings == [f"3 files or folders in the job's folder are not read: {names}."]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("relations.txt", "version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 9\n", "a Git LFS pointer"),
        ("relations.csv", b"PAR1\x15\x00", "End its name in .parquet"),
        ("relations.json", {"nodes": [{"id": 1}], "links": [{"source": 1}]}, "Columns found: 'links', 'nodes'. Set"),
    ],
)
def test_the_error_message_describes_the_file_content(tmp_path, name, content, cause):
    assert cause in capture_ingest_error(tmp_path, {f"source/{name}": content})
