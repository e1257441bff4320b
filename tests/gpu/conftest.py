"""These tests run on the test plug-in, whose four devices do nothing until someone waits. None needs a GPU."""

import gc
import os

import numpy as np
import pytest

import mxcore as mx
from tests.distributed.launching import Launcher
from tests.gpu.support import PLUGIN
from tests.python.image_files import write_records

# Before the first use of a GPU, and for child processes too.
os.environ["MXCORE_CUDA_PLUGIN"] = os.fspath(PLUGIN)


@pytest.fixture(autouse=True)
def nothing_stays_queued():
    mx.random.seed(0)
    yield
    gc.collect()
    mx.nd.waitall()


@pytest.fixture
def mpiexec(tmp_path):
    launcher = Launcher(tmp_path)
    yield launcher
    launcher.close()


@pytest.fixture(scope="session")
def records(tmp_path_factory):
    """30 noisy pictures of three colours, in several sizes."""
    random = np.random.default_rng(0)
    pictures = []
    for number in range(30):
        pixels = random.integers(0, 150, (*random.integers(9, 14, size=2), 3), np.uint8)
        pixels[..., number % 3] += 100
        pictures.append(mx.image.imencode(pixels, ".png"))
    path = write_records(tmp_path_factory.mktemp("records"), pictures)
    path.with_suffix(".classes").write_text("red\ngreen\nblue\n")
    path.with_name("red.png").write_bytes(pictures[0])
    return path


@pytest.fixture
def checkout(request, monkeypatch):
    """Lets child processes import from tests/."""
    monkeypatch.setenv("PYTHONPATH", str(request.config.rootpath), prepend=":")
