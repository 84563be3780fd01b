"""What a cell means to a model, as one table that every way in is held to.

A `Case` is a small training set with one column, `x`, and the way in which it is fitted. Its
`cells` pair a cell as somebody writes it with what it must mean:

- a clean value: the cell gives the same probabilities as `case.expected(model, value)`;
- `BLANK`: the same as None;
- `UNSEEN`: the same as a level that training never had;
- `UNREADABLE`: never taken for a value. Python warns or raises, a form marks it, and a query
  stops or, for infinity, takes it for a blank.

`cells` are text, which every way in can hold. `objects` are numbers, truth values and dates, for
frames, arrays and typed columns. A query may stop at a cell in `sql_stops`, and at no other that
is readable. Training also has blank rows with their own rate, so that the default model tells a
blank from an unseen level. The rule itself is in `priorly.values.level_matching`.
"""

import csv
import warnings
from dataclasses import dataclass, field
from datetime import date, datetime, time
from itertools import combinations

import numpy as np

import priorly
from priorly.data.streams import open_for
from priorly.values.read_options import ReadOptions

BLANK, UNSEEN, UNREADABLE = "<blank>", "<unseen>", "<unreadable>"
_ROWS_EACH = 60


@dataclass(frozen=True)
class Case:
    name: str
    training: list
    """The different cells of `x` in training: text for a file, and any values for a frame."""
    cells: dict
    objects: list = field(default_factory=list)
    """Pairs and not a dict, in which True would be 1."""
    file: dict | None = None
    """The reading options if training reads a file; None if it is given a frame."""
    columns: object = None
    """The estimator's `columns`."""
    sql_stops: tuple = ()
    whole_columns: dict = field(default_factory=dict)
    """Cells that Python reads only where most of a column is so written, and a query never."""

    def rows(self):
        """Return `x` and `y`. Each training cell, and the blank, has its own mix of classes."""
        cells = [*self.training, None]
        shares = np.linspace(0.1, 0.9, len(cells))
        x = [cell for _ in range(_ROWS_EACH) for cell in cells]
        y = ["ab"[int(i < share * _ROWS_EACH)] for i in range(_ROWS_EACH) for share in shares]
        return x, y

    def data(self, folder):
        """Return the training rows, with the labels under `y`: an open file, or columns."""
        x, y = self.rows()
        if self.file is None:
            return {"x": x, "y": y}
        path = write(folder / "training.csv", {"x": x, "y": y}, self.file.get("separator", ","))
        return open_for(path, None, self.columns, ReadOptions(**self.file))

    def fit(self, folder, estimator=priorly.NaiveBayes):
        """Return a fitted estimator. A file is written into `folder`."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", priorly.DataWarning)
            return estimator(columns=self.columns).fit(self.data(folder), "y")

    def expected(self, model, meaning):
        """Return the probabilities of a row whose cell has this meaning."""
        clean = {BLANK: None, UNREADABLE: None, UNSEEN: "never seen"}.get(meaning, meaning)
        if meaning == UNSEEN and model.model_.schema.formats["x"].type == "number":
            clean = 987654
        return list(model.predict_one({"x": clean}).values())


def write(path, columns, separator=","):
    """Save columns as a delimited file."""
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows(
            [columns, *zip(*columns.values(), strict=True)]
        )
    return path


CODES = {"missing": ["-9", "-8", "-99.9"]}
CITIES = ["New York", "Café", "Straße", "it's"]
RESPELT = {
    "New York": "New York",
    " new  york ": "New York",
    "NEW_YORK": "New York",
    "new\u00a0york.": "New York",
    "cafe\u0301": "Café",
    "STRASSE": "Straße",
    "It’s": "it's",
    "newyork": UNSEEN,
    "cafe": UNSEEN,
    "NA": UNSEEN,
    "": BLANK,
    "  ": BLANK,
    " ? ": BLANK,
    "N/A": BLANK,
    "null": BLANK,
}
NUMBERS = {
    "2.5": 2.5,
    " 40 ": 40,
    "+4e1": 40,
    "1,200": 1200,
    "$1,200.50": 1200.5,
    "(4)": -4,
    "−4": -4,
    "": BLANK,
    "NA": BLANK,
    "?": BLANK,
    "Missing": BLANK,
    "-": BLANK,
    "twelve": UNREADABLE,
    "1_0": UNREADABLE,
}
NUMBERS_SQL_STOPS = ("1,200", "$1,200.50", "(4)", "−4")
DAYS = [date(2024, 1, 31), date(2024, 2, 1), date(2024, 6, 15), date(2023, 11, 5)]
YES_NO = {
    "yes": "Yes",
    "TRUE": "Yes",
    "1": "Yes",
    "false": "No",
    "0": "No",
    "F": UNSEEN,
    "2": UNSEEN,
}
ZIPS = {"02139": "02139", "2139": "02139", "2139.0": "02139", "501": "00501", "213": UNSEEN}

CASES = [
    Case("levels from a file", CITIES, RESPELT, file={}),
    Case("levels from a frame", CITIES, RESPELT),
    Case(
        "levels that differ in case, in a frame",
        ["ab", "AB", "cd", " ef", "cd "],
        {"ab": "ab", "AB": "AB", " AB": "AB", "Ab": UNSEEN, "CD": "cd", "cd ": "cd", "ef": " ef"},
    ),
    Case(
        "levels that differ in case, kept apart in a file",
        ["ab", "AB", "cd"],
        {"ab": "ab", "AB ": "AB", "Ab": UNSEEN, "CD": "cd", "?": BLANK},
        file={"keep_case": True},
    ),
    Case("a question mark in a frame", ["red", "blue", "?"], {"?": "?", " ?": "?", "N/A": BLANK}),
    Case(
        "levels that look like numbers",
        ["7", "007", "2.5", "12", "3+", "x"],
        {
            "7.0": "7",
            "7": "7",
            "007": "007",
            "07": UNSEEN,
            "2.50": "2.5",
            "012": "12",
            "１２": "12",
            "1_2": UNSEEN,
        },
        [(7, "7"), (7.0, "7"), (2.5, "2.5"), (12, "12"), (5, UNSEEN)],
        file={},
    ),
    Case(
        "codes with leading zeros",
        ["02139", "00501", "94110"],
        ZIPS,
        [(2139, "02139"), (501.0, "00501"), (94110, "94110"), (7, UNSEEN)],
        file={},
    ),
    Case(
        "declared codes with leading zeros",
        ["02139", "00501", "94110"],
        ZIPS,
        [(2139, "02139"), (501.0, "00501")],
        file={},
        columns={"x": "categorical"},
    ),
    Case(
        "missing codes among levels",
        ["1", "2", "3", "-9"],
        {"-9": BLANK, "-9.0": BLANK, " -8 ": BLANK, "2.0": "2", "9": UNSEEN, "?": UNSEEN},
        [(-9, BLANK), (-9.0, BLANK), (-99.9, BLANK), (2, "2"), (2.0, "2"), (9, UNSEEN)],
        file=CODES,
        columns={"x": "categorical"},
    ),
    Case(
        "a small missing code among numbered levels",
        ["0", "1", "2", "99"],
        {"99": BLANK, "99.0": BLANK, "NA": BLANK, "2.0": 2, "7": UNSEEN, "many": UNREADABLE},
        [(99, BLANK), (99.0, BLANK), (2, 2), (True, 1), (7, UNSEEN)],
        file={"missing": ["99"]},
        columns="categorical",
    ),
    Case(
        "missing codes among numbers",
        ["1", "2.5", "40", "7", "-9"],
        {"-9": BLANK, "-9.0": BLANK, "-8": BLANK, "-99.90": BLANK, "NA": BLANK, "-7": -7},
        [(-9, BLANK), (-8.0, BLANK), (-99.9, BLANK), (np.float32(-99.9), BLANK), (7, 7.0)],
        file=CODES,
    ),
    Case(
        "numbers from a file",
        ["1", "2.5", "40", "1200", "-4"],
        NUMBERS,
        [(True, 1), (np.nan, BLANK), (np.inf, UNREADABLE), (date(2024, 1, 31), UNREADABLE)],
        file={},
        sql_stops=NUMBERS_SQL_STOPS,
        whole_columns={"40 kg": 40},
    ),
    Case(
        "numbers from a frame",
        [1.0, 2.5, 40.0, 1200.0, -4.0],
        NUMBERS,
        sql_stops=NUMBERS_SQL_STOPS,
        whole_columns={"40 kg": 40, "2.5kg": 2.5},
    ),
    Case(
        "a decimal comma",
        ["1,5", "70,5", "1.889,50", "3"],
        {"70,5": 70.5, "1.889,50": 1889.5, "1.234": 1234, "1,234": 1.234, "3": 3},
        [(1.234, 1.234)],
        file={"separator": ";"},
        sql_stops=("1.889,50", "1.234"),
    ),
    Case(
        "a decimal comma among numbered levels",
        ["1,5", "1,234", "1234", "3"],
        {"1,50": 1.5, "1,234": 1.234, "1.234": 1234, "3,0": 3, "4": UNSEEN},
        [(1.234, 1.234), (1234, 1234)],
        file={"separator": ";"},
        columns="categorical",
        sql_stops=("1.234",),
    ),
    Case(
        "a unit",
        ["12 kg", "3.5 kg", "40 kg"],
        {"12 kg": 12, "12kg": 12, "12": 12, "12 lb": UNREADABLE},
        file={},
        sql_stops=("12 kg", "12kg"),
    ),
    *(
        Case(
            f"percentages {how}",
            ["0%", "12%", "3.5%", "40%"],
            {"12%": 12, "3.5 %": 3.5, "12": 12, "0": 0, "0.12": UNREADABLE, "-0.4": UNREADABLE},
            [(12, 12), (0.0, 0), (0.12, UNREADABLE)],
            **settings,
        )
        for how, settings in {
            "from a file": {"file": {}},
            "from a frame": {},
            "as levels": {"file": {}, "columns": "categorical"},
        }.items()
    ),
    Case(
        "percentages below one",
        ["0.5%", "12%", "3.5%", "40%"],
        {"0.5%": 0.5, "12": 12},
        file={},
    ),
    Case(
        "times of day as text",
        ["09:00", "9:30", "17:45:10"],
        {"9:00": "09:00", "09:00:00": "09:00", "09:30": "9:30", "17:45": UNSEEN},
        [(time(9), "09:00"), (time(9, 30), "9:30"), (time(17, 45, 10), "17:45:10")],
        file={},
    ),
    Case("times of day from a frame", [time(9), time(17, 45)], {"9:00": time(9), "9": UNSEEN}),
    Case(
        "truth values",
        ["true", "false"],
        {
            "TRUE": True,
            "yes": True,
            "1": True,
            "N": False,
            "0.0": False,
            "NA": BLANK,
            "2": UNREADABLE,
        },
        [(1, True), (0.0, False), (2, UNREADABLE)],
        file={},
    ),
    Case(
        "truth values as levels",
        [True, False],
        {"True": True, "1": True, "no": False, "0": False, "?": BLANK, "maybe": UNREADABLE},
        [(1, True), (0.0, False)],
        columns="categorical",
    ),
    Case(
        "the levels true and false",
        ["True", "False"],
        {"true": "True", "1": "True", "0.0": "False", "no": "False"},
        [(1, "True"), (0, "False"), (True, "True")],
        file={},
        columns={"x": "categorical"},
    ),
    Case(
        "the levels yes and no",
        ["Yes", "No", "No phone"],
        YES_NO,
        [(True, "Yes"), (False, "No"), (1, "Yes"), (0.0, "No")],
        file={},
    ),
    Case("the levels F and M", ["F", "M"], {"f": "F", "0": UNSEEN}, [(False, UNSEEN), (0, UNSEEN)]),
    Case(
        "dates with the day first",
        [f"{day:%d/%m/%Y}" for day in DAYS],
        {
            "01/02/2024": DAYS[1],
            "2024-02-01": DAYS[1],
            "1 Feb 2024": DAYS[1],
            "2024-02-01T02:00:00+02:00": DAYS[1],
            "1900-01-01": BLANK,
            "01/01/1900": BLANK,
            "NA": BLANK,
            "45323": UNREADABLE,
            "soon": UNREADABLE,
        },
        [(datetime(2024, 2, 1), DAYS[1]), (date(1900, 1, 1), BLANK), (45323, UNREADABLE)],
        file={"missing": ["01/01/1900"]},
        sql_stops=("01/02/2024", "1 Feb 2024"),
    ),
    Case(
        "dates from a frame",
        DAYS,
        {"2024-02-01": DAYS[1], "31/01/2024": DAYS[0], "45323": UNREADABLE},
        [(45323, UNREADABLE), (45323.5, UNREADABLE)],
        sql_stops=("31/01/2024",),
    ),
    Case(
        "dates as levels",
        DAYS,
        {"2024-02-01": DAYS[1], "2024-02-01T00:00": DAYS[1], "31 Jan 2024": DAYS[0], "?": BLANK},
        [(datetime(2024, 2, 1), DAYS[1]), (45323, UNREADABLE)],
        columns="categorical",
        sql_stops=("31 Jan 2024",),
    ),
]


def near_ties():
    """Return models with a row for which only rounding puts the second class ahead of the first."""
    found, row = [], dict.fromkeys("uvw", "p")
    for counts in combinations(range(1, 10), 3):
        pairs = zip("uvw", counts, (*counts[1:], counts[0]), strict=True)
        X = {n: ["pq"[i >= k] for k in ks for i in range(10)] for n, *ks in pairs}
        model = priorly.NaiveBayes().fit(X, ["a"] * 10 + ["b"] * 10)
        first, second = model.predict_one(row).values()
        if first < second:
            found.append((model, row))
        if len(found) == 3:
            return found
    raise AssertionError("Rounding never favoured the second class.")
