"""Rows that are there more than once."""

from collections.abc import Iterator

from priorly.models.model import Model
from priorly.uses.evaluation.census import Census
from priorly.uses.findings.finding import Finding

_MANY = 0.15


def copies(census: Census, model: Model) -> Iterator[Finding]:
    """Say so if many rows are copies of others, or further rows of the same case."""
    # Real tables often have a few. In a sample of a large one, each case shows up about once.
    share = census.sample.n_rows / max(model.n_rows, census.sample.n_rows)
    many = census.n_cases < (1 - _MANY * share) * census.sample.n_rows
    if many and census.repetition:
        sampled = " That is in a sample, which shows only some." * (share < 1)
        yield Finding(
            "copies",
            census.cases.differing,
            f"{census.repetition}{sampled} The rows of a case are held out together. If they "
            "repeat by mistake, remove the extra ones.",
        )
