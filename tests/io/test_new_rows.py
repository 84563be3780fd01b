"""What training decided, applied to a new file."""

from datetime import datetime

import polars as pl
import pytest

from priorly.io.source import open_source
from priorly.utils.errors import InputError
from priorly.values.formats import Format

PARQUET_NUMBER, PARQUET_DATE = {"x": Format("number")}, {"x": Format("date")}


def new_value(save, trained, new):
    known = trained if isinstance(trained, dict) else open_source(save(trained, "old.csv")).formats
    (batch,) = open_source(save(new), known=known, names=["x", "k"]).batches()
    return batch.table.item(0, 0)


@pytest.mark.parametrize(
    ("trained", "new", "right"),
    [
        ("x;k\n3,5;a\n", "x;k\n1.234;a\n", 1234),
        ("x;k\n3,5;a\n", "x,k\n3.5,a\n", 3.5),
        ("x;k\n3,5;a\n", "x;k\n1.234;a\n3.5;a\n", 1.234),
        ("x;k\n3.5;a\n", "x;k\n1.234;a\n", 1.234),
        ("x,k\n3.5,a\n", "x;k;y\n1,234;a;3,5\n", 1.234),
        ("x,k\n3.5,a\n", "x\tk\n1.234\ta\n", 1.234),
        ("x,k\n3.5,a\n", "X ,k\n,a\n", None),
        ("x,k\n3.5,a\n", "2.5,a\n", 2.5),
        ("x,k\nA1,a\n", "x,k\n12,a\n", "12"),
        ("x,k\n02139,a\n", "x,k\n2139,a\n", "02139"),
        ("x,k\nEU,a\n", "x,k\nNA,a\n", "NA"),
        ("x,k\nred,a\n", "blue,b\n", "blue"),
        ("x,k\ntrue,a\n", "x,k\nyes,a\n", True),
        ("x,k\n,a\n", "x,k\n2,a\n", 2),
        ("x,k\n31/01/2024,a\n", "x,k\n01/02/2024,a\n", datetime(2024, 2, 1)),
        ("x,k\n31/01/2024,a\n", "x,k\n01/02/2024,a\n01/31/2024,a\n", datetime(2024, 1, 2)),
        ("x,k\n31/01/2024,a\n", "x,k\n2024-01-02,a\n", datetime(2024, 1, 2)),
        (PARQUET_NUMBER, 'x,k\n"$1,200",a\n', 1200),
        (PARQUET_DATE, "x,k\n31/12/2024,a\n", datetime(2024, 12, 31)),
    ],
)
def test_right_value(save, trained, new, right):
    assert new_value(save, trained, new) == right


@pytest.mark.parametrize(
    ("trained", "new", "message"),
    [
        ("x;k\n3,5;a\n", "x,k\n1.234,a\n", "--decimal"),
        ("x,k\n3.5,a\n", "x;k\n1,234;a\n", "--decimal"),
        ("x,k\n3 kg,a\n", "x,k\n3 lb,a\n", "in lb here, but was in kg"),
        ("x,k\n2024-01-31,a\n", "x,k\n45322,a\n45323,b\n", "'x' .* dates.*'45322'"),
        ("x,k\n3.5,a\n", "x,k\nlow,a\nhigh,b\nlow,b\n", "'x' .* numbers.*'low'"),
        ("x,k\n12%,a\n", "x,k\n0.12,a\n", "held percentages"),
        (PARQUET_NUMBER, "x;k\n1.234;a\n", "--decimal"),
        (PARQUET_DATE, "x,k\n01/02/2024,a\n", "--date-format"),
    ],
)
def test_clear_error(save, trained, new, message):
    with pytest.raises(InputError, match=message):
        new_value(save, trained, new)


def test_codes_stored_as_numbers_are_read_as_in_training(tmp_path):
    pl.DataFrame({"zip": [2139], "code": [7.0]}).write_parquet(tmp_path / "t.parquet")
    known = {"zip": Format("label", digits=5), "code": Format("label")}
    (batch,) = open_source(tmp_path / "t.parquet", known=known).batches(raw=True)
    assert batch.table.row(0) == ("02139", "7") and batch.raw.row(0) == (2139, 7.0)


def test_a_column_that_is_not_wanted_raises_nothing(save):
    source = open_source(save("day,x,k\n01/02/2024,05, a \n"))
    (batch,) = source.batches(["x"], raw=True)
    assert batch.table.rows() == [(5,)] and batch.raw.rows() == [("01/02/2024", "05", " a ")]
    assert list(source.ambiguities) == ["day"]
    assert next(source.batches([])).table.height == 1
