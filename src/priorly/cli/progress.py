"""One line on a terminal that shows what a long job is doing, and vanishes when it ends."""

import logging
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from priorly.cli.terminal import safe

QUIET_SECONDS = 1.0
"""A job that ends sooner shows nothing, and does not wait for the drawing library to load."""


class _Line(logging.Filter):
    """The job's name and time, with the share of a file read or else the library's last message."""

    def __init__(self, doing: str) -> None:
        super().__init__()
        self.doing, self.start = doing, time.monotonic()
        self.share: float | None = None
        self.message = ""
        self.live: Any = None

    def read(self, share: float) -> None:
        self.share, self.message = share if share < 1 else None, ""

    def filter(self, record: logging.LogRecord) -> bool:
        """Take a message of progress, which would otherwise be printed on a line of its own."""
        if record.levelno > logging.INFO:
            return True
        self.message = safe(record.getMessage())
        return False

    def show(self) -> None:
        from rich.console import Console
        from rich.live import Live

        console = Console(stderr=True)
        self.live = Live(self, console=console, transient=True, redirect_stdout=False)
        self.live.start(refresh=True)

    def __rich__(self) -> Any:
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        minutes, seconds = divmod(int(time.monotonic() - self.start), 60)
        share, line = self.share, Table.grid(padding=(0, 1))
        line.add_row(
            Text(f"{self.doing} {minutes}:{seconds:02}"),
            ProgressBar(None if share is None else 1, share or 0, width=12),
            Text(self.message if share is None else f"{share:.0%} read. {self.message}"),
        )
        return line


@contextmanager
def progress_bar(doing: str, wanted: bool = True) -> Iterator[None]:
    """Show the block's progress, if it is `wanted` and standard error is a terminal."""
    from priorly.data.streams import progress

    if not (wanted and sys.stderr.isatty()):
        yield
        return
    line, logger = _Line(doing), logging.getLogger("priorly")
    timer = threading.Timer(QUIET_SECONDS, line.show)
    token = progress.set(line.read)
    logger.addFilter(line)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
        logger.removeFilter(line)
        progress.reset(token)
        if line.live:
            line.live.stop()
