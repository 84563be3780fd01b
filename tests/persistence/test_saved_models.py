"""Saved models must go on loading, whole, and the format must not change without a new version.

Beside each model in `saved` are the answers that it gave, when it was written, for some rows: those
in the CSV file of the same name or, without one, in `rows.csv`. The answers pin the constants that
give a file its meaning, such as smoothing strengths, wherever in the code those are.
"""

import json
import re
from collections import defaultdict
from contextlib import contextmanager

import numpy as np
import pytest
from saved_models import CURRENT, SAVED, first_evidence, stored_types, stored_values, updated_digest
from support import close, mixed_table

import priorly
from priorly.persistence.migrations import FORMAT_1_TAGS, VERSION
from priorly.terms.kinds import KINDS

pytestmark = pytest.mark.filterwarnings("ignore::priorly.DataWarning")

WHAT_TO_DO = """
The model file format, or the meaning of a saved model, has changed.
- If a search and replace changed the strings in migrations.py, put them back.
- If you only renamed a field, keep its stored name: @record("tag", new_name="old_name").
- If you changed a constant or a formula that saved models use, undo that, or make it a field.
- To change what is stored, add a step to migrations.py that gives older files their old meaning
  (or extend the last step, if its version is unreleased). Then run `python tests/saved_models.py`.
Never change the files of a released version."""


@contextmanager
def advice_on_failure():
    try:
        yield
    except (AssertionError, priorly.InputError, FileNotFoundError) as error:
        error.add_note(WHAT_TO_DO)
        raise


def snapshot():
    return json.loads((CURRENT / "snapshot.json").read_text())


def tags_in(folder):
    content = b"".join(path.read_bytes() for path in folder.glob("*.priorly"))
    return {tag.decode() for tag in re.findall(rb'"record":"(\w+)"', content)}


@pytest.fixture(params=sorted(SAVED.glob("*/*.priorly")), ids=lambda p: f"{p.parent.name}-{p.stem}")
def saved(request):
    """A model, some rows, and the answers that it gave for them when it was saved."""
    path = request.param
    rows = path.with_suffix(".csv") if path.with_suffix(".csv").exists() else SAVED / "rows.csv"
    with advice_on_failure():
        return priorly.load(path), rows, json.loads(path.with_suffix(".json").read_text())


@advice_on_failure()
def test_an_old_model_predicts_and_decides(saved):
    model, rows, expected = saved
    close(model.predict_proba(rows), expected["probabilities"], 1e-7)
    assert model.decide(rows).tolist() == expected["decisions"]
    if "log_probabilities" in expected:  # These show the tails, which probabilities round away.
        close(model.predict_log_proba(rows), expected["log_probabilities"], 1e-5)
        close(model.predict_joint_log_proba(rows), expected["joint_logs"], 1e-5)


@advice_on_failure()
def test_an_old_model_explains(saved):
    model, rows, expected = saved
    assert first_evidence(model, rows) == pytest.approx(expected["evidence"], abs=1e-7)


@advice_on_failure()
def test_an_old_model_learns_and_forgets(saved):
    model, rows, expected = saved
    close(model.partial_fit(rows, "y").predict_proba(rows), expected["updated"], 1e-7)
    close(model.forget(rows, "y").predict_proba(rows), expected["probabilities"], 1e-7)


@advice_on_failure()
def test_an_old_model_can_be_saved_again(saved, tmp_path):
    model, rows, expected = saved
    model.save(tmp_path / "again.priorly")
    again = priorly.load(tmp_path / "again.priorly")
    close(again.predict_proba(rows), expected["probabilities"], 1e-7)


@advice_on_failure()
def test_the_tags_fields_and_types_are_those_of_the_snapshot():
    def flat(records):
        return {(tag, name): kind for tag in records for name, kind in records[tag].items()}

    actual, expected = flat(stored_types()), flat(snapshot()["records"])
    # Declaring the type of a field that had none changes no file.
    declared = {key: actual[key] for key in actual if expected.get(key) == "any"}
    assert actual == expected | declared


@advice_on_failure()
def test_an_update_stores_the_same_names_and_hashes():
    digests = {path.stem: updated_digest(path) for path in CURRENT.glob("*.priorly")}
    assert digests == snapshot()["digests"]


def test_every_version_has_files_and_every_record_is_in_one():
    assert {path.parent.name for path in SAVED.glob("*/*.priorly")} == {
        f"v{version + 1}" for version in range(VERSION)
    }
    assert tags_in(SAVED / "v1") == FORMAT_1_TAGS.keys()
    pinned = tags_in(CURRENT) | {*FORMAT_1_TAGS.values()}
    assert pinned == stored_types().keys(), "Add a model to tests/saved_models.py."


def test_every_stored_array_has_content_in_some_file():
    """An empty array, or one of zeros, would pin nothing about how it is read."""
    has_content = defaultdict(bool)
    for path in SAVED.glob("*/*.priorly"):
        for place, value in stored_values(priorly.load(path).model_):
            if isinstance(value, np.ndarray):
                has_content[place] |= bool(value.any())
    assert [place for place, found in has_content.items() if not found] == []


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_column_loads(kind, tmp_path):
    table = mixed_table().select("visits", "y")
    model = priorly.NaiveBayes(kind).fit(table, "y")
    model.save(tmp_path / "m.priorly")
    close(priorly.load(tmp_path / "m.priorly").predict_proba(table), model.predict_proba(table))
