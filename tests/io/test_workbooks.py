"""A workbook reads as a person sees it."""

import zipfile
from datetime import date, datetime, time, timedelta

import pytest
import xlsxwriter

from priorly import InputError, read_table

pytestmark = pytest.mark.filterwarnings("ignore::priorly.DataWarning")

ERRORS = ["#NAME?", "#SPILL!", "#CALC!", "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NULL!"]
ERRORS += ["#GETTING_DATA", "#FIELD!", "#BLOCKED!", "#BUSY!", "#SOMETHING_NEW!"]


def rewrite(path, old, new):
    """Replace some bytes of the first sheet."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert old in members["xl/worksheets/sheet1.xml"]
    members["xl/worksheets/sheet1.xml"] = members["xl/worksheets/sheet1.xml"].replace(old, new)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


@pytest.fixture
def with_errors(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet("Data")
        sheet.write_column("A1", ["x", 1.5, None, 3.5])
        sheet.write_column("B1", ["k", "u", "v"])
        for cell in ("A3", "B4"):
            sheet.write_formula(cell, "=f()", None, "#NAME?")
        other = book.add_worksheet("Other")
        other.write_row("A1", ["a", "b"])
        other.write_row("A2", [1, 2])
    return tmp_path / "t.xlsx"


@pytest.mark.parametrize("error", ERRORS)
def test_an_error_is_a_blank_in_its_own_sheet(with_errors, error):
    rewrite(with_errors, b"#NAME?", error.encode())
    assert read_table(with_errors).rows() == [(1.5, "u"), (None, "v"), (3.5, None)]


@pytest.mark.parametrize("error", ERRORS[:-1])
def test_an_error_that_is_stored_as_text_is_a_blank(tmp_path, error):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["x", 1.5, error, 3.5])
        sheet.write_column("B1", ["k", "u", "#1!", error])
    assert read_table(tmp_path / "t.xlsx").rows() == [(1.5, "u"), (None, "#1!"), (3.5, None)]


def test_a_damaged_sheet_is_not_passed_over(with_errors):
    rewrite(with_errors, b'<c r="A2">', b'<c r="A2" t="nonsense">')
    with pytest.raises(InputError, match="cannot be read as a workbook"):
        read_table(with_errors)


def test_merged_cells_give_each_row_their_value(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.merge_range("B2:B3", "region")
        sheet.merge_range("C2:D2", "Sales")
        sheet.write_row("C3", ["year", "n"])
        sheet.merge_range("B4:B6", "north")
        sheet.merge_range("C4:C5", 2020)
        sheet.write_column("D4", [1, 2, 3])
        sheet.write_row("B7", [None, 2022, 4])
        for column, value in zip("BCD", ["south", 2023, 5], strict=True):  # One tall row.
            sheet.merge_range(f"{column}8:{column}9", value)
        sheet.write_row("B10", ["west", 2024, 6])
    assert read_table(tmp_path / "t.xlsx").to_dict(as_series=False) == {
        "region": ["north", "north", "north", None, "south", "west"],
        "year": [2020, 2020, None, 2022, 2023, 2024],
        "n": [1, 2, 3, 4, 5, 6],
    }


def test_merged_cells_in_opendocument(tmp_path):
    def cell(text, more=""):
        opening = f'<table:table-cell office:value-type="string" {more}>'
        return f"{opening}<text:p>{text}</text:p></table:table-cell>"

    gap = '<table:table-cell table:number-columns-repeated="2"/>'
    rows = [cell("region") + cell("n"), cell("north", 'table:number-rows-spanned="2"') + cell(1)]
    rows += ["<table:covered-table-cell/>" + cell(2), "<table:table-cell/>" + cell(3)]
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with zipfile.ZipFile(tmp_path / "t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            '<table:table table:name="Data">'
            f'<table:table-row table:number-rows-repeated="3">{gap}</table:table-row>'
            + "".join(f"<table:table-row>{gap}{row}</table:table-row>" for row in rows)
            + "</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    assert read_table(tmp_path / "t.ods").rows() == [("north", 1), ("north", 2), (None, 3)]


@pytest.mark.parametrize("date_1904", [False, True])
def test_times_and_dates_from_either_epoch(date_1904, tmp_path):
    values = {
        "hh:mm": time(3, 4),
        "yyyy-mm-dd": date(2024, 1, 2),
        "yyyy-mm-dd hh:mm": datetime(2024, 1, 2, 3, 4),
        "[h]:mm": timedelta(hours=30),
    }
    with xlsxwriter.Workbook(tmp_path / "t.xlsx", {"date_1904": date_1904}) as book:
        sheet = book.add_worksheet()
        sheet.write_row("A1", ["at", "day", "moment", "wait"])
        for column, (pattern, value) in enumerate(values.items()):
            sheet.write_datetime(1, column, value, book.add_format({"num_format": pattern}))
    expected = ("03:04:00", date(2024, 1, 2), datetime(2024, 1, 2, 3, 4), 30 * 3600)
    assert read_table(tmp_path / "t.xlsx").rows() == [expected]
