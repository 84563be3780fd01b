"""The error for mistakes that a user can mend, and the warning for data that was set aside."""

from collections.abc import Iterable


class InputError(ValueError):
    """Bad data, settings or files. The message says where, what, and what to do."""


class DataWarning(UserWarning):
    """Something in the data was dropped, merged or read as a blank."""


class LeftOutWarning(DataWarning):
    """A column is not used, as it only numbers or names the rows or has no values."""


def nearest(name: str, candidates: Iterable[str]) -> str:
    """Return a sentence pointing at the candidate that is most like `name`."""
    from difflib import get_close_matches

    spellings = {candidate.casefold(): candidate for candidate in candidates}
    found = get_close_matches(name.casefold(), spellings, n=1, cutoff=0)
    return f"The nearest name is {spellings[found[0]]!r}." if found else ""
