import csv
import io
import random
import sys
from datetime import date

import polars as pl
import pytest

from priorly.io.source import open_source, read_table
from priorly.io.writers import write_table
from priorly.utils.errors import DataWarning, InputError

pytestmark = pytest.mark.usefixtures("small_batches")
N = 3000


def lines(change=None):
    rows = [f"{n},{n}.5,{'ab'[n % 2]}\n" for n in range(N)]
    for n, line in (change or {}).items():
        rows[n] = line
    return "n,x,k\n" + "".join(rows)


@pytest.mark.parametrize("ending", ["csv", "csv.gz", "jsonl", "parquet", "arrow"])
def test_batches_add_up_and_types_come_from_all_over(tmp_path, ending):
    table = pl.DataFrame(
        {
            "n": range(N),
            "code": [str(n) if n < N // 2 else f"A{n}" for n in range(N)],
            "late": [None] * 1700 + [2.5] + [None] * (N - 1701),
        }
    )
    write_table([table], path := tmp_path / f"t.{ending}")
    assert read_table(path).equals(table)
    source = open_source(path)
    for _ in range(2):
        batches = list(source.batches())
        assert len(batches) > 3 and batches[-1].progress == 1
        assert all(batch.first_row == batch.table["n"][0] for batch in batches)
    assert source.read().equals(table) and source.formats["late"].type == "number"
    assert source.notes == []


def test_standard_input_can_be_read_twice(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(lines().encode("utf-16"))))
    source = open_source("-")
    assert source.read().height == source.read().height == N


def test_one_unreadable_number_far_down(save):
    source = open_source(save(lines({2700: "2700,oops,a\n"})))
    assert source.read()["x"].is_null().arg_true().to_list() == [2700]
    source.read()
    assert source.notes == ["Column 'x' holds numbers, so 'oops' in row 2,701 was read as blank."]


def test_mess_far_down(save):
    mess = {1200: "\nPart two\nn,x,k\n1200,1200.5,a\n", 2000: '2000,2000.5,5" nail\n'}
    source = open_source(
        save((lines(mess | {2500: "2500,2500.5,é\n", 2900: "2900,7\n"})).encode("cp1252"))
    )
    table = source.read()
    assert table["n"].to_list() == list(range(N))
    assert table["k"].gather([2000, 2500, 2900]).to_list() == ['5" nail', "é", None]
    assert all(any(said in note for note in source.notes) for said in ("Part two", "too few"))
    with pytest.raises(InputError, match="Line 2,802 "):
        read_table(save(lines({2800: "2800,1,5,a\n"})))


@pytest.mark.parametrize("usual", ["01/02/2024", "2024-02-01"])
def test_one_cell_far_down_settles_the_dates(save, usual):
    days = [usual] * 1700 + ["01/02/2024"] * 3 + [usual] * 700 + ["13/02/2024"] + [usual] * 300
    table = read_table(save("day,k\n" + "".join(f"{day},a\n" for day in days)))
    assert set(table["day"]) == {date(2024, 2, 1), date(2024, 2, 13)}


def test_stray_quotes_in_tab_separated_text_swallow_no_rows(save):
    texts = ['"Hi' if n == 1500 else 'bye"' if n == 1503 else f"text {n}" for n in range(N)]
    with pytest.warns(DataWarning, match="read as rows"):
        table = read_table(save("k\tt\n" + "".join(f"a\t{text}\n" for text in texts)))
    assert table["t"].to_list() == texts


@pytest.mark.parametrize("seed", range(8))
def test_any_cells_survive_being_cut_into_blocks(save, seed):
    pick = random.Random(seed)
    pieces = ["a", "é", ",", ";", '"', "\n", "\r\n", " ", "'", "#"]
    rows = [
        (
            str(n),
            "".join(["w", *pick.choices(pieces, k=pick.randrange(8))]),
            pick.choice(["x", None]),
        )
        for n in range(N)
    ]
    writer = csv.writer(text := io.StringIO(), delimiter=",;"[seed % 2])
    writer.writerows([("n", "text", "k"), *rows])
    source = open_source(save(text.getvalue()))
    assert pl.concat(batch.raw for batch in source.batches(raw=True)).rows() == rows


def test_lines_inside_cells_are_not_sampled_as_rows(save):
    text = '"Dear all,\n' + "one, two\n" * 8 + 'Bye"'
    source = open_source(save("y,text\n" + "".join(f"{n}.5,{text}\n" for n in range(N))))
    assert source.formats["y"].type == "number" and source.read().height == N
