"""Reads a record file from end to end, decodes every picture, and compares the index with what it finds.

It lists each bad record with its key and offset, and exits with 1 if there is any.
"""

import argparse
import contextlib
import functools
import itertools
import os
from array import array
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from mxcore import _native
from mxcore._cli.arguments import integer
from mxcore._cli.console import CommandError, Progress, counted, show
from mxcore._cli.parallel import in_order, processors
from mxcore._cli.record_walk import Stretch, as_lines, beside, holds_images, is_key_range, unpacked, walk
from mxcore._dtypes import Array
from mxcore._record_keys import entry_blocks
from mxcore.base import MXNetError
from mxcore.recordio import unpack

# Another file's index is wrong on every line, and a few of them say enough.
_INDEX_FAULTS_SHOWN = 10


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE.rec")
    parser.add_argument("--index", metavar="FILE.idx", help="default: the one beside the records")
    parser.add_argument("--rebuild-index", action="store_true", help="write an index of the whole records")
    parser.add_argument("--no-decode", action="store_true", help="check only the framing and the index")
    parser.add_argument("--num-thread", type=integer(1, 1024), metavar="N", help="default: one for each processor")


class _Index:
    """The entries of an index, by their offsets."""

    def __init__(self, records: str, path: str) -> None:
        self._handle = _native.record_index_open(_native.record_reader_open(records), os.fsencode(path))
        offsets, hashes = array("q"), array("q")
        for keys, block in entry_blocks(self._handle):
            offsets.extend(block)
            hashes.extend(map(hash, keys))
        self._entries = np.argsort(offsets, kind="stable")
        self.offsets: Array = np.asarray(offsets)[self._entries]
        self.repeated_keys = len(hashes) - len(np.unique(hashes))

    def key_at(self, offset: int) -> str | None:
        place = int(self.offsets.searchsorted(offset))
        if place == len(self.offsets) or self.offsets[place] != offset:
            return None
        entry = int(self._entries[place])
        return _native.record_index_entries(self._handle, entry, entry + 1)[0][0]


@dataclass
class _Findings:
    """`offsets` are those of the whole records, and `ids` those of the image records among them."""

    offsets: "array[int]" = field(default_factory=lambda: array("q"))
    ids: "array[int]" = field(default_factory=lambda: array("Q"))
    damaged: list[int] = field(default_factory=list)
    bad_images: int = 0


def run(options: argparse.Namespace) -> int:
    if options.file.lower().endswith(".idx"):
        raise CommandError(f'"{options.file}" is an index; name the .rec file')
    _native.record_reader_open(options.file).close()
    index_path = options.index or beside(options.file, ".idx")
    if os.path.exists(index_path) and os.path.samefile(index_path, options.file):
        raise CommandError(f'--index names the records themselves, "{index_path}"')
    index, index_faults = None, 0
    if os.path.lexists(index_path) or (options.index and not options.rebuild_index):
        try:
            index = _Index(options.file, index_path)
        except MXNetError as error:
            show(str(error))
            index_faults = 1

    has_images = holds_images(options.file)
    found = _check_records(options, index, decode=has_images and not options.no_decode)
    if index is not None:
        index_faults = _check_index(index, index_path, found)

    bad = len(found.damaged) + found.bad_images
    remark = "" if has_images or not found.offsets else "; they are not image records, so only the framing is checked"
    show(f"{options.file}: {counted(len(found.offsets) + len(found.damaged), 'record')}, {bad:,} bad{remark}")
    if options.rebuild_index:
        _rebuild(index_path, index, found, index_faults)
        return int(bad > 0)
    if index_faults:
        show(f"{index_path}: {counted(index_faults, 'fault')}; --rebuild-index writes a new index")
    else:
        show(f"{index_path}: {'there is none' if index is None else 'it fits'}")
    return int(bad + index_faults > 0)


def _place(offset: int, index: _Index | None) -> str:
    key = None if index is None else index.key_at(offset)
    return f"{'record' if key is None else 'key ' + key} at offset {offset}"


def _check_records(options: argparse.Namespace, index: _Index | None, *, decode: bool) -> _Findings:
    found, key_ranges, is_face_set = _Findings(), array("q"), False
    checks = in_order(
        functools.partial(_checked, decode=decode), walk(options.file), options.num_thread or processors()
    )
    with contextlib.closing(checks), Progress("verifying", os.path.getsize(options.file)) as bar:
        for offset, end, record, fault in checks:
            bar.advance(end)
            if record is None:
                found.damaged.append(offset)
                show(f"{_place(offset, index)}: {fault} ({counted(end - offset, 'byte')} lost)")
                continue
            found.offsets.append(offset)
            if parts := unpacked(record):
                found.ids.append(parts[0].id)
                if decode and is_key_range(*parts):
                    key_ranges.append(offset)
                    is_face_set |= parts[0].id == 0 or (index is not None and index.key_at(offset) == "0")
                    continue
            if fault:
                found.bad_images += 1
                show(f"{_place(offset, index)}: {fault}")
    # Only a face set's header, which comes late in the file, shows that records without an image are meant.
    for offset in () if is_face_set else key_ranges:
        found.bad_images += 1
        show(f"{_place(offset, index)}: it has no image")
    return found


def _checked(stretch: Stretch, *, decode: bool) -> Stretch:
    if decode and stretch.record is not None:
        try:
            _native.image_decode(unpack(stretch.record)[1], None)
        except MXNetError as error:
            return stretch._replace(fault=str(error))
    return stretch


def _check_index(index: _Index, path: str, found: _Findings) -> int:
    astray = index.offsets[~np.isin(index.offsets, found.offsets) & ~np.isin(index.offsets, found.damaged)]
    unlisted = np.setdiff1d(np.asarray(found.offsets), index.offsets)
    for offsets, fault in ((astray, "no record begins there"), (unlisted, "it is not listed")):
        for offset in offsets[:_INDEX_FAULTS_SHOWN].tolist():
            show(f"{path}, {_place(offset, index)}: {fault}")
        if len(offsets) > _INDEX_FAULTS_SHOWN:
            show(f"{path}: and {len(offsets) - _INDEX_FAULTS_SHOWN:,} more such")
    if index.repeated_keys:
        show(f"{path}: {counted(index.repeated_keys, 'record')} cannot be read by key, since a later one has the same")
    return len(astray) + len(unlisted) + index.repeated_keys


def _rebuild(path: str, old: _Index | None, found: _Findings, faults: int) -> None:
    if not found.offsets and found.damaged:
        raise CommandError(f'there is no whole record, so "{path}" is not written')
    keys: Iterable[object]
    if old is not None and not old.repeated_keys and np.isin(found.offsets, old.offsets).all():
        if not faults and len(old.offsets) == len(found.offsets):
            show(f"{path}: it fits, and stays as it is")
            return
        keys, origin = map(old.key_at, found.offsets), "the keys that they had"
    elif len(np.unique(found.ids)) == len(found.offsets):
        keys, origin = found.ids, "their ids as keys"
    else:
        keys, origin = range(len(found.offsets)), "the keys 0, 1, 2 and so on"
    if os.path.isfile(path):
        names = (f"{path}.old{number or ''}" for number in itertools.count())
        kept = next(name for name in names if not os.path.lexists(name))
        with open(path, "rb") as file:
            _native.file_save(kept, file.read(), None)
        show(f"{path}: the old index is now {kept}")
    lines = (f"{key}\t{offset}" for key, offset in zip(keys, found.offsets, strict=True))
    _native.file_save(path, as_lines(lines), None)
    show(f"{path}: written for {counted(len(found.offsets), 'record')}, with {origin}")
