"""The iterators that the core runs. A batch is a function of the seed, the epoch and its place in that."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from mxcore import _native
from mxcore._closing import Closeable
from mxcore._dtypes import copy_to_numpy, numpy_type
from mxcore._options import Path, options_of
from mxcore._seeds import next_seed
from mxcore.context import cpu
from mxcore.executor import tensors_of
from mxcore.io.io import DataBatch, DataDesc, WholeBatchIter
from mxcore.ndarray._sparse_creation import csr_matrix, is_scipy_matrix
from mxcore.ndarray.ndarray import NDArray, filled


class CoreIter(WholeBatchIter, Closeable):
    _handle: _native.Iterator

    def __init__(self, handle: _native.Iterator, layout: str = "NCHW") -> None:
        self._handle = handle
        self._data, self._labels = (
            [DataDesc(name, shape or (), numpy_type(code), layout) for name, code, shape in types]
            for types in _native.iterator_types(handle)
        )
        super().__init__(self._data[0].shape[0])

    @property
    def provide_data(self) -> list[DataDesc]:
        return list(self._data)

    @property
    def provide_label(self) -> list[DataDesc]:
        return list(self._labels)

    def __len__(self) -> int:
        """The number of batches in this epoch."""
        return _native.iterator_length(self._handle)

    def __bool__(self) -> bool:
        return True

    def reset(self) -> None:
        _native.iterator_reset(self._handle)

    def hard_reset(self) -> None:
        """Goes back to the start of the first epoch."""
        self.seek(0, 0)

    @property
    def position(self) -> tuple[int, int]:
        """The epoch, from 0, and how many of its samples have been given out by all shards together."""
        epoch, sample = _native.iterator_position(self._handle)
        return epoch, sample

    def seek(self, epoch: int, sample: int) -> None:
        """Goes to a `position`, without reading what lies before it."""
        _native.iterator_seek(self._handle, epoch, sample)

    def _fetch(self) -> DataBatch | None:
        batch = _native.iterator_next(self._handle)
        if batch is None:
            return None
        ids = _native.batch_ids(batch)
        return DataBatch(
            [NDArray(tensor) for _, tensor in _native.batch_data(batch)],
            [NDArray(tensor) for _, tensor in _native.batch_labels(batch)],
            _native.batch_padding(batch),
            None if ids is None else copy_to_numpy(ids),
            is_shard=bool(_native.batch_is_shard(batch)),
        )


@contextlib.contextmanager
def delivering(data: object, devices: Sequence[str]) -> Iterator[None]:
    """Meanwhile, an iterator of the core may put its batches on the GPU that is the only one of `devices`.

    A class that is derived elsewhere may well compute on them, and gets them in host memory as ever.
    """
    is_ours = type(data).__module__.startswith("mxcore.")
    if not (isinstance(data, CoreIter) and is_ours and len(devices) == 1 and devices[0].startswith("gpu")):
        yield
        return
    _native.iterator_deliver_to(data._handle, devices[0])
    try:
        yield
    finally:
        _native.iterator_deliver_to(data._handle, None)


def batches_for(data: Iterable[DataBatch], devices: Sequence[str]) -> Iterator[DataBatch]:
    """The batches of `data`, each fetched while `delivering`."""
    batches = iter(data)
    while True:
        with delivering(data, devices):
            batch = next(batches, None)
        if batch is None:
            return
        yield batch


class NDArrayIter(CoreIter):
    """Batches of the rows of arrays. `data` and `label` are each an array, a list or a dict, which is sorted by name.

    An NDArray keeps its dtype and is not copied; anything else becomes float32. A sparse array or matrix gives sparse
    batches. `last_batch_handle` is "pad", "discard" or "roll_over". The shuffle follows `seed`, or else mx.random.seed.
    Other keywords are the core's options, such as `num_parts` and `part_index`.
    """

    def __init__(
        self,
        data: object,
        label: object = None,
        batch_size: int = 1,
        shuffle: bool = False,
        last_batch_handle: str = "pad",
        data_name: str = "data",
        label_name: str = "softmax_label",
        layout: str = "NCHW",
        *,
        seed: int | None = None,
        **options: object,
    ) -> None:
        inputs, labels = _sources(data, data_name), _sources(label, label_name)
        options |= {"batch_size": batch_size, "shuffle": bool(shuffle), "last_batch_handle": last_batch_handle}
        spelt = options_of({**options, "seed": _order_seed(shuffle, seed)})
        super().__init__(_native.iterator_from_tensors(tensors_of(inputs), tensors_of(labels), spelt), layout)
        self.data, self.label = list(inputs.items()), list(labels.items())
        self.num_data = len(self.data[0][1])


class MNISTIter(CoreIter):
    """Batches from a pair of IDX files, gzipped or not, with the pixels divided by 256.

    The shuffle follows `seed`, or else mx.random.seed. Other keywords are the core's options: `last_batch_handle`
    ("discard" by default), `data_name`, `label_name`, `num_parts` and `part_index`.
    """

    def __init__(
        self,
        image: Path = "./train-images-idx3-ubyte",
        label: Path = "./train-labels-idx1-ubyte",
        batch_size: int = 128,
        shuffle: bool = True,
        flat: bool = False,
        seed: int | None = None,
        **options: object,
    ) -> None:
        options |= {"batch_size": batch_size, "shuffle": shuffle, "flat": flat, "seed": _order_seed(shuffle, seed)}
        words: dict[str, str | bytes] = {
            **options_of(options),
            "image": os.fsencode(image),
            "label": os.fsencode(label),
        }
        super().__init__(_native.iterator_create("MNISTIter", words))


def _order_seed(shuffle: bool, seed: int | None) -> int | None:
    return next_seed("iterator") if shuffle and seed is None else seed


def _sources(arrays: Any, name: str) -> dict[str, NDArray]:
    if arrays is None:
        arrays = {}
    elif isinstance(arrays, list | tuple):
        arrays = {name if len(arrays) == 1 else f"_{index}_{name}": each for index, each in enumerate(arrays)}
    elif not isinstance(arrays, Mapping):
        arrays = {name: arrays}
    return {key: _source(each, key) for key, each in sorted(arrays.items())}


def _source(values: object, name: str) -> NDArray:
    if isinstance(values, NDArray):
        return values.as_in_context(cpu())
    if is_scipy_matrix(values):
        return csr_matrix(values, ctx=cpu(), dtype="float32")
    return filled(values, _native.FLOAT32, "cpu", f'"{name}"')
