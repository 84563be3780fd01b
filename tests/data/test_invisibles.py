"""A character that shows nothing does not split a word, except in a model of format 1."""

from dataclasses import replace

import pytest
from support import close

from priorly import BayesClassifier, NaiveBayes, load
from priorly.data.tokens import words
from priorly.persistence.migrations import Stored, upgraded

TEXTS = ["you won the lottery today", "see you at the meeting"] * 10
LABELS = ["spam", "ham"] * 10


@pytest.mark.parametrize("mark", "\u200b\u200c\u200d\u2060\ufeff\u00ad\u034f\ufe0f\U000e0041")
def test_words(mark):
    assert words(f"lot{mark}tery cafe{mark}\u0301 {mark}") == ["lottery", "café"]


@pytest.mark.parametrize("kind", [NaiveBayes, BayesClassifier])
def test_any_text_column(kind, tmp_path):
    kind().fit({"note": TEXTS}, LABELS).save(tmp_path / "m.priorly")
    model = load(tmp_path / "m.priorly")
    plain, hidden, unknown = model.predict_proba({"note": ["lottery", "lot\u200btery", "lot tery"]})
    close(hidden, plain)
    close(model.predict_one({"note": "lot\u200btery"})["spam"], plain[1])
    assert plain[1] > unknown[1]


def test_a_model_of_format_1_still_splits_there():
    model = NaiveBayes().fit({"note": TEXTS}, LABELS).model_
    skips = upgraded(Stored("Schema", {}), 1).fields["skips_invisibles"]
    old = replace(model, schema=replace(model.schema, skips_invisibles=skips))
    assert old.predict_one({"note": "lot\u200btery"}) == old.predict_one({"note": "lot tery"})
