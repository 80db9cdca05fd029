"""Tests of dangling ids (in relations or posts, but without a profile) that are id variants or parsing errors."""

import pytest

from tests.crawls import capture_ingest_error, ingest_files

PROFILES = {"source/profiles.csv": "id,login\nAnn,ann77\nbo,\n4,\n005,\n006,\n"}
NUMERIC_ID_PROFILES = {"source/profiles.csv": "id\n1\n2\n3\n"}
LONG_ID_PROFILES = {"source/profiles.csv": "id\na\n1234567890123456\n1234567890123567\n"}


def build_relations_file(*rows):
    return {"source/relations.csv": "\n".join(["src,dst", *rows])}


def test_id_variants_by_case_at_sign_or_float_suffix_are_merged_with_a_warning(tmp_path):
    files = (
        PROFILES
        | build_relations_file("ann,4.0", "@bo,4", "bo,Far", "4,far", "Ann,far")
        | {"source/posts.csv": "author,id,text\nANN,1,Hi"}
    )

    result = ingest_files(tmp_path, files)

    assert result.relations == [("4", "far"), ("Ann", "4"), ("Ann", "far"), ("bo", "4"), ("bo", "far")]
    assert result.links == [("Ann", "post:1")]
    assert ["5 ids differ from another user's only in case, a leading @" in text for text in result.warnings] == [True]


@pytest.mark.parametrize("profiles", [{}, {"source/profiles.csv": "id\nxY\nXy\nb\n"}])
@pytest.mark.parametrize(("exact", "last"), [("true", "a"), ("false", "A")])
def test_ambiguous_case_sensitivity_requires_exact_ids(tmp_path, profiles, exact, last):
    files = profiles | build_relations_file("A,b", "A,c", "b,c", "c,a")

    assert "`exact_ids: false`" in capture_ingest_error(tmp_path, files)
    assert ingest_files(tmp_path, files, overrides=[f"source.exact_ids={exact}"]).relations[-1] == ("c", last)


@pytest.mark.parametrize("cell", ["['bo', '4']", "['bo' '4']", '[""bo"", 4]'])
@pytest.mark.parametrize("dst", ["dst", "dst[]"])
def test_list_literal_in_a_cell_is_expanded(tmp_path, cell, dst):
    result = ingest_files(
        tmp_path, PROFILES | build_relations_file(f'Ann,"{cell}"', "bo,[]"), overrides=[f"source.relations.dst={dst}"]
    )

    assert (result.relations, result.set_aside) == ([("Ann", "4"), ("Ann", "bo")], [])


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (build_relations_file("Ann,bo;far"), "lists of ids"),
        (build_relations_file('Ann,"{bo,4}"'), "lists of ids"),
        (build_relations_file("Ann,bo、4"), "lists of ids"),
        (build_relations_file("Ann,[{'id': 'bo'}]", "bo,[4]"), "lists of ids"),
        ({"source/profiles.csv": "id\nA Li\nB Wu\nC Ng\n"} | build_relations_file("A Li,B Wu;C Ng"), "lists of ids"),
        (NUMERIC_ID_PROFILES | build_relations_file("1,2", "member_a,member_b", "2,3"), "look like a header"),
        (NUMERIC_ID_PROFILES | build_relations_file("1,2", "2,nan"), "under `missing`"),
        (build_relations_file("Ann,['bo' ... '4']"), "lists of ids"),
        ({"source/relations.txt": "Ann bo\nfollower followee\n4 bo\n"}, "look like a header"),
        (
            build_relations_file("Ann,bo") | {"source/posts.csv": "author\n[deleted]\n[deleted]\n[deleted]"},
            "under `missing`",
        ),
        (build_relations_file("Ann,follows", "bo,follows", "4,follows"), '"follows" has no profile but is in most'),
        (build_relations_file("ann77,bo", "bo,99"), "are users' handles"),
        (build_relations_file("Ann,5", "bo,6"), "but for leading zeros"),
        (LONG_ID_PROFILES | build_relations_file("a,1234567890123450", "a,1234567890123570"), "rounded to 15 digits"),
    ],
)
def test_likely_parsing_errors_are_rejected_unless_ids_are_exact(tmp_path, files, cause):
    assert cause in capture_ingest_error(tmp_path, PROFILES | files)
    assert ingest_files(tmp_path, PROFILES | files, overrides=["source.exact_ids=true"]).relations


def test_partial_crawl_and_list_owner_without_profile_give_no_warning(tmp_path):
    files = PROFILES | {"far.txt": "Ann\nbo\n4\nNA\n5\nsomeone\n"}

    result = ingest_files(
        tmp_path, files, "source: {profiles: source/profiles.csv, relations: {path: far.txt, src: $owner, dst: 1}}"
    )

    assert (len(result.relations), result.warnings) == (6, [])


@pytest.mark.parametrize(
    ("files", "ids", "cause"),
    [
        (PROFILES, ["ANN", "@bo"], "All 2 fit a user's id once case and a leading @ are ignored"),
        (
            LONG_ID_PROFILES,
            ["1234567890123450", "1234567890123560"],
            "All 2 fit a user's id but for being rounded to 15 digits",
        ),
    ],
)
def test_anchor_error_names_the_id_corruption(tmp_path, files, ids, cause):
    assert cause in capture_ingest_error(
        tmp_path, files | {"anchors.csv": "source_id,target_id\n{},t1\n{},t2".format(*ids)}
    )


@pytest.mark.parametrize(
    "rows", [["user,friend", "friend,cat"], ["AC,DC", "AC/DC,Van Halen", "DC,Led Zeppelin"], ["source,a", "b,target"]]
)
def test_ids_that_resemble_headers_or_lists_are_kept(tmp_path, rows):
    assert ingest_files(tmp_path, build_relations_file(*rows)).relations == sorted(
        tuple(row.split(",")) for row in rows
    )
