"""Reading the model that a command is given."""

from pathlib import Path
from typing import TYPE_CHECKING

from priorly.cli.options import parsed_priors

if TYPE_CHECKING:
    from priorly.models.model import Model


def load_model(path: Path, priors: list[str] | None = None) -> "Model":
    """Read a model, and give it the priors of the --priors flag if there are any."""
    from priorly.models.decision_rule import with_priors
    from priorly.persistence import model_file

    model = model_file.load(path)
    return with_priors(model, parsed_priors(priors)) if priors else model
