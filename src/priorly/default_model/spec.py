"""The default model's spec: learn a plan from a sample, then count every row under it."""

from dataclasses import replace
from functools import partial, reduce
from numbers import Integral
from typing import Any, Literal

import numpy as np

from priorly.data.batches import Batch, BatchSource, SchemaHints
from priorly.data.rows import Rows
from priorly.data.schema import Schema
from priorly.default_model import plan_redaction
from priorly.default_model.plan import Learned, Plan
from priorly.default_model.planning import plan_of
from priorly.models import settings
from priorly.models.information import Importance
from priorly.models.model import Model, ModelSpec, report_unlabelled
from priorly.models.reference import Reference
from priorly.sampling.large_sample import large_sample
from priorly.sampling.priority_sample import USUAL_ROWS, PrioritySample
from priorly.statistics.base import Statistic
from priorly.terms.base import Term
from priorly.utils.errors import InputError
from priorly.utils.records import record
from priorly.utils.threads import serial_blas


@record("default_spec")
class DefaultSpec(ModelSpec):
    """Many kinds of evidence, weighted by how well they predict rows that they did not see.

    While every row is in `Model.training_rows`, the sample, an update learns the plan afresh.
    """

    name = "auto"
    title = "BayesClassifier"
    is_additive = False

    interactions: bool | Literal["pairs"] = True
    random_state: int = 0
    plan: Plan | None = None
    plan_given: bool = False
    """Whether the plan is a setting, rather than learned from this model's rows."""

    @classmethod
    def of(cls, **parameters: Any) -> "DefaultSpec":
        given = settings.completed(cls.title, cls().parameters(), parameters)
        interactions, seed, plan = given["interactions"], given["random_state"], given["plan"]
        by_pair = isinstance(interactions, str) and interactions == "pairs"
        if not (by_pair or isinstance(interactions, bool | np.bool_)):
            raise InputError(f'interactions must be True, False or "pairs", not {interactions!r}.')
        if seed is not None and not (isinstance(seed, Integral) and int(seed) >= 0):
            raise InputError(f"random_state must be a whole number from 0, not {seed!r}.")
        if plan is not None and not isinstance(plan, Plan):
            raise InputError(
                f"plan must be the plan_ of a fitted {cls.title}, not a {type(plan).__name__}."
            )
        return cls(
            settings.columns(given["columns"]),
            settings.priors(given["priors"]),
            settings.prior_alpha(given["prior_alpha"]),
            "pairs" if by_pair else bool(interactions),
            int(seed or 0),
            plan,
            plan is not None,
        )

    def parameters(self) -> dict[str, Any]:
        names = ("columns", "priors", "prior_alpha", "interactions", "random_state")
        return {name: getattr(self, name) for name in names} | {
            "plan": self.plan if self.plan_given else None
        }

    def refit_parameters(self) -> dict[str, Any]:
        return self.parameters() | {"plan": None}

    def measure(self, batch: Batch) -> dict[str, Statistic]:
        assert self.plan is not None
        with serial_blas():
            return self.plan.measure(batch.rows, batch.labels)

    def terms(self, model: Model) -> tuple[Term, ...]:
        assert self.plan is not None
        with serial_blas():
            term = Learned(self.plan, model.statistics, model.classes, model.class_counts)
        return (term,) if term.columns or term.identifiers else ()

    def learn(self, data: BatchSource, start: Model | None = None) -> Model:
        if start is None and self.plan is not None:
            return self._counted(data, self.plan, self.plan.schema)
        if start is None:
            return self._planned(data, self._sample(data))
        if self.plan is not None and self.plan != plan_in(start):
            raise InputError(
                "The plan differs from the one that the model was fitted on. Call fit."
            )
        if start.training_rows is None or self.plan is not None:
            return self._counted(data, plan_in(start), start.schema, start)
        held = start.training_rows
        new = self._sample(data, start.schema)
        model = self._planned(data, held.plus(new.spelt_as(held, keep_apart=True)), held)
        return replace(
            model.for_classes(model.classes.joined(start.classes)), rule=start.rule
        ).checked()

    def forget(self, model: Model, data: BatchSource) -> Model:
        if model.training_rows is not None:
            gone = self._sample(data, model.schema)
            left = model.training_rows.plus(gone.spelt_as(model.training_rows), -1)
            if left.complete and left.rows.n_rows:
                return replace(self._planned(data, left.without_empty_classes()), rule=model.rule)
        return _sealed(ModelSpec.forget(self, model, data))

    def merge(self, model: Model, other: Model) -> Model:
        if isinstance(other.spec, DefaultSpec) and model.training_rows and other.training_rows:
            held = model.training_rows, other.training_rows
            return replace(self._planned(None, PrioritySample.plus(*held), *held), rule=model.rule)
        if isinstance(other.spec, DefaultSpec):
            mine, theirs = plan_in(model), plan_in(other)
            if mine != theirs:
                raise InputError(
                    "These models have different plans, so their counts cannot be added. Fit one, "
                    "fit the others on its plan with BayesClassifier(plan=first.plan_) or "
                    "`priorly fit --plan MODEL`, and merge those."
                )
            if mine.has_seals:
                plan = mine.renamed(plan_redaction.together(mine.legible(), theirs.legible()))
                model = replace(model, spec=replace(self, plan=plan))
        return ModelSpec.merge(self, model, other)

    def counted_like(self, model: Model, data: BatchSource) -> Model:
        return replace(self, plan_given=True)._counted(data, plan_in(model), model.schema)

    def stages(self) -> list[dict[str, Any]]:
        outcomes = self.plan.outcomes if self.plan else ()
        return [{"stage": o.name, "gain": o.gain + 0.0, "kept": o.kept} for o in outcomes]

    def update_caveat(self, model: Model) -> str:
        if model.training_rows is not None:
            return ""
        return (
            "The counts are exact; the plan's numeric cuts, centres, rules and weights stay as "
            "they were learned."
        )

    def _sample(self, data: BatchSource, schema: Schema | None = None) -> PrioritySample:
        return large_sample(
            data, SchemaHints(schema, self.columns, self.default_kind, self.local_time)
        )

    def _counted(
        self, data: BatchSource, plan: Plan, schema: Schema, start: Model | None = None
    ) -> Model:
        """Count rows under a plan, after a pass to open the seals on any names that they have."""
        found = {}
        if plan.has_seals:
            found = self.summed(
                data, partial(plan_redaction.recognised, plan), plan_redaction.together, schema
            )
            plan = plan.renamed(plan_redaction.together(plan.legible(), found))
        spec = replace(self, plan=plan)
        model = spec.of_data(data, schema)
        # A name that returns from under a seal is a level of its own, however alike another is.
        if start and not any(found.values()):
            model = model.spelt_as(start)
        return _sealed(replace(start, spec=spec).plus(model) if start else model).checked()

    def _planned(
        self, data: BatchSource | None, sample: PrioritySample, *earlier: PrioritySample
    ) -> Model:
        """Learn a plan from the sample of `data` and of any `earlier` rows, and count them all."""
        schema, labels = sample.rows.schema, sample.labels
        if not sample.rows.n_rows:
            return Model(self, schema, labels.classes, labels.totals, {}).checked()
        with serial_blas():
            plan, statistics = plan_of(sample, self.interactions, self.random_state)
        spec = replace(self, plan=plan)
        if sample.complete:
            report_unlabelled(sample.unlabelled)
            model = Model(spec, schema, labels.classes, labels.totals, statistics, sample.n_rows)
            if sample.rows.n_rows <= USUAL_ROWS:
                model = replace(model, training_rows=replace(sample, unlabelled=0))
            else:
                model = replace(model, importance=Importance.of(Batch(sample.rows, labels)))
                model = replace(model, reference=Reference.of_distinct(sample, model))
            return replace(model, lightest=labels.lightest).checked()
        models = []
        for held in earlier:
            model = spec.of_batch(Batch(Rows(held.rows.table, schema), held.labels))
            models.append(
                replace(model, n_rows=held.n_rows, reference=Reference.of_distinct(held, None))
            )
        if data is not None:
            models.append(reduce(Model.spelt_as, models, spec.of_data(data, schema)))
        return reduce(Model.plus, models).checked()


def _sealed(model: Model) -> Model:
    assert isinstance(model.spec, DefaultSpec)
    plan = plan_redaction.with_rows(plan_in(model), model)
    return replace(model, spec=replace(model.spec, plan=plan))


def plan_in(model: Model) -> Plan:
    """Return the plan of a default model."""
    if not isinstance(model.spec, DefaultSpec) or model.spec.plan is None:
        raise InputError(f"Only a {DefaultSpec.title} has a plan; this is a {model.spec.title}.")
    return model.spec.plan
