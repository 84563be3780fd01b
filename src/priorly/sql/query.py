"""One SELECT that scores a table."""

import re
import warnings
from collections.abc import Iterable

from priorly.models.decision_rule import UNSURE, Rule, unsure_name
from priorly.models.model import Model
from priorly.sql import decision
from priorly.sql.arithmetic import Arithmetic
from priorly.sql.compiler import Compiler
from priorly.sql.duckdb import DuckDB
from priorly.sql.engine import Engine
from priorly.sql.expressions import Value, too_large
from priorly.sql.postgres import Postgres
from priorly.sql.sqlite import SQLite
from priorly.utils.errors import DataWarning, InputError, nearest

ENGINES: dict[str, Engine] = {engine.dialect: engine for engine in (DuckDB(), Postgres(), SQLite())}
MOST_CLASSES = 500
NUMERIC_BLANKS = (
    "The query gives NULL for a row with a blank in a numeric or date column, as leaving one out "
    "takes a matrix inverse. Score such rows with priorly, or export the default or naive model."
)
# One part of a table's dotted name, with or without double quotes.
_PART = r'"(?:[^"]|"")+"|[^."]+'
# So many summands are added to every class's score before the next ones are begun. That keeps down
# the number of columns that a subquery must carry. The value is a judgement.
_SUMMANDS = 20


def to_sql(model: Model, table: str, dialect: str = "duckdb") -> str:
    """Return a SELECT of a table's columns, `prediction`, and `p_<class>` for each class.

    Parameters
    ----------
    table
        The name of a table or view, such as `loans` or `risk.loans`. It is quoted, so it is never
        read as SQL. Put double quotes round a part that holds a dot.
    dialect
        "duckdb", "postgres" or "sqlite".

    Raises
    ------
    InputError
        If the query could not give what the model gives: for free text, vectors, a top-N rule, or
        a model past a limit.
    """
    if dialect not in ENGINES:
        raise InputError(f"dialect takes {', '.join(ENGINES)}. {nearest(str(dialect), ENGINES)}")
    engine, rule = ENGINES[dialect], model.rule or Rule()
    source, added = _table(engine, table), ["prediction", *(f"p_{n}" for n in model.classes.names)]
    decision.check(engine, rule)
    for name in (name for name in model.used_columns if name in model.schema.vectors):
        raise InputError(
            f"Column {name!r} holds vectors, which the query cannot read. Give each number a "
            "column of its own and fit again, or score with `priorly predict`."
        )
    if len(model.classes) > MOST_CLASSES:
        raise too_large(f"{MOST_CLASSES} classes")
    if len(model.used_columns) + len(added) > engine.most_columns:
        raise too_large(f"the {engine.most_columns:,} columns that {engine.title} allows")
    headings = list(map(engine.name, added))
    if clash := _clash(engine, model.used_columns):
        raise InputError(f"{clash} Rename one, and fit again.")

    q = Arithmetic(engine)
    compiler = Compiler(q, model.schema)
    p = decision.probabilities(q, _scores(model, compiler), model.log_prior)
    steps, names = q.steps([decision.decision(q, p, rule, model.classes), *p])
    titles = [f"priorly_step_{i}" for i in range(1, len(steps) + 1)]
    subqueries = ",".join(
        f"\n  {title} AS ({engine.step(step, before, source)})"
        for title, step, before in zip(titles, steps, [None, *titles], strict=False)
    )
    joined, own, chosen, *probabilities = engine.join(
        source, f"WITH{subqueries}", titles[-1], names
    )
    values = zip([_label(engine, chosen, model, rule), *probabilities], headings, strict=True)
    selected = ",\n  ".join([own, *(f"{value} AS {heading}" for value, heading in values)])

    if clash := _clash(engine, added):
        message = f"{clash} Take the probabilities by position, or rename a class."
        warnings.warn(message, DataWarning, stacklevel=3)
    elif long := [name for name in added if len(engine.stored_name(name)) < len(name)]:
        message = (
            f"{engine.title} shortens the name {long[0]!r} to {engine.stored_name(long[0])!r}."
        )
        warnings.warn(message, DataWarning, stacklevel=3)
    if not compiler.needs_all_numbers:
        return f"SELECT {selected}\nFROM {joined}"
    warnings.warn(NUMERIC_BLANKS, DataWarning, stacklevel=3)
    return f"SELECT /* {NUMERIC_BLANKS} */\n  {selected}\nFROM {joined}"


def _scores(model: Model, compiler: Compiler) -> list[Value]:
    q = compiler.q
    summands = [summand for term in model.terms for summand in term.formula().values()]
    scores = list(map(q.number, model.log_prior.tolist()))
    for start in range(0, len(summands), _SUMMANDS):
        some = summands[start : start + _SUMMANDS]
        for k, score in enumerate(scores):
            scores[k] = q.add([score, *(compiler.value(summand, k) for summand in some)])
    return scores


def _label(engine: Engine, chosen: str, model: Model, rule: Rule) -> str:
    """Labels keep their type, unless the text "unsure" must share a column with them."""
    classes = model.classes
    labels = dict(enumerate(classes.labels))
    if rule.can_be_unsure(classes):
        labels = {**dict(enumerate(classes.names)), UNSURE: unsure_name(classes)}

    def literal(label: str | float) -> str:
        if isinstance(label, float):
            return engine.number(label)
        return engine.string(label) if isinstance(label, str) else str(label).upper()

    return f"CASE {chosen} {' '.join(f'WHEN {k} THEN {literal(v)}' for k, v in labels.items())} END"


def _table(engine: Engine, name: str) -> str:
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"table takes the name of a table or view, not {name!r}.")
    if not re.fullmatch(rf"(?:{_PART})(?:\.(?:{_PART}))*", name):
        return engine.name(name)
    parts = re.findall(_PART, name)
    return ".".join(engine.name(p[1:-1].replace('""', '"') if p[0] == '"' else p) for p in parts)


def _clash(engine: Engine, names: Iterable[str]) -> str | None:
    """Describe two names that the database takes for one, by their case or their length."""
    seen: dict[str, str] = {}
    for name in names:
        if (other := seen.setdefault(engine.stored_name(name), name)) != name:
            return f"{engine.title} cannot tell the columns {other!r} and {name!r} apart."
    return None
