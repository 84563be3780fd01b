"""Whether a loop is interpreted or compiled."""

import os
import subprocess
import sys

import pytest

from priorly.utils import kernels, lanes


@pytest.fixture(params=[kernels.kernel, lanes.lanewise])
def how(request, monkeypatch):
    """Return a function that runs a loop of so many steps, and says which version of it ran."""
    monkeypatch.setattr(kernels, "_compile", lambda *_: lambda steps: "compiled")
    monkeypatch.setattr(kernels, "_steps_left", 100_000)
    monkeypatch.setattr(lanes, "_steps_left", 100_000)
    return request.param(lambda steps: steps)(lambda steps: "interpreted")


def test_a_process_interprets_until_its_budget_is_spent(how, monkeypatch):
    monkeypatch.setattr(kernels, "mode", "auto")
    assert [how(1), how(100_000), how(1)] == ["interpreted", "compiled", "compiled"]


def test_a_fixed_mode_holds_whatever_ran_before(how, monkeypatch):
    for mode in ("compiled", "interpreted", "compiled"):
        monkeypatch.setattr(kernels, "mode", mode)
        assert [how(1), how(10**12), how(1)] == [mode] * 3


@pytest.mark.parametrize(
    ("value", "printed"),
    [("", "auto"), ("interpreted", "interpreted"), ("fast", "Set it to auto, compiled or")],
)
def test_the_environment_sets_the_mode(value, printed):
    done = subprocess.run(
        [sys.executable, "-c", "from priorly.utils.kernels import mode; print(mode)"],
        env=os.environ | {"PRIORLY_KERNELS": value},
        capture_output=True,
        text=True,
    )
    assert printed in done.stdout + done.stderr
