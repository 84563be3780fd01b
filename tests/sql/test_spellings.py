"""A level is found under every spelling that Python finds it under, and under no other."""

import random
import re
from collections import defaultdict
from functools import cache
from unicodedata import normalize

import numpy as np
import polars as pl
import pytest

from priorly import NaiveBayes
from priorly.values.spellings import normalise

DECORATIVE = re.compile("[Ⓐ-ⓩ𝐀-𝟿🄐-🅏]")


@cache
def families():
    """Return the characters that are normalised to each text, except the decorative letters."""
    found = defaultdict(list)
    for c in map(chr, [*range(1, 0xD800), *range(0xE000, 0x110000)]):
        if (key := normalise(f"<{c}>")[1:-1]) != c and not DECORATIVE.match(c):
            found[key].append(c)
    return dict(found)


def check(database, levels, others):
    levels = list(dict.fromkeys(levels))
    weights = np.linspace(1, 9, len(levels))  # So that each level has probabilities of its own.
    model = NaiveBayes(columns="categorical").fit(
        {"x": levels * 2},
        np.repeat([0, 1], len(levels)),
        sample_weight=np.concatenate([weights, 10.3 - weights]),
    )
    new = pl.DataFrame({"x": others})
    wrong = np.abs(database.score(model, new)[1] - model.predict_proba(new)).max(axis=1) > 1e-9
    assert [ascii(text) for text in new["x"].filter(wrong)] == []


def test_a_final_sigma(database):
    model = NaiveBayes().fit({"v": ["ΟΔΟΣ", "x"]}, ["a", "b"])
    _, p = database.score(model, pl.DataFrame({"v": ["οδος", "Οδος", "οδοσ", "οδο"]}))
    np.testing.assert_allclose(p[:, 0], [2 / 3, 2 / 3, 2 / 3, 1 / 2])


@pytest.mark.parametrize("cell", ["Ⓟaris", "𝐏aris", "🄿aris"])
def test_decorative_letters_stop_the_query_unless_they_are_a_level(database, cell):
    check(database, ["Rome", cell], ["ROME", cell, f" {cell} "])
    with pytest.raises(database.error, match="decorative letters"):
        check(database, ["Rome", "Paris"], [cell])


def test_a_full_stop_or_an_underscore_after_an_accent(database):
    levels = ["café", "café noir", "a é.", "한국", "x 가.", "KEDİ", "KEDİ EVİ"]
    others = ["CAFE\u0301.", "Café.", "cafe\u0301_noir", "A É.", "A É", "한국.", "X 가.", "X 가"]
    check(database, levels, [*others, "KEDİ.", "KEDI\u0307.", "KEDİ_EVİ", "KEDI"])


def test_every_character_that_has_another_form(database):
    keys = sorted(families())
    for start in range(0, len(keys), 500):
        some = keys[start : start + 500]
        others = [f"x{c}y" for key in some for c in families()[key]]
        check(database, [f"x{families()[key][0]}y" for key in some], others)


WORDS = [
    "Straße",
    "ſtop",
    "ﬁne",
    "office",
    "İzmir",
    "ılık",
    "ΟΔΟΣ",
    "οδός",
    "Жёлтый",
    "ǅ",
]
WORDS += [
    "Việt",
    "ẹ́kọ́",
    "한국어",
    "ガス",
    "ᏣᎳᎩ",
    "և",
    "Å",
    "kg",
    "№",
    "it's",
    "नाम",
    "שָּׁלוֹם",
    "§",
    "i",
]
JOINTS = [" ", " ", "_", "-", " - ", "_-", "__", "_ ", "\t", "\u2003", "\u200b", ""]


@pytest.mark.parametrize("seed", range(8))
def test_random_spellings(database, seed):
    chance = random.Random(seed)

    def respelt(text):
        for _ in range(2):
            if chance.random() < 0.5:
                text = chance.choice([str.upper, str.lower, str.title, str.casefold])(text)
            else:
                text = normalize(chance.choice(["NFC", "NFD", "NFKC", "NFKD"]), text)
        forms = ([c] * 3 + chance.choices(families().get(normalise(c), [c])) for c in text)
        return "".join(map(chance.choice, forms))

    def written(words):
        start, end = (
            chance.choices(["", " ", "_"], [9, 1, 1]),
            chance.choices(["", ".", "_"], [5, 2, 1]),
        )
        return start[0] + chance.choice(JOINTS).join(map(respelt, words)) + end[0]

    phrases = [chance.sample(WORDS, chance.randint(1, 2)) for _ in range(4 + 4 * seed)]
    others = [written(words) for words in chance.choices(phrases, k=400)]
    check(database, map(written, phrases), others)


def test_accents_in_any_order_and_half_width_letters(database):
    others = ["vie\u0302\u0323t", "VIÊ\u0323T", "vie\u0323\u0302t", "viêt", "ｶﾞｽ", "ｶｽ", "İ", "１２"]
    check(database, ["_KEDİ_", "x"], ["_kedi\u0307_", " kedi\u0307_"])
    check(database, ["Việt", "ガス", "i", "12"], others)
