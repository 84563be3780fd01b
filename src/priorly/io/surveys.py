"""Rows under a header that describe its columns, as survey tools export them."""

import re
from collections.abc import Sequence

from priorly.values.spellings import BLANK_VALUES, is_value, normalise

Rows = Sequence[list[str]]
_MAX_ROWS = 3  # Qualtrics writes two such rows, and this allows one more.
_QUALTRICS = ('{"ImportId"', "{'ImportId'")
_SURVEY_MONKEY = ("Response", "Open-Ended Response")


def count_descriptions(top: list[str], body: Rows) -> int:
    """Return how many of the rows under a header describe it. `body` has no empty rows."""
    if top[0].startswith(("#", "//")) or any(map(is_value, top)):
        return 0
    for n, row in enumerate(body[:_MAX_ROWS], 1):
        if all(cell.startswith(_QUALTRICS) for cell in row if cell):
            return n
    is_data = any(cell in _SURVEY_MONKEY for row in body[1:] for cell in row)
    if body and _is_sub_header(top, body[0]) and not is_data:
        return 1
    for n in range(_MAX_ROWS, 0, -1):
        if body[n + 1 :] and all(_describes(top, row, body[n:]) for row in body[:n]):
            return n
    return 0


def survey_names(top: list[str], under: list[str]) -> list[str]:
    """Return the names. SurveyMonkey puts a question over only the first of its options."""
    if not _is_sub_header(top, under):
        return top
    names, question = [], ""
    for name, option in zip(top, under, strict=True):
        question = name or question
        is_option = option and option not in _SURVEY_MONKEY
        names.append(f"{question} - {option}" if is_option else name)
    return names


def _is_sub_header(top: list[str], row: list[str]) -> bool:
    """Say whether this is SurveyMonkey's second row, which is empty under the respondent's id."""
    if len(row) != len(top) or row[0] or not top[0]:
        return False
    has_ids = normalise(top[0]).replace(" ", "") == "respondentid"
    return has_ids or (any(cell in _SURVEY_MONKEY for cell in row) and not any(map(is_value, row)))


def _describes(top: list[str], row: list[str], body: Rows) -> bool:
    """Say whether a row describes the columns: it is all words, none of which the data has.

    Two signs are needed too, such as a word over numbers, or a question over repeating answers.
    """
    if list(map(bool, row)) != list(map(bool, top)) or row == top or any(map(is_value, row)):
        return False
    signs = int(sum(bool(re.match(r"[QV]\d", name)) for name in top) > 1)  # Numbered questions.
    for position, cell in enumerate(row):
        column = [below[position] for below in body if len(below) > position]
        column = [below for below in column if below.lower() not in BLANK_VALUES]
        if cell and (cell.lower() in BLANK_VALUES or cell in column):
            return False
        is_over_values = len(column) > 1 and sum(map(is_value, column)) > 0.9 * len(column)
        is_over_levels = len(set(column)) * 2 <= len(column) > 1
        is_question = cell.endswith("?") and not any(below.endswith("?") for below in column)
        signs += is_over_values or (is_over_levels and is_question)
    return signs > 1
