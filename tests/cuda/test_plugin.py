"""The plug-in as a file: what it holds, needs and exports, with and without cuDNN and NCCL."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from bindings.bundle import SYSTEM_LIBRARY

FULL = Path(os.environ["MXCORE_CUDA_PLUGIN"])
PLAIN = FULL.with_name("libmxcore_cuda_plain.so")
BOTH = pytest.mark.parametrize("plugin", [FULL, PLAIN], ids=["full", "plain"])


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@BOTH
def test_it_exports_its_entry_and_needs_only_the_c_library(plugin):
    assert output_of(os.environ["NM"], "-D", "--defined-only", "-j", plugin).split() == ["core_cuda_plugin"]
    needed = output_of("patchelf", "--print-needed", plugin).split()
    assert [name for name in needed if not SYSTEM_LIBRARY.fullmatch(name)] == []


@BOTH
def test_every_file_of_kernels_has_code_for_both_chips_and_ptx(plugin):
    listing = output_of(Path(os.environ["CUDA_PATH"], "bin/cuobjdump"), "--list-elf", "--list-ptx", plugin)
    kinds = re.findall(r"\.(sm_\d+\.\w+)$", listing, re.MULTILINE)
    assert set(kinds) == {"sm_80.cubin", "sm_90.cubin", "sm_80.ptx"}
    assert kinds.count("sm_80.cubin") == kinds.count("sm_90.cubin") == kinds.count("sm_80.ptx")


@pytest.mark.parametrize("function", [b"cudnnCreateTensorDescriptor", b"ncclAllReduce"])
def test_only_the_full_one_calls_the_optional_libraries(function):
    assert function in FULL.read_bytes()
    assert function not in PLAIN.read_bytes()


@BOTH
def test_without_a_driver_the_error_says_so_and_the_cpu_goes_on(plugin, has_driver):
    if has_driver:
        pytest.skip("this machine has NVIDIA's driver")
    program = """if True:
        import mxcore as mx
        try:
            mx.nd.ones(3, mx.gpu(0))
        except mx.MXNetError as error:
            print(error)
        print(mx.context.num_gpus(), mx.nd.ones(3).sum().asscalar())
    """
    error, rest = output_of("env", f"MXCORE_CUDA_PLUGIN={plugin}", sys.executable, "-c", program).splitlines()
    assert "driver" in error
    assert rest == "0 3.0"
