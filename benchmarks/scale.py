"""Peak memory as the rows grow, and what a cluster sends and adds for each partition.

python benchmarks/scale.py memory [--millions 4 40] [--cases naive text] [--commands fit]
    [--inputs csv lazy-csv] [--folds 10]
python benchmarks/scale.py partitions
"""

import argparse
import pickle
import tempfile
import time
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
import samples
from timing import header, process, row, shown

from priorly import DataWarning
from priorly.data.batches import SchemaHints
from priorly.data.labelled_data import Data
from priorly.persistence.registry import SPECS
from priorly.sampling.large_sample import large_sample
from priorly.sampling.priority_sample import PrioritySample

MILLION = 1_000_000
CASES = {name: name for name in SPECS} | {"text": "naive", "auto-text": "auto"}
CASES["joint-full"] = "joint"
WRITERS = {
    "parquet": lambda table, path: table.sink_parquet(path, compression="lz4"),
    "pandas": lambda table, path: table.sink_parquet(path, row_group_size=1 << 20),  # Its groups.
    "feather": lambda table, path: table.sink_ipc(path, compression="lz4"),
    "csv": lambda table, path: table.sink_csv(path),
}
SCANS = {"parquet": "parquet", "pandas": "parquet", "feather": "ipc", "csv": "csv"}
LAZY_CALLS = {
    "fit": "model.fit(table, 'y')",
    "evaluate": "priorly.evaluate(model, table, 'y', folds={folds})",
}


def millions(case, count):
    """Yield tables of a million rows and 20 columns. Only the joint model's rows repeat."""
    if case == "joint-full":  # Near the limit of a million different rows.
        table, y = samples.strings(MILLION - 10_000)
        table = table.with_columns(y=y)
        yield from [pl.concat([table, table[:10_000]]).lazy()] * count
        return
    if case == "joint":
        table, y = samples.strings(100_000)
        table = table.with_columns(y=y)[np.random.default_rng(0).integers(0, len(y), MILLION)]
        yield from [table.lazy()] * count
        return
    table = samples.mixed(MILLION)
    if case.endswith("text"):
        notes, y = samples.texts(MILLION, length=8)
        table = table.with_columns(c0=pl.Series(notes), y=y, c1=pl.int_range(MILLION))
    for n in range(count):
        part = table.lazy().with_columns(pl.col("x0") + n / 997)
        if case.endswith("text"):  # A new word in every row, and a new customer in every third.
            serial = pl.col("c1") + n * MILLION
            part = part.with_columns(
                c0=pl.format("{} order{}", "c0", serial), c1=pl.format("c{}", serial // 3)
            )
        yield part


def memory(cases, inputs, commands, sizes, folds):
    header("Case", "Input", "Command", *(f"{size} million rows" for size in sizes))
    for case, given in product(cases, inputs):
        format = given.removeprefix("lazy-")
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, f"{size}.{format}") for size in sizes]
            for size, path in zip(sizes, paths, strict=True):
                WRITERS[format](pl.concat(millions(case, size)), path)
            program = command_line if given == format else lazy_program
            for command in commands:
                if given == format or command in LAZY_CALLS:
                    runs = (program(command, path, CASES[case], folds) for path in paths)
                    row(case, given, command, *map(measured, runs))


def command_line(command, data, model, folds):
    saved, learning = data.with_suffix(".priorly"), [data, "-t", "y", "--model", model]
    arguments = {
        "fit": [*learning, "-o", saved],
        "predict": [saved, data],
        "evaluate": [*learning, "--folds", folds],
    }
    return ["-m", "priorly", command, *arguments[command]]


def lazy_program(command, data, model, folds):
    start = f"import polars, priorly; model = priorly.{SPECS[model].title}()"
    scan = f"table = polars.scan_{SCANS[data.suffix[1:]]}({str(data)!r})"
    return ["-c", f"{start}; {scan}; {LAZY_CALLS[command].format(folds=folds)}"]


def measured(arguments):
    start = time.perf_counter()
    return f"{process(arguments):.0f} MB, {time.perf_counter() - start:.0f} s"


def processor_time(job):
    times = []
    for _ in range(3):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


def partition_row(case, measure, add, first, second):
    mine, theirs = measure(first), measure(second)
    size = len(pickle.dumps(mine))
    measuring, adding = (
        processor_time(lambda: measure(first)),
        processor_time(lambda: add(mine, theirs)),
    )
    sent = f"{size / 1e6:.1f} MB" if size > MILLION else f"{size / 1e3:.1f} kB"
    row(case, sent, shown(measuring), shown(adding))


def partitions(cases):
    """Measure a partition of a million rows, as a worker gets it, and add another to it."""
    warnings.simplefilter("ignore", DataWarning)
    header("Case", "Sent", "CPU to measure", "CPU to merge")
    for case in cases:
        parts = [Data(part.collect().to_pandas(), "y") for part in millions(case, 2)]
        spec = SPECS[CASES[case]].of()
        if spec.name == "auto":
            partition_row(
                f"{case}, sampling pass",
                lambda data: large_sample(data, SchemaHints()),
                PrioritySample.plus,
                *parts,
            )
            spec = spec.learn(parts[0]).spec
        partition_row(case, spec.of_data, lambda a, b: a.plus(b), *parts)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["memory", "partitions"])
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--commands", nargs="+", default=["fit", "predict", "evaluate"])
    parser.add_argument("--millions", nargs="+", type=int, default=[4, 40])
    inputs = [*WRITERS, *(f"lazy-{format}" for format in WRITERS)]
    parser.add_argument("--inputs", nargs="+", choices=inputs, default=["parquet"])
    parser.add_argument("--folds", type=int, default=10)
    given = parser.parse_args()
    if given.what == "memory":
        memory(given.cases, given.inputs, given.commands, given.millions, given.folds)
    else:
        partitions(given.cases)
