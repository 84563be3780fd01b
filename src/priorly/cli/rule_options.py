"""The flags that turn probabilities into decisions."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from priorly.cli.options import number, numbers
from priorly.utils.errors import InputError
from priorly.utils.text_layout import listed

if TYPE_CHECKING:
    from priorly.data.labels import Classes
    from priorly.models.decision_rule import Rule
    from priorly.models.model import Model

Priors = Annotated[
    list[str] | None,
    Option(metavar="CLASS=P", help="A class's prior in place of the model's, or uniform."),
]
Interval = Annotated[
    float | None,
    Option(metavar="P", help="Add credible intervals, such as 0.95; for models of counts."),
]


@dataclass(frozen=True)
class RuleOptions:
    """The flags as given. They become a rule once the classes are known."""

    threshold: dict[str, float] | float | None = None
    costs: dict[str, float] | None = None
    min_confidence: float | None = None
    top: dict[str, int] | int | None = None

    @property
    def given(self) -> bool:
        """Whether any of the flags was given."""
        return self != RuleOptions()

    def rule(self, model: "Model") -> "Rule":
        """Return the rule that the flags ask for or, with none, the model's own."""
        from priorly.models.decision_rule import Rule

        costs = {_pair(p, model.classes): cost for p, cost in (self.costs or {}).items()}
        return Rule.of(model, self.threshold, costs or None, self.min_confidence, self.top)


def rule_flags(
    threshold: Annotated[
        list[str] | None,
        Option(metavar="CLASS=P", help="Choose CLASS when its probability is at least P."),
    ] = None,
    costs: Annotated[
        list[str] | None,
        Option(
            metavar="TRUE:PREDICTED=COST",
            help="Choose the least expected cost. Repeatable; other mistakes cost 1.",
        ),
    ] = None,
    min_confidence: Annotated[
        float | None, Option(metavar="P", help="Answer unsure below this probability.")
    ] = None,
    top: Annotated[
        str | None, Option(metavar="CLASS=N", help="Choose the N rows likeliest to be CLASS.")
    ] = None,
) -> RuleOptions:
    """Return how to decide. With two classes, a bare P or N is for the rarer."""
    if top and not top.rpartition("=")[2].isdecimal():
        raise InputError(f"--top takes CLASS=N, where N is a number of rows, not {top!r}.")
    return RuleOptions(
        _per_class("--threshold", threshold, float) if threshold else None,
        numbers("--costs", costs) if costs else None,
        min_confidence,
        _per_class("--top", [top], int) if top else None,
    )


def _per_class(flag: str, items: list[str], kind: type) -> Any:
    if len(items) == 1 and "=" not in items[0]:
        return kind(number(flag, items[0]))
    return {name: kind(value) for name, value in numbers(flag, items).items()}


def _pair(text: str, classes: "Classes") -> tuple[str, str]:
    """Split at the colon that leaves two classes, as a class's name may hold one."""
    splits = [(text[: colon.start()], text[colon.end() :]) for colon in re.finditer(":", text)]
    pairs = [pair for pair in splits if (classes.find(pair, loosely=True) >= 0).all()]
    if len(pairs) != 1:
        raise InputError(
            f"--costs takes TRUE:PREDICTED=COST, but {text!r} is not two classes with a colon "
            f"between them. The classes are {listed(classes.names)}."
        )
    return pairs[0]
