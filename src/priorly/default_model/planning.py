"""Learning a plan: propose parts, score each row without itself, and weigh the evidence."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from operator import call
from typing import Any

import numpy as np

from priorly.data.labels import Labels
from priorly.data.schema import IDENTIFIER
from priorly.default_model import binning
from priorly.default_model.gaussian_axes import MAX_AXES, gaussians_of
from priorly.default_model.held_out import Weighted, judges_of, shuffled
from priorly.default_model.identifiers import identifiers
from priorly.default_model.interaction_search import BEAM, crosses_of
from priorly.default_model.learners.bags import Bag, NonZeros
from priorly.default_model.learners.base import (
    MAX_COUNTS,
    BaseLearner,
    Basis,
    HeldOutRows,
    check_cells,
)
from priorly.default_model.learners.bin_mapper import FIRST, View
from priorly.default_model.learners.centroids import Centroids
from priorly.default_model.learners.gaussians import Gaussians
from priorly.default_model.learners.interactions import Interactions
from priorly.default_model.learners.main_effects import Curves, LevelEffects
from priorly.default_model.learners.missing_features import MissingFeatures
from priorly.default_model.learners.spikes import Spikes
from priorly.default_model.learners.trees import FittedTrees
from priorly.default_model.learners.words import Phrases, Vocabulary, common_pairs
from priorly.default_model.plan import Plan
from priorly.default_model.stacking import Candidates, Solution, solve
from priorly.default_model.tree_grower import Grower
from priorly.sampling.priority_sample import PrioritySample
from priorly.sampling.row_keys import numeric_features
from priorly.statistics.base import Statistic
from priorly.statistics.counts import ColumnCounts
from priorly.terms.text import MAX_WORDS
from priorly.utils.records import Array
from priorly.utils.threads import in_parallel

ROUNDS = (
    (0.0, [(8, 0.5, False)]),
    (0.015, [(8, 0.9, False), (16, 0.2, True)]),
    (0.05, [(8, 0.9, True), (8, 0.6, True)]),
)
"""For each round: the share of the loss that the round before must have removed, and its groves.

A grove has some trees, tries some share of the features at each node, and may stress the errors.
"""
TABLE_RIDGE, JOINT_RIDGE = 6.0, 8.0
DOUBT = 0.2
MANY_ROWS = 25_000
MAX_OFFSETS = 500
"""With more classes, the judges are too few to give each an offset."""
FEWEST_JUDGES, ENOUGH_JUDGES = 8, 32
SMALL_LOSS = 0.02
"""Gains are measured against the loss plus this, so that a nearly perfect model is left alone."""


def plan_of(
    sample: PrioritySample, interactions: bool, seed: int
) -> tuple[Plan, dict[str, Statistic]]:
    """Learn a plan. Also return the sample's statistics under it."""
    schema = sample.rows.schema
    if found := identifiers(sample):
        kinds = tuple((schema.kind_of | dict.fromkeys(found, IDENTIFIER)).values())
        sample = sample.under(replace(schema, kinds=kinds))
    cases = Weighted.of(sample)
    view = binning.grid_of(sample.rows, sample.labels, cases.n_cases).view(sample.rows)
    view = view.only(binning.originals(view))
    plan, statistics, loss = _attempt(view, cases, interactions, seed)
    if (copies := binning.near_copies(view, plan.grid.columns)).any():
        # They usually add only more to estimate. But a small difference, such as an end time less
        # a start, can be the signal, so they stay if they gain about the loss's standard error.
        lean = _attempt(view.only(np.flatnonzero(~copies)), cases, interactions, seed)
        if lean[2] - loss <= loss / np.sqrt(sample.rows.n_rows):
            plan, statistics, _ = lean
    schema = replace(schema, sketches={}, announced=())  # A plan stays equal to its saved copy.
    return replace(plan, schema=schema, identifiers=found), statistics


def _attempt(
    view: View, cases: Weighted, interactions: bool, seed: int
) -> tuple[Plan, dict[str, Statistic], float]:
    """Return a plan for some features, the sample's statistics, and their held-out loss."""
    planner = _Planner(view, cases, np.random.default_rng(seed))
    solution = planner.weigh(list(planner.first_jobs(interactions)), None)
    if solution is not None and interactions and planner.on_grid.any():
        solution = planner.add_interactions(solution)
    kept, basis = planner.weighted(solution), planner.basis
    offsets = np.zeros(len(basis.shares)) if solution is None else solution.offsets
    offsets = np.outer(planner.carriers(kept), planner.trust * (offsets - offsets @ basis.shares))
    parts = {proposal.name: proposal.part for proposal in kept}
    gaps, statistics = planner.gaps(parts) if parts else (None, {})
    schema, classes = view.rows.schema, cases.labels.classes
    plan = Plan(schema, classes, basis.unit, basis.grid, parts, offsets, gaps=gaps)
    statistics |= {proposal.name: proposal.statistic for proposal in kept}
    statistics |= plan.summaries(planner.view.rows, planner.labels)
    return plan, statistics, 0.0 if solution is None else solution.loss


@dataclass(frozen=True)
class _Proposal:
    name: str
    part: BaseLearner
    statistic: Statistic
    candidates: Candidates


_Job = Callable[[], _Proposal | None]


class _Planner:
    def __init__(self, view: View, cases: Weighted, random: np.random.Generator) -> None:
        check_cells(view, len(cases.labels.classes))
        sizes = binning.code_sizes(view, cases.n_cases)
        signals = binning.signal(view, cases.by_case, sizes)
        tested = signals[view.grid.sizes > FIRST]
        best = tested.max(initial=0) - binning.by_chance(len(tested))
        self.overall = max(binning.together(tested), best + 2)
        kept = binning.strongest(signals, binning.MAX_FEATURES)
        view, self.sizes, self.signals = view.only(kept), sizes[kept], signals[kept]
        self.view, cases = shuffled(view, cases, random)
        self.on_grid, self.random = view.grid.sizes > FIRST, random
        self.judges, self.folds = judges_of(self.view, cases, random)
        self.labels, self.cases = cases.labels, cases.by_case
        self.basis = Basis(view.grid, self.labels.totals, cases.unit)
        # A handful of rows cannot judge, so there the parts keep the weights that they came with.
        judged = self.judges.weights.sum() * (np.count_nonzero(self.labels.totals) > 1)
        self.trust = float(np.interp(judged, [FEWEST_JUDGES, ENOUGH_JUDGES], [0, 1]))
        self.proposals: list[_Proposal] = []

    def first_jobs(self, interactions: bool) -> Iterator[_Job]:
        """Propose the parts that can be chosen without knowing any errors."""
        grid, rows = self.view.grid, self.view.rows
        lean = rows.n_rows > MANY_ROWS  # Whoever has many rows to learn from has many to score.
        for name, part in gaussians_of(
            self.judges,
            self.labels.classes,
            self.sizes,
            self.signals,
            interactions,
            lean,
            self.random,
        ):
            yield partial(self.proposal, name, part)
        if grid.numeric:
            yield partial(self.proposal, "numbers", Curves(np.full(2 * len(grid.numeric), 0.25)))
            features, codes = binning.spikes(self.view, self.cases, self.sizes)
            if len(codes):
                spikes = Spikes(np.zeros(len(codes)), features, codes)
                yield partial(self.proposal, "special values", spikes)
        if grid.categorical:
            yield partial(self.proposal, "levels", LevelEffects(np.ones(len(grid.categorical))))
        for column in (texts := rows.schema.features.get("text", ())):
            most = min(MAX_WORDS, MAX_COUNTS // len(self.labels.classes)) // min(len(texts), 20)
            yield partial(self.bag, f"words of {column}", Vocabulary, column, most)
            if len((phrases := common_pairs(rows.tokens(column), most))[1]):
                yield partial(self.bag, f"word pairs of {column}", Phrases, column, *phrases)
        numeric = numeric_features(rows.schema)
        if not rows.table.is_sparse and len(numeric) > MAX_AXES:
            yield partial(self.proposal, "class means", Centroids(np.ones(1), numeric))
        elif interactions and len(numeric) > binning.MAX_FEATURES:
            yield partial(self.bag, "not zero", NonZeros, numeric)

    def add_interactions(self, solution: Solution) -> Solution:
        """Add pairs, and rounds of trees for as long as they help."""
        judges, gain = self.judges, solution.loss - SMALL_LOSS / 10
        grower = Grower(judges, self.sizes, len(self.basis.shares))
        for number, (needed, groves) in enumerate(ROUNDS):
            if gain < needed:
                break
            p = solution.probabilities
            # In coarse steps, or a change in a last digit could break a tie and change a tree.
            error = np.rint(8 * (1 - p[judges.classes, np.arange(p.shape[1])])) + 1
            jobs: list[_Job] = [partial(self.pairs, number, p)]
            for i, (n_trees, tried, stressed) in enumerate(groves):
                emphasis = judges.weights * (error if stressed else 1) + 1e-9
                grow = partial(grower.grove, n_trees, tried, emphasis, self.random.spawn(1)[0])
                jobs.append(partial(self.rules, f"rules {max(2 * number + i, 1)}", grow))
            before, solution = solution.loss, self.weigh(jobs, solution) or solution
            gain = (before - solution.loss) / (before + SMALL_LOSS)
        return solution

    def bag(self, name: str, kind: type[Bag], *details: Any) -> _Proposal:
        bag = kind(np.array([1.0, 0.0]), 1.0, *details)
        length = float(bag.present(self.view)[0].lengths.mean()) + 1
        return self.proposal(name, replace(bag, length=length))

    def pairs(self, number: int, p: Array) -> _Proposal | None:
        """Search for joint tables, unless earlier rounds have found few."""
        parts = (proposal.part for proposal in self.proposals)
        taken = [
            row
            for part in parts
            if isinstance(part, Interactions)
            for row in part.features.tolist()
        ]
        if len(taken) < number * BEAM:
            return None
        crosses = crosses_of(self.judges, p, self.sizes, self.signals, taken)
        return None if crosses is None else self.proposal(f"pairs {number + 1}", crosses)

    def rules(self, name: str, grow: Callable[[], tuple[BaseLearner, Array]]) -> _Proposal:
        return self.proposal(name, *grow())

    def proposal(self, name: str, part: BaseLearner, left_out: Array | None = None) -> _Proposal:
        """Count the sample under a part, and make candidates of its held-out evidence."""
        statistic = part.measure(self.view, self.labels)

        def held_out(statistic: Statistic, labels: Labels, judges: HeldOutRows) -> Array:
            fitted = part.fitted(statistic, replace(self.basis, class_counts=labels.totals))
            if isinstance(fitted, FittedTrees) and left_out is not None:
                return fitted.out_of_bag(judges, left_out)
            return fitted.held_out(judges)

        evidence = None
        for fold in self.folds:
            own = held_out(part.measure(self.view, fold.labels), fold.labels, fold.judges)
            evidence = own if evidence is None else np.where(fold.scored, own, evidence)
        if evidence is None:
            evidence = held_out(statistic, self.labels, self.judges)
        ridge = (
            TABLE_RIDGE
            if isinstance(part, Curves | LevelEffects | Interactions | Spikes)
            else JOINT_RIDGE
        )
        return _Proposal(name, part, statistic, Candidates(evidence, ridge, self.doubt(part)))

    def doubt(self, part: BaseLearner) -> Array | float:
        """Return by how many standard errors a part's candidates must help.

        Of many candidates some help by luck, so more is asked where the columns look like noise.
        """
        luck = binning.by_chance(len(self.signals))
        if isinstance(part, Curves | LevelEffects):
            doubts = np.interp(self.signals - luck, [0.5, 2.5], [1, DOUBT])
            doubts, d = luck * np.where(self.on_grid, doubts, DOUBT), len(self.view.grid.numeric)
            return np.tile(doubts[:d], 2) if isinstance(part, Curves) else doubts[d:]
        if isinstance(part, Bag | Interactions | Spikes):
            return DOUBT
        # A row has a small say in where its class is split, so it flatters a mixture.
        least = 0.5 if isinstance(part, Gaussians) and part.centres.shape[1] > 1 else 0
        return float(np.interp(self.overall, [3, 5], [2, least]))

    def weigh(self, jobs: list[_Job], start: Solution | None) -> Solution | None:
        """Make more proposals, and weigh all so far unless the rows are too few for that."""
        self.proposals += filter(None, in_parallel(call, jobs, 8 * self.view.codes.size))
        if not self.proposals or not self.trust:
            return None
        candidates = [proposal.candidates for proposal in self.proposals]
        offsets = self.carriers(self.proposals).any() and len(self.basis.shares) <= MAX_OFFSETS
        return solve(candidates, self.judges, self.basis.shares, bool(offsets), start)

    def weighted(self, solution: Solution | None) -> list[_Proposal]:
        """Return the proposals with their weights, less all that has none."""
        kept, at = [], 0
        unjudged = (1 - self.trust) * self.temper() if self.trust < 1 else 0.0
        for proposal in self.proposals:
            part, statistic = proposal.part, proposal.statistic
            run = slice(at, at := at + len(part.weights))
            learned = 0.0 if solution is None else solution.weights[run]
            part = replace(part, weights=self.trust * learned + unjudged * part.weights)
            if not part.weights.any():
                continue
            if isinstance(part, Interactions):
                part = part.only(np.flatnonzero(part.weights))
                statistic = part.measure(self.view, self.labels)
            if isinstance(part, LevelEffects) and isinstance(statistic, ColumnCounts):
                statistic = statistic.only(part.columns(self.view.grid))
            kept.append(replace(proposal, part=part, statistic=statistic))
        return kept

    def temper(self) -> float:
        """Return the factor for weights that no rows have judged.

        A rule that n rows obey has earned odds of about 2n + 1, so the typical row gets no more.
        """
        scores = np.zeros((len(self.judges.classes), len(self.basis.shares)))
        for proposal in self.proposals:
            if proposal.part.weights.any():
                proposal.part.fitted(proposal.statistic, self.basis).add(self.judges.view, scores)
        lead = np.ptp(np.sort(scores)[:, -2:], axis=1).mean()
        earned = np.log(2 * self.labels.totals.sum() / self.basis.unit + 1)
        return float(earned / max(lead, earned))

    def gaps(
        self, parts: dict[str, BaseLearner]
    ) -> tuple[MissingFeatures | None, dict[str, Statistic]]:
        """Plan for rows that lack columns, with those whose signal chance cannot explain."""
        clear = np.maximum(self.signals - binning.by_chance(len(self.signals)), 0) * self.on_grid
        used, d = clear > 0, len(self.view.grid.numeric)
        if not used.any() or len(used) < 2:
            return None, {}
        if "levels" in parts:
            used[d:] |= parts["levels"].weights * ~self.on_grid[d:] > 0
        alone: dict[str, BaseLearner] = {}
        statistics: dict[str, Statistic] = {}
        held_out = []
        for proposal in self.proposals:
            evidence, statistic = proposal.candidates.evidence, proposal.statistic
            if isinstance(proposal.part, Curves) and used[:d].any():
                name = proposal.name  # The counts do not depend on the weights, so are shared.
                alone[name] = Curves(np.append(used[:d], np.zeros(d)))
                statistics[name] = statistic
                held_out.append(evidence[:d].sum(axis=0, where=used[:d, None, None]))
            elif isinstance(proposal.part, LevelEffects) and used[d:].any():
                assert isinstance(statistic, ColumnCounts)
                alone["levels alone"] = levels = LevelEffects(used[d:] * 1.0)
                statistics["levels alone"] = statistic.only(levels.columns(self.view.grid))
                held_out.append(evidence.sum(axis=0, where=used[d:, None, None]))
        naive = Candidates(np.sum(held_out, axis=0)[None], 1.0, 0.0)
        (weight,) = solve([naive], self.judges, self.basis.shares, False, None).weights
        overlap = (1 / np.clip(weight, 1 / used.sum(), 1) - 1) / max(used.sum() - 1, 1)
        strange = binning.strangeness(self.sizes) * self.on_grid
        # The cube of a signal is about its information. Losing half of that fades everything.
        costs = 2 * clear**3 / ((clear**3).sum() + 1)
        return MissingFeatures(alone, costs, strange, float(overlap)), statistics

    def carriers(self, proposals: list[_Proposal]) -> Array:
        """Share out the class offsets, so that a row with nothing known still gets the prior.

        Strong columns take the most. The last share is that of each bag.
        """
        shares = (np.maximum(self.signals, 0) + 0.1) ** 3 * self.on_grid
        n_bags = sum(isinstance(proposal.part, Bag) for proposal in proposals)
        bag = shares.max(initial=1) * bool(n_bags)
        return np.append(shares, bag) / (shares.sum() + n_bags * bag or 1)
