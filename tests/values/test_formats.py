import random
import subprocess
import sys
from datetime import datetime, timedelta

import polars as pl
import pytest

from priorly.utils.errors import InputError
from priorly.values.column_parsing import read_column
from priorly.values.format_guessing import guess_format
from priorly.values.formats import Format
from priorly.values.read_options import ReadOptions
from priorly.values.spellings import normalise

DAY = datetime(2024, 1, 31)


def values(cells, **options):
    format = guess_format("x", cells, ReadOptions(**options))
    return read_column(format, pl.Series(cells)).to_list()


@pytest.mark.parametrize(
    ("cells", "right"),
    [
        (["18,000", "950", "1,250,000"], [18000, 950, 1250000]),
        (["3,5", "1.234", "1.234,5"], [3.5, 1234, 1234.5]),
        (["1\u00a0234,5", "12"], [1234.5, 12]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["$1,200", "-$3.50", "($4)", "7"], [1200, -3.5, -4, 7]),
        (["12%", "3.5 %"], [12, 3.5]),
        (["12 kg", "3.5kg"], [12, 3.5]),
        (["−3", "4-", "１２", "+1E+03", ".5"], [-3, -4, 12, 1000, 0.5]),
        (["1", "?", "NA", "n/a", "-", "  ", "#DIV/0!", "2"], [1, *[None] * 6, 2]),
        (["1.5", "inf", "nan"], [1.5, None, None]),
        (["1", "2", "3", "4", "about 5"], [1, 2, 3, 4, None]),
        (["05", "10"], [5, 10]),
        (["0.123", "1.234"], [0.123, 1.234]),
        (["TRUE", "false", "NA"], [True, False, None]),
        (["2024-01-31", "2024/1/31", "31 Jan 2024", "January 31, 2024", "31-JAN-24"], [DAY] * 5),
        (["31/01/2024", "1/2/24"], [DAY, datetime(2024, 2, 1)]),
        (["1/31/2024", "1/2/2024 1:30 PM"], [DAY, datetime(2024, 1, 2, 13, 30)]),
        (["01.02.2024"], [datetime(2024, 2, 1)]),
        (["2024-01-31T00:00:00+05:30", "2024-01-31 00:00Z", "2024-01-31 00:00 -0100"], [DAY] * 3),
        (["red", " red ", "?", "N/A", ""], ["red", "red", None, None, None]),
    ],
)
def test_columns_are_read_as_meant(cells, right):
    assert values(cells) == right


def test_a_format_with_no_zone_reads_times_in_utc():
    cells = ["2024-01-31T05:30:00+05:30", "2024-01-31 00:00Z", "2024-01-30 23:00 -0100"]
    assert list(map(Format("date").read, cells)) == [DAY] * 3


@pytest.mark.parametrize(
    "cells",
    [
        ["NA", "EU", "APAC"],
        ["None", "Some", "Many"],
        ["02139", "10001"],
        ["yes", "no"],
        ["+", "-"],
        ["0", "1", "2"] * 10 + ["3+"] * 2,
        ["12345678901234567890", "12345678901234567891"],
        ["5 kg", "300 g", "2 kg", "40 g"],
        ["1.2.3", "1.10.0"],
        ["10-19", "20-29"],
        ["3G", "4G"],
        ["1_0", "2_5.5"],
    ],
)
def test_levels_stay_as_written(cells):
    assert values(cells) == cells


@pytest.mark.parametrize(
    ("cells", "flag", "option", "first"),
    [
        (["1.234", "950"], "--decimal", {"decimal": ","}, 1234),
        (["1,234", "950"], "--decimal", {"decimal": ","}, 1.234),
        (["01/02/2024"], "--date-format", {"date_format": "month-first"}, datetime(2024, 1, 2)),
        (["31/01/2024", "01/31/2024"], "--date-format", {"date_format": "dmy"}, DAY),
    ],
)
def test_ambiguity_names_column_value_and_option(cells, flag, option, first):
    with pytest.raises(InputError, match=f"'x' holds '{cells[0]}'.*{flag}"):
        values(cells)
    assert values(cells, **option)[0] == first


def test_options_give_a_date_pattern_and_blanks():
    assert values(["20240131", "20240131"], date_format="%Y%m%d") == [DAY, DAY]
    assert values(["1.5", "-999", "-999.0"], missing=["-999"]) == [1.5, None, None]
    assert values(["a", "?", "b"], missing="b") == ["a", "?", None]


def test_one_cell_under_a_stored_format():
    assert [Format("boolean").read(cell) for cell in ("Y", "no", "1", "")] == [1, 0, 1, None]
    assert Format("number", decimal=",").read("3.5") == 3.5
    assert Format("number").read("$1,200") == 1200
    assert Format("date", date_format="%d%m%Y").read("2024-01-31") == DAY
    assert Format("label", digits=5).read("2139") == "02139"
    for format, cell in [
        (Format("date"), "01/02/2024"),
        (Format("date"), "2024-02-30"),
        (Format("date", date_format="day-first"), "01/31/2024"),
        (Format("number", unit="kg"), "5 lb"),
        (Format("number"), "1e999"),
        (Format("boolean"), "maybe"),
    ]:
        with pytest.raises(ValueError, match="cannot be read"):
            format.read(cell)


def test_fold_joins_spellings_and_nothing_else():
    assert len({normalise(text) for text in ("Café au lait", " CAFE\u0301  au\u00a0lait\0")}) == 1
    assert normalise("ｙｅｓ") == "yes" and normalise("7.0") == "7"
    assert len({normalise(text) for text in ("cafe", "café", "1.10", "1.1", "07", "7")}) == 6


def random_cells(kind, seed):
    pick = random.Random(seed)
    if kind == "date":
        patterns = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y %H:%M", "%d.%m.%Y", "%Y-%m-%dT%H:%M:%S+02:00"]
        usual = patterns[seed % len(patterns)]
        cells = [
            (DAY + timedelta(minutes=pick.randrange(10**7))).strftime(
                usual if pick.random() < 0.99 else pick.choice([*patterns, "%d/%m/%y", "%d %b %Y"])
            )
            for _ in range(700)
        ]
        return [*cells, "2024-02-30", "31/04/2024", "2024-01-01T23:59:60+02:00", "", None, "n/a"]
    pieces = ["1", "23", "456", "0", ",", ".", ",000", ".000", " ", "-", "$", "%", " kg", "e2", "a"]
    cells = ["".join(pick.choices(pieces, k=pick.randint(1, 5))) for _ in range(1500)]
    return [*cells, "true", "N", "nan", "inf", "1e999", "?", "", "\u00a0", None]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    "format",
    [
        Format("number"),
        Format("number", decimal=","),
        Format("number", decimal=".", unit="$", missing=("23", "a")),
        Format("number", decimal=",", unit="kg"),
        Format("boolean"),
        Format("label"),
        Format("label", digits=4, missing=("a",)),
        Format("date"),
        Format("date", date_format="day-first"),
        Format("date", date_format="month-first"),
        Format("date", date_format="%d/%m/%Y"),
    ],
    ids=Format.describe,
)
def test_a_column_is_read_as_its_cells_are(format, seed):
    def read(cell):
        try:
            return None if cell is None else format.read(cell)
        except ValueError:
            return None

    cells = random_cells(format.type, seed)
    whole = read_column(format, pl.Series(cells))
    assert [(c, v) for c, v in zip(cells, whole, strict=True) if v != read(c)] == []


def test_one_cell_needs_no_polars():
    code = (
        "import sys; from priorly.values.format_guessing import guess_format;"
        "assert guess_format('x', ['3,5']).read('3,5') == 3.5 and 'polars' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
