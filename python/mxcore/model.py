"""Checkpoints as MXNet's scripts know them: PREFIX-symbol.json and PREFIX-NNNN.params."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, Self, TypeAlias

import numpy as np

from mxcore import _native
from mxcore._dtypes import Array
from mxcore._options import Path
from mxcore._refusal import refuse, refuse_given
from mxcore._serving import Model, Predictor
from mxcore.base import MXNetError
from mxcore.context import Device, _device_name
from mxcore.io import DataIter
from mxcore.ndarray import NDArray
from mxcore.ndarray.ndarray import as_tensor
from mxcore.symbol import Symbol, load
from mxcore.symbol.symbol import handle_of

if TYPE_CHECKING:
    from mxcore.metric import EvalMetric

__all__ = ["BatchEndParam", "FeedForward", "load_checkpoint", "load_params", "save_checkpoint"]

Weights: TypeAlias = dict[str, NDArray]


class BatchEndParam(NamedTuple):
    """What a callback of `Module.fit` or `Module.score` is given."""

    epoch: int
    nbatch: int
    eval_metric: EvalMetric | None
    locals: dict[str, Any] | None


def save_checkpoint(
    prefix: Path,
    epoch: int,
    symbol: Symbol | None,
    arg_params: Mapping[str, NDArray],
    aux_params: Mapping[str, NDArray],
    remove_amp_cast: bool = True,
) -> None:
    """The graph and the weights replace any older ones in one step."""
    _save_files(prefix, epoch, symbol, arg_params, aux_params)


def load_params(prefix: Path, epoch: int) -> tuple[Weights, Weights]:
    """The parameters and the auxiliary states."""
    return _load_weights(_numbered(prefix, epoch, "params"))


def load_checkpoint(prefix: Path, epoch: int) -> tuple[Symbol, Weights, Weights]:
    """The symbol, the parameters and the auxiliary states."""
    return load(f"{os.fsdecode(prefix)}-symbol.json"), *load_params(prefix, epoch)


class FeedForward:
    """MXNet's oldest interface, for prediction alone. The weights are those that it has at the first `predict`."""

    def __init__(
        self,
        symbol: Symbol,
        ctx: Device = None,
        *,
        numpy_batch_size: int = 128,
        arg_params: Weights | None = None,
        aux_params: Weights | None = None,
        begin_epoch: int = 0,
        **training_options: object,
    ) -> None:
        """Options that only training would read are accepted, and have no effect."""
        if numpy_batch_size < 1:
            raise MXNetError(f"numpy_batch_size is {numpy_batch_size}, expected at least 1")
        self.symbol = symbol
        self.ctx = ctx
        self.numpy_batch_size = numpy_batch_size
        self.arg_params = arg_params or {}
        self.aux_params = aux_params or {}
        self.begin_epoch = begin_epoch
        self._predictor: Predictor | None = None

    @classmethod
    def load(cls, prefix: Path, epoch: int, ctx: Device = None, **kwargs: Any) -> Self:
        symbol, parameters, states = load_checkpoint(prefix, epoch)
        return cls(symbol, ctx, arg_params=parameters, aux_params=states, begin_epoch=epoch, **kwargs)

    def predict(
        self,
        X: Array | NDArray | DataIter,
        num_batch: int | None = None,
        return_data: bool = False,
        reset: bool = True,
    ) -> Array | list[Array]:
        """The outputs for all the rows, as NumPy arrays. A single output is not put in a list."""
        refuse_given(return_data=return_data)
        if self._predictor is None:
            model = Model(self.symbol, self.arg_params | self.aux_params)
            self._predictor = model.predictor(device=_device_name(self.ctx))
        batches = list(islice(self._predict_batches(self._predictor, X, reset), num_batch))
        if not batches:
            raise MXNetError("there are no rows to predict")
        outputs = [np.concatenate(parts) for parts in zip(*batches, strict=True)]
        return outputs[0] if len(outputs) == 1 else outputs

    def _predict_batches(
        self, predictor: Predictor, data: Array | NDArray | DataIter, reset: bool
    ) -> Iterator[list[Array]]:
        if not isinstance(data, DataIter):
            for first in range(0, len(data), self.numpy_batch_size):
                yield predictor.run(data[first : first + self.numpy_batch_size])
            return
        if reset:
            data.reset()
        names = [description[0] for description in data.provide_data]
        for batch in data:
            outputs = predictor.run(**dict(zip(names, batch.data, strict=True)))
            yield [output[: len(output) - (batch.pad or 0)] for output in outputs]

    def fit(self, *args: object, **kwargs: object) -> NoReturn:
        refuse("training with FeedForward", "use mx.mod.Module or mx.Trainer")


def _numbered(prefix: Path, epoch: int, extension: str) -> str:
    return f"{os.fsdecode(prefix)}-{int(epoch):04d}.{extension}"


def _save_files(
    prefix: Path,
    epoch: int,
    symbol: Symbol | None,
    parameters: Mapping[str, NDArray],
    states: Mapping[str, NDArray],
    optimizer: _native.Optimizer | None = None,
    store: _native.Kvstore | None = None,
) -> None:
    graph = None if symbol is None else handle_of(symbol, "the checkpoint's graph")
    _native.checkpoint_save(prefix, int(epoch), graph, _stored_weights(parameters, states), optimizer, store)
    logging.info('Saved checkpoint to "%s"', _numbered(prefix, epoch, "params"))


def _stored_weights(parameters: Mapping[str, NDArray], states: Mapping[str, NDArray]) -> dict[str, _native.Tensor]:
    groups = {"arg": parameters, "aux": states}
    named = {f"{role}:{name}": array for role, group in groups.items() for name, array in group.items()}
    return {name: as_tensor(array, f'"{name}"') for name, array in named.items()}


def _save_weights(path: Path, parameters: Mapping[str, NDArray], states: Mapping[str, NDArray]) -> None:
    _native.tensors_save(_stored_weights(parameters, states), path)


def _load_weights(path: Path) -> tuple[Weights, Weights]:
    groups: dict[str, Weights] = {"arg": {}, "aux": {}}
    for key, tensor in _native.tensors_load(path):
        role, _, name = key.partition(":")
        if role not in groups or not name:
            raise MXNetError(
                f'"{os.fsdecode(path)}" is not a checkpoint: the name of the array "{key}" does not begin with "arg:" '
                'or "aux:"; mx.nd.load reads any array file'
            )
        groups[role][name] = NDArray(tensor)
    return groups["arg"], groups["aux"]
