"""Builds by Clang that check or count as they run: under sanitizers, and for coverage. Each has a folder of its own."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tools.build import Build
from tools.cache import cache_folder, made_once, short_hash
from tools.precompiled import LANGUAGE_FLAGS, STANDARD_HEADERS, TEST_HEADERS, precompile
from tools.toolchain import Toolchain, provide_llvm_tools


@dataclass(frozen=True)
class Instrumentation:
    name: str
    flags: tuple[str, ...]
    runtime: str = ""  # the library that a program which we did not build, such as Python, has to load first
    variables: dict[str, str] = field(default_factory=dict)
    # Unless suites are named, the C++ ones run, with these changes.
    left_out: str = ""
    added: str = ""


# It also has libFuzzer's counters, so that one build serves the tests and the fuzzers.
ADDRESS = Instrumentation(
    "address",
    (
        "-fsanitize=address,undefined,fuzzer-no-link",
        "-fno-sanitize-recover=all",
        "-D_GLIBCXX_ASSERTIONS",
        "-DMXCORE_SANITIZED",
    ),
    "asan",
    {"ASAN_OPTIONS": "allocator_may_return_null=1:handle_abort=1", "UBSAN_OPTIONS": "print_stacktrace=1"},
)
THREAD = Instrumentation(
    "thread",
    ("-fsanitize=thread", "-DMXCORE_SANITIZED"),
    "tsan",
    {"TSAN_OPTIONS": "allocator_may_return_null=1:halt_on_error=1:die_after_fork=0"},
    left_out="primitives operators formats gpu_tables fuzz",  # Kernels' threads are tested by `backends`.
)
# A byte for each region says whether it ran. Counters that all threads write would make kernels many times slower.
COVERAGE = Instrumentation(
    "coverage",
    ("-fprofile-instr-generate", "-fcoverage-mapping", "-mllvm", "-enable-single-byte-coverage=true"),
    added="python command gpu distributed saving",
)
SANITIZERS = {kind.name: kind for kind in (ADDRESS, THREAD)}

# Code that libFuzzer does not watch. Vector kernels would only be slowed, and no fuzzer runs the rest.
UNGUIDED = "fun:*N_AVX* fun:*N_SSE2* src:*/tests/core/* src:*/tests/capi/* src:*/tests/gpu_* src:*/backends/cuda/*"

# By the level of optimisation. Only the tests are unoptimised.
PRECOMPILED = {"-O1": STANDARD_HEADERS, "-O0": TEST_HEADERS}

# Meson's own trials, which have other settings, are the commands without -MQ.
PRECOMPILED_SCRIPT = """export CCACHE_SLOPPINESS=pch_defines,time_macros CCACHE_PCH_EXTSUM=1
for word; do
  case $word in -O[01]) level=$word ;; -MQ) set -- "$@" -fPIC -include-pch {folder}/headers$level.pch ;; esac
done
"""


class InstrumentedBuild(Build):
    def __init__(self, toolchain: Toolchain, kind: Instrumentation) -> None:
        super().__init__(toolchain)
        self.kind = kind
        self.llvm_tools = provide_llvm_tools() / "bin"
        self._flags = [*toolchain.clang_flags(), "-pthread", "-gline-tables-only", "-fdebug-compilation-dir=."]
        self._flags += kind.flags
        settings = [str(self.llvm_tools), *self._flags, *LANGUAGE_FLAGS, *PRECOMPILED.values(), UNGUIDED]
        self._key = f"{kind.name}-{short_hash(*settings)}"
        self.folder = self.home / self._key
        # Outside the build folder, so that all checkouts give ccache the same commands.
        self._shared = made_once(cache_folder() / "precompiled" / self._key, self._write_shared_files)

    def environment(self) -> dict[str, str]:
        symbolizer = str(self.llvm_tools / "llvm-symbolizer")
        variables = {**self.kind.variables, "ASAN_SYMBOLIZER_PATH": symbolizer, "TSAN_SYMBOLIZER_PATH": symbolizer}
        return {**variables, **super().environment()}

    def default_suites(self, programs: Sequence[str]) -> list[str]:
        return [name for name in programs if name not in self.kind.left_out.split()] + self.kind.added.split()

    def variables_for_python(self) -> dict[str, str]:
        if not self.kind.runtime:
            return {}
        # Python frees little at its end, and the runtime has to find the C++ library to catch what is thrown.
        libraries = [self._runtime(), self.toolchain.prefix / "lib" / "libstdc++.so.6"]
        return {"LD_PRELOAD": " ".join(map(str, libraries)), "LSAN_OPTIONS": "detect_leaks=0"}

    def _runtime(self) -> Path:
        return next(self.toolchain.prefix.glob(f"lib/clang/*/lib/*/libclang_rt.{self.kind.runtime}-x86_64.so"))

    def _compiler_names(self) -> tuple[str, str]:
        return f"{self._key}-clang", f"{self._key}-clang++"

    def _compilers(self) -> dict[str, list[str]]:
        flags = [*self._flags, "-Qunused-arguments", f"--ld-path={self.llvm_tools / 'ld.lld'}"]
        if self.kind.runtime:
            flags += ["-shared-libsan", f"-Wl,-rpath,{self._runtime().parent}"]
        if self.kind is COVERAGE:
            flags.append("-Wl,-fini=__llvm_profile_write_file")  # in libcore, atexit does nothing
        if self.kind is ADDRESS:
            flags.append(f"-fsanitize-coverage-ignorelist={self._shared / 'unguided.txt'}")
        return {
            name: [str(self.toolchain.clang(driver)), *flags]
            for name, driver in zip(self._compiler_names(), ("clang", "clang++"))
        }

    def _before_compiler(self, name: str) -> str:
        return PRECOMPILED_SCRIPT.format(folder=shlex.quote(str(self._shared))) if name.endswith("++") else ""

    def _write_shared_files(self, folder: Path) -> None:
        folder.mkdir()
        (folder / "unguided.txt").write_text(UNGUIDED.replace(" ", "\n"))
        for level, headers in PRECOMPILED.items():
            result = folder / f"headers{level}.pch"
            precompile(self.toolchain, headers, [*self._flags, "-ffp-contract=off", level, "-fPIC"], result)
            Path(f"{result}.sum").write_text(self._key + level)  # ccache reads this in place of the header

    def _meson_environment(self) -> dict[str, str]:
        # The generator of the Python package loads libcore into a Python that has no sanitizer.
        return {**super()._meson_environment(), "ASAN_OPTIONS": "verify_asan_link_order=0:detect_leaks=0"}

    def _setup_options(self) -> list[str]:
        # GCC's build and clang-tidy hold the warnings.
        options = {"optimization": 1, "warning_level": 0, "fuzzers": self.kind is ADDRESS}
        return [f"-D{name}={str(value).lower()}" for name, value in options.items()]
