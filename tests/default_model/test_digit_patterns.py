"""Numbers in a text speak through their shape."""

from priorly import BayesClassifier


def test_a_new_number_is_explained_by_its_pattern():
    texts = [f"please call me on {10_000 + 7 * n if n % 2 else n % 10} today" for n in range(200)]
    model = BayesClassifier().fit(texts, [n % 2 for n in range(200)])
    assert model.reasons(["call 98765"], 1).item().startswith("column_1 has digits like #####")
