"""Weka's format: declarations of the columns, and then a row on each line."""

import re
from collections.abc import Iterator

import polars as pl

from priorly.io.base import BATCH_BYTES, Numbers, Request, shown
from priorly.io.csv_blocks import RowBlock
from priorly.io.csv_dialect import Dialect
from priorly.io.csv_reader import CsvReader, lines_of
from priorly.io.header import Header, Row, name_columns
from priorly.io.text_file import TextFile
from priorly.utils.errors import InputError
from priorly.values.formats import Format

_QUOTED = r"""'(?:[^'\\]|\\.|'')*+'|"(?:[^"\\]|\\.|"")*+\""""
_ATTRIBUTE = re.compile(
    rf"\s*@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{|\w+)\s*({_QUOTED}|[^\s%]*)", re.I
)
_WEIGHT = r"\{\s*([-+.\deE]+)\s*\}"
_TAIL = re.compile(rf"[\s,]*(?:{_WEIGHT}\s*)?(?:%.*)?", re.S)
# Weka wants quotes around a value with a space or a percent sign, but other writers do without.
_BETWEEN_COMMAS = re.compile(
    rf"\s*+(?:({_QUOTED})|((?:\s*+[^,\s])*?))\s*+(?:(,)(?!\s*{_WEIGHT})|(?=(?:,?\s*{_WEIGHT}\s*)?(?:%[^,]*)?$))"
)
_BETWEEN_SPACES = re.compile(rf"[\s,]*(?:({_QUOTED})|([^\s,%{{]+))")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
# Java's SimpleDateFormat as strptime has it. A pattern with another letter is left to be guessed.
_DATE_FIELDS = {"yyyy": "%Y", "y": "%Y", "yy": "%y", "EEE": "%a", "EEEE": "%A"}
_DATE_FIELDS |= {"MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m"}
_DATE_FIELDS |= {"dd": "%d", "d": "%d", "HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "a": "%p"}
_DATE_FIELDS |= {"mm": "%M", "m": "%M", "ss": "%S", "s": "%S", "SSS": "%f"}
_DATE_FIELDS |= {"D": "%j", "DDD": "%j", "Z": "%z", "X": "%z", "XX": "%z", "XXX": "%z"}


class ArffReader(CsvReader):
    """A dense ARFF file. If any row has a weight, the weights are one more column."""

    is_delimited, is_settled = False, True

    def __init__(self, text: TextFile, request: Request) -> None:
        super().__init__(text, request)
        self.layout |= {"format": "ARFF", "quote": "' or \""}

    def _read_top(self) -> None:
        lines = lines_of(next(self.text.blocks(BATCH_BYTES // 4))[0])
        start = next((n for n, line in enumerate(lines, 1) if re.match(r"(?i)\s*@data\b", line)), 0)
        found = [match for line in lines[:start] if (match := _ATTRIBUTE.match(line))]
        if not found or any(match[2].lower() == "relational" for match in found):
            raise self._refusal()
        given = [_unquoted(match[1]) for match in found]
        self.dialect, self.skipped = Dialect(",", ""), start
        is_weighted = self._has_weights(len(given))
        names = name_columns(self.name, given + ["instance_weight"] * is_weighted, self.request)
        formats = zip(names, (_format(match[2].lower(), match[3]) for match in found), strict=False)
        self.declared = {name: format for name, format in formats if format}
        if is_weighted:
            self.weight = names[-1]
            self.request.note(
                f"{self.name} gives its rows weights, which are in the column {self.weight!r}."
            )
        self.header = Header(start, len(names), dict(enumerate(names)), names)

    def _has_weights(self, width: int) -> bool:
        if not self.text.has(_WEIGHT.encode()):
            return False
        lines = (line for text in self._texts(self.dialect) for line in lines_of(text))
        return any(_cells(line, width)[1] for line in lines if "}" in line)

    def _parse_plain(self, block: RowBlock, typed: Numbers) -> pl.DataFrame | None:
        if self.weight or any(mark in block.data for mark in b"'\"%{"):
            return None
        grid = super()._parse_plain(block, typed)
        return None if grid is None or grid.null_count().sum_horizontal().item() else grid

    def _split(self, block: RowBlock) -> Iterator[Row]:
        width = self.header.width - bool(self.weight)
        for n, line in enumerate(lines_of(self.text.decode(block.data))):
            if line.lstrip().startswith("{"):
                raise self._refusal()
            row, weight = _cells(line, width)
            if len(row) == width:
                yield [*row, weight or "1"] if self.weight else row
            elif row and line.strip("\x1a\r\n"):
                raise InputError(
                    f"Line {self.text.line_at(block.start) + n:,} of {self.name} has {len(row)} "
                    f"values, but {width} attributes are declared: {shown([line.strip()])}. "
                    "Write ? for a blank, and put quotes around a value that holds a comma."
                )

    def _parse_lines(self, data: bytes) -> pl.DataFrame | None:
        width = self.header.width - bool(self.weight)
        rows = (_cells(line, width) for line in lines_of(self.text.decode(data)))
        full = [[*row, weight or "1"] for row, weight in rows if len(row) == width]
        return self._grid([row[: self.header.width] for row in full])

    def _rows(self, grid: pl.DataFrame, last: bool) -> pl.DataFrame:
        return self._named(grid)  # Every row is data.

    def _refusal(self) -> InputError:
        return InputError(
            f"{self.name} is ARFF that is sparse, relational or incomplete. Save it as CSV."
        )


def _cells(line: str, width: int) -> tuple[Row, str]:
    """Return the values on a line, and its weight if it has one."""
    line = line.strip()
    if not line or line[0] == "%":
        return [], ""
    if not re.search("""['"%{]""", line) and len(row := line.split(",")) == width:
        return row, ""
    row, position = [], 0
    while match := _BETWEEN_SPACES.match(line, position):
        row.append(_unquoted(match[1]) if match[1] else match[2])
        position = match.end()
    if len(row) == width and (tail := _TAIL.fullmatch(line, position)):
        return row, tail[1] or ""
    row, position = [], 0
    while match := _BETWEEN_COMMAS.match(line, position):
        row.append(_unquoted(match[1]) if match[1] else match[2])
        position = match.end()
        if not match[3]:
            break
    tail = _TAIL.fullmatch(line, position)
    return row, (tail and tail[1]) or ""


def _unquoted(value: str) -> str:
    if value[:1] not in ("'", '"'):
        return value
    quote, body = value[0], value[1:-1]
    if "\\" not in body:
        return body.replace(quote * 2, quote)

    def meant(match: re.Match[str]) -> str:
        if match[1] or match[2]:
            return chr(int(match[1], 16) if match[1] else int(match[2], 8))
        return _ESCAPES.get(match[0][1], match[0][1])

    escape = rf"""\\u([0-9a-fA-F]{{4}})|\\([0-3][0-7]{{2}})|\\[nrt\\'"%]|{quote}{quote}"""
    text = re.sub(escape, meant, body)
    # Java escapes some characters as two surrogates, which this joins.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _format(kind: str, pattern: str) -> Format | None:
    """Return the format that a declaration states, if it says more than the cells would."""
    if kind in ("{", "string"):
        return Format("label", missing=("?",))
    if kind != "date" or not pattern:
        return None
    pieces = re.finditer(r"'([^']*)'|([A-Za-z])\2*|.", _unquoted(pattern))
    fields = [
        _DATE_FIELDS.get(piece[0]) if piece[2] else (piece[1] or piece[0]).replace("%", "%%")
        for piece in pieces
    ]
    is_known = None not in fields and ("%Y" in fields or "%y" in fields)
    return Format("date", date_format="".join(map(str, fields))) if is_known else None
