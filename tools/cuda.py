"""The build of the CUDA plug-in, which has a folder of its own, so that libcore's build needs nothing of NVIDIA's."""

from __future__ import annotations

from pathlib import Path

from tools.build import Build
from tools.cache import CHECKOUT, short_hash
from tools.toolchain import Toolchain, package_list, provide_cuda_toolkit

PLUGIN = "libmxcore_cuda.so"
PLUGIN_SOURCES = CHECKOUT / "core" / "backends" / "cuda" / "plugin"
PLUGIN_TESTS = CHECKOUT / "tests" / "cuda"


class CudaBuild(Build):
    """Making one installs nothing. The toolkit comes when it is first needed."""

    def __init__(self, toolchain: Toolchain) -> None:
        super().__init__(toolchain)
        self.folder = self.home / f"cuda-{short_hash(*package_list('cuda_toolchain.txt'))}"
        self._nvcc = self.home / f"{self.folder.name}-nvcc"
        self.plugin = self.folder / PLUGIN_SOURCES.relative_to(CHECKOUT) / PLUGIN

    def plugin_variables(self) -> dict[str, str]:
        """What makes libcore use the built plug-in, with the toolkit's libraries."""
        return {"MXCORE_CUDA_PLUGIN": str(self.plugin), "CUDA_PATH": str(provide_cuda_toolkit())}

    def provide_plugin(self) -> Path:
        self.make(["mxcore_cuda"])
        return self.plugin

    def _compilers(self) -> dict[str, list[str]]:
        nvcc = [str(provide_cuda_toolkit() / "bin" / "nvcc"), "-ccbin", str(self.toolchain.gnu_program("g++"))]
        return {**super()._compilers(), self._nvcc.name: nvcc}

    def _setup_options(self) -> list[str]:
        options = {"cuda": provide_cuda_toolkit(), "nvcc": self._nvcc, "cudnn": "enabled", "nccl": "enabled"}
        return [*super()._setup_options(), *(f"-D{name}={value}" for name, value in options.items())]
