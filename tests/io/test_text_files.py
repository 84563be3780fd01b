import bz2
import gzip
import io
import lzma
import zipfile
from pathlib import Path

import polars as pl
import pytest

from priorly.io.source import open_source, read_table
from priorly.utils.errors import DataWarning, InputError

pytestmark = pytest.mark.filterwarnings("ignore::priorly.utils.errors.DataWarning")

HEAD = "city,size,kind\n"
BODY = "Málaga,1.5,a\nOslo,20,b\nLima,3,a\nQuito,4,b\n"
CLEAN = HEAD + BODY
RIGHT = {
    "city": ["Málaga", "Oslo", "Lima", "Quito"],
    "size": [1.5, 20, 3, 4],
    "kind": ["a", "b", "a", "b"],
}
SHARED = Path(__file__).parents[3] / "shared" / "data"


def each_line(pattern, text=CLEAN):
    return "".join(pattern.format(*line.split(",")) + "\n" for line in text.splitlines())


def zipped(text):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("table.csv", text)
    return buffer.getvalue()


MESSES = {
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped(CLEAN),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "cr cr lf": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "sep line": "sep=:\n" + CLEAN.replace(",", ":"),
    "aligned": each_line("{:10}{:>6} {}"),
    "markdown": each_line("| {} | {} | {} |", HEAD + "---,--:,---\n" + BODY),
    "fence": f"```csv\n{CLEAN}```\n",
    "double quotes": each_line('"{}","{}","{}"'),
    "single quotes": each_line("'{}',{},'{}'"),
    "spaces": each_line(' "{}" , {} , {} '),
    "title": "Cities, by size\n\n" + CLEAN,
    "title like a header": "Cities,spring,draft\n\n" + CLEAN,
    "padded title": "Cities,,\nExported:,2024-01-31,\n,,\n" + CLEAN,
    "comments": "# From a survey, 2024, spring\n# Do not edit\n" + CLEAN + "# The end, at last\n",
    "numpy header": "# " + CLEAN,
    "group names": "Place,Figures,\n" + CLEAN,
    "units": HEAD + ",km2,\n" + BODY,
    "empty rows": "\n" + CLEAN.replace("b\n", "b\n,,\n  \n\n"),
    "empty columns": each_line(",{},{},{},,"),
    "trailing separator in rows only": HEAD + BODY.replace("\n", ",\n"),
    "trailing separator in header only": HEAD.replace("\n", ",\n") + BODY,
    "stacked": CLEAN.replace("Lima", "\nSouth America\n" + HEAD + "Lima"),
    "joined with cat": CLEAN.replace("Lima", "\ufeff" + HEAD.upper() + "Lima"),
    "totals": CLEAN + "Total,28.5,\n",
    "footnote": CLEAN + "\nSource: a survey\n",
    "letter case": CLEAN.replace("3,a", "3,A "),
    "end of file mark": CLEAN + "\x1a",
}


@pytest.mark.parametrize("mess", MESSES)
def test_mess_gives_the_clean_table(save, mess):
    assert read_table(save(MESSES[mess])).to_dict(as_series=False) == RIGHT


@pytest.mark.parametrize(
    ("text", "right"),
    [
        ("1,2,a\n3,4,b\n", {"column_1": [1, 3], "column_2": [2, 4], "column_3": ["a", "b"]}),
        ("1,5;2,5\n3,5;4,5\n", {"column_1": [1.5, 3.5], "column_2": [2.5, 4.5]}),
        ("x,p\ny,q\nx,q\n", {"column_1": [*"xyx"], "column_2": [*"pqq"]}),
        ("x,p\nx,q\nx,q\n" * 4, {"column_1": ["x"] * 12, "column_2": [*"pqq"] * 4}),
        ("0\n1\n0\n", {"column_1": [0, 1, 0]}),
        ("y\n0\n\n1\n\n\n", {"y": [0, None, 1]}),
        ("1 2\n3 4\n", {"column_1": [1, 3], "column_2": [2, 4]}),
        ("a,b\nx,y\n", {"a": ["x"], "b": ["y"]}),
        ("a,b\n", {"a": [], "b": []}),
        ("place,2023,2024\nx,1,2\n", {"place": ["x"], "2023": [1], "2024": [2]}),
        ("0,1,y\n.5,.1,a\n.2,.3,b\n", {"0": [0.5, 0.2], "1": [0.1, 0.3], "y": ["a", "b"]}),
        (",a\n0,x\n1,y\n", {"column_1": [0, 1], "a": ["x", "y"]}),
        ("a,b\nr1,5,x\nr2,6,x\n", {"column_1": ["r1", "r2"], "a": [5, 6], "b": ["x", "x"]}),
        ("a,b,c\n1,2\n3,4\n", {"a": [1, 3], "b": [2, 4], "c": [None, None]}),
        ("a,a,a_2\n1,2,3\n", {"a": [1], "a_3": [2], "a_2": [3]}),
        ("#,a\n1,x\n2,y\n", {"#": [1, 2], "a": ["x", "y"]}),
        ("# of rooms,a\n1,x\n2,y\n", {"# of rooms": [1, 2], "a": ["x", "y"]}),
        ("tag,n\n#one,\n#two,2\n", {"tag": ["#one", "#two"], "n": [None, 2]}),
        ("^a.*$,*\n1,2\n", {"^a.*$ ": [1], "* ": [2]}),
        ("a,b,c\nx,,\ny,1,p\nz,,\n", {"a": [*"xyz"], "b": [None, 1, None], "c": [None, "p", None]}),
        ("a,b\n?,\n1,x\n2,y\n", {"a": [None, 1, 2], "b": [None, "x", "y"]}),
        ("a,b,c\n-,,-\n1,x,3\n2,y,4\n", {"a": [1, 2], "b": ["x", "y"], "c": [3, 4]}),
        ('text\nan "ok"\n"Hi\nyou\n5"\n', {"text": ['an "ok"', '"Hi', "you", '5"']}),
        ("a,b\n-,-\n1,x\n2,y\n", {"a": [None, 1, 2], "b": ["-", "x", "y"]}),
        (
            "plan,n\nTotal,1\nPart,2\nTotal,3\n",
            {"plan": ["Total", "Part", "Total"], "n": [1, 2, 3]},
        ),
        ('a,b\n"x,1\ny,2\n', {"a": ['"x', "y"], "b": [1, 2]}),
        ('a,b\n"x,\n""y""",1\n', {"a": ['x,\n"y"'], "b": [1]}),
        ('a,b\n5" nail,1\n6" nail,2\n', {"a": ['5" nail', '6" nail'], "b": [1, 2]}),
        ('a,b\n"say \\"x\\", ok",1\n', {"a": ['say "x", ok'], "b": [1]}),
        ('y\tt\na\t"Hi\nb\tok\na\tbye"\n', {"y": [*"aba"], "t": ['"Hi', "ok", 'bye"']}),
        ("a,b\n'tis,1\ndogs',2\n", {"a": ["'tis", "dogs'"], "b": [1, 2]}),
        ("city\nNew York\nSan José\n", {"city": ["New York", "San José"]}),
        ("full name\nAnn Lee\nBo Li\n", {"full name": ["Ann Lee", "Bo Li"]}),
        ("text\nHi, you\nWell, no\nok\n", {"text": ["Hi, you", "Well, no", "ok"]}),
        ('text\n"Hi,\nyou"\nok\n', {"text": ["Hi,\nyou", "ok"]}),
        ("size\n1,5\n2,25\n", {"size": [1.5, 2.25]}),
        ("city      n\nNew York  1\nOslo      2\n", {"city": ["New York", "Oslo"], "n": [1, 2]}),
        ("a,tags\n1,x;y\n2,x;z\n", {"a": [1, 2], "tags": ["x;y", "x;z"]}),
        ('n,x\n"18,000",1.234\n950,2.345\n', {"n": [18000, 950], "x": [1.234, 2.345]}),
        ("n;x\n1.234;3,5\n950;4\n", {"n": [1234, 950], "x": [3.5, 4]}),
        ("r,n\nNA,1\nEU,NA\n", {"r": ["NA", "EU"], "n": [1, None]}),
        ("sex,n\nNA,1\nmale,NA\n", {"sex": [None, "male"], "n": [1, None]}),
    ],
)
def test_small_tables(save, text, right):
    assert read_table(save(text)).to_dict(as_series=False) == right


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        (CLEAN + "Paris, France,5,a\n", "Line 6 .* has 4 cells"),
        (CLEAN + '"Paris, France,5,a\nRome,6,b\n', "Line 6 .* quotes"),
        (CLEAN + '"Hi,1,a\nOslo,2\nLima,3,a\n5",4,b\n', "line 6 .* joins 4 lines"),
        (CLEAN + "x" * 10_000_001 + ",1,a\n", "limit of 10 MB"),
        (CLEAN + "kind,size,city\na,5,Paris\n", "another order"),
        (each_line("{:10}{:>6} {}") + "Paris            a\n", "Line 6 .* has 2 cells"),
        ("n;k\n1.234;a\n950;b\n", "'n' holds '1.234'.*--decimal"),
        ("d,k\n01/02/2024,a\n", "'d' holds '01/02/2024'.*--date-format"),
        (CLEAN.encode("utf-16-le"), "--encoding"),
        (bytes(range(256)) * 9, "neither text"),
        (gzip.compress(CLEAN.encode())[:-9], "cut short"),
        ("<html><table>", "page or a document"),
        (",".join(f"c{n}" for n in range(20_001)), "limit is 20,000"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_refusals_name_the_cause(save, content, message):
    with pytest.raises(InputError, match=message):
        read_table(save(content))


def test_rare_cells_show_that_numbers_are_levels(save):
    rows = ["10001,1\n"] * 5000
    rows[7], rows[9], rows[11] = "02139,1\n", "10001,3+\n", "10001,3+\n"
    table = read_table(save("zip,children\n" + "".join(rows)))
    assert (table["zip"][7], table["children"][9]) == ("02139", "3+")


def test_each_guess_can_be_overridden(save):
    path = save("1:2\n3:4\nДа:~a:b~\nда:x\n".encode("cp1251"))
    table = read_table(
        path, encoding="cp1251", separator=":", quote="~", skip_rows=1, header=True, keep_case=True
    )
    assert table.to_dict(as_series=False) == {"3": ["Да", "да"], "4": ["a:b", "x"]}
    assert read_table(save("a,b\n1,2\n"), header=False).height == 2
    assert read_table(save("a,b\nc,d\n"), separator="none").columns == ["a,b"]


@pytest.mark.parametrize(
    "option",
    [{"separator": "ab"}, {"decimal": ";"}, {"encoding": "x"}, {"date_format": "x"}],
)
def test_bad_options_are_refused(save, option):
    with pytest.raises(InputError, match=next(iter(option)).replace("_", "-")):
        read_table(save(CLEAN), **option)


def test_an_unknown_option_is_refused(save):
    with pytest.raises(TypeError, match="sep"):
        read_table(save(CLEAN), sep=",")


def test_what_was_dropped_or_guessed_is_said(save):
    source = open_source(save(MESSES["stacked"].replace(",", ";") + "\x1b[2J;x\x1b;A\n"))
    source.read()
    said = "\n".join(source.notes)
    assert "'South America'" in said and "the header again" in said and "'A' as 'a'" in said
    assert r"'size' holds numbers, so 'x\x1b' in row 5" in said
    assert source.layout["separator"] == "semicolon"


def test_read_table_warns_of_what_it_changed(save):
    with pytest.warns(DataWarning, match="a row of totals"):
        read_table(save(MESSES["totals"]))


@pytest.mark.skipif(not SHARED.exists(), reason="needs ../shared/data")
def test_public_files():
    assert read_table(SHARED / "small/humor.csv").row(0) == (1, "Roja", "Pan", "Café", "Malo")
    assert read_table(SHARED / "coil2000_raw/ticdata2000.txt").shape == (5822, 86)
    assert read_table(SHARED / "coil2000_raw/tictgts2000.txt")["column_1"].sum() == 238
    for path in SHARED.glob("*.csv*"):
        ours, theirs = read_table(path), pl.read_csv(path, infer_schema_length=None)
        assert ours.shape == theirs.shape
        assert ours.select(pl.selectors.numeric()).equals(theirs.select(pl.selectors.numeric()))
