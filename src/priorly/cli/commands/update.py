"""priorly update"""

from priorly.cli.cluster_options import Cluster, cluster_flags
from priorly.cli.model_changes import ModelChange, change_flags, rows_phrase, say_result
from priorly.cli.options import flags, reading_flags
from priorly.values.read_options import ReadOptions


@flags(change=change_flags, cluster=cluster_flags, reading=reading_flags)
def command(*, change: ModelChange, cluster: Cluster, reading: ReadOptions) -> None:
    """Add rows to a saved model."""
    before, after = change.apply(
        "Updating", lambda model, data: model.spec.learn(data, model), reading, cluster
    )
    added = after.n_rows - before.n_rows
    say_result(after, f"Added {rows_phrase(added)}.", {"added": added}, change.output, change.json)
