"""What every fitted model offers beyond predictions."""

from collections.abc import Sized
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from priorly.base.records import Array
from priorly.estimators.showing import Showing
from priorly.uses import decisions, findings
from priorly.uses.decisions import Rule
from priorly.uses.explaining import intervals
from priorly.uses.explaining.explanation import Explanation, explain
from priorly.uses.explaining.importance import importance, mean_importance
from priorly.uses.explaining.reasons import reasons_for
from priorly.uses.explaining.what_if import what_if
from priorly.uses.simulation import sample_batches

if TYPE_CHECKING:
    import polars as pl


class Classifier(Showing):
    """The base of the five estimators."""

    def decide(
        self,
        X: Any,
        threshold: Any = None,
        costs: Any = None,
        min_confidence: float | None = None,
        top: Any = None,
    ) -> Array:
        """Return a class for each row by a rule: the one given, or else the model's own.

        Parameters
        ----------
        threshold : {class: probability}
            Choose a class when its probability is at least this.
        costs : {(true, predicted): cost}, or a matrix with a row per true class
            Choose the least expected cost. Any other mistake costs 1, and a right answer 0.
        min_confidence : float
            Answer "unsure" where the chosen class is less probable than this.
        top : {class: rows}
            Choose the class for exactly those rows that are likeliest to have it.

        Give at most one of `threshold`, `costs` and `top`. With two classes, a bare number for
        `threshold` or `top` is for the rarer. `priorly.uses.decisions.Rule` settles every tie.
        """
        model = self._model
        rule = Rule.of(model, threshold, costs, min_confidence, top)

        def decided(probabilities: Array) -> Array:
            return rule.labels(rule.apply(probabilities, model.classes), model.classes)

        if rule.top:  # Only this rule compares rows with each other.
            return decided(np.asarray(self.predict_proba(X)))
        return self._over(X, lambda rows: decided(model.probabilities(rows)))

    def with_rule(
        self,
        threshold: Any = None,
        costs: Any = None,
        min_confidence: float | None = None,
        top: Any = None,
    ) -> Self:
        """Return a copy that keeps a rule, as `decide` takes one; with no arguments, none.

        The rule is saved and survives updates, but not `fit`. It governs `decide`, explanations
        and the command's `prediction`; `predict` stays the most probable class.
        """
        model, given = replace(self._model, rule=None), (threshold, costs, min_confidence, top)
        if any(value is not None for value in given):
            model = replace(model, rule=Rule.of(model, *given))
        return self._with(model)

    def with_priors(self, priors: Any) -> Self:
        """Return a copy with other class priors: a dict, "uniform", or None for the frequencies.

        Nothing is refitted. The evidence stays as it is, so this is right where the classes have
        become more or less common but each still looks the same.
        """
        model = decisions.with_priors(self._model, priors)
        return self._with(model).set_params(priors=priors)

    @property
    def rule_(self) -> Rule:
        """The rule that `decide` follows when it is given none."""
        return Rule.of(self._model)

    def explain(self, X: Any) -> Explanation:
        """Split each row's score into the prior and named evidence; print it, or `to_frame()`."""
        model = self._model
        return explain(model, self._rows(self._as_table(X)))

    def reasons(self, X: Any, n: int = 3) -> "pl.DataFrame":
        """Return the n strongest reasons for each row's decision, as reason_1, reason_2, ...

        "tie = red (x2.5)" multiplies the odds of the chosen class against its likeliest rival by
        2.5. Where fewer than n things speak for the class, the remaining cells are null.
        """
        import polars as pl

        model, batches = self._model, list(self._rows(self._as_table(X)))
        p = np.concatenate([model.probabilities(rows) for rows in batches])
        ends = np.cumsum([rows.n_rows for rows in batches])
        parts = np.split(p, ends), np.split(self.rule_.apply(p, model.classes), ends)
        return pl.concat(
            reasons_for(model, *each, n) for each in zip(batches, *parts, strict=False)
        )

    def what_if(self, row: Any, columns: Any = None, to: Any = None) -> "pl.DataFrame":
        """Return the single changes to one row that would flip its decision, or most move it.

        Parameters
        ----------
        row
            A dict, a pandas row, a value for each column, or a table of one row.
        columns : names, or {name: values to try}
            Those that may change; by default, all. Free text changes only to given values.
        to
            The class to move toward. By default the move is away from the present decision.

        Returns
        -------
        A frame with at most one line per column, the flips first: column, value, new_value,
        probability and its change (of `to`, or else of the present decision), prediction, flips.
        """
        import polars as pl

        model = self._model
        changes = what_if(model, next(model.rows(self._as_table(row))), self.rule_, columns, to)
        texts = dict.fromkeys(("column", "value", "new_value"), pl.String)
        unsure = self.rule_.can_be_unsure(model.classes)
        labels = pl.String if unsure else pl.Series(model.classes.labels).dtype
        numbers = dict.fromkeys(("probability", "change"), pl.Float64)
        schema: Any = {**texts, **numbers, "prediction": labels, "flips": pl.Boolean}
        return pl.DataFrame(changes, schema, orient="row", strict=False)

    def importance(self, X: Any = None) -> "pl.DataFrame":
        """Return the columns, ranked by how far each one's evidence moves the prior, in bits.

        It is the mean over a sample of `X` or, without `X`, over rows as the model expects them.
        """
        import polars as pl

        model = self._model
        bits = importance(model) if X is None else mean_importance(model, model.rows(X))
        return pl.DataFrame(list(bits.items()), {"column": str, "bits": float}, orient="row")

    def tables(self, credibility: float = 0.95) -> dict[str, "pl.DataFrame"]:
        """Return a frame for the prior and for each feature, with credible intervals.

        Its columns are value, class, count, estimate, low and high. A Gaussian's values are its
        mean and sd. With no smoothing, the intervals assume a uniform prior.
        """
        return intervals.tables(self._model, credibility)

    def predict_interval(
        self, X: Any, credibility: float = 0.95, seed: int | None = 0
    ) -> tuple[Array, Array]:
        """Return the low and high ends of a credible interval on each of `predict_proba`'s numbers.

        It comes from 1,000 models drawn from the posterior, so it needs a classical model whose
        columns are all categorical, bernoulli or text.
        """
        model = self._model
        parts = [intervals.prediction_interval(model, r, credibility, seed) for r in self._rows(X)]
        low, high = np.concatenate(parts, axis=1)
        return low, high

    def check(self, X: Any, y: Any = None, sample_weight: Any = None) -> list[findings.Finding]:
        """Return warnings from the data.

        With labels: leaks, repeated columns and Simpson's paradox. Without: drift from training,
        and rows that are unlikely under every class.
        """
        return findings.check(self._model, X, y, sample_weight)

    def sample(self, n_rows: int, seed: int | None = None) -> "pl.DataFrame":
        """Draw rows from a classical model, with training's columns, types and target name."""
        import polars as pl

        return pl.concat(sample_batches(self._model, n_rows, seed))

    def to_sql(self, table: str, dialect: str = "duckdb") -> str:
        """Return a SELECT of a table's columns, `prediction`, and `p_<class>` for each class."""
        from priorly.uses.sql import to_sql

        return to_sql(self._model, table, dialect)

    def _as_table(self, X: Any) -> Any:
        """Take a value for each column, as `X[1]` of an array is, for a table of that one row."""
        schema = self._model.schema
        is_array = isinstance(X, np.ndarray) and X.ndim == 1 and not X.dtype.names
        if not (is_array or type(X) in (list, tuple)) or len(schema.names) < 2:
            return X
        fits = len(X) in (len(schema.names), len(schema.layout))
        return [list(X)] if fits and all(map(_is_value, X)) else X


def _is_value(cell: Any) -> bool:
    return isinstance(cell, str) or not isinstance(cell, Sized | PathLike)
