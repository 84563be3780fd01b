"""Which labels the rows of an update have: their own, or the one that --label gives them all."""

from difflib import get_close_matches

from priorly.cli.terminal import tell
from priorly.data.labelled_data import SameLabel
from priorly.data.labels import Classes
from priorly.io.document_folders import class_name
from priorly.io.source import Source
from priorly.models.model import Model
from priorly.utils.errors import InputError
from priorly.utils.text_layout import listed

_MISSPELT = 0.7  # By difflib's ratio, "spma" is 0.75 like "spam", and "ham" is 0.57 like it.


def labels_for(model: Model, source: Source, label: str | None) -> str | SameLabel | None:
    """Return the column of labels, the label of all the rows, or None if neither is known."""
    classes, target = model.classes, model.schema.target
    is_documents = source.layout.get("format") == "documents"
    labelled_by = source.layout.get("labels")
    if label is not None:
        names = (
            () if is_documents else model.schema.names_for(tuple(source.names), source.has_header)
        )
        if labelled_by == "subfolders" or target in names:
            place = "subfolders" if is_documents else f"column {target!r}"
            raise InputError(
                f"These rows have labels of their own, from their {place}. Leave out --label, or "
                "give only the rows of that class, without labels."
            )
        return _same_label(classes, label)
    if not is_documents:
        return "label" if source.layout.get("format") == "fastText" else target
    if labelled_by == "subfolders":
        return "label"
    # A mailbox's name is taken for a class only if that is evident: january.mbox is none.
    found = source.sample["label"].unique() if labelled_by else map(class_name, source.paths)
    own = sorted(set(found))
    if (classes.find(own, loosely=True) >= 0).any() and (labelled_by or len(own) == 1):
        return "label" if labelled_by else _same_label(classes, own[0])
    raise InputError(
        f"Say which class this mail or text is in, with --label: {listed(classes.names)}."
    )


def _same_label(classes: Classes, label: str) -> SameLabel:
    """Return a class as the model has it, or a new one that is no slip of the keyboard."""
    (position,) = classes.find([label], loosely=True)
    if position >= 0:
        return SameLabel(classes.labels[position])
    if not label.strip():
        raise InputError(f"--label is empty. Name a class: {listed(classes.names)}.")
    if len(classes) > 1 and (close := get_close_matches(label, classes.names, 1, _MISSPELT)):
        raise InputError(
            f"There is no class {label!r}. The nearest name is {close[0]!r}. To add a class with "
            "so close a name, leave out --label and give rows that are labelled with it."
        )
    tell(f"Note: The model had no class {label!r}.")
    return SameLabel(label.strip())
