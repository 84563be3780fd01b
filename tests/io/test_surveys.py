import csv
import io

import pytest
import xlsxwriter

from priorly.io.source import open_source

ANSWERS = [[f"2024-01-{n + 10} 09:00:00", 20 + n, ["Yes", "No"][n % 2]] for n in range(12)]
NAMES = ["StartDate", "Q1", "Q2"]
QUESTIONS = ["Start Date", "How old are you,\nin years?", "Would you buy it"]
IDS = ['{"ImportId":"startDate","timeZone":"Z"}', '{"ImportId":"QID1"}', '{"ImportId": "QID2"}']


@pytest.fixture(params=["csv", "utf-16 tabs", "xlsx"])
def opened(request, save, tmp_path):
    def open_rows(rows):
        if request.param == "xlsx":
            with xlsxwriter.Workbook(path := tmp_path / "t.xlsx") as book:
                sheet = book.add_worksheet()
                for n, row in enumerate(rows):
                    sheet.write_row(n, 0, row)
            return open_source(path)
        dialect, encoding = (
            ("excel", "utf-8") if request.param == "csv" else ("excel-tab", "utf-16")
        )
        csv.writer(text := io.StringIO(), dialect).writerows(rows)
        return open_source(save(text.getvalue().encode(encoding)))

    return open_rows


@pytest.mark.parametrize("title", [[], [["Our survey"], []]])
@pytest.mark.parametrize("extra", [[QUESTIONS, IDS], [QUESTIONS], [IDS]])
def test_rows_that_describe_the_columns_are_dropped(opened, title, extra):
    source = opened([*title, NAMES, *extra, *ANSWERS])
    assert sum("describes the columns" in note for note in source.notes) == len(extra)
    assert source.read().equals(opened([NAMES, *ANSWERS]).read())


def test_questions_over_answers_in_words(opened):
    rows = [["Q1", "Q2"], ["Which colour?", "Buy it?"], *[["red", "Yes"], ["blue", "No"]] * 4]
    assert opened(rows).read().shape == (8, 2)


def test_a_sub_header_names_the_options_of_a_question(opened):
    top = ["Respondent ID", "Age?", "Pets?", "", "Buy it?"]
    under = ["", "Open-Ended Response", "Cat", "Dog", "Response"]
    rows = [[100 + n, 20 + n, "Cat" * (n % 2), "Dog" * (n < 3), "ab"[n % 2]] for n in range(8)]
    table = opened([top, under, *rows]).read()
    assert table.columns == ["Respondent ID", "Age?", "Pets? - Cat", "Pets? - Dog", "Buy it?"]
    assert table["Age?"].to_list() == list(range(20, 28))


@pytest.mark.parametrize(
    "first", [["not recorded", "declined", "Yes"], ["unknown", "unknown", "Maybe"], ["", 7, "Why?"]]
)
def test_an_odd_first_answer_is_kept(opened, first):
    assert opened([NAMES, first, *ANSWERS]).read().height == 13


@pytest.mark.parametrize("above", [[["Survey", "spring", "draft"], []], [["When", "Answers", ""]]])
def test_a_header_under_a_title_is_no_description(opened, above):
    assert opened([*above, NAMES, *ANSWERS]).names == NAMES


def test_a_level_called_response_is_data(save):
    source = open_source(save("id,kind,y\n,Response,a\n" + "u,Request,b\nv,Response,a\n" * 3))
    assert source.read().shape == (7, 3) and source.notes == []
