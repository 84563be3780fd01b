"""Folders of texts or mail, with a subfolder for each class."""

import re
from collections.abc import Sequence
from email import message_from_bytes
from email.errors import HeaderParseError
from email.header import decode_header
from pathlib import Path

import polars as pl

from priorly.io.base import (
    BATCH_BYTES,
    BATCH_ROWS,
    MAX_CELL,
    MAX_LINE,
    Chunks,
    FileReader,
    Numbers,
    Request,
)
from priorly.io.files import open_file, to_text, well_formed
from priorly.utils.errors import InputError
from priorly.values.formats import Format

_MAIL = re.compile(rb"From \S+ .*\n[\w-]+:|(Return-Path|Received|Delivered-To|MIME-Version):", re.I)


def open_folder(folder: Path, paths: list[Path], request: Request) -> "DocumentReader":
    """Open a folder's documents. Those in a subfolder are labelled with its name."""
    nested = [path for path in paths if path.parent != folder]
    if not paths:
        raise InputError(f"The folder {folder} is empty. Name one with tables, texts or mail.")
    if not nested:
        return DocumentReader(str(folder), paths, None, request)
    if len(nested) < len(paths):
        loose = next(path for path in paths if path.parent == folder)
        request.note(
            f"Left out the files of {folder} that are in no subfolder: "
            f"{len(paths) - len(nested):,}, such as {loose.name!r}."
        )
    if deep := next((path for path in nested if path.parent.parent != folder), None):
        request.note(
            f"The labels are the subfolders of {folder}, not those further down such as "
            f"{deep.parent}. To use those, name their parent folder."
        )
    labels = [path.relative_to(folder).parts[0] for path in nested]
    return DocumentReader(str(folder), nested, labels, request)


class DocumentReader(FileReader):
    """A row for each file: its `text`, its `label` if it has one, and for output its `file`."""

    is_in_memory, raw_only = False, ("file",)

    def __init__(self, name: str, paths: list[Path], labels: list[str] | None, request: Request):
        self.paths, self.request = paths, request
        self.declared = {"text": Format("label", missing=())}
        columns = {"file": list(map(str, paths)), "text": [""] * len(paths), "label": labels}
        self.index = pl.DataFrame(
            {key: [well_formed(cell) for cell in cells] for key, cells in columns.items() if cells}
        )
        super().__init__(name, self.index, {"format": "documents", "files": str(len(paths))})

    def stream(self, columns: Sequence[str], numbers: Numbers) -> Chunks:
        texts: list[str | None] = []
        size = 0
        for n, path in enumerate(self.paths, 1):
            texts.append(self._read(path) if "text" in columns else None)
            size += len(texts[-1] or "")
            if size > BATCH_BYTES or len(texts) == BATCH_ROWS or n == len(self.paths):
                rows = self.index.slice(n - len(texts), len(texts))
                yield rows.with_columns(pl.Series("text", texts, pl.String)), n / len(self.paths)
                texts, size = [], 0

    def _read(self, path: Path) -> str | None:
        data = open_file(path).start(MAX_LINE)
        encoding = self.request.options.encoding
        is_mail = path.suffix.lower() == ".eml" or _MAIL.match(data)
        text = _read_mail(data, encoding) if is_mail else to_text(data, encoding)[0]
        if "\0" in text[:1000] and not is_mail:
            self.request.note(
                f"Some files are not text and count as blank, such as {path}.", "binary"
            )
            return None
        if len(text) > MAX_CELL:
            raise InputError(f"{path} has more than {MAX_CELL // 10**6} MB of text. Leave it out.")
        return text


def _read_mail(data: bytes, encoding: str | None) -> str:
    """Return what a reader sees: the sender, the subject and the body, without attachments."""
    message = message_from_bytes(data)
    lines = []
    for field in ("From", "Subject"):
        try:
            pieces = decode_header(message.get(field, ""))
        except HeaderParseError:
            pieces = [(str(message[field]), None)]
        lines.append(
            "".join(p if isinstance(p, str) else to_text(p, code)[0] for p, code in pieces)
        )
    bodies: dict[str, list[str]] = {"text/plain": [], "text/html": []}
    for piece in message.walk():
        body = piece.get_payload(decode=True)
        is_shown = piece.get_content_disposition() != "attachment"
        if is_shown and isinstance(body, bytes) and piece.get_content_type() in bodies:
            text = to_text(body, piece.get_content_charset() or encoding)[0]
            bodies[piece.get_content_type()].append(text)
    if "".join(bodies["text/plain"]).strip():
        lines += bodies["text/plain"]
    elif bodies["text/html"]:
        from bs4 import BeautifulSoup

        page = "<html>" + "\n".join(bodies["text/html"])
        lines.append(BeautifulSoup(page, "html.parser").get_text(" ", strip=True))
    return well_formed("\n".join(filter(None, lines)))
