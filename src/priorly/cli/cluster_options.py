"""The --scheduler flag: doing a command's work on a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated

from typer import Option

if TYPE_CHECKING:
    from priorly.data.labelled_data import Data
    from priorly.distributed.file_partitions import Pair
    from priorly.inspection.prediction_table import Predictions
    from priorly.io.source import Source


@dataclass(frozen=True)
class Cluster:
    """Where the work is done: by a scheduler's workers or, with none, in this process."""

    scheduler: str | None

    @contextmanager
    def holding(self, data: "Data") -> Iterator["Data"]:
        """Yield an open source's training data, to be measured wherever the work is done."""
        if self.scheduler is None:
            yield data
            return
        from priorly.distributed.connecting import connected
        from priorly.distributed.file_partitions import FileExecutor

        with connected(self.scheduler):
            yield replace(data, executor=FileExecutor())

    def predicted(self, predictions: "Predictions", source: "Source") -> Iterator["Pair"]:
        """Yield `predictions.frames` of an open source."""
        from priorly.distributed.connecting import connected
        from priorly.distributed.file_partitions import predicted, predicted_here

        if self.scheduler is None:
            yield from predicted_here(predictions, source)
            return
        with connected(self.scheduler) as client:
            yield from predicted(client, predictions, source)


def cluster_flags(
    scheduler: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Work on a Dask cluster; local starts one here."),
    ] = None,
) -> Cluster:
    """Return where to do the work."""
    return Cluster(scheduler)
