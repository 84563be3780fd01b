"""The report as its reader uses it."""

import numpy as np
import polars as pl
import pytest
from report_page import field, shown
from support import EXAMPLES, close, mixed_table

import priorly


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    path, table = tmp_path_factory.mktemp("mixed") / "report.html", mixed_table(300)
    model = priorly.BayesClassifier().fit(table, "y")
    model.report(table, path=path, folds=2)
    return model, path


def test_the_form_follows_each_control(opened, mixed):
    model, path = mixed
    page, row = opened(path), {}
    page.get_by_role("button", name="Typical c").click()
    assert np.argmax(shown(page)) == 2
    page.get_by_role("button", name="Clear").click()
    case = {
        "size": 0.8,
        "colour": "it's",
        "member": "true",
        "joined": "2024-05-06",
        "note": "Fox sun",
    }
    for name, value in case.items():
        before, control = shown(page), field(page, name)
        close(before, list(model.predict_one(row).values()), 1e-6)
        (control.select_option if name in ("colour", "member") else control.fill)(str(value))
        row[name] = True if value == "true" else value
        assert shown(page) != before
    close(shown(page), list(model.predict_one(row).values()), 1e-6)
    assert sorted(page.locator("#words mark").all_inner_texts())[0] == "fox"
    page.get_by_role("slider", name="mass").fill("95")
    close(shown(page), list(model.predict_one(row | {"mass": 95}).values()), 1e-6)


def test_it_fits_a_phone_and_prints(opened, mixed):
    page = opened(mixed[1])
    page.set_viewport_size({"width": 340, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    assert page.locator("#pinned").is_visible()
    assert 3 <= page.pdf(format="A4").count(b"/Type /Page\n") <= 7


def test_the_mood_example_with_its_derivation(opened, tmp_path):
    model = priorly.NaiveBayes(m=3).fit(EXAMPLES / "mood.csv", "mood")
    model.report(EXAMPLES / "mood.csv", path=tmp_path / "r.html")
    page = opened(tmp_path / "r.html")
    for name, value in {"tie": "yellow", "breakfast": "bread", "drink": "juice"}.items():
        field(page, name).select_option(value)
    close(shown(page)[0], 0.568206, 1e-6)
    assert page.locator("#contest").inner_text() == "The odds of good against bad"
    cells = page.locator("#evidence span:not(.track)").all_inner_texts()
    assert dict(zip(cells[::2], cells[1::2], strict=True))["drink: juice"] == "× 1.6"


def test_the_slider_counts_what_decide_would_flag(opened, tmp_path):
    train, test = (priorly.monte_carlo(n, seed=n) for n in (300, 500))
    model = priorly.LinearDiscriminant().fit(train, "y").with_rule(threshold={1: 0.375})
    model.report(test, path=tmp_path / "r.html", test=True)
    page, real = opened(tmp_path / "r.html"), test["y"].to_numpy() == 1

    def counts(threshold):
        said = model.decide(test, threshold={1: threshold}) == 1
        return [(a & b).sum() for a in (real, ~real) for b in (said, ~said)]

    def on_page():
        names = ("caught", "missed", "alarms", "passed")
        threshold = float(page.inner_text("#cut-value").rstrip("%")) / 100
        assert [int(page.inner_text(f"#cut-{name}")) for name in names] == counts(threshold)
        return threshold

    assert on_page() == 0.375
    page.fill("#cut-slider", "90")
    assert on_page() > 0.75
    page.fill("#cost-miss", "9")
    page.click("#cut-best")
    least = min(np.dot(counts(t / 100), [0, 9, 1, 0]) for t in range(101))
    cost = np.dot(counts(on_page()), [0, 9, 1, 0])
    assert cost <= least
    assert page.inner_text("#cut-cost") == f"Total cost: {cost}."


def test_users_text_stays_text(opened, tmp_path):
    odd = ["</script><b id=x>", "<!--<script>", '"><i id=x>', "{{ 7 * 7 }} $\\bad{$", "__proto__"]
    k = np.arange(100) % 5
    columns = {
        name: np.array(odd)[(k + j * (np.arange(100) % 7 == 0)) % 5]
        for j, name in enumerate(odd, 1)
    }
    table = pl.DataFrame(columns | {"<u id=x>": np.array(odd)[k]})
    model = priorly.JointBayes().fit(table, "<u id=x>")
    model.report(table, path=tmp_path / "r.html", title=odd[0], form=True)
    page = opened(tmp_path / "r.html")
    assert page.locator("#x").count() == 0
    assert page.title() == page.inner_text("h1") == odd[0]
    assert sorted(page.locator("#chances span:first-child").all_inner_texts()) == sorted(odd)
    assert set(odd) <= set(page.locator("#columns svg text").all_text_contents())
    page.get_by_role("button", name="Clear").click()
    field(page, "__proto__").select_option(odd[2])
    close(shown(page), list(model.predict_one({"__proto__": odd[2]}).values()), 1e-6)
