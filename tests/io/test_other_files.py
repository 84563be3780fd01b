import json
from datetime import UTC, date, datetime, time
from decimal import Decimal
from email.message import EmailMessage

import polars as pl
import pytest
import xlsxwriter

from priorly.io.source import open_source, read_table
from priorly.io.writers import write_table
from priorly.utils.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::priorly.utils.errors.DataWarning")

TABLE = pl.DataFrame(
    {
        "zip": ["02139", "10001", None],
        "x": [1.25, None, 1e-12],
        "n": [1, 2, None],
        "on": [True, None, False],
        "day": [date(2024, 1, 2), date(2024, 2, 1), None],
        "at": [datetime(2024, 1, 2, 3, 4, 5), None, datetime(2024, 1, 2)],
        "note": ['=1+1, "a"\nb', "NA", "<r>http://a.example</r>"],
    }
)
ENDINGS = ["csv", "tsv", "csv.gz", "jsonl", "jsonl.gz", "json", "parquet", "arrow", "xlsx"]


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for n, row in enumerate(rows):
                sheet.write_row(n, 0, row)
    return path


@pytest.mark.parametrize("ending", ENDINGS)
def test_every_format_gives_back_what_was_written(tmp_path, ending):
    path = tmp_path / f"[out].{ending}"
    write_table([TABLE[:2], TABLE[:0], TABLE[2:]], path, verbatim=["note"])
    back = read_table(path)
    assert back.schema == TABLE.schema and back.equals(TABLE)
    assert [file.name for file in tmp_path.iterdir()] == [path.name]


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_failed_write_leaves_the_old_file(save, ending):
    def frames():
        yield TABLE
        raise KeyboardInterrupt

    path = save("old", f"out.{ending}")
    with pytest.raises(KeyboardInterrupt):
        write_table(frames(), path)
    assert path.read_text() == "old" and len(list(path.parent.iterdir())) == 1


def test_standard_output_and_refused_outputs(tmp_path, capsys):
    write_table([pl.DataFrame({"a": [[1, 2]]})] * 2, None)
    assert capsys.readouterr().out == 'a\n"1, 2"\n"1, 2"\n'
    with pytest.raises(InputError, match="End it in"):
        write_table([TABLE], tmp_path / "out.priorly")
    with pytest.raises(InputError, match="Row 1 of column 'a' does not fit"):
        write_table([pl.DataFrame({"a": ["x" * 40_000]})], tmp_path / "out.xlsx")
    with pytest.raises(InputError, match="The table does not fit"):
        write_table([pl.DataFrame({"a": pl.zeros(1 << 19, eager=True)})] * 2, tmp_path / "out.xlsx")


@pytest.mark.parametrize("ending", ["parquet", "arrow", "xlsx", "json", "jsonl", "csv.gz"])
def test_a_file_cut_short_is_refused(save, tmp_path, ending):
    write_table([TABLE], path := tmp_path / f"t.{ending}")
    with pytest.raises(InputError, match=f"t.{ending}"):
        read_table(save(path.read_bytes()[:-30], path.name))


def test_parquet_types_become_plain_ones(tmp_path):
    pl.DataFrame(
        {
            "price": [Decimal("1.50")],
            "level": pl.Series(["a"], dtype=pl.Categorical),
            "at": pl.Series([datetime(2024, 1, 2, tzinfo=UTC)]).dt.convert_time_zone("Asia/Tokyo"),
            "user": [{"age": 3, "tags": ["x", "y"]}],
            "gap": [float("nan")],
            "cost": ["$1,200.50"],
        }
    ).write_parquet(tmp_path / "t")
    table = read_table(tmp_path / "t")
    assert table.columns[3:5] == ["user.age", "user.tags"]
    assert table.row(0) == (1.5, "a", datetime(2024, 1, 2, tzinfo=UTC), 3, "x, y", None, 1200.5)


@pytest.mark.parametrize(
    "value",
    [
        [{"a": 1, "b": "x"}, {"b": "y", "a": 2}],
        {"count": 2, "results": [{"a": 1, "b": "x"}, {"a": "2", "b": "y"}]},
        {"a": [1, 2], "b": ["x", "y"]},
        {"a": {"0": 1, "1": 2}, "b": {"0": "x", "1": "y"}},
        {"0": {"a": 1, "b": "x"}, "1": {"a": 2, "b": "y"}},
        {"columns": ["a", "b"], "index": [0, 1], "data": [[1, "x"], [2, "y"]]},
        [["a", "b"], [1, "x"], [2, "y"]],
    ],
)
def test_shapes_of_json(save, value):
    table = read_table(save(json.dumps(value, indent=1), "t.json"))
    assert table.to_dict(as_series=False) == {"a": [1, 2], "b": ["x", "y"]}


def test_json_lines_with_gaps_and_nesting(save):
    text = '// a note\n{"a": NaN, "u": {"k": "x"}}\n\n{"a": 1.5, "t": ["p", "q"], "u": null}\n'
    table = read_table(save(text, "t.jsonl"))
    assert table.to_dict(as_series=False) == {
        "a": [None, 1.5],
        "u.k": ["x", None],
        "t": [None, "p, q"],
    }
    with pytest.raises(InputError, match=r"Line 5 .* not valid JSON"):
        read_table(save(text + "{oops}\n", "t.jsonl"))


def test_workbook_with_a_cover_a_title_and_mixed_cells(tmp_path):
    rows = [["Report"], [], [None, "x", "when", "k"], [None, 1e-12, time(3, 4), "NA"]]
    rows += [[None, "?", time(5, 6), 7], [None, 0.1234567890123, None, "EU"]]
    path = workbook(
        tmp_path / "t.xlsx", Cover=[["Read me"], ["Hello"]], Data=rows, More=[["z"], [1]]
    )
    assert read_table(path).to_dict(as_series=False) == {
        "x": [1e-12, None, 0.1234567890123],
        "when": ["03:04:00", "05:06:00", None],
        "k": ["NA", "7", "EU"],
    }
    assert read_table(path, sheet="more").columns == read_table(path, sheet=3).columns == ["z"]
    assert open_source(path, names=["z"]).layout["sheet"] == "More"
    with pytest.raises(InputError, match="nearest name is 'Data'"):
        read_table(path, sheet="Date")


def test_a_time_of_day_goes_into_a_workbook_as_it_reads(tmp_path):
    write_table([pl.DataFrame({"when": [time(3, 4), None], "n": [1, 2]})], tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx")["when"].to_list() == ["03:04:00", None]


def test_a_workbook_with_a_far_cell_is_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "a")
        sheet.write("XFD1048576", "b")
    with pytest.raises(InputError, match="past the limits"):
        read_table(tmp_path / "t.xlsx")


def test_arff(save):
    text = (
        "% Weather\n@RELATION w\n@attribute 'wind speed' real\n@attribute code {1, 2}\n"
        "@attribute note string\n\n@data\n1.234,1,'it\\'s, fine'\n% a, b, c\n?, 2, ?\n"
    )
    assert read_table(save(text, "w.arff")).to_dict(as_series=False) == {
        "wind speed": [1.234, None],
        "code": ["1", "2"],
        "note": ["it's, fine", None],
    }


def test_folder_of_classes(save, tmp_path):
    mail = EmailMessage()
    mail["Subject"] = "Olé"
    mail.set_content(
        "<style>p {}</style><p>Win &amp; go</p>", "html", charset="latin-1", cte="base64"
    )
    mail.add_attachment("secret", filename="a.txt")
    save(mail.as_bytes(), "mail/spam/1.eml")
    save("Café at 5?".encode("cp1252"), "mail/ham/2.txt")
    save("x", "mail/ham/.DS_Store")
    save("About these", "mail/README.md")
    source = open_source(tmp_path / "mail")
    (batch,) = source.batches(raw=True)
    assert batch.table.rows() == [("Café at 5?", "ham"), ("Olé\nWin & go", "spam")]
    assert source.names == ["text", "label"] and batch.raw.columns == ["file", "text", "label"]
    assert "README.md" in source.notes[0]
    for flat in ("mail/spam", "mail/spam/1.eml", "mail/*/*.eml"):
        assert read_table(tmp_path / flat).to_dict(as_series=False) == {"text": ["Olé\nWin & go"]}


def test_several_files_each_with_its_own_spellings(save, tmp_path):
    save("x,day\n1.5,01/31/2024\n", "a.csv")
    save("Day;X\n31/01/2024;2,5\n01/02/2024;1.234\n", "b.csv")
    pl.DataFrame({"x": [4], "day": [date(2024, 3, 1)]}).write_parquet(tmp_path / "c.parquet")
    for source in (tmp_path, tmp_path / "*.*", sorted(tmp_path.iterdir())):
        assert read_table(source).to_dict(as_series=False) == {
            "x": [1.5, 2.5, 1234, 4],
            "day": [date(2024, 1, 31), date(2024, 1, 31), date(2024, 2, 1), date(2024, 3, 1)],
        }
    raw = [batch.raw for batch in open_source(tmp_path).batches(raw=True)]
    assert pl.concat(raw)["x"].to_list() == ["1.5", "2,5", "1.234", "4"]
    save("x,other\n1,2\n", "d.csv")
    with pytest.raises(InputError, match="only one has 'day'"):
        read_table(tmp_path)
    with pytest.raises(InputError, match=r"nearest name is 'a\.csv'"):
        read_table(tmp_path / "a.cvs")


def test_partitioned_folder(tmp_path):
    table = pl.DataFrame({"x": [1, 2], "kind": ["a b", "c"]})
    for (kind,), rows in table.partition_by("kind", as_dict=True, include_key=False).items():
        (folder := tmp_path / f"kind={kind.replace(' ', '%20')}").mkdir()
        rows.write_parquet(folder / "0.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert read_table(tmp_path).equals(table)
