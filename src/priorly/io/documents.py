"""Texts and mail as a table, with a row for each."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import polars as pl

from priorly.io import mbox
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
from priorly.io.charsets import decoded
from priorly.io.document_folders import Collection, Document, class_name
from priorly.io.files import well_formed
from priorly.io.mail_text import mail_text
from priorly.utils.errors import InputError
from priorly.values.formats import Format

_Row = tuple[str, str | None, str | None]
"""Where a text is, the text, and its label."""


def document_readers(collections: list[Collection], request: Request) -> Iterator["DocumentReader"]:
    """Open the texts and mail that were named. Several mailboxes or folders are each a class."""
    # A model that matches columns by position would take a column that it never had for a feature.
    can_use_labels = "label" in request.names if request.names else not request.text_column
    if can_use_labels and len(collections) > 1 and all(map(_may_be_a_class, collections)):
        names = [class_name(collection.path) for collection in collections]
        if len(set(names)) > 1:
            collections = [
                Collection(c.path, [replace(d, label=name) for d in c.documents], "names")
                for c, name in zip(collections, names, strict=True)
            ]
    for labelled_by, group in groupby(collections, lambda collection: collection.labelled_by):
        alike = list(group)
        documents = [document for collection in alike for document in collection.documents]
        labelled_by = "" if labelled_by == "names" and not can_use_labels else labelled_by
        yield DocumentReader(str(alike[0].path), documents, labelled_by, request)


def _may_be_a_class(collection: Collection) -> bool:
    if collection.path.is_dir():
        return not collection.labelled_by
    return collection.documents[0].is_mailbox()


class DocumentReader(FileReader):
    """A row for each text or mail: its `text`, any `label`, and for output its `file`."""

    is_in_memory, raw_only = False, ("file",)

    def __init__(self, name: str, documents: list[Document], labelled_by: str, request: Request):
        self.documents, self.request = documents, request
        self.columns = ["file", request.text_column or "text", "label"][: 3 if labelled_by else 2]
        self.declared = {self.columns[1]: Format("label", missing=())}
        layout = {"format": "documents", "files": str(len(documents))}
        if labelled_by:
            layout["labels"] = labelled_by
        # The sample has no texts, which are slow to read. It has one row only if the table has.
        n_copies = 2 if len(documents) == 1 and documents[0].has_several() else 1
        sample = self._frame([(d.file.name, "", d.label) for d in documents] * n_copies)
        super().__init__(name, sample, layout)

    def stream(self, columns: Sequence[str], numbers: Numbers) -> Chunks:
        rows, size = list[_Row](), 0
        for n, document in enumerate(self.documents):
            for place, data, share in self._contents(document):
                if size > BATCH_BYTES or len(rows) == BATCH_ROWS:
                    # Only the last batch may say that everything has been read.
                    yield self._frame(rows), (n + min(share, 0.99)) / len(self.documents)
                    rows, size = [], 0
                text = self._text(document, data) if self.columns[1] in columns else None
                rows.append((place, text, document.label))
                size += len(text or "")
        yield self._frame(rows), 1.0

    def _frame(self, rows: Sequence[_Row]) -> pl.DataFrame:
        return pl.DataFrame(
            pl.Series(name, [row[j] and well_formed(row[j] or "") for row in rows], pl.String)
            for j, name in enumerate(self.columns)
        )

    def _contents(self, document: Document) -> Iterator[tuple[str, bytes, float]]:
        """Yield the place and bytes of each text in a file, and the share of it that is read."""
        file = document.file
        if document.kind != "mbox":
            yield file.name, file.start(MAX_LINE), 0
            return
        is_mailbox, size = document.is_mailbox(), file.path.stat().st_size
        with file.open() as (stream, disk):
            for number, mail in enumerate(mbox.mails(stream), 1):
                if not is_mailbox:
                    yield file.name, mail, 0
                elif mbox.is_deleted(mail):
                    self.request.note(f"Left out the mail that {file.name} marks as deleted.")
                else:
                    yield f"{file.name}#{number}", mail, disk.tell() / size

    def _text(self, document: Document, data: bytes) -> str | None:
        name, encoding = document.file.name, self.request.options.encoding
        if document.kind != "text":
            return mail_text(data, encoding)
        text = decoded(data, encoding)
        if "\0" in text[:1000]:
            self.request.note(
                f"Some files are not text and count as blank, such as {name}.", "binary"
            )
            return None
        if len(text) > MAX_CELL:
            raise InputError(f"{name} has more than {MAX_CELL // 10**6} MB of text. Leave it out.")
        return text
