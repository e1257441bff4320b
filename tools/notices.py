"""The licence notices of the libraries that ship inside mxcore's packages."""

from __future__ import annotations

import json
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tools.console import DevError

# These are compiled into libcore, so no file of the bundle stands for them.
HEADER_ONLY = ("dlpack", "nlohmann_json")

# GCC's packages have only the exception to their licence, and not the licence.
GCC_LICENCES = Path(__file__).with_name("licences")
GCC_NOTE = (
    "GCC's run-time libraries are under GPL-3.0.txt with the exception in their folders, and its libquadmath is under "
    "LGPL-2.1.txt.\nTheir source is that version of GCC, at https://gcc.gnu.org. Only their names and those of their "
    "symbols are changed."
)


def keep_notices(prefix: Path) -> None:
    """Copies each package's notices into the toolchain; conda leaves most in a download cache that may be emptied."""
    for record in _records(prefix):
        kept = _kept_folder(prefix, record)
        downloaded = Path(record["extracted_package_dir"]) / "info" / "licenses"
        if downloaded.is_dir():
            shutil.copytree(downloaded, kept, dirs_exist_ok=True)
        for name in record["files"]:
            if name.startswith("share/licenses/") and (prefix / name).is_file():
                kept.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(prefix / name, kept / Path(name).name)


def write_notices(libraries: Mapping[Path, Sequence[Path]], output: Path, header_only: Sequence[str] = ()) -> None:
    """Writes an index, and a folder of notices for each package that one of `libraries`, by prefix, came from."""
    index = ["mxcore comes with these libraries, as built by conda-forge. Their notices are in the folders here.", ""]
    for prefix, files in libraries.items():
        names = {str(file.relative_to(prefix)) for file in files}
        for record in _records(prefix):
            if record["name"] in header_only or names.intersection(record["files"]):
                if not _kept_folder(prefix, record).is_dir():
                    raise DevError(f"{record['name']} would be shipped, but has no licence notice in {prefix}")
                shutil.copytree(_kept_folder(prefix, record), output / record["name"])
                index.append(f"{record['name']} {record['version']} (build {record['build']}): {record.get('license')}")
    shutil.copytree(GCC_LICENCES, output, dirs_exist_ok=True)
    (output / "README").write_text("\n".join([*index, "", GCC_NOTE]) + "\n", encoding="utf-8")


def _records(prefix: Path) -> list[dict[str, Any]]:
    return [json.loads(file.read_bytes()) for file in sorted((prefix / "conda-meta").glob("*.json"))]


def _kept_folder(prefix: Path, record: dict[str, Any]) -> Path:
    return prefix / "share" / "mxcore-notices" / str(record["name"])
