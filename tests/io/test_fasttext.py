"""Files in which a word such as __label__spam labels its line."""

import pytest

from priorly import InputError, read_table
from priorly.io import fasttext


def test_a_label_may_be_anywhere_on_its_line(save):
    lines = '__label__a good, "very\r\n\nbad\t__label__b\nso __label__a so __label__a\nno label'
    assert read_table(save(lines, "train.txt")).rows() == [
        ('good, "very', "a"),
        ("bad", "b"),
        ("so so", "a"),
        ("no label", None),
    ]


def test_several_labels_are_refused_with_their_line(save, monkeypatch):
    monkeypatch.setattr(fasttext, "BATCH_BYTES", 400)
    lines = "__label__1 one text\n\n__label__2 another\n" * 50
    assert read_table(save(lines, "train.txt"))["label"].to_list() == [1, 2] * 50
    with pytest.raises(InputError, match=r"Line 151 of .* several fastText labels"):
        read_table(save(lines + "__label__1 __label__2 both\n", "train.txt"))


def test_a_table_may_hold_such_labels(save):
    assert read_table(save("__label__a,1,2\n__label__b,3,4\n")).width == 3
    assert read_table(save("__label__a\t1\t2\n__label__b\t3\t4\n"), separator="tab").width == 3
