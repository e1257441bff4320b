"""The forms in which a caller may hand over an encoded image."""

import os
from typing import Any, BinaryIO, TypeAlias

import numpy as np

from mxcore._dtypes import Array
from mxcore._options import Path
from mxcore.base import MXNetError
from mxcore.ndarray.ndarray import NDArray

ImageBytes: TypeAlias = bytes | bytearray | memoryview | NDArray | Array
ImageSource: TypeAlias = ImageBytes | BinaryIO | str | os.PathLike[str]


def buffer_of(image: ImageBytes) -> Array:
    """The bytes of a file, without a copy."""
    if isinstance(image, bytes | bytearray | memoryview):
        return np.frombuffer(image, np.uint8)
    if not isinstance(image, NDArray | np.ndarray):
        raise MXNetError(f"an encoded image is bytes, not {type(image).__name__}")
    array = image.asnumpy() if isinstance(image, NDArray) else image
    # OpenCV's encoder gives a column.
    if array.dtype != np.uint8 or array.shape[1:] not in ((), (1,)):
        raise MXNetError(f"expected the bytes of an image file, not an array of {array.dtype} with shape {array.shape}")
    return np.ascontiguousarray(array).reshape(-1)


def name_of(path: Path) -> str:
    return os.fsencode(path).decode("utf-8", "backslashreplace")


def read_image_file(path: Path) -> bytes:
    try:
        with open(os.fspath(path), "rb") as file:
            return file.read()
    except OSError as error:
        raise MXNetError(f'cannot read "{name_of(path)}": {error.strerror}') from None


def is_one(images: object) -> bool:
    if hasattr(images, "read"):  # a file is iterable too, by lines
        return True
    return isinstance(images, str | os.PathLike | bytes | bytearray | memoryview | NDArray | np.ndarray)


def named_images(images: Any) -> tuple[dict[str, Array], list[int]]:
    """The distinct ones of one or several images, by the names that messages give them, and which each given one is."""
    named: dict[str, Array] = {}
    names = []
    alone = is_one(images)
    for index, image in enumerate([images] if alone else images):
        is_path = isinstance(image, str | os.PathLike)
        names.append(name_of(image) if is_path else "" if alone else f"<image {index}>")
        if names[-1] not in named:
            content = read_image_file(image) if is_path else image.read() if hasattr(image, "read") else image
            named[names[-1]] = buffer_of(content)
    places = {name: place for place, name in enumerate(named)}
    return named, [places[name] for name in names]
