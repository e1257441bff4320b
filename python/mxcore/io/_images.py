"""The iterator over image records."""

from __future__ import annotations

import os

from mxcore import _native
from mxcore._options import Path, options_of
from mxcore._seeds import next_seed
from mxcore.io._built_in import CoreIter
from mxcore.symbol.symbol import Symbol, handle_of


class ImageRecordIter(CoreIter):
    """Decoded and augmented images from RecordIO files. The keywords are MXNet's; docs/images.md describes them.

    The order follows `seed`, or else mx.random.seed, and so does the augmentation unless `seed_aug` is given.
    """

    _core_name = "ImageRecordIter"

    def __init__(
        self,
        path_imgrec: Path,
        *,
        path_imgidx: Path | None = None,
        path_imglist: Path | None = None,
        mean_img: Path | None = None,
        seed: int | None = None,
        **options: object,
    ) -> None:
        words: dict[str, str | bytes] = {
            **options_of({**options, "seed": next_seed("iterator") if seed is None else seed})
        }
        paths = {
            "path_imgrec": path_imgrec,
            "path_imgidx": path_imgidx,
            "path_imglist": path_imglist,
            "mean_img": mean_img,
        }
        words.update({key: os.fsencode(path) for key, path in paths.items() if path is not None})
        super().__init__(_native.iterator_create(self._core_name, words))

    @property
    def num_samples(self) -> int:
        """Of all shards together."""
        return _native.iterator_sample_count(self._handle)

    @property
    def skipped(self) -> int:
        """How many bad records `skip_bad_records` has left out of the batches given so far, in all epochs."""
        return _native.iterator_skipped(self._handle)

    @property
    def preprocessing(self) -> dict[str, str]:
        """The options for `Model.with_preprocessing`: this iterator's, with all chance taken out."""
        words = _native.iterator_preprocessing(self._handle)
        return dict(zip(words[::2], words[1::2], strict=True))

    @property
    def class_names(self) -> list[str]:
        """The lines of the ".classes" file beside the ".rec" file, if there is one."""
        return _native.iterator_class_names(self._handle)

    def annotate(self, symbol: Symbol) -> Symbol:
        """The graph with `preprocessing` and `class_names` noted on its input, so that its checkpoints have them."""
        return Symbol(_native.iterator_annotate(self._handle, handle_of(symbol, "the graph")))


class ImageRecordUInt8Iter(ImageRecordIter):
    """ImageRecordIter with the dtype uint8: the pixels as they are."""

    _core_name = "ImageRecordUInt8Iter"


class ImageRecordInt8Iter(ImageRecordIter):
    """ImageRecordIter with the dtype int8: the pixels less the rounded mean."""

    _core_name = "ImageRecordInt8Iter"
