"""Rows that are there more than once."""

from collections.abc import Iterator

from priorly.diagnostics.finding import Finding
from priorly.evaluation.census import Census
from priorly.models.model import Model

_LEAST_SHARE = 0.15  # Real tables often have a few.


def find_duplicate_rows(census: Census, model: Model) -> Iterator[Finding]:
    """Say so if many rows are copies of others, or further rows of the same case."""
    if census.repetition and census.repeats_among(model.n_rows) >= _LEAST_SHARE:
        is_sample = census.sample.n_rows < model.n_rows
        sampled = " That is in a sample, which shows only some." * is_sample
        yield Finding(
            "copies",
            census.cases.differing,
            f"{census.repetition}{sampled} The rows of a case are held out together. If they "
            "repeat by mistake, remove the extra ones.",
        )
