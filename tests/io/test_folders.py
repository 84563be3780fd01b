"""A job's output folder is its table, without the job's own files."""

import bz2

import pytest

from priorly import InputError, read_table

LEFT_BEHIND = ["_SUCCESS", "_committed_1", "_started_1", "_committed_vacuum2", "y=a_$folder$"]
LEFT_BEHIND += ["_temporary/0/part-0.csv", "_spark_metadata/0", ".staging/part-0.csv"]


def test_a_jobs_own_files_are_skipped(save, tmp_path):
    for name in ["part-0.csv", "more/part-1.csv", *LEFT_BEHIND]:
        save("x,k\n1,u\n2,v\n", f"out/{name}")
    folder = tmp_path / "out"
    by_shell = [path for path in folder.iterdir() if not path.name.startswith(".")]
    for source in (folder, folder / "*", folder / "**", folder / "**/*.csv", by_shell):
        assert read_table(source)["x"].to_list() == [1, 2, 1, 2]
    for named in ("_temporary", "_temporary/*/*.csv"):
        assert read_table(folder / named).height == 2


def test_the_default_partition_is_a_blank(save, tmp_path):
    blank = "__HIVE_DEFAULT_PARTITION__"
    for folder in ("y=a/year=2024", f"y={blank}/year=2023", f"y=b/year={blank}"):
        save("x,k\n1,u\n", f"out/{folder}/part-0.csv")
    rows = read_table(tmp_path / "out").select("y", "year").rows()
    assert rows == [(None, 2023), ("a", 2024), ("b", None)]


def test_an_underscore_alone_hides_nothing(save, tmp_path):
    for name in ("_other/a.txt", "spam/_b.txt"):
        save("hello there", f"mail/{name}")
    assert read_table(tmp_path / "mail")["label"].to_list() == ["_other", "spam"]


@pytest.mark.parametrize(
    ("log", "name"), [("_delta_log/0.json", "Delta"), ("metadata/v1.metadata.json", "Iceberg")]
)
def test_a_table_with_versions_is_refused(log, name, save, tmp_path):
    save("{}", f"out/{log}")
    save("x\n1\n", "out/part-0.csv")
    with pytest.raises(InputError, match=name):
        read_table(tmp_path / "out")


@pytest.mark.parametrize("level", [1, 5, 9])
def test_bzip2_at_any_level(level, save):
    assert read_table(save(bz2.compress(b"x,k\n1,u\n", level))).rows() == [(1, "u")]
