"""The loops of training, scoring and prediction, over the steps that a module defines."""

from __future__ import annotations

import itertools
import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from mxcore import metric, ndarray
from mxcore._interrupts import uninterrupted
from mxcore._options import Path
from mxcore._ranks import combine_metric, gather
from mxcore._refusal import refuse, refuse_given
from mxcore.base import MXNetError
from mxcore.callback import BatchCallback, EpochCallback
from mxcore.initializer import AnyInitializer, Uniform
from mxcore.io import DataBatch, DataIter
from mxcore.io._built_in import batches_for
from mxcore.io.io import _expect_iterator
from mxcore.kvstore import KVStore
from mxcore.metric.metric import MetricLike
from mxcore.model import BatchEndParam, Weights, _load_weights, _save_weights
from mxcore.ndarray import NDArray
from mxcore.optimizer import Optimizer
from mxcore.symbol import Symbol

BatchCallbacks: TypeAlias = BatchCallback | Sequence[BatchCallback] | None
OptimizerParams: TypeAlias = Mapping[str, Any] | Iterable[tuple[str, Any]]

DEFAULT_INITIALIZER = Uniform(0.01)
DEFAULT_OPTIMIZER_PARAMS = (("learning_rate", 0.01),)


class BaseModule:
    """The base of Module, and of a user's own module that defines the same steps.

    Every worker holds whole weights, sparse ones too, so `sparse_row_id_fn` is never called.
    """

    # The steps, whose signatures are Module's.
    bind: Callable[..., None]
    init_params: Callable[..., None]
    init_optimizer: Callable[..., None]
    get_params: Callable[..., tuple[Weights, Weights]]
    forward: Callable[..., None]
    backward: Callable[..., None]
    update: Callable[..., None]
    update_metric: Callable[..., None]
    get_outputs: Callable[..., list[Any]]

    _symbol: Symbol
    _kvstore: KVStore | None = None
    _devices: Sequence[str] = ()

    def __init__(self, logger: Any = logging) -> None:
        self.logger = logger
        self.binded = False
        self.for_training = False
        self.inputs_need_grad = False
        self.params_initialized = False
        self.optimizer_initialized = False

    @property
    def symbol(self) -> Symbol:
        return self._symbol

    def prepare(self, data_batch: DataBatch, sparse_row_id_fn: object = None) -> None:
        """Loops copied from MXNet's `fit` call this before a batch. Nothing needs doing."""

    def forward_backward(self, data_batch: DataBatch) -> None:
        self.forward(data_batch, is_train=True)
        self.backward()

    def _train_on(self, data_batch: DataBatch) -> None:
        self.forward_backward(data_batch)
        self.update()

    def _finish_epoch(self) -> None:
        """Where a module with several devices gives them the same auxiliary states."""

    def set_params(
        self,
        arg_params: Mapping[str, NDArray] | None,
        aux_params: Mapping[str, NDArray] | None,
        allow_missing: bool = False,
        force_init: bool = True,
        allow_extra: bool = False,
    ) -> None:
        """Copies weights in by name. Those that the graph does not have are passed over, whatever `allow_extra` is."""
        self.init_params(None, arg_params, aux_params, allow_missing, force_init, allow_extra)

    def save_params(self, fname: Path) -> None:
        _save_weights(fname, *self.get_params())

    def load_params(self, fname: Path) -> None:
        self.set_params(*_load_weights(fname))

    def install_monitor(self, mon: object) -> None:
        refuse("mx.monitor (asked for install_monitor)", "bind get_internals() to see the values inside a graph")

    def fit(
        self,
        train_data: DataIter,
        eval_data: DataIter | None = None,
        eval_metric: MetricLike = "acc",
        epoch_end_callback: EpochCallback | Sequence[EpochCallback] | None = None,
        batch_end_callback: BatchCallbacks = None,
        kvstore: str | KVStore | None = "local",
        optimizer: str | Optimizer = "sgd",
        optimizer_params: OptimizerParams = DEFAULT_OPTIMIZER_PARAMS,
        eval_end_callback: BatchCallbacks = None,
        eval_batch_end_callback: BatchCallbacks = None,
        initializer: AnyInitializer | None = DEFAULT_INITIALIZER,
        arg_params: Mapping[str, NDArray] | None = None,
        aux_params: Mapping[str, NDArray] | None = None,
        allow_missing: bool = False,
        force_rebind: bool = False,
        force_init: bool = False,
        begin_epoch: int = 0,
        num_epoch: int | None = None,
        validation_metric: MetricLike | None = None,
        monitor: None = None,
        sparse_row_id_fn: object = None,
    ) -> None:
        """Binds, initializes, and trains from `begin_epoch` up to `num_epoch`. Ctrl-C stops it between two steps.

        With a distributed store, each epoch's metrics cover all the workers, and rank 0 logs them. Callbacks run on
        every worker, and those of a batch see that worker's own metrics.
        """
        if num_epoch is None:
            raise MXNetError("fit needs num_epoch")
        _expect_iterator(train_data, "train_data")
        if eval_data is not None:
            _expect_iterator(eval_data, "eval_data")
        refuse_given(monitor=monitor)
        eval_metric = metric.create(eval_metric)
        validation_metric = eval_metric if validation_metric is None else metric.create(validation_metric)
        self.bind(train_data.provide_data, train_data.provide_label, for_training=True, force_rebind=force_rebind)
        if force_init or arg_params or aux_params or not self.params_initialized:
            self.init_params(initializer, arg_params, aux_params, allow_missing=allow_missing, force_init=force_init)
        self.init_optimizer(kvstore=kvstore, optimizer=optimizer, optimizer_params=optimizer_params)
        has_peers = self._kvstore is not None and self._kvstore.num_workers > 1
        log = self.logger.info if self._kvstore is None or self._kvstore.rank == 0 else lambda *arguments: None

        for epoch in range(begin_epoch, num_epoch):
            started = time.perf_counter()
            eval_metric.reset()
            values, nbatch = None, -1
            for nbatch, data_batch in enumerate(batches_for(train_data, self._devices)):
                with uninterrupted():
                    self._train_on(data_batch)
                    self.update_metric(eval_metric, data_batch.label)
                if batch_end_callback is not None:
                    if not eval_metric._has_global_stats:  # a callback's reset after the last batch would empty it
                        values = eval_metric.get_global_name_value()
                    _call(batch_end_callback, BatchEndParam(epoch, nbatch, eval_metric, locals()))
            if nbatch < 0:
                raise MXNetError(f"train_data has no batch for epoch {epoch}; if it was read before, call its reset()")
            if has_peers:
                combine_metric(eval_metric)
                values = None
            for name, value in values or eval_metric.get_global_name_value():
                log("Epoch[%d] Train-%s=%f", epoch, name, value)
            log("Epoch[%d] Time cost=%.3f", epoch, time.perf_counter() - started)

            self._finish_epoch()
            if epoch_end_callback is not None:
                _call(epoch_end_callback, epoch, self.symbol, *self.get_params())
            scores = []
            if eval_data is not None:
                scores = self.score(
                    eval_data, validation_metric, None, eval_batch_end_callback, eval_end_callback, epoch=epoch
                )
            if has_peers and any(gather(f"the validation of epoch {epoch}", eval_data is not None)):
                if eval_data is None:
                    validation_metric.reset()
                combine_metric(validation_metric)
                scores = validation_metric.get_global_name_value()
            for name, value in scores:
                log("Epoch[%d] Validation-%s=%f", epoch, name, value)
            train_data.reset()

    def score(
        self,
        eval_data: DataIter,
        eval_metric: MetricLike,
        num_batch: int | None = None,
        batch_end_callback: BatchCallbacks = None,
        score_end_callback: BatchCallbacks = None,
        reset: bool = True,
        epoch: int = 0,
        sparse_row_id_fn: object = None,
    ) -> list[tuple[str, Any]]:
        """The names and values of a metric over the data. Padded rows do not count."""
        eval_metric = metric.create(eval_metric)
        eval_metric.reset()
        nbatch = -1
        for nbatch, eval_batch in self._inference(eval_data, num_batch, reset):
            self.update_metric(eval_metric, eval_batch.label)
            _call(batch_end_callback, BatchEndParam(epoch, nbatch, eval_metric, locals()))
        _call(score_end_callback, BatchEndParam(epoch, nbatch + 1, eval_metric, locals()))
        return eval_metric.get_global_name_value()

    def iter_predict(
        self, eval_data: DataIter, num_batch: int | None = None, reset: bool = True, sparse_row_id_fn: object = None
    ) -> Iterator[tuple[list[NDArray], int, DataBatch]]:
        """For each batch: copies of the outputs without the padded rows, its number, and the batch."""
        for nbatch, batch in self._inference(eval_data, num_batch, reset):
            padding = getattr(batch, "pad", None) or 0
            yield [(each[:-padding] if padding else each).copy() for each in self.get_outputs()], nbatch, batch

    def predict(
        self,
        eval_data: DataIter | NDArray | np.ndarray[Any, Any],
        num_batch: int | None = None,
        merge_batches: bool = True,
        reset: bool = True,
        always_output_list: bool = False,
        sparse_row_id_fn: object = None,
    ) -> Any:
        """The outputs for all the data: one array, or a list if there are several. An array is one batch."""
        if isinstance(eval_data, NDArray | np.ndarray):
            self.forward(DataBatch([ndarray.array(eval_data)]), is_train=False)
            return self.get_outputs()[0].copy()
        batches = [outputs for outputs, _, _ in self.iter_predict(eval_data, num_batch, reset, sparse_row_id_fn)]
        if not merge_batches:
            return batches
        merged = [ndarray.concatenate(parts) for parts in zip(*batches, strict=True)]
        return merged[0] if len(merged) == 1 and not always_output_list else merged

    def _inference(self, data: DataIter, count: int | None, reset: bool) -> Iterator[tuple[int, DataBatch]]:
        if reset:
            _expect_iterator(data, "eval_data")
            data.reset()
        for number, batch in enumerate(itertools.islice(batches_for(data, self._devices), count)):
            self.forward(batch, is_train=False)
            yield number, batch


def _call(callbacks: Any, *arguments: object) -> None:
    for callback in [] if callbacks is None else callbacks if isinstance(callbacks, Sequence) else [callbacks]:
        callback(*arguments)
