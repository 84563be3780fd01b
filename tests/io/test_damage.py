import random
from contextlib import suppress

import polars as pl
import pytest

from priorly.io.source import open_source
from priorly.io.writers import write_table
from priorly.utils.errors import InputError

MARKS = [
    *(bytes([mark]) for mark in b",\n\r\"';\t #1a\xe9\0{[]}.-*:"),
    b"null",
    b"\\ud800",
    b"Total",
]


@pytest.mark.parametrize("ending", ["csv", "csv.gz", "jsonl", "json", "xlsx"])
def test_a_damaged_file_is_read_or_refused(save, tmp_path, ending):
    table = pl.DataFrame(
        {"size": [1.5, None, 3], "day": ["31/01/2024"] * 3, "k": ["a, b", "c", "d"]}
    )
    write_table([table], path := tmp_path / f"t.{ending}")
    pick, whole = random.Random(0), path.read_bytes()
    for _ in range(100):
        data = bytearray(whole)
        for _ in range(pick.randint(1, 4)):
            start = pick.randrange(len(data) + 1)
            data[start : start + pick.choice([0, 1, 20])] = pick.choice(MARKS)
        with suppress(InputError):
            source = open_source(save(bytes(data), path.name))
            (batch,) = source.batches(raw=True)
            assert batch.table.columns == batch.raw.columns == source.names
            assert batch.table.height == batch.raw.height
