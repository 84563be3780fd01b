"""priorly merge"""

from itertools import combinations
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from priorly.cli.model_changes import say_result
from priorly.cli.options import Json
from priorly.cli.outputs import check_output
from priorly.cli.terminal import tell
from priorly.utils.errors import InputError


def command(
    model_files: Annotated[
        list[Path], Argument(metavar="MODEL...", help="Two or more models of different rows.")
    ],
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")],
    json: Json = False,
) -> None:
    """Combine models into the model of all their rows."""
    from priorly.models.updates import merged
    from priorly.persistence import model_file
    from priorly.persistence.locking import locked

    if len(model_files) < 2:
        raise InputError("Name two or more models to merge.")
    for one, other in combinations(model_files, 2):
        if one.samefile(other):
            raise InputError(f"{str(other)!r} is named twice, so its rows would count twice.")
    # Were it an input, running `merge *.priorly` again would count every row twice.
    check_output(output, model_files, model=True)
    first, *others = model_files
    model = model_file.load(first)
    for path in others:
        part = model_file.load(path)
        try:
            model = merged(model, part)
        except InputError as error:
            raise InputError(
                f"Cannot merge {str(path)!r} with {str(first)!r}. {error} To get a model that "
                f"merges, run: priorly fit DATA --plan {first}"
            ) from None
        mine, theirs = model.spec.parameters(), part.spec.parameters()
        if odd := [name for name in mine if mine[name] != theirs[name]]:
            tell(f"Note: {path} differs in {', '.join(odd)}; the settings of {first} are kept.")
    with locked(output):
        model_file.save(model, output)
    count = len(model_files)
    say_result(model, f"Merged {count} models.", {"merged": count}, output, json)
