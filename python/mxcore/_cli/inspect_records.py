"""What `mxcore inspect` says of a record file."""

import argparse
import collections
import itertools
import json
import math
import os
from typing import Any

import numpy as np

from mxcore import _native
from mxcore._cli.arguments import integer
from mxcore._cli.console import Progress, counted, show, show_table
from mxcore._cli.record_walk import Stretch, beside, holds_images, is_key_range, unpacked, walk
from mxcore.base import MXNetError

_CLASSES_SHOWN = 20
_SIZES_SAMPLED = 32


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("record files").add_argument
    add("--records", type=integer(0), default=5, metavar="N", help="list the first N records (default: 5)")
    add("--limit", type=integer(1), default=200_000, metavar="N", help="read at most N records (default: 200000)")


def run(options: argparse.Namespace) -> int:
    path = options.file[: -len(".idx")] + ".rec" if options.file.lower().endswith(".idx") else options.file
    has_images = holds_images(path)
    facts = {"file": path, "bytes": os.path.getsize(path), **_index_facts(path)}
    facts |= _content_facts(path, options.limit, has_images=has_images)
    facts["first_records"] = [_record_facts(each, has_images) for each in itertools.islice(walk(path), options.records)]
    if options.json:
        print(json.dumps(facts, indent=2))
    else:
        _show(facts)
    return 0


def _index_facts(path: str) -> dict[str, Any]:
    index_path = beside(path, ".idx")
    if not os.path.lexists(index_path):
        return {"index": None}
    try:
        index = _native.record_index_open(_native.record_reader_open(path), os.fsencode(index_path))
    except MXNetError as error:
        return {"index": index_path, "index_fault": str(error)}
    return {"index": index_path, "index_entries": _native.record_index_count(index)}


def _content_facts(path: str, limit: int, *, has_images: bool) -> dict[str, Any]:
    kinds: collections.Counter[str] = collections.Counter()
    widths: collections.Counter[int] = collections.Counter()
    labels: collections.Counter[float] = collections.Counter()
    sizes: collections.Counter[str] = collections.Counter()
    size, end = os.path.getsize(path), 0
    with Progress("reading", size) as bar:
        for stretch in itertools.islice(walk(path), limit):
            bar.advance(end := stretch.end)
            parts = unpacked(stretch.record) if has_images and stretch.record is not None else None
            if parts is None or not parts[1]:
                is_range = parts is not None and is_key_range(*parts)
                kinds["damaged" if stretch.record is None else "key_ranges" if is_range else "others"] += 1
                continue
            kinds["images"] += 1
            values = np.atleast_1d(parts[0].label)
            widths[len(values)] += 1
            if len(values) == 1:
                labels[float(values[0])] += 1
            if kinds["images"] <= _SIZES_SAMPLED:
                sizes[_size_of(parts[1])] += 1

    facts = {"records": kinds.total(), "read_all": end == size}
    facts |= {kind: kinds[kind] for kind in ("images", "key_ranges", "others", "damaged")}
    return facts | {
        "label_widths": sorted(widths),
        "sizes": dict(sizes.most_common()),
        "classes": _classes(path, labels),
    }


def _classes(path: str, labels: collections.Counter[float]) -> list[dict[str, Any]]:
    """None unless the labels are whole numbers."""
    if not all(label >= 0 and label.is_integer() for label in labels):
        return []
    names_path = beside(path, ".classes")
    names = dict(enumerate(_native.class_names_load(names_path))) if os.path.isfile(names_path) else {}
    present = sorted(set(map(int, labels)) | set(names)) if labels else []
    return [{"label": label, "name": names.get(label), "images": labels[label]} for label in present]


def _size_of(image: bytes) -> str:
    try:
        height, width, channels = _native.tensor_shape(_native.image_decode(image, {"channels": "0"}))
    except MXNetError:
        return "unreadable"
    return f"{width}x{height} {'grey' if channels == 1 else 'colour'}"


def _record_facts(stretch: Stretch, has_images: bool) -> dict[str, Any]:
    if stretch.record is None:
        return {"offset": stretch.offset, "bytes": stretch.end - stretch.offset, "fault": stretch.fault}
    facts: dict[str, Any] = {"offset": stretch.offset, "bytes": len(stretch.record)}
    if has_images and (parts := unpacked(stretch.record)):
        header, image = parts
        # By way of text, which has a float32's shortest digits. JSON has no NaN.
        labels = [float(str(each)) for each in np.array(header.label, np.float32, ndmin=1)]
        facts["labels"] = [each if math.isfinite(each) else None for each in labels]
        facts |= {"id": header.id, "image": _size_of(image) if image else None}
    return facts


def _show(facts: dict[str, Any]) -> None:
    extent = counted(facts["records"], "record")
    extent = extent if facts["read_all"] else f"of which the first {extent} were read (see --limit)"
    show(f"{facts['file']}: {counted(facts['bytes'], 'byte')}, {extent}")
    if "index_entries" in facts:
        show(f"index: {facts['index']}, {counted(facts['index_entries'], 'entry', 'entries')}")
    else:
        show(f"index: {facts.get('index_fault', 'none')}")
    for kind, words in (
        ("images", "images"),
        ("key_ranges", "header and identity records of a face set"),
        ("others", "records without an image"),
        ("damaged", "damaged stretches, which mxcore verify lists"),
    ):
        if facts[kind]:
            show(f"{words}: {facts[kind]:,}")
    if widths := facts["label_widths"]:
        show(f"labels of an image: {widths[0]}" + (f" to {widths[-1]}" if len(widths) > 1 else ""))
        sizes = [f"{size} ({count})" for size, count in facts["sizes"].items()]
        show(f"sizes of the first images: {', '.join(sizes[:4])}{', ...' if sizes[4:] else ''}")
    if classes := facts["classes"]:
        counts = [each["images"] for each in classes]
        show(f"classes: {len(classes):,}, with {min(counts):,} to {max(counts):,} images each")
        show()
        rows = [(each["label"], f"{each['images']:,}", each["name"] or "") for each in classes[:_CLASSES_SHOWN]]
        show_table([("label", "images", "name"), *rows], ">><")
        if len(classes) > _CLASSES_SHOWN:
            show(f"and {len(classes) - _CLASSES_SHOWN:,} more, which --json lists")
    if facts["first_records"]:
        show()
        show_table([("offset", "bytes", "id", "image", "labels"), *map(_row, facts["first_records"])], ">>><<")


def _row(record: dict[str, Any]) -> tuple[object, ...]:
    labels = ["non-finite" if each is None else str(each).removesuffix(".0") for each in record.get("labels", [])]
    shown = " ".join(labels[:8]) + (" ..." if labels[8:] else "")
    return (
        record["offset"],
        record["bytes"],
        record.get("id", ""),
        record.get("image") or record.get("fault", ""),
        shown,
    )
