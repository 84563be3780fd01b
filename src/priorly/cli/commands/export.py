"""priorly export"""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from priorly.cli.model_files import load_model
from priorly.cli.options import ModelFile, flags
from priorly.cli.outputs import check_output, names_a_file
from priorly.cli.rule_options import RuleOptions, rule_flags
from priorly.cli.terminal import say_lines
from priorly.utils.atomic_write import replacing


@flags(rule_options=rule_flags)
def command(
    model_file: ModelFile,
    to: Annotated[Literal["sql"], Option(help="What to write.")] = "sql",
    dialect: Annotated[str, Option(metavar="NAME", help="duckdb, postgres or sqlite.")] = "duckdb",
    table: Annotated[str, Option(metavar="NAME", help="The table or view to score.")] = "data",
    output: Annotated[Path | None, Option("--output", "-o", help="A file for the query.")] = None,
    *,
    rule_options: RuleOptions,
) -> None:
    """Write one SELECT that scores a table inside a database."""
    from priorly.sql import to_sql

    check_output(output, [model_file])
    model = load_model(model_file)
    query = to_sql(replace(model, rule=rule_options.rule(model)), table, dialect)
    if names_a_file(output):
        with replacing(output) as stream:
            stream.write(f"{query}\n".encode())
    elif sys.stdout.isatty():
        say_lines(query)
    else:  # Levels must arrive as they are, whatever the locale's encoding and line ending.
        sys.stdout.buffer.write(f"{query}\n".encode())
