"""In CSV and TSV that priorly writes, text stays text when a spreadsheet opens it."""

import csv

import polars as pl
import pytest

from priorly.cli import main
from priorly.io.writers import write_table

LIVE = ["=2+3", "+A1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", "=\n1", "-1-1"]
INERT = ["-5", "+1.5", "-1,5", "-2e-3", "-5%", "-", "+", "=", "a=b", "'=1"]


def written(path, separator=","):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file, delimiter=separator))


@pytest.mark.parametrize(("name", "separator"), [("t.csv", ","), ("t.tsv", "\t")])
@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(LIVE + INERT)])
def test_formulas_become_text(tmp_path, name, separator, dtype):
    cells = pl.Series(LIVE + INERT, dtype=dtype)
    frame = pl.DataFrame({"=a": cells, "'=a": -1.5, "=own": cells})
    write_table([frame[:3], frame[3:]], tmp_path / name, verbatim=["=own"])
    assert written(tmp_path / name, separator) == [
        ["'=a", "'=a", "=own"],
        *(["'" + cell, "-1.5", cell] for cell in LIVE),
        *([cell, "-1.5", cell] for cell in INERT),
    ]


def test_classes_reasons_and_drawn_rows(save, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("@x,y\n" + "=p,=2+3\n-q,b\n" * 9)
    assert not main(["fit", "table.csv", "--target", "y", "--model", "naive", "-o", "m.priorly"])
    assert not main(["predict", "m.priorly", "table.csv", "--reasons", "1", "-o", "out.csv"])
    header, first, *_ = written(tmp_path / "out.csv")
    assert header[0] == "@x" and first[:3] == ["=p", "=2+3", "'=2+3"]
    assert first[header.index("reason_1")].startswith("'@x")
    assert not main(["simulate", "m.priorly", "-o", "drawn.csv"])
    drawn = {cell for row in written(tmp_path / "drawn.csv") for cell in row}
    assert drawn == {"'@x", "y", "'=p", "'-q", "'=2+3", "b"}


def test_the_text_of_a_mail(save, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for n in range(4):
        save("Subject: =2+3 now\n\nWin a prize", f"mail/spam/{n}.eml")
        save("Subject: Lunch\n\nAt noon today", f"mail/ham/{n}.eml")
    assert not main(["fit", "mail", "--model", "naive", "-o", "m.priorly"])
    assert not main(["predict", "m.priorly", "mail/spam", "-o", "out.csv"])
    assert written(tmp_path / "out.csv")[1][1] == "'=2+3 now\nWin a prize"
