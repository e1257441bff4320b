"""The wheel's library in one process with PyTorch, opencv-python and ONNX Runtime."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import onnx
import pytest

from tools.build import Build
from tools.environments import OPENCV
from tools.package import bundled, make_wheel
from tools.toolchain import provide_toolchain

CONVOLUTION = """
    <ir_version: 8, opset_import: ["" : 17]>
    convolution (float[N, C, H, W] data, float[F, C, 3, 3] weight) => (float[N, F, Y, X] output) {
        output = Conv(data, weight)
    }
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, build = tmp_path_factory.mktemp("wheel"), Build(provide_toolchain())
    with bundled(build) as stage, zipfile.ZipFile(make_wheel(build, stage, folder)) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site"


@pytest.mark.parametrize("order", ["mxcore cv2 onnxruntime torch", "torch onnxruntime cv2 mxcore"])
def test_all_compute_whichever_is_imported_first(order, site, tmp_path):
    onnx.save(onnx.parser.parse_model(CONVOLUTION), tmp_path / "convolution.onnx")
    (opencv,) = OPENCV.python().parents[1].glob("lib/python3.*/site-packages")
    command = [sys.executable, Path(__file__).with_name("beside_others.py"), "convolution.onnx", *order.split()]
    environment = {**os.environ, "PYTHONPATH": f"{site}{os.pathsep}{opencv}"}
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr

    ours = {Path(each) for each in re.findall(r"/.*/lib(?:core|dnnl|opencv_)[^/\n]*$", result.stdout, re.MULTILINE)}
    assert site / "mxcore/lib/libcore.so.1" in ours
    assert {each.parent for each in ours} == {site / "mxcore/lib"}
