"""update, forget and merge."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from support import close, mixed_table

import priorly
from priorly.cli import main
from priorly.persistence.registry import SPECS

TABLE = mixed_table(240)
classical = pytest.mark.parametrize("name", [name for name in SPECS if name != "auto"])


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.write_csv("all.csv")
    for n, part in enumerate(TABLE.iter_slices(80)):
        part.write_csv(f"{n}.csv")


def run(line):
    assert main(line.split()) == 0


def refused(line, capsys):
    before = {name: content(name) for name in Path().glob("*.priorly")}
    capsys.readouterr()
    assert main(line.split()) == 2
    assert before == {name: content(name) for name in before}
    return capsys.readouterr().err


def content(name):
    return Path(name).read_bytes()


def assert_same(one, other):
    close(*(priorly.load(f"{name}.priorly").predict_proba("all.csv") for name in (one, other)))


@classical
def test_each_command_equals_a_fresh_fit(name):
    for files, output in (("0.csv", 0), ("1.csv", 1), ("2.csv", 2), ("all.csv", "all")):
        run(f"fit {files} -t y --model {name} -o {output}.priorly")
    run("update 0.priorly 1.csv 2.csv -o updated.priorly")
    assert_same("updated", "all")
    run("merge 0.priorly 1.priorly 2.priorly -o merged.priorly")
    assert_same("merged", "all")
    run("forget all.priorly 0.csv 2.csv")
    assert_same("all", 1)


@classical
def test_what_only_the_forgotten_rows_had_leaves_the_file(name):
    customer = TABLE[:1].with_columns(
        colour=pl.lit("vermilion"), note=pl.lit("red fox in zanzibar"), y=pl.lit("platinum")
    )
    customer.write_csv("customer.csv")
    run(f"fit all.csv customer.csv -t y --model {name} -o m.priorly")
    assert b"platinum" in content("m.priorly")
    run("forget m.priorly customer.csv")
    assert not [w for w in (b"vermilion", b"zanzibar", b"platinum") if w in content("m.priorly")]


def test_the_default_model_says_what_stayed_and_merges_on_a_shared_plan(capsys):
    run("fit 0.csv -t y --model auto -o plan.priorly")
    for n in (1, 2):
        run(f"fit {n}.csv --plan plan.priorly -o {n}.priorly")
    run("merge plan.priorly 1.priorly 2.priorly -o merged.priorly")
    capsys.readouterr()
    run("update plan.priorly 1.csv 2.csv -o updated.priorly --json")
    facts = json.loads(capsys.readouterr().out)
    assert (facts["added"], facts["rows"]) == (160, 240) and "plan" in facts["unchanged"]
    run("fit all.csv --plan plan.priorly -o counted.priorly")
    assert_same("merged", "counted")
    run("forget updated.priorly 1.csv 2.csv")
    said = capsys.readouterr()
    assert "committee" in said.out and "may still reflect" in said.err
    assert_same("updated", "plan")
    run("fit 1.csv -t y --model auto -o own.priorly")
    run("merge plan.priorly own.priorly -o both.priorly")
    assert priorly.load("both.priorly").class_count_.sum() == 160
    assert "--plan" in refused("fit 1.csv --plan plan.priorly --model lda", capsys)


@pytest.mark.parametrize("name", SPECS)
def test_a_model_can_lose_every_row_and_gain_others(name, capsys):
    run(f"fit 0.csv -t y --model {name} -o m.priorly")
    run("forget m.priorly 0.csv")
    assert "no rows left" in refused("predict m.priorly 0.csv", capsys)
    run("update m.priorly 0.csv")
    run(f"fit 0.csv -t y --model {name} -o fresh.priorly")
    assert_same("m", "fresh")


def test_the_weights_of_the_fit_are_those_of_an_update(capsys):
    weighted = TABLE.with_columns(n=pl.int_range(240) % 4 + 1)
    weighted[:100].write_csv("first.csv")
    weighted[100:].select(reversed(weighted.columns)).write_csv("second.csv")
    run("fit first.csv -t y --weight n --model naive -o m.priorly")
    assert "weighted by column 'n'" in refused("update m.priorly 0.csv", capsys)
    run("update m.priorly second.csv")
    assert priorly.load("m.priorly").class_count_.sum() == weighted["n"].sum()


@pytest.mark.parametrize("model", ["auto", "naive"])
def test_an_update_can_first_decay_the_earlier_rows(model, capsys):
    run(f"fit 0.csv -t y --model {model} -o m.priorly")
    assert "decay must be above 0" in refused("update m.priorly 1.csv --decay 2", capsys)
    run("update m.priorly 1.csv --decay 0.5")
    assert priorly.load("m.priorly").class_count_.sum() == 120


def test_files_without_a_header_match_by_position():
    TABLE.select("size", "mass", "y").drop_nulls().write_csv("bare.csv", include_header=False)
    run("fit bare.csv --model naive -o m.priorly")
    once = priorly.load("m.priorly").class_count_
    run("update m.priorly bare.csv")
    close(priorly.load("m.priorly").class_count_, 2 * once)


def test_mistakes_change_nothing(capsys):
    run("fit 0.csv -t y --model naive -o m.priorly")
    run("fit 1.csv -t y --model lda -o lda.priorly")
    run("fit 1.csv -t colour --model naive -o colour.priorly")
    TABLE[:0].write_csv("none.csv")
    TABLE[:5].with_columns(y=None).write_csv("unlabelled.csv")
    for line, message in {
        "forget m.priorly none.csv": "Nothing was forgotten",
        "forget m.priorly unlabelled.csv": "Nothing was forgotten",
        "forget m.priorly all.csv": "never learned",
        "update m.priorly 1.csv -o 1.csv": "is not a model",
        "update absent.priorly 1.csv": "absent.priorly",
        "update 1.csv m.priorly": "is not a model",
        "merge m.priorly -o out.priorly": "two or more",
        "merge m.priorly ./m.priorly -o out.priorly": "named twice",
        "merge m.priorly lda.priorly -o m.priorly": "also an input",
        "merge m.priorly lda.priorly -o out.priorly": "cannot be merged",
        "merge m.priorly colour.priorly -o out.priorly": "predicts 'y' and the other 'colour'",
    }.items():
        assert message in refused(line, capsys), line


def test_the_library_warns_when_nothing_is_forgotten():
    with pytest.warns(priorly.DataWarning, match="Nothing was forgotten"):
        priorly.NaiveBayes().fit(TABLE, "y").forget(TABLE[:0], "y")


def paused_update(file, before):
    """Start an update that stops before it calls a function, until it is sent a line."""
    script = f"""
import os, sys, priorly.cli
from priorly.persistence import model_file
original = {before}
def paused(*arguments):
    print("paused", file=sys.stderr, flush=True)
    input()
    return original(*arguments)
{before} = paused
sys.exit(priorly.cli.main(["update", "m.priorly", "{file}"]))
"""
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "stdout": subprocess.DEVNULL}
    return subprocess.Popen([sys.executable, "-c", script], text=True, **pipes)


def wait_for(process, words):
    assert any(words in line for line in process.stderr)


def test_a_killed_update_leaves_the_old_model_and_no_lock(tmp_path):
    run("fit 0.csv -t y --model naive -o m.priorly")
    old = content("m.priorly")
    with paused_update("1.csv", before="os.fsync") as process:
        wait_for(process, "paused")
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert content("m.priorly") == old and list(tmp_path.glob(".*.tmp"))
    run("update m.priorly 2.csv")
    assert priorly.load("m.priorly").class_count_.sum() == 160
    assert not list(tmp_path.glob(".*.tmp"))


def test_two_updates_at_once_lose_neither():
    run("fit 0.csv -t y --model naive -o m.priorly")
    with paused_update("1.csv", before="model_file.save") as first:
        wait_for(first, "paused")
        with paused_update("2.csv", before="model_file.save") as second:
            second.stdin.write("\n")
            second.stdin.flush()
            wait_for(second, "Waiting for another change")
            first.communicate("\n")
            second.communicate()
    assert (first.returncode, second.returncode) == (0, 0)
    run("fit all.csv -t y --model naive -o all.priorly")
    assert_same("m", "all")
