"""A symbol bound to arrays, run forwards and backwards."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias

from mxcore import _native
from mxcore._dtypes import Shape, dtype_code
from mxcore._options import Int, options_of
from mxcore._refusal import refuse
from mxcore._seeds import next_seed
from mxcore.base import MXNetError
from mxcore.context import Device, _device_name
from mxcore.ndarray.ndarray import NDArray, arrays_by_name, as_tensor, fitting_tensor

if TYPE_CHECKING:
    from mxcore.symbol._inference import Type
    from mxcore.symbol.symbol import Symbol

__all__ = ["Executor"]

Arrays: TypeAlias = Mapping[str, NDArray] | Sequence[NDArray | None]
Requests: TypeAlias = str | Sequence[str] | Mapping[str, str]


class Executor:
    """Made by `Symbol.bind` and `Symbol.simple_bind`. One thread at a time may use it.

    A write to an array of `arg_dict` or `aux_dict` reaches the next pass. Each forward pass overwrites `outputs`.
    """

    def __init__(
        self,
        symbol: Symbol,
        ctx: Device,
        *,
        values: Mapping[str, NDArray],
        requests: Mapping[str, str],
        types: Sequence[Type] = (),
        gradients: Mapping[str, NDArray] | None = None,
        options: Mapping[str, object] | None = None,
    ) -> None:
        self._options = dict(options or {})
        self._symbol = symbol
        self._device = _device_name(ctx)
        self._requests = dict(requests)
        self._arguments = symbol.list_arguments()
        self._states = symbol.list_auxiliary_states()
        spelt = options_of({"seed": next_seed("executor"), **self._options, "device": self._device})
        self._handle = _native.executor_create(
            symbol._handle, tensors_of(values), types, self._requests, tensors_of(gradients or {}), spelt
        )
        self._fetch_arrays()

    def _fetch_arrays(self) -> None:
        values = arrays_by_name(_native.executor_values(self._handle))
        gradients = arrays_by_name(_native.executor_gradients(self._handle))
        outputs = _native.executor_outputs(self._handle)
        self.arg_dict = {name: values[name] for name in self._arguments}
        self.aux_dict = {name: values[name] for name in self._states}
        self.grad_dict = {name: gradients.get(name) for name in self._arguments}
        self.outputs = [NDArray(tensor) for _, tensor in outputs]
        self.output_dict = {name: array for (name, _), array in zip(outputs, self.outputs, strict=True)}

    @property
    def arg_arrays(self) -> list[NDArray]:
        return list(self.arg_dict.values())

    @property
    def aux_arrays(self) -> list[NDArray]:
        return list(self.aux_dict.values())

    @property
    def grad_arrays(self) -> list[NDArray | None]:
        return list(self.grad_dict.values())

    def forward(self, is_train: bool = False, **kwargs: object) -> list[NDArray]:
        """Copies any arrays that are given into the arguments of those names, runs, and returns `outputs`."""
        self._check_names(kwargs, self.arg_dict, "argument")
        if kwargs:
            self._feed(kwargs, "argument")
        _native.executor_forward(self._handle, bool(is_train))
        return self.outputs

    def _feed(self, inputs: Mapping[str, object], noun: str) -> None:
        tensors = {
            name: fitting_tensor(self.arg_dict[name], values, f'the {noun} "{name}"') for name, values in inputs.items()
        }
        _native.executor_feed(self._handle, tensors)

    def backward(self, out_grads: NDArray | Arrays | None = None, is_train: bool = True) -> None:
        """The gradients of the last forward pass, in that pass's mode. Losses need no `out_grads`."""
        given: Sequence[object]
        if isinstance(out_grads, Mapping):
            given = [out_grads[name] for name in self._symbol.list_outputs()]
        else:
            given = [] if out_grads is None else out_grads if isinstance(out_grads, Sequence) else [out_grads]
        tensors = [as_tensor(each, f"the gradient of output {index}") for index, each in enumerate(given)]
        _native.executor_backward(self._handle, tensors or None)

    def copy_params_from(
        self,
        arg_params: Mapping[str, NDArray],
        aux_params: Mapping[str, NDArray] | None = None,
        allow_extra_params: bool = False,
    ) -> None:
        if not allow_extra_params:
            self._check_names(arg_params, self.arg_dict, "argument")
            self._check_names(aux_params or {}, self.aux_dict, "auxiliary state")
        copy_weights(self.arg_dict | self.aux_dict, {**arg_params, **(aux_params or {})})

    def reshape(
        self, partial_shaping: bool = False, allow_up_sizing: bool = False, **kwargs: Sequence[Int]
    ) -> Executor:
        """A new executor for inputs of other shapes, which shares every array whose shape stays the same.

        Without `partial_shaping`, only the arguments that are named may change. Arrays may always grow.
        """
        arguments, _, states = self._symbol.infer_shape(**kwargs)
        if arguments is None:
            raise MXNetError(f"the shapes of {', '.join(kwargs) or 'no input'} do not decide those of the graph")
        shapes = dict(zip((*self._arguments, *self._states), (*arguments, *states), strict=True))
        old = self.arg_dict | self.aux_dict
        kept = {name: array for name, array in old.items() if array.shape == shapes[name]}
        for name, array in old.items():
            if name not in kept and name not in kwargs and not partial_shaping:
                raise MXNetError(
                    f'"{name}" would change from the shape {array.shape} to {shapes[name]} and lose its values; '
                    "give its shape too, or pass partial_shaping=True"
                )
        types = [(name, dtype_code(array.dtype), shapes[name]) for name, array in old.items() if name not in kept]
        gradients = {name: array for name, array in self.grad_dict.items() if array is not None and name in kept}
        return Executor(
            self._symbol,
            self._device,
            values=kept,
            requests=self._requests,
            types=types,
            gradients=gradients,
            options=self._options,
        )

    def _reshape_in_place(self, shapes: Mapping[str, Shape | None]) -> None:
        """None leaves a shape to inference."""
        types = [(name, dtype_code(self.arg_dict[name].dtype), shape) for name, shape in shapes.items()]
        _native.executor_reshape(self._handle, types)
        self._fetch_arrays()

    def debug_str(self) -> str:
        """The steps that run, with their kernels."""
        return _native.executor_explain(self._handle, bool(self._requests))[0]

    def set_monitor_callback(self, callback: object, monitor_all: bool = False) -> None:
        refuse("mx.monitor (asked for set_monitor_callback)", "bind get_internals() to see the values inside a graph")

    @staticmethod
    def _check_names(given: Mapping[str, object], known: Mapping[str, NDArray], noun: str) -> None:
        for name in given:
            if name not in known:
                raise MXNetError(f'the executor has no {noun} "{name}"')


def tensors_of(arrays: Mapping[str, NDArray]) -> dict[str, _native.Tensor]:
    return {name: array._handle for name, array in arrays.items()}


def zeros_by_storage(stypes: Mapping[str, str], types: Sequence[Type], ctx: Device) -> dict[str, NDArray]:
    """Arrays for the variables in `stypes`, of the types that inference found."""
    found = {name: (code, shape) for name, code, shape in types}
    arrays = {}
    for name, stype in stypes.items():
        if name not in found:
            raise MXNetError(f'stype_dict has "{name}", which is no variable of the graph')
        code, shape = found[name]
        if shape is not None and _native.UNKNOWN not in shape:  # if not, binding says so
            arrays[name] = NDArray(_native.sparse_zeros(stype, code, shape, _device_name(ctx)))
    return arrays


def copy_weights(targets: Mapping[str, NDArray], weights: Mapping[str, object]) -> None:
    """Copies those of `weights` that have a target: all of them, or none if a shape is wrong."""
    sources = {
        name: fitting_tensor(targets[name], weights[name], f'the weight "{name}"')
        for name in targets
        if name in weights
    }
    for name, source in sources.items():
        _native.tensor_copy(targets[name]._handle, source)


def named_arrays(what: str, arrays: Arrays, names: Sequence[str]) -> dict[str, NDArray]:
    """From a list in the order of `names`, or from a dict, whose other entries are passed over."""
    if isinstance(arrays, Mapping):
        arrays = [arrays.get(name) for name in names]
    if len(arrays) != len(names):
        raise MXNetError(f"{what} has {len(arrays)} arrays, expected {len(names)}: {', '.join(names)}")
    result = {name: array for name, array in zip(names, arrays, strict=True) if array is not None}
    for name, array in result.items():
        if not isinstance(array, NDArray):
            raise TypeError(f'{what}: "{name}" is of type {type(array).__name__}, expected NDArray')
    return result


def named_requests(grad_req: Requests, names: Sequence[str], default: str = "null") -> dict[str, str]:
    """The requests other than "null". `default` is for the names that a dict lacks."""
    if isinstance(grad_req, str):
        grad_req = [grad_req] * len(names)
    elif isinstance(grad_req, Mapping):
        grad_req = [grad_req.get(name, default) for name in names]
    if len(grad_req) != len(names):
        raise MXNetError(f"grad_req has {len(grad_req)} entries, expected {len(names)}: {', '.join(names)}")
    return {name: word for name, word in zip(names, grad_req, strict=True) if word != "null"}
