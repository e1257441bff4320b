"""The real cuDNN, with no GPU, judges each layer that libcore plans for the test networks.

A descriptor that it refuses, or a shape that it infers otherwise, fails the planning. For convolutions it also builds
the plans that it would run on an H100.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.cuda.planning import OPTIONS


class Convolution(NamedTuple):
    which: int
    groups: int
    kernel: int
    has_bias: int
    has_addend: int
    name: str


@pytest.fixture(scope="module")
def notes():
    build = Path(os.environ["MXCORE_CUDA_PLUGIN"]).parents[4]
    done = subprocess.run(
        [sys.executable, "-m", "tests.cuda.planning"],
        env=os.environ | {"MXCORE_CUDA_PLUGIN": os.fspath(build / "tests/cuda/libmxcore_cuda_planner.so")},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def convolutions(lines):
    fields = [line.split(maxsplit=6)[1:] for line in lines if line.startswith("convolution")]
    assert len(fields) > 200
    return [Convolution(*map(int, each[:5]), each[5]) for each in fields]


@pytest.mark.parametrize("options", OPTIONS)
def test_cudnn_accepts_each_kind_of_layer(notes, options):
    assert {"convolution", "pooling", "batch_norm", "recurrent"} <= {line.split()[0] for line in notes[options]}
    assert {each.which for each in convolutions(notes[options])} == {0, 1, 2}


@pytest.mark.parametrize("options", ["tf32", "bfloat16", "float16"])
def test_each_convolution_has_a_deterministic_engine_that_takes_its_epilogue(notes, options):
    planned = convolutions(notes[options])
    assert [each for each in planned if not each.name.startswith("cudnn")] == []
    assert [each for each in planned if each.has_bias and "fused" not in each.name] == []
    assert any(each.has_bias and each.has_addend for each in planned)
    dense = [each for each in planned if each.groups == 1]
    assert sum("tensor cores" in each.name for each in dense) > len(dense) / 2


def test_float32_has_no_tensor_cores_unless_asked(notes):
    planned = convolutions(notes["float32"])
    assert [each for each in planned if "tensor cores" in each.name] == []
    assert {(each.groups, each.kernel) for each in planned if each.name == "own"} == {(1, 1)}
