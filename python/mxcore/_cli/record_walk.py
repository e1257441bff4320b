"""Going through a record file from end to end, past any damage."""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from mxcore import _native
from mxcore.base import MXNetError
from mxcore.recordio import IRHeader, unpack

_FRAME_BYTES = 8
_SAMPLE = 32


class Stretch(NamedTuple):
    """The bytes from `offset` up to `end`: a record, or else damage, of which `fault` tells."""

    offset: int
    end: int
    record: bytes | None
    fault: str = ""


def beside(path: str, suffix: str) -> str:
    """Such as "train.idx" for "train.rec"."""
    return (path[: -len(".rec")] if path.lower().endswith(".rec") else path) + suffix


def walk(path: str) -> Iterator[Stretch]:
    reader = _native.record_reader_open(path)
    current = _stretch_at(reader, 0)
    while current is not None:
        following = _stretch_at(reader, current.end)
        if current.record is not None and following is not None and following.record is None:
            # A record whose length is wrong, or that has lost bytes, reads well and swallows the start of the next.
            swallowed = _native.record_reader_find(reader, current.offset + _FRAME_BYTES)
            if swallowed < current.end:
                current = Stretch(current.offset, swallowed, None, f"it runs into the record at offset {swallowed}")
                following = _stretch_at(reader, swallowed)
        yield current
        current = following


def _stretch_at(reader: _native.RecordReader, offset: int) -> Stretch | None:
    try:
        record, end = _native.record_reader_read(reader, offset)
    except MXNetError as error:
        cause = str(error).rpartition(f"record at offset {offset}: ")[2]
        return Stretch(offset, _native.record_reader_find(reader, offset + 1), None, cause)
    return None if record is None else Stretch(offset, end, record)


def holds_images(path: str) -> bool:
    """Whether most of the first records have the header of an image record."""
    records = [each.record for each in itertools.islice(walk(path), _SAMPLE) if each.record is not None]
    return 2 * sum(unpacked(record) is not None for record in records) > len(records)


def unpacked(record: bytes) -> tuple[IRHeader, bytes] | None:
    try:
        return unpack(record)
    except MXNetError:
        return None


def is_key_range(header: IRHeader, image: bytes) -> bool:
    """Whether this has the form of a face set's header or identity record."""
    return not image and np.shape(header.label) == (2,) and bool(header.label[0] <= header.label[1])


def as_lines(lines: Iterable[str]) -> bytes:
    """The contents of a text file. The bytes of a file name that are not UTF-8 stay as they were."""
    content = bytearray()
    for line in lines:
        content += f"{line}\n".encode(errors="surrogateescape")
    return bytes(content)
