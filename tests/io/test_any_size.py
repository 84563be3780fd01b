"""Encodings, long codes, JSON's types and escapes give the same cells in small and large files."""

import csv
import io
import json
import random

import pandas as pd
import pytest

from priorly import read_table
from priorly.io import csv_reader
from priorly.io.csv_blocks import RowBlock, plain_rows
from priorly.io.csv_dialect import ESCAPES, Dialect
from priorly.io.source import open_source

CODE = "12345678901234567890"


@pytest.fixture(params=["small", "held", "streamed"])
def n_rows(request):
    if request.param == "streamed":
        request.getfixturevalue("small_batches")
    return 10 if request.param == "small" else 9000


def test_one_long_code_is_not_rounded(save, n_rows):
    codes = [str(n) for n in range(n_rows)]
    codes[n_rows // 2 + 1] = CODE
    table = read_table(save("code,size\n" + "".join(f"{code},{code}.5\n" for code in codes)))
    assert table["code"].to_list() == codes
    assert table["size"].dtype.is_float()


@pytest.mark.parametrize("end", [b"\n", b"\r"])
def test_a_line_that_is_not_utf8_spoils_no_other(save, n_rows, end):
    lines = [
        b"n,town",
        *["1,Zürich".encode()] * n_rows,
        "2,Genève’s".encode("cp1252"),
        b"3,\x81\x80",
    ]
    source = open_source(save(end.join(lines)))
    assert source.read()["town"].to_list() == ["Zürich"] * n_rows + ["Genève’s", "\x81€"]
    assert len(source.notes) == 1 and "windows-1252" in source.notes[0]


@pytest.mark.parametrize(
    ("usual", "odd", "expected"),
    [
        ("1", CODE, ["1", CODE]),
        ("1", CODE * 3, ["1", CODE * 3]),
        ("1", '2, "a": 3', [1, 2]),
        ('"x"', "1.0", ["x", "1"]),
        ('"x"', "1e-7", ["x", "0.0000001"]),
        ('"x"', '[1, "b"]', ["x", "1, b"]),
        ('"x"', '"[1, 2]"', ["x", "[1, 2]"]),
        ('"x"', '{"b": 1}', ["x", None]),
        ("[1, 2.5]", "[3]", [[1, 2.5], [3]]),
    ],
)
def test_odd_values_in_json_lines(save, n_rows, usual, odd, expected):
    line = '{{"a": {}, "y": "p"}}\n'.format
    table = read_table(save(line(usual) * n_rows + line(odd), "table.jsonl"))
    assert table["a"].to_list() == expected[:1] * n_rows + expected[1:]


@pytest.mark.parametrize(
    "cell", ["'quoted'", "'Twas brillig'", "\\\\srv\\share", "a \\\\ b", json.dumps({"a": "C:\\b"})]
)
def test_marks_in_a_standard_file_are_text(tmp_path, n_rows, cell):
    cells = ["some words"] * n_rows + [cell]
    pd.DataFrame({"text": cells, "y": "p"}).to_csv(path := tmp_path / "table.csv", index=False)
    assert read_table(path)["text"].to_list() == cells


def test_single_quotes_that_a_writer_needed(save, n_rows):
    rows = "Paris,p\n" * n_rows
    assert read_table(save(f"town,y\n{rows}'New York',q\n"))["town"][-1] == "New York"
    assert read_table(save(f"town,y\n{rows}'St''Ives',q\n"))["town"][-1] == "St'Ives"


def test_single_quotes_between_tabs_are_text(save, n_rows):
    path = save("town\ty\n" + "Paris\tp\n" * n_rows + "'a, b'\tq\n")
    assert read_table(path)["town"][-1] == "'a, b'"


def test_escapes_do_not_take_the_slow_way(save, monkeypatch):
    rows = [[str(n), ['12" pipe', "C:\\dir, too"][n % 2]] for n in range(50)]
    writer = csv.writer(written := io.StringIO(), doublequote=False, escapechar="\\")
    writer.writerows([["n", "note"], *rows])
    monkeypatch.delattr(csv_reader.CsvReader, "_split")
    assert read_table(save(written.getvalue()))["note"].to_list() == [row[1] for row in rows]


@pytest.mark.parametrize("escapes", ESCAPES[1:])
def test_polars_and_the_grammar_agree_on_escapes(save, escapes):
    pick, n_plain = random.Random(escapes), 0
    reader = open_source(save("a,b\nx,y\n"))._first
    reader.dialect = Dialect(",", escapes=escapes)
    marks = ["x", "\\\\", '\\"', "\\,", "\\", '""', "\\\n", ",", "\\x", "\1"]

    def cell():
        return pick.choice(['"{}"', '"{}"', "{}"]).format("".join(pick.choices(marks, k=2)))

    for _ in range(400):
        text = f"{cell()},{cell()}\n"
        end, n_found = plain_rows(text.encode(), reader.dialect) or (0, None)
        if end != len(text):
            continue
        if (grid := reader._parse_plain(RowBlock(text.encode(), 0, True, n_found), {})) is not None:
            rows = [row or ["", ""] for row, _ in reader.dialect.split(text)]
            assert list(map(list, grid.fill_null("").rows())) == rows
            n_plain += 1
    assert n_plain > 20
