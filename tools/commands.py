"""The command line of ./dev."""

from __future__ import annotations

import argparse
import os
import signal
from collections.abc import Sequence

from tools.build import Build
from tools.cache import CHECKOUT
from tools.console import DevError, exit_status
from tools.coverage import measure_coverage
from tools.cuda import CudaBuild
from tools.demo import run_demo
from tools.formatting import format_sources
from tools.fuzzing import run_fuzzers
from tools.instrumented import ADDRESS, SANITIZERS, InstrumentedBuild
from tools.jvm import MODULES, only, run_maven
from tools.linting import lint
from tools.testing import build_tests, run_tests
from tools.toolchain import provide_toolchain


def main(arguments: Sequence[str]) -> int:
    own, passed_on = _split(list(arguments))
    parser = _parser()
    options = parser.parse_args(own)
    if passed_on and options.command not in ("test", "run", "bench", "fuzz", "coverage"):
        parser.error(f"{options.command} takes no arguments after --")
    if options.command == "run" and not passed_on:
        parser.error("run needs a command")
    return exit_status(lambda: _dispatch(options, passed_on))


def _split(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Parts our own arguments from those of the program that we start."""
    if arguments[:1] == ["run"] and arguments[1:2] not in (["-h"], ["--help"], ["--"]):
        return arguments[:1], arguments[1:]
    if "--" in arguments:
        position = arguments.index("--")
        return arguments[:position], arguments[position + 1 :]
    return arguments, []


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="./dev",
        description="Builds mxcore with a toolchain that it installs in $MXCORE_CACHE (by default ~/.cache/mxcore).",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(name: str, summary: str, operand: str = "", operand_help: str = "") -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=summary, description=summary)
        if operand:
            command.add_argument("operands", nargs="*", metavar=operand, help=operand_help)
        return command

    add("demo", "go from a folder of pictures to a C program that names them")
    building = add(
        "build", "build everything, or some targets", "TARGET", "core, python, java, cuda, a folder of core/, a file"
    )
    testing = add(
        "test",
        "build and run tests; arguments after -- go to them",
        "NAME",
        "java, or a folder of tests/ or tests/core/",
    )
    for command in (building, testing):
        command.add_argument("--sanitize", choices=SANITIZERS, help="use ASan and UBSan, or TSan")
    add("fuzz", "run fuzzers for ten minutes each; arguments after -- go to libFuzzer", "TARGET", "by default all")
    add("coverage", "run tests and print the share of libcore's lines that they reach", "NAME", "as for test")
    add("run", "run the command that follows with the toolchain and the built Python package")
    add("lint", "check layout, style and types", "PATH", "a file or folder; by default all")
    add("format", "lay out source files", "PATH", "a file or folder; by default all")
    baseline = add("baseline", "record the public interfaces that later versions must keep", "NAME", "by default all")
    baseline.add_argument("--breaking", action="store_true", help="also record removals and changes")
    package = add("package", "write the wheel, the C archive and a Maven repository to dist/")
    package.add_argument("--cuda", action="store_true", help="also package the CUDA plug-in")
    add("gpu-bundle", "write an archive to dist/ that checks and times mxcore on a machine with a GPU")
    add("bench", "time mxcore and its peers; `./dev bench -- --help` lists the options", "ROW", "by default all")
    return parser


def _dispatch(options: argparse.Namespace, passed_on: list[str]) -> int:
    build = Build(provide_toolchain())
    if getattr(options, "sanitize", None):
        build = InstrumentedBuild(build.toolchain, SANITIZERS[options.sanitize])
    if options.command == "demo":
        run_demo(build)
    elif options.command == "build":
        _build(build, options.operands)
    elif options.command == "test":
        return run_tests(build, options.operands, passed_on)
    elif options.command == "fuzz":
        return run_fuzzers(InstrumentedBuild(build.toolchain, ADDRESS), options.operands, passed_on)
    elif options.command == "coverage":
        return measure_coverage(build.toolchain, options.operands, passed_on)
    elif options.command == "run":
        _replace_process(passed_on, _run_environment(build))
    elif options.command == "lint":
        lint(build, options.operands)
    elif options.command == "format":
        format_sources(build, options.operands)
    elif options.command == "baseline":
        build.make(["python"])
        _hand_over(build, "tools.interfaces", [*options.operands, *(["--breaking"] if options.breaking else [])])
    elif options.command == "package":
        _hand_over(build, "tools.package", [str(CHECKOUT / "dist"), *(["--cuda"] if options.cuda else [])])
    elif options.command == "gpu-bundle":
        _hand_over(build, "tools.gpu_bundle", [str(CHECKOUT / "dist")])
    elif options.command == "bench":
        build.make(["python"])
        _hand_over(build, "benchmarks", [*options.operands, *passed_on])
    return 0


def _run_environment(build: Build) -> dict[str, str]:
    cuda = CudaBuild(build.toolchain)
    return {**(cuda.plugin_variables() if cuda.plugin.exists() else {}), **build.environment()}


def _build(build: Build, names: list[str]) -> None:
    if names[:1] == ["cuda"]:
        CudaBuild(build.toolchain).make(names[1:])
        return
    if isinstance(build, InstrumentedBuild) and not names:
        build_tests(build)
        return
    native = [name for name in names if name not in MODULES]
    modules = [name for name in MODULES if name in names or not names]
    if native or not names:
        build.make(native)
    if modules:
        run_maven(build, ["compile", *only(modules)])


def _hand_over(build: Build, module: str, arguments: list[str]) -> None:
    """Continues in a module that needs the toolchain's Python."""
    os.chdir(CHECKOUT)
    _replace_process([str(build.toolchain.program("python")), "-m", module, *arguments], build.environment())


def _replace_process(command: list[str], environment: dict[str, str]) -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the command would inherit that
    try:
        os.execvpe(command[0], command, environment)
    except OSError as error:
        raise DevError(f"cannot run {command[0]}: {error.strerror}") from error
