"""Which pictures go into which record file, and with which labels."""

import collections
import hashlib
import os
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import NamedTuple

from mxcore import _native
from mxcore._cli.console import CommandError, counted, printable, say
from mxcore._dtypes import to_numpy

# What macOS and Synology's file servers leave among pictures, with pictures' suffixes.
_SYSTEM_FOLDERS = ("__MACOSX", "@eaDir")
_SPLITS = {"train", "training", "val", "valid", "validation", "test", "testing"}


class Picture(NamedTuple):
    id: int
    labels: tuple[float, ...]
    path: str


@dataclass
class PictureList:
    root: str
    """What the paths are relative to."""
    pictures: list[Picture]
    class_names: list[str]


def read_list(path: str, root: str | None, class_names: list[str]) -> PictureList:
    ids, paths, labels, lengths = _native.image_list_load(path)
    values, start, pictures = to_numpy(labels), 0, []
    for word, relative, length in zip(ids, paths, to_numpy(lengths).tolist(), strict=True):
        pictures.append(Picture(int(word), tuple(values[start : start + length].tolist()), relative))
        start += length
    if not pictures:
        raise CommandError(f'"{path}" lists no pictures')
    return PictureList(os.path.dirname(path) if root is None else root, pictures, class_names)


def expect_within_root(listed: PictureList, source: str) -> None:
    """A list from elsewhere must not choose which of the user's files are packed. Links in the root are the user's."""
    named, real = PurePath(os.path.abspath(listed.root)), PurePath(os.path.realpath(listed.root))

    def is_within(path: str) -> bool:
        climbs = ".." in path.split("/")
        if not climbs and (not os.path.isabs(path) or PurePath(path).is_relative_to(named)):
            return True
        return PurePath(os.path.realpath(os.path.join(listed.root, path))).is_relative_to(real)

    for picture in listed.pictures:
        if not all(map(is_within, {picture.path, picture.path.replace("\\", "/")})):
            raise CommandError(
                f'"{source}" names "{picture.path}", which is outside "{listed.root or "."}"; '
                "give --root for another folder, or --allow-outside if you trust the list"
            )


def list_folder(root: str, suffixes: Sequence[str], class_names: list[str], *, recursive: bool) -> PictureList:
    """A class is a folder in `root` with all that is below it, or with `recursive` any folder that has pictures."""
    by_class: dict[str, list[str]] = collections.defaultdict(list)
    strays: collections.Counter[str] = collections.Counter()
    for path in _files_below(root, "", ()):
        if (suffix := os.path.splitext(path)[1].lower()) in suffixes:
            folder = os.path.dirname(path)
            by_class[folder if recursive else folder.partition("/")[0]].append(path)
        else:
            strays[suffix or "no suffix"] += 1
    if strays:
        kinds = ", ".join(f"{suffix}: {count:,}" for suffix, count in strays.most_common(5))
        say(f"passed over {counted(strays.total(), 'file')} without a picture's suffix ({kinds})")
    if not by_class:
        raise CommandError(f'"{root}" has no pictures with the suffixes {" ".join(suffixes)}')
    if len(by_class) > 1 and not recursive and (loose := by_class.pop("", None)):
        say(f'passed over {counted(len(loose), "picture")} in no class\'s folder, such as "{loose[0]}"')
    if "" not in by_class and (empty := set(_folders_in(root)) - {folder.partition("/")[0] for folder in by_class}):
        say(f'made no class of {counted(len(empty), "folder")} without pictures, such as "{min(empty)}"')

    folders = sorted(by_class, key=lambda folder: folder.split("/"))
    names = [_class_name(folder or os.path.basename(os.path.abspath(root))) for folder in folders]
    if len(names) > 1 and {name.lower() for name in names} <= _SPLITS:
        example = os.path.join(root, folders[0])
        say(f'the classes are {", ".join(names)}; if those are splits, pack each by itself, such as "{example}"')
    labels = _labels_by_name(names, class_names) if class_names else range(len(names))
    labelled = ((label, path) for label, folder in zip(labels, folders, strict=True) for path in by_class[folder])
    pictures = [Picture(number, (float(label),), path) for number, (label, path) in enumerate(labelled)]
    return PictureList(root, pictures, class_names or names)


def _folders_in(root: str) -> list[str]:
    names = (name for name in os.listdir(root) if not name.startswith(".") and name not in _SYSTEM_FOLDERS)
    return [name for name in names if os.path.isdir(os.path.join(root, name))]


def _files_below(root: str, folder: str, ancestors: tuple[str, ...]) -> Iterator[str]:
    """A folder's own files first, and all in the order of their names. Links are followed, but not in circles."""
    real = os.path.realpath(os.path.join(root, folder))
    if real in ancestors:
        return
    with os.scandir(os.path.join(root, folder)) as entries:
        found = sorted((each.is_dir(), each.name) for each in entries if not each.name.startswith("."))
    for is_folder, name in found:
        if not is_folder:
            yield os.path.join(folder, name)
        elif name not in _SYSTEM_FOLDERS:
            yield from _files_below(root, os.path.join(folder, name), (*ancestors, real))


def _class_name(folder: str) -> str:
    """One line that is not blank, with accents spelt alike whichever system made the folder."""
    name = printable(unicodedata.normalize("NFC", folder)).replace("\ufeff", "").strip()
    # As a reader of the names would, which takes these for a spreadsheet's.
    if name.count('"') == 2 and name[0] == name[-1] == '"':
        name = name[1:-1].strip()
    return name or ascii(folder)


def _labels_by_name(names: Sequence[str], class_names: Sequence[str]) -> list[int]:
    labels = {_class_name(name): label for label, name in enumerate(class_names)}
    if unknown := [name for name in names if name not in labels]:
        raise CommandError(f'the folder "{unknown[0]}" is not among the {len(class_names):,} names of --classes')
    return [labels[name] for name in names]


def shuffled(pictures: Sequence[Picture], seed: int, purpose: str) -> list[Picture]:
    """Sorted by a hash, which no version of Python changes, and which more pictures leave as it was."""
    return sorted(pictures, key=lambda each: hashlib.sha256(os.fsencode(f"{purpose} {seed} {each.path}")).digest())


def split(pictures: Sequence[Picture], shares: Mapping[str, float], seed: int) -> dict[str, list[Picture]]:
    """Each part gets its share of every class. The first part has a picture of each, and all that is left over."""
    by_label = collections.defaultdict(list)
    for picture in shuffled(pictures, seed, "split"):
        by_label[picture.labels].append(picture)
    are_classes = 2 * len(by_label) <= len(pictures)
    groups = [by_label[label] for label in sorted(by_label)] if are_classes else [shuffled(pictures, seed, "split")]

    first, *others = shares
    part_of: dict[int, str] = {}
    # A small class cannot give its exact share, so what is owed passes on to the next.
    owed = dict.fromkeys(others, 0.0)
    for group in groups:
        size = len(group)
        for part in others:
            owed[part] += shares[part] * size
            while owed[part] >= 1 / 2 and len(group) > 1:
                part_of[group.pop().id] = part
                owed[part] -= 1
    return {part: [each for each in pictures if part_of.get(each.id, first) == part] for part in shares}
