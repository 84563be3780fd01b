"""Short strings are levels, text or identifiers, whichever helps held-out rows."""

import numpy as np
import polars as pl
import pytest

from priorly import BayesClassifier, NaiveBayes, load
from priorly.utils.errors import LeftOutWarning

SHOPS = {
    "food": ["GROCERMART", "FRESHFARE", "BAKEHOUSE"],
    "travel": ["SKYWAYS", "RAILCARD", "CITYCABS"],
    "bills": ["POWERGRID", "AQUAWORKS", "FIBRENET"],
}


def bank(n_rows, seed, separator="*"):
    random = np.random.default_rng(seed)
    y = random.choice(list(SHOPS), n_rows)
    numbers = 100_000 + random.choice(900_000, n_rows, replace=False)
    shops = (SHOPS[k][i] for k, i in zip(y, random.integers(3, size=n_rows), strict=True))
    lines = [f"{shop}{separator}{number}" for shop, number in zip(shops, numbers, strict=True)]
    return pl.DataFrame({"line": lines, "amount": random.lognormal(3, 1, n_rows), "y": y})


@pytest.mark.parametrize(("n_rows", "separator"), [(300, "*"), (300, ""), (21_000, "*")])
def test_bank_lines_are_read_for_their_shops(n_rows, separator):
    model = BayesClassifier().fit(bank(n_rows, 0, separator), "y")
    assert model.kinds_["line"] == "text"
    assert model.score(bank(500, 1, separator)) == 1


def test_bank_lines_in_a_file_are_explained_saved_and_updated(tmp_path):
    bank(300, 0).write_csv(tmp_path / "bank.csv")
    fitted = BayesClassifier().fit(tmp_path / "bank.csv", "y")
    fitted.save(tmp_path / "m.priorly")
    new = pl.DataFrame({"line": ["GROCERMART*123456"], "amount": [20.0]})
    for model in (fitted, load(tmp_path / "m.priorly")):
        assert model.reasons(new, 1).item().startswith("line has grocermart")
        assert model.partial_fit(bank(100, 2), "y").score(bank(200, 1)) == 1


def test_a_declared_category_stays_one():
    model = BayesClassifier({"line": "categorical"}).fit(bank(300, 0), "y")
    assert model.kinds_["line"] == "categorical"


@pytest.mark.parametrize("code", ["C{:05d}", "order-{}", "random"])
def test_identifiers_stay_out_although_the_rows_are_sorted_by_class(code):
    random = np.random.default_rng(0)
    codes = [random.bytes(8).hex() if code == "random" else code.format(i) for i in range(1500)]
    table = bank(1500, 0).sort("y").with_columns(line=pl.Series(codes))
    with pytest.warns(LeftOutWarning, match="line"):
        assert BayesClassifier().fit(table, "y").kinds_["line"] == "identifier"


def test_rare_levels_whose_spelling_says_nothing_stay_levels():
    random = np.random.default_rng(0)
    names = np.array(["".join(random.choice(list("abcdefgh"), 9)) for _ in range(1500)])
    at = random.integers(1500, size=2000)
    y = (random.random(1500) < 0.5)[at]
    assert BayesClassifier().fit({"shop": names[at], "y": y}, "y").kinds_["shop"] == "categorical"


@pytest.mark.parametrize("model", [BayesClassifier, NaiveBayes])
def test_a_few_long_answers_are_categories(model):
    answers = ["5 to 7 hours", "7 to 9 hours", "less than 5 hours", "more than 9 hours"] * 25
    y = [answer[0].isdigit() for answer in answers]
    assert model().fit({"sleep": answers, "y": y}, "y").kinds_["sleep"] == "categorical"
    # Unnamed strings, and those that are named as text, may yet be asked about in other words.
    assert set(model().fit(answers, y).kinds_.values()) == {"text"}
    assert model().fit({"message": answers, "y": y}, "y").kinds_["message"] == "text"


def test_comments_among_a_common_placeholder_stay_text():
    said = ["nothing to add here"] * 300 + [f"the lift broke down {i} times" for i in range(30)]
    model = NaiveBayes().fit({"more": said, "y": [0] * 300 + [1] * 30}, "y")
    assert model.kinds_["more"] == "text"
