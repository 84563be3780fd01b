"""The four classical models: each is a choice of term for every kind of column."""

from dataclasses import field, replace
from typing import Any, ClassVar

from priorly.data.batches import Batch, BatchSource
from priorly.data.identifier_sketch import FEWEST_ROWS, IdentifierSketch
from priorly.data.kind_inference import find_column
from priorly.data.schema import IDENTIFIER
from priorly.models import settings
from priorly.models.limits import without_identifiers
from priorly.models.model import Model, ModelSpec
from priorly.statistics.base import Statistic
from priorly.terms.base import ClassicalTerm, Smoothing, Term
from priorly.terms.discriminant import ClassCovariance, SharedCovariance
from priorly.terms.joint import Joint
from priorly.terms.kinds import KINDS
from priorly.utils.errors import InputError
from priorly.utils.records import record


@record()
class Classical(ModelSpec):
    """One term per kind of column, each with weight 1."""

    local_time = False
    kinds: ClassVar[dict[str, type[ClassicalTerm[Any]]]] = KINDS
    defaults: ClassVar[dict[str, Any]]
    """The estimator's smoothing parameters, with their defaults."""

    smoothing: Smoothing = field(default_factory=Smoothing)

    @classmethod
    def of(cls, **parameters: Any) -> ModelSpec:
        defaults = {"columns": None, "priors": None, "prior_alpha": 0.0} | cls.defaults
        given = settings.completed(cls.title, defaults, parameters)
        return cls(
            settings.columns(given["columns"], cls.kinds),
            settings.priors(given["priors"]),
            settings.prior_alpha(given["prior_alpha"]),
            Smoothing(**{name: _checked(name, given[name]) for name in cls.defaults}),
        )

    def parameters(self) -> dict[str, Any]:
        own = {name: getattr(self.smoothing, name) for name in self.defaults}
        if own.get("shrinkage", 0) is None:
            own["shrinkage"] = "auto"
        return {
            "columns": self.columns,
            "priors": self.priors,
            "prior_alpha": self.prior_alpha,
        } | own

    def measure(self, batch: Batch) -> dict[str, Statistic]:
        features = batch.rows.schema.features.items()
        return {
            kind: self.kinds[kind].measure(names, batch.rows, batch.labels)
            for kind, names in features
        }

    def terms(self, model: Model) -> tuple[Term, ...]:
        smoothing, schema = self.smoothing, model.schema
        if model.n_rows < FEWEST_ROWS:  # A fresh fit to so few rows would find no serial numbers.
            schema = replace(schema, sketches={})
        if smoothing.level_priors:
            given = smoothing.level_priors.items()
            smoothing = replace(
                smoothing, level_priors={find_column(n, schema.names): p for n, p in given}
            )
        statistics = sorted(model.statistics.items())
        return tuple(self.kinds[kind](counted, smoothing, schema) for kind, counted in statistics)

    def forget(self, model: Model, data: BatchSource) -> Model:
        """Keep the verdicts on identifiers, but not their sketches, which may mark these rows."""
        result = ModelSpec.forget(self, model, data)
        sketches = {
            name: IdentifierSketch(sketch.confirmed)
            for name, sketch in model.schema.sketches.items()
        }
        schema = replace(
            result.schema,
            identifier_candidates=model.schema.identifier_candidates,
            sketches=sketches,
        )
        return replace(result, schema=schema)

    def for_saving(self, model: Model) -> Model:
        """Drop the levels of identifiers that are strings; those columns then stay out for good.

        Numbers and dates stay: they often start to repeat once more rows are added, and a merge
        would then differ from a fresh fit.
        """
        model = model.measured()
        strings = self._string_columns(model)
        named = [name for name in model.identifiers if name in strings]
        if not named:
            return model
        kinds = model.schema.kind_of | dict.fromkeys(named, IDENTIFIER)
        schema = replace(model.schema, kinds=tuple(kinds.values()))
        return replace(
            model, schema=schema, statistics=without_identifiers(model.statistics, schema)
        )

    def _string_columns(self, model: Model) -> set[str]:
        return {name for name, format in model.schema.formats.items() if format.type == "label"}


@record("naive_spec")
class Naive(Classical):
    """Every column is independent of the others, given the class."""

    name = "naive"
    title = "NaiveBayes"
    defaults: ClassVar = {"alpha": 1.0, "m": None, "level_priors": None, "variance_prior": 1.0}


@record("joint_spec")
class JointTable(Classical):
    """Every column is a category, and no column is independent of any other."""

    name = "joint"
    title = "JointBayes"
    default_kind = "categorical"
    kinds: ClassVar = {"categorical": Joint}
    defaults: ClassVar = {"alpha": 0.0}

    def _string_columns(self, model: Model) -> set[str]:
        """Spare columns of sentences, with four words or more on average, as they may repeat."""
        return super()._string_columns(model) - {
            name
            for statistic in model.statistics.values()
            for name, counts in statistic.level_counts().items()
            if sum(key.count(" ") for key in counts.keys) >= 3 * len(counts.keys)
        }


@record("lda_spec")
class Lda(Classical):
    """The continuous columns are one Gaussian whose covariance the classes share."""

    name = "lda"
    title = "LinearDiscriminant"
    kinds: ClassVar = KINDS | {"gaussian": SharedCovariance}
    defaults: ClassVar = {"shrinkage": "auto", "alpha": 1.0}


@record("qda_spec")
class Qda(Classical):
    """The continuous columns are one Gaussian per class."""

    name = "qda"
    title = "QuadraticDiscriminant"
    kinds: ClassVar = KINDS | {"gaussian": ClassCovariance}
    defaults: ClassVar = {"shrinkage": "auto", "alpha": 1.0}


def _checked(name: str, value: Any) -> Any:
    """Check one smoothing parameter, and return it as `Smoothing` stores it."""
    unset = (("m", None), ("level_priors", None), ("shrinkage", "auto"))
    if isinstance(value, str | None) and (name, value) in unset:
        return None
    if name == "level_priors":
        if not isinstance(value, dict):
            raise InputError("level_priors must be {column: {level: probability}}.")
        return {str(c): settings.probabilities(f"level_priors[{c!r}]", p) for c, p in value.items()}
    if name == "shrinkage":
        return settings.amount("shrinkage, unless it is 'auto',", value, most=1)
    return settings.amount(name, value)
