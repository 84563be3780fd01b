"""Rows that are there more than once."""

from collections.abc import Iterator

from priorly.diagnostics.finding import Finding
from priorly.evaluation.case_structure import CaseStructure
from priorly.models.model import Model

_LEAST_SHARE = 0.15  # A judgement: real tables often have a few equal rows by chance.


def find_duplicate_rows(structure: CaseStructure, model: Model) -> Iterator[Finding]:
    """Say so if many rows are copies of others, or further rows of the same case."""
    if structure.repetition and structure.repeats_among(model.n_rows) >= _LEAST_SHARE:
        is_sample = structure.sample.n_rows < model.n_rows
        sampled = " That is in a sample, which shows only some." * is_sample
        yield Finding(
            "copies",
            structure.cases.differing,
            f"{structure.repetition}{sampled} The rows of a case are held out together. If they "
            "repeat by mistake, remove the extra ones.",
        )
