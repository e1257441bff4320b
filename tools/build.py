"""The checkout's build folder: configuring it with Meson and building in it with Ninja."""

from __future__ import annotations

import json
import os
import shlex
import shutil
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from tools.cache import CHECKOUT, cache_folder, locked, short_hash
from tools.console import DevError, output_of, processor_count, run, say
from tools.toolchain import Toolchain

# Meson names sources by their path from the build folder, and ccache hashes those names. Reaching the checkout through
# a link that is in the same place for every checkout lets all clones share their compiled objects.
COMPILER_SCRIPT = """#!/usr/bin/env bash
checkout={checkout}
{before}CCACHE_DIR={ccache_folder} exec {ccache} {compiler} "${{@/"$checkout"/../source}}"
"""


@dataclass(frozen=True)
class Target:
    name: str
    kind: str
    defined_in: Path
    files: list[Path]
    sources: list[Path]


class Build:
    """Several ./dev may share one build folder: each holds its lock only while Meson or Ninja runs."""

    def __init__(self, toolchain: Toolchain) -> None:
        self.toolchain = toolchain
        self.home = cache_folder() / "checkouts" / short_hash(str(CHECKOUT), str(toolchain.prefix))
        self.folder = self.home / "build"

    def environment(self) -> dict[str, str]:
        """The variables under which built programs, tests and the built Python package run."""
        variables = self.toolchain.environment()
        return {
            **variables,
            "PATH": os.pathsep.join([str(CHECKOUT / "tools" / "bin"), variables["PATH"]]),
            "MXCORE_BUILD": str(self.folder),
            "PYTHONPATH": str(self.folder / "python"),
            "ORT_DISABLE_TELEMETRY": "1",  # or ONNX Runtime, in tests and benchmarks, would report to its makers
        }

    def default_suites(self, _programs: Sequence[str]) -> list[str]:
        """Given the C++ suites, those of any language that run when none is named; or nothing, for all."""
        return []

    def variables_for_python(self) -> dict[str, str]:
        """What Python needs beyond `environment` to load the built package."""
        return {}

    def targets(self) -> dict[str, Target]:
        with self._locked():
            self._configure()
            return self._read_targets()

    def make(self, names: Sequence[str] = ()) -> None:
        """Builds Meson's targets of these names, or the objects of these source files; with no name, everything."""
        with self._locked():
            self._configure()
            targets = self._read_targets()
            goals = [goal for name in names for goal in self._goals(name, targets)]
            command = [*self._ninja(), "-k", "0", "-j", str(processor_count()), *goals]
            run(command, "the build", environment=self._meson_environment(), folder=self.folder)

    def _locked(self) -> AbstractContextManager[None]:
        return locked(self.home / f"{self.folder.name}.lock")

    def _compiler_names(self) -> tuple[str, str]:
        """Those of `_compilers` that Meson gets for C and for C++."""
        return "gcc", "g++"

    def _compilers(self) -> dict[str, list[str]]:
        """The commands that get a script of that name in `home`, which puts ccache before them."""
        return {name: [str(self.toolchain.gnu_program(name))] for name in ("gcc", "g++")}

    def _before_compiler(self, _name: str) -> str:
        """Lines for the start of that compiler's script."""
        return ""

    def _setup_options(self) -> list[str]:
        return ["--werror"]

    def _ninja(self) -> list[str]:
        return [str(self.toolchain.program("ninja"))]

    def _meson_environment(self) -> dict[str, str]:
        c_compiler, cpp_compiler = self._compiler_names()
        return {
            **self.toolchain.environment(),
            "CC": str(self.home / c_compiler),
            "CXX": str(self.home / cpp_compiler),
            "PKG_CONFIG_LIBDIR": os.pathsep.join(
                str(self.toolchain.prefix / folder / "pkgconfig") for folder in ("lib", "share")
            ),
        }

    def _configure(self) -> None:
        environment = self._meson_environment()
        if (self.folder / "build.ninja").exists():
            output_of([*self._ninja(), "build.ninja"], "configuring", environment=environment, folder=self.folder)
        else:
            say(f"configuring the build in {self.folder}")
            shutil.rmtree(self.folder, ignore_errors=True)
            self._write_compiler_scripts()
            self._remove_abandoned_builds()
            command = [self.toolchain.program("meson"), "setup", self.folder, CHECKOUT]
            output_of([*map(str, command), *self._setup_options()], "configuring", environment=environment)

    def _write_compiler_scripts(self) -> None:
        link = self.home / "source"
        if not link.is_symlink():
            link.symlink_to(CHECKOUT)
        for name, command in self._compilers().items():
            if (self.home / name).exists():  # the checkout's other build may be running it
                continue
            script = self.home / f"{name}.partial"
            script.write_text(
                COMPILER_SCRIPT.format(
                    checkout=shlex.quote(os.path.relpath(CHECKOUT, self.folder)),
                    before=self._before_compiler(name),
                    ccache_folder=shlex.quote(str(cache_folder() / "ccache")),
                    ccache=shlex.quote(str(self.toolchain.program("ccache"))),
                    compiler=shlex.join(command),
                )
            )
            script.chmod(0o755)
            script.replace(self.home / name)

    def _remove_abandoned_builds(self) -> None:
        """Removes the build folders of checkouts that are gone, such as the temporary ones of pip."""
        for link in self.home.parent.glob("*/source"):
            if link.is_symlink() and not link.exists():
                shutil.rmtree(link.parent, ignore_errors=True)

    def _read_targets(self) -> dict[str, Target]:
        entries = json.loads((self.folder / "meson-info" / "intro-targets.json").read_text(encoding="utf-8"))
        return {
            entry["name"]: Target(
                entry["name"],
                entry["type"],
                Path(entry["defined_in"]),
                [Path(file) for file in entry["filename"]],
                [Path(os.path.normpath(file)) for part in entry["target_sources"] for file in part.get("sources", ())],
            )
            for entry in entries
        }

    def _goals(self, name: str, targets: dict[str, Target]) -> list[str]:
        target = targets.get(name)
        if target is None:
            if Path(name).is_file():
                return [os.path.relpath(Path(name).resolve(), self.folder) + "^"]
            raise DevError(f'"{name}" is neither a source file nor one of the targets: {", ".join(targets)}')
        if target.kind in ("alias", "run"):
            return [name]
        return [os.path.relpath(file, self.folder) for file in target.files]
