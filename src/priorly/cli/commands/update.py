"""priorly update"""

from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Option

from priorly.cli.cluster_options import Cluster, cluster_flags
from priorly.cli.model_changes import ModelChange, change_flags, rows_phrase, say_result
from priorly.cli.options import flags, reading_flags
from priorly.cli.terminal import tell
from priorly.values.read_options import ReadOptions

if TYPE_CHECKING:
    from priorly.data.labelled_data import Data
    from priorly.models.model import Model


@flags(change=change_flags, cluster=cluster_flags, reading=reading_flags)
def command(
    *,
    change: ModelChange,
    decay: Annotated[
        float,
        Option(metavar="FACTOR", help="First multiply the earlier rows' weight by this, as 0.9."),
    ] = 1.0,
    cluster: Cluster,
    reading: ReadOptions,
) -> None:
    """Add rows to a saved model."""
    before, after = change.apply("Updating", partial(_learned, decay), reading, cluster)
    added = after.n_rows - before.n_rows
    say_result(after, f"Added {rows_phrase(added)}.", {"added": added}, change.output, change.json)


def _learned(decay: float, model: "Model", data: "Data") -> "Model":
    """Add rows. One row under --label is a correction, so say if it was not enough."""
    from priorly.data.labelled_data import SameLabel
    from priorly.models.updates import decayed

    model = decayed(model, decay)
    result = model.spec.learn(data, model)
    if isinstance(data.y, SameLabel) and result.n_rows == model.n_rows + 1:
        p = result.probabilities(next(result.rows(data.X)))[0]
        if p[result.classes.index(data.y.label)] < p.max():
            tell(
                f"Note: The model still finds {result.classes.names[p.argmax()]!r} likelier for "
                "this row. If it was learned as that, forget it; if not, update again to count "
                "it twice."
            )
    return result
