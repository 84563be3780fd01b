"""Awkward files, through fitting and predicting, for every model."""

import warnings
from datetime import date, timedelta
from pathlib import Path

import polars as pl
import pytest
from support import close

import priorly
from priorly import InputError, load
from priorly.cli import main
from priorly.persistence.registry import SPECS

N = 12  # Copies of each row: enough for the default model to trust a column.


class User:
    """Fits and predicts files, and keeps in `told` what was said on the way."""

    def __init__(self, model, capsys, by_command):
        self.model, self.capsys, self.by_command, self.told = model, capsys, by_command, ""

    def fit(self, text, encoding="utf-8"):
        Path("old.csv").write_text(text, encoding)
        self._do(
            "fit old.csv --target y -o m.priorly",
            lambda: self.model().fit("old.csv", "y").save("m.priorly"),
        )
        return load("m.priorly")

    def ask(self, text):
        """Return each row's probability of the first class."""
        Path("new.csv").write_text(text, "utf-8")
        found = self._do(
            "predict m.priorly new.csv -o out.csv",
            lambda: load("m.priorly").predict_proba("new.csv"),
        )
        if self.by_command:
            found = pl.read_csv("out.csv").select("^p_.*$").to_numpy()
        return found[:, 0]

    def tells_apart(self, text):
        first, second = self.ask(text)
        return first > 0.7 and second < 0.3

    def _do(self, command, call):
        if self.by_command:
            status = main(command.split())
            self.told = " ".join("".join(self.capsys.readouterr()).split())
            if status:
                raise InputError(self.told)
            return None
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            result = call()
        self.told = " ".join(str(warning.message) for warning in caught)
        return result


@pytest.fixture(params=[*SPECS, "command"])
def user(request, tmp_path, monkeypatch, capsys):
    """Each model in Python, and the default one by the command."""
    monkeypatch.chdir(tmp_path)
    model = getattr(priorly, SPECS.get(request.param, SPECS["auto"]).title)
    return User(model, capsys, by_command=request.param == "command")


@pytest.mark.parametrize(("a", "b", "c"), [("NA", "EU", "APAC"), ("None", "Some", "Many")])
def test_levels_that_look_like_blanks(user, a, b, c):
    user.fit("x,y\n" + f"{a},a\n{b},b\n{c},b\n" * N)
    assert user.tells_apart(f"x\n{a}\n{b}\n")
    assert user.ask(f"x\n{a}\n") > 0.7


def test_blanks_among_numbers(user):
    numbers = "x,y\n" + "1,a\n2,a\n6,b\n7,b\n" * N
    clean = user.fit(numbers + ",a\n,b\n,a\n,b\n,a\n").predict_proba([[None], [2], [6]])
    user.fit(numbers + "?,a\nNA,b\nn/a,a\n-,b\n  ,a\n")
    close(user.ask("x\n-\n2\n6\n"), clean[:, 0], 1e-5)


def test_postal_codes(user):
    assert user.fit("zip,y\n" + "02139,a\n10001,b\n" * N).kinds_["zip"] == "categorical"
    assert user.tells_apart("zip\n2139\n10001\n")
    assert user.tells_apart("zip\n02139\n10001\n")
    assert not user.by_command or "\n02139," in Path("out.csv").read_text()


@pytest.mark.parametrize(
    ("separator", "written", "values"),
    [
        (",", ["950", '"18,000"', '"1,250,000"', '"$1,200,000"'], [950, 18000, 1250000, 1200000]),
        (";", ["3,5", "4", "7,25", "1.008,5"], [3.5, 4, 7.25, 1008.5]),
        (",", ["12%", "13.5%", "40%", "45%"], [12, 13.5, 40, 45]),
    ],
)
def test_numbers_as_people_write_them(user, separator, written, values):
    rows = "".join(f"{cell}{separator}{y}\n" for cell, y in zip(written, "aabb", strict=True))
    fitted = user.fit(f"x{separator}y\n" + rows * N)
    clean = user.model().fit({"x": values * N}, list("aabb") * N).predict_proba({"x": values})
    close(user.ask(f"x{separator}y\n" + rows), clean[:, 0], 1e-5)
    close(fitted.predict_proba({"x": values}), clean)


def test_percentages_and_fractions_are_not_confused(user):
    user.fit("x,y\n" + "0.12,a\n0.15,a\n0.4,b\n0.5,b\n" * N)
    with pytest.raises(InputError, match=r"'x' held fractions"):
        user.ask("x\n12%\n")
    user.fit("x,y\n" + "12,a\n15,a\n40,b\n50,b\n" * N)
    assert user.tells_apart("x\n12%\n50%\n")


def test_spellings_of_a_level_or_a_label(user):
    fitted = user.fit("x,y\n" + "Yes,Bad\nYes,Bad\nyes,bad\nyes ,BAD \nNo,Good\nno,Good\n" * N)
    assert fitted.classes_.tolist() == ["Bad", "Good"]
    assert user.tells_apart("x\nYES\n no\n")
    assert fitted.predict_one({"x": "yes "})["Bad"] > 0.7


def test_dates_keep_the_order_of_training(user):
    days = [date(2024, 1, 1) + timedelta(n) for n in [*range(40), *range(230, 270)]]
    user.fit("x,z,y\n" + "".join(f"{d:%d/%m/%Y},k,{'ab'[d.month > 6]}\n" for d in days) * 2)
    assert user.tells_apart("x,z\n09/01/2024,k\n01/09/2024,k\n")
    assert user.tells_apart("x,z\n2024-01-09,k\n2024-09-01,k\n")
    with pytest.raises(InputError, match="day-first"):
        user.fit("x,y\n01/02/2024,a\n03/04/2024,b\n05/06/2024,b\n")


@pytest.mark.parametrize("spelt", ["{}", "C{:04}"])
def test_an_id_is_left_out_and_not_saved(user, spelt):
    rows = [
        (spelt.format(i + 7001), "uv"[(i >= 30) ^ (i % 7 == 0)], "ab"[i // 30]) for i in range(60)
    ]
    fitted = user.fit("customer,x,y\n" + "".join(",".join(row) + "\n" for row in rows))
    assert fitted.kinds_["customer"] == "identifier"
    assert not user.by_command or "names the rows: customer" in user.told
    assert b"C7006" not in Path("m.priorly").read_bytes()
    found = user.ask("x\nu\nv\n")
    without = user.fit("x,y\n" + "".join(",".join(row[1:]) + "\n" for row in rows))
    close(found, without.predict_proba([["u"], ["v"]])[:, 0], 0.02)
    assert fitted.forget([dict(zip(("customer", "x", "y"), rows[1], strict=True))], "y")


def test_a_leak_is_named(user):
    fitted = user.fit("x,paid,y\n" + "u,no,a\nv,no,a\nu,yes,b\nv,yes,b\n" * 25)
    told = user.told if user.by_command else str(fitted.check("old.csv", "y"))
    assert "likely leak: 'paid'" in told


def test_stacked_tables_and_rows_without_a_label(user):
    rows = "1,u,a\n2,v,a\n6,v,b\n7,u,b\n" * N
    clean = user.fit("x,z,y\n" + rows * 2).predict_proba([[2, "v"]])
    fitted = user.fit(f"North\nx,z,y\n{rows}3,u,\n3,u,NaN\n\nSouth\nx,z,y\n{rows}")
    assert "header" in user.told
    assert not user.by_command or "2 rows without a label" in user.told
    assert fitted.classes_.tolist() == ["a", "b"]
    close(user.ask("x,z\n2,v\n"), clean[:, 0], 1e-5)


def test_windows_1252_with_semicolons(user):
    assert "país" in user.fit("país;y\n" + "España;a\nPerú;b\n" * N, "cp1252").kinds_
    assert user.tells_apart("país\nEspaña\nPerú\n")


def test_new_rows_in_other_shapes(user):
    fitted = user.fit("income,code,same,y\n" + "1,7,k,a\n2,A1,k,a\n6,8,k,b\n7,B2,k,b\n" * N)
    both, one = fitted.predict_proba([[1, "7", "k"], [None, "7", "k"]])[:, 0]
    assert both > 0.7
    close(user.ask("extra,code,income\nq,7,1\n"), [both], 1e-5)
    close(user.ask("income,code,same\n,7,k\n"), [one], 1e-5)
    with pytest.raises(InputError, match=r"'income'.*'incme'"):
        user.ask("incme,code\n1,7\n")


def test_an_unreadable_number_is_a_reported_blank(user):
    rows = "".join(f"{i % 20 + 30 * (i % 2)},{'ab'[i % 2]}\n" for i in range(80))
    user.fit(f"x,y\n{rows}1O,a\n")
    assert all(part in user.told for part in ("'x'", "81", "'1O'"))
    close(user.ask("x,z\n2,k\n1P,k\n")[1], user.ask("x,z\n,k\n")[0])


def test_a_numeric_target_is_refused(user):
    with pytest.raises(InputError, match="This is a classifier"):
        user.fit("x,y\n" + "".join(f"{i % 7},{i * 3}\n" for i in range(2000)))


@pytest.mark.parametrize(
    ("rows", "asked"),
    [
        ("r,a\nr,a\ng,b\n", "r\ng\n"),
        ("1,a\n2,a\n3,a\n5,b\n6,b\n7,b\n", "2\n6\n"),
        ("1,a\n2,a\n3,a\n9,b\n", "2\n9\n"),
        (
            "win cash now,a\nsee you soon,b\nwin a prize,a\nsee the notes,b\n",
            "win a prize\nsee the notes\n",
        ),
    ],
)
def test_tiny_files(user, rows, asked):
    prior = user.fit("x,y\n" + rows).class_prior_[0]
    first, second = user.ask("x\n" + asked)
    assert first > prior >= 0.5 > second
    close(user.ask("x,z\n,k\n"), [prior], 1e-5)


def test_mail_in_folders_and_single_files(user):
    def write(name, body):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"From: a@example.org\nSubject: hello, you\n\n{body}\n")

    spam, ham = "claim your cash prize", "notes from the meeting"
    for n in range(N):
        write(f"mail/a/{n}.eml", spam)
        write(f"mail/b/{n}.eml", ham)
    write("inbox/1.eml", spam)
    write("2.eml", ham)
    fitted = user.model().fit("mail", "label")
    assert fitted.predict([Path("inbox"), Path("2.eml")]).tolist() == ["a", "b"]
