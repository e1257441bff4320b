"""Making the next batch while the present one is in use."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

from mxcore.base import MXNetError
from mxcore.io.io import DataBatch, DataDesc, DataIter, WholeBatchIter, described

Renames = Sequence[Mapping[str, str]] | None


class PrefetchingIter(WholeBatchIter):
    """Runs one or more iterators a batch ahead, each on a thread, and joins their batches.

    `rename_data` and `rename_label` have a dict of new names for each iterator. An iterator's exception reaches the
    caller of `next`.
    """

    def __init__(
        self, iters: DataIter | Sequence[DataIter], rename_data: Renames = None, rename_label: Renames = None
    ) -> None:
        self.iters = list(iters) if isinstance(iters, Sequence) else [iters]
        if not self.iters:
            raise MXNetError("PrefetchingIter needs an iterator")
        self.rename_data, self.rename_label = rename_data, rename_label
        self._threads = ThreadPoolExecutor(len(self.iters), "mxcore-prefetch")
        self._pending: list[Future[DataBatch | None]] = []
        super().__init__(self.provide_data[0].shape[0])

    @property
    def provide_data(self) -> list[DataDesc]:
        return _renamed([each.provide_data for each in self.iters], self.rename_data)

    @property
    def provide_label(self) -> list[DataDesc]:
        return _renamed([each.provide_label for each in self.iters], self.rename_label)

    def reset(self) -> None:
        wait(self._pending)
        self._pending = []
        for each in self.iters:
            each.reset()

    def _request(self) -> None:
        self._pending = [self._threads.submit(_next_copy, each) for each in self.iters]

    def _fetch(self) -> DataBatch | None:
        # Nothing is read until it is asked for, so a reset before the first batch does not skip an epoch.
        if not self._pending:
            self._request()
        batches = [batch for future in self._pending if (batch := future.result()) is not None]
        if not batches:
            return None
        if len(batches) != len(self.iters) or len({each.pad or 0 for each in batches}) != 1:
            raise MXNetError("the iterators of a PrefetchingIter differ in their number of samples")
        self._request()
        data = [array for each in batches for array in each.data]
        labels = [array for each in batches for array in each.label or ()]
        return DataBatch(data, labels, batches[0].pad, batches[0].index, is_shard=batches[0].is_shard)


def _next_copy(iterator: DataIter) -> DataBatch | None:
    """A copy, since many iterators fill the same arrays again for their next batch."""
    batch = next(iterator, None)
    if batch is None:
        return None
    data, labels = ([array.copy() for array in arrays or ()] for arrays in (batch.data, batch.label))
    padding, index = getattr(batch, "pad", None), getattr(batch, "index", None)
    return DataBatch(data, labels, padding, index, is_shard=getattr(batch, "is_shard", False))


def _renamed(provided: list[Any], renames: Renames) -> list[DataDesc]:
    return [
        DataDesc(names.get(each.name, each.name), each.shape, each.dtype, each.layout)
        for inputs, names in zip(provided, renames or [{}] * len(provided), strict=True)
        for each in described(inputs)
    ]
