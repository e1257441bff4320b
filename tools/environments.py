"""Other frameworks, which tests and benchmarks install from PyPI in environments of their own."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from tools.cache import cache_folder, made_once, short_hash
from tools.console import output_of, say
from tools.toolchain import provide_toolchain


@dataclass(frozen=True)
class Environment:
    name: str
    requirements: tuple[str, ...]
    with_dependencies: bool = True

    def python(self) -> Path:
        """Its interpreter. The first call installs it."""
        base = provide_toolchain().program("python")
        folder = cache_folder() / "peers" / f"{self.name}-{short_hash(str(base), *self.requirements)}"
        return made_once(folder, lambda place: self._install(base, place)) / "bin" / "python"

    def _install(self, base: Path, folder: Path) -> None:
        say(f"installing {' '.join(self.requirements)} from PyPI into {folder} (once)")
        output_of([base, "-m", "venv", "--without-pip", folder], "making an environment")
        options = ["--quiet", "--no-cache-dir", "--no-compile", "--only-binary", ":all:"]
        options += [] if self.with_dependencies else ["--no-deps"]
        pip = [str(base), "-m", "pip", "--python", str(folder / "bin" / "python")]
        output_of([*pip, "install", *options, *self.requirements], f"installing {self.name}")


MXNET = Environment("mxnet", ("mxnet==1.9.1", "numpy<1.24"))
ONNX_RUNTIME = Environment("onnxruntime", ("onnxruntime==1.32.*", "onnx==1.23.*"))
# Without its dependency openvino-telemetry, it has nothing to report with.
OPENVINO = Environment("openvino", ("openvino==2026.4.*", "numpy==2.*", "packaging"), with_dependencies=False)
# Only the converter's program is used, which needs no PyTorch; and ncnn needs OpenCV only for its examples.
NCNN = Environment("ncnn", ("ncnn==1.0.20261020", "pnnx==20261020", "numpy==2.*"), with_dependencies=False)
# The bundle's version, so that the two define the same symbols. It runs on the NumPy of PYTORCH.
OPENCV = Environment("opencv", ("opencv-python==4.13.*",), with_dependencies=False)
SCIPY = Environment("scipy", ("scipy==1.*",))
# The suite tests/peers runs in this one, so it also has what turns PyTorch's models into other files and runs those.
PYTORCH = Environment(
    "pytorch",
    ("torch==2.16.*", "torchvision==0.29.*", "timm==1.0.*", "onnxscript", "pytest==9.*", *ONNX_RUNTIME.requirements),
)
