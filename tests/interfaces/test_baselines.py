"""The product keeps what its baselines promise, and recording them cannot break a promise by accident."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tools.bundles import libcore_path
from tools.cache import CHECKOUT
from tools.console import DevError, output_of
from tools.interfaces.__main__ import record
from tools.interfaces.baselines import INTERFACES, Interface

# For each, text that only the promises of one well-known name have.
KNOWN = {
    "c": "core_predictor_run",
    "python": "  classify(",
    "java": "  classifyAll(",
    "scala": "  classifyAll(",
    "options": "num_filter: int",
    "command": "--num-epochs",
}


@pytest.mark.parametrize("name", INTERFACES)
def test_nothing_is_removed_or_changed(name, build, request):
    if name == "c":
        request.getfixturevalue("abigail")
    present = INTERFACES[name].describe(build)
    breaks = INTERFACES[name].breaks_in(present)
    assert not breaks, "\n".join(["programs would break (docs/compatibility.md):", *breaks])
    assert INTERFACES[name].breaks_in(present.replace(KNOWN[name], KNOWN[name].upper()))


def test_the_built_library_exports_every_function_of_the_baseline(build):
    promised = set(re.findall(r"<function-decl name='(\w+)'", INTERFACES["c"].baseline.read_text()))
    exported = output_of([os.environ["NM"], "--dynamic", "--defined-only", libcore_path(build)], "nm").split()
    assert {"core_last_error", "MXPredCreate"} <= promised <= set(exported)


@pytest.mark.parametrize("name", INTERFACES)
def test_a_baseline_is_small_and_names_no_folder_or_address(name):
    text = INTERFACES[name].baseline.read_text()
    assert len(text) < 250_000
    assert re.findall(r"""[\s'"=]/\w+/\S*|\b0x[0-9a-f]{6,}""", text) == []


def test_recording_refuses_a_removal_unless_it_is_meant(tmp_path):
    def record_both(first, second, breaking=False):
        texts = {"first": first, "second": second}
        interfaces = {name: Interface(tmp_path / name, lambda _, text=text: text) for name, text in texts.items()}
        record(None, interfaces, breaking=breaking)

    def recorded():
        return [(tmp_path / name).read_text() for name in ("first", "second")]

    one, two = "owner\n  one\n", "owner\n  one\n  two\n"
    record_both(one, one)
    record_both(one, two)
    with pytest.raises(DevError, match="--breaking"):
        record_both(two, one)
    assert recorded() == [one, two]
    record_both(two, one, breaking=True)
    assert recorded() == [two, one]


@pytest.mark.parametrize(("ci", "outcome"), [("", "1 skipped"), ("true", "1 failed")])
def test_without_abidiff_or_apt_the_check_is_skipped_but_never_in_ci(ci, outcome, tmp_path):
    check = f"{Path(__file__)}::test_nothing_is_removed_or_changed[c]"
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", f"--basetemp={tmp_path}", check]
    environment = {**os.environ, "PATH": str(tmp_path), "CI": ci}
    output = subprocess.run(command, cwd=CHECKOUT, env=environment, capture_output=True, text=True, check=False).stdout
    assert outcome in output
    assert "abidiff is not on PATH" in output
