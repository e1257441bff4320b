"""Callbacks for Module.fit. They log the lines that MXNet's do, through the root logger."""

from __future__ import annotations

import logging
import math
import os
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, TypeAlias

from mxcore._folders import make_folder_for
from mxcore._options import Path
from mxcore.model import BatchEndParam, save_checkpoint
from mxcore.ndarray import NDArray
from mxcore.symbol import Symbol

if TYPE_CHECKING:
    from mxcore.module import Module

__all__ = [
    "LogValidationMetricsCallback",
    "ProgressBar",
    "Speedometer",
    "do_checkpoint",
    "log_train_metric",
    "module_checkpoint",
]

BatchCallback: TypeAlias = Callable[[BatchEndParam], object]
EpochCallback: TypeAlias = Callable[[int, Symbol, Mapping[str, NDArray], Mapping[str, NDArray]], object]


def do_checkpoint(prefix: Path, period: int = 1) -> EpochCallback:
    """Saves the symbol and the weights after every `period` epochs, under the number of finished epochs.

    A missing folder is made.
    """

    def save(iter_no: int, sym: Symbol, arg: Mapping[str, NDArray], aux: Mapping[str, NDArray]) -> None:
        if _is_due(iter_no, period):
            make_folder_for(f"{os.fsdecode(prefix)}-symbol.json")
            save_checkpoint(prefix, iter_no + 1, sym, arg, aux)

    return save


def module_checkpoint(mod: Module, prefix: Path, period: int = 1, save_optimizer_states: bool = False) -> EpochCallback:
    """Like `do_checkpoint`, and can save the optimizer's state too."""

    def save(iter_no: int, sym: object = None, arg: object = None, aux: object = None) -> None:
        if _is_due(iter_no, period):
            make_folder_for(f"{os.fsdecode(prefix)}-symbol.json")
            mod.save_checkpoint(prefix, iter_no + 1, save_optimizer_states)

    return save


def _is_due(epoch: int, period: int) -> bool:
    return (epoch + 1) % max(int(period), 1) == 0


def log_train_metric(period: int, auto_reset: bool = False) -> BatchCallback:
    """Logs the training metrics every `period` batches."""

    def log(param: BatchEndParam) -> None:
        if param.eval_metric is None or param.nbatch % period != 0:
            return
        for name, value in param.eval_metric.get_name_value():
            logging.info("Iter[%d] Batch[%d] Train-%s=%f", param.epoch, param.nbatch, name, value)
        if auto_reset:
            param.eval_metric.reset_local()

    return log


class Speedometer:
    """Logs the speed and the metrics every `frequent` batches. With `auto_reset`, they cover those batches alone."""

    def __init__(self, batch_size: int, frequent: int = 50, auto_reset: bool = True) -> None:
        self.batch_size, self.frequent, self.auto_reset = batch_size, frequent, auto_reset
        self._last_batch = math.inf
        self._since = 0.0

    def __call__(self, param: BatchEndParam) -> None:
        begins_epoch = param.nbatch < self._last_batch
        self._last_batch = param.nbatch
        if begins_epoch:
            self._since = time.perf_counter()
        elif param.nbatch % self.frequent == 0:
            self._log(param, self.frequent * self.batch_size / (time.perf_counter() - self._since))
            self._since = time.perf_counter()

    def _log(self, param: BatchEndParam, speed: float) -> None:
        if param.eval_metric is None:
            logging.info("Iter[%d] Batch [%d]\tSpeed: %.2f samples/sec", param.epoch, param.nbatch, speed)
            return
        values = "".join(f"\t{name}={float(value):f}" for name, value in param.eval_metric.get_name_value())
        first = param.nbatch - self.frequent if self.auto_reset else 0
        logging.info(
            "Epoch[%d] Batch [%d-%d]\tSpeed: %.2f samples/sec%s", param.epoch, first, param.nbatch, speed, values
        )
        if self.auto_reset:
            param.eval_metric.reset_local()


class ProgressBar:
    """Logs a bar of `length` characters for an epoch of `total` batches."""

    def __init__(self, total: int, length: int = 80) -> None:
        self.total, self.length = total, length

    def __call__(self, param: BatchEndParam) -> None:
        bar = "=" * round(self.length * param.nbatch / self.total)
        logging.info("[%s] %d%%\r", bar.ljust(self.length, "-"), math.ceil(100 * param.nbatch / self.total))


class LogValidationMetricsCallback:
    """Logs the metrics, as an `eval_end_callback`."""

    def __call__(self, param: BatchEndParam) -> None:
        for name, value in [] if param.eval_metric is None else param.eval_metric.get_name_value():
            logging.info("Epoch[%d] Validation-%s=%f", param.epoch, name, value)
