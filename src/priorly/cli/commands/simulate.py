"""priorly simulate"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from priorly.cli.model_files import load_model
from priorly.cli.outputs import check_output, names_a_file
from priorly.cli.rule_options import Priors
from priorly.cli.terminal import tell
from priorly.utils.errors import InputError


def command(
    model_file: Annotated[
        Path | None, Argument(metavar="[MODEL]", help="A classical model that fit wrote.")
    ] = None,
    rows: Annotated[int, Option("--rows", "-n", help="How many rows to draw.")] = 1000,
    seed: Annotated[int, Option(help="The same seed gives the same rows.")] = 0,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A .csv, .parquet, .jsonl or .xlsx file.")
    ] = None,
    priors: Priors = None,
    monte_carlo: Annotated[
        bool, Option("--monte-carlo", help="Draw a two-column linear problem, with no MODEL.")
    ] = False,
    noise: Annotated[
        float | None, Option(help="For --monte-carlo: the noise's deviation, 3 by default.")
    ] = None,
) -> None:
    """Draw rows from a model, or from a problem whose best accuracy is known."""
    from priorly.inspection.simulation import sample_batches
    from priorly.inspection.synthetic_data import NOISE, monte_carlo_batches
    from priorly.io.writers import write_table

    if model_file is not None and not monte_carlo and noise is None:
        batches = sample_batches(load_model(model_file, priors), rows, seed)
    elif model_file is None and monte_carlo and not priors:
        batches = monte_carlo_batches(rows, NOISE if noise is None else noise, seed)
    else:
        raise InputError("Give either a MODEL (with --priors) or --monte-carlo (with --noise).")
    check_output(output, [model_file] if model_file else [])
    write_table(batches, output)
    if names_a_file(output):
        tell(f"Saved {rows:,} rows to {output}")
