"""The strongest evidence for each of many decisions, in a few words."""

from collections.abc import Sequence
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np

from priorly.data.factor import Factor
from priorly.data.rows import Rows
from priorly.data.schema import Schema
from priorly.inspection.contributions import (
    contributions_of,
    evidence_width,
    in_runs,
    phrase,
    value_texts,
)
from priorly.models.decision_rule import contenders
from priorly.models.model import Model
from priorly.terms.base import Contribution
from priorly.terms.evidence_names import CompoundName
from priorly.terms.feature_values import strings
from priorly.terms.value_texts import unit_of, with_unit
from priorly.utils.errors import InputError
from priorly.utils.records import Array
from priorly.values.level_matching import level_name

if TYPE_CHECKING:
    import polars as pl

MAX_REASONS = 100
NEGLIGIBLE = 1e-9
"""Log odds below this are rounding, not evidence."""
HUGE = 1e6
"""Larger odds are not written out."""


def check_count(n: int) -> None:
    """Refuse a number of reasons that makes no sense."""
    if not isinstance(n, Integral) or not 1 <= n <= MAX_REASONS:
        raise InputError(f"The number of reasons must be from 1 to {MAX_REASONS}, not {n!r}.")


def reasons_for(model: Model, rows: Rows, scores: Array, chosen: Array, n: int) -> "pl.DataFrame":
    """Return `reasons` for any number of rows, holding only some of their evidence at a time."""
    import polars as pl

    return pl.concat(
        reasons(model, contributions_of(model, some), scores[run], chosen[run], n)
        for run, some in in_runs(rows, evidence_width(model, rows))
    )


def reasons(
    model: Model, contributions: Sequence[Contribution], scores: Array, chosen: Array, n: int
) -> "pl.DataFrame":
    """Return columns reason_1 to reason_n, such as "tie = red (x2.5)", strongest first.

    The number multiplies the odds of the `chosen` class against its likeliest rival by `scores`.
    Only evidence for the chosen class is listed, and the prior, which is the first contribution,
    only after all of that. The remaining cells are null.
    """
    import polars as pl

    check_count(n)
    favoured, rival = contenders(scores, chosen)
    support = [log_odds(c.evidence, favoured[c.rows], rival[c.rows]) for c in contributions]
    useful = [np.flatnonzero(each > NEGLIGIBLE) for each in support]
    strength = np.concatenate([each[at] for each, at in zip(support, useful, strict=True)])
    # The prior gets rank 0, so that it comes after all the evidence.
    rank = np.concatenate([np.zeros(len(useful[0])), strength[len(useful[0]) :]])
    owners = np.concatenate([c.rows[at] for c, at in zip(contributions, useful, strict=True)])
    best = _strongest(owners, rank, len(scores), n)

    # Only the chosen entries are written as text. The extra last place stands for -1 in `best`.
    used = np.zeros(len(owners) + 1, bool)
    used[best] = True
    used[-1] = False
    marks = np.split(used, np.cumsum([len(at) for at in useful]))
    said = [strings(contributions[0].terms, useful[0][marks[0]])] + [
        _phrases(model.schema, contribution, at[mark])
        for contribution, at, mark in zip(contributions[1:], useful[1:], marks[1:], strict=False)
        if mark.any()
    ]
    written = pl.DataFrame({"said": pl.concat(said), "log_odds": strength[used[:-1]]})
    texts = written.select(_sentence()).to_series().extend_constant(None, 1)
    places = np.append(np.cumsum(used[:-1]) - 1, len(texts) - 1)
    return pl.DataFrame({f"reason_{i + 1}": texts.gather(places[at]) for i, at in enumerate(best)})


def log_odds(evidence: Array, favoured: Array | int, rival: Array | int) -> Array:
    """Return how much each entry favours one class over another; 0 if it rules out both."""
    entries = np.arange(len(evidence))
    with np.errstate(invalid="ignore"):
        difference = evidence[entries, favoured] - evidence[entries, rival]
    difference[np.isnan(difference)] = 0
    return difference


def _strongest(owners: Array, rank: Array, n_rows: int, n: int) -> Array:
    """Return the (n, rows) positions of each row's highest ranks, or -1. It overwrites `rank`."""
    best = np.full((n, n_rows), -1)
    for found in best:
        top = np.zeros(n_rows)
        np.maximum.at(top, owners, rank)
        hits = np.flatnonzero(rank == top[owners])[::-1]  # So that the first is written last.
        found[owners[hits]] = hits
        rank[found[found >= 0]] = -1
    return best


def _phrases(schema: Schema, contribution: Contribution, at: Array) -> "pl.Series":
    """Return `phrase` of some entries, without a call for each."""
    values, terms = contribution.values, contribution.terms
    if not isinstance(values, Factor):
        names, texts = strings(terms, at), value_texts(schema, contribution, at)
        for j, name in enumerate(terms.values if schema.formats else ()):
            if unit := unit_of(schema, name):
                own = np.flatnonzero(terms.codes[at] == j)
                written = [text and with_unit(text, unit) for text in texts.gather(own)]
                texts = texts.scatter(own, written) if written else texts
        return (names + " = " + texts).fill_null(names + " is blank")

    def said(key: int) -> str:
        term, code = divmod(key, len(values.values) + 1)
        value = values.values[code - 1] if code else None
        text = value if isinstance(value, CompoundName) else level_name(value)
        return phrase(schema, terms.values[term], text)

    keys = terms.codes[at].astype(np.int64) * (len(values.values) + 1) + values.codes[at] + 1
    distinct, codes = np.unique(keys, return_inverse=True)
    return strings(Factor(codes, list(map(said, distinct.tolist()))))


def _sentence() -> "pl.Expr":
    import polars as pl

    odds = pl.col("log_odds").exp()
    rounded = pl.when(odds < 100).then(odds.round_sig_figs(3)).otherwise(odds.round())
    size = (
        pl.when(pl.col("log_odds").is_infinite())
        .then(pl.lit("decisive"))
        .when(odds > HUGE)
        .then(pl.lit(f"over x{HUGE:.0f}"))
        .otherwise("x" + rounded.cast(pl.String).str.strip_suffix(".0"))
    )
    return pl.concat_str("said", pl.lit(" ("), size, pl.lit(")"))
