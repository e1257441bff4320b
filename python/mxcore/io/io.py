"""What every iterator has in common."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from mxcore._dtypes import DTypeLike, Shape
from mxcore.ndarray.ndarray import NDArray


class _NameAndShape(NamedTuple):
    name: str
    shape: Shape


class DataDesc(_NameAndShape):
    """An input. It unpacks as (name, shape), and such a pair may stand wherever one is expected."""

    dtype: DTypeLike = np.float32
    layout: str | None = "NCHW"

    def __new__(cls, name: str, shape: Shape, dtype: DTypeLike = np.float32, layout: str | None = "NCHW") -> Self:
        described = super().__new__(cls, name, shape)
        described.dtype, described.layout = dtype, layout
        return described

    def __repr__(self) -> str:
        return f"DataDesc[{self.name},{self.shape},{self.dtype},{self.layout}]"

    @staticmethod
    def get_batch_axis(layout: str | None) -> int:
        """The position of "N" in a layout, or -1."""
        return 0 if layout is None else layout.find("N")


Descriptions: TypeAlias = Iterable[tuple[str, Sequence[int]]] | Mapping[str, Sequence[int]]


def described(inputs: Descriptions | None) -> list[DataDesc]:
    pairs = inputs.items() if isinstance(inputs, Mapping) else inputs or ()
    try:
        return [each if isinstance(each, DataDesc) else DataDesc(each[0], tuple(each[1])) for each in pairs]
    except (TypeError, IndexError):
        raise TypeError(
            f'the inputs are given as {inputs!r}, expected a list of names with shapes, such as [("data", (1, 784))]'
        ) from None


def _expect_batch(batch: object) -> None:
    """Any object with a list as its `data` will do, as the named tuples of MXNet's tutorials have."""
    if not isinstance(getattr(batch, "data", None), list | tuple):
        raise TypeError(f"the batch is of type {type(batch).__name__}, expected mx.io.DataBatch([data], [labels])")


def _expect_iterator(data: object, what: str) -> None:
    """Any object with an iterator's methods will do, as in MXNet. Arrays and pairs of them are the usual mistake."""
    if not hasattr(data, "reset"):
        raise TypeError(
            f"{what} is of type {type(data).__name__}, expected an iterator, such as mx.io.NDArrayIter(data, labels)"
        )


class DataBatch:
    """Lists of data and of labels. The last `pad` rows only fill the batch up, and `index` has the samples' ids.

    `is_shard` says that these are one rank's own rows, which a Trainer under mpiexec does not split again.
    """

    is_shard = False

    def __init__(
        self,
        data: Sequence[NDArray],
        label: Sequence[NDArray] | None = None,
        pad: int | None = None,
        index: Any = None,
        bucket_key: object = None,
        provide_data: Descriptions | None = None,
        provide_label: Descriptions | None = None,
        *,
        is_shard: bool = False,
    ) -> None:
        for name, arrays in (("data", data), ("label", label)):
            if arrays is not None and not isinstance(arrays, list | tuple):
                raise TypeError(f"the {name} of a DataBatch is a list of arrays, not one {type(arrays).__name__}")
        self.data, self.label, self.pad, self.index, self.is_shard = data, label, pad, index, is_shard
        self.bucket_key, self.provide_data, self.provide_label = bucket_key, provide_data, provide_label

    def __str__(self) -> str:
        labels = [each.shape for each in self.label] if self.label else None
        return f"{type(self).__name__}: data shapes: {[each.shape for each in self.data]} label shapes: {labels}"


class DataIter:
    """The base of iterators. A subclass has `provide_data` and `provide_label`, which are lists of DataDesc.

    It defines `reset`, and either `next`, which raises StopIteration at the end of an epoch, or `iter_next` with
    `getdata`, `getlabel` and `getpad`.
    """

    provide_data: Any
    provide_label: Any

    def __init__(self, batch_size: int = 0) -> None:
        self.batch_size = batch_size

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> DataBatch:
        return self.next()

    def next(self) -> DataBatch:
        if not self.iter_next():
            raise StopIteration
        return DataBatch(self.getdata(), self.getlabel(), self.getpad(), self.getindex())

    def reset(self) -> None:
        """Starts the next epoch."""

    def iter_next(self) -> bool:
        """Moves to the next batch, and says whether there was one."""
        raise NotImplementedError(f"{type(self).__name__} must define next or iter_next")

    def getdata(self) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define next or getdata")

    def getlabel(self) -> Any:
        return None

    def getpad(self) -> int | None:
        return None

    def getindex(self) -> Any:
        return None


class WholeBatchIter(DataIter):
    """An iterator that gets each batch in one piece."""

    _current = DataBatch([])

    def _fetch(self) -> DataBatch | None:
        raise NotImplementedError

    def next(self) -> DataBatch:
        batch = super().next()
        batch.is_shard = self._current.is_shard
        return batch

    def iter_next(self) -> bool:
        batch = self._fetch()
        self._current = batch or WholeBatchIter._current
        return batch is not None

    def getdata(self) -> Any:
        return self._current.data

    def getlabel(self) -> Any:
        return self._current.label

    def getpad(self) -> int | None:
        return self._current.pad

    def getindex(self) -> Any:
        return self._current.index
