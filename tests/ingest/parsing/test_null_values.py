"""Tests the detection of null sentinels, and their handling during ingest."""

import pyarrow as pa

from jarua.ingest.parsing.null_values import is_null_sentinel
from tests.crawls import ingest_files


def test_null_sentinels_are_detected_in_any_case_and_in_brackets():
    cells = ["[deleted]", "N/A", "n/a", "NA", "nan", "NaN", "<NA>", "NaT", "NULL", "None", "(Unknown)", "[Nil]"]
    cells += ["undefined", "-", "—", "?", "???", "#N/A", r"\N", "Deleted User", "[object Object]", "00000"]
    cells += ["(000) 000-0000", "000.000.0000", "0000-00-00 00:00:00", "k.A.", "GELÖSCHT", "Неизвестно", "【未知】"]

    assert pa.array(cells).filter(is_null_sentinel(pa.array(cells))).to_pylist() == cells


def test_names_and_numbers_are_not_null_sentinels():
    cells = pa.array(["Nan", "Na", "Nil", "Nat", "Nana", "0", "00", "0.0000000", "-1", "00:00", "000001", "未知子"])
    phrases = pa.array(["Unknown Pleasures", "none of your business", "Nan Li", None])

    assert cells.filter(is_null_sentinel(cells)).to_pylist() == []
    assert is_null_sentinel(phrases).to_pylist() == [False] * 4


def test_null_sentinels_become_missing_and_are_counted_except_in_ids(tmp_path):
    files = {
        "source/profiles.csv": "id,name,phone\nnull,[deleted],0000000\nNA,Nan,0\nc,nan,555\n",
        "source/nodes.csv": "id,type,text\nn/a,unknown,N/A\n",
        "source/posts.csv": "author,id,text,place\nc,1,[removed],unknown\n",
    }

    result = ingest_files(tmp_path, files)

    assert result.users == {"null": {}, "NA": {"name": "Nan", "phone": "0"}, "c": {"phone": "555"}}
    assert result.nodes == {"n/a": ("unknown", None)}
    assert result.warnings == [
        "source.nodes: placeholders like N/A count as missing: text (1). `replace` keeps a real one.",
        "source.posts: placeholders like N/A count as missing: place (1), text (1). `replace` keeps a real one.",
        "source.profiles: placeholders like N/A count as missing: name (2), phone (1). `replace` keeps a real one.",
    ]
