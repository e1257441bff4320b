"""libabigail's programs, which conda-forge lacks: those on PATH, or else apt's packages, unpacked without root."""

from __future__ import annotations

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from tools.cache import cache_folder, made_once, short_hash
from tools.console import DevError, output_of, say

PACKAGE = "abigail-tools"

# apt keeps the system's sources and proxies, but works in our folder and runs none of the system's hooks.
APT_SETTINGS = """
Dir::State::Lists "{folder}/lists";
Dir::Cache "{folder}";
Dir::Cache::Archives "{folder}/archives";
Debug::NoLocking "true";
APT::Sandbox::User "root";
Acquire::Languages "none";
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
"""


class AbigailUnavailable(DevError):
    def __init__(self, reason: str) -> None:
        super().__init__(f"abidiff is not on PATH (install libabigail or {PACKAGE}), and {reason}")


@dataclass(frozen=True)
class Abigail:
    abidw: Path
    abidiff: Path
    environment: dict[str, str]


def provide_abigail() -> Abigail:
    abidw, abidiff = shutil.which("abidw"), shutil.which("abidiff")
    if abidw and abidiff:
        return Abigail(Path(abidw), Path(abidiff), dict(os.environ))
    if not (shutil.which("apt-get") and shutil.which("dpkg-deb")):
        raise AbigailUnavailable("there is no apt-get to fetch it with")
    # The programs use this release's libraries, and a cache may be shared with another.
    release = short_hash(Path("/etc/os-release").read_text(encoding="utf-8"))
    root = made_once(cache_folder() / "toolchains" / f"abigail-{release}", _unpack)
    libraries = os.pathsep.join(sorted({str(library.parent) for library in root.rglob("lib*.so.*")}))
    return Abigail(root / "usr/bin/abidw", root / "usr/bin/abidiff", {**os.environ, "LD_LIBRARY_PATH": libraries})


def _unpack(root: Path) -> None:
    """Takes the package, and those of its dependencies that the system lacks."""
    say(f"unpacking {PACKAGE} into {root} (once)")
    work = root / "apt"
    for name in ("lists", "archives"):
        (work / name / "partial").mkdir(parents=True)
    (work / "settings").write_text(APT_SETTINGS.format(folder=work), encoding="utf-8")
    apt = ["apt-get", "--config-file", str(work / "settings"), "--quiet", "--yes"]
    # One source that cannot be reached fails the update, and the package may be in another.
    complaints = ""
    try:
        output_of([*apt, "update"], "apt-get update")
    except DevError as error:
        complaints = f"\n{error}"
    try:
        output_of(
            [*apt, "install", "--download-only", "--reinstall", "--no-install-recommends", PACKAGE], "fetching it"
        )
    except DevError as error:
        raise AbigailUnavailable(f"{error}{complaints}") from error
    for package in sorted(work.glob("archives/*.deb")):
        output_of(["dpkg-deb", "--extract", package, root], f"unpacking {package.name}")
    shutil.rmtree(work)
