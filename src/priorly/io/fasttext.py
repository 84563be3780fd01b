"""fastText's format: a text on each line, in which a word such as __label__spam is its label."""

from collections.abc import Sequence

import polars as pl

from priorly.io.base import BATCH_BYTES, Chunks, FileReader, Numbers, Request, sample_frames, shown
from priorly.io.text_file import TextFile
from priorly.utils.errors import InputError
from priorly.values.formats import Format

_LABEL = r"(?:^|[ \t])__label__([^ \t]+)"


class FastTextReader(FileReader):
    """The columns `text` and `label`. A label may be anywhere on its line, or absent."""

    is_in_memory = False

    def __init__(self, text: TextFile, request: Request) -> None:
        self.text, self.column = text, request.text_column or "text"
        self.declared = {self.column: Format("label", missing=())}
        sample = pl.concat(sample_frames(frame for frame, _ in self.stream((), {})))
        super().__init__(text.name, sample, text.layout | {"format": "fastText"})

    def stream(self, columns: Sequence[str], numbers: Numbers) -> Chunks:
        n_before = 0
        for block, progress in self.text.blocks(BATCH_BYTES // 4):
            lines = pl.Series([block.removesuffix("\n")]).str.split("\n")[0].str.strip_chars()
            for at in (lines.str.count_matches(_LABEL) > 1).arg_true():
                if len({word for word in lines[at].split() if word.startswith("__label__")}) > 1:
                    raise InputError(
                        f"Line {n_before + at + 1:,} of {self.text.name} has several fastText "
                        f"labels: {shown([lines[at]])}. priorly gives each text one class. Keep "
                        "one label on each line, or fit a yes-or-no model for each label."
                    )
            n_before += len(lines)
            lines = lines.filter(lines != "")
            texts = lines.str.replace_all(_LABEL, "").str.strip_chars()
            yield pl.DataFrame({self.column: texts, "label": lines.str.extract(_LABEL)}), progress
