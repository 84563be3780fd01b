"""The grammar of a delimited file: how its text divides into rows and cells."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from priorly.io.header import Row

# The separator of a file with one column is a control code that no text has. Unlike having no
# separator, this still lets a quoted cell run over several lines.
ONE_COLUMN = "\x1f"
SPACED = (" ", "  ")
# Where a backslash takes the next character as text. "everywhere" is the way of MySQL and of
# Python's escapechar, "in quotes" that of Spark and DuckDB, and "before a quote" that of R.
ESCAPES = ("nowhere", "everywhere", "in quotes", "before a quote")
_NAMES = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar", " ": "spaces", "  ": "spaces"}
_NAMES |= {ONE_COLUMN: "none", "": "none"}
_END = r"(?:\r*\n|\r|\Z)"
_LINE = re.compile(rf"([^\r\n]*){_END}")


@dataclass(frozen=True)
class Dialect:
    """A separator and a quote. One space means any run of them, and two a run of two or more.

    A row is *well formed* if each of its cells either is enclosed in quotes or does not start with
    one. Only such a row can run over several lines. Any other line is a row by itself.
    """

    separator: str
    quote: str = '"'
    escapes: str = "nowhere"
    padded: bool = False  # A space follows each separator.

    def describe(self) -> dict[str, str]:
        """Return the guesses, for `priorly inspect`."""
        separator = _NAMES.get(self.separator, self.separator)
        escapes = {} if self.escapes == "nowhere" else {"backslash escapes": self.escapes}
        return {"separator": separator, "quote": self.quote or "none", **escapes}

    def split(self, text: str) -> Iterator[tuple[Row, int]]:
        """Yield each row, and the position in the text at which it ends."""
        position, marks = 0, [mark for mark in self._marks if mark in text]
        while position < len(text) and (match := _LINE.match(text, position)):
            line = match[1]
            if not (marks and (marks[0] in line or marks[-1] in line)):
                row = self._split_plain(line)
            elif whole := self._row.match(text, position):
                match, row = whole, self._cells(whole[1], self._cell)
            else:
                row = self.split_line(line)
            position = match.end()
            yield row, position

    def split_line(self, line: str) -> Row:
        """Split one line, taking a quote for a quote only where it encloses a whole cell."""
        if self.quote and self.quote in line:
            return self._cells(line, self._loose_cell)
        return self._split_plain(line)

    def end_of_rows(self, text: str) -> int:
        """Return where `split` must stop, because the next row may go on after this text."""
        position = 0
        while position < len(text):
            match = self._rows.match(text, position)
            if not match and self._unfinished_row.match(text, position):
                break
            position = (match or _LINE.match(text, position)).end()  # type: ignore[union-attr]
        return position

    def faults(self, text: str, width: int) -> Iterator[int]:
        """Yield the start of each line that a writer of this dialect would not have written."""
        q, gap = re.escape(self.quote), self._gap
        escaped = rf"\\{q}\r\n0N"
        bare = self._bare(q, f"[{escaped}{re.escape(self.separator)}]")
        cell = rf"(?>{self._quoted(f'[{escaped}]')}|{bare})"
        if self.quote == "'":
            cell = rf'(?!"[^{re.escape(self.separator)}\r\n]*"(?:{gap}|{_END})){cell}'
        # A line with no quote or backslash in or just before it is the same in every dialect.
        plain = rf"(?<!\\[\r\n])[^\"'\\\r\n{q}]*+"
        full = rf"{self._indent}{cell}(?:{gap}{cell}){{{width - 1}}}{self._indent}"
        rows, position = _repeated(rf"{plain}|{full}"), 0
        while position < len(text):
            if not (match := rows.match(text, position)):
                yield position
            position = (match or _LINE.match(text, position)).end()  # type: ignore[union-attr]

    @cached_property
    def signs_of_text(self) -> list[str]:
        """The marks that show several lines to be one cell: a quote, or ", " as prose has it."""
        return [self.quote] + [f"{self.separator} "] * (self.separator != "\t" and not self.padded)

    def looks_like_rows(self, row: Row, width: int) -> bool:
        """Say whether a row of several lines may really be rows between two stray quotes."""
        separator = self.separator
        if not separator or separator in SPACED:
            return False
        if any(sign in cell for cell in row if "\n" in cell for sign in self.signs_of_text):
            return False
        lines = [line for line in separator.join(row).split("\n") if line.strip("\r")]
        n_full = sum(line.count(separator) == width - 1 for line in lines)
        # Prose often has one comma on a line, so a narrow table needs more lines that fit.
        return n_full > 1 and n_full >= (0.9 if width < 3 else 0.5) * len(lines)

    def _split_plain(self, line: str) -> Row:
        if self.separator in SPACED:
            return re.split(self._gap, line.strip(" \t")) if line.strip(" \t") else []
        return [] if not line else line.split(self.separator) if self.separator else [line]

    def _cells(self, text: str, cell: re.Pattern[str]) -> Row:
        """Return the cells of one row, without their quotes and escapes."""
        found = cell.findall(text.strip(" \t") if self.separator in SPACED else text)
        quote, in_quotes = self.quote, self._escape
        if self.escapes == "nowhere" and cell is self._cell:
            return [quoted.replace(quote * 2, quote) or bare for quoted, bare in found]
        outside = self.escapes == "everywhere" and "\\" in text
        return [
            in_quotes.sub(_last, quoted)
            if "\\" in quoted
            else self._bare_escape.sub(_last, bare)
            if outside and bare
            else quoted.replace(quote * 2, quote) or bare
            for quoted, bare in found
        ]

    @cached_property
    def _marks(self) -> str:
        """The characters without which a line is simply cut at each separator."""
        return self.quote + "\\" * (self.escapes == "everywhere")

    @cached_property
    def _gap(self) -> str:
        """The pattern of what stands between two cells."""
        spaced = {" ": r"[ \t]++(?=[^\r\n])", "  ": r"(?:\t| [ \t])[ \t]*+(?=[^\r\n])", "": "(?!)"}
        return spaced.get(self.separator) or re.escape(self.separator)

    @property
    def _indent(self) -> str:
        return r"[ \t]*+" if self.separator in SPACED else ""

    def _body(self, escaped: str = ".") -> str:
        """Return the pattern of what stands between two quotes."""
        q = re.escape(self.quote)
        if self.escapes == "nowhere":
            lines = "" if self.separator else r"\r\n"
            return rf"[^{q}{lines}]*+(?:{q}{q}[^{q}{lines}]*+)*"
        escape = rf"\\{q}|\\" if self.escapes == "before a quote" else rf"\\{escaped}"
        return rf"[^{q}\\]*+(?:(?:{escape}|{q}{q})[^{q}\\]*+)*"

    def _quoted(self, escaped: str = ".", body: str = "") -> str:
        """Return the pattern of a cell in quotes."""
        q, body = re.escape(self.quote), body or self._body(escaped)
        if self.separator in SPACED:
            return rf"{q}{body}{q}(?={self._gap}|[ \t]*{_END})" if q else "(?!)()"
        return rf" *+{q}{body}{q} *+(?={self._gap}|{_END})" if q else "(?!)()"

    def _bare(self, excluded: str = "", escaped: str = ".") -> str:
        """Return the pattern of a cell without quotes."""
        stops = r" \t" if self.separator in SPACED else re.escape(self.separator)
        joins = [r" (?=[^ \t\r\n])"] * (self.separator == "  ")
        if self.escapes == "everywhere":
            stops, joins = stops + r"\\", [*joins, rf"\\{escaped}"]
        run = rf"[^{stops}{excluded}\r\n]*+"
        return rf"{run}(?:(?:{'|'.join(joins)}){run})*" if joins else run

    @cached_property
    def _any_cell(self) -> str:
        unopened = f"(?! *{re.escape(self.quote)})" if self.quote else ""
        return f"(?>{self._quoted()}|{unopened}{self._bare()})"

    @cached_property
    def _well_formed(self) -> str:
        return rf"{self._indent}{self._any_cell}(?:{self._gap}{self._any_cell})*{self._indent}"

    @cached_property
    def _row(self) -> re.Pattern[str]:
        return re.compile(rf"((?>{self._well_formed})){_END}", re.S)

    @cached_property
    def _rows(self) -> re.Pattern[str]:
        # In text that may go on, a row is finished only by a line end.
        return _repeated(rf"(?>{self._well_formed})(?!\Z)")

    @cached_property
    def _unfinished_row(self) -> re.Pattern[str]:
        last = rf" *{re.escape(self.quote)}{self._body()}|" if self.quote else ""
        cells = rf"{self._indent}(?:{self._any_cell}{self._gap})*"
        return re.compile(rf"{cells}(?:{last}{self._any_cell})\Z", re.S)

    @cached_property
    def _cell(self) -> re.Pattern[str]:
        return self._capturing(self._body() if self.quote else "", self._bare())

    @cached_property
    def _loose_cell(self) -> re.Pattern[str]:
        q = re.escape(self.quote)
        return self._capturing(rf"(?:\\{q}|{q}{q}|[^{q}])*", rf".*?(?={self._gap}|\Z)")

    def _capturing(self, body: str, bare: str) -> re.Pattern[str]:
        """Return a pattern that finds each cell of a row in turn, as (quoted, bare)."""
        cell = rf"(?>{self._quoted(body=f'({body})')}|({bare}))"
        return re.compile(rf"(?:\A|{self._gap}){cell}", re.S)

    @cached_property
    def _escape(self) -> re.Pattern[str]:
        q = re.escape(self.quote)
        if self.escapes in ("nowhere", "before a quote"):
            return re.compile(rf"\\{q}(?={q}{q}|[^{q}]|\Z)|{q}{q}")
        return re.compile(rf"{self._bare_escape.pattern}|{q}{q}")

    @cached_property
    def _bare_escape(self) -> re.Pattern[str]:
        """Any other backslash stays, so that MySQL's \\N is still a blank."""
        return re.compile(rf"\\[\\{re.escape(self.quote + self.separator)}\r\n]")


def _repeated(row: str) -> re.Pattern[str]:
    """Return a pattern for a run of rows. It is bounded, since matching keeps a record of each."""
    return re.compile(rf"(?:(?!\Z)(?>(?:{row}){_END})){{1,500}}", re.S)


def _last(match: re.Match[str]) -> str:
    return match[0][-1]
