"""Finding the few columns whose joint cells explain what is left of the errors."""

from functools import reduce
from math import comb

import numpy as np

from priorly.default_model.binning import beyond_chance, coarse_codes, normal_score, recoded
from priorly.default_model.learners.base import HeldOutRows
from priorly.default_model.learners.bin_mapper import BLANK, CODES
from priorly.default_model.learners.interactions import ORDER, Interactions
from priorly.utils.records import Array

BEAM = 12
"""The tables of each size that one search can add."""
RANGES, LEVELS = 4, 12
_MAX_CELLS = 256  # Of all the columns that are tried, side by side.
_MAX_PARENT_CELLS = 30
_MAX_PRODUCTS = 2e9
_WORTH_EXTENDING = 2.0


def crosses_of(
    judges: HeldOutRows, p: Array, sizes: Array, signals: Array, taken: list[list[int]]
) -> Interactions | None:
    """Rank pairs by a score test on the residuals of probabilities `p`, then extend the best.

    Only those are kept whose score luck cannot explain, and that are not `taken` already.
    """
    grid = judges.view.grid
    groups = coarse_codes(grid, sizes, RANGES, LEVELS)
    groups[:, BLANK:] -= (1 - grid.blanks)[:, None]  # No place for blanks where there are none.
    widths = groups.max(axis=1).astype(np.intp)
    tried = np.argsort(-signals, kind="stable")
    tried = np.sort(tried[(np.cumsum(widths[tried]) <= _MAX_CELLS) & (widths[tried] > 1)])
    if len(tried) < 2:
        return None
    test = _ScoreTest(judges, p, recoded(judges.view.codes[:, tried], groups[tried]), widths[tried])
    beam: dict[tuple[int, ...], float] = {(j,): 0.0 for j in range(len(tried))}
    found = []
    for size in range(2, ORDER + 1):
        beam = test.extended(beam)
        luck = beyond_chance(comb(len(tried), size))
        found += [[*tried[list(t)], -1, -1][:ORDER] for t, score in beam.items() if score > luck]
    features = np.array([table for table in found if table not in taken])
    if not len(features):
        return None
    groups = np.vstack([groups, np.zeros(CODES, np.uint8)])
    return Interactions(np.zeros(len(features)), features, groups[features])


class _ScoreTest:
    """Sums of residuals in the cells of many joint tables at once, as products of 0/1 matrices."""

    def __init__(self, judges: HeldOutRows, p: Array, codes: Array, widths: Array) -> None:
        self.widths, self.starts = widths, np.cumsum(widths) - widths
        n_directions = min(len(p) - 1, 3)
        self.n_rows = n = min(
            len(codes), int(_MAX_PRODUCTS / widths.sum() ** 2 / (1 + n_directions))
        )
        places = (np.arange(widths.sum()) - self.starts.repeat(widths) + 1).astype(np.uint8)
        self.cells = (codes[:n].T.repeat(widths, axis=0) == places[:, None]).astype(np.float32)
        residuals = -p[:, :n]
        residuals[judges.classes[:n], np.arange(n)] += 1
        residuals = residuals[np.argsort(-p.sum(axis=1))[:200]] if len(p) > 200 else residuals
        directions = np.linalg.eigh((residuals * judges.weights[:n]) @ residuals.T)[1][
            :, -n_directions:
        ]
        residuals = directions.T @ residuals
        squares = (residuals**2).mean(axis=0)
        self.residuals = (residuals * judges.weights[:n]).astype(np.float32)
        self.typical = float(np.average(squares, weights=judges.weights[:n] + 1e-12)) + 1e-12
        spread = (squares + self.typical) / 2 * judges.weights[:n] * judges.own[:n]
        self.variance = spread.astype(np.float32)

    def extended(self, beam: dict[tuple[int, ...], float]) -> dict[tuple[int, ...], float]:
        """Return the best tables with one more feature, of those that outscore their parent."""
        parents = [t for t in beam if self.widths[list(t)].prod() <= _MAX_PARENT_CELLS]
        if not parents:
            return {}
        blocks = [reduce(self._crossed, table, np.ones((1, 1), np.float32)) for table in parents]
        scores = self.scores(np.concatenate(blocks), np.array([len(block) for block in blocks]))
        children: dict[tuple[int, ...], float] = {}
        for at in np.argsort(-scores, axis=None, kind="stable").tolist():
            i, j = divmod(at, len(self.widths))
            if len(children) == BEAM or scores[i, j] < _WORTH_EXTENDING:
                break
            if j not in parents[i] and scores[i, j] > beam[parents[i]]:
                children.setdefault(tuple(sorted((*parents[i], j))), scores[i, j])
        return children

    def _crossed(self, cells: Array, j: int) -> Array:
        own = self.cells[self.starts[j] : self.starts[j] + self.widths[j]]
        return (cells[:, None] * own).reshape(-1, self.n_rows)

    def scores(self, cells: Array, widths: Array) -> Array:
        """Score the joint table of each of some blocks of `cells` with each feature."""
        variance = (cells * self.variance) @ self.cells.T
        chi2 = sum(((cells * row) @ self.cells.T) ** 2 for row in self.residuals)
        starts = np.cumsum(widths) - widths
        chi2, freedom = (
            np.add.reduceat(
                np.add.reduceat(a / (variance + self.typical), starts), self.starts, axis=1
            )
            for a in (chi2, variance * len(self.residuals))
        )
        return normal_score(chi2, freedom)
