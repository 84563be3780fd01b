"""The evidence of a committee: a sum of its members' evidence, with weights that are not negative.

The members are averaged by their rows, which removes their noise but not their bias. The
refinements remove that. Each counts while the members that it was fitted after do.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from priorly.data.factor import Factor
from priorly.data.labels import Classes
from priorly.data.rows import Rows
from priorly.data.schema import BLANK
from priorly.default_model.learners.corrections import Tallies
from priorly.default_model.learners.stages import Stages, cell_sizes
from priorly.default_model.members import LEVELS, Seat, Statistics, completed, shares_of
from priorly.default_model.plan import STAGES, Learned, Plan
from priorly.default_model.summed_contributions import summed
from priorly.formula.nodes import Apply, Evidence, Formula, add_all
from priorly.models.model import Model
from priorly.statistics.base import union
from priorly.terms.base import Contribution, Estimates, Smoothing, Term
from priorly.terms.kinds import KINDS
from priorly.utils.records import Array

_NEGLIGIBLE = 0.002
_LASTING = 8.0
"""A refinement keeps its weight until the members that it refines have one over this of the say."""

Weighted = list[tuple[Term, Array]]
"""Terms, each with a weight for each class."""


class Committee(Term):
    """Several plans as one term, with one line of explanation for each column or word."""

    def __init__(self, census: Statistics, seats: Sequence[Seat], model: Model) -> None:
        self.schema, self.census, self.class_counts = model.schema, census, model.class_counts
        classes, shares = model.classes, shares_of(seats)
        # A class is judged by the members that were planned with it, or else by all.
        knows = np.array([_knows(seat, classes) for seat in seats])
        weights = shares[:, None] * (knows | ~knows.any(axis=0)) + 1e-300
        weights /= weights.sum(axis=0)
        self.weighted: Weighted = []
        for i in np.argsort(-shares, kind="stable"):
            seat, member = seats[i], seats[i].member
            if weights[i].max() > _NEGLIGIBLE:
                statistics = completed(seat, census, model.class_counts)
                sizes = seat.class_counts * model.class_counts.sum() / seat.class_counts.sum()
                term = Learned(member.plan, statistics, classes, sizes)
                self.weighted.append((term, weights[i]))
            refined = shares[i - member.n_refined : i].sum()
            weight = min(refined / (refined + shares[i] + 1e-300), _LASTING * refined)
            # Decay shifts weight only to members that join after it.
            weight *= member.retained / max(1e-300, *(each.member.retained for each in seats))
            if member.refinement and min(weight, shares[i]) > _NEGLIGIBLE:
                self._include(member.refinement, weight, model)
        self._include_naive_bayes(_uncovered(knows, model.class_counts))
        for plan in _late_columns(seats, shares):
            self._include(plan, 1.0, model)
        terms = [term for term, _ in self.weighted]
        self.columns = reduce(union, (term.columns for term in terms))
        self.identifiers = tuple(
            name for name in terms[0].identifiers if all(name not in t.columns for t in terms)
        )

    def _include(self, plan: Plan, weight: float, model: Model) -> None:
        """Add stages that have no rows of their own, and so are never corrected."""
        n_cells, n_classes = int(cell_sizes(plan.grid).sum()), len(model.classes)
        none = Tallies((), np.zeros((n_cells, n_classes)), np.zeros((n_cells, len(plan.classes))))
        term = Learned(plan, {STAGES: none}, model.classes, model.class_counts)
        self.weighted.append((term, np.full(n_classes, weight)))

    def _include_naive_bayes(self, share: float) -> None:
        """Let the census take a share from the members, for the classes that none can compare."""
        if share > _NEGLIGIBLE and (terms := self._summaries()):
            self.weighted = [(term, (1 - share) * weights) for term, weights in self.weighted]
            self.weighted += [(term, np.full(len(self.class_counts), share)) for term in terms]

    def _summaries(self) -> list[Term]:
        kinds = (kind for kind in KINDS if kind in self.census)
        return [KINDS[kind](self.census[kind], Smoothing(), self.schema) for kind in kinds]

    @property
    def n_compounds(self) -> int:
        return sum(term.n_compounds for term, _ in self.weighted)

    def add_evidence(self, rows: Rows, scores: Array) -> None:
        for term, weights in self.weighted:
            own = np.zeros_like(scores)
            term.add_evidence(rows, own)
            scores += own * weights

    def shared_evidence(self, rows: Rows) -> Array | float:
        return sum(term.shared_evidence(rows) * weights[0] for term, weights in self.weighted)

    def contributions(self, rows: Rows) -> Iterator[Contribution]:
        weighted = (
            replace(contribution, evidence=contribution.evidence * weights)
            for term, weights in self.weighted
            for contribution in term.contributions(rows)
        )
        levels = self.census[LEVELS].level_counts() if LEVELS in self.census else {}
        return summed(weighted, rows, levels)

    def formula(self) -> Evidence:
        named: dict[str, list[Formula]] = {}
        for term, weights in self.weighted:
            factor = weights if np.ptp(weights) > 1e-12 else float(weights[0])
            for name, summand in term.formula().items():
                named.setdefault(name, []).append(Apply("multiply", (summand, factor)))
        return {name: add_all(summands) for name, summands in named.items()}

    def estimates(self, credibility: float) -> Iterator[Estimates]:
        for term in self._summaries():
            yield from term.estimates(credibility)

    def draw_marginals(
        self, classes: Array, random: np.random.Generator
    ) -> dict[str, Factor | Array]:
        drawn: dict[str, Factor | Array] = {}
        for term, _ in self.weighted:
            if isinstance(term, Learned) and term.summaries:
                drawn = term.draw_marginals(classes, random) | drawn
        return drawn


def _knows(seat: Seat, classes: Classes) -> Array:
    """Say which classes a member has rows of, and has learned to tell from some other."""
    planned = seat.member.plan.classes.find(classes.labels, loosely=True) >= 0
    knows = planned & (seat.class_counts > 0)
    return knows & (knows.sum() > 1)


def _uncovered(knows: Array, class_counts: Array) -> float:
    """Return the share of the pairs of rows of two classes which no one member knows both of."""
    shares = class_counts / class_counts.sum()
    pairs = np.outer(shares, shares) * ~np.eye(len(shares), dtype=bool)
    return float(pairs[~(knows.T @ knows)].sum() / (pairs.sum() + 1e-300))


def blank_columns(plan: Plan) -> set[str]:
    """Return the columns that had no value in the rows that a plan was learned from."""
    return {name for name, kind in plan.schema.kind_of.items() if kind == BLANK}


def _late_columns(seats: Sequence[Seat], shares: Array) -> Iterator[Plan]:
    """Make up the main effects of columns for the members that never saw a value in them."""
    blanks = [blank_columns(seat.member.plan) for seat in seats]
    for seat, share, own in zip(seats, shares, blanks, strict=True):
        plan = seat.member.plan
        if not (set.union(*blanks) - own and isinstance(stages := plan.parts.get(STAGES), Stages)):
            continue
        columns = [plan.schema.source(name) for name in plan.grid.columns]
        lacking = np.array([[column in blank for blank in blanks] for column in columns]) @ shares
        factors = lacking * share / np.maximum(1 - lacking, share + 1e-300)
        if factors.max() > _NEGLIGIBLE:
            effects = stages.effects * factors.repeat(cell_sizes(plan.grid))[:, None]
            bare = replace(stages, keyed=(), curves=stages.curves[:0], tables=None, temper=0.0)
            bare = replace(bare, weights=np.ones(1), effects=effects)
            yield replace(plan, parts={STAGES: bare}, offsets=0 * plan.offsets, gaps=None)
