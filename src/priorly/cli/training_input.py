"""Opening the files that a command learns from."""

from typing import TYPE_CHECKING

from priorly.cli.terminal import tell
from priorly.utils.errors import InputError
from priorly.utils.text_layout import listed
from priorly.values.read_options import ReadOptions

if TYPE_CHECKING:
    from priorly.data.labelled_data import Data
    from priorly.models.model import ModelSpec


def training_data(
    files: list[str],
    target: str | None,
    weight: str | None,
    spec: "ModelSpec",
    reading: ReadOptions,
) -> "Data":
    """Return files as data for a new model. Its `X` is the open source."""
    from priorly.data.labelled_data import Data
    from priorly.data.streams import open_for

    source = open_for(files, None, spec.columns, reading)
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
