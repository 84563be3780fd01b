"""One row's explanation for a person: the verdict, the odds step by step, and the arithmetic."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from priorly.data.factor import Factor
from priorly.inspection.contributions import phrase
from priorly.inspection.reasons import HUGE, NEGLIGIBLE, log_odds
from priorly.models.decision_rule import UNSURE, Rule, contenders
from priorly.models.model import Model
from priorly.terms.base import Contribution, SimilarRows
from priorly.terms.evidence_names import CompoundName, parts_of
from priorly.terms.feature_values import as_text, cell_type
from priorly.utils.records import Array
from priorly.utils.text_layout import (
    Block,
    TextTable,
    aligned,
    amount,
    as_html,
    cut,
    listed,
    percent,
    printable,
)

# These keep an explanation to about one screen.
MOST_LINES = 12
_MOST_NAMES = 8
_WIDEST = 60  # The characters in one phrase.
ADJUSTED = "given the other columns"
"""Stands in place of counts that point the other way than their line does."""


@dataclass(frozen=True)
class Line:
    """One contribution to one row's score."""

    term: str
    value: str | None
    phrase: str
    """The term and the value in words, such as "tie = red" or "tie is blank"."""
    unseen: bool
    evidence: Array
    """In nats, for every class."""
    log_odds: float
    """For the favoured class against its rival."""
    source: Callable[[int], str]
    """Given a class's position, the counts or parameters behind its evidence."""
    in_training: str = ""
    """The favoured class's share of the training rows with this value, unless that misleads."""


@dataclass(frozen=True, repr=False)
class Derivation:
    """A decision and its evidence. `lines` starts with the prior; the strongest come next."""

    model: Model
    rule: Rule
    probabilities: Array
    chosen: int
    favoured: int
    """The chosen class or, if unsure, the likeliest."""
    rival: int
    """The likeliest of the others."""
    lines: tuple[Line, ...]

    def text(self, most: int | None = MOST_LINES) -> str:
        """Return it as plain text, with `most` contributions and two classes; None shows all."""

        # A pair, a difference or a ratio has two names, and its value comes last.
        widest = {x.phrase: 2 * _WIDEST for x in self.lines if len(parts_of(x.term)) == 2}

        def table(whole: TextTable) -> str:
            rows = [(cut(first, widest.get(first, _WIDEST)), *rest) for first, *rest in whole.rows]
            return aligned(whole if most is None else whole._replace(rows=rows))

        blocks = self._blocks(most)
        return "\n\n".join(printable(b) if isinstance(b, str) else table(b) for b in blocks)

    def html(self, title: str = "", most: int | None = MOST_LINES) -> str:
        """Return the same as `text`, for a notebook."""
        verdict, *rest = self._blocks(most)
        return as_html(rest, f"{title}{verdict}")

    def to_dict(self) -> dict[str, Any]:
        """Return the decision and all its evidence as plain data, keyed by class name."""
        classes = self.model.classes
        names = classes.names
        return {
            "prediction": self.rule.labels(np.array([self.chosen]), classes).tolist()[0],
            "rule": self.rule.describe(),
            "probabilities": dict(zip(names, self.probabilities.tolist(), strict=True)),
            "evidence": [
                {
                    "term": line.term,
                    "value": line.value,
                    "unseen": line.unseen,
                    "evidence": dict(zip(names, line.evidence.tolist(), strict=True)),
                    "working": {name: line.source(k) for k, name in enumerate(names)},
                }
                for line in self.lines
            ],
        }

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return self.html()

    def _blocks(self, most: int | None) -> Iterator[Block]:
        prior, *lines = self.lines
        silent = [x for x in lines if (x.value is None or x.unseen) and not x.evidence.any()]
        lines = [x for x in lines if not (x.value is None or x.unseen) or x.evidence.any()]
        lines = lines if most is None else pool_weakest(lines, most)
        yield self._verdict()
        classes = range(len(self.probabilities))
        shown = list(dict.fromkeys([self.favoured, self.rival, *(() if most else classes)]))
        if len(shown) > 1:
            yield self._odds([prior, *lines])
            yield from self._about_counts(lines)
        yield self._arithmetic([prior, *lines], shown)
        if len(shown) < len(classes):
            share = np.delete(self.probabilities, shown).sum()
            yield f"Other classes ({len(classes) - len(shown):,}): probability {share:.6f} in all."
        if most and len(lines) == 1 and len(lines[0].phrase) > _WIDEST:  # A joint table's cell.
            yield f"The evidence is {cut(lines[0].phrase, 10 * _WIDEST)}."
        for why, names in (
            ("Blank", [x.term for x in silent if x.value is None]),
            ("Never seen in training", [x.phrase for x in silent if x.value is not None]),
        ):
            if names:
                said = listed([cut(n, _WIDEST) for n in names], _MOST_NAMES if most else len(names))
                yield f"{why}, so no evidence: {said}."
        if len(silent) < len(self.lines) - 1 and not any(x.evidence.any() for x in lines):
            yield "No class fits all these values together, or none fits better: the prior stands."

    def _verdict(self) -> str:
        names, p = self.model.classes.names, self.probabilities
        first = f"{names[self.favoured]}, with probability {p[self.favoured]:.6f}"
        verdict = f"unsure. The likeliest is {first}" if self.chosen == UNSURE else first
        rule = self.rule.describe()
        return f"Prediction: {verdict}." + f" Rule: {rule}." * (rule != Rule().describe())

    def _odds(self, lines: list[Line]) -> TextTable:
        favoured, rival = (self.model.classes.names[k] for k in (self.favoured, self.rival))
        rows, total = [], 0.0
        for line in lines:
            total += line.log_odds
            winner, loser = (favoured, rival) if line.log_odds > 0 else (rival, favoured)
            says = f"{format_odds(line.log_odds)} to 1 for {winner}"
            if abs(line.log_odds) <= NEGLIGIBLE:
                says = "nothing either way"
            elif format_odds(line.log_odds) == "1":
                says = "next to nothing"
            elif math.isinf(line.log_odds):
                says = f"rules out {loser}"
            so_far = f"{format_odds(total)} to 1" if total >= 0 else f"1 to {format_odds(total)}"
            if not math.isfinite(total):
                so_far = "both ruled out" if total != total else "1 to 0" if total > 0 else "0 to 1"
            rows.append([line.phrase, says, so_far])
        header = ["evidence", "says", f"odds of {favoured} to {rival} so far"]
        if any(line.in_training for line in lines):
            counts = self.model.class_counts[[self.favoured, self.rival]]
            shares = [_share(counts[0], counts.sum(), "rows in all")]
            shares += [line.in_training for line in lines[1:]]
            header.append(f"share of {favoured} in training")
            rows = [[*row, share] for row, share in zip(rows, shares, strict=True)]
        return TextTable(header, rows, False)

    def _about_counts(self, lines: list[Line]) -> Iterator[str]:
        favoured, rival = (self.model.classes.names[k] for k in (self.favoured, self.rival))
        notes = []
        if len(self.probabilities) > 2 and any(line.in_training for line in lines):
            notes.append(f"The rows counted are those of {favoured} or {rival}.")
        if any(line.in_training == ADJUSTED for line in lines):
            notes.append(f"{ADJUSTED.capitalize()}: by itself, that value does not lean this way.")
        if notes:
            yield " ".join(notes)

    def _arithmetic(self, lines: list[Line], shown: list[int]) -> TextTable:
        def factor(line: Line, k: int) -> str:
            number = _fraction(line.evidence[k], 20) or _exp(line.evidence[k])
            source = "" if line.in_training else line.source(k)
            return f"{number} from {source}" if source else number

        def product(k: int) -> str:
            total = sum(line.evidence[k] for line in lines)
            all_fractions = all(_fraction(line.evidence[k], 20) for line in lines)
            exact = _fraction(total, 10**4) if all_fractions else ""
            return f"{exact} = {_exp(total)}" if exact else _exp(total)

        rows = [[line.phrase, *(factor(line, k) for k in shown)] for line in lines]
        rows.append(["product", *map(product, shown)])
        rows.append(["probability", *(f"{self.probabilities[k]:.6f}" for k in shown)])
        return TextTable(["factor", *(self.model.classes.names[k] for k in shown)], rows, False)


def derivation(
    model: Model,
    entries: Sequence[tuple[Contribution, int]],
    rule: Rule,
    probabilities: Array,
    chosen: int,
) -> Derivation:
    """Derive one row from its entries in some contributions, of which the first is the prior."""
    evidence = np.array([contribution.evidence[entry] for contribution, entry in entries])
    (favoured,), (rival,) = contenders(evidence.sum(axis=0)[None], np.array([chosen]))
    odds = log_odds(evidence, favoured, rival).tolist()
    prior, *lines = (
        _line(model, contribution, entry, each, i == 0, [favoured, rival])
        for i, ((contribution, entry), each) in enumerate(zip(entries, odds, strict=True))
    )
    lines.sort(key=lambda line: -abs(line.log_odds))
    return Derivation(
        model, rule, probabilities, chosen, int(favoured), int(rival), (prior, *lines)
    )


def pool_weakest(lines: list[Line], most: int) -> list[Line]:
    """Return the first lines, and then one for all the others."""
    if len(rest := lines[most:]) < 2:
        return lines
    evidence, odds = sum(x.evidence for x in rest), sum(x.log_odds for x in rest)
    others = f"{len(rest):,} weaker pieces together"
    return [*lines[:most], Line("", "", others, False, np.asarray(evidence), odds, lambda _: "")]


def format_odds(log: float) -> str:
    """Write the odds in favour of whichever side has them."""
    if abs(log) > math.log(HUGE):
        return f"over {HUGE:,.0f}"
    odds = math.exp(abs(log))
    return f"{odds:.3g}" if odds < 100 else f"{odds:,.0f}"


def _line(
    model: Model,
    contribution: Contribution,
    entry: int,
    odds: float,
    is_prior: bool,
    pair: list[int],
) -> Line:
    schema, totals = model.schema, model.class_counts
    term, values = contribution.terms.values[contribution.terms.codes[entry]], contribution.values
    if isinstance(values, Factor):
        cell = values.values[values.codes[entry]] if values.codes[entry] >= 0 else None
    else:
        cell = values[entry]

    similar = contribution.similar(entry) if contribution.similar else None
    in_training = _in_training(similar, totals, pair, odds) if similar else ""

    def source(k: int) -> str:
        if similar and in_training not in ("", ADJUSTED):
            share = _share(similar.counts[k], similar.counts.sum(), _which(similar))
            return f"{share}, against {percent(totals[k] / totals.sum())} of all"
        if in_training:
            return in_training
        text = contribution.derivation(entry, k) if contribution.derivation else ""
        # A term knows a date only as a number of days, so its mean is rewritten as a date here.
        mean = cell_type(schema, term) == "date" and re.match(r"mean (\S+), (sd \S+),", text)
        if not mean:
            return text
        day = as_text(schema, term, float(round(float(mean[1]))))
        return f"mean {day}, {mean[2]} days,{text[mean.end() :]}"

    value = as_text(schema, term, cell)
    said = (
        term
        if is_prior
        else phrase(schema, term, cell if isinstance(cell, CompoundName) else value)
    )
    unseen = (
        value is not None and contribution.unseen is not None and bool(contribution.unseen[entry])
    )
    return Line(term, value, said, unseen, contribution.evidence[entry], odds, source, in_training)


def _in_training(similar: SimilarRows, totals: Array, pair: list[int], odds: float) -> str:
    """Weigh a pair of classes among some similar rows, if those point the way that the odds do."""
    own, totals = similar.counts[pair], totals[pair]
    own = np.where(own > 1e-9 * totals, own, 0)  # Forgetting leaves rounding errors.
    if not own.any():
        return ""
    lean = own[0] / own.sum() - totals[0] / totals.sum()
    if np.sign(lean) * (abs(lean) > NEGLIGIBLE) != np.sign(odds) * (abs(odds) > NEGLIGIBLE):
        return ADJUSTED
    return _share(own[0], own.sum(), _which(similar))


def _which(similar: SimilarRows) -> str:
    return "rows near this value" if similar.are_near else "such rows"


def _share(part: float, whole: float, rows: str) -> str:
    """Write "43% of 2,583 such rows"."""
    size = amount(round(float(whole), 9))
    share = percent(round(float(part / max(whole, 1e-300)), 9))
    return f"{share} of {size} {rows.replace('rows', 'row') if size == '1' else rows}"


def _exp(log: float) -> str:
    """Write a factor to five digits, even one that a float cannot hold."""
    if -700 < log < 700:  # A float overflows just past exp(709).
        return f"{math.exp(log):.5g}"
    return f"{Decimal(log).exp(Context(5, Emin=MIN_EMIN, Emax=MAX_EMAX, traps=[])):g}"


def _fraction(log: float, largest: int) -> str:
    """Write a factor as a fraction, if it is exactly one with a small denominator."""
    value = math.exp(min(log, 0))
    fraction = Fraction(value).limit_denominator(largest)
    exact = fraction.denominator > 1 and math.isclose(fraction, value, rel_tol=1e-13)
    return str(fraction) if exact else ""
