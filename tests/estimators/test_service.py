"""A loaded model in the threads and forked workers of a service."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import time, timedelta

import numpy as np
import polars as pl
import pytest
from support import close, every_model, mixed_table

import priorly
from priorly.persistence.registry import SPECS

TABLE = mixed_table(150)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for name, spec in SPECS.items():
        getattr(priorly, spec.title)().fit(TABLE, "y").save(folder / f"{name}.priorly")
    TABLE.write_parquet(folder / "rows.parquet")
    return folder


@pytest.mark.parametrize("name", SPECS)
def test_threads_share_a_model_from_its_first_use(name, folder):
    rows = TABLE[:30].to_dicts()
    expected = priorly.load(folder / f"{name}.priorly").predict_proba(rows)
    model, start = priorly.load(folder / f"{name}.priorly"), threading.Barrier(6)

    def serve(n):
        start.wait()
        if n % 3:
            return [list(model.predict_one(row).values()) for row in rows]
        return model.predict_proba(TABLE[:30])

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(6) as pool:
            answers = list(pool.map(serve, range(6)))
    finally:
        sys.setswitchinterval(interval)
    for answer in answers:
        close(answer, expected, 1e-7)


def python(script, folder):
    """Run a script apart, so that the tests' own imports and threads have no part in it."""
    subprocess.run([sys.executable, "-c", script], cwd=folder, check=True, timeout=300)


def test_predict_one_needs_no_data_frame(folder):
    python(
        """
import glob, sys, priorly
row = {"size": "1.5", "colour": "red", "member": True, "joined": "2024-03-01", "note": "red fox"}
for path in glob.glob("*.priorly"):
    assert abs(sum(priorly.load(path).predict_one(row).values()) - 1) < 1e-9
assert "polars" not in sys.modules
""",
        folder,
    )


@pytest.mark.skipif(not hasattr(os, "fork"), reason="This system cannot fork")
def test_predict_one_works_in_workers_forked_from_a_busy_parent(folder):
    python(
        """
import glob, multiprocessing, sys
import numpy as np, polars as pl, priorly

table = pl.read_parquet("rows.parquet")
priorly.NaiveBayes().fit(pl.concat([table] * 1000).lazy(), "y")  # Polars, threads and kernels.
assert "numba" in sys.modules
paths, rows = glob.glob("*.priorly"), table[:10].to_dicts()
models = [priorly.load(path) for path in paths]
expected = [model.predict_proba(table[:10]) for model in models]

def serve(n):
    model = models[n] if n < len(paths) else priorly.load(paths[n - len(paths)])
    return [list(model.predict_one(row).values()) for row in rows]

with multiprocessing.get_context("fork").Pool(2) as pool:
    answers = pool.map_async(serve, range(2 * len(paths))).get(120)
np.testing.assert_allclose(answers, 2 * expected, atol=1e-7)
""",
        folder,
    )


@pytest.mark.parametrize("model", [priorly.NaiveBayes, priorly.JointBayes])
@pytest.mark.parametrize(
    "hours", [time, lambda h: time(h, 0, 0, 500), lambda h: timedelta(hours=h)]
)
def test_times_and_durations_are_alike_whatever_holds_them(model, hours, tmp_path):
    table = pl.DataFrame({"v": [hours(h) for h in (9, 17, 9, 17, 10, 16)], "y": list("ababab")})
    table.write_parquet(tmp_path / "t.parquet")
    forms = [table, table.to_pandas(), table.to_dicts(), tmp_path / "t.parquet"]
    if isinstance(hours(9), time):
        plain = table.with_columns(v=pl.Series(map(str, table["v"])))
        plain.write_csv(tmp_path / "t.csv")
        forms += [plain, tmp_path / "t.csv"]
    else:
        plain = table.with_columns(pl.col("v").dt.total_seconds())
    expected = model().fit(plain, "y").predict_proba(plain)
    for training in forms:
        fitted = model().fit(training, "y")
        close(list(fitted.predict_one({"v": hours(9)}).values()), expected[0])
        for new in forms:
            close(fitted.predict_proba(new), expected)


def test_many_times_of_day_are_numbers():
    table = pl.DataFrame({"v": [time(n // 60, n % 60) for n in range(600)]})
    model = priorly.NaiveBayes().fit(table, np.arange(600) >= 300)
    assert model.kinds_ == {"v": "gaussian"}
    assert model.predict_one({"v": time(9, 0, 30)})[True] > 0.99


@pytest.mark.parametrize("cell", [np.array([1, 2]), ["red"], {"a": 1}])
@pytest.mark.parametrize("column", ["colour", "visits"])
@every_model()
def test_a_cell_of_several_values_is_refused(model, column, cell):
    fitted = model().fit(TABLE.select("visits", "colour", "member", "y"), "y")
    with pytest.raises(priorly.InputError, match="must be one number"):
        fitted.predict_one({"member": True, column: cell})
