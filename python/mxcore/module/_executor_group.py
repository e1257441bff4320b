"""A module's executors, one for each device, and the rows of a batch that each runs."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mxcore import _native, ndarray
from mxcore._dtypes import Shape
from mxcore.base import MXNetError
from mxcore.context import cpu
from mxcore.executor import Arrays, Executor
from mxcore.io.io import DataDesc
from mxcore.ndarray.ndarray import NDArray, as_tensor
from mxcore.symbol._inference import partial_type
from mxcore.symbol.symbol import Symbol


class ExecutorGroup:
    """MXNet's scripts reach for `execs`, and for the bound arrays in lists with an entry for each device.

    A device that a small batch leaves without rows sits it out.
    """

    def __init__(
        self,
        symbol: Symbol,
        devices: Sequence[str],
        workloads: Sequence[float],
        inputs: Sequence[DataDesc],
        *,
        param_names: Sequence[str],
        requests: Mapping[str, str],
        values: Sequence[Mapping[str, NDArray]],
        threads: int | None,
        options: Mapping[str, object],
    ) -> None:
        """`inputs` begins with the data. `values` has the arrays that each executor is to use as they are."""
        self._workloads, self._requests = workloads, requests
        self._axes = {each.name: DataDesc.get_batch_axis(each.layout) for each in inputs}
        self._first_input = inputs[0].name
        annotations = symbol.attr_dict() if len(devices) > 1 else {}
        layouts = [annotations.get(each.name or "", {}).get("__layout__") for each in symbol]
        self._output_axes = [max(DataDesc.get_batch_axis(layout), 0) for layout in layouts]
        self.slices = self._split(inputs[0].shape)
        arguments = symbol.list_arguments()
        own_threads = threads if len(devices) == 1 else _native.executors_threads(threads or 0, len(devices))
        options = {**options, "threads": own_threads}
        self.execs = []
        for device, rows, held in zip(devices, self.slices, values, strict=True):
            types = [
                partial_type(each.name, self._own_shape(each.name, each.shape, rows, self.rows), each.dtype)
                for each in inputs
                if each.name in arguments
            ]
            self.execs.append(Executor(symbol, device, values=held, types=types, requests=requests, options=options))
        self.param_names, self.aux_names = list(param_names), list(self.execs[0].aux_dict)

    @property
    def param_arrays(self) -> list[list[NDArray]]:
        return [[each.arg_dict[name] for each in self.execs] for name in self.param_names]

    @property
    def grad_arrays(self) -> list[list[NDArray | None]]:
        return [[each.grad_dict[name] for each in self.execs] for name in self.param_names]

    @property
    def aux_arrays(self) -> list[list[NDArray]]:
        return [[each.aux_dict[name] for each in self.execs] for name in self.aux_names]

    @property
    def handles(self) -> list[_native.Executor]:
        return [each._handle for each in self.execs]

    @property
    def rows(self) -> int:
        return int(self.slices[-1].stop)

    @property
    def busy(self) -> list[tuple[Executor, slice]]:
        """The executors that have rows of the present batch, with those rows."""
        pairs = list(zip(self.execs, self.slices, strict=True))
        return [(each, rows) for each, rows in pairs if rows.start < rows.stop] or pairs[:1]

    def weights(self, executor: Executor) -> dict[str, NDArray]:
        return {name: executor.arg_dict[name] for name in self.param_names} | executor.aux_dict

    def mean_statistics(self) -> dict[str, NDArray]:
        """New arrays on the CPU with the auxiliary states, averaged over the devices."""
        means = {}
        for name, arrays in zip(self.aux_names, self.aux_arrays, strict=True):
            copies = [each.copyto(cpu()) for each in arrays]
            means[name] = copies[0] if len(copies) == 1 else sum(copies[1:], copies[0]) / len(copies)
        return means

    def _split(self, first_shape: Shape) -> list[slice]:
        """As MXNet does: each share is rounded, and the last device takes what is left."""
        rows, total = first_shape[max(self._axes[self._first_input], 0)], sum(self._workloads)
        ends = [min(end, rows) for end in itertools.accumulate(round(each * rows / total) for each in self._workloads)]
        return [slice(start, end) for start, end in itertools.pairwise([0, *ends[:-1], rows])]

    def _axis(self, name: str) -> int:
        """That along which an input is split, or -1 if every device gets all of it."""
        return self._axes.get(name, 0) if len(self._workloads) > 1 else -1

    def _own_shape(self, name: str, shape: Shape, rows: slice, total: int) -> Shape:
        if (axis := self._axis(name)) < 0:
            return tuple(shape)
        if len(shape) <= axis or shape[axis] != total:
            raise MXNetError(
                f'"{name}" has the shape {tuple(shape)}, but to be split over the devices it needs the batch\'s '
                f"{total} rows along axis {axis}, as its layout says"
            )
        return (*shape[:axis], max(rows.stop - rows.start, 1), *shape[axis + 1 :])

    def shape_of(self, name: str) -> Shape:
        """Of a bound input, for the whole batch."""
        shape, axis = self.busy[0][0].arg_dict[name].shape, self._axis(name)
        return shape if axis < 0 else (*shape[:axis], self.rows, *shape[axis + 1 :])

    def rows_of(self, name: str, array: Any, rows: slice) -> Any:
        if (axis := self._axis(name)) < 0:
            return array
        self._own_shape(name, np.shape(array), rows, self.rows)
        return array[rows] if axis == 0 else array[(slice(None),) * axis + (rows,)]

    def reshape(self, shapes: Mapping[str, Shape], labels: Sequence[str]) -> None:
        """`labels` follow the other inputs. If the graph refuses any device's shapes, nothing changes."""
        slices = self._split(shapes[self._first_input]) if self._first_input in shapes else self.slices
        changed: list[tuple[Executor, dict[str, Shape]]] = []
        try:
            for executor, rows in zip(self.execs, slices, strict=True):
                before = {name: executor.arg_dict[name].shape for name in (*shapes, *labels)}
                own = {name: self._own_shape(name, shape, rows, slices[-1].stop) for name, shape in shapes.items()}
                _reshape(executor, own, labels)
                changed.append((executor, before))
        except MXNetError:
            for executor, before in changed:
                executor._reshape_in_place(before)
            raise
        self.slices = slices

    def feed(self, inputs: Mapping[str, NDArray]) -> None:
        for executor, rows in self.busy:
            executor._feed({name: self.rows_of(name, array, rows) for name, array in inputs.items()}, "input")

    def forward(self, training: bool) -> None:
        _native.executors_forward([each._handle for each, _ in self.busy], bool(training))

    def backward(self, out_grads: NDArray | Arrays | None) -> None:
        if len(self.execs) == 1:
            self.execs[0].backward(out_grads)
            return
        given: Sequence[Any]
        if isinstance(out_grads, Mapping):
            given = [out_grads[name] for name in self.execs[0].output_dict]
        else:
            given = [] if out_grads is None else out_grads if isinstance(out_grads, Sequence) else [out_grads]
        if len(given) > len(self._output_axes):
            raise MXNetError(f"the graph has {len(self._output_axes)} outputs, but {len(given)} gradients are given")
        busy = [each for each, _ in self.busy]
        columns = [self._pieces(index, whole, busy) for index, whole in enumerate(given)]
        tensors = [as_tensor(each, "an output's gradient") for row in zip(*columns, strict=True) for each in row]
        _native.executors_backward([each._handle for each in busy], tensors or None)
        for idle in (each for each in self.execs if each not in busy):
            for name, gradient in idle.grad_dict.items():
                if gradient is not None and self._requests[name] == "write":
                    gradient[:] = 0

    def _pieces(self, index: int, whole: Any, busy: Sequence[Executor]) -> list[Any]:
        """Each executor's part of the gradient of one output."""
        if np.shape(whole) != (expected := self.output_shapes()[index]):
            raise MXNetError(f"the gradient of output {index} has the shape {np.shape(whole)}, expected {expected}")
        axis = self._output_axes[index]
        ends = itertools.accumulate(each.outputs[index].shape[axis] for each in busy)
        return [whole[(slice(None),) * axis + (slice(*pair),)] for pair in itertools.pairwise([0, *ends])]

    def output_shapes(self) -> list[Shape]:
        shapes = []
        for axis, parts in zip(self._output_axes, self.outputs(merged=False), strict=True):
            first = parts[0].shape
            if len(parts) > 1:
                first = (*first[:axis], sum((each.shape or (1,))[axis] for each in parts), *first[axis + 1 :])
            shapes.append(first)
        return shapes

    def outputs(self, merged: bool) -> list[Any]:
        columns = [list(parts) for parts in zip(*(each.outputs for each, _ in self.busy), strict=True)]
        return list(map(_joined, columns, self._output_axes)) if merged else columns

    def input_gradients(self, names: Sequence[str], merged: bool) -> list[Any]:
        columns: list[Any] = [[each.grad_dict[name] for each, _ in self.busy] for name in names]
        return list(map(_joined, columns, map(self._axis, names))) if merged else columns


def _reshape(executor: Executor, shapes: Mapping[str, Shape], labels: Sequence[str]) -> None:
    try:
        executor._reshape_in_place({**shapes, **dict.fromkeys(labels)})
    except MXNetError:
        if not labels:
            raise
        # The graph does not decide these labels, so they follow the batch's size.
        rows = next(iter(shapes.values()))[:1]
        executor._reshape_in_place({**shapes, **{name: (*rows, *executor.arg_dict[name].shape[1:]) for name in labels}})


def _joined(parts: Sequence[NDArray], axis: int) -> NDArray:
    """With a negative axis, the parts are gradients of one input that every device had, and are summed."""
    if len(parts) == 1:
        return parts[0]
    moved = [each.as_in_context(parts[0].context) for each in parts]
    if axis < 0:
        return sum(moved[1:], moved[0])
    return ndarray.concatenate([each if each.shape else each.reshape((1,)) for each in moved], axis=axis)
