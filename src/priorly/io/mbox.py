"""The mails of an mbox file, one at a time.

`mailbox.mbox` starts a mail at every line that begins with "From ". That cuts up the mails of
delivery agents and of the mboxcl2 variant, which do not escape such lines. It also needs a file
that is not packed, and holds an index of all of it.
"""

import re
from collections.abc import Iterator
from typing import IO

from priorly.io.mail_bytes import FIELD_NAME, MAX_MAIL

_BLOCK = 1 << 20
_LONGEST_START = 4096  # Two envelope lines and a field's name are each under 1,000 bytes.
# The envelope line has a sender and a time, or at most one word. A header follows it, though
# perhaps only after the envelope line of an earlier delivery.
_ENVELOPE = (
    rb"From (?:(?=.{0,900}\d:\d\d).{0,990}+|\S{0,900}+[ \r]{0,9})\n"
    rb"(?=(?:>?From .{0,990}+\n)?%b)" % FIELD_NAME
)
_FIRST = re.compile(rb"(?:\xef\xbb\xbf)?\s*" + _ENVELOPE)
_NEXT = re.compile(rb"\n" + _ENVELOPE)
_ESCAPED = re.compile(rb"\n>(>*From )")
# Thunderbird sets the bit 0x0008 of a mail that was moved or deleted, and removes it only later.
# UW IMAP and Alpine keep a folder's own data in a first mail, which has the field X-IMAP.
_HIDDEN = re.compile(rb"(?:[^\r\n].*\n)*?(?:X-Mozilla-Status: \w{3}[89a-fA-F]\s|X-IMAP: \d+ \d+)")


def is_mbox(start: bytes) -> bool:
    """Say whether a file starts with an envelope line."""
    return bool(_FIRST.match(start))


def is_deleted(mail: bytes) -> bool:
    """Say whether the program that keeps the mailbox no longer shows this mail."""
    return bool(_HIDDEN.match(mail, 0, _LONGEST_START))


def mails(stream: IO[bytes]) -> Iterator[bytes]:
    """Yield each mail without its envelope line, and with ">From " unescaped."""
    mail, waiting = bytearray(), b"\n" + stream.read(_BLOCK).removeprefix(b"\xef\xbb\xbf")
    while waiting:
        block = stream.read(_BLOCK)
        # An envelope line near the end may be cut short, so it waits for the next block.
        end = max(len(waiting) - _LONGEST_START, 0) if block else len(waiting)
        position = 0
        for envelope in _NEXT.finditer(waiting):
            if envelope.start() >= end:
                break
            mail += waiting[position : envelope.start()]
            if mail and not mail.isspace():
                yield _ESCAPED.sub(rb"\n\1", mail)
            mail, position = bytearray(), envelope.end()
        mail += waiting[position:end]
        del mail[MAX_MAIL:]
        waiting = waiting[max(position, end) :] + block
    if mail and not mail.isspace():
        yield _ESCAPED.sub(rb"\n\1", mail)
