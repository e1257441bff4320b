"""These tests have the real plug-in in $MXCORE_CUDA_PLUGIN, and NVIDIA's toolkit in $CUDA_PATH."""

import ctypes

import pytest


@pytest.fixture(scope="session")
def has_driver():
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True
