"""Measuring which lines of core/ and capi/ the tests run."""

from __future__ import annotations

import json
import os
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from tools.console import output_of, say
from tools.instrumented import COVERAGE, InstrumentedBuild
from tools.testing import run_tests
from tools.toolchain import Toolchain

MEASURED = ("core", "capi")
UNMEASURED = "/toolchains/|/source/(tests|examples|bindings)/"


def measure_coverage(toolchain: Toolchain, names: Sequence[str], arguments: Sequence[str]) -> int:
    """Runs the suites, prints the share of lines that ran, and writes a page for each file. Returns the exit status."""
    build = InstrumentedBuild(toolchain, COVERAGE)
    results = build.folder / "coverage"
    shutil.rmtree(results, ignore_errors=True)
    os.environ["LLVM_PROFILE_FILE"] = str(results / "%m.profraw")  # all runs of one program add to one file
    status = run_tests(build, names, arguments)

    profile = results / "all.profdata"
    merge = [str(build.llvm_tools / "llvm-profdata"), "merge", "--failure-mode=all", "-o", str(profile)]
    output_of([*merge, *results.glob("*.profraw")], "merging the counts")
    linked = [target for target in build.targets().values() if target.kind.startswith(("executable", "shared"))]
    objects = [f"--object={target.files[0]}" for target in linked if target.files[0].exists()]

    def llvm_cov(*command: str) -> str:
        options = [f"--instr-profile={profile}", *objects, f"--ignore-filename-regex={UNMEASURED}"]
        return output_of([build.llvm_tools / "llvm-cov", *command, *options], "llvm-cov", folder=build.folder)

    files = json.loads(llvm_cov("export", "--summary-only"))["data"][0]["files"]
    print(table({file["filename"]: file["summary"]["lines"] for file in files}))
    llvm_cov("show", "--format=html", "--show-instantiations=false", f"--output-dir={results / 'pages'}")
    say(f"each line is in {results / 'pages' / 'index.html'}")
    return status


def table(files: Mapping[str, Mapping[str, int]]) -> str:
    """A row for each folder of core/, for core/ and for capi/. Files have a "count" of lines, and those "covered"."""
    lines: Counter[str] = Counter()
    covered: Counter[str] = Counter()
    for name, counts in files.items():
        parts = Path(name.rpartition("/source/")[2]).parts
        if parts[0] in MEASURED:
            for folder in {parts[0], "/".join(parts[:2]) if parts[0] == "core" else parts[0]}:
                lines[folder] += counts["count"]
                covered[folder] += counts["covered"]
    rows = [f"{name:<18}{covered[name]:>7} of {lines[name]:>6}{covered[name] / lines[name]:>8.1%}" for name in +lines]
    return "\n".join(sorted(rows))
