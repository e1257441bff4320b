"""Epochs of a chosen length."""

from mxcore.base import MXNetError
from mxcore.io.io import DataBatch, DataIter, WholeBatchIter


class ResizeIter(WholeBatchIter):
    """Gives `size` batches of `data_iter` in each epoch, and resets that whenever it runs out.

    With `reset_internal=False`, an epoch goes on where the last one stopped.
    """

    def __init__(self, data_iter: DataIter, size: int, reset_internal: bool = True) -> None:
        if size < 1:
            raise MXNetError(f"ResizeIter: size is {size}, expected at least 1")
        super().__init__(data_iter.batch_size)
        self.data_iter, self.size, self.reset_internal, self.cur = data_iter, size, reset_internal, 0
        self.provide_data, self.provide_label = data_iter.provide_data, data_iter.provide_label
        if hasattr(data_iter, "default_bucket_key"):
            self.default_bucket_key = data_iter.default_bucket_key

    def __len__(self) -> int:
        return int(self.size)

    def reset(self) -> None:
        self.cur = 0
        if self.reset_internal:
            self.data_iter.reset()

    def next(self) -> DataBatch:
        """The very batch that `data_iter` gave, with any bucket key and descriptions."""
        if not self.iter_next():
            raise StopIteration
        return self._current

    def _fetch(self) -> DataBatch | None:
        if self.cur >= len(self):
            return None
        for _ in range(2):
            try:
                batch = self.data_iter.next()
            except StopIteration:
                self.data_iter.reset()
            else:
                self.cur += 1
                return batch
        raise MXNetError(f"ResizeIter: the {type(self.data_iter).__name__} has no batch, even after a reset")
