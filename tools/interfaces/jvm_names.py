"""Listing the public names of compiled Java and Scala classes, with the two programs beside this file."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from tools.cache import CHECKOUT, cache_folder, made_once, short_hash
from tools.console import output_of
from tools.interfaces.lists import listing
from tools.jvm import local_repository, provide_jvm

HERE = Path(__file__).parent


def describe_java(classes: Path) -> dict[str, str]:
    """The list of each package that has public classes under `classes`."""
    return _by_package(_java([classes], HERE / "JavaNames.java", classes))


def describe_scala(classes: Path, needed: Sequence[Path] = ()) -> dict[str, str]:
    """The same for Scala. `needed` is the rest of their class path."""
    source, jars = HERE / "ScalaNames.scala", scala_jars()
    name = f"scala-names-{short_hash(source.read_text(encoding='utf-8'), *map(str, jars))}"
    program = made_once(cache_folder() / "toolchains" / name, lambda folder: compile_scala([source], folder))
    return _by_package(_java([program, *jars, classes, *needed], "ScalaNames", classes))


def compile_scala(sources: Sequence[Path], output: Path) -> None:
    output.mkdir(parents=True)
    _java(scala_jars(), "scala.tools.nsc.Main", "-usejavacp", "-d", output, *sources)


def scala_jars() -> list[Path]:
    """Those that Maven fetched when it compiled the Scala package."""
    pom = (CHECKOUT / "scala" / "pom.xml").read_text(encoding="utf-8")
    (version,) = re.findall(r"scala-library</artifactId>\s*<version>(.*)</version>", pom)
    names = [f"scala-{part}" for part in ("library", "reflect", "compiler")]
    return [local_repository() / "org/scala-lang" / name / version / f"{name}-{version}.jar" for name in names]


def _java(class_path: Sequence[Path], *arguments: str | Path) -> str:
    brief_run = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
    command = [provide_jvm().program("java"), "-cp", os.pathsep.join(map(str, class_path))]
    return output_of([*map(str, command), *brief_run, *map(str, arguments)], f"running {arguments[0]}")


def _by_package(output: str) -> dict[str, str]:
    packages: dict[str, dict[tuple[str, ...], list[str]]] = defaultdict(lambda: defaultdict(list))
    for line in output.splitlines():
        package, owner, promise = line.split("\t")
        packages[package][(owner,)].append(promise)
    return {package: listing(sections) for package, sections in packages.items()}
