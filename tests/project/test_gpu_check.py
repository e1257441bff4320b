"""The runner of the GPU bundle, which must call nothing passed that has not, and survive whatever a check does."""

import pytest

from tests.gpu_bundle.check import Result, Run, compare_times

RESULT = """open("result.json", "w").write('["passed", "all is well"]')\n"""


@pytest.mark.parametrize(
    ("program", "verdict", "summary"),
    [
        (RESULT, "passed", "all is well"),
        ("", "FAILED", "it gave no result"),
        ("1 / 0", "FAILED", "ZeroDivisionError: division by zero"),
        (RESULT + "import os; print('at the exit'); os.kill(os.getpid(), 9)", "FAILED", "signal 9: at the exit"),
        (RESULT + "import time; time.sleep(100)", "FAILED", "it did not end within 3 s"),
    ],
)
def test_a_checks_verdict(tmp_path, program, verdict, summary):
    (tmp_path / "program.py").write_text(program)
    result = Run(tmp_path, False).check("one", tmp_path / "program.py", limit=3 if "sleep" in program else 60)
    assert (result.verdict, result.summary) == (verdict, summary)


def test_a_check_that_comes_too_late_fails(tmp_path):
    assert Run(tmp_path, False).check("one", "absent.py", limit=60, end=0).summary == "no time was left to run it"


@pytest.mark.parametrize(
    ("theirs", "verdict", "summary"),
    [
        (("passed", [3.0, 7]), "passed", "2.00 ms, PyTorch 3.00 ms: 1.50x (goal 1.5x)"),
        (("passed", [2.5, 7]), "slower", "2.00 ms, PyTorch 2.50 ms: 1.25x (goal 1.5x)"),
        (("passed", [9.0, 8]), "FAILED", "the networks differ: ours has 7 parameters, and PyTorch's 8"),
        (("skipped", "it is not installed"), "skipped", "2.00 ms; PyTorch: it is not installed"),
    ],
)
def test_a_timings_verdict(theirs, verdict, summary):
    assert compare_times(Result("", "passed", [2.0, 7]), Result("", *theirs), 1.5, False) == (verdict, summary)
