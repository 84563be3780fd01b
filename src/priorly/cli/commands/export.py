"""priorly export"""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from priorly.cli.options import ModelFile, flags
from priorly.cli.outputs import check_output
from priorly.cli.rule_options import Deciding, deciding_flags
from priorly.cli.terminal import say
from priorly.utils.atomic_write import replacing


@flags(deciding=deciding_flags)
def command(
    model_file: ModelFile,
    to: Annotated[Literal["sql"], Option(help="What to write.")] = "sql",
    dialect: Annotated[str, Option(metavar="NAME", help="duckdb, postgres or sqlite.")] = "duckdb",
    table: Annotated[str, Option(metavar="NAME", help="The table or view to score.")] = "data",
    output: Annotated[Path | None, Option("--output", "-o", help="A file for the query.")] = None,
    *,
    deciding: Deciding,
) -> None:
    """Write one SELECT that scores a table inside a database."""
    from priorly.persistence import model_file as storage
    from priorly.sql import to_sql

    check_output(output, [model_file])
    model = storage.load(model_file)
    query = to_sql(replace(model, rule=deciding.rule(model)), table, dialect)
    if output is not None and str(output) != "-":
        with replacing(output) as stream:
            stream.write(f"{query}\n".encode())
    elif sys.stdout.isatty():
        for line in query.split("\n"):
            say(line)
    else:  # Levels must arrive as they are, whatever the locale's encoding and line ending.
        sys.stdout.buffer.write(f"{query}\n".encode())
