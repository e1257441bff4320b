"""Draws a contact sheet of samples with their labels, augmented as `mxcore train` would with the same flags."""

import argparse
import math
import os

import numpy as np

from mxcore import _native, image
from mxcore._cli import augmentation, survey
from mxcore._cli.arguments import integer
from mxcore._cli.console import CommandError, counted, show
from mxcore._cli.font import LINE_HEIGHT, draw_text
from mxcore._cli.training_data import count_pictures, record_source
from mxcore._dtypes import Array
from mxcore._folders import make_folder_for
from mxcore.io import ImageRecordIter

_LEAST_TILE = 104  # pixels, so that a caption fits
_GAP = 8
_PAPER, _INK = 245, 30


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE.rec OUT.png [FLAG ...]"
    parser.add_argument("records", metavar="FILE.rec")
    parser.add_argument("sheet", metavar="OUT.png", help="or .jpg")
    parser.add_argument("--count", type=integer(1, 1024), default=32, metavar="N", help="how many samples (32)")
    parser.add_argument("--seed", type=integer(0, 2**31 - 1), default=0, metavar="N", help="as for train (0)")
    parser.add_argument("--plain", action="store_true", help="show what validation and serving see")
    parser.add_argument("--skip-bad-records", action="store_true", help="leave bad records out")
    parser.add_argument("--overwrite", action="store_true", help="replace OUT if it is there already")
    augmentation.add_flags(parser)


def run(flags: argparse.Namespace) -> int:
    suffix = os.path.splitext(flags.sheet)[1].lower()
    if suffix not in (".png", ".jpg", ".jpeg"):
        raise CommandError(f'the sheet is "{flags.sheet}", expected a name that ends in .png or .jpg')
    if os.path.lexists(flags.sheet) and not flags.overwrite:
        raise CommandError(f'"{flags.sheet}" is there already; choose another OUT, or give --overwrite')
    pictures = survey.look_at_pictures(flags.records)
    make_folder_for(flags.sheet)
    source = record_source(flags.records, None)
    source |= {"label_width": pictures.label_width, "skip_bad_records": flags.skip_bad_records}
    total = count_pictures(source)
    shape = flags.image_shape or augmentation.image_shape(pictures, total)
    options = (augmentation.plain_options if flags.plain else augmentation.random_options)(flags, pictures, shape)
    size = min(flags.count, total)
    with ImageRecordIter(**source, **options, batch_size=size, shuffle=True, seed=flags.seed) as data:
        batch = next(data)
        names = data.class_names
    count = size - (batch.pad or 0)
    if count == 0:
        raise CommandError(f'the samples drawn from "{flags.records}" are all bad; `mxcore verify` says why')
    samples = batch.data[0].asnumpy()[:count, :3].transpose(0, 2, 3, 1).round().clip(0, 255).astype(np.uint8)
    captions = [_caption(labels, names) for labels in (batch.label or [])[0].asnumpy().reshape(size, -1)[:count]]
    _native.file_save(flags.sheet, image.imencode(_sheet(samples, captions), suffix), None)
    spelt = "x".join(map(str, shape))
    show(f"wrote {flags.sheet}: {counted(count, 'sample')} as {spelt}; augmentation: {augmentation.described(options)}")
    return 0


def _caption(labels: Array, names: list[str]) -> str:
    words = [f"{label:.8g}" if label.is_integer() else f"{label:.4g}" for label in map(float, labels)]
    if len(words) == 1 and words[0].isdecimal() and int(words[0]) < len(names):
        words.append(names[int(words[0])])
    return " ".join(words)


def _sheet(samples: Array, captions: list[str]) -> Array:
    zoom = math.ceil(_LEAST_TILE / max(samples.shape[1:3]))
    height, width = zoom * samples.shape[1], zoom * samples.shape[2]
    text_zoom = 2 if width >= 200 else 1
    text_width = max(width, _LEAST_TILE)
    across, down = text_width + _GAP, height + LINE_HEIGHT * text_zoom + _GAP
    columns = min(len(samples), math.ceil(math.sqrt(1.6 * len(samples) * down / across)))
    sheet = np.full((math.ceil(len(samples) / columns) * down + _GAP, columns * across + _GAP, 3), _PAPER, np.uint8)
    for index, (sample, caption) in enumerate(zip(samples, captions, strict=True)):
        top, left = _GAP + index // columns * down, _GAP + index % columns * across
        sheet[top : top + height, left : left + width] = _enlarged(sample, zoom)
        ink = _enlarged(draw_text(caption, text_width // text_zoom), text_zoom)
        sheet[top + height :, left:][: ink.shape[0], : ink.shape[1]][ink] = _INK
    return sheet


def _enlarged(pixels: Array, zoom: int) -> Array:
    return pixels.repeat(zoom, axis=0).repeat(zoom, axis=1)
