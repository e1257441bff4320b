"""Packs a folder with a folder of pictures for each class, or the pictures of a .lst file, into PREFIX.rec.

It also writes the index, PREFIX.idx, and the names of the classes, PREFIX.classes. A picture is stored as it is
unless a flag asks for a change. One that cannot be read is reported and left out.
"""

import argparse
import contextlib
import functools
import math
import os
from collections.abc import Iterator

import numpy as np

from mxcore import _native
from mxcore._cli.arguments import integer, real
from mxcore._cli.console import CommandError, Progress, counted, explain, say, show
from mxcore._cli.parallel import in_order, processors
from mxcore._cli.picture_list import Picture, PictureList, expect_within_root, list_folder, read_list, shuffled, split
from mxcore._cli.record_walk import as_lines, beside
from mxcore._dtypes import to_numpy
from mxcore._options import options_of
from mxcore.base import MXNetError
from mxcore.recordio import IRHeader, MXIndexedRecordIO, pack, pack_img

_SUFFIXES = [".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp"]
_CHANGES = ("resize", "center_crop", "color", "encoding", "quality")
_CHANNELS = {None: 3, 1: 3, 0: 1, -1: 0}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="FOLDER", help="the folder of classes, or a .lst file")
    parser.add_argument("prefix", metavar="PREFIX", help="the files to write, without their suffixes")
    parser.add_argument("--overwrite", action="store_true", help="replace files that are there already")
    parser.add_argument("--list", action="store_true", help="write PREFIX.lst and no records")
    parser.add_argument("--num-thread", type=integer(1, 1024), metavar="N", help="default: one for each processor")

    add = parser.add_argument_group("pictures and labels").add_argument
    add("--root", metavar="FOLDER", help="where a list's paths start (default: the list's folder)")
    add("--allow-outside", action="store_true", help="let a list's paths lead out of that folder")
    add("--classes", metavar="FILE", help="the classes' names, one a line, in the order of their labels")
    add("--exts", nargs="+", default=_SUFFIXES, metavar="SUFFIX", help=f"default: {' '.join(_SUFFIXES)}")
    add("--recursive", action="store_true", help="make a class of every folder with pictures, at any depth")
    add("--pack-label", action="store_true", help="store all of a line's labels, and not just the first")

    add = parser.add_argument_group("order and splits").add_argument
    add("--seed", type=integer(0), default=0, help="of the shuffle and the split (default: 0)")
    add("--no-shuffle", action="store_true", help="keep a folder's order; a list's is always kept")
    add("--val-ratio", type=real(0, 1), metavar="SHARE", help="put this share of each class in PREFIX_val")
    add("--test-ratio", type=real(0, 1), default=0, metavar="SHARE", help="and this in PREFIX_test")
    add("--train-ratio", type=real(0, 1), metavar="SHARE", help="or this in PREFIX_train, and the rest in PREFIX_val")
    add("--chunks", type=integer(1), default=1, metavar="N", help="cut each file into PREFIX_0, PREFIX_1, ...")

    add = parser.add_argument_group("changes to the pictures").add_argument
    add("--resize", type=integer(0, 1 << 14), metavar="PIXELS", help="scale the shorter side to this")
    add("--center-crop", action="store_true", default=None, help="keep the central square")
    add("--color", type=int, choices=(1, 0, -1), help="1 for colour (the default), 0 for grey, -1 for either")
    add("--encoding", choices=(".jpg", ".png"), help="default: .jpg")
    add("--quality", type=integer(0, 100), metavar="N", help="of JPEG (default: 95), or PNG's compression from 0 to 9")
    add("--pass-through", action="store_true", help="change nothing, which is the default")


def run(options: argparse.Namespace) -> int:
    options.resize = options.resize or None
    options.changes = [name for name in _CHANGES if getattr(options, name) is not None]
    if options.pass_through and options.changes:
        raise CommandError(f"--pass-through rules out --{options.changes[0].replace('_', '-')}")
    prefix = beside(options.prefix, "")
    if os.path.basename(prefix) in ("", ".", ".."):
        raise CommandError(f'PREFIX is the folder "{prefix}", expected a name in one, such as "data/pets"')
    shares = _shares(options)
    listed = _pictures(options)
    parts = _parts(listed.pictures, prefix, shares, options)

    names_paths = _names_paths(parts, listed)
    targets = [stem + suffix for stem in parts for suffix in ([".lst"] if options.list else [".rec", ".idx"])]
    if not options.overwrite and (taken := [path for path in targets + names_paths if os.path.lexists(path)]):
        raise CommandError(f'"{taken[0]}" is there already; choose another PREFIX, or give --overwrite')
    os.makedirs(os.path.dirname(prefix) or ".", exist_ok=True)

    if options.overwrite and listed.class_names:
        # Names that seem to be there may be pending from a killed run, and would lapse with the old records.
        names_paths = [stem + ".classes" for stem in parts]
    names = dict.fromkeys(names_paths, as_lines(map(_spelt_name, listed.class_names)))
    counts = _write_lists(parts, names) if options.list else _write_records(parts, names, listed, options)
    classes = f", {counted(len(listed.class_names), 'class', 'classes')}" if listed.class_names else ""
    for stem, count in counts.items():
        show(f"{stem}{'.lst' if options.list else '.rec'}: {counted(count, 'picture')}{classes}")
    if unread := len(listed.pictures) - sum(counts.values()):
        say(f"left out {counted(unread, 'picture')} that could not be read")
    return 0


def _pictures(options: argparse.Namespace) -> PictureList:
    class_names = [] if options.classes is None else _native.class_names_load(options.classes)
    if os.path.isdir(options.source):
        if options.root is not None:
            raise CommandError(f'--root is for a list, and "{options.source}" is a folder')
        suffixes = ["." + each.lower().lstrip(".") for each in options.exts]
        listed = list_folder(options.source, suffixes, class_names, recursive=options.recursive)
        if not options.no_shuffle:
            listed.pictures = shuffled(listed.pictures, options.seed, "order")
        return listed

    if not os.path.lexists(options.source) and os.path.isdir(options.prefix):
        raise CommandError(
            f'there is no "{options.source}"; unlike im2rec, pack takes the pictures\' folder or list first, '
            "and then the PREFIX to write"
        )
    if not class_names and os.path.isfile(names_path := os.path.splitext(options.source)[0] + ".classes"):
        class_names = _native.class_names_load(names_path)
    listed = read_list(options.source, options.root, class_names)
    if not options.allow_outside and not options.list:
        expect_within_root(listed, options.source)
    if not options.pack_label and not options.list and any(len(each.labels) > 1 for each in listed.pictures):
        say("only the first label of each line is stored; --pack-label stores them all")
    _note_unusable_labels(listed.pictures, None if options.pack_label or options.list else 1)
    return listed


def _note_unusable_labels(pictures: list[Picture], stored: int | None) -> None:
    """They are kept, as im2rec keeps them, since a program may take NaN for a missing label and mask it."""
    if unusable := [each for each in pictures if not all(map(math.isfinite, each.labels[:stored]))]:
        say(
            f'a label is NaN or infinite for {counted(len(unusable), "picture")}, such as "{unusable[0].path}"; '
            "it is stored so, but is no class to train on"
        )


def _shares(options: argparse.Namespace) -> dict[str, float]:
    """By the suffix of each part's name. Training comes first."""
    train, validation, test = options.train_ratio, options.val_ratio, options.test_ratio
    if validation is None:
        validation = 0 if train is None else max(0, round(1 - train - test, 9))
    if train is None:
        train = round(1 - validation - test, 9)
    if train <= 0 or not math.isclose(train + validation + test, 1):
        raise CommandError(
            f"the shares for training, validation and test are {max(train, 0):g}, {validation:g} and {test:g}; "
            "they must add up to 1, and leave some for training"
        )
    shares = {suffix: share for suffix, share in (("_train", train), ("_val", validation), ("_test", test)) if share}
    return shares if len(shares) > 1 else {"": 1}


def _parts(
    pictures: list[Picture], prefix: str, shares: dict[str, float], options: argparse.Namespace
) -> dict[str, list[Picture]]:
    """By each file's path without its suffix."""
    parts = {}
    for suffix, part in (split(pictures, shares, options.seed) if len(shares) > 1 else {"": pictures}).items():
        if len(part) < options.chunks:
            raise CommandError(f'too few pictures: "{prefix}{suffix}" would get {len(part)} of the {len(pictures):,}')
        for chunk in range(options.chunks):
            stem = f"{prefix}_{chunk}{suffix}" if options.chunks > 1 else prefix + suffix
            parts[stem] = part[chunk * len(part) // options.chunks : (chunk + 1) * len(part) // options.chunks]
    return parts


def _names_paths(parts: dict[str, list[Picture]], listed: PictureList) -> list[str]:
    """The files of class names that have to be written."""
    paths = []
    for path in (stem + ".classes" for stem in parts):
        if not listed.class_names:
            if os.path.exists(path):
                say(f'"{path}" is kept, and will be taken for the names of these classes')
            continue
        with contextlib.suppress(MXNetError):
            if _native.class_names_load(path) == listed.class_names:
                continue
        paths.append(path)
    return paths


def _spelt_name(name: str) -> str:
    """In quotes where a file that began with it might be taken for JSON, a web page or the like."""
    return f'"{name}"' if name.startswith(("{", "[", "<")) and '"' not in name else name


def _write_lists(parts: dict[str, list[Picture]], names: dict[str, bytes]) -> dict[str, int]:
    def line(picture: Picture) -> str:
        if any(letter in picture.path for letter in "\t\r\n"):
            raise CommandError(f'a list cannot hold "{picture.path}", which has a tab or a line end in it')
        # A reader takes spaces and quotes off a field.
        path = f"./{picture.path}" if picture.path.startswith((" ", "\xa0", '"')) else picture.path
        return "\t".join([str(picture.id), *(f"{label:.9g}" for label in picture.labels), path])

    contents = {stem: as_lines(map(line, part)) for stem, part in parts.items()}
    for stem, content in contents.items():
        path = stem + ".classes"
        _native.file_save(stem + ".lst", content, [os.fsencode(path), names[path]] if path in names else None)
    return {stem: len(part) for stem, part in parts.items()}


def _write_records(
    parts: dict[str, list[Picture]], names: dict[str, bytes], listed: PictureList, options: argparse.Namespace
) -> dict[str, int]:
    """No file takes its place until all have been written."""
    make = functools.partial(_record_or_fault, root=listed.root, options=options)
    counts, done = dict.fromkeys(parts, 0), 0
    absent = dict(enumerate(listed.class_names))
    with contextlib.ExitStack() as writers, Progress("packing", sum(map(len, parts.values()))) as bar:
        for stem, part in parts.items():
            writer = writers.enter_context(_record_writer(stem, names))
            with contextlib.closing(in_order(make, part, options.num_thread or processors())) as records:
                for picture, record in zip(part, records, strict=True):
                    if isinstance(record, str):
                        say(record)
                    else:
                        writer.write_idx(picture.id, record)
                        counts[stem] += 1
                        if picture.labels[0].is_integer():
                            absent.pop(int(picture.labels[0]), None)
                    bar.advance(done := done + 1)
            if counts[stem] == 0:
                hint = "" if os.path.isdir(options.source) else "; --root says where the list's paths start"
                raise CommandError(f'none of the pictures for "{stem}.rec" could be read, so nothing is written{hint}')
    if absent and os.path.isdir(options.source):
        say(f'no picture was packed for {counted(len(absent), "class", "classes")}, such as "{min(absent.values())}"')
    return counts


@contextlib.contextmanager
def _record_writer(stem: str, names: dict[str, bytes]) -> Iterator[MXIndexedRecordIO]:
    """The class names come last, so that they hold no open file while all the other parts are written."""
    with MXIndexedRecordIO(stem + ".idx", stem + ".rec", "w") as writer:
        yield writer
        if (path := stem + ".classes") in names:
            _native.record_writer_attach(writer._for_writing(), path, names[path])


def _record_or_fault(picture: Picture, root: str, options: argparse.Namespace) -> bytes | str:
    path = os.path.join(root, picture.path)
    if not os.path.exists(path) and os.path.exists(from_windows := path.replace("\\", "/")):
        path = from_windows
    if not os.path.isfile(path):
        hint = ", or the list is not UTF-8" if "\ufffd" in path else ""
        return f'"{path}": there is no such file{hint}'
    label = picture.labels if options.pack_label and len(picture.labels) > 1 else picture.labels[0]
    try:
        with open(path, "rb") as file:
            return _record(IRHeader(0, label, picture.id, 0), file.read(), options)
    except OSError as error:
        return explain(error)
    except MXNetError as error:
        return f'"{path}": {error}'


def _record(header: IRHeader, encoded: bytes, options: argparse.Namespace) -> bytes:
    # Decoded in any case, so that a bad picture is found now and not in the middle of training.
    tensor = _native.image_decode(encoded, options_of({"channels": _CHANNELS[options.color], "channel_order": "bgr"}))
    if not options.changes:
        return pack(header, encoded)
    height, width, _ = _native.tensor_shape(tensor)
    side = min(height, width)
    if options.center_crop:
        top, left = (height - side) // 2, (width - side) // 2
        tensor = _native.tensor_wrap(np.ascontiguousarray(to_numpy(tensor)[top : top + side, left : left + side]))
        height = width = side
    if options.resize not in (None, side):
        height, width = height * options.resize // side, width * options.resize // side
        tensor = _native.image_resize(tensor, height, width, {"inter_method": "1"})
    quality = 95 if options.quality is None else options.quality
    return pack_img(header, to_numpy(tensor), quality, options.encoding or ".jpg")
