from datetime import date, datetime

import pytest

from priorly import NaiveBayes, load
from priorly.cli import main
from priorly.io.source import open_source, read_table
from priorly.utils.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::priorly.utils.errors.DataWarning")

TOP = "@relation r\n@attribute n numeric\n@attribute note string\n@attribute y {a,b}\n@data\n"
SPELLINGS = {
    r"'it\'s'": "it's",
    r"'one\ntwo\tthree'": "one\ntwo\tthree",
    r'"say \"x\", ok"': 'say "x", ok',
    r"'C:\\new'": "C:\\new",
    r"'5\% {2}'": "5% {2}",
    "'5% off'": "5% off",
    r"'caf\u00e9'": "café",
    '"it\'s"': "it's",
    "it's": "it's",
    "New York": "New York",
    "'Total'": "Total",
    "?": None,
}


@pytest.mark.parametrize("is_large", [False, True])
def test_every_row_is_read_with_its_escapes(save, request, is_large):
    if is_large:
        request.getfixturevalue("small_batches")
    written = [list(SPELLINGS)[n // 50 % 12] if n % 50 == 0 < n - 999 else "w" for n in range(5000)]
    ends = {1700: " % a comment, it's said\n", 2100: "\n\n  % 1,w,a\n", 2200: "\r\n"}
    rows = "".join(f"{n},{note},a" + ends.get(n, "\n") for n, note in enumerate(written))
    source = open_source(save(TOP + rows, "t.arff"))
    right = [(n, SPELLINGS.get(note, note), "a") for n, note in enumerate(written)]
    assert source.read().rows() == right and source.notes == []
    assert [row for piece in source.partitions() for row in piece.read().rows()] == right


@pytest.mark.parametrize("row", ["1 'x y' a", "1\t'x y'\ta", " 1 , 'x y' , a ,", "1,x y,a % c"])
def test_commas_or_spaces_part_the_values(save, row):
    assert read_table(save(f"{TOP}{row}\n", "t.arff")).rows() == [(1, "x y", "a")]


@pytest.mark.parametrize(
    ("pattern", "cell", "right"),
    [
        ("", "2024-02-01T03:04:05", datetime(2024, 2, 1, 3, 4, 5)),
        ('"yyyy-MM-dd HH:mm:ss"', '"2024-02-01 03:04:05"', datetime(2024, 2, 1, 3, 4, 5)),
        ("dd/MM/yyyy", "01/02/2024", date(2024, 2, 1)),
        ("'MM/dd/yy' % American", "01/02/24", date(2024, 1, 2)),
        ("yyyyMMdd", "20240201", date(2024, 2, 1)),
        ("yyyy-MM", "2024-02", date(2024, 2, 1)),
        ("\"dd.MM.yyyy'T'HH'h'mm\"", "01.02.2024T03h04", datetime(2024, 2, 1, 3, 4)),
    ],
)
def test_dates_are_read_as_declared(save, pattern, cell, right):
    text = f"@relation r\n@attribute at DATE {pattern}\n@attribute y {{a}}\n@data\n{cell},a\n?,a\n"
    assert read_table(save(text, "t.arff"))["at"].to_list() == [right, None]


def test_row_weights_weigh(save, tmp_path, small_batches):
    rows = "1,w,a\n2,w,b\n" * 1000 + "3,w,a,{2}\n4,'w',b, { 0.5 } % c\n5,w,a {7}\n"
    path = save(TOP + rows, "t.arff")
    source = open_source(path)
    assert source.read()["instance_weight"].to_list() == [1] * 2000 + [2, 0.5, 7]
    assert "instance_weight" in source.notes[0]
    assert NaiveBayes().fit(path, "y").class_count_.tolist() == [1009, 1000.5]
    model = tmp_path / "m.priorly"
    assert not main(["fit", str(path), "--target", "y", "--model", "naive", "-o", str(model)])
    assert load(model).class_count_.tolist() == [1009, 1000.5]
    assert load(model).feature_names_in_.tolist() == ["n", "note"]


@pytest.mark.parametrize(
    ("row", "message"),
    [("1,w", "Line 7 .* 2 values"), ("1,w,a,b", "Line 7 .* 4 values"), ("{0 1, 2 a}", "sparse")],
)
def test_a_row_that_does_not_fit_is_refused(save, row, message):
    with pytest.raises(InputError, match=message):
        read_table(save(f"{TOP}1,w,a\n{row}\n", "t.arff"))
