"""Running clang-tidy over translation units, passing over those that are unchanged since they were found clean."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shlex
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from tools.build import Build
from tools.cache import CHECKOUT, cache_folder, made_once, short_hash
from tools.console import processor_count, say
from tools.cuda import PLUGIN_SOURCES, PLUGIN_TESTS, CudaBuild
from tools.includes import files_read
from tools.jvm import jni_flags, provide_jvm
from tools.precompiled import LANGUAGE_FLAGS, STANDARD_HEADERS, TEST_HEADERS, precompile
from tools.toolchain import Toolchain

FINDING_START = re.compile(r"^(?=\S+:\d+:\d+: (?:error|warning): )", re.MULTILINE)


@dataclass(frozen=True)
class Unit:
    source: Path
    flags: list[str]  # with paths relative to the checkout, so that clones share results
    files: set[Path]  # the project's files that it reads

    def digest(self) -> str:
        """Covers all that decides the result. The flags name the toolchain, which fixes the vendors' headers."""
        digest = hashlib.sha256("\0".join([_relative(self.source), *self.flags]).encode())
        settings = [folder / ".clang-tidy" for folder in self.source.parents]
        for file in sorted(self.files) + [file for file in settings if file.is_file()]:
            digest.update(_relative(file).encode() + hashlib.sha256(file.read_bytes()).digest())
        return digest.hexdigest()


def tidy(build: Build, files: Sequence[Path]) -> bool:
    """Prints the findings in these sources and headers, and returns whether there were none."""
    known = {**_read_units(build), **_jni_units(build, files)}
    units, unbuilt = _units_covering(files, known)
    if any(folder in file.parents for file in unbuilt for folder in (PLUGIN_SOURCES.parent, PLUGIN_TESTS)):
        cuda = CudaBuild(build.toolchain)
        units, unbuilt = _units_covering(files, {**_read_units(cuda), **known})
        unbuilt = sorted(set(unbuilt) - _read_by_nvcc(cuda))
    for file in unbuilt:
        print(f"{_relative(file)}: error: no meson.build compiles this file, nor any file that includes it")

    clean = cache_folder() / "tidy"
    clean.mkdir(exist_ok=True)
    waiting = [unit for unit in units if not (clean / unit.digest()).exists()]
    say(f"clang-tidy: {len(waiting)} of {len(units)} translation units to check")

    def check(unit: Unit, precompiled: list[str]) -> str:
        digest = unit.digest()
        findings = _findings(build.toolchain, unit, precompiled)
        if not findings and unit.digest() == digest:
            (clean / digest).touch()
        return findings

    # A header's findings come from every unit that includes it, and are shown once.
    shown: set[str] = set()
    with ThreadPoolExecutor(processor_count()) as pool:
        for findings in pool.map(check, waiting, [_precompiled_flags(build.toolchain, unit) for unit in waiting]):
            for finding in FINDING_START.split(findings):
                if finding and finding not in shown:
                    shown.add(finding)
                    print(finding, end="", flush=True)
    return not shown and not unbuilt


def _relative(path: Path) -> str:
    return os.path.relpath(path, CHECKOUT)


def _read_units(build: Build) -> dict[Path, Unit]:
    build.targets()  # brings compile_commands.json up to date
    units = {}
    for entry in json.loads((build.folder / "compile_commands.json").read_text(encoding="utf-8")):
        source = Path(os.path.normpath(build.folder / entry["file"]))
        if _is_written_by_hand(source, build):
            units[source] = _unit(build, source, shlex.split(entry["command"]))
    return units


def _read_by_nvcc(cuda: CudaBuild) -> set[Path]:
    """clang-tidy checks the host's code. What nvcc alone reads is left to its warnings."""
    sources = [source for target in cuda.targets().values() if target.kind == "custom" for source in target.sources]
    return {file for source in sources for file in files_read(source, [CHECKOUT])}


def _jni_units(build: Build, files: Sequence[Path]) -> dict[Path, Unit]:
    """Meson does not build the JNI library, since that would make everyone need a JDK."""
    folder = CHECKOUT / "bindings" / "java"
    if not any(file.parent == folder for file in files):
        return {}
    flags = jni_flags(provide_jvm().home)
    return {source: _unit(build, source, flags) for source in folder.glob("*.c")}


def _is_written_by_hand(path: Path, build: Build) -> bool:
    places = (path, *path.parents)
    return CHECKOUT in places and cache_folder() not in places and build.folder not in places


def _unit(build: Build, source: Path, command: list[str]) -> Unit:
    """Turns GCC's command into flags for Clang, which is to read GCC's standard library."""
    prefix = build.toolchain.prefix
    flags = [*build.toolchain.clang_flags(), "-Wall", "-Wextra", "-Wno-missing-field-initializers"]
    folders = []
    words = iter(command)
    for word in words:
        if word == "-isystem":
            flags += [word, next(words)]
        elif word.startswith(("-D", "-U", "-std=", "-isystem")):
            flags.append(word)
        elif word.startswith("-I"):
            folder = Path(os.path.normpath(build.folder / word[len("-I") :]))
            if _is_written_by_hand(folder, build):
                folders.append(folder)
                flags.append(f"-I{_relative(folder)}")
            elif prefix in folder.parents:
                flags.append(f"-isystem{folder}")
    return Unit(source, flags, files_read(source, folders))


def _units_covering(files: Sequence[Path], units: dict[Path, Unit]) -> tuple[list[Unit], list[Path]]:
    """The units of the sources in `files`, with one more for each header that they miss; and files that none reads."""
    chosen = [units[file] for file in files if file in units]
    unbuilt = []
    for file in files:
        if not any(file in unit.files for unit in chosen):
            readers = [unit for unit in units.values() if file in unit.files]
            if readers:
                chosen.append(min(readers, key=lambda unit: len(unit.files)))
            else:
                unbuilt.append(file)
    return chosen, unbuilt


def _precompiled_flags(toolchain: Toolchain, unit: Unit) -> list[str]:
    if not set(LANGUAGE_FLAGS) <= set(unit.flags):
        return []
    headers = TEST_HEADERS if any(flag.startswith("-DGTEST_") for flag in unit.flags) else STANDARD_HEADERS
    flags = toolchain.clang_flags()

    def write(folder: Path) -> None:
        folder.mkdir()
        precompile(toolchain, headers, flags, folder / "headers.pch")

    key = short_hash(*flags, *LANGUAGE_FLAGS, headers)
    return ["-include-pch", str(made_once(cache_folder() / "precompiled" / f"tidy-{key}", write) / "headers.pch")]


def _findings(toolchain: Toolchain, unit: Unit, precompiled: Sequence[str]) -> str:
    command = [str(toolchain.program("clang-tidy")), "--quiet", _relative(unit.source), "--", *unit.flags, *precompiled]
    result = subprocess.run(
        command, cwd=CHECKOUT, env=toolchain.environment(), check=False, capture_output=True, encoding="utf-8"
    )
    if result.returncode == 0:
        return ""
    return result.stdout or f"clang-tidy failed on {_relative(unit.source)}:\n{result.stderr}"
