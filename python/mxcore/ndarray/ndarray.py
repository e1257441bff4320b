"""NDArray, and running an operator on some at once."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from mxcore import _arithmetic, _native
from mxcore._arithmetic import Inputs, Operation
from mxcore._dtypes import Array, DTypeLike, Shape, copy_to_numpy, dtype_code, numpy_type, plain_array, to_numpy
from mxcore._methods import OperatorMethods
from mxcore._operands import ordered_operands, take_operands
from mxcore._options import Int, Real, options_of
from mxcore._refusal import refuse
from mxcore._seeds import next_seed
from mxcore.base import MXNetError
from mxcore.context import Context, _context_of, _device_name
from mxcore.ndarray._indexing import contiguous_run

__all__ = ["NDArray"]

DLPACK_DEVICES = {"cpu": 1, "gpu": 2}
# What the `stream` of `__dlpack__` may be, other than a cudaStream_t.
_NO_STREAM, _DEFAULT_STREAM = -1, 1
# By storage. They derive from NDArray, so their own module enters them.
SPARSE_CLASSES: dict[str, type[NDArray]] = {}


class NDArray(OperatorMethods):
    """A row-major array on a device. Make one with `mx.nd.array`, `zeros` and the like.

    Indexing gives a view if the selected elements lie together, as `a[i]` and `a[i:j]` do, and otherwise a copy.
    Assigning to an index always writes to the array.
    """

    __slots__ = ("__weakref__", "_handle")

    def __init__(self, handle: _native.Tensor) -> None:
        if not isinstance(handle, _native.Tensor):
            raise TypeError("an NDArray is made by mx.nd.array, mx.nd.zeros and the like")
        self._handle = handle
        if (stype := _native.tensor_storage(handle)) != "default":
            self.__class__ = SPARSE_CLASSES[stype]

    @property
    def shape(self) -> Shape:
        return _native.tensor_shape(self._handle)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def dtype(self) -> Any:
        """A NumPy class such as numpy.float32, or mx.nd.bfloat16."""
        return numpy_type(_native.tensor_dtype(self._handle))

    @property
    def context(self) -> Context:
        return _context_of(_native.tensor_device(self._handle))

    ctx = context

    @property
    def stype(self) -> str:
        """The storage: "default", "row_sparse" or "csr"."""
        return _native.tensor_storage(self._handle)

    @property
    def T(self) -> Self:
        return self if self.ndim < 2 else self.transpose()

    def asnumpy(self) -> Array:
        """A copy, in which bfloat16 is float32. `numpy.asarray` gives a view."""
        return copy_to_numpy(self._handle)

    def asscalar(self) -> Any:
        if self.size != 1:
            raise ValueError(f"an array of shape {self.shape} is not a scalar")
        return self.asnumpy().flat[0]

    def astype(self, dtype: DTypeLike, copy: bool = True) -> NDArray:
        code = dtype_code(dtype)
        if not copy and code == _native.tensor_dtype(self._handle):
            return self
        return self.copyto(self._zeros(code=code))

    def tostype(self, stype: str) -> NDArray:
        """A copy in another storage."""
        return self.copyto(self._zeros(stype=stype))

    def copy(self) -> NDArray:
        return self.astype(self.dtype)

    def copyto(self, other: NDArray | Context) -> NDArray:
        """Copies into an array of the same shape, or into a new one on a device, and returns that."""
        if isinstance(other, Context):
            other = self._zeros(device=_device_name(other))
        elif not isinstance(other, NDArray):
            raise TypeError(f"copyto takes an NDArray or a Context, not {type(other).__name__}")
        _native.tensor_copy(other._handle, self._handle)
        return other

    def as_in_context(self, context: Context) -> NDArray:
        """The array itself if it is on that device, and otherwise a copy there."""
        return self if _device_name(context) == _native.tensor_device(self._handle) else self.copyto(context)

    def wait_to_read(self) -> None:
        _native.device_wait(_native.tensor_device(self._handle))

    def attach_grad(self, grad_req: str = "write", stype: str | None = None) -> None:
        refuse("mx.autograd (asked for NDArray.attach_grad)", "bind a symbol and call its executor's backward")

    def reshape(
        self, *extents: Int | Sequence[Int], shape: Sequence[Int] | None = None, reverse: bool = False
    ) -> NDArray:
        """A view with another shape, in which 0 and -1 to -4 mean what they do to the Reshape operator."""
        parts: Sequence[Any] = extents if shape is None else [shape]
        wanted = [int(each) for part in parts for each in np.ravel(part)]
        if all(extent > 0 for extent in wanted):
            return NDArray(_native.tensor_reshape(self._handle, wanted))
        node = _native.symbol_apply("Reshape", "reshape", [], options_of({"shape": wanted, "reverse": reverse}))
        _, [(_, _, inferred)] = _native.symbol_infer(node, [("reshape_data", _native.UNKNOWN, self.shape)])
        return NDArray(_native.tensor_reshape(self._handle, inferred or ()))

    def broadcast_to(self, shape: Int | Sequence[Int] | None = None, **kwargs: Any) -> Self:
        """Repeats the array to fill a shape. Unlike the operator, it adds any leading axes that are lacking."""
        rank = len(shape) if isinstance(shape, Sequence) else 1
        source = self._view(0, (1,) * (rank - self.ndim) + self.shape)
        result: Self = source._operate("broadcast_to", "", {"data": source}, {"shape": shape}, kwargs)
        return result

    def __getitem__(self, key: Any) -> NDArray:
        # As in MXNet, one element is an array of shape (1,).
        if run := contiguous_run(self.shape, key):
            return self._view(run[0], run[1] or (1,))
        return self._like(np.atleast_1d(to_numpy(self._handle)[_numpy_key(key)]))

    def __setitem__(self, key: Any, value: Any) -> None:
        if run := contiguous_run(self.shape, key):
            self._view(*run)._assign(value)
            return
        elements, key = to_numpy(self._handle), _numpy_key(key)
        selected = self._like(elements[key])
        selected._assign(value)
        elements[key] = to_numpy(selected._handle)
        if elements.flags.owndata:
            _native.tensor_write(self._handle, elements)

    def _view(self, offset: int, shape: Shape) -> NDArray:
        if shape == self.shape:
            return NDArray(self._handle)
        flat = _native.tensor_reshape(self._handle, (self.size,))
        return NDArray(_native.tensor_reshape(_native.tensor_rows(flat, offset, offset + math.prod(shape)), shape))

    def _zeros(self, stype: str | None = None, code: int | None = None, device: str | None = None) -> NDArray:
        """Zeros that are like this array in all but what is given."""
        code = _native.tensor_dtype(self._handle) if code is None else code
        device = device or _native.tensor_device(self._handle)
        return NDArray(_native.sparse_zeros(self.stype if stype is None else stype, code, self.shape, device))

    def _like(self, values: object) -> NDArray:
        """A copy of `values`, with this array's dtype and device."""
        return filled(values, _native.tensor_dtype(self._handle), _native.tensor_device(self._handle))

    def _assign(self, value: object) -> None:
        """Sets every element, broadcasting the value."""
        shape = self.shape
        if isinstance(value, NDArray) and value.shape == shape:
            _native.tensor_copy(self._handle, value._handle)
            return
        source = plain_array(value, "the value")
        while source.ndim > len(shape) and len(source) == 1:
            source = source.reshape(source.shape[1:])
        try:
            spread = np.broadcast_to(source, shape)
        except ValueError:
            raise MXNetError(f"cannot assign a value of shape {source.shape} to elements of shape {shape}") from None
        _native.tensor_write(self._handle, plain_array(spread, "the value"))

    def _operate(
        self, op: str, hint: str, inputs: Inputs, attributes: dict[str, Any], extra: dict[str, Any] | None = None
    ) -> Any:
        return invoke_operator(op, hint, inputs, attributes, out=(extra or {}).pop("out", None), extra=extra)

    def _with_peer(self, operation: Operation, other: object, reflected: bool) -> Any:
        if isinstance(other, np.ndarray):
            other = self._like(other)
        if not isinstance(other, NDArray):
            return NotImplemented
        lhs, rhs = (other, self) if reflected else (self, other)
        return invoke_operator(operation.of_arrays, "", {"lhs": lhs, "rhs": rhs}, {})

    def _in_place(self, operation: Operation, other: object) -> Self:
        _arithmetic.combine(operation, self, other).copyto(self)
        return self

    def __iadd__(self, other: Self | Real) -> Self:
        return self._in_place(_arithmetic.ADD, other)

    def __isub__(self, other: Self | Real) -> Self:
        return self._in_place(_arithmetic.SUBTRACT, other)

    def __imul__(self, other: Self | Real) -> Self:
        return self._in_place(_arithmetic.MULTIPLY, other)

    def __itruediv__(self, other: Self | Real) -> Self:
        return self._in_place(_arithmetic.DIVIDE, other)

    def __imod__(self, other: Self | Real) -> Self:
        return self._in_place(_arithmetic.MODULO, other)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array of shape () has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[NDArray]:
        return (self[index] for index in range(len(self)))

    def __bool__(self) -> bool:
        if self.size > 1:
            raise ValueError(f"an array of shape {self.shape} is neither true nor false")
        return self.size == 1 and bool(self.asscalar())

    def __float__(self) -> float:
        return float(self.asscalar())

    def __int__(self) -> int:
        return int(self.asscalar())

    def __repr__(self) -> str:
        return f"\n{to_numpy(self._handle)}\n<NDArray {'x'.join(map(str, self.shape))} @{self.context}>"

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        elements = to_numpy(self._handle)
        array = elements.astype(elements.dtype if dtype is None else dtype, copy=bool(copy))
        if copy is False and array.flags.owndata:
            raise ValueError("NumPy cannot have these elements without a copy")
        return array

    def __dlpack_device__(self) -> tuple[int, int]:
        kind = self.context.device_type
        return DLPACK_DEVICES[kind], 0 if kind == "cpu" else self.context.device_id

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if dl_device is not None and tuple(dl_device) != self.__dlpack_device__():
            raise BufferError(f"the array is on {self.context}, not on the DLPack device {dl_device}")
        source = self.copy() if copy else self
        if self.context.device_type == "gpu" and stream != _NO_STREAM:
            _native.gpu_precede_stream(_native.tensor_device(self._handle), stream or _DEFAULT_STREAM)
        capsule = _native.tensor_to_dlpack(source._handle)
        return capsule if max_version is not None and max_version[0] >= 1 else _native.dlpack_to_legacy(capsule)

    def __reduce__(self) -> tuple[Any, ...]:
        return filled, (self.asnumpy(), _native.tensor_dtype(self._handle), _native.tensor_device(self._handle))


def _numpy_key(key: object) -> Any:
    """Arrays of indices are float32 by habit in MXNet, and NumPy wants integers."""
    if isinstance(key, tuple):
        return tuple(_numpy_key(part) for part in key)
    if isinstance(key, NDArray):
        key = key.asnumpy()
    return key.astype(np.int64) if isinstance(key, np.ndarray) and key.dtype.kind == "f" else key


def filled(values: object, dtype: int, device: str, what: str = "the value") -> NDArray:
    """A copy of `values`. Pickles name this function."""
    source = plain_array(values, what)
    tensor = _native.tensor_create(dtype, source.shape, device)
    _native.tensor_write(tensor, source)
    return NDArray(tensor)


def as_tensor(values: object, what: str) -> _native.Tensor:
    """The tensor of an NDArray, or one with the elements of anything else, for the core to read and not to keep."""
    if isinstance(values, NDArray):
        return values._handle
    source = plain_array(values, what)
    return _native.tensor_wrap(source if source.flags.writeable else source.copy())


def fitting_tensor(target: NDArray, values: object, what: str) -> _native.Tensor:
    """`as_tensor` for what is to be copied into a bound input or weight, whose shape must be met exactly."""
    source = as_tensor(values, what)
    if (shape := _native.tensor_shape(source)) != target.shape:
        raise MXNetError(f"{what} has the shape {shape}, expected {target.shape}")
    return source


def expect_weights(weights: object, what: str) -> None:
    """A path, or the pair that `get_params` returns, is the usual mistake."""
    if not isinstance(weights, Mapping):
        raise TypeError(f"{what} is of type {type(weights).__name__}, expected one dict of arrays by name")


def arrays_by_name(tensors: list[tuple[str, _native.Tensor]]) -> dict[str, NDArray]:
    return {name: NDArray(tensor) for name, tensor in tensors}


def invoke_operator(
    op: str,
    hint: str,
    inputs: Inputs,
    attributes: dict[str, Any],
    out: NDArray | Sequence[NDArray] | None = None,
    ctx: Context | None = None,
    extra: dict[str, Any] | None = None,
) -> Any:
    """What the functions of mx.nd call. It returns an NDArray, or a list if there are several outputs."""
    extra = {key: value for key, value in (extra or {}).items() if key != "name"}
    by_keyword = take_operands(NDArray, extra)
    spelt = options_of(attributes | extra)
    operands = []
    for slot, operand in ordered_operands(op, NDArray, inputs, by_keyword, spelt).items():
        if operand is None:
            raise MXNetError(f'{op}: the input "{slot}" is missing')
        operands.append(operand._handle)

    targets = [out] if isinstance(out, NDArray) else out
    options = {}
    if not operands:
        options["device"] = _device_name(targets[0].context if targets and ctx is None else ctx)
    if op.startswith(("_random_", "_sample_", "_shuffle")) or spelt.get("mode") == "always":
        options["seed"] = str(next_seed("operator"))
    results = [NDArray(tensor) for _, tensor in _native.invoke(op, operands, spelt, options)]

    if targets is None:
        return results[0] if len(results) == 1 else results
    shapes, offered = [result.shape for result in results], [target.shape for target in targets]
    if shapes != offered:
        raise MXNetError(f"{op}: `out` has the shapes {offered}, and the results have {shapes}")
    for result, target in zip(results, targets, strict=True):
        result.copyto(target)
    return out
