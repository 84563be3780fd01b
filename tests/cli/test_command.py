"""The command, as a user runs it."""

import io
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from support import EXAMPLES, close, mixed_table, outside

from priorly import load
from priorly.cli import main
from priorly.persistence.registry import SPECS

MOOD = EXAMPLES / "mood.csv"
PROGRAM = [sys.executable, "-m", "priorly"]
posix_only = pytest.mark.skipif(sys.platform != "linux", reason="needs signals and /dev/full")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        returned = main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert returned == status, printed.err
        return printed.err if status else printed.out

    return run


@pytest.mark.parametrize("model", SPECS)
def test_the_command_and_the_library_agree(run, model):
    table = mixed_table()
    table.write_csv("t.csv")
    run("fit", "t.csv", "--target", "y", "--model", model)
    predicted = pl.read_csv(run("predict", "t.priorly", "t.csv").encode())
    assert predicted.columns == [*table.columns, "prediction", "p_a", "p_b", "p_c"]
    refitted = load("t.priorly").fit("t.csv", "y")
    close(predicted["p_a", "p_b", "p_c"], refitted.predict_proba(table), 1e-6)


def test_the_summary_fits_one_screen_and_says_what_was_left_out(run):
    table = pl.read_csv(EXAMPLES / "penguins.csv").with_row_index("n")
    table[0, "species"] = None
    table.write_csv("p.csv")
    said = run("fit", "p.csv", "--target", "species", "--ignore", "year", "-o", "m.priorly")
    assert len(said.splitlines()) <= 24
    for part in (
        "343 rows",
        "1 row without a label",
        "Adelie 151",
        "category: island, sex",
        "only numbers or names the rows: n",
        "ignored: year",
        "Most important",
        "Held-out estimate",
        "Saved to m.priorly",
    ):
        assert part in said


def test_rows_without_a_header_can_be_piped_in(run, monkeypatch):
    Path("t.csv").write_text("x,z,y\n1.5,u,a\n2.5,u,a\n6.5,v,b\n7.5,v,b\n")
    Path("new.csv").write_text(rows := "2.0,u\n7.0,v\n")
    run("fit", "t.csv", "-t", "y")
    monkeypatch.setattr(sys, "stdin", io.StringIO(rows))
    assert run("predict", "t.priorly", "-") == run("predict", "t.priorly", "new.csv")


def test_a_file_of_one_row_is_explained_without_its_number(run):
    run("fit", MOOD, "-t", "mood", "--model", "naive")
    Path("one.csv").write_text("tie,breakfast,drink\nred,bread,juice\n")
    asked = ("explain", "mood.priorly", "one.csv")
    assert run(*asked) == run(*asked, "--row", 1)
    assert "--row 1" in run("explain", "mood.priorly", MOOD, status=2)


def test_flags_are_the_parameters(run):
    flags = ["--model", "naive", "--columns", "categorical", "--m", 3, "--priors", "uniform"]
    facts = json.loads(run("fit", EXAMPLES / "credit.csv", "-t", "risk", *flags, "--json"))
    assert facts["columns"] == {"income": "categorical", "balance": "categorical"}
    assert [entry["prior"] for entry in facts["classes"]] == [0.5, 0.5]
    assert load(facts["saved"]).m == 3
    assert json.loads(run("inspect", facts["saved"], "--json"))["settings"] == facts["settings"]


def test_a_rule_given_to_fit_is_saved(run):
    assert "Rule: good" in run(
        "fit", MOOD, "-t", "mood", "--model", "naive", "--threshold", "good=0.01"
    )
    assert set(pl.read_csv(run("predict", "mood.priorly", MOOD).encode())["prediction"]) == {"good"}


def test_inspect_shows_each_guess_and_each_doubt(run):
    Path("t.csv").write_text("when;price;zip\n01/02/2024;3,5;02139\n03/04/2024;;10001\n")
    found = json.loads(run("inspect", "t.csv", "--json"))
    assert found["layout"]["separator"] == "semicolon"
    assert [(c["kind"], c["blanks"]) for c in found["columns"][1:]] == [
        ("gaussian", 1),
        ("categorical", 0),
    ]
    assert "--date-format" in found["notes"][0]
    assert "2024-02-01" in run("inspect", "t.csv", "--date-format", "day-first")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", "absent.csv", "-t", "y"], "absent.csv"),
        (["fit", MOOD], "--target"),
        (["fit", MOOD, "-t", "mod"], "nearest name is 'mood'"),
        (["fit", MOOD, "-t", "mood", "--ignore", "tye"], "nearest name is 'tie'"),
        (["fit", MOOD, "-t", "mood", "--model", "nave"], "nearest name is 'naive'"),
        (["fit", MOOD, "-t", "mood", "--shrinkage", "0"], "--model lda or qda"),
        (["fit", MOOD, "-t", "mood", "-o", "no/m.priorly"], "folder does not exist"),
        (["predict", MOOD, MOOD], "not a priorly model"),
        (["predict", "absent.priorly", MOOD], "absent.priorly"),
    ],
)
def test_a_mistake_gets_one_message_and_writes_nothing(run, arguments, message):
    said = run(*arguments, status=2)
    assert message in said
    assert said.count("\n") == 1
    assert not list(Path().iterdir())


def test_an_output_never_replaces_data_or_a_model(run):
    for name in ("t.csv", "other.csv"):
        Path(name).write_bytes(MOOD.read_bytes())
    Path("link.csv").symlink_to("t.csv")
    run("fit", "t.csv", "-t", "mood")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for output in ("t.csv", "link.csv", "other.csv"):
        run("fit", "t.csv", "-t", "mood", "-o", output, status=2)
    for output in ("t.csv", "link.csv", "t.priorly"):
        run("predict", "t.priorly", "t.csv", "-o", output, status=2)
        run("fit", "t.csv", "-t", "mood", "--report", output, status=2)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_file_contents_cannot_drive_the_terminal(run):
    nasty = "\x1b[2J[bold]x[/]\x9b\u202e"
    Path("t.csv").write_text(
        f"a{nasty},y\n" + f"p{nasty},k{nasty}\n" * 2 + "quite a plain row,m\n" * 40,
        encoding="utf-8",
    )
    said = (
        run("fit", "t.csv", "-t", "y")
        + run("inspect", "t.csv")
        + run("evaluate", "t.csv", "-t", "y")
    )
    said += run("explain", "t.priorly", "t.csv", "--row", 1) + run(
        "fit", "t.csv", "-t", "a", status=2
    )
    assert "[bold]x[/]" in said
    assert not {"\x1b", "\x9b", "\u202e"} & set(said)


@posix_only
def test_a_closed_pipe_and_a_full_disk_end_cleanly(run):
    run("fit", MOOD, "-t", "mood")
    reader, writer = os.pipe()
    os.close(reader)
    predict = [*PROGRAM, "predict", "mood.priorly", MOOD]
    assert not subprocess.run(predict, stdout=writer, stderr=subprocess.PIPE).stderr
    os.close(writer)
    with Path("/dev/full").open("wb") as full:
        done = subprocess.run(predict, stdout=full, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (2, b"Error: No space left on device.\n")


@posix_only
def test_ctrl_c_ends_cleanly(run):
    command = [*PROGRAM, "fit", "-", "-t", "y"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(b"x,y\n" + b"1,a\n" * 100_000)  # Returns once the command is reading.
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.communicate()[1]
    assert process.returncode == 130
    assert not list(Path().iterdir())


@pytest.mark.parametrize(("name", "least"), [("adult.csv.gz", 0.82), ("sms_spam.csv.gz", 0.98)])
def test_real_files(run, name, least):
    run("fit", outside(name), "--target", "target", "--model", "naive", "-o", "m.priorly")
    predicted = pl.read_csv(run("predict", "m.priorly", outside(name)).encode())
    assert (predicted["prediction"] == predicted["target"]).mean() > least
    assert "prior" in run("explain", "m.priorly", outside(name), "--row", 3)


def test_a_spanish_spreadsheet_gives_the_mood_example(run):
    run(
        "fit",
        outside("small/humor.csv"),
        "-t",
        "Humor",
        "--ignore",
        "día",
        "--model",
        "naive",
        "--m",
        3,
    )
    assert "0.568206" in run(
        "explain", "humor.priorly", "Corbata=Amarilla", "Desayuno=Pan", "Bebida=Zumo"
    )
    assert "Café" in run("predict", "humor.priorly", outside("small/humor.csv"))
