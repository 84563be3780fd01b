"""Each warning is given where its problem was planted, and nowhere else."""

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from support import CLASSICAL, EXAMPLES, mixed_table, outside

from priorly import BayesClassifier, JointBayes, LinearDiscriminant, NaiveBayes, load, read_table
from priorly.diagnostics import check

TABLE = mixed_table(600, blanks=0.05)
NEW = mixed_table(300, seed=1, blanks=0.05)
K = np.arange(600) % 3


def warned(X, y="y", weight=None, model=NaiveBayes):
    return check(model().fit(X, y, weight).model_, X, y, weight)


def noticed(model, X):
    return check(model.model_, X)


def brief(findings):
    return [(finding.kind, *finding.columns) for finding in findings]


@pytest.fixture(scope="module", params=[NaiveBayes, LinearDiscriminant, BayesClassifier])
def saved(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "m.priorly"
    request.param().fit(TABLE, "y").save(path)
    return load(path)


@pytest.mark.parametrize("model", [*CLASSICAL, BayesClassifier])
def test_ordinary_data_is_quiet(model):
    assert not warned(TABLE, model=model)
    assert not noticed(model().fit(TABLE, "y"), NEW)


@pytest.mark.parametrize("model", [NaiveBayes, BayesClassifier])
@pytest.mark.parametrize(
    "leak",
    [
        np.array(["p", "q", "r"])[K],
        np.array(["p", "q", "r"])[(K + (np.arange(600) % 200 == 0)) % 3],
        K * 10 + np.linspace(0, 5, 600),
        np.where(K == 0, np.nan, K * 10 + np.linspace(0, 5, 600)),
        np.array([f"code{k}{i % 40}" for i, k in enumerate(K)]),
    ],
)
def test_a_leak_is_named(leak, model):
    assert brief(warned(TABLE.with_columns(after=leak), model=model)) == [("leak", "after")]


def test_a_column_that_is_filled_only_after_the_outcome_is_a_leak():
    left = np.where(K == 0, np.random.default_rng(0).random(600), np.nan)
    assert brief(warned(TABLE.with_columns(y=K == 0, left=left))) == [("leak", "left")]


def test_identifiers_and_rare_classes_are_no_leaks():
    names = [f"n{i}" for i in range(600)]
    assert not warned(TABLE.sort("y").with_row_index("n").with_columns(name=np.array(names)))
    assert not warned(TABLE.with_columns(y=np.arange(600) == 7))
    weights = np.random.default_rng(0).integers(2, 900, 600)
    assert not warned(mixed_table(600, blanks=0).with_columns(w=weights), weight="w")


@pytest.mark.parametrize("model", [NaiveBayes, BayesClassifier])
@pytest.mark.parametrize(
    ("column", "copy"),
    [
        ("size", pl.col("size") * -2.54 + 7),
        ("size", pl.col("size").exp()),
        ("mass", pl.col("mass").round(1)),
        ("mass", pl.when(pl.int_range(600) % 5 > 0).then("mass")),
        ("colour", pl.col("colour").str.reverse()),
        ("colour", pl.col("colour").replace_strict({"red": 3, "green": 0, "blue": 9, "it's": 1})),
    ],
)
def test_a_repeated_column_is_named(column, copy, model):
    found = warned(TABLE.with_columns(again=copy), model=model)
    assert brief(found) == [("repeated", column, "again")]


def test_wide_and_sparse_tables():
    random = np.random.default_rng(0)
    X = random.normal(size=(600, 5000))
    X[:, 4999], X[:, 4000] = X[:, 3] * 2, K + random.random(600) / 2
    expected = [("leak", "column_4001"), ("repeated", "column_4", "column_5000")]
    assert brief(warned(X, K)) == expected
    counts = sparse.random_array((600, 300), density=0.02, rng=0).tocsr()
    assert not warned(counts, K)
    assert not noticed(NaiveBayes().fit(counts[:400], K[:400]), counts[400:])


@pytest.mark.parametrize("model", [NaiveBayes, BayesClassifier])
@pytest.mark.parametrize("counted", [True, False])
def test_the_kidney_stones_reverse(counted, model):
    table = read_table(EXAMPLES / "kidney_stones.csv")
    if not counted:
        table = table[np.arange(8).repeat(table["count"].cast(int))].drop("count")
        table = table.with_columns(ward=np.random.default_rng(0).choice(list("abc"), 700))
    (finding,) = warned(table, "outcome", "count" if counted else None, model)
    assert (finding.kind, finding.columns) == ("simpson", ("treatment", "stone"))
    overall, within = (
        {r[0]: dict(zip(t.header, r, strict=True)) for r in t.rows} for t in finding.tables
    )
    assert overall["all rows"]["open"] == "273/350 (78.0%)"
    assert overall["all rows"]["percutaneous"] == "289/350 (82.6%)"
    assert within["small"]["open"] == "81/87 (93.1%)"
    assert within["large"]["percutaneous"] == "55/80 (68.8%)"


@pytest.mark.parametrize(("effect", "expected"), [(0.1, [("simpson", "drug", "age")]), (-0.1, [])])
def test_a_number_can_hide_an_effect(effect, expected):
    age, a, b = np.random.default_rng(0).random((3, 5000))
    drug = a < 0.05 + 0.9 * age
    table = pl.DataFrame({"drug": drug, "age": age, "y": b < 0.85 - 0.7 * age + effect * drug})
    assert brief(warned(table)) == expected


@pytest.mark.parametrize("n_rows", [12, 80, 1000])
def test_noise_is_quiet(n_rows):
    for seed in range(10):
        random = np.random.default_rng(seed)
        columns = {f"c{j}": random.choice(list("abcd")[: 2 + j % 3], 2 * n_rows) for j in range(12)}
        columns |= {f"x{j}": random.lognormal(0, 0.3 * (j + 1), 2 * n_rows) for j in range(4)}
        table = pl.DataFrame(columns | {"y": random.integers(0, 2, 2 * n_rows)})
        assert not warned(table[:n_rows])
        assert not noticed(NaiveBayes().fit(table[:n_rows], "y"), table[n_rows:])


@pytest.mark.parametrize(
    ("column", "change", "what"),
    [
        ("mass", pl.col("mass") + 12, "median"),
        ("mass", (pl.col("mass") - 102) * 3 + 102, "interquartile range"),
        ("mass", pl.when(pl.int_range(300) % 2 > 0).then("mass"), "share of blanks"),
        ("colour", pl.col("colour").replace("red", "teal"), "share of new levels"),
        ("colour", pl.col("colour").replace("green", "blue"), "share of 'blue'"),
    ],
)
def test_drift_is_named(saved, column, change, what):
    found = noticed(saved, NEW.with_columns(change.alias(column)))[0]
    assert (found.kind, found.columns, found.tables[0].rows[0][1]) == ("drift", (column,), what)


def test_a_joint_table_sees_drift_in_each_column():
    model = JointBayes().fit(NEW.select("colour", "member", "y"), "y")
    assert not noticed(model, NEW)
    (found,) = noticed(model, NEW.with_columns(pl.col("colour").replace("green", "blue")))
    assert (found.kind, found.columns) == ("drift", ("colour",))


def test_many_rare_levels_are_not_drift():
    codes = np.random.default_rng(0).integers(0, 900, 1200).astype(str)
    table = pl.DataFrame({"code": np.char.add("c", codes), "y": np.tile(K, 2)})
    model = NaiveBayes().fit(table[:600], "y")
    assert not noticed(model, table[:600])
    assert not noticed(model, table[600:])


def test_later_dates_are_not_drift(saved):
    assert not noticed(saved, NEW.with_columns(pl.col("joined").dt.offset_by("1y")))


def test_a_row_unlike_every_class_is_named(saved):
    odd = NEW.with_columns(NEW["mass"].clone().scatter(41, 400.0))
    (finding,) = noticed(saved, odd)
    assert (finding.kind, finding.tables[0].rows) == ("unlikely", ((42, "mass", "400"),))
    assert brief(noticed(saved, odd[41])) == [("unlikely", "mass")]
    assert not noticed(saved, odd[:0])


def test_rows_keep_their_numbers_in_a_sample():
    random = np.random.default_rng(0)
    X = random.normal(size=(60_000, 3))
    model = NaiveBayes().fit(X[:600], K)
    X[999::1000, 1] = -40
    (finding,) = noticed(model, X)
    assert "of the 20,000 rows checked" in finding.message
    assert {(row % 1000, *rest) for row, *rest in finding.tables[0].rows} == {
        (0, "column_2", "-40")
    }


def test_a_sorted_stream_is_judged_as_a_whole(saved, monkeypatch):
    monkeypatch.setattr("priorly.io.base.BATCH_CELLS", 500)
    new = NEW.sort("y")
    found = noticed(saved, new.with_columns(new["mass"].scatter(250, 400.0)).lazy())
    assert [finding.tables[0].rows for finding in found] == [((251, "mass", "400"),)]


def test_a_row_of_unknown_levels_is_unlikely():
    table = pl.DataFrame({name: np.array(["p", "q"])[K % 2] for name in "abcd"} | {"y": K})
    model = NaiveBayes().fit(table, "y")
    assert not noticed(model, {"a": "new", "b": "p", "c": "p", "d": "q"})
    assert noticed(model, dict.fromkeys("abcd", "new"))[0].kind == "unlikely"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("iris.csv", set()),
        ("wine.csv", set()),
        ("penguins.csv", set()),
        ("titanic.csv", set()),
        ("soybean.csv", set()),
        ("house_votes.csv", set()),
        ("german_credit.csv", set()),
        ("spambase.csv.gz", set()),
        ("telco_churn.csv.gz", set()),
        ("adult.csv.gz", {"repeated"}),  # education and education-num
        ("mushroom.csv.gz", {"simpson"}),  # Odour is strong, but no leak.
    ],
)
def test_real_tables(name, expected):
    table = read_table(outside(name)).sample(fraction=1, shuffle=True, seed=0)
    assert {finding.kind for finding in warned(table, "target")} == expected
    cut = len(table) * 7 // 10
    assert not noticed(NaiveBayes().fit(table[:cut], "target"), table[cut:])


@pytest.mark.parametrize("dated", [False, True])
def test_a_reversal_names_its_ranges_without_the_values_of_single_rows(dated):
    share, a, b = np.random.default_rng(0).random((3, 5000))
    drug = a < 0.05 + 0.9 * share
    ranked = np.datetime64("2020-01-01") + (1000 * share).astype(int) if dated else 9e4 * share
    table = pl.DataFrame({"drug": drug, "x": ranked, "y": b < 0.85 - 0.7 * share + 0.1 * drug})
    (finding,) = warned(table)
    names = [row[0] for row in finding.tables[1].rows]
    if dated:
        assert (names[0][:11], names[-1][:4]) == ("before 2020", "2022")
    else:
        assert names == ["under 22,000", "22,000 to 45,000", "45,000 to 68,000", "68,000 or more"]
