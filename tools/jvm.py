"""Running Maven, with the machine's JDK and Maven if they will do, and otherwise with conda-forge's."""

from __future__ import annotations

import functools
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tools.build import Build
from tools.cache import CHECKOUT, cache_folder, locked, made_once, short_hash
from tools.console import DevError, say, status_of
from tools.toolchain import CHANNEL, install_packages

# The folders of the Maven modules that are build targets and test suites.
MODULES = ("java", "scala")

OLDEST_JAVA = 17
OLDEST_MAVEN = (3, 8)
PACKAGES = ["maven 3.9.*", "openjdk 17.*"]


@dataclass(frozen=True)
class Jvm:
    home: Path
    maven: Path

    def program(self, name: str) -> Path:
        return self.home / "bin" / name


@functools.lru_cache(maxsize=None)
def provide_jvm() -> Jvm:
    home, maven = _installed_jdk(), _installed_maven()
    if home and maven:
        return Jvm(home, maven)
    # An environment of its own, so that only those who build the jars wait for it.
    prefix = made_once(cache_folder() / "toolchains" / f"jvm-{short_hash(CHANNEL, *PACKAGES)}", _install)
    return Jvm(home or prefix / "lib" / "jvm", prefix / "bin" / "mvn")


def _install(prefix: Path) -> None:
    say(f"installing a JDK and Maven from {CHANNEL} into {prefix} (once)")
    install_packages(PACKAGES, prefix)


def _installed_jdk() -> Path | None:
    homes = [Path(os.environ["JAVA_HOME"])] if os.environ.get("JAVA_HOME") else []
    compiler = shutil.which("javac")
    homes += [Path(compiler).resolve().parent.parent] if compiler else []
    for home in homes:
        if all((home / name).is_file() for name in ("release", "bin/javac", "include/jni.h")):
            found = re.search(r'^JAVA_VERSION="(\d+)', (home / "release").read_text(), re.MULTILINE)
            if found and int(found[1]) >= OLDEST_JAVA:
                return home
    return None


def _installed_maven() -> Path | None:
    program = shutil.which("mvn")
    if not program:
        return None
    result = subprocess.run([program, "--batch-mode", "--version"], check=False, capture_output=True, text=True)
    found = re.search(r"Apache Maven (\d+)\.(\d+)", result.stdout)
    return Path(program) if found and (int(found[1]), int(found[2])) >= OLDEST_MAVEN else None


def jni_flags(java_home: Path) -> list[str]:
    """What a compiler needs to read bindings/java."""
    system = [f"-isystem{java_home / each}" for each in ("include", "include/linux")]
    return ["-std=c11", f"-I{CHECKOUT}", f"-I{CHECKOUT / 'capi' / 'include'}", *system]


def local_repository() -> Path:
    return cache_folder() / "maven"


def maven_status(build: Build, arguments: Sequence[str], folder: Path = CHECKOUT) -> int:
    """Runs Maven on the project in `folder`. Runs take turns, since they share build folders and a repository."""
    jvm = provide_jvm()
    command = [str(jvm.maven), "--batch-mode", "--quiet", f"-Dmaven.repo.local={local_repository()}", *arguments]
    with locked(build.home / "maven.lock"):
        return status_of(command, environment={**build.environment(), "JAVA_HOME": str(jvm.home)}, folder=folder)


def run_maven(build: Build, arguments: Sequence[str], folder: Path = CHECKOUT) -> None:
    status = maven_status(build, arguments, folder)
    if status != 0:
        raise DevError(f"mvn {' '.join(arguments)} failed with status {status}")


def only(modules: Sequence[str]) -> list[str]:
    """The options that limit Maven to some modules and those that they need."""
    return ["--projects", ",".join(modules), "--also-make"]


def modules_of(files: Sequence[Path]) -> list[str]:
    """The modules that have any of these files. The root answers for the Java and Scala sources that are in none."""
    modules = [name for name in MODULES if any(CHECKOUT / name in file.parents for file in files)]
    sources = [file for file in files if file.suffix in (".java", ".scala")]
    strays = [file for file in sources if not any(CHECKOUT / name in file.parents for name in MODULES)]
    return [".", *modules] if strays else modules


def write_repository(build: Build, output: Path, *, with_cuda: bool = False) -> None:
    """Replaces `output` by a Maven repository with the jars."""
    partial = output.with_name(output.name + ".partial").resolve()
    shutil.rmtree(partial, ignore_errors=True)
    destination = f"-DaltDeploymentRepository=dist::{partial.as_uri()}"
    run_maven(
        build, ["deploy", "-Dmaven.test.skip", "-Dmaven.install.skip", destination, *(["-Pcuda"] if with_cuda else [])]
    )
    shutil.rmtree(output, ignore_errors=True)
    partial.rename(output)
