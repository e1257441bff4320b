"""Finding and running the test suites, and counting their results."""

from __future__ import annotations

import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

from tools.build import Build, Target
from tools.cache import CHECKOUT
from tools.console import DevError, say, status_of
from tools.cuda import PLUGIN_TESTS, CudaBuild
from tools.environments import PYTORCH
from tools.jvm import MODULES, maven_status, only

# These suites install several GB, of other frameworks and of NVIDIA's toolkit, so they run only when they are named.
PEERS = "peers"
CUDA = "cuda"


@dataclass(frozen=True)
class Suite:
    name: str
    targets: list[str]
    command: list[str]
    report_option: str  # followed by a path, it asks for a JUnit report
    variables: dict[str, str] = field(default_factory=dict)


def run_tests(build: Build, names: Sequence[str], arguments: Sequence[str]) -> int:
    """Builds and runs the named suites, or all of them, passing `arguments` to each. Returns the exit status."""
    suites = _find_suites(build, with_peers=PEERS in names)
    known = [*dict.fromkeys(suite.name for suite in suites), *MODULES, PEERS, CUDA]
    for name in names:
        if name not in known:
            raise DevError(f'there is no test suite "{name}"; there are: {", ".join(known)}')
    names = names or _default_names(build)
    if names:
        suites = [suite for suite in suites if suite.name in names]
    if CUDA in names:
        suites += _cuda_suites(build, arguments)
    needed = [target for suite in suites for target in suite.targets]
    if needed:
        build.make(needed if names else [])
    runs = [(suite.name, partial(_run_suite, build, suite, arguments)) for suite in suites]
    runs += [(name, partial(_run_module, build, name, arguments)) for name in MODULES if name in names or not names]

    totals: Counter[str] = Counter()
    failed = []
    for name, run in runs:
        say(f"testing {name}")
        counts = run()
        totals += counts
        if counts["failed"]:
            failed.append(name)
    if failed:
        say(f"failures in: {', '.join(failed)}")
    print(f"{totals['passed']} passed, {totals['failed']} failed, {totals['skipped']} skipped")
    if not totals:
        raise DevError("no test ran")
    return 1 if failed else 0


def build_tests(build: Build) -> None:
    """Builds what the suites need that run when none is named."""
    names = _default_names(build)
    suites = [suite for suite in _find_suites(build, with_peers=False) if suite.name in names]
    build.make([target for suite in suites for target in suite.targets])


def _default_names(build: Build) -> list[str]:
    return build.default_suites([suite.name for suite in _programs(build.targets())])


def _find_suites(build: Build, *, with_peers: bool) -> list[Suite]:
    """The GoogleTest programs, which are Meson's targets test_NAME, and the folders tests/NAME with pytest files."""
    targets = build.targets()
    suites = _programs(targets)
    for folder in sorted((CHECKOUT / "tests").iterdir()):
        if any(folder.glob("test_*.py")) and folder.name != CUDA and (with_peers or folder.name != PEERS):
            suites.append(_pytest_suite(build, folder, _needed_by_pytest(folder.name, targets)))
    return suites


def _cuda_suites(build: Build, arguments: Sequence[str]) -> list[Suite]:
    """Builds the plug-in. Its suite has both kinds of test, and arguments choose the kind that they are meant for."""
    cuda = CudaBuild(build.toolchain)
    cuda.make()
    programs = [replace(suite, name=CUDA, targets=[]) for suite in _programs(cuda.targets())]
    scripts = [_pytest_suite(build, PLUGIN_TESTS, ["python"])]
    suites = programs + scripts if not arguments else programs if arguments[0].startswith("--gtest") else scripts
    return [replace(suite, variables=cuda.plugin_variables()) for suite in suites]


def _programs(targets: dict[str, Target]) -> list[Suite]:
    return [
        Suite(name[len("test_") :], [name], [str(target.files[0]), "--gtest_brief=1"], "--gtest_output=xml:")
        for name, target in targets.items()
        if name.startswith("test_") and target.kind == "executable"
    ]


def _pytest_suite(build: Build, folder: Path, targets: list[str]) -> Suite:
    python = PYTORCH.python() if folder.name == PEERS else build.toolchain.program("python")
    command = [str(python), "-m", "pytest", "-q", str(folder), "-o", f"cache_dir={build.home / 'pytest'}"]
    return Suite(folder.name, targets, command, "--junitxml=", build.variables_for_python())


def _needed_by_pytest(suite: str, targets: dict[str, Target]) -> list[str]:
    if suite == "project":
        return [name for name in targets if name == "core"]
    homes = {CHECKOUT / "examples", CHECKOUT / "tests" / suite}
    return [name for name, target in targets.items() if name == "python" or homes & set(target.defined_in.parents)]


def _run_suite(build: Build, suite: Suite, arguments: Sequence[str]) -> Counter[str]:
    with tempfile.TemporaryDirectory(prefix="mxcore-report-") as folder:
        report = Path(folder) / "report.xml"
        command = [*suite.command, f"{suite.report_option}{report}", *arguments]
        status = status_of(command, environment={**build.environment(), **suite.variables}, folder=CHECKOUT)
        counts = count_results(report) if report.exists() else Counter()
    return _with_status(suite.name, counts, status)


def _run_module(build: Build, module: str, arguments: Sequence[str]) -> Counter[str]:
    """Runs the tests of one Maven module, and not those of the modules that it needs."""
    output = CHECKOUT / module / "target"
    shutil.rmtree(output / "surefire-reports", ignore_errors=True)
    (output / "jvm.log").unlink(missing_ok=True)
    others = [f"-Dmxcore.skip.{name}" for name in MODULES if name != module]
    selecting = "-Dsurefire.failIfNoSpecifiedTests=false"
    status = maven_status(build, ["test", *only([module]), *others, selecting, *arguments])
    counts: Counter[str] = sum(map(count_results, output.glob("surefire-reports/TEST-*.xml")), Counter())
    for log in output.glob("jvm.log"):
        warnings = re.findall(r"^warning\b.*", log.read_text(errors="replace"), re.IGNORECASE | re.MULTILINE)
        if warnings:
            say(f"the JVM warned under -Xcheck:jni, as {log} shows: {warnings[0]}")
            status = status or 1
    return _with_status(module, counts, status)


def _with_status(name: str, counts: Counter[str], status: int) -> Counter[str]:
    # A crash leaves no report, or one without the failure.
    if status != 0 and not counts["failed"]:
        say(f"{name} ended with " + (f"signal {-status}" if status < 0 else f"status {status}"))
        counts["failed"] = 1
    return counts


def count_results(report: Path) -> Counter[str]:
    """Counts the cases of a JUnit report as "passed", "failed" and "skipped"."""
    counts: Counter[str] = Counter()
    for case in ElementTree.parse(report).iter("testcase"):
        marks = {child.tag for child in case}
        if marks & {"failure", "error"}:
            counts["failed"] += 1
        elif "skipped" in marks or case.get("status") == "notrun":
            counts["skipped"] += 1
        else:
            counts["passed"] += 1
    return counts
