"""The bundle of libcore and the libraries that it needs, which the wheel, the C archive and the jar all hold."""

from __future__ import annotations

import hashlib
import shutil
import time
from pathlib import Path

from tools.build import Build
from tools.cache import CHECKOUT, made_once, short_hash
from tools.console import output_of, say
from tools.notices import write_notices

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
    made_once(folder, lambda stage: _make(build, libcore, stage)).touch()
    for other in folder.parent.iterdir():
        if other.is_dir() and time.time() - other.stat().st_mtime > KEPT_SECONDS:
            shutil.rmtree(other, ignore_errors=True)
    return folder


def _make(build: Build, libcore: Path, stage: Path) -> None:
    say("bundling libcore with the libraries that it needs")
    prefix = build.toolchain.prefix
    taken = run_bundler(build, "library", libcore, prefix / "lib", stage / "lib")
    for plugin in plugin_paths(build):
        run_bundler(build, "wrapper", plugin, stage / "lib" / plugin.name, ".")
    write_notices(prefix, [Path(line) for line in taken.splitlines()], stage / "licenses" / "bundled")
    shutil.copyfile(CHECKOUT / "LICENSE", stage / "licenses" / "LICENSE")


def run_bundler(build: Build, *arguments: str | Path) -> str:
    command = [build.toolchain.program("python"), BUNDLER, *arguments]
    return output_of(command, "bundling", environment=build.toolchain.environment())
