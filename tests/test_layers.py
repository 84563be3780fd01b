"""Imports point one way, and small jobs do not pay for heavy libraries."""

import ast
import re
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter

import pytest
from support import EXAMPLES, ROOT

SOURCE = ROOT / "src" / "priorly"
ARCHITECTURE = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
LAYERS = re.findall(r"^\| `(\w+)` \|", ARCHITECTURE, re.MULTILINE)
"""From the bottom up, as the manual lists them."""
TREES = {
    ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts).removesuffix(".__init__"): (
        ast.parse(path.read_text(encoding="utf-8"))
    )
    for path in SOURCE.rglob("*.py")
}


def imports(module, for_typing=True):
    """Yield the modules that one imports anywhere, with or without those only for annotations."""
    nodes = [TREES[module]]
    while nodes:
        node = nodes.pop()
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in TREES else node.module for name in names)
        elif for_typing or not (
            isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"
        ):
            nodes += ast.iter_child_nodes(node)


def test_every_folder_is_a_layer_and_tests_mirror_them():
    assert {path.parent.name for path in SOURCE.glob("*/__init__.py")} == set(LAYERS)
    assert {path.parent.name for path in (ROOT / "tests").glob("*/test_*.py")} <= set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_one_way(layer):
    barred = [f"priorly.{later}." for later in LAYERS[LAYERS.index(layer) + 1 :]]
    if layer != "estimators":
        barred += ["sklearn.", "priorly.estimators."]
    own = (module for module in TREES if f"{module}.".startswith(f"priorly.{layer}."))
    wrong = [(m, name) for m in own for name in imports(m) if f"{name}.".startswith(tuple(barred))]
    assert not wrong


def test_no_modules_import_each_other_in_a_cycle():
    """An import inside a function counts too."""
    TopologicalSorter(
        {m: set(imports(m, for_typing=False)) & TREES.keys() for m in TREES}
    ).prepare()


def test_no_two_classes_have_one_name():
    classes = (
        node for tree in TREES.values() for node in tree.body if isinstance(node, ast.ClassDef)
    )
    assert not [name for name, count in Counter(node.name for node in classes).items() if count > 1]


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numpy", "polars"}),
        (["fit", str(EXAMPLES / "mood.csv"), "--target", "mood"], set()),
        (["fit", str(EXAMPLES / "penguins.csv"), "--target", "species"], set()),
    ],
)
def test_small_commands_import_nothing_heavy(arguments, unwanted, tmp_path):
    script = (
        f"import sys, priorly.cli; assert not priorly.cli.main({arguments!r}); print(*sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, check=True
    )
    heavy = {"sklearn", "scipy", "numba", "pandas", "matplotlib", "sqlglot"} | unwanted
    assert not heavy & set(done.stdout.decode().splitlines()[-1].split())
