"""Whatever a standard writer wrote reads back the same, at any size and wherever it is cut."""

import bz2
import csv
import gzip
import io
import random
import sys
from functools import partial

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest

from priorly.io import base, csv_reader, text_file
from priorly.io.source import open_source
from priorly.utils.errors import InputError
from priorly.values.read_options import ReadOptions

NAMES = ["n", "note", "kind", "remark"]
ODDITIES = ['"', '"', "\\", "\\", ",", ";", "\t", "|", "\n", "\r\n", " ", "'", "# ", "é", "```"]
# Under these, a writer's file may equally be that of other cells, so each table has one cell that
# shows how the writer escapes.
TELLING = "12\" pipe, \\ or \\\\ it's"


def by_csv(rows, path, **settings):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **settings).writerows([NAMES, *rows])


def by_pandas(rows, path, **settings):
    pd.DataFrame(rows, columns=NAMES).to_csv(path, index=False, **settings)


def frame(rows):
    return pl.DataFrame(rows, NAMES, orient="row")


def by_polars(rows, path, **settings):
    frame(rows).write_csv(path, **settings)


def by_arrow(rows, path):
    pyarrow.csv.write_csv(pa.table(frame(rows).to_dict(as_series=False)), path)


def by_duckdb(rows, path, **settings):
    duckdb.from_arrow(frame(rows).to_arrow()).write_csv(str(path), header=True, **settings)


def by_r(rows, path, separator=","):
    """Write as write.table does by default, which escapes quotes but not backslashes."""
    lines = (
        separator.join(
            '"' + cell.replace('"', '\\"') + '"' if isinstance(cell, str) else str(cell)
            for cell in row
        )
        for row in [NAMES, *rows]
    )
    path.write_bytes("\n".join(lines).encode() + b"\n")


BACKSLASH = {"doublequote": False, "escapechar": "\\"}
WRITERS = {
    **{name: partial(by_csv, dialect=name) for name in ("excel", "excel-tab", "unix")},
    "csv nonnumeric": partial(by_csv, quoting=csv.QUOTE_NONNUMERIC, delimiter=";"),
    "csv single quotes": partial(by_csv, quotechar="'"),
    "csv all in single quotes": partial(by_csv, quotechar="'", quoting=csv.QUOTE_ALL),
    "csv backslash": partial(by_csv, **BACKSLASH),
    "csv backslash, all": partial(by_csv, quoting=csv.QUOTE_ALL, **BACKSLASH),
    "csv backslash, bars": partial(by_csv, delimiter="|", lineterminator="\n", **BACKSLASH),
    "csv no quotes": partial(by_csv, quoting=csv.QUOTE_NONE, escapechar="\\"),
    "csv no quotes, tabs": partial(by_csv, quoting=csv.QUOTE_NONE, escapechar="\\", delimiter="\t"),
    "pandas": by_pandas,
    "pandas backslash": partial(by_pandas, quoting=csv.QUOTE_NONNUMERIC, **BACKSLASH),
    "polars": by_polars,
    "polars always": partial(by_polars, quote_style="always", line_terminator="\r\n"),
    "pyarrow": by_arrow,
    "duckdb": by_duckdb,
    "duckdb backslash": partial(by_duckdb, escapechar="\\"),
    "R": by_r,
    "R spaces": partial(by_r, separator=" "),
}


def table(pick, n_rows):
    """Return rows that have odd cells everywhere, or only in one or two places."""
    share = pick.choice([0.5, 0.02, 0])

    def cell():
        odd = pick.choices(ODDITIES, k=pick.randint(1, 4)) if pick.random() < share else []
        return "".join(pick.choice("vw") + mark for mark in odd) + pick.choice("xyz")

    rows = [[n, cell(), pick.choice("ab"), cell()] for n in range(n_rows)]
    pick.choice(rows)[pick.choice([1, 3])] = TELLING
    return rows


def cells(source):
    return [list(row) for batch in source.batches([], raw=True) for row in batch.raw.rows()]


def every_reading(path, monkeypatch, options=ReadOptions()):  # noqa: B008
    """Yield a file's cells as a small file, a large one, a cluster's pieces, and without Polars."""
    yield cells(open_source(path, options))
    with monkeypatch.context() as patch:
        patch.setattr(base, "BATCH_ROWS", 25)
        patch.setattr(text_file, "HEAD_BYTES", 800)
        patch.setattr(csv_reader, "BATCH_BYTES", 8000)
        patch.setattr(csv_reader, "_PROBES", 2)
        patch.setattr(csv_reader, "_PROBE_BYTES", 200)
        yield cells(open_source(path, options))
        yield [row for piece in open_source(path, options).partitions() for row in cells(piece)]
    with monkeypatch.context() as patch:
        patch.setattr(csv_reader.CsvReader, "_parse_plain", lambda *_: None)
        yield cells(open_source(path, options))


@pytest.mark.parametrize("writer", WRITERS)
def test_what_a_writer_wrote_reads_back(tmp_path, monkeypatch, writer):
    for seed in range(3):
        pick = random.Random(f"{writer} {seed}")
        rows = table(pick, pick.choice([8, 150, 230]))
        WRITERS[writer](rows, path := tmp_path / "table.csv")
        for found in every_reading(path, monkeypatch):
            assert found == [[str(n), *rest] for n, *rest in rows], seed


@pytest.mark.parametrize("seed", range(40))
def test_a_messy_file_reads_alike_at_any_size(save, monkeypatch, seed):
    pick = random.Random(seed)
    lines = [f"{n},w{n},{'ab'[n % 2]},z\n" for n in range(160)]
    messes = [
        *('1,5" nail,a,z\n', '1,"12" pipe",a,z\n', '1,"12\\" pipe",a,z\n', '1, "a, b" ,a,z\n'),
        *('1,"Hi,a,z\n', '1,"two\nlines",a,z\n', '"","","",""\n', " , , , \n", "\n", "\r\n"),
        *("1,w\n", "1,w,a,z,\n", "1,w,a,z\r", "1,w,a,z\r\r\n", "1,w\rw,a,z\n", "x^,w,a,z\n"),
        *('# a 5" comment, or two\n', "# a comment,,,\n", "---,---,---,---\n", "```\n"),
        *("\nPart two\nn,note,kind,remark\n", "Total,,,\n\nN, Note,kind,remark\n", "1,'w',a,z\n"),
    ]
    for _ in range(pick.randint(1, 12)):
        lines.insert(pick.randrange(60, len(lines)), pick.choice(messes))
    end = pick.choice(["", "Total,9,,\n", "\nSource: a survey\n", "\n\n"])
    path = save("n,note,kind,remark\n" + "".join(lines) + end)
    first, *others = every_reading(path, monkeypatch)
    for found in others:
        assert found == first
    assert [row[1] for row in first if row[1] == f"w{row[0]}"] == [f"w{n}" for n in range(160)]


@pytest.mark.parametrize("way", ["file", "gzip", "bzip2 streams", "standard input"])
def test_two_escaped_quotes_lose_no_rows(save, monkeypatch, way):
    notes = ['12" pipe' if n in (200, 7800) else "plain" for n in range(8000)]
    written = ['"12\\" pipe"' if '"' in note else note for note in notes]
    data = "".join(["n,note,y\n", *(f"{n},{w},{n % 2}\n" for n, w in enumerate(written))]).encode()
    packed = {
        "gzip": gzip.compress(data),
        "bzip2 streams": bz2.compress(data[:999]) + bz2.compress(data[999:]),
    }
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    source = open_source("-" if way == "standard input" else save(packed.get(way, data)))
    assert source.read()["note"].to_list() == notes and source.notes == []


def test_a_file_of_several_real_blocks(save):
    notes = ["C:\\dir", *["plain"] * 450_000, 'one,\n12" pipe']
    csv.writer(written := io.StringIO(), **BACKSLASH).writerows([("n", "note"), *enumerate(notes)])
    source = open_source(save(written.getvalue()))
    assert source.read()["note"].to_list() == notes
    assert [note for piece in source.partitions() for note in piece.read()["note"]] == notes


@pytest.mark.parametrize("gap", [1, 100])
def test_stray_quotes_swallow_no_rows(save, monkeypatch, gap):
    notes = ['"Hi' if n == 40 else 'bye"' if n == 40 + gap else "w" for n in range(160)]
    rows = [[str(n), note, "a"] for n, note in enumerate(notes)]
    path = save("n,note,kind\n" + "".join(",".join(row) + "\n" for row in rows))
    with pytest.raises(InputError, match=f"line 42 .* joins {gap + 1} lines .*--quote none"):
        open_source(path).read()
    for found in every_reading(path, monkeypatch, ReadOptions(quote="none")):
        assert found == rows
    for found in every_reading(path, monkeypatch, ReadOptions(quote='"')):
        assert len(found) == len(rows) - gap


@pytest.mark.parametrize("separator", ",\t")
def test_a_cell_that_looks_like_rows_is_one_where_quotes_are_a_writers(save, separator):
    rows = [["a", 'say "x"'], ["b", f"one\ntwo{separator}three"], ["a", "w"], ["b", "w"]]
    csv.writer(written := io.StringIO(), delimiter=separator).writerows([("y", "text"), *rows])
    assert cells(open_source(save(written.getvalue()))) == rows


@pytest.mark.parametrize(
    "rows",
    [
        [["text", "y"], ["```python", "a"], ["# 1 fan", None], ["w", "a"], ["v", "a"]],
        [["0", "1", "2"], ["7", "8", "5"], ["0", "1", "2"], ["1", "0", "2"]],
        [["firm", "sales"], ["Shell", "380"], ["BP", "240"], ["Eni", "130"], ["Total", "260"]],
        [["word"], ["one"], ["Word"], ["two"]],
        [["lead", "zinc"], ["<LOD", "<LOD"], ["1", "2"], ["3", "4"], ["<LOD", "5"]],
        [["text", "y"], ["x^2 is w", "a"], ["v", "a"]],
        [["text", "n"], ["one\rtwo", "1"], ["v", "2"], ["w", "3"]],
    ],
    ids=lambda rows: rows[1][0],
)
def test_data_that_resembles_something_else_is_kept(save, monkeypatch, rows):
    path = save("".join(",".join(cell or "" for cell in row) + "\n" for row in rows))
    for found in every_reading(path, monkeypatch, ReadOptions(header=True)):
        assert found == rows[1:]


def test_late_values_in_a_column_without_a_name_are_told_of(save):
    source = open_source(save("a,b,\n" + "1,x,\n" * 300 + "2,y,see me\n"))
    assert source.read().shape == (301, 2) and "'see me'" in source.notes[0]
