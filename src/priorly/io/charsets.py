"""Bytes as text, under a charset label that means what the WHATWG Encoding Standard says."""

import codecs
from contextlib import suppress

import webencodings

# The mark of UTF-32LE starts with that of UTF-16LE, so it comes first.
_MARKS = ("utf-32le", "utf-32be", "utf-16le", "utf-16be", "utf-8")
# The standard decodes these two more widely than the codecs that webencodings names for them.
_WIDER = {"gbk": "gb18030", "iso-2022-jp": "iso2022_jp_ext"}
# Text that is called ASCII and has other bytes is as good as unlabelled. The rest are codecs of
# Python's that are no charsets, and punycode would take hours on a long text.
_NO_CHARSETS = ("ascii", "idna", "punycode", "raw-unicode-escape", "unicode-escape")


def decoded(data: bytes, label: str | None = None) -> str:
    """Return bytes as text. A bad byte costs one character.

    A byte-order mark outranks the label. With neither, or with an unknown label, the text is
    UTF-8, in which any other byte is Windows-1252.

    >>> decoded(b"5 \\x80", "iso-8859-1"), decoded(b"caf\\xc3\\xa9 cr\\xe8me")
    ('5 €', 'café crème')
    """
    with suppress(LookupError, ValueError):
        if codec := marked_encoding(data) or _codec(label or "ascii"):
            return data.decode(codec, "replace").removeprefix("\ufeff")
    return data.decode("utf-8", "priorly.windows-1252")


def marked_encoding(data: bytes) -> str | None:
    """Return the encoding whose byte-order mark the bytes start with, if any."""
    return next((name for name in _MARKS if data.startswith("\ufeff".encode(name))), None)


def _codec(label: str) -> str | None:
    """Return Python's name for a charset. Mail also has some that browsers refuse, like UTF-7."""
    found = None if label.lower() in ("ascii", "us-ascii") else webencodings.lookup(label)
    if found and found.name not in ("replacement", "x-user-defined"):
        return _WIDER.get(found.name, found.codec_info.name)
    name = codecs.lookup(label).name
    return None if name in _NO_CHARSETS else name


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("priorly.windows-1252", _as_windows_1252)
