"""Looking into record files for what the user need not say: how large the pictures are, and how many classes."""

import os
import re
import statistics
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mxcore import _native, image, recordio
from mxcore._cli.console import CommandError, Progress
from mxcore._cli.record_walk import beside, unpacked, walk
from mxcore.base import MXNetError

_SAMPLES = 48
_RECORD_NAME = re.compile(r"[^.].*\.rec(\.part.*)?", re.IGNORECASE)
_LARGEST_LABEL = 2**24  # float32 holds every whole number up to here


@dataclass(frozen=True)
class Pictures:
    """What samples from all over the files have in common. The numbers are medians."""

    height: int
    width: int
    shorter_side: int
    one_size: bool
    grey: bool
    border: int  # the brightness of the outermost pixels
    label_width: int


def record_files(path: str) -> list[str]:
    """The files that ImageRecordIter reads: it also takes a folder, and paths joined by semicolons."""
    files = []
    for part in [path] if os.path.exists(path) else filter(None, path.split(";")):
        if not os.path.isdir(part):
            _expect_file(part)
            files.append(part)
        elif inside := sorted(name for name in os.listdir(part) if _RECORD_NAME.fullmatch(name)):
            files += [os.path.join(part, name) for name in inside]
        else:
            raise CommandError(f'the folder "{part}" has no .rec file; `mxcore pack` makes one of a folder of pictures')
    return files


def _expect_file(path: str) -> None:
    """People give the prefix that they gave to `pack`, which added to it."""
    stem = path.removesuffix(".rec")
    packed = [each for each in (f"{stem}.rec", f"{stem}_train.rec") if os.path.isfile(each)]
    if packed and not os.path.lexists(path):
        raise CommandError(f'there is no "{path}"; did you mean "{packed[0]}"?')


def index_beside(path: str) -> str | None:
    index = beside(path, ".idx")
    return index if os.path.isfile(path) and os.path.isfile(index) else None


def look_at_pictures(path: str) -> Pictures:
    files = record_files(path)
    sizes, borders, label_widths, grey, trouble = [], [], [], True, "it has no records"
    for file in files:
        for record in _spread_over(file, -(-_SAMPLES // len(files))):
            try:
                header, encoded = recordio.unpack(record)
                pixels = image.imdecode(encoded).asnumpy()
            except MXNetError as error:
                trouble = str(error)
                continue
            sizes.append(pixels.shape[:2])
            borders.append(int(np.median(np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]]))))
            label_widths.append(int(np.size(header.label)))
            grey = grey and bool((pixels == pixels[..., :1]).all())
    if not sizes:
        raise CommandError(f'no picture can be read from "{path}": {trouble}')
    if len(set(label_widths)) > 1:
        raise CommandError(
            f'"{path}" has from {min(label_widths)} to {max(label_widths)} labels for a picture, as records for '
            "detection do; expected a class for each"
        )
    middle = statistics.median_low
    return Pictures(
        height=middle(height for height, _ in sizes),
        width=middle(width for _, width in sizes),
        shorter_side=middle(map(min, sizes)),
        one_size=len(set(sizes)) == 1,
        grey=grey,
        border=middle(borders),
        label_width=label_widths[0],
    )


def _spread_over(file: str, count: int) -> Iterator[bytes]:
    """Up to `count` records, passing over damage unless there is nothing else."""
    reader = _native.record_reader_open(file)
    size = os.path.getsize(file)
    offsets = {0, *(_native.record_reader_find(reader, size * part // count) for part in range(1, count))}
    first_error, found = None, False
    for offset in sorted(offsets):
        try:
            record, _ = _native.record_reader_read(reader, offset)
        except MXNetError as error:
            first_error = first_error or error
            continue
        if record is not None:
            found = True
            yield record
    if first_error and not found:
        raise first_error


def count_classes(path: str) -> int:
    """One more than the highest label. It reads every record, and leaves damage for the iterator to report."""
    highest = -1
    for file in record_files(path):
        with Progress("reading labels", os.path.getsize(file)) as progress:
            for stretch in walk(file):
                parts = None if stretch.record is None else unpacked(stretch.record)
                if parts is None or not parts[1]:
                    continue
                label = float(np.ravel(parts[0].label)[0])
                if not (0 <= label <= _LARGEST_LABEL and label.is_integer()):
                    place = f'"{file}": the record at offset {stretch.offset}'
                    raise CommandError(f"{place} has the label {label:g}, expected a class: 0, 1, 2 and so on")
                highest = max(highest, int(label))
                progress.advance(stretch.end)
    return highest + 1
