"""Printing. Whatever comes from a user's file is shown as text, never obeyed as a control code."""

import json
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from priorly.utils.text_layout import TextTable, aligned, cut, jsonable

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def safe(text: object) -> str:
    """Spell out control characters."""
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), str(text))


def say(line: str = "") -> None:
    """Print one line of a result."""
    encoding = sys.stdout.encoding or "utf-8"
    print(safe(line).encode(encoding, "backslashreplace").decode(encoding), flush=True)


def say_lines(text: str) -> None:
    """Print a result of several lines. `say` would spell out the line breaks."""
    for line in text.split("\n"):
        say(line)


def tell(message: str) -> None:
    """Print a message that is not the result."""
    print(safe(message), file=sys.stderr)


def say_json(content: Any) -> None:
    """Print a result for a program."""
    print(json.dumps(jsonable(content), indent=2, default=str), flush=True)


def say_table(
    header: Sequence[str],
    rows: Iterable[Sequence[object]],
    right: Sequence[int] = (),
    widest: int = 48,
) -> None:
    """Print aligned columns. Those at the positions in `right` are aligned to the right."""
    names, *cells = ([cut(safe(cell), widest) for cell in row] for row in (header, *rows))
    for line in aligned(TextTable(names, cells, numeric=False), right).split("\n"):
        say(line)


@contextmanager
def notes() -> Iterator[list[str]]:
    """Collect the warnings of the block, in place of printing them. The list fills on exit."""
    gathered: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        yield gathered
    gathered += dict.fromkeys(str(warning.message) for warning in caught)
