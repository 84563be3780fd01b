"""priorly forget"""

from typing import TYPE_CHECKING

from priorly.cli.cluster_options import Cluster, cluster_flags
from priorly.cli.model_changes import ModelChange, change_flags, rows_phrase, say_result
from priorly.cli.options import flags, reading_flags
from priorly.cli.terminal import tell
from priorly.utils.errors import InputError
from priorly.values.read_options import ReadOptions

if TYPE_CHECKING:
    from priorly.data.labelled_data import Data
    from priorly.models.model import Model


@flags(change=change_flags, cluster=cluster_flags, reading=reading_flags)
def command(*, change: ModelChange, cluster: Cluster, reading: ReadOptions) -> None:
    """Take rows that were learned out of a saved model."""
    before, after = change.apply("Forgetting", _forgotten, reading, cluster)
    gone = before.n_rows - after.n_rows
    if after.spec.update_caveat(after):
        tell(
            "Note: The model keeps a hash of each level, word pair or class in a plan that only "
            "these rows had, and its numbers may still reflect them. Fit again to remove every "
            "trace."
        )
    say_result(
        after, f"Forgot {rows_phrase(gone)}.", {"forgotten": gone}, change.output, change.json
    )


def _forgotten(model: "Model", data: "Data") -> "Model":
    """Forget rows, and fail where the library only warns that there were none.

    A script that erases a customer must not report success when it has erased nothing.
    """
    from priorly.models.updates import NOTHING_FORGOTTEN, same_rows

    result = model.spec.forget(model, data)
    if same_rows(model, result):
        raise InputError(f"{NOTHING_FORGOTTEN} Give the rows as they were learned.")
    return result.with_warnings()
