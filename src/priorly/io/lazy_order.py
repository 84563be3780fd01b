"""Whether a Polars query gives its rows in the same order each time that it is run."""

import re
from enum import IntEnum
from typing import Any

import polars as pl

from priorly.io.lazy_batches import frames_of

# These expressions reorder rows. A match only makes the order be checked by running the query.
_REORDERING = re.compile(r"\.(shuffle|sample|unique|value_counts|mode)\(")


class _Order(IntEnum):
    FIXED = 0
    DEPENDS = 1  # As in a sort, which leaves open the order of rows that tie.
    OPEN = 2


def has_fixed_order(query: pl.LazyFrame) -> bool:
    """Judge by the query's plan or, where the order depends on the values, by running it."""
    # No public interface says whether a join keeps its order: `explain` does not show it. The
    # visitor is private, but is the one that Polars offers to other engines. Running the query
    # instead is slower, and can miss an order that only happens to repeat.
    try:
        order = _order(query._ldf.visit())
    except (AttributeError, LookupError, TypeError):  # The visitor of a later Polars may differ.
        order = _Order.DEPENDS
    if order == _Order.FIXED and _REORDERING.search(query.explain(optimized=False)):
        order = _Order.DEPENDS
    return _runs_agree(query) if order == _Order.DEPENDS else order == _Order.FIXED


def _order(plan: Any) -> _Order:
    """Return what is known of the order of the rows at the visitor's current node."""
    inputs, own = plan.get_inputs(), _Order.FIXED
    try:
        node = plan.view_current_node()
    except NotImplementedError:  # A function in Python, or a source that has no view.
        node = None
    kind = type(node).__name__
    if kind == "Join":
        how, kept = node.options[0], node.options[5]
        if how[0] == "AsOf":
            kept = "left"
        if kept == "none":
            return _Order.OPEN
        inputs = inputs[:1] if kept.startswith("left") else inputs[1:]
        if "_" not in kept and how in ("Full", "Right" if kept == "left" else "Left"):
            own = _Order.DEPENDS  # The other side's rows that match nothing come in any order.
    elif (kind == "Distinct" and not node.options[2]) or (
        kind in ("GroupBy", "Union") and not node.maintain_order
    ):
        return _Order.OPEN
    elif kind == "Sort" and not node.sort_options[0]:
        return _Order.DEPENDS
    for position in inputs:
        plan.set_node(position)
        own = max(own, _order(plan))
    return min(own, _Order.DEPENDS) if kind == "Sort" else own


def _runs_agree(query: pl.LazyFrame) -> bool:
    """Say whether the batches hold the rows in the order in which both engines collect them."""
    # Sums of floats differ in their last bits from run to run.
    rounded = pl.selectors.float().cast(pl.Float32), ~pl.selectors.float()
    hashed = pl.struct(*rounded).hash().alias("row")
    batches = [frame.select(hashed) for frame in frames_of(query)]
    if not batches:
        return True
    read = pl.concat(batches)
    runs = (query.select(hashed).collect(engine=engine) for engine in ("streaming", "in-memory"))
    return all(map(read.equals, runs))
