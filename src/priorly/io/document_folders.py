"""Which files of a folder are texts or mail, and which class each belongs to."""

import re
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Literal

from priorly.io import mbox
from priorly.io.base import Request
from priorly.io.files import File, files_under, open_file
from priorly.io.mail_bytes import is_mail
from priorly.utils.errors import InputError

HEADER_BYTES = 1 << 16  # Enough to reach the fields that tell a mail, after any signatures.
_MAILBOX_ENDING = r"(?i)(\.(mbox|mbx|sbd))?(\.(gz|bz2|xz))?$"
_INDEXES = re.compile(r".*\.msf|(msgFilterRules|popstate)\.dat|filterlog\.html|table_of_contents")
"""What Thunderbird and Apple Mail keep beside mailboxes."""


@dataclass(frozen=True, slots=True)
class Document:
    """A file that is one text, one mail, or an mbox of any number of mails."""

    file: File
    kind: Literal["text", "mail", "mbox"]
    label: str | None = None

    def has_several(self) -> bool:
        """Say whether the file holds more than one mail."""
        if self.kind != "mbox":
            return False
        with self.file.open() as (stream, _):
            return len(list(islice(mbox.mails(stream), 2))) > 1

    def is_mailbox(self) -> bool:
        """Say whether this is a mailbox, and not one mail that has kept its envelope line."""
        return self.file.suffix in (".mbox", ".mbx") or self.has_several()


@dataclass(frozen=True)
class Collection:
    """The documents under one path that the user named."""

    path: Path
    documents: list[Document]
    labelled_by: Literal["", "subfolders", "names"] = ""


def document_of(file: File, among_texts: bool, in_maildir: bool = False) -> Document:
    """Tell what a file holds, by its place, its ending or its start."""
    if in_maildir or file.suffix == ".eml":
        return Document(file, "mail")
    start = file.start(HEADER_BYTES)
    if mbox.is_mbox(start):
        return Document(file, "mbox")
    if file.suffix not in (".mbox", ".mbx"):
        return Document(file, "mail" if is_mail(start, among_texts) else "text")
    if start.strip() and not start.startswith(b"From ") and not is_mail(start, True):
        raise InputError(f"{file.name} is not an mbox, as it starts with no mail. Leave it out.")
    return Document(file, "mbox")


def class_name(path: Path) -> str:
    """Return the class that a mailbox or a folder is named for: spam for spam.mbox or .spam."""
    if path.name in ("cur", "new") and _is_maildir(path.parent):
        path = path.parent
    name = path.resolve().name if path.name in ("", "..") else path.name
    return re.sub(_MAILBOX_ENDING, "", name.removeprefix("."), count=1) or name


def collection_in(folder: Path, found: list[Path], is_alone: bool, request: Request) -> Collection:
    """Return the documents among the files `found` in a folder, labelled by its parts if it can.

    A Maildir or a folder of mailboxes that is named beside others is one class, and is not divided.
    """
    if _is_maildir(folder):
        return _maildir(folder, is_alone)
    is_maildir = cache(_is_maildir)
    loose, nested, deep = list[Document](), list[Document](), None
    for path in found:
        parents = [folder / parent for parent in path.relative_to(folder).parents[:-1]]
        in_maildir = path.parent.name in ("cur", "new") and is_maildir(path.parent.parent)
        is_maildirs_own = any(map(is_maildir, parents[:2])) and not in_maildir
        if is_maildirs_own or _INDEXES.fullmatch(path.name):
            continue
        document = document_of(open_file(path), True, in_maildir)
        if not parents:
            loose.append(document)
            continue
        nested.append(replace(document, label=re.sub(r"\.(mbox|sbd)$", "", parents[-1].name)))
        if len(parents) > 1 + in_maildir:
            deep = deep or parents[in_maildir]
    if not found:
        raise InputError(f"The folder {folder} is empty. Name one with tables, texts or mail.")
    if deep:
        request.note(
            f"The labels are the subfolders of {folder}, not those further down such as "
            f"{deep}. To use those, name their parent folder."
        )
    boxes = _mailboxes(loose) if is_alone or nested else []
    if not (nested or boxes):
        return Collection(folder, loose)
    if others := [document for document in loose if not boxes or document.kind != "mbox"]:
        request.note(
            f"Left out the files of {folder} that are in no subfolder: "
            f"{len(others):,}, such as {others[0].file.path.name!r}."
        )
    if not nested and [box.file.path.name for box in boxes] == ["mbox"]:  # Apple Mail's export.
        return Collection(folder, boxes)
    boxes = [replace(box, label=class_name(box.file.path)) for box in boxes]
    return Collection(folder, boxes + nested, "subfolders" if nested else "names")


def _mailboxes(documents: list[Document]) -> list[Document]:
    """Return the mbox files, unless most of the mail here is in files of one mail each."""
    mail = [document for document in documents if document.kind != "text"]
    is_mostly_boxes = 2 * sum(document.is_mailbox() for document in mail) >= len(mail)
    return [document for document in mail if document.kind == "mbox" and is_mostly_boxes]


def _is_maildir(folder: Path) -> bool:
    """An archive may have lost an empty one of the three subfolders, so two are enough."""
    return sum((folder / name).is_dir() for name in ("cur", "new", "tmp")) > 1


def _maildir(folder: Path, is_alone: bool) -> Collection:
    """Return a Maildir's mail. That of its own folders, such as .Junk, is labelled by them."""

    def delivered(box: Path, label: str | None) -> list[Document]:
        paths = files_under(box / "cur") + files_under(box / "new")
        return [Document(open_file(path), "mail", label) for path in paths]

    folders = sorted(filter(_is_maildir, folder.iterdir()))
    if not (folders and is_alone):
        return Collection(folder, delivered(folder, None))
    filed = [document for box in folders for document in delivered(box, class_name(box))]
    return Collection(folder, delivered(folder, "INBOX") + filed, "subfolders")
