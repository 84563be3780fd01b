"""One mail at a time: its verdict, and corrections."""

import io
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import close

from priorly import NaiveBayes, load
from priorly.cli import main

ENVELOPE = b"From a@example.com Mon Jan  1 09:00:00 2024\n"
WORDS = {
    "ham": "meeting notes agenda monday budget review thanks draft",
    "spam": "cash prize winner lottery claim free offer watches",
}


def mail(body):
    return f"From: a@example.com\nSubject: Hello\n\n{body}\n".encode()


SPAM, HAM = mail("claim your cash prize"), mail("notes for the budget meeting")
CLUB = mail("choir rehearsal tonight, sopranos bring scores")


@pytest.fixture
def run(tmp_path, monkeypatch, capsysbinary):
    """Run a command beside two mailboxes, and return its status, output and messages."""
    monkeypatch.chdir(tmp_path)
    rng = random.Random(0)
    for name, words in WORDS.items():
        bodies = (" ".join(rng.choices(words.split(), k=6)) for _ in range(40))
        Path(f"{name}.mbox").write_bytes(b"".join(ENVELOPE + mail(body) for body in bodies))

    def run(line, piped=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped)))
        status = main(line.split())
        out, err = capsysbinary.readouterr()
        return status, out, err.decode()

    assert run("fit ham.mbox spam.mbox --model naive -o m")[0] == 0
    return run


def test_one_mail_on_standard_input(run):
    assert run("predict m - --verdict", SPAM) == (0, b"spam\n", "")
    assert run("predict m - --verdict", ENVELOPE + HAM)[1] == b"ham\n"
    assert run("predict m - --verdict --min-confidence 0.9", mail("hm"))[1] == b"unsure\n"
    *_, prediction, _, p = run("predict m -", SPAM)[1].split(b",")
    stamp = b"X-Priorly: spam; p=%.4f\n" % float(p)
    assert prediction == b"spam"
    assert run("predict m - --stamp", b"X-Priorly: ham\n" + SPAM)[1] == stamp + SPAM
    assert run("predict m - --stamp", ENVELOPE + SPAM)[1] == ENVELOPE + stamp + SPAM


def test_a_mail_that_quotes_a_mailbox_gets_one_verdict(run):
    assert run("predict m - --verdict", ENVELOPE + SPAM + b"\n" + ENVELOPE + SPAM)[1] == b"spam\n"


def test_a_class_is_written_safely_in_a_header(run):
    NaiveBayes().fit(["claim your cash prize"], ["été\nBcc: b"]).save("odd")
    field, rest = run("predict odd - --stamp", SPAM)[1].split(b"\n", 1)
    assert field.startswith(b"X-Priorly: =?utf-8?") and rest == SPAM


def test_a_verdict_imports_nothing_slow(run):
    assert run("fit ham.mbox spam.mbox -o m")[0] == 0
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "priorly",
        "predict",
        "m",
        "-",
        "--verdict",
    ]
    done = subprocess.run(command, input=SPAM, capture_output=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.decode().splitlines()}
    assert done.stdout.strip() == b"spam" and "numpy" in imported
    assert imported.isdisjoint(["polars", "numba", "scipy", "sklearn"])


@pytest.mark.parametrize("model", ["naive", "auto"])
def test_a_correction_moves_a_mail_and_its_like_and_leaves_the_rest(model, run):
    def verdicts():
        return b"".join(run("predict m - --verdict", m)[1] for m in (CLUB, SPAM, HAM))

    def p_spam():
        mails = (mail("choir rehearsal for sopranos"), SPAM, HAM)
        return np.array([float(run("predict m -", m)[1].split(b",")[-1]) for m in mails])

    with Path("spam.mbox").open("ab") as box:
        box.write(ENVELOPE + CLUB)
    assert run(f"fit ham.mbox spam.mbox --model {model} -o m")[0] == 0
    assert verdicts().split() == [b"spam", b"spam", b"ham"]
    before = p_spam()
    delivered = run("predict m - --stamp", CLUB.replace(b"\n", b"\r\n"))[1]
    assert run("forget m - --label spam", delivered)[1].startswith(b"Forgot 1 row.")
    assert run("update m - --label Ham", delivered)[1].startswith(b"Added 1 row.")
    assert verdicts().split() == [b"ham", b"spam", b"ham"]
    alike, *others = before - p_spam()
    assert alike > 0.1 and np.abs(others).max() < 0.02
    assert load("m").classes_.tolist() == ["ham", "spam"]


def test_forgetting_undoes_an_update(run):
    before = load("m").predict_proba(Path("ham.mbox"))
    assert "still finds 'spam' likelier" in run("update m - --label ham", SPAM)[2]
    assert run("forget m - --label ham", SPAM)[0] == 0
    close(load("m").predict_proba(Path("ham.mbox")), before)


def test_where_the_labels_of_an_update_come_from(run):
    for month in ("january", "february"):
        Path(f"{month}.mbox").write_bytes(Path("ham.mbox").read_bytes())
    assert "--label" in run("update m january.mbox february.mbox")[2]
    for given in ("spam.mbox", "ham.mbox spam.mbox", "january.mbox february.mbox --label ham"):
        assert run(f"update m {given}")[0] == 0
    assert load("m").model_.class_counts.tolist() == [160, 120]
    assert "no class 'choir'" in run("update m - --label choir", CLUB)[2]
    assert run("predict m - --verdict", CLUB)[1] == b"choir\n"


def test_a_label_for_a_table_and_for_a_model_from_python(run):
    NaiveBayes().fit(["claim a cash prize", "notes for the meeting"], [1, 0]).save("texts")
    assert run("update texts - --label 1", SPAM)[0] == 0
    assert load("texts").model_.class_counts.tolist() == [1, 2]
    NaiveBayes().fit({"x": [1.0, 2, 3, 4], "y": list("aabb")}, "y").save("table")
    assert run("update table - --label b", b"x\n5\n6\n")[0] == 0
    assert load("table").model_.class_counts.tolist() == [2, 4]
    assert "labels of their own" in run("update table - --label b", b"x,y\n5,a\n")[2]
    assert "A mail gives one text" in run("predict table - --verdict", SPAM)[2]


@pytest.mark.parametrize(
    ("line", "piped", "message"),
    [
        ("update m -", SPAM, "with --label: ham, spam"),
        ("update m - --label spma", SPAM, "nearest name is 'spam'"),
        ("update m - --label spam --target label", SPAM, "only one"),
        ("forget m - --label spam", CLUB, "never learned"),
        ("predict m - --stamp", b"", "empty"),
        ("predict m - --stamp --reasons 2", SPAM, "Leave one out"),
        ("predict m - --verdict --top spam=3", SPAM, "no rank"),
        ("predict m ham.mbox --verdict", b"", "take one mail"),
        ("explain m ham.mbox", b"", "which row"),
        ("fit ham.mbox -o m", b"", "no labels"),
    ],
)
def test_a_mistake_changes_nothing(line, piped, message, run):
    before = Path("m").read_bytes()
    status, out, err = run(line, piped)
    assert (status, out) == (2, b"") and message in err
    assert Path("m").read_bytes() == before
