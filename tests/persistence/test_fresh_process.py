"""Loading does not depend on what a program happens to have imported."""

import subprocess
import sys

SCRIPT = """
import pkgutil
from importlib import import_module

import priorly.persistence.model_file
from priorly.utils.records import LAYOUT_OF_CLASS

known = set(LAYOUT_OF_CLASS)
for folder in ("values", "data", "statistics", "terms", "models", "default_model"):
    package = import_module(f"priorly.{folder}")
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        import_module(module.name)
print(sorted(record.__name__ for record in LAYOUT_OF_CLASS.keys() - known))
"""


def test_the_reader_of_model_files_knows_every_record():
    result = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert result.stdout.strip() == "[]", result.stderr
