import runpy
import sys

import pytest

from tests.distributed.launching import Launcher
from tests.manual.pages import blocks_of
from tools.cache import CHECKOUT

EXAMPLE = CHECKOUT / "examples/python/torch_mnist.py"


@pytest.fixture
def on_two_ranks(tmp_path):
    launcher = Launcher(tmp_path)
    yield lambda *arguments: launcher(2, sys.executable, *arguments, timeout=300).stdout
    launcher.close()


def test_two_ranks_end_where_pytorch_alone_does(on_two_ranks):
    assert on_two_ranks(CHECKOUT / "tests/peers/torch_ranks.py").count("agreed") == 2


def test_the_manuals_loop_finds_the_weights_on_both_ranks(on_two_ranks):
    (block,) = [each for each in blocks_of("docs/distributed.md") if "import torch" in each.code]
    assert on_two_ranks("-c", block.code + "print((model.weight - 1).abs().max().item() < 0.05)").count("True") == 2


def test_the_example_learns(on_two_ranks):
    assert sum(each.numel() for each in runpy.run_path(EXAMPLE)["network"]().parameters()) == 21_840
    output = on_two_ranks(EXAMPLE, CHECKOUT / "examples/data", "--epochs", "4")
    assert output.startswith("workers 2,")
    assert float(output.split()[-1]) > 0.55
