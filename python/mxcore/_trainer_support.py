"""Turning what a Trainer is given into what the core takes."""

from __future__ import annotations

import contextlib
import glob
import os
from collections.abc import Iterator, Mapping, Sequence

from mxcore import _native
from mxcore._options import Path
from mxcore.base import MXNetError
from mxcore.initializer import AnyInitializer, _fill
from mxcore.io._built_in import CoreIter, delivering
from mxcore.io.io import DataIter
from mxcore.metric._built_in import CoreMetric
from mxcore.metric.metric import CompositeEvalMetric, EvalMetric
from mxcore.ndarray.ndarray import arrays_by_name, as_tensor
from mxcore.optimizer.optimizer import Optimizer, Updater, annotated, never_decaying
from mxcore.symbol._inference import Type
from mxcore.symbol.symbol import Symbol


def first_weights(
    symbol: Symbol, inputs: Sequence[Type], given: Mapping[str, object], initializer: AnyInitializer, seed: int
) -> dict[str, _native.Tensor]:
    arguments = symbol.list_arguments()
    known = {*given, *(name for name, _, _ in inputs)}
    unread = [name for name, _, _ in inputs if name not in arguments]
    unfed = [name for name in arguments if name.endswith("label") and name not in known]
    if unread and unfed:
        raise MXNetError(
            f'the graph reads "{unfed[0]}", but the data has "{unread[-1]}"; give the iterator label_name="{unfed[0]}"'
        )
    read = [each for each in inputs if each[0] in arguments]
    try:
        variables, _ = _native.symbol_infer(symbol._handle, read)
    except MXNetError:
        # The graph may allow only the rows of one piece of a batch, which the core works out and checks.
        any_rows = [(name, dtype, shape and (_native.UNKNOWN, *shape[1:])) for name, dtype, shape in read]
        variables, _ = _native.symbol_infer(symbol._handle, any_rows)
    tensors = {}
    for name, dtype, shape in variables:
        if name not in known:
            if shape is None or _native.UNKNOWN in shape:
                raise MXNetError(f'the inputs {[each[0] for each in inputs]} do not decide the shape of "{name}"')
            tensors[name] = _native.tensor_create(dtype, shape, None)
    _fill(initializer, symbol, arrays_by_name(list(tensors.items())), seed)
    return tensors


def updater_for(symbol: Symbol, optimizer: Optimizer, threads: int | None) -> Updater:
    updater = Updater(optimizer, threads=threads)
    names, annotations = symbol.list_arguments(), symbol.attr_dict()
    decays = never_decaying(names, optimizer._decaying) | annotated(annotations, "__wd_mult__")
    updater._default_multipliers = annotated(annotations, "__lr_mult__"), decays
    updater._meet({name: name for name in names})
    return updater


def named_tensors(noun: str, names: list[str], arrays: Sequence[object]) -> dict[str, _native.Tensor]:
    if len(arrays) != len(names):
        raise MXNetError(f"the batch has {len(arrays)} {noun} arrays, expected {names}")
    return {name: as_tensor(each, f'the input "{name}"') for name, each in zip(names, arrays, strict=True)}


def split_metrics(metrics: EvalMetric) -> tuple[list[_native.Metric], list[EvalMetric]]:
    """The handles of the metrics that the core's trainer can update by itself, and the other metrics."""
    if metrics.output_names is None and metrics.label_names is None:
        if type(metrics) is CompositeEvalMetric:
            parts = [split_metrics(each) for each in metrics.metrics]
            return [each for handles, _ in parts for each in handles], [each for _, rest in parts for each in rest]
        if isinstance(metrics, CoreMetric) and type(metrics).__module__ == CoreMetric.__module__:
            return metrics._handles, []
    return [], [metrics]


def core_iterator(data: DataIter | None) -> _native.Iterator | None:
    return data._handle if isinstance(data, CoreIter) else None


@contextlib.contextmanager
def one_epoch(data: DataIter) -> Iterator[None]:
    """Starts an epoch. A core iterator is put back afterwards, since it may be the training data too."""
    iterator = core_iterator(data)
    if iterator is None:
        data.reset()
        yield
        data.reset()
        return
    position = _native.iterator_position(iterator)
    _native.iterator_seek(iterator, 0, 0)
    try:
        yield
    finally:
        _native.iterator_seek(iterator, *position)


@contextlib.contextmanager
def own_rows(data: DataIter, rank: int, ranks: int, devices: Sequence[str]) -> Iterator[None]:
    """Meanwhile, an iterator of the core need not make other ranks' rows, and may put these on their device."""
    iterator = core_iterator(data)
    with delivering(data, devices), contextlib.ExitStack() as stack:
        if iterator is not None and ranks > 1:
            _native.iterator_shard(iterator, rank, ranks)
            stack.callback(_native.iterator_shard, iterator, 0, 1)
        yield


def refuse_later_checkpoints(prefix: Path, number: int, resumed: bool) -> None:
    """Saving among another run's checkpoints would replace some, and leave a later one to be taken for the last."""
    start = os.fsdecode(prefix) + "-"
    for path in glob.glob(glob.escape(start) + "*.states"):
        digits = path.removeprefix(start).removesuffix(".states")
        if digits.isdecimal() and int(digits) > number:
            remedy = "keep checkpoint_every as it was" if resumed else "pass resume=True"
            raise MXNetError(
                f'"{path}" is a later checkpoint than this run has reached; {remedy}, or use another prefix'
            )
