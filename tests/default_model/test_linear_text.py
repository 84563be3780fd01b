"""The linear stage for text: what it learns, how it explains, and how later rows move it."""

import pickle
import re

import numpy as np
import polars as pl
import pytest
from sklearn.svm import LinearSVC
from support import close, summed_evidence

from priorly import BayesClassifier
from priorly.data.tokens import tokenise
from priorly.default_model.text.svm import fit_machines
from priorly.default_model.text.tfidf import Matrix
from priorly.utils import kernels

PART = "word and n-gram weights of text"
LETTERS = list("abcdefghiklmnoprstuvw")
VOCABULARY = ["".join(word) for word in np.random.default_rng(0).choice(LETTERS, (3000, 6))]


def messages(n_rows, seed, n_classes=2):
    """Each class favours some words, and has an ending of its own for words that are new."""
    random = np.random.default_rng(seed)
    y = random.integers(n_classes, size=n_rows)
    texts = []
    for k in y:
        at = (3000 * random.random(10) ** 3).astype(int)
        at[:3] += k - at[:3] % n_classes
        new = "".join(random.choice(LETTERS, 4)) + ["ing", "est", "ful", "ous"][k]
        words = [VOCABULARY[i % 3000] for i in at] + [new] * (random.random() < 0.5)
        texts.append(" ".join(random.permutation(words)) + random.choice([".", "!", " 20p"]))
    return pl.DataFrame({"text": texts, "y": y})


def restored(model):
    return pickle.loads(pickle.dumps(model))


def log_loss(model, rows):
    return -model.predict_log_proba(rows)[np.arange(len(rows)), rows["y"]].mean()


TRAINING, NEW = messages(1000, 0), messages(500, 1)


@pytest.fixture(scope="module")
def saved():
    return restored(BayesClassifier().fit(TRAINING, "y"))


def test_marks_are_tokens_only_when_asked_for():
    texts = ["Win $5... now! #1 «ici»", "", "?!"]
    marked, plain = tokenise(texts, marks=True), tokenise(texts)
    assert " ".join(marked.vocabulary[i] for i in marked.ids) == "win $ 5 . . . now ! 1 « ici » ? !"
    words = marked.without_marks()
    assert words.vocabulary == plain.vocabulary == ["win", "$", "5", "now", "1", "ici"]
    assert words.indptr.tolist() == plain.indptr.tolist() == [0, 6, 6, 6]


def test_the_solver_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    x = random.normal(size=(60, 8)) / 3
    signs = np.sign(x[:, :2] + 0.3 * random.normal(size=(60, 2)))
    features = np.tile(np.arange(8, dtype=np.uint32), 60)
    matrix = Matrix(np.arange(61) * 8, features, x.ravel(), np.ones(60), 8)
    costs, variances = random.uniform(0.5, 2, (60, 2)), np.full((8, 1), 4, np.float32)
    order = np.concatenate([random.permutation(60) for _ in range(400)])
    ours = fit_machines(matrix, signs, np.zeros(2), costs, variances, order)
    for k in range(2):
        rival = LinearSVC(C=0.5, fit_intercept=False, dual=True, tol=1e-9).fit(
            2 * x, signs[:, k], costs[:, k]
        )
        close(ours[:, k], 2 * rival.coef_[0], 1e-4)


def test_a_new_word_is_judged_by_its_letters(saved):
    assert saved.predict(["zzzzing", "zzzzest"]).tolist() == [0, 1]
    assert saved.reasons(["zzzzing"], 1).item().startswith("text has zzzzing")


@pytest.mark.parametrize("n_classes", [2, 4])
def test_explanations_have_one_line_for_each_word_and_sum_exactly(n_classes):
    model = BayesClassifier().fit(messages(400, 0, n_classes), "y")
    assert PART in model.plan_.parts
    texts = [*NEW["text"][:20], "", None, "!", "!?", f"{VOCABULARY[0]} " * 9, "né 東京 35p"]
    rows = pl.DataFrame({"text": texts})
    close(summed_evidence(model, rows), model.predict_joint_log_proba(rows))
    frame = model.explain(rows).to_frame().filter(pl.col("term") == "text")
    assert frame.select("row", "value", "class").is_unique().all()
    for row, word in frame.drop_nulls("value").select("row", "value").unique().rows():
        assert word in texts[row] or word in re.sub(r"\d", "#", texts[row])
    singly = [list(model.predict_one(row).values()) for row in rows.to_dicts()]
    close(singly, model.predict_proba(rows))


def test_interpreted_and_compiled_kernels_give_one_model(monkeypatch):
    found = []
    for mode in ("interpreted", "compiled"):
        monkeypatch.setattr(kernels, "mode", mode)
        found.append(BayesClassifier().fit(messages(120, 0, 3), "y").plan_.parts[PART])
    assert found[0].coefficients.any()
    assert np.array_equal(found[0].coefficients, found[1].coefficients)


def test_a_correction_moves_that_text_and_its_like_and_can_be_taken_back(saved):
    before = saved.predict_proba(NEW)[:, 1]
    text = NEW["text"][int(np.argmin(np.abs(before - 0.1)))]
    like, fix = [text, text.split(" ", 2)[2]], pl.DataFrame({"text": [text], "y": [1]})
    model = restored(saved).partial_fit(fix, "y")
    gains = np.diff(model.predict_log_proba(like) - saved.predict_log_proba(like))
    assert model.predict([text]) == 1 and gains.min() > 1
    others = np.diff(model.predict_log_proba(NEW) - saved.predict_log_proba(NEW))
    assert np.abs(others).mean() < 0.1 * gains.min()
    close(model.forget(fix, "y").predict_proba(NEW)[:, 1], before)


def test_thousands_of_later_rows_do_no_harm_even_in_place_of_the_first(saved):
    later, loss = messages(6000, 2), log_loss(saved, NEW)
    model = BayesClassifier(plan=saved.plan_).fit(pl.concat([TRAINING, later]), "y")
    assert log_loss(model, NEW) < loss
    assert log_loss(BayesClassifier(plan=saved.plan_).fit(later[:1000], "y"), NEW) < 1.1 * loss
    copies = pl.concat([TRAINING, *[NEW[:1].with_columns(y=1 - pl.col("y"))] * 5000])
    flooded = BayesClassifier(plan=saved.plan_, priors=[0.5, 0.5]).fit(copies, "y")
    assert flooded.score(NEW) > saved.score(NEW) - 0.1


def test_a_new_class_is_learned_and_forgotten(saved):
    rows = messages(900, 3, 4).filter(pl.col("y") == 2)
    rows = rows.with_columns(pl.col("text") + " " + " ".join(VOCABULARY[20:24]))
    model = BayesClassifier(plan=saved.plan_).fit(TRAINING, "y").partial_fit(rows[:100], "y")
    assert model.score(rows[100:]) > 0.7 and model.score(NEW) > saved.score(NEW) - 0.03
    close(model.forget(rows[:100], "y").predict_proba(NEW)[:, :2], saved.predict_proba(NEW))


def test_a_column_that_repeats_the_text_is_not_counted_twice():
    def table(rows):
        first = rows["text"].str.contains("est").cast(pl.String)
        return rows.with_columns(flag=first)

    alone, both = (BayesClassifier().fit(t, "y") for t in (TRAINING, table(TRAINING)))
    assert log_loss(both, table(NEW)) < 1.03 * log_loss(alone, NEW)


def test_the_file_spells_no_pair_and_keeps_no_feature_of_one_text(tmp_path):
    rows = pl.concat([TRAINING, pl.DataFrame({"text": ["ψξζ жщю"], "y": [0]})])
    model, plain = (BayesClassifier().fit(each, "y") for each in (rows, TRAINING))
    assert np.array_equal(model.plan_.parts[PART].keys, plain.plan_.parts[PART].keys)
    model.save(tmp_path / "m.priorly")
    pair = " ".join(TRAINING["text"][0].split()[:2]).encode()
    assert pair not in (tmp_path / "m.priorly").read_bytes()
