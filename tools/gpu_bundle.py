"""The archive that checks mxcore on a machine with a GPU. `python -m tools.gpu_bundle FOLDER` writes it."""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

from tools.archives import files_under, write_tar
from tools.build import Build
from tools.bundles import write_bundle, write_cuda_bundle
from tools.cache import CHECKOUT
from tools.console import DevError, exit_status, say
from tools.demo import COMMANDS
from tools.package import announce, cuda_python_package, python_package
from tools.toolchain import provide_toolchain

NAME = "mxcore-gpu-check"
MOST_BYTES = 55_000_000
# The primitives' tables, and the plug-in that stands in for a GPU.
TEST_TARGETS = ("test_gpu_tables", "mxcore_cuda_test")


def make_gpu_bundle(build: Build, output: Path) -> Path:
    build.make(["core", "python", *TEST_TARGETS])
    archive = output / f"{NAME}.tar.xz"
    with tempfile.TemporaryDirectory(dir=build.home) as folder:
        stage, cuda_stage, demo = (Path(folder) / name for name in ("core", "cuda", "demo.txt"))
        write_cuda_bundle(build, cuda_stage)
        write_bundle(build, stage, [build.targets()[name].files[0] for name in TEST_TARGETS])
        demo.write_text("".join(f"{command}\n" for command in COMMANDS), encoding="utf-8")
        packages = {**python_package(build, stage), **cuda_python_package(cuda_stage)}
        files = {
            **{f"site/{name}": path for name, path in packages.items()},
            **files_under(CHECKOUT / "tests" / "gpu_bundle"),
            **files_under(CHECKOUT / "examples" / "data", "data/"),
            **files_under(stage / "licenses", "licenses/mxcore/"),
            **files_under(cuda_stage / "licenses", "licenses/mxcore-cuda/"),
            "write_pictures.py": CHECKOUT / "examples" / "python" / "write_pictures.py",
            demo.name: demo,
        }
        say("compressing")
        write_tar(archive, {f"{NAME}/{name}": path for name, path in files.items()})
    if archive.stat().st_size > MOST_BYTES:
        raise DevError(f"{archive} has {archive.stat().st_size:,} bytes, and may have {MOST_BYTES:,}")
    return archive


def main() -> int:
    announce(make_gpu_bundle(Build(provide_toolchain()), Path(sys.argv[1])))
    say(f"where the GPU is: python3 -m tarfile -e {NAME}.tar.xz && python3 {NAME}/check.py")
    return 0


if __name__ == "__main__":
    sys.exit(exit_status(main))
