"""The bundle of libcore and the libraries that it needs, which the wheel, the C archive and the jar all hold."""

from __future__ import annotations

import hashlib
import shutil
import time
from collections.abc import Sequence
from pathlib import Path

from tools.build import Build
from tools.cache import CHECKOUT, made_once, short_hash
from tools.console import output_of, say
from tools.cuda import PLUGIN, CudaBuild
from tools.notices import HEADER_ONLY, write_notices
from tools.toolchain import provide_cuda_toolkit

BUNDLER = CHECKOUT / "bindings" / "bundle.py"

# An older bundle is removed once nobody can still be reading it.
KEPT_SECONDS = 600


def libcore_path(build: Build) -> Path:
    return build.folder / "capi" / "libcore.so.1"


def plugin_paths(build: Build) -> list[Path]:
    """What libcore loads from its own folder on demand. MPI itself is the user's, and is never bundled."""
    return sorted(libcore_path(build).parent.glob("libmxcore_mpi*.so"))


def provide_bundle(build: Build) -> Path:
    """A folder with the bundle of the built libcore in lib/ and its notices in licenses/. Only read it."""
    libcore = libcore_path(build)
    inputs = (libcore, *plugin_paths(build), BUNDLER, CHECKOUT / "LICENSE", CHECKOUT / "tools" / "notices.py")
    folder = build.home / "bundles" / short_hash(*(hashlib.sha256(path.read_bytes()).hexdigest() for path in inputs))
    made_once(folder, lambda stage: write_bundle(build, stage)).touch()
    for other in folder.parent.iterdir():
        if other.is_dir() and time.time() - other.stat().st_mtime > KEPT_SECONDS:
            shutil.rmtree(other, ignore_errors=True)
    return folder


def write_bundle(build: Build, stage: Path, companions: Sequence[Path] = ()) -> None:
    """`companions` are programs and libraries of the build, which join libcore in lib/ and share what it needs."""
    say("bundling libcore with the libraries that it needs")
    prefix = build.toolchain.prefix
    taken = run_bundler(build, "library", libcore_path(build), prefix / "lib", stage / "lib", *companions)
    for plugin in plugin_paths(build):
        run_bundler(build, "wrapper", plugin, stage / "lib" / plugin.name, ".")
    write_notices({prefix: list(map(Path, taken.splitlines()))}, stage / "licenses" / "bundled", HEADER_ONLY)
    shutil.copyfile(CHECKOUT / "LICENSE", stage / "licenses" / "LICENSE")


def write_cuda_bundle(build: Build, stage: Path) -> None:
    """Builds the CUDA plug-in into lib/, with its notices in licenses/. NVIDIA's shared libraries are the user's."""
    (stage / "lib").mkdir(parents=True)
    run_bundler(build, "wrapper", CudaBuild(build.toolchain).provide_plugin(), stage / "lib" / PLUGIN, ".")
    toolkit, prefix = provide_cuda_toolkit(), build.toolchain.prefix
    linked_in = {
        toolkit: list(toolkit.glob("targets/*/lib/libcudart_static.a")),
        # The package of the static libstdc++ leaves its notice to that of the compiler.
        prefix: [build.toolchain.gnu_program("gcc")],
    }
    write_notices(linked_in, stage / "licenses" / "bundled")
    shutil.copyfile(CHECKOUT / "LICENSE", stage / "licenses" / "LICENSE")


def run_bundler(build: Build, *arguments: str | Path) -> str:
    command = [build.toolchain.program("python"), BUNDLER, *arguments]
    return output_of(command, "bundling", environment=build.toolchain.environment())
