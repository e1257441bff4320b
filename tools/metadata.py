"""The project's version, from meson.build, and its Python metadata, from pyproject.toml."""

from __future__ import annotations

import re
import sys
from typing import Any

from tools.cache import CHECKOUT
from tools.console import DevError

HANDLED_KEYS = "name description readme license requires-python dependencies optional-dependencies dynamic scripts"
NVIDIA_PACKAGES = ("nvidia-cublas>=13,<14", "nvidia-cudnn-cu13>=9.17,<10", "nvidia-nccl-cu13>=2.28,<3")


def version() -> str:
    match = re.search(r"^\s*version: '([^']+)'", (CHECKOUT / "meson.build").read_text(encoding="utf-8"), re.MULTILINE)
    if not match:
        raise DevError("meson.build states no version")
    return match[1]


def _project() -> dict[str, Any]:
    if sys.version_info < (3, 11):
        raise DevError(f"the package mxcore needs Python 3.11 or later, and this is {sys.version.split()[0]}")
    import tomllib

    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    unhandled = sorted(set(project) - set(HANDLED_KEYS.split()))
    if unhandled:
        raise DevError(f"tools/metadata.py does not handle these keys of pyproject.toml: {', '.join(unhandled)}")
    return dict(project)


def entry_points() -> str:
    """The text of a wheel's entry_points.txt, from which an installer writes the commands."""
    return "[console_scripts]\n" + "".join(f"{name} = {target}\n" for name, target in _project()["scripts"].items())


def python_metadata() -> str:
    """The text of a wheel's METADATA and of a source distribution's PKG-INFO."""
    project = _project()
    extras = project["optional-dependencies"]
    lines = [
        "Metadata-Version: 2.4",
        f"Name: {project['name']}",
        f"Version: {version()}",
        f"Summary: {project['description']}",
        f"License-Expression: {project['license']}",
        "License-File: LICENSE",
        f"Requires-Python: {project['requires-python']}",
        *(f"Requires-Dist: {requirement}" for requirement in project["dependencies"]),
        *(f"Provides-Extra: {extra}" for extra in extras),
        *(f'Requires-Dist: {each}; extra == "{extra}"' for extra, needed in extras.items() for each in needed),
        "Description-Content-Type: text/markdown",
        "",
        (CHECKOUT / project["readme"]).read_text(encoding="utf-8"),
    ]
    return "\n".join(lines)


def cuda_metadata() -> str:
    """The text of the METADATA of the CUDA plug-in's wheel."""
    lines = [
        "Metadata-Version: 2.4",
        "Name: mxcore-cuda",
        f"Version: {version()}",
        "Summary: The plug-in through which mxcore uses NVIDIA's GPUs",
        "License-File: LICENSE",
        f"Requires-Dist: mxcore=={version()}",
        "Provides-Extra: nvidia",
        *(f'Requires-Dist: {each}; extra == "nvidia"' for each in NVIDIA_PACKAGES),
    ]
    return "\n".join(lines) + "\n"
