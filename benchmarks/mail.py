"""Time the reading of mail, and one verdict. Usage: mail.py HAM.mbox SPAM.mbox

The times are CPU time.
"""

import mailbox
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing, suppress
from email import message_from_binary_file, policy
from functools import partial
from pathlib import Path

from timing import header, row, shown

from priorly import BayesClassifier, read_table


def modern_script(paths: list[Path]) -> None:
    """Read as the documentation of `email` shows. Tags stay in, and some charsets are refused."""
    for path in paths:
        parse = partial(message_from_binary_file, policy=policy.default)
        with closing(mailbox.mbox(path, parse)) as box:
            for mail in box:
                with suppress(LookupError, ValueError, AttributeError):
                    _ = (
                        mail["From"],
                        mail["Subject"],
                        mail.get_body(("plain", "html")).get_content(),
                    )


def legacy_script(paths: list[Path]) -> None:
    """Read with the old policy, and decode neither charsets nor encoded words nor HTML."""
    for path in paths:
        with closing(mailbox.mbox(path)) as box:
            for mail in box:
                parts = (part for part in mail.walk() if part.get_content_maintype() == "text")
                _ = mail["From"], mail["Subject"], [p.get_payload(decode=True) for p in parts]


def cpu_time(job: Callable[[], object]) -> str:
    """Return the least time of three runs, with that of any child process."""

    def now() -> float:
        return time.process_time() + os.times().children_user + os.times().children_system

    times = []
    for _ in range(3):
        start = now()
        job()
        times.append(now() - start)
    return shown(min(times))


def main(paths: list[Path]) -> None:
    header("Work", "CPU time")
    for read in (read_table, modern_script, legacy_script):
        row(read.__name__, cpu_time(partial(read, paths)))
    with tempfile.TemporaryDirectory() as folder, closing(mailbox.mbox(paths[-1])) as box:
        model = Path(folder, "filter.priorly")
        BayesClassifier().fit(paths, "label").save(model)
        for command, *flags in (["predict", "--stamp"], ["predict"], ["update", "--label=spam"]):
            line = [sys.executable, "-m", "priorly", command, model, "-", *flags]
            run = partial(
                subprocess.run, line, input=box.get_bytes(0), capture_output=True, check=True
            )
            row(" ".join([command, *flags]), cpu_time(run))


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]])
