"""A bad cache, a container, Dask's servers and Windows. The last is simulated."""

import errno
import importlib
import os
import sys
from pathlib import Path

import pytest
import typer.core
from support import EXAMPLES

import priorly
from priorly.cli import main
from priorly.distributed.connecting import connected
from priorly.utils import atomic_write, kernels, threads


@pytest.fixture
def compiled(tmp_path, monkeypatch):
    """Compile a function as a new process would, and say whether its code came from the cache."""
    (tmp_path / "tiny_kernel.py").write_text("def double(x):\n    return 2 * x\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delitem(sys.modules, "tiny_kernel", raising=False)
    double = importlib.import_module("tiny_kernel").double

    def was_cached():
        function = kernels._compile(double, set())
        assert function(21) == 42
        return bool(function.stats.cache_hits)

    return was_cached


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_an_empty_or_half_written_cache_is_written_again(compiled, tmp_path, ending, share):
    assert not compiled()
    (file,) = tmp_path.rglob(f"*.{ending}")
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    assert not compiled()
    assert compiled()


def test_a_full_disk_leaves_no_index_to_code_that_was_not_written(compiled, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("numba.core.caching.IndexDataCacheFile._save_data", full)
    assert not compiled()
    assert not list(tmp_path.rglob("*.nbi"))


def test_kernels_run_where_no_cache_can_be_written(compiled, monkeypatch):
    def refused(*_, **__):
        raise PermissionError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(os, "makedirs", refused)
    assert not compiled()
    assert not compiled()


@pytest.mark.skipif(sys.platform != "linux", reason="Control groups are a feature of Linux.")
def test_a_cpu_quota_bounds_the_threads(tmp_path, monkeypatch):
    quota, real_open, real_exists = "/sys/fs/cgroup/cpu.max", open, os.path.exists
    (tmp_path / "cpu.max").write_text("300000 100000\n")
    importlib.import_module("joblib")
    with monkeypatch.context() as patch:
        patch.delenv("OMP_NUM_THREADS", raising=False)
        patch.setattr(os, "cpu_count", lambda: 64)
        patch.setattr(os, "sched_getaffinity", lambda _: set(range(64)))
        patch.setattr(os.path, "exists", lambda path: path == quota or real_exists(path))
        patch.setattr(
            "builtins.open",
            lambda path, *rest: real_open(tmp_path / "cpu.max" if path == quota else path, *rest),
        )
        patch.setattr(threads, "_usable_cores", threads._usable_cores.__wrapped__)
        count = threads.n_threads()
    assert count == 3


def test_a_local_cluster_listens_only_for_its_own_work_on_loopback(monkeypatch):
    import psutil

    def listening():
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        sockets = [socket for process in processes for socket in process.net_connections()]
        return {tuple(socket.laddr) for socket in sockets if socket.status == psutil.CONN_LISTEN}

    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    before = listening()
    with connected("local") as client:
        opened, info = listening() - before, client.scheduler_info()
    (worker,) = info["workers"].items()
    addresses = {info["address"], worker[0], worker[1]["nanny"]}
    assert opened == {("127.0.0.1", int(address.split(":")[-1])) for address in addresses}


def held_open(monkeypatch, times):
    """Refuse so many replacements, as Windows does while a reader has the file open."""
    real, refusals = Path.replace, iter(range(times))

    def replace(draft, target):
        if next(refusals, None) is not None:
            raise PermissionError(errno.EACCES, "Access is denied")
        return real(draft, target)

    monkeypatch.setattr(Path, "replace", replace)
    monkeypatch.setattr(atomic_write, "_PAUSE", 0)


@pytest.mark.parametrize(("refusals", "status", "rows"), [(3, 0, 18), (10**6, 2, 9)])
def test_an_update_waits_for_a_reader(refusals, status, rows, tmp_path, monkeypatch, capsys):
    priorly.NaiveBayes().fit(EXAMPLES / "mood.csv", "mood").save(path := tmp_path / "m")
    held_open(monkeypatch, refusals)
    assert main(["update", str(path), str(EXAMPLES / "mood.csv")]) == status
    assert priorly.load(path).class_count_.sum() == rows
    assert ("Close any program" in capsys.readouterr().err) == bool(status)
    assert not list(tmp_path.glob("*.tmp"))


def test_only_the_readers_expand_patterns_on_windows(tmp_path, monkeypatch):
    class Windows:
        name = "nt"

        def __getattr__(self, name):
            return getattr(os, name)

    monkeypatch.chdir(tmp_path)
    Path("f").touch()  # The pattern ? would match it.
    for name in ("t1.csv", "t2.csv"):
        Path(name).write_text("x,y\nf,a\ng,b\n?,b\n")
    monkeypatch.setattr(typer.core, "os", Windows())
    arguments = [
        "fit",
        "t*.csv",
        "--target",
        "y",
        "--model",
        "naive",
        "--missing",
        "?",
        "-o",
        "m.p",
    ]
    monkeypatch.setattr(sys, "argv", ["priorly", *arguments])
    assert main() == 0
    model = priorly.load("m.p")
    assert model.class_count_.sum() == 6
    assert set(model.tables()["x"]["value"]) == {"f", "g"}
