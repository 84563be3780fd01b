"""The text that the reader of a mail sees."""

import re
from collections.abc import Iterator
from contextlib import suppress
from email import policy
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from email.parser import BytesParser
from typing import Any

from priorly.io.charsets import decoded
from priorly.io.files import well_formed
from priorly.io.mail_bytes import MAX_MAIL, trimmed

MAX_TEXT = 2_000_000
"""The characters of a mail's text that are kept. In any script, they fit in a cell."""

_ENCODED_WORD = r"=\?[!->@-~]+\?[BbQq]\?[ ->@-~]*\?="  # RFC 2047.
_ENCODED_WORDS = re.compile(rf"{_ENCODED_WORD}(?:[ \t]*{_ENCODED_WORD}){{0,100}}")
_META_CHARSET = re.compile(rb"<meta[^<>]+charset\s*=[\s\"']*([\w:.-]+)", re.IGNORECASE)


def _as_written(name: str, value: str) -> Any:
    return value.strip()


# The modern policy unfolds each field. Its classes for fields are not used, as they raise on
# malformed addresses, give charset labels Python's meaning, and take most of the time.
_PARSER = BytesParser(policy=policy.default.clone(header_factory=_as_written))


def mail_text(data: bytes, encoding: str | None = None) -> str:
    """Return the sender, the subject and the body, without attachments. No mail is refused.

    `encoding` is the charset of the parts that name none.
    """
    data = trimmed(data[:MAX_MAIL]).replace(b"\r\n", b"\n")
    try:
        text = _joined(_message_texts(_PARSER.parsebytes(data), encoding))
    except (RecursionError, TypeError, ValueError):
        # The standard library fails on parts that are nested a thousand deep, and on some
        # malformed parameters. Such a mail must still get a verdict.
        text = decoded(data, encoding)
    return well_formed(text[:MAX_TEXT]).strip()


def _joined(texts: Iterator[str]) -> str:
    return "\n".join(filter(None, map(str.strip, texts)))


def _message_texts(message: Message, encoding: str | None) -> Iterator[str]:
    for name in ("From", "Subject"):
        raw = message.get(name, "").encode("ascii", "surrogateescape")
        try:
            field = raw.decode()  # RFC 6532 allows UTF-8 here. Older mail has the body's charset.
        except UnicodeDecodeError:
            field = decoded(raw, next(filter(None, message.get_charsets()), encoding))
        yield _ENCODED_WORDS.sub(_decoded_words, field)
    yield from _body_texts(message, encoding)


def _decoded_words(run: re.Match[str]) -> str:
    """Decode neighbouring encoded words together, as one character may lie across two."""
    with suppress(HeaderParseError):
        words = decode_header(run[0])
        return "".join(decoded(word, (label or "").partition("*")[0]) for word, label in words)
    return run[0]


def _body_texts(part: Message, encoding: str | None) -> Iterator[str]:
    """Yield the text of each part that a mail program would show."""
    if part.get_content_disposition() == "attachment":
        return
    kind = part.get_content_type()
    if not part.is_multipart():
        # A multipart whose boundary never appears is left as one text.
        if kind in ("text/plain", "text/html", "text/enriched") or kind.startswith("multipart/"):
            yield _leaf_text(part, encoding)
        return
    children: Any = part.get_payload()
    if kind == "multipart/alternative":
        # The last is the richest (RFC 2046). Plain text is often a stub, or a decoy for filters.
        ranked = sorted(children, key=lambda child: child.get_content_type() != "text/plain")[::-1]
        yield next(filter(None, (_joined(_body_texts(child, encoding)) for child in ranked)), "")
    else:
        texts = _message_texts if kind.startswith("message/") else _body_texts
        for child in children:
            yield from texts(child, encoding)


def _leaf_text(part: Message, encoding: str | None) -> str:
    data: Any = part.get_payload(decode=True)
    label = part.get_content_charset()
    if part.get_content_type() == "text/html":
        from priorly.io.html_text import html_text

        # A tag that can be read as ASCII is not in UTF-16, whatever it says.
        if not label and (meta := _META_CHARSET.search(data[:1024])):
            label = re.sub("(?i)utf-16.*|unicode", "utf-8", meta[1].decode())
        return html_text(decoded(data, label or encoding))
    text = decoded(data, label or encoding).replace("\r\n", "\n")
    # Under RFC 3676, a space and a line break may have been put into the middle of a word.
    return text.replace(" \n", "") if str(part.get_param("delsp")).lower() == "yes" else text
