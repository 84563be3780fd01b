"""The text that a browser shows for some HTML."""

import re
from collections.abc import Mapping

from lxml import etree

# These elements start a new line or box. Any other, such as <b>, may lie inside a word.
_BREAKING = re.compile(
    "address|article|aside|blockquote|br|button|caption|center|d[dlt]|details|dir|div|fieldset"
    "|figcaption|figure|footer|form|h[1-6r]|header|img|input|legend|li|main|menu|nav|[ou]l|option"
    "|p|pre|section|select|summary|table|t[dhr]|textarea"
)
_UNSEEN = ("script", "style", "template", "title", "iframe", "noembed", "noframes")
_NOT_DISPLAYED = re.compile(r"(?<![\w-])display\s*:\s*none", re.IGNORECASE)
# For each stray end tag the parser searches all the open ones. This bounds that at about a second.
_MAX_TAGS = 50_000


def html_text(html: str) -> str:
    """Return the visible text, with a line for each block.

    >>> html_text("<p>Cheap <b>wat</b>ches<p>Tom &amp; Co")
    'Cheap watches\\nTom & Co'
    """
    html = "<".join(html.split("<", _MAX_TAGS)[:_MAX_TAGS])
    # A comment that is never closed would hide the rest. Written as <!, it ends at the next >.
    before, mark, after = html.rpartition("-->")
    html = before + mark + after.replace("<!--", "<!")
    parser = etree.HTMLParser(target=_VisibleText(), encoding="utf-8", huge_tree=True)
    return etree.fromstring(b"<html>" + html.encode(errors="replace"), parser)


class _VisibleText:
    """Receives the parser's events, so that no tree is built."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self.n_hiding = 0  # The number of open elements, counted from the outermost hidden one.

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        is_hidden = "hidden" in attributes or _NOT_DISPLAYED.search(attributes.get("style", ""))
        if self.n_hiding or is_hidden or tag in _UNSEEN:
            self.n_hiding += 1
        elif _BREAKING.fullmatch(tag):
            self.pieces.append("\n")

    def end(self, tag: str) -> None:
        if self.n_hiding:
            self.n_hiding -= 1
        elif _BREAKING.fullmatch(tag):
            self.pieces.append("\n")

    def data(self, text: str) -> None:
        if not self.n_hiding:
            self.pieces.append(text.replace("\n", " "))

    def close(self) -> str:
        lines = (" ".join(line.split()) for line in "".join(self.pieces).split("\n"))
        return "\n".join(filter(None, lines))
