"""Opening the files that a command learns from."""

from typing import TYPE_CHECKING

from priorly.base.errors import InputError
from priorly.cli.terminal import tell
from priorly.reading.options import ReadOptions
from priorly.uses.describing.layout import listed

if TYPE_CHECKING:
    from priorly.columns.batches import Data
    from priorly.models.model import Recipe


def training_data(
    files: list[str], target: str | None, weight: str | None, recipe: "Recipe", reading: ReadOptions
) -> "Data":
    """Return files as data for a new model. Its `X` is the open source."""
    from priorly.columns.batches import Data
    from priorly.columns.streams import open_for

    source = open_for(files, None, recipe.columns, reading)
    if target is None and source.names == ["text", "label"]:  # A folder of classes.
        target = "label"
    if target is None and not source.has_header:
        target = source.names[-1]
        tell(f"The file has no header, so its last column, {target}, is taken as the target.")
    if target is None and source.layout.get("format") == "documents":
        raise InputError(
            "These texts have no labels. Name a folder with a subfolder for each class."
        )
    if target is None:
        raise InputError(f"Name the column of labels with --target: {listed(source.names, 30)}.")
    return Data(source, target, weight)
