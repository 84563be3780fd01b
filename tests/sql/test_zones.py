"""The parts of a timestamp, on the column's own clock."""

from datetime import datetime, timedelta

import polars as pl
import pytest
from timestamps import ZONE, as_clock, as_text, in_zone, local_times

from priorly import BayesClassifier

TRAIN = local_times(1500)
NEW = pl.concat([local_times(300, seed=1).drop("y"), TRAIN.drop("y").clear(1)])
INSTANTS = {"when": "TIMESTAMPTZ"}


def test_times_with_no_zone(database):
    model = BayesClassifier().fit(as_clock(TRAIN), "y")
    assert model.score(as_clock(TRAIN), "y") > 0.9
    database.check(model, as_clock(NEW))
    database.check(model, as_text(NEW))


def test_a_named_zone(database):
    model = BayesClassifier().fit(TRAIN, "y")
    database.check(model, NEW, as_clock(NEW))
    database.check(model, NEW, as_text(in_zone(NEW, "Asia/Tokyo")))
    database.check(model, NEW, as_text(NEW), INSTANTS)
    # A second before and after the clocks change, and the hours of the evening that follows.
    changes = datetime(2024, 3, 10, 7), datetime(2024, 11, 3, 6)
    steps = (-1, 0, 1, *range(3600, 86_400, 3600))
    times = [change + timedelta(seconds=step) for change in changes for step in steps]
    edges = in_zone(pl.DataFrame({"when": times, "noise": 0.0}), "UTC")
    database.check(model, edges, as_text(edges))
    with pytest.raises(database.error, match=f"when.* the time in {ZONE} with no offset"):
        database.score(model, pl.DataFrame({"when": ["2150-01-01 00:00Z"], "noise": 0.0}))
    database.check(model, pl.DataFrame({"when": ["2150-01-01 19:00"], "noise": 0.0}))


def test_a_fixed_offset(database):
    model = BayesClassifier().fit(local_times(1500, zone="Etc/GMT+5"), "y")
    database.check(model, NEW, as_text(NEW))
    database.check(model, NEW, as_text(NEW), INSTANTS)


def test_offsets_as_written(database):
    model = BayesClassifier().fit(as_text(TRAIN), "y")
    database.check(model, NEW, as_text(NEW))
    database.check(model, NEW, as_clock(NEW))
    database.check(model, as_text(NEW).with_columns(pl.col("when").str.replace("00-", "00.25-")))
    if database.dialect != "sqlite":
        with pytest.raises(database.error, match=r"when.* lost the local hour"):
            database.score(model, as_text(NEW), INSTANTS)
