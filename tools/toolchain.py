"""The compilers, libraries and tools of the package lists, installed from conda-forge on first use."""

from __future__ import annotations

import os
import platform
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from tools import rattler_route
from tools.cache import cache_folder, made_once, short_hash
from tools.console import DevError, run, say
from tools.notices import keep_notices

CHANNEL = "conda-forge"
TRIPLE = "x86_64-conda-linux-gnu"

# Settings of the caller's that would mix another compiler's or another Python's files into the build.
FOREIGN_VARIABLES = (
    "CC CXX CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH LIBRARY_PATH LD_LIBRARY_PATH "
    "CONDA_PREFIX PREFIX PKG_CONFIG_PATH PYTHONHOME PYTHONPATH VIRTUAL_ENV"
)


@dataclass(frozen=True)
class Toolchain:
    prefix: Path

    def program(self, name: str) -> Path:
        return self.prefix / "bin" / name

    def gnu_program(self, name: str) -> Path:
        """A program of GCC or binutils, such as "g++" or "nm"."""
        return self.program(f"{TRIPLE}-{name}")

    def clang(self, driver: str) -> Path:
        """The program "clang" or "clang++", whose name ends in its version."""
        return next((self.prefix / "bin").glob(f"{driver}-[0-9]*"))

    def clang_flags(self) -> list[str]:
        """What makes Clang use GCC's standard library and sysroot."""
        return [f"--target={TRIPLE}", f"--sysroot={self.prefix / TRIPLE / 'sysroot'}", f"--gcc-toolchain={self.prefix}"]

    def environment(self) -> dict[str, str]:
        """The caller's variables, changed to use these tools. Activating would add -march and other unwanted flags."""
        variables = {name: value for name, value in os.environ.items() if name not in FOREIGN_VARIABLES.split()}
        libraries = self.prefix / "lib"
        variables.update(
            PATH=os.pathsep.join([str(self.prefix / "bin"), os.environ.get("PATH", os.defpath)]),
            CC=str(self.gnu_program("gcc")),
            CXX=str(self.gnu_program("g++")),
            AR=str(self.gnu_program("ar")),
            NM=str(self.gnu_program("nm")),
            READELF=str(self.gnu_program("readelf")),
            STRIP=str(self.gnu_program("strip")),
            CPPFLAGS=f"-isystem {self.prefix / 'include'}",
            LDFLAGS=f"-L{libraries} -Wl,-rpath-link,{libraries} -Wl,-rpath,{libraries}",
            PYTHONNOUSERSITE="1",
            PYTHONPYCACHEPREFIX=str(cache_folder() / "bytecode"),
        )
        return variables


def package_list(name: str = "toolchain.txt") -> list[str]:
    lines = (line.strip() for line in Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines())
    return sorted(line for line in lines if line and not line.startswith("#"))


def provide_toolchain() -> Toolchain:
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        raise DevError(
            f"the toolchain is for Linux on x86_64, and this is {sys.platform} on {platform.machine()}; "
            "docs/building.md says how to build with Meson and your own dependencies"
        )
    cache = cache_folder()
    if any(character.isspace() for character in str(cache)):
        raise DevError(f"conda-forge's compilers do not work under {cache}; set MXCORE_CACHE to a path without spaces")
    packages = package_list()
    prefix = cache / "toolchains" / short_hash(CHANNEL, *packages)
    return Toolchain(made_once(prefix, lambda folder: _install("compilers and libraries (3 GB)", packages, folder)))


def provide_cuda_toolkit() -> Path:
    """The prefix of cuda_toolchain.txt. It is apart, so that only those who build the CUDA plug-in wait for it."""
    return _provide_extra("cuda", "nvcc and NVIDIA's libraries (2 GB)")


def provide_llvm_tools() -> Path:
    """The prefix of llvm_toolchain.txt, for the instrumented builds."""
    return _provide_extra("llvm", "LLVM's linker and tools")


def _provide_extra(name: str, what: str) -> Path:
    packages = package_list(f"{name}_toolchain.txt")
    prefix = cache_folder() / "toolchains" / f"{name}-{short_hash(CHANNEL, *packages)}"
    return made_once(prefix, lambda folder: _install(what, packages, folder))


def _install(what: str, packages: list[str], prefix: Path) -> None:
    say(f"installing {what} from {CHANNEL} into {prefix}, once")
    install_packages(packages, prefix)
    keep_notices(prefix)


def install_packages(packages: list[str], prefix: Path) -> None:
    micromamba = shutil.which("micromamba")
    if micromamba:
        options = ["--yes", "--quiet", "--prefix", str(prefix), "--override-channels", "--channel", CHANNEL]
        run([micromamba, "create", *options, *packages], "installing the toolchain with micromamba")
    else:
        rattler_route.install(CHANNEL, packages, prefix)
