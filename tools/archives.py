"""Writing tar files and wheels. The same files give the same bytes, and an archive appears whole or not at all."""

from __future__ import annotations

import base64
import contextlib
import csv
import gzip
import hashlib
import io
import lzma
import stat
import tarfile
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

from tools.sources import walk

TIMESTAMP = 315532800  # 1980-01-01, the earliest that zip can hold


def files_under(folder: Path, prefix: str = "") -> dict[str, Path]:
    """The files under `folder`, by their relative names with `prefix` before them."""
    return {prefix + path.relative_to(folder).as_posix(): path for path in walk(folder)}


def write_tar(archive: Path, files: Mapping[str, Path]) -> None:
    """Compressed with xz if the name ends so, and otherwise with gzip."""

    def neutral(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid = member.gid = 0
        member.uname = member.gname = ""
        member.mtime = TIMESTAMP
        member.mode = _permissions(member.mode)
        return member

    with contextlib.ExitStack() as stack:
        file = stack.enter_context(_replacing(archive))
        compressed = stack.enter_context(_compressing(file, archive.suffix))
        tar = stack.enter_context(tarfile.open(fileobj=compressed, mode="w"))
        for name in sorted(files):
            tar.add(files[name], name, filter=neutral)


def write_wheel(archive: Path, files: Mapping[str, Path], info_folder: str) -> None:
    """`files` holds all but `info_folder`/RECORD, which is made here."""
    record = io.StringIO()
    rows = csv.writer(record, lineterminator="\n")
    with _replacing(archive) as file, zipfile.ZipFile(file, "w") as wheel:

        def add(name: str, content: bytes, mode: int) -> None:
            member = zipfile.ZipInfo(name)
            member.external_attr = (stat.S_IFREG | _permissions(mode)) << 16
            wheel.writestr(member, content, zipfile.ZIP_DEFLATED)

        for name in sorted(files, key=lambda name: (name.startswith(info_folder), name)):
            content = files[name].read_bytes()
            add(name, content, files[name].stat().st_mode)
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
            rows.writerow([name, f"sha256={digest}", len(content)])
        rows.writerow([f"{info_folder}/RECORD", "", ""])
        add(f"{info_folder}/RECORD", record.getvalue().encode(), 0)


def _compressing(file: BinaryIO, suffix: str) -> lzma.LZMAFile | gzip.GzipFile:
    return lzma.LZMAFile(file, "wb", preset=1) if suffix == ".xz" else gzip.GzipFile("", "wb", 6, file, TIMESTAMP)


def _permissions(mode: int) -> int:
    return 0o755 if mode & stat.S_IXUSR else 0o644


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(path.name + ".partial")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
