"""Listing the project's source files."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from tools.cache import CHECKOUT
from tools.console import DevError

SOURCE_ROOTS = (
    "benchmarks",
    "bindings",
    "capi",
    "core",
    "dev",
    "examples",
    "java",
    "python",
    "scala",
    "tests",
    "tools",
)
OUTPUT_FOLDERS = ("__pycache__", "target")


def source_files(paths: Sequence[str] = ()) -> list[Path]:
    """The files at or under `paths`, or all the project's, as absolute paths."""
    for path in paths:
        if not Path(path).exists():
            raise DevError(f"{path} does not exist")
    roots = [Path(path).resolve() for path in paths] or [CHECKOUT / name for name in SOURCE_ROOTS]
    files = {root for root in roots if root.is_file()}
    for root in roots:
        files.update(walk(root))
    return sorted(files)


def walk(root: Path) -> Iterator[Path]:
    """The files under `root`, leaving out bytecode, Maven's output and hidden folders."""
    for folder, subfolders, names in os.walk(root, followlinks=True):
        subfolders[:] = [name for name in subfolders if name not in OUTPUT_FOLDERS and not name.startswith(".")]
        yield from (Path(folder) / name for name in names)


def native_files(files: Sequence[Path]) -> list[Path]:
    return [file for file in files if file.suffix in (".c", ".cpp", ".cu", ".h")]


def python_files(files: Sequence[Path]) -> list[Path]:
    return [file for file in files if file.suffix in (".py", ".pyi") or file == CHECKOUT / "dev"]
