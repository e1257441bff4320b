"""The project's public interfaces: how each is described from the build, and where its baseline lies."""

from __future__ import annotations

import argparse
import importlib
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from unittest import mock

from bindings.catalogue import Entry, Operator, read_entries, read_operators
from tools.build import Build
from tools.bundles import libcore_path
from tools.cache import CHECKOUT
from tools.interfaces.c_abi import abi_breaks, describe_abi
from tools.interfaces.jvm_names import describe_java, describe_scala
from tools.interfaces.lists import list_breaks
from tools.interfaces.options import describe_catalogue, describe_commands
from tools.interfaces.python_names import describe_package
from tools.jvm import only, run_maven

FOLDER = CHECKOUT / "tests" / "interfaces" / "baselines"
JAVA_CLASSES, SCALA_CLASSES = (CHECKOUT / module / "target" / "classes" for module in ("java", "scala"))
KINDS = ("initializer", "iterator", "metric", "object", "optimizer", "schedule")


@dataclass(frozen=True)
class Interface:
    baseline: Path
    describe: Callable[[Build], str]  # the Python package must have been built
    compare: Callable[[str, str], list[str]] = list_breaks

    def breaks_in(self, present: str) -> list[str]:
        return self.compare(self.baseline.read_text(encoding="utf-8"), present)


def _c(_: Build) -> str:
    return describe_abi(CHECKOUT / "capi" / "include")


def _python(_: Build) -> str:
    package = importlib.import_module("mxcore")
    # mxcore.torch can be read without PyTorch.
    with mock.patch.dict(sys.modules, torch=ModuleType("torch")):
        return describe_package(package)


def _java(build: Build) -> str:
    run_maven(build, ["compile", *only(["java"])])
    return describe_java(JAVA_CLASSES)["org.mxcore"]


def _scala(build: Build) -> str:
    run_maven(build, ["compile", *only(["scala"])])
    return describe_scala(SCALA_CLASSES, [JAVA_CLASSES])["org.mxcore.scala"]


def _options(build: Build) -> str:
    libcore = libcore_path(build)
    kinds: dict[str, list[Entry] | list[Operator]] = {kind: read_entries(libcore, kind) for kind in KINDS}
    return describe_catalogue({"operator": read_operators(libcore), **kinds})


def _command(_: Build) -> str:
    parsers = {name: argparse.ArgumentParser() for name in importlib.import_module("mxcore._cli")._SUMMARIES}
    for name, parser in parsers.items():
        importlib.import_module(f"mxcore._cli.{name}").configure(parser)
    return describe_commands(parsers)


INTERFACES = {
    "c": Interface(FOLDER / "c.abi", _c, abi_breaks),
    "python": Interface(FOLDER / "python.txt", _python),
    "java": Interface(FOLDER / "java.txt", _java),
    "scala": Interface(FOLDER / "scala.txt", _scala),
    "options": Interface(FOLDER / "options.txt", _options),
    "command": Interface(FOLDER / "command.txt", _command),
}
