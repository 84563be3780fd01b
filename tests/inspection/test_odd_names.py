"""Names are shown and never parsed, so a column or a class may be called anything."""

import json
import pickle

import numpy as np
import polars as pl
import pytest
from support import close, every_model

from priorly import BayesClassifier, JointBayes, NaiveBayes
from priorly.cli import main
from priorly.terms.evidence_names import joined, parts_of

RANDOM = np.random.default_rng(0)
Y = RANDOM.integers(2, size=400)
PLAIN = pl.DataFrame(
    {
        "first": np.array(["this & that", "other"])[np.where(RANDOM.random(400) < 0.95, Y, 1 - Y)],
        "second": RANDOM.choice(["u", "v"], 400),
        "third": RANDOM.integers(3, size=400),
    }
)


@every_model()
@pytest.mark.parametrize(
    "names", [("R & D", "R", "D"), ("a & b", "b & a", "counts"), ("x (month)", "x", "prior")]
)
def test_names_change_no_importance(model, names):
    odd = PLAIN.rename(dict(zip(PLAIN.columns, names, strict=True)))
    expected, actual = (model().fit(table, Y).importance(table) for table in (PLAIN, odd))
    assert actual["column"][0] == names[0]
    close(actual["bits"], expected["bits"])


def test_a_joint_cell_is_worded_column_by_column():
    table = PLAIN.select("first", "second").rename({"first": "R & D"})
    model, row = JointBayes().fit(table, Y), {"R & D": "this & that", "second": "u"}
    said = "R & D = this & that & second = u"
    assert model.reasons([row], 1).item().startswith(f"{said} (x")
    assert model.explain([row])[0].lines[1].phrase == said
    assert model.what_if(row)["column"][0] == "R & D"


def test_a_pair_of_the_default_model_keeps_its_columns_apart():
    a, b, noise = np.random.default_rng(1).integers(2, size=(3, 600))
    levels = np.array(["x & y", "z"])
    table = pl.DataFrame({"R & D": levels[a], "P & L": levels[b], "R": levels[noise]})
    model = BayesClassifier().fit(table, a ^ b)
    bits = dict(model.importance(table).select("column", "bits").rows())
    assert min(bits["R & D"], bits["P & L"]) > 0.3 > bits.get("R", 0)
    pairs = [line for line in model.explain(table[:1])[0].lines if len(parts_of(line.term)) > 1]
    assert pairs
    assert all(f"R & D = {levels[a[0]]}" in line.phrase for line in pairs)


def test_a_bag_keeps_its_table_beside_a_column_called_counts():
    table = {"counts": ["a", "b", "a"], "p": [3, 0, 2], "q": [0, 4, 1]}
    tables = NaiveBayes({"p": "multinomial", "q": "multinomial"}).fit(table, [0, 1, 0]).tables()
    assert set(tables["counts"]["value"]) == {"a", "b"}
    assert set(tables["(counts)"]["value"]) == {"p", "q"}


def test_a_column_named_like_the_part_of_a_date_is_drawn_as_itself():
    days = np.datetime64("2020-01-01") + RANDOM.integers(2000, size=400)
    model = NaiveBayes().fit({"x": days, "x (month)": PLAIN["second"]}, Y)
    assert set(model.sample(50, seed=0)["x (month)"]) == {"u", "v"}


def test_a_compound_name_survives_pickling():
    assert parts_of(pickle.loads(pickle.dumps(joined(["R & D", "b"])))) == ("R & D", "b")


@pytest.mark.parametrize(
    ("flags", "prediction"),
    [
        ([], "<=5:0"),
        (["--threshold", "a=b:c=0.001"], "a=b:c"),
        (["--costs", "a=b:c:<=5:0=999"], "a=b:c"),
    ],
)
def test_the_command_takes_names_with_equals_signs_and_colons(flags, prediction, tmp_path, capsys):
    table = PLAIN.rename({"first": "a=b", "second": "a"})
    NaiveBayes().fit(table, np.array(["<=5:0", "a=b:c"])[Y]).save(path := tmp_path / "m")
    assert main(["explain", str(path), "a=b=this & that", "a=u", "--json", *flags]) == 0
    result = json.loads(capsys.readouterr().out)
    values = {piece["term"]: piece["value"] for piece in result["evidence"]}
    assert (values["a=b"], values["a"]) == ("this & that", "u")
    assert result["prediction"] == prediction
