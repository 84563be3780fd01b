"""Fitting and predicting on a real cluster of two worker processes."""

import logging
import os
import pickle
import signal
import socket
import sys
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import close, every_model, mixed_table

import priorly
from priorly import DataWarning, InputError, NaiveBayes
from priorly.cli import main
from priorly.data import streams
from priorly.data.labelled_data import Data
from priorly.default_model.spec import DefaultSpec
from priorly.io.source import open_source
from priorly.sampling.priority_sample import PrioritySample

dask = pytest.importorskip("dask")
dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")

TABLE = mixed_table(300).sort("y")
FRAME = TABLE.to_pandas()


@pytest.fixture(scope="module")
def client():
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address="127.0.0.1:0",  # With None, Dask would take port 8787.
        silence_logs=logging.CRITICAL,
    )
    with cluster, distributed.Client(cluster) as client:
        yield client


def partitioned(frame, cuts=(0, 0, 40, 40, 41, 130, 220, 300, 300)):
    """The first and last partitions are empty, one has a single row, and each lacks a class."""
    parts = [dask.delayed(frame[start:stop]) for start, stop in pairwise(cuts)]
    return dd.from_delayed(parts, meta=frame[:0])


@every_model()
def test_the_result_is_that_of_one_process(model, client):
    there, here = model().fit(partitioned(FRAME), "y"), model().fit(FRAME, "y")
    assert there.kinds_ == here.kinds_
    close(there.predict_proba(FRAME), here.predict_proba(FRAME))
    close(there.predict_proba(partitioned(FRAME)).compute(), here.predict_proba(FRAME))


@every_model("JointBayes")
def test_the_histograms_for_monitoring_are_those_of_one_process(model, client):
    new = mixed_table(200, seed=1).with_columns(pl.col("mass") + 15)
    there, here = (model().fit(X, "y").monitor(new)[1:] for X in (partitioned(FRAME), FRAME))
    assert there.filter(status="drifted")["column"].to_list() == ["mass"]
    close(there.sort("column")["psi"], here.sort("column")["psi"])


def test_every_prediction_is_a_lazy_array(client):
    model, frame = NaiveBayes().fit(FRAME, "y"), partitioned(FRAME)
    assert model.predict(frame).compute().tolist() == model.predict(FRAME).tolist()
    for method in (model.predict_log_proba, model.predict_joint_log_proba):
        assert dask.is_dask_collection(method(frame))
        close(np.asarray(method(frame)), method(FRAME))
    with pytest.raises(InputError, match="uses column 'size'"):
        model.predict(frame.drop(columns="size"))


@pytest.mark.parametrize("beside", [False, True])
def test_a_series_of_labels_keeps_its_name_and_is_no_feature(beside, client):
    frame, here = partitioned(FRAME), NaiveBayes().fit(FRAME, "y")
    X = frame.drop(columns="y") if beside else frame
    there = NaiveBayes().fit(X, frame.y)
    assert there.kinds_ == here.kinds_
    assert there.merge(here).model_.schema.target == "y"
    close(there.score(X, frame.y), here.score(FRAME))
    assert "size" in NaiveBayes().fit(X, frame["size"] > 1).kinds_


def test_names_that_were_forgotten_are_known_again_on_the_workers(client):
    here = pickle.loads(pickle.dumps(priorly.BayesClassifier().fit(FRAME, "y")))
    expected = here.predict_proba(FRAME)
    assert here.forget(partitioned(FRAME), "y").plan_.has_seals
    close(here.partial_fit(partitioned(FRAME), "y").predict_proba(FRAME), expected)


def test_rows_stay_on_the_workers(client):
    received = []
    gather = client.gather
    client.gather = lambda *a, **k: received.append(gather(*a, **k)) or received[-1]
    try:
        NaiveBayes().fit(partitioned(FRAME), "y")
    finally:
        del client.gather
    kinds = [type(result[0]).__name__ for result in received]
    assert kinds == ["Schema", "tuple"] and type(received[1][0][0][0]).__name__ == "Model"


def test_series_weights_updates_and_forgetting(client):
    frame = FRAME.assign(w=np.arange(300) % 3 / 2)
    X, parts = FRAME.drop(columns="y"), dd.from_pandas(frame, npartitions=4)
    model = NaiveBayes().fit(parts[list(X)], parts["y"], parts["w"])
    expected = NaiveBayes().fit(X, frame["y"], frame["w"]).predict_proba(X)
    close(model.predict_proba(X), expected)
    model.partial_fit(parts, "y").forget(frame[:100], "y").forget(parts.loc[100:], "y")
    close(model.predict_proba(X), expected)
    with pytest.raises(InputError, match="Dask Series"):
        model.fit(parts, frame["y"].to_numpy())


def test_kinds_are_settled_once_for_all_partitions(client):
    frame = FRAME[["y"]].assign(
        note=["none"] * 130 + [f"the parcel {n} came late" for n in range(170)],
        code=["1", "2"] * 65 + ["1", "2", "x", "z", "q"] * 34,
        late=[None] * 280 + [f"{n}.5" for n in range(20)],
        amount=[f"{n % 70}.25" for n in range(299)] + ["n0ne"],
    )
    with pytest.warns(DataWarning, match="Partition 6: Column 'amount', row 80: 'n0ne'"):
        there = NaiveBayes().fit(partitioned(frame), "y")
    assert list(there.kinds_.values()) == ["text", "categorical", "gaussian", "gaussian"]
    with pytest.warns(DataWarning):
        here = NaiveBayes().fit(frame, "y")
    close(there.predict_proba(frame[:-1]), here.predict_proba(frame[:-1]))


def test_a_mistake_names_its_partition(client):
    frame = FRAME.assign(w=[1] * 45 + [-1] + [1] * 254)
    with pytest.raises(InputError, match="Partition 4: The weight of row 5 is -1"):
        NaiveBayes().fit(partitioned(frame), "y", "w")


@pytest.fixture
def command(client, tmp_path, monkeypatch):
    """Return a function that runs a command here or on the cluster, with files in small pieces."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("priorly.io.base.BATCH_ROWS", 120)
    TABLE.write_parquet("rows.parquet")
    for n, part in enumerate(TABLE.iter_slices(70)):
        part.write_csv(f"{n}.csv")

    def run(line, scheduler=client.scheduler.address):
        return main(line.split() + ["--scheduler", scheduler] * bool(scheduler))

    return run


def assert_same_models():
    close(*(priorly.load(f"{name}.priorly").predict_proba(TABLE) for name in ("here", "there")))


@pytest.mark.parametrize(("name", "data"), [("qda", "*.csv"), ("auto", "rows.parquet")])
def test_the_commands_give_what_they_give_in_one_process(command, name, data):
    assert command(f"fit {data} -t y --model {name} -o here.priorly", None) == 0
    assert command(f"fit {data} -t y --model {name} -o there.priorly") == 0
    assert_same_models()
    assert command(f"update there.priorly {data}") == command(f"forget there.priorly {data}") == 0
    assert_same_models()
    for flags in ("--reasons 2", "--top b=9"):
        assert command(f"predict here.priorly {data} {flags} -o here.txt", None) == 0
        assert command(f"predict here.priorly {data} {flags} -o there.txt") == 0
        assert_frame_equal(*map(pl.read_csv, ("here.txt", "there.txt")), rel_tol=1e-9, abs_tol=0)


def test_one_text_file_is_cut_between_rows(command, monkeypatch, capsys):
    monkeypatch.setattr("priorly.io.base.BATCH_ROWS", 500)
    table = mixed_table(3000).with_columns(pl.col("note").str.replace_all(" ", '\n"'))
    table.write_csv("long.csv")
    assert len(open_source("long.csv").partitions()) > 4
    assert command("fit long.csv -t y --model naive -o here.priorly", None) == 0
    assert command("fit long.csv -t y --model naive -o there.priorly") == 0
    assert_same_models()
    assert priorly.load("there.priorly").class_count_.tolist() == [1000] * 3
    masses = pl.Series(["1.5"] * 2900 + ["oops"] + ["2.5"] * 99)
    mixed_table(3000).with_columns(mass=masses).write_csv("long.csv")
    assert command("predict here.priorly long.csv -o out.csv") == 0
    assert "'oops' in row 2,901" in capsys.readouterr().err


def test_progress_and_the_readers_notes_reach_the_client(command, client, capsys):
    TABLE[:70].with_columns(mass=pl.Series(["1.5"] * 69 + ["oops"])).write_csv("5.csv")
    assert command("fit *.csv -t y --model naive") == 0
    assert "'oops' in row 70" in "".join(capsys.readouterr())
    shares = []
    token = streams.progress.set(shares.append)
    try:
        NaiveBayes().fit(partitioned(FRAME), "y")
    finally:
        streams.progress.reset(token)
    assert shares == [n / 8 for n in range(1, 9)]


def test_a_local_cluster_is_started_and_stopped(command):
    assert command("fit *.csv -t y --model naive -o here.priorly", None) == 0
    assert command("fit *.csv -t y --model naive -o there.priorly", "local") == 0
    assert_same_models()


def test_no_scheduler_and_no_dask_are_explained(command, capsys, monkeypatch):
    monkeypatch.setattr("priorly.distributed.connecting._PATIENCE", 0.3)
    with socket.socket() as reserved:  # Ours, and not listening.
        reserved.bind(("127.0.0.1", 0))
        assert command("fit 0.csv -t y", f"127.0.0.1:{reserved.getsockname()[1]}") == 2
    assert "Cannot reach a Dask scheduler" in capsys.readouterr().err
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert command("fit 0.csv -t y", "local") == 2
    assert '"dask[dataframe,distributed]' in capsys.readouterr().err


def test_a_worker_is_killed_midway(client, tmp_path):
    ours, marker = set(client.run(os.getpid).values()), tmp_path / "killed"

    def fatal(partition):
        if len(partition) == 89 and os.getpid() in ours and not marker.exists():
            marker.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return partition

    numbers = FRAME[["size", "mass", "y"]]
    model = NaiveBayes().fit(partitioned(numbers).map_partitions(fatal, meta=numbers[:0]), "y")
    assert int(marker.read_text()) in ours
    close(model.class_count_, [100, 100, 100])
    close(model.predict_proba(numbers), NaiveBayes().fit(numbers, "y").predict_proba(numbers))


def test_the_default_models_sample_pickles():
    sample = PrioritySample.of(next(DefaultSpec().batches(Data(FRAME, "y"))))
    assert pickle.loads(pickle.dumps(sample)).n_rows == len(FRAME)
