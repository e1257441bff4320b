"""Whole programs written for MXNet. tests/peers/test_scripts.py holds MXNet 1.9.1 to the same ones."""

import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]


@pytest.mark.parametrize("script", sorted(CHECKOUT.glob("tests/python/scripts/*.py")), ids=lambda path: path.stem)
def test_script_written_for_mxnet(script, tmp_path):
    result = subprocess.run([sys.executable, "-W", "error", script], cwd=tmp_path, capture_output=True, check=False)
    assert result.returncode == 0, result.stderr.decode()
