"""What the programs of tests/python/scripts expect of mxcore is what MXNet 1.9.1 does."""

import subprocess

import pytest

from tools.cache import CHECKOUT

# Unlike mxcore, MXNet draws other weights and orders in each run.
SEEDED = "import mxnet, numpy, runpy; mxnet.random.seed(0); numpy.random.seed(0); runpy.run_path('script.py')"


@pytest.mark.parametrize("script", sorted(CHECKOUT.glob("tests/python/scripts/*.py")), ids=lambda path: path.stem)
def test_mxnet_passes_it_too(script, mxnet_python, tmp_path):
    (tmp_path / "script.py").write_text(script.read_text("utf-8").replace("mxcore", "mxnet"), "utf-8")
    command = [*mxnet_python, "-c", SEEDED]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300, check=False)
    assert result.returncode == 0, result.stderr[-4000:]
