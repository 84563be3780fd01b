"""What is a blank in training's file is no class, wherever later labels come from."""

import pandas as pd
import pytest
from cell_cases import write
from support import every_model

from priorly import DataWarning, NaiveBayes
from priorly.data.streams import open_for
from priorly.values.read_options import ReadOptions


def saved(folder, labels):
    return write(folder / "rows.csv", {"x": [i % 7 for i in range(60)], "y": labels * 20})


@every_model()
@pytest.mark.parametrize("labels", [["ham", "spam"], ["NO", "YES"]])
def test_na_in_a_file_is_no_class(model, labels, tmp_path):
    with pytest.warns(DataWarning, match="20 rows without a label"):
        fitted = model().fit(saved(tmp_path, [*labels, "NA"]), "y")
    assert fitted.classes_.tolist() == labels


def test_na_beside_other_codes_is_a_class(tmp_path):
    fitted = NaiveBayes().fit(saved(tmp_path, ["APAC", "EU", "NA"]), "y")
    assert fitted.classes_.tolist() == ["APAC", "EU", "NA"]


@pytest.mark.parametrize(
    ("labels", "missing", "blank"),
    [
        ([0, 1], ["-9"], -9),
        ([0, 1], ["-9"], -9.0),
        (["a", "b"], None, "?"),
        (["a", "b"], None, "NA"),
    ],
)
def test_a_blank_label_in_a_frame_is_no_class(labels, missing, blank, tmp_path):
    source = open_for(
        saved(tmp_path, [*labels, labels[0]]), None, options=ReadOptions(missing=missing)
    )
    fitted, new = (
        NaiveBayes().fit(source, "y"),
        pd.DataFrame({"x": [1, 2], "y": [labels[0], blank]}),
    )
    assert fitted.score(new, "y") == fitted.score(new[:1], "y")
    with pytest.warns(DataWarning, match="1 row without a label"):
        fitted.partial_fit(new[["x"]], new["y"].to_numpy())
    assert fitted.classes_.tolist() == labels and fitted.class_count_.tolist() == [41, 20]
