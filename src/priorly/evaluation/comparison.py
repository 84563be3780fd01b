"""Several models' results on the same held-out rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from priorly.evaluation import verdict
from priorly.evaluation.result import Evaluation
from priorly.utils.text_layout import Block, TextTable, amount

_SHOWN = ("log_loss", "accuracy", "balanced_accuracy", "auc", "brier")


@dataclass(frozen=True)
class Comparison:
    """Evaluations by the models' names, and why any other model could not be evaluated."""

    results: dict[str, Evaluation]
    refusals: dict[str, str]

    @property
    def ranked(self) -> list[str]:
        """The names, from the lowest log loss to the highest."""
        return sorted(self.results, key=lambda name: self.results[name]["log_loss"])

    def to_dict(self) -> dict[str, Any]:
        """Return plain values."""
        models = {name: self.results[name].to_dict(tables=False) for name in self.ranked}
        return {"best": self.ranked[0], "models": models, "refused": self.refusals}

    def __str__(self) -> str:
        return verdict.as_text(self._blocks())

    def _blocks(self) -> Iterator[Block]:
        first, *others = self.ranked
        best = self.results[first]
        yield f"Models compared: {best.method}, {amount(best.rows)} rows"
        metrics = [best.figures[name] for name in _SHOWN]
        header = ["Model", "Log loss", "95% interval", *(f.title for f in metrics[1:])]
        rows = []
        for name in self.ranked:
            loss, *rest = (self.results[name].figures[key] for key in _SHOWN)
            rows.append(
                [name, loss.show(loss.value), loss.interval, *(f.show(f.value) for f in rest)]
            )
        baselines = [metric.show(metric.baseline) for metric in metrics]
        rows.append(["baseline", baselines[0], "", *baselines[1:]])
        if best.decisions and best.decisions.recommended:
            header.append("Cost per row")
            outcomes = [self.results[name].decisions for name in self.ranked]
            policies = [o.recommended for o in outcomes if o and o.recommended]
            for row, policy in zip(rows, [*policies, best.decisions.policies[1]], strict=True):
                row.append(f"{policy.cost:.4g}")
        yield TextTable(header, rows)
        close = [n for n in others if self.results[n]["log_loss"] <= metrics[0].high]
        tie = f", with {' and '.join(close)} within its interval" if close else ""
        yield f"The lowest log loss is that of --model {first}{tie}. {best.verdict}"
        yield from filter(None, [best.doubt, best.repetition])
        yield from (f"{name} was not evaluated. {why}" for name, why in self.refusals.items())
