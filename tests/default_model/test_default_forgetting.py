"""What only forgotten rows had leaves a default model, which still updates and merges exactly."""

import pickle
import re
from functools import reduce

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone
from support import close, summed_evidence

from priorly import BayesClassifier, load
from priorly.inspection.importance import importance

SECRETS = ["vermilion", "platinum", "zanzibar", "diagnosis", "秘", "x#y#z"]


def table(n_rows, seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(n_rows, 4))
    colour = random.choice(["red", "green", "blue"], n_rows)
    y = ((np.sin(3 * x[:, 0]) > x[:, 1]) + (colour == "red") * (x[:, 2] * x[:, 3] > 0) * 1) % 3
    hints = np.where(random.random(n_rows) < 0.3, y, 3)
    notes = np.array(["the fox saw a hen", "the hen saw a fox", "a fox saw the hen", "a hen"])
    labels = np.array(["gold", "iron", "tin"])
    rare = np.where(random.random(n_rows) < 0.4, 40 * y + random.integers(40, size=n_rows), 120)
    notes = [
        f"{note} w{'abcdefghijk'[i // 11]}{'abcdefghijk'[i % 11]}"
        for note, i in zip(notes[hints], rare, strict=True)
    ]
    return pl.DataFrame(x).with_columns(colour=colour, note=pl.Series(notes), y=labels[y])


def customers(seed):
    """Rows with a level, words and a class of their own, and the pair "hen fox" of common words."""
    rows = table(120, seed).with_columns(
        colour=pl.lit("vermilion"), note=pl.lit("hen fox zanzibar diagnosis 秘密 x1y2z")
    )
    return pl.concat([rows[:90].with_columns(y=pl.lit("platinum")), rows[90:]])


NORTH, SOUTH, NEW = table(900, 0), table(900, 1), table(60, 2)
OURS, THEIRS = customers(3), customers(4)
ASKED = pl.concat([NEW, customers(5)[::10]])


def on(plan, *parts):
    return BayesClassifier(plan=plan).fit(pl.concat(parts), "y")


def restored(model):
    return pickle.loads(pickle.dumps(model))


def alike(model, other, rows=ASKED):
    assert model.classes_.tolist() == other.classes_.tolist()
    close(model.predict_proba(rows), other.predict_proba(rows))


@pytest.fixture(scope="module")
def whole():
    model = BayesClassifier({"note": "text"}).fit(pl.concat([NORTH, SOUTH, OURS, THEIRS]), "y")
    kinds = {name.split()[0] for name in model.plan_.parts}
    assert kinds >= {"stages", "word", "words"} and model.plan_.parts["stages"].tables
    return model


@pytest.fixture
def named(tmp_path):
    """Return the secrets that are in a model's file or in its pickle."""

    def named(model):
        if model.class_count_.any():
            model.predict_proba(NEW)  # It fills the caches.
        model.save(path := tmp_path / "m.priorly")
        assert load(path).plan_ == model.plan_
        content = path.read_bytes() + pickle.dumps(model)
        spellings = {s: (s.encode(), s.encode("unicode_escape")) for s in SECRETS}
        return [secret for secret, forms in spellings.items() if any(f in content for f in forms)]

    return named


def test_names_go_with_their_last_row_and_other_predictions_stay(whole, named):
    model = restored(whole).forget(OURS, "y")
    assert named(model) == SECRETS and model.plan_ == whole.plan_
    assert named(model.forget(THEIRS, "y")) == []
    alike(model, on(whole.plan_, NORTH, SOUTH), NEW)
    alike(model, on(model.plan_, NORTH, SOUTH))
    weights = model.model_.statistics["word and n-gram weights of note"]
    assert 0 < np.count_nonzero(weights.support) < len(weights.support)
    assert model.plan_ == whole.plan_


def test_a_forgotten_name_acts_as_one_never_seen(whole):
    model = restored(whole).forget(pl.concat([OURS, THEIRS]), "y")
    old, new = (
        NEW.with_columns(colour=pl.lit(colour), note=pl.col("note") + word)
        for colour, word in [("vermilion", " zanzibar diagnosis"), ("mauve", " quite new")]
    )
    close(model.predict_proba(old), model.predict_proba(new), 0)
    close(summed_evidence(model, old), model.predict_joint_log_proba(old))


def test_rows_that_come_back_restore_the_model_and_can_go_again(whole, named, tmp_path):
    gone = pl.concat([OURS, THEIRS, SOUTH])
    on(whole.plan_, NORTH, gone).forget(gone, "y").save(tmp_path / "less.priorly")
    model = load(tmp_path / "less.priorly").partial_fit(gone, "y")
    assert named(model) == SECRETS
    alike(model, whole)
    assert named(model.forget(gone, "y")) == []
    alike(model, on(whole.plan_, NORTH))


def test_a_level_comes_back_in_another_spelling(whole):
    shouted = OURS.with_columns(colour=pl.lit("VERMILION"))
    model = on(whole.plan_, NORTH).partial_fit(shouted, "y")
    assert model.plan_ == whole.plan_
    alike(model, on(whole.plan_, NORTH, OURS))


def test_levels_that_differ_only_in_case_and_numbered_classes_come_back_apart():
    rows = pl.DataFrame({"c": ["Yes", "yes", "no"] * 60, "y": [10, 2, 1] * 60})
    whole, gone = BayesClassifier().fit(rows, "y"), rows.filter(pl.col("c") != "no")
    model = restored(on(whole.plan_, rows).forget(gone, "y"))
    for part in gone.partition_by("c"):
        model.partial_fit(part, "y")
    alike(model, whole, rows)


def test_sql_and_the_report_show_no_seal(whole, tmp_path):
    model = on(whole.plan_, NORTH)
    model.report(NEW, "y", path=tmp_path / "r.html", test=True)
    plain = restored(BayesClassifier({"note": "ignore"}).fit(pl.concat([NORTH, OURS]), "y"))
    shown = (tmp_path / "r.html").read_text() + plain.forget(OURS, "y").to_sql("t", "duckdb")
    assert not re.search("sealed [0-9a-f]{16}|vermilion", shown)


def test_a_plan_that_is_a_parameter_forgets_too(whole, named):
    model = on(whole.plan_, NORTH, OURS).forget(OURS, "y")
    assert named(model) == []
    alike(model.partial_fit(SOUTH, "y"), on(whole.plan_, NORTH, SOUTH), NEW)
    assert named(whole) == SECRETS


def test_a_site_names_only_what_it_has_rows_for(whole, named):
    model = on(whole.plan_, NORTH)
    assert named(restored(whole).fit_alike(NORTH, "y")) == []
    alike(model.partial_fit(OURS, "y"), on(whole.plan_, NORTH, OURS))


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2), (2, 0, 1), (1, 2, 0)])
def test_sites_merge_exactly_after_one_has_forgotten(whole, named, order):
    sites = [
        on(whole.plan_, NORTH, OURS).forget(OURS, "y"),
        on(whole.plan_, SOUTH),
        on(whole.plan_, THEIRS),
    ]
    model = reduce(BayesClassifier.merge, (sites[i] for i in order))
    assert model.plan_ == whole.plan_
    alike(model, on(whole.plan_, NORTH, SOUTH, THEIRS))
    assert named(model.forget(THEIRS, "y")) == []
    alike(model, on(whole.plan_, NORTH, SOUTH), NEW)


def test_a_merge_brings_no_name_back_without_rows(whole, named):
    north = on(whole.plan_, NORTH, OURS).forget(OURS, "y")
    for south in (on(whole.plan_, SOUTH), on(whole.plan_, SOUTH, THEIRS).forget(THEIRS, "y")):
        for model in (north.merge(south), south.merge(north)):
            assert named(model) == []
            alike(model, on(whole.plan_, NORTH, SOUTH), NEW)


def test_sites_that_forgot_different_names_merge(whole):
    blue, rest = (SOUTH.filter(pl.col("colour").eq("blue") == side) for side in (True, False))
    north = on(whole.plan_, NORTH, OURS).forget(OURS, "y")
    south = on(whole.plan_, SOUTH, THEIRS).forget(blue, "y")
    alike(north.merge(south), on(whole.plan_, NORTH, rest, THEIRS))


def test_names_that_came_back_at_one_site_merge(whole):
    north = on(whole.plan_, NORTH, OURS).forget(OURS, "y").partial_fit(OURS, "y")
    alike(north.merge(on(whole.plan_, SOUTH, THEIRS)), whole)


@pytest.mark.parametrize("column", ["colour", "y"])
def test_plans_that_differ_only_in_their_names_stay_apart_in_a_merge(column):
    rows = pl.DataFrame({"colour": ["u", "v"] * 20, "y": ["a", "b"] * 20})
    first, second = (
        restored(BayesClassifier().fit(t, "y"))
        for t in (rows, rows.with_columns(pl.col(column) + "x"))
    )
    assert first.plan_ != second.plan_
    assert len(first.merge(second).model_.spec.members) == 2


def test_a_name_stays_while_rows_are_counted_under_another_spelling_of_it(whole):
    shouted = THEIRS.with_columns(colour=pl.lit("VERMILION"))
    model = on(whole.plan_, NORTH, OURS, shouted).forget(OURS, "y")
    alike(model.forget(shouted, "y"), on(model.plan_, NORTH))
    assert b"vermilion" not in pickle.dumps(model).lower()


def test_a_column_can_lose_all_its_levels_and_pairs(whole, named):
    bare = SOUTH.with_columns(colour=pl.lit(None, pl.String), note=pl.lit("hen"))
    rows = pl.concat([NORTH, SOUTH, OURS, THEIRS])
    model = on(whole.plan_, rows, bare).forget(rows, "y")
    assert named(model) == []
    close(summed_evidence(model, NEW), model.predict_joint_log_proba(NEW))
    assert np.isfinite(list(importance(model.model_).values())).all()
    alike(model.partial_fit(NORTH, "y"), on(model.plan_, bare, NORTH))


@pytest.mark.parametrize("prepare", [lambda model: model, restored])
def test_a_model_that_lost_every_row_names_nothing_and_learns_afresh(named, prepare):
    rows = pl.concat([NEW, OURS])
    first = BayesClassifier({"note": "text"}).fit(rows, "y")
    model = prepare(clone(first).fit(rows, "y")).forget(rows, "y")
    assert named(model) == []
    alike(model.partial_fit(rows, "y"), first)


def test_a_given_plan_fits_as_well_after_forgetting(whole):
    model = on(whole.plan_, NORTH, OURS).forget(pl.concat([NORTH, OURS]), "y")
    alike(model.fit(pl.concat([NORTH, SOUTH, OURS, THEIRS]), "y"), whole)


def test_a_site_that_lost_every_row_still_merges(whole):
    empty, south = (
        on(whole.plan_, NORTH, OURS).forget(pl.concat([NORTH, OURS]), "y"),
        on(whole.plan_, SOUTH),
    )
    alike(empty.merge(south), south, NEW)
    alike(south.merge(empty), south, NEW)
