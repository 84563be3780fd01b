"""Worker processes on this machine, which listen only on loopback and serve no web pages."""

import logging
from typing import Any

import distributed
from distributed.system import MEMORY_LIMIT

from priorly.utils.threads import n_threads

_HOST = "127.0.0.1"


class _NoHttp:
    """Dask starts an HTTP server on each node even with no dashboard, the scheduler's on 8787."""

    def start_http_server(self, *arguments: Any, **options: Any) -> None:
        """Start none."""


class _Scheduler(_NoHttp, distributed.Scheduler):
    pass


class _Worker(_NoHttp, distributed.Worker):
    pass


def local_cluster() -> Any:
    """Start a scheduler, and a worker process for each core."""
    count = n_threads()
    options = {
        "worker_class": _Worker,
        "host": _HOST,
        "nthreads": 1,
        "memory_limit": MEMORY_LIMIT // count,
        "dashboard": False,
        "silence_logs": logging.CRITICAL,
    }
    dask: Any = distributed
    return dask.SpecCluster(
        workers={i: {"cls": dask.Nanny, "options": options} for i in range(count)},
        scheduler={"cls": _Scheduler, "options": {"host": _HOST, "port": 0, "dashboard": False}},
        silence_logs=logging.CRITICAL,
    )
