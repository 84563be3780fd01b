"""The threads that share out a call's work."""

import os
import subprocess
import sys
import threading
import time

import pytest

from priorly.utils.threads import in_parallel


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")


def workers(count=2):
    together = threading.Barrier(count)

    def job(_):
        together.wait(30)
        return threading.current_thread()

    return set(in_parallel(job, range(count)))


def test_calls_reuse_their_threads_so_freed_memory_is_used_again():
    assert len(set().union(*(workers() for _ in range(20)))) == 2


def test_the_number_of_threads_follows_the_setting(monkeypatch):
    workers()
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert len(workers(3)) == 3


def test_each_caller_has_workers_of_its_own_that_end_with_it():
    theirs = set()
    caller = threading.Thread(target=lambda: theirs.update(workers()))
    caller.start()
    caller.join()
    for worker in theirs:
        worker.join(30)
    assert len(theirs - workers()) == 2
    assert not any(worker.is_alive() for worker in theirs)


def test_no_job_is_still_running_when_an_error_is_raised():
    started, ended = threading.Event(), []

    def job(item):
        if not item:
            started.wait(30)
            raise KeyError(item)
        started.set()
        time.sleep(0.05)
        ended.append(item)

    with pytest.raises(KeyError):
        in_parallel(job, range(2))
    assert ended == [1]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="This system cannot fork")
def test_a_forked_child_works_and_exits_without_its_parents_threads():
    program = """
import os, signal
from priorly.utils.threads import in_parallel
in_parallel(abs, range(9))
if child := os.fork():
    raise SystemExit(os.waitpid(child, 0)[1] != 0)
signal.alarm(30)
print(in_parallel(abs, [-1, -2]))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert done.stdout.strip() == b"[1, 2]"


def test_work_goes_on_after_the_main_thread_has_returned():
    program = """
import threading
from priorly.utils.threads import in_parallel
def serve():
    threading.main_thread().join()
    print(in_parallel(abs, [-1, -2]))
threading.Thread(target=serve).start()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert done.stdout.strip() == b"[1, 2]"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="This system cannot fork")
@pytest.mark.parametrize("lock", ["threads._blas_lock", "kernels.loading", "global_compiler_lock"])
def test_a_lock_that_another_thread_held_is_open_in_a_forked_child(lock):
    program = f"""
import os, signal, threading, time
from numba.core.compiler_lock import global_compiler_lock
from priorly.utils import kernels, threads
taken = threading.Event()
def hold():
    with {lock}:
        taken.set()
        time.sleep(0.2)
threading.Thread(target=hold).start()
taken.wait()
if child := os.fork():
    raise SystemExit(os.waitpid(child, 0)[1] != 0)
signal.alarm(30)
with {lock}:
    print("open")
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert done.stdout.strip() == b"open"
