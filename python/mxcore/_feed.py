"""A trainer's place in its data, which an error in the data or in a step does not move."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator

from mxcore.io._built_in import CoreIter
from mxcore.io.io import DataBatch, DataIter


def iterator_of(data: DataIter) -> Iterator[DataBatch]:
    """For `next`. Many old iterators have only an `__iter__` that yields one epoch, and some have only `__next__`."""
    return data if hasattr(data, "__next__") and not isinstance(data, Iterable) else iter(data)


class Feed:
    """The batches of `data`, from where it stands. Whoever trains on one adds 1 to `done`."""

    def __init__(self, data: DataIter) -> None:
        self.data = data
        self.done = 0  # in this epoch
        self._last_position = (0, 0)  # of an iterator of the core; the rest is for one that is written in Python
        self._rest: Iterator[DataBatch] | None = None
        self._returned: DataBatch | None = None
        self._has_lost_place = False

    def start_epoch(self) -> None:
        self.data.reset()
        self.done, self._rest, self._returned, self._has_lost_place = 0, None, None, False

    def take(self) -> DataBatch | None:
        """The next batch, or None at the end of the epoch."""
        if isinstance(self.data, CoreIter):
            self._last_position = self.data.position
            return next(self.data, None)
        if self._returned is not None:
            batch, self._returned = self._returned, None
            return batch
        if self._has_lost_place:
            self.data.reset()
            self._rest, self._has_lost_place = itertools.islice(iterator_of(self.data), self.done, None), False
        elif self._rest is None:
            self._rest = iterator_of(self.data)
        try:
            return next(self._rest, None)
        except BaseException:
            # A data iterator can be asked again, but an error ends a generator and all that draws on one.
            self._has_lost_place = not hasattr(self._rest, "reset")
            raise

    def put_back(self, batch: DataBatch) -> None:
        """Undoes the last `take`, also for a checkpoint that is saved before the next."""
        if isinstance(self.data, CoreIter):
            self.data.seek(*self._last_position)
        else:
            self._returned = batch
