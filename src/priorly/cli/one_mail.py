"""The verdict on one mail, for a delivery agent. To start quickly, this does not use Polars."""

import sys
from email.header import Header
from io import BytesIO
from typing import TYPE_CHECKING

from priorly.cli.terminal import safe, say
from priorly.utils.errors import InputError
from priorly.utils.text_layout import listed

if TYPE_CHECKING:
    from priorly.models.decision_rule import Rule
    from priorly.models.model import Model

FIELD = "X-Priorly"


def judge_mail(
    model: "Model", rule: "Rule", files: list[str], encoding: str | None, stamp: bool
) -> None:
    """Print the decision or, with `stamp`, the mail with the decision in its header."""
    from priorly.data.table import as_table
    from priorly.io.mail_bytes import with_field
    from priorly.io.mail_text import mail_text
    from priorly.models.decision_rule import unsure_name

    if len(model.used_columns) > 1 or set(model.used_columns) - {model.schema.only_text}:
        raise InputError(
            f"A mail gives one text, but the model uses {listed(model.used_columns)}. "
            "Fit it on mail, or on one column of text."
        )
    if rule.top:
        raise InputError("--top ranks many rows, and one mail has no rank. Give --threshold.")
    mail = _only_mail(files)
    row = dict.fromkeys(model.schema.names, mail_text(mail, encoding))
    p = model.probabilities(model.rows_of(as_table([row])))
    (chosen,) = rule.apply(p, model.classes)
    name = [*model.classes.names, unsure_name(model.classes)][chosen]
    if not stamp:
        say(name)
        return
    name = safe(name) if name.isascii() else Header(safe(name), "utf-8").encode(maxlinelen=0)
    confidence = p[0, chosen] if 0 <= chosen < len(model.classes) else p.max()
    sys.stdout.buffer.write(with_field(mail, FIELD, f"{name}; p={confidence:.4f}"))
    sys.stdout.buffer.flush()  # If the mail cannot be written, the exit status must say so.


def _only_mail(files: list[str]) -> bytes:
    """Read a mail. Standard input is one mail, whatever lines its sender has put in its body."""
    from priorly.io.files import find_paths, open_file
    from priorly.io.mbox import is_mbox, mails

    if files == ["-"]:
        mail = sys.stdin.buffer.read()
    else:
        path, *others = find_paths(files)
        if others or path.is_dir():
            raise _several()
        with open_file(path).open() as (stream, _):
            mail = stream.read()
        if path.suffix != ".eml" and is_mbox(mail) and len(list(mails(BytesIO(mail)))) > 1:
            raise _several()
    if not mail.strip():
        raise InputError("The mail is empty. Name its file, or pipe it in and name '-'.")
    return mail


def _several() -> InputError:
    return InputError("--verdict and --stamp take one mail. Leave them out to predict several.")
