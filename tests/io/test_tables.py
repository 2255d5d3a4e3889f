import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from coloc_dist.errors import ColocError
from coloc_dist.io import read_table

COLUMNS = {"path": ["file name"], "label": ["class"]}
ROWS = [{"path": "a, b.jpg", "label": "007"}, {"path": "é.jpg", "label": "NA"}]


def read(tmp_path, content, optional=None):
    path = tmp_path / "table.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(path, COLUMNS, optional, plain_spaces=["label"])


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ('path,label\n"a, b.jpg",007\né.jpg,NA', [2, 3]),
        ("\ufeffPath;LABEL\r\na, b.jpg;007\r\né.jpg;NA\r\n", [2, 3]),
        ("class\tnote\tFile_Name\r007\t\ta, b.jpg\rNA\tx\té.jpg\r", [2, 3]),
        ("sep=;\nMy photos;;\n\npath;label;\n;;\na, b.jpg;007;;\n\né.jpg;NA\n;;\n", [6, 8]),
        (' path , "label"\n "a, b.jpg", 007 \npath,label\né.jpg\xa0,NA\n', [2, 4]),
        ('note,path,label\n"two\nlines","a, b.jpg",007\n,é.jpg,NA\n', [2, 4]),
    ],
)
def test_a_table_as_spreadsheets_save_it(tmp_path, text, lines):
    table = read(tmp_path, text)
    assert table.drop_columns("line").to_pylist() == ROWS
    assert table["line"].to_pylist() == lines


def test_unseen_spaces_are_plain_in_a_label_and_kept_in_a_path(tmp_path):
    table = read(tmp_path, 'path,label\na\xa0b,red\xa0fox\nc,"red\r\nfox"\n')
    assert table["label"].to_pylist() == ["red fox", "red fox"]
    assert table["path"].to_pylist() == ["a\xa0b", "c"]


def test_optional_columns_and_empty_tables(tmp_path):
    optional = {"frame": [], "score": []}
    table = read(tmp_path, "path,label,frame\na,b\n", optional)
    assert table.to_pylist() == [{"path": "a", "label": "b", "frame": "", "line": 2}]
    assert read(tmp_path, "path,label\n").shape == (0, 3)


def test_parquet_becomes_text(tmp_path):
    columns = {"Class": [7, None, None], "path": pa.array(["a ", None, "b"]).dictionary_encode()}
    pq.write_table(pa.table(columns), tmp_path / "table.parquet")
    assert read_table(tmp_path / "table.parquet", COLUMNS).to_pylist() == [
        {"path": "a", "label": "7", "line": 1},
        {"path": "b", "label": "", "line": 3},
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no column is named path or label"),
        ("path,kind\na,b\n", "no column is named label"),
        ("path,label,Label\na,b,c\n", "two columns are named 'label'"),
        ("path,label\na, b.jpg,cat\n", "line 2 has 3 cells"),
        ('path,label\na,b\n"c,d\ne,f\n', "line 3 cannot be read"),
        ("path,label\né,b\n".encode("cp1252"), "Save it as CSV UTF-8"),
        ("path,label\n".encode("utf-16"), "Save it as CSV UTF-8"),
        (b"PAR1 and no more", "as Parquet"),
    ],
)
def test_a_bad_table_gets_its_cause(tmp_path, content, message):
    with pytest.raises(ColocError, match=f"table.csv.*{message}"):
        read(tmp_path, content)
