"""JSON Lines, which is streamed, and JSON, which is read whole."""

import json
import re
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from priorly.io.base import (
    BATCH_BYTES,
    Chunks,
    FileReader,
    Numbers,
    Request,
    check_width,
    sample_frames,
    shown,
)
from priorly.io.files import well_formed
from priorly.io.header import find_header, name_columns
from priorly.io.text_file import TextFile
from priorly.utils.errors import InputError
from priorly.values.column_parsing import cast_to, common_dtype, spell, unnest

MAX_JSON = 256 << 20
_NOT_DATA = ("//", "```")


def open_json(text: TextFile, start: str, request: Request) -> FileReader:
    """Open either kind of JSON. `start` is the head of the text, less any comments."""
    first, _, rest = start.partition("\n")
    if (
        first.startswith("{")
        and first.rstrip().endswith("}")
        and rest.lstrip().startswith(("{", *_NOT_DATA))
    ):
        return JsonLinesReader(text, request)
    whole, size = [], 0
    for block, _ in text.blocks(BATCH_BYTES):
        whole.append(block)
        if (size := size + len(block)) > MAX_JSON:
            raise InputError(
                f"{text.name} is JSON of more than {MAX_JSON >> 20} MB, which is the limit. "
                "Save it as JSON Lines, which may be of any size."
            )
    skipped = text.head[: len(text.head) - len(start)]
    body = "".join(whole)[len(skipped) :].rstrip().removesuffix("```")
    frame, has_header = _table(text.name, _load(text.name, body, skipped.count("\n")), request)
    frame.columns = name_columns(text.name, frame.columns, request)
    reader = FileReader(text.name, frame, text.layout | {"format": "JSON"})
    reader.separator, reader.has_loose_types, reader.has_header = ",", True, has_header
    return reader


class JsonLinesReader(FileReader):
    """An object on each line. A first pass finds all the keys, since any line may add one."""

    separator, has_loose_types = ",", True

    def __init__(self, text: TextFile, request: Request) -> None:
        self.text = text
        self.schemas: dict[int, pl.Schema] = {}  # Each block's, by first line, to infer it once.
        self.key_types: dict[str, pl.DataType] = {}
        self.is_in_memory = text.fits(BATCH_BYTES)
        frames = map(self._learn_keys, (frame for frame, _ in self._frames()))
        samples = list(frames) if self.is_in_memory else sample_frames(frames)
        keys = _leaves(self.key_types)
        self.names = dict(zip(keys, name_columns(text.name, keys, request), strict=True))
        sample = pl.concat(map(self._complete, samples))
        super().__init__(text.name, sample, text.layout | {"format": "JSON Lines"})

    def stream(self, columns: Sequence[str], numbers: Numbers) -> Chunks:
        return ((self._complete(frame), progress) for frame, progress in self._frames())

    def _learn_keys(self, frame: pl.DataFrame) -> pl.DataFrame:
        for key, dtype in frame.schema.items():
            self.key_types[key] = common_dtype(self.key_types.get(key, dtype), dtype)
        check_width(self.text.name, len(self.key_types))
        return frame

    def _complete(self, frame: pl.DataFrame) -> pl.DataFrame:
        blank = pl.repeat(None, frame.height, eager=True)
        return pl.DataFrame(
            _cast(frame.get_column(key, default=blank), self.key_types[key]).alias(name)
            for key, name in self.names.items()
        )

    def _frames(self) -> Chunks:
        n_lines = 0
        for block, progress in self.text.blocks(BATCH_BYTES):
            frame = self._parse_plain(block, n_lines)
            yield self._parse(block, n_lines) if frame is None else frame, progress
            n_lines += block.count("\n")

    def _parse_plain(self, block: str, n_lines: int) -> pl.DataFrame | None:
        """Return a block as Polars reads it, if that gives the cells which `_parse` would."""
        if self.text.whole or _has_many_keys(block):
            return None
        schema = self.schemas.get(n_lines)
        try:
            nested = pl.read_ndjson(block.encode(), schema=schema, infer_schema_length=None)
            frame = unnest(nested.lazy()).collect()
        except pl.exceptions.PolarsError:  # NaN, comments, or values of mixed types.
            return None
        if schema is None and not all(_is_as_written(cells, block) for cells in frame):
            return None
        self.schemas[n_lines] = nested.schema
        return frame

    def _parse(self, block: str, n_lines: int) -> pl.DataFrame:
        rows = []
        for n, line in enumerate(block.split("\n"), n_lines):
            if line.strip() and not line.lstrip().startswith(_NOT_DATA):
                rows.append(_load(self.text.name, line, n))
                if not isinstance(rows[-1], dict):
                    raise InputError(
                        f"Line {n + 1:,} of {self.text.name} is not a JSON object: "
                        f"{shown([line])}. Give each row as an object on one line."
                    )
        return _from_objects(self.text.name, rows)


def _cast(cells: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Return a block's column in the file's dtype, spelled as if the file were one block."""
    if dtype == pl.String and cells.dtype.is_float():
        return pl.Series(map(_text, cells.to_list()), dtype=pl.String)
    return cast_to(cells, dtype)


def _is_as_written(cells: pl.Series, block: str) -> bool:
    """Say whether Polars can have kept every value: it forces a column's into one type."""
    if cells.dtype.is_numeric():
        return not (cells.cast(pl.Float64).abs() >= 2.0**63).any()
    if cells.dtype != pl.String:
        lists = [pl.List(item) for item in (pl.String, pl.Int64, pl.Float64)]
        return not cells.dtype.is_nested() or cells.dtype in lists
    # Among strings, a list or an object becomes its JSON.
    is_json = cells.str.contains(r"(?s)^(\[.*\]|\{.*\})$").any()
    return not (is_json and re.search(r'"\s*:\s*[\[{]', block))


def _has_many_keys(block: str) -> bool:
    """Say whether lines keep bringing new keys, which Polars would make into endless columns."""
    lines = block[: 1 << 16].split("\n")[:-1]
    keys = {text.rpartition('"')[2] for line in lines for text in line.split('":')[:-1]}
    return len(keys) > 10 * max((line.count('":') for line in lines), default=0)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Of a key that comes twice, keep the first value, as Polars does."""
    found = dict(pairs)
    return found if len(found) == len(pairs) else found | dict(reversed(pairs))


_DECODER = json.JSONDecoder(object_pairs_hook=_object, strict=False)


def _load(name: str, text: str, n_lines: int) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        where = f"Line {n_lines + error.lineno:,} of {name}"
        near = shown([text[max(error.pos - 25, 0) : error.pos + 25]])
        raise InputError(
            f"{where} is not valid JSON ({error.msg}) near {near}. Correct it."
        ) from None
    except (RecursionError, ValueError):
        raise InputError(
            f"{name} is nested too deeply, or has too long a number, to be a table."
        ) from None


def _table(name: str, value: Any, request: Request) -> tuple[pl.DataFrame, bool]:
    """Return the table in one of JSON's usual shapes, and whether its columns have names."""
    if isinstance(value, dict) and value:
        items = list(value.values())
        lists = [
            key
            for key, item in value.items()
            if isinstance(item, list) and item and isinstance(item[0], dict)
        ]
        if isinstance(value.get("columns"), list) and _all(value.get("data"), list):
            value = [
                dict(zip(map(str, value["columns"]), row, strict=False)) for row in value["data"]
            ]
        elif lists:  # Rows in an envelope, as a web service sends them.
            key = max(lists, key=lambda key: len(value[key]))
            request.note(f"Read the rows under {shown([key])} in {name}.")
            value = value[key]
        elif _all(items, list) and len(set(map(len, items))) == 1:
            value = [dict(zip(value, row, strict=True)) for row in zip(*items, strict=True)]
        elif _all(items, dict) and all(map(str.isdigit, value)):  # By row number.
            value = items
        elif _all(items, dict) and all(item.keys() == items[0].keys() for item in items):
            value = [{key: value[key][row] for key in value} for row in items[0]]
        else:
            value = [value]
    if _all(value, dict) and any(value):
        return _from_objects(name, value), True
    if _all(value, list) and len(set(map(len, value))) == 1 and value[0]:
        grid = [["" if cell is None else str(cell) for cell in row] for row in value[:200]]
        header = find_header(name, grid, request, whole=False)
        rows = [{key: row[n] for n, key in header.columns.items()} for row in value[header.start :]]
        return _from_objects(name, rows), header.cells is not None
    raise InputError(f"{name} holds no table. Give a list of objects, one for each row.")


def _all(items: Any, kind: type) -> bool:
    return isinstance(items, list) and bool(items) and all(isinstance(i, kind) for i in items)


def _from_objects(name: str, rows: list[dict[str, Any]]) -> pl.DataFrame:
    rows = [_flat(row) if dict in map(type, row.values()) else row for row in rows]
    keys = dict.fromkeys(key for row in rows for key in row)
    check_width(name, len(keys))
    if len(rows) * len(keys) > MAX_JSON // 4:
        raise InputError(
            f"{name} has {len(keys):,} keys, most in few rows. Give all the same keys."
        )
    columns = {well_formed(key): _column([row.get(key) for row in rows]) for key in keys}
    return pl.DataFrame(
        {key: columns[key] for key in _leaves({k: c.dtype for k, c in columns.items()})}
    )


def _leaves(dtypes: dict[str, pl.DataType]) -> list[str]:
    """Return the keys, less those that are only a null in place of a nested object."""
    parents = {key[:n] for key in dtypes for n, mark in enumerate(key) if mark == "."}
    return [key for key, dtype in dtypes.items() if dtype != pl.Null or key not in parents]


def _flat(row: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in row.items():
        flat |= (
            _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat


def _column(values: list[Any]) -> pl.Series:
    kinds = set(map(type, values)) - {type(None)}
    if int in kinds and any(type(value) is int and abs(value) >> 63 for value in values):
        kinds = {int, str}
    if kinds == {int, float}:
        return pl.Series("", values, pl.Float64)
    if kinds <= {int} or kinds in ({float}, {bool}):
        return pl.Series("", values)
    if kinds == {list}:
        items = set(map(type, chain.from_iterable(filter(None, values)))) - {type(None)}
        if float in items and items <= {int, float}:
            return pl.Series("", values, pl.List(pl.Float64), strict=False)
        if items == {int} and not any(abs(i or 0) >> 63 for value in values for i in value or ()):
            return pl.Series("", values, pl.List(pl.Int64))
    return pl.Series("", map(_text, values), pl.String)


def _text(value: Any) -> str | None:
    """Spell a value in a column of mixed types. JSON does not tell 1.0 from 1."""
    if isinstance(value, float):
        return np.format_float_positional(value, trim="-")
    return None if value is None else well_formed(spell(value))
