"""The native half of the Java package. Maven runs `python -m tools.jni generate|bundle|cuda JAVA_HOME FOLDER`."""

from __future__ import annotations

import argparse
import hashlib
import re
import shutil
import sys
import tempfile
from pathlib import Path

from bindings.java.builders import builder_sources
from tools.build import Build
from tools.bundles import libcore_path, provide_bundle, run_bundler, write_cuda_bundle
from tools.cache import CHECKOUT, made_once, short_hash
from tools.console import exit_status, output_of
from tools.jvm import jni_flags
from tools.metadata import version
from tools.sources import walk
from tools.toolchain import provide_toolchain

LIBRARY = "libmxcore_jni.so"
# A JVM loads the system's as it starts, which may be too old for the unbundled libcore. Tests put ours before it.
CPP_RUNTIME = "libstdc++.so.6"
BINDING = CHECKOUT / "bindings" / "java"
HEADERS = CHECKOUT / "capi" / "include"
RESOURCES = "META-INF/mxcore/linux-x86_64"  # where org.mxcore.NativeBundle looks

BUILD_CLASS = """package org.mxcore;

/** What the JNI library of this build was made from. */
final class NativeBuild {{
    static final String VERSION = "{version}";
    static final int ABI_MAJOR = {MAJOR};
    static final int ABI_MINOR = {MINOR};
    static final long STAMP = 0x{stamp}L;

    private NativeBuild() {{}}
}}
"""


def generate(build: Build, java_home: Path, target: Path) -> None:
    """Writes the generated sources and the unbundled JNI library to Maven's build folder."""
    libcore = _libcore(build)
    wrapper = _provide_wrapper(build, java_home, libcore)
    sources = {f"{name}.java": text.encode() for name, text in builder_sources(libcore).items()}
    sources.update({path.name: path.read_bytes() for path in wrapper.glob("*.java")})
    _update(target / "generated-sources" / "mxcore" / "org" / "mxcore", sources)
    _update(target / "native", {LIBRARY: (wrapper / LIBRARY).read_bytes()})
    _update(target / "runtime", {CPP_RUNTIME: (build.toolchain.prefix / "lib" / CPP_RUNTIME).read_bytes()})


def bundle(build: Build, java_home: Path, classes: Path) -> None:
    """Writes the contents of the platform jar."""
    wrapper = _provide_wrapper(build, java_home, _libcore(build))
    stage = provide_bundle(build)
    with tempfile.TemporaryDirectory() as folder:
        run_bundler(build, "wrapper", wrapper / LIBRARY, Path(folder) / LIBRARY, ".")
        _write_resources(stage, [Path(folder) / LIBRARY], classes, RESOURCES)


def bundle_cuda(build: Build, _java_home: Path, classes: Path) -> None:
    """Writes the contents of the CUDA plug-in's jar."""
    with tempfile.TemporaryDirectory() as folder:
        write_cuda_bundle(build, Path(folder))
        _write_resources(Path(folder), [], classes, f"{RESOURCES}-cuda")


def _write_resources(stage: Path, others: list[Path], classes: Path, resources: str) -> None:
    files = {path.name: path.read_bytes() for path in [*sorted((stage / "lib").iterdir()), *others]}
    joint_hash = short_hash(*(name + hashlib.sha256(content).hexdigest() for name, content in files.items()))
    index = [joint_hash, *(f"{len(content)} {name}" for name, content in files.items())]
    _update(classes / resources, {**files, "index": "".join(line + "\n" for line in index).encode()})
    shutil.rmtree(classes / "META-INF" / "licenses", ignore_errors=True)
    shutil.copytree(stage / "licenses", classes / "META-INF" / "licenses")


def _libcore(build: Build) -> Path:
    build.make(["core"])
    return libcore_path(build)


def _provide_wrapper(build: Build, java_home: Path, libcore: Path) -> Path:
    """A folder with the JNI library and the classes that declare its methods."""
    inputs = [CHECKOUT / "bindings" / "core.i", *BINDING.glob("*.[chi]"), *walk(HEADERS), Path(__file__)]
    stamp = short_hash(version(), *(path.read_text(encoding="utf-8") for path in sorted(inputs)))
    return made_once(build.home / "jni" / stamp, lambda folder: _wrap(build, java_home, libcore, stamp, folder))


def _wrap(build: Build, java_home: Path, libcore: Path, stamp: str, folder: Path) -> None:
    folder.mkdir(parents=True)
    includes = [f"-I{each}" for each in (CHECKOUT, CHECKOUT / "bindings", HEADERS)]
    environment = build.toolchain.environment()
    wrapper = folder / "native_wrap.c"
    swig = [str(build.toolchain.program("swig")), "-java", "-noproxy", "-Werror", "-package", "org.mxcore", *includes]
    swig += ["-outdir", str(folder), "-o", str(wrapper), str(BINDING / "native.i")]
    output_of(swig, "generating the JNI layer", environment=environment)
    _keep_functions_only(folder)

    command = [environment["CC"], "-O2", "-Wall", "-Werror", "-shared", "-fPIC", "-fvisibility=hidden"]
    command += jni_flags(java_home)
    command += [f"-DMXCORE_INTERFACE_STAMP=0x{stamp}", str(wrapper), *map(str, sorted(BINDING.glob("*.c")))]
    command += [f"-L{libcore.parent}", "-lcore", f"-Wl,-rpath,$ORIGIN:{libcore.parent}"]
    # libcore's threads and the callbacks that it holds outlive any class loader. Binding lazily lets an older libcore
    # load, so that the loader can say that it is too old.
    command += ["-Wl,-z,nodelete", "-Wl,-z,lazy", "-o", str(folder / LIBRARY)]
    output_of(command, "compiling the JNI library", environment=environment)

    abi = dict(re.findall(r"#define CORE_ABI_(\w+) (\d+)", (HEADERS / "mxcore" / "common.h").read_text()))
    (folder / "NativeBuild.java").write_text(BUILD_CLASS.format(version=version(), stamp=stamp, **abi))


def _keep_functions_only(folder: Path) -> None:
    """SWIG makes public types of the headers' constants, and fetches their values before the library is loaded."""
    for path in folder.glob("*.java"):
        if path.stem not in ("Native", "NativeJNI"):
            path.unlink()
    module = folder / "Native.java"
    text = module.read_text().replace(" implements NativeConstants", "")
    # A Call also loads the library, so a method opens one even if it borrows nothing.
    module.write_text(text.replace("final class Native", '@SuppressWarnings("try")\nfinal class Native'))


def _update(folder: Path, files: dict[str, bytes]) -> None:
    """Makes these the folder's files. One that is right is left alone, so that Maven does not compile again."""
    folder.mkdir(parents=True, exist_ok=True)
    for path in folder.iterdir():
        if files.get(path.name) != path.read_bytes():
            path.unlink()  # not overwritten, since a JVM may have it mapped
    for name, content in files.items():
        if not (folder / name).exists():
            (folder / name).write_bytes(content)


def main() -> int:
    steps = {"generate": generate, "bundle": bundle, "cuda": bundle_cuda}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=steps)
    parser.add_argument("java_home", type=Path)
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    steps[options.step](Build(provide_toolchain()), options.java_home, options.folder)
    return 0


if __name__ == "__main__":
    sys.exit(exit_status(main))
