"""The packages. `python -m tools.package FOLDER [--cuda]` writes the wheels, the C archive and the jars."""

from __future__ import annotations

import contextlib
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tools.archives import files_under, write_tar, write_wheel
from tools.build import Build
from tools.bundles import provide_bundle, run_bundler, write_cuda_bundle
from tools.cache import CHECKOUT
from tools.console import exit_status, say
from tools.jvm import write_repository
from tools.metadata import cuda_metadata, entry_points, python_metadata, version
from tools.sources import source_files
from tools.toolchain import provide_toolchain

PLATFORM = "linux-x86_64"
WHEEL_PLATFORM = "manylinux_2_35_x86_64"  # bindings/bundle.py checks that
WHEEL_TAG = f"cp311-abi3-{WHEEL_PLATFORM}"
CUDA_WHEEL_TAG = f"py3-none-{WHEEL_PLATFORM}"
ROOT_FILES = ("LICENSE", "README.md", "meson.build", "meson.options", "pyproject.toml", ".clang-format", ".clang-tidy")


@contextlib.contextmanager
def bundled(build: Build) -> Iterator[Path]:
    """Builds, and yields a temporary folder with the bundle in lib/ and its notices in licenses/."""
    build.make(["core", "python"])
    with tempfile.TemporaryDirectory(dir=build.home) as name:
        stage = Path(shutil.copytree(provide_bundle(build), name, dirs_exist_ok=True))
        yield stage


def python_package(build: Build, stage: Path) -> dict[str, Path]:
    """The files of the package mxcore, by their names in site-packages."""
    files = files_under(build.folder / "python" / "mxcore", "mxcore/")
    for name in [name for name in files if name.endswith(".so")]:
        run_bundler(build, "wrapper", files[name], stage / files[name].name, "lib")
        files[name] = stage / files[name].name
    return {**files, **files_under(stage / "lib", "mxcore/lib/")}


def cuda_python_package(cuda_stage: Path) -> dict[str, Path]:
    """libcore looks for this folder beside the package mxcore. It is never imported."""
    return files_under(cuda_stage / "lib", "mxcore_cuda/")


def make_wheel(build: Build, stage: Path, output: Path) -> Path:
    return _write_wheel(python_package(build, stage), write_info_folder(stage), WHEEL_TAG, output)


def make_cuda_wheel(cuda_stage: Path, output: Path) -> Path:
    info = _start_info_folder(cuda_stage, "mxcore_cuda", cuda_metadata(), CUDA_WHEEL_TAG)
    return _write_wheel(cuda_python_package(cuda_stage), info, CUDA_WHEEL_TAG, output)


def _write_wheel(files: dict[str, Path], info: Path, tag: str, output: Path) -> Path:
    notices = files_under(info.parent / "licenses", f"{info.name}/licenses/")
    wheel = output / f"{info.stem}-{tag}.whl"
    write_wheel(wheel, {**files, **files_under(info, f"{info.name}/"), **notices}, info.name)
    return wheel


def write_info_folder(parent: Path) -> Path:
    info = _start_info_folder(parent, "mxcore", python_metadata(), WHEEL_TAG)
    (info / "entry_points.txt").write_text(entry_points(), encoding="utf-8")
    return info


def _start_info_folder(parent: Path, name: str, metadata: str, tag: str) -> Path:
    info = parent / f"{name}-{version()}.dist-info"
    info.mkdir(parents=True, exist_ok=True)
    (info / "METADATA").write_text(metadata, encoding="utf-8")
    (info / "WHEEL").write_text(f"Wheel-Version: 1.0\nGenerator: mxcore\nRoot-Is-Purelib: false\nTag: {tag}\n")
    return info


def make_c_archive(stage: Path, output: Path, cuda_stage: Path | None = None) -> Path:
    generated = stage / "generated"
    for name, template in files_under(CHECKOUT / "tools" / "c_archive").items():
        (generated / name).parent.mkdir(parents=True, exist_ok=True)
        (generated / name).write_text(template.read_text(encoding="utf-8").replace("@VERSION@", version()))
    (generated / "libcore.so").symlink_to("libcore.so.1")
    _link_as_mxnet(stage / "lib", generated / "mxnet")

    root = f"mxcore-c-{version()}-{PLATFORM}"
    files = {
        **files_under(CHECKOUT / "capi" / "include", f"{root}/include/"),
        **files_under(stage / "lib", f"{root}/lib/"),
        **files_under(generated, f"{root}/lib/"),
        **files_under(stage / "licenses", f"{root}/share/licenses/mxcore/"),
    }
    if cuda_stage:
        files.update(files_under(cuda_stage / "lib", f"{root}/lib/"))
        files.update(files_under(cuda_stage / "licenses", f"{root}/share/licenses/mxcore-cuda/"))
    archive = output / f"{root}.tar.gz"
    write_tar(archive, files)
    return archive


def _link_as_mxnet(libraries: Path, folder: Path) -> None:
    """The loader looks for a library's dependencies beside the link that it opened, so they have links there too."""
    folder.mkdir()
    for library in libraries.iterdir():
        (folder / library.name).symlink_to(f"../{library.name}")
    for name in ("libmxnet.so", "libmxnet_predict.so"):
        (folder / name).symlink_to("../libcore.so.1")


def make_source_distribution(output: Path) -> Path:
    root = f"mxcore-{version()}"
    paths = [
        *source_files(),
        *source_files([str(CHECKOUT / name) for name in (*ROOT_FILES, "docs", "pom.xml", ".mvn")]),
    ]
    archive = output / f"{root}.tar.gz"
    with tempfile.TemporaryDirectory() as folder:
        metadata = Path(folder) / "PKG-INFO"
        metadata.write_text(python_metadata(), encoding="utf-8")
        files = {f"{root}/{path.relative_to(CHECKOUT)}": path for path in paths}
        write_tar(archive, {**files, f"{root}/PKG-INFO": metadata})
    return archive


def announce(path: Path) -> None:
    say(f"wrote {path} ({path.stat().st_size / 1e6:.0f} MB)")


def main() -> int:
    output = Path(sys.argv[1])
    build = Build(provide_toolchain())
    with bundled(build) as stage:
        cuda_stage = stage / "cuda" if "--cuda" in sys.argv[2:] else None
        if cuda_stage:
            write_cuda_bundle(build, cuda_stage)
            announce(make_cuda_wheel(cuda_stage, output))
        announce(make_wheel(build, stage, output))
        announce(make_c_archive(stage, output, cuda_stage))
    write_repository(build, output / "maven", with_cuda=cuda_stage is not None)
    say(f"wrote the Maven repository {output / 'maven'}")
    return 0


if __name__ == "__main__":
    sys.exit(exit_status(main))
