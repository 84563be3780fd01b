"""A mail before it is parsed: telling one from other files, and adding a field to its header."""

import codecs
import re

MAX_MAIL = 64 << 20
"""The bytes of a mail that are read. Mail servers accept less, and attachments come last."""
FIELD_NAME = rb"[!-9;-~]{1,990}+:"  # RFC 5322, section 2.2.
_HEADER = re.compile(rb"(?:%b.*\n(?:[ \t].*\n)*+)*+" % FIELD_NAME)
_TRANSPORT_FIELD = re.compile(
    rb"^(?:Return-Path:|Delivered-To:|Message-ID:|MIME-Version:|DKIM-Signature:"
    rb"|Received:\s*(?:from|by|\()|Content-Type:\s*(?:text|multipart)/)",
    re.IGNORECASE | re.MULTILINE,
)
_WRITERS_FIELD = re.compile(rb"^(From|To|Cc|Subject|Date):(.*)", re.IGNORECASE | re.MULTILINE)


def is_mail(start: bytes, among_texts: bool) -> bool:
    """Say whether a file starts with the header of a mail.

    A table may have lines such as "From: 1 May" and "To: 31 May" above it. So such fields count
    only if one has an address, or if the file is known to be `among_texts` and not a table.
    """
    start = trimmed(start)
    header = found[0] if (found := _HEADER.match(start)) else b""
    fields = {name.lower(): value for name, value in _WRITERS_FIELD.findall(header)}
    if _TRANSPORT_FIELD.search(header):
        return True
    if among_texts:
        is_closed = start.startswith((b"\n", b"\r\n"), len(header))
        return len(fields) > 1 or (
            is_closed and not fields.keys().isdisjoint([b"from", b"subject"])
        )
    return len(fields) > 1 and any(b"@" in value for value in fields.values())


def with_field(data: bytes, name: str, value: str) -> bytes:
    """Return a mail with a field put first in its header, in place of any that has this name.

    Every other byte is kept, so that signatures still hold.
    """
    envelope = data[: data.find(b"\n") + 1] if data.startswith(b"From ") else b""
    mail = data[len(envelope) :]
    end = found.start() if (found := re.search(rb"(?m)^\r?\n", mail)) else len(mail)
    forged = rb"(?im)^%b[ \t]*:.*\n?(?:[ \t].*\n?)*" % re.escape(name.encode())
    newline = "\r\n" if mail.partition(b"\n")[0].endswith(b"\r") else "\n"
    field = f"{name}: {value}{newline}".encode()
    return envelope + field + re.sub(forged, b"", mail[:end]) + mail[end:]


def trimmed(data: bytes) -> bytes:
    """Drop the byte-order mark or the empty lines that an editor may put before a header."""
    return data.removeprefix(codecs.BOM_UTF8).lstrip(b"\r\n")
