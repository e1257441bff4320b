"""Making arrays, sharing them with other libraries, and keeping them in files."""

from collections.abc import Mapping, Sequence
from typing import Any

from mxcore import _native
from mxcore._dtypes import Array, DTypeLike, dtype_code
from mxcore._options import Int, Path, Real
from mxcore.base import MXNetError
from mxcore.context import Context, _device_name
from mxcore.ndarray import _sparse_creation
from mxcore.ndarray.ndarray import DLPACK_DEVICES, NDArray, arrays_by_name, as_tensor, filled, invoke_operator

__all__ = [
    "arange",
    "array",
    "concatenate",
    "empty",
    "from_dlpack",
    "from_numpy",
    "full",
    "load",
    "load_frombuffer",
    "ones",
    "save",
    "split_v2",
    "waitall",
    "zeros",
]


def array(source_array: object, ctx: Context | None = None, dtype: DTypeLike | None = None) -> NDArray:
    """A copy of `source_array`. The dtype is float32 by default, unless the source is an NDArray or is sparse."""
    if _sparse_creation.is_scipy_matrix(source_array):
        return _sparse_creation.array(source_array, ctx, dtype)
    if not isinstance(source_array, NDArray):
        return filled(source_array, dtype_code(dtype), _device_name(ctx), "the source of the array")
    code = None if dtype is None else dtype_code(dtype)
    return source_array.copyto(source_array._zeros(code=code, device=_device_name(ctx)))


def zeros(
    shape: Int | Sequence[Int], ctx: Context | None = None, dtype: DTypeLike | None = None, stype: str | None = None
) -> NDArray:
    result: NDArray = _sparse_creation.zeros("default" if stype is None else stype, shape, ctx, dtype)
    return result


def empty(
    shape: Int | Sequence[Int], ctx: Context | None = None, dtype: DTypeLike | None = None, stype: str | None = None
) -> NDArray:
    """The same as `zeros`."""
    return zeros(shape, ctx, dtype, stype)


def ones(shape: Int | Sequence[Int], ctx: Context | None = None, dtype: DTypeLike | None = None) -> NDArray:
    return full(shape, 1, ctx, dtype)


def full(
    shape: Int | Sequence[Int],
    val: Real,
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
    out: NDArray | None = None,
) -> NDArray:
    result = zeros(shape, ctx, dtype) if out is None else out
    result[...] = val
    return result


def arange(
    start: Real,
    stop: Real | None = None,
    step: Real = 1.0,
    repeat: Int = 1,
    *,
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
) -> NDArray:
    """The numbers from `start` up to `stop`, or from 0 up to `start`, each `repeat` times."""
    attributes = {"start": start, "stop": stop, "step": step, "repeat": repeat, "dtype": dtype}
    result: NDArray = invoke_operator("_arange", "", {}, attributes, ctx=ctx)
    return result


def concatenate(arrays: Sequence[NDArray], axis: int = 0, always_copy: bool = True) -> NDArray:
    if len(arrays) == 1 and not always_copy:
        return arrays[0]
    result: NDArray = invoke_operator("Concat", "", tuple(arrays), {"dim": axis})
    return result


def split_v2(ary: NDArray, indices_or_sections: Int | Sequence[Int], axis: Int = 0, squeeze_axis: bool = False) -> Any:
    """Splits an axis into a number of parts, or before each of some positions."""
    return ary.split_v2(indices_or_sections, axis, squeeze_axis)


def from_numpy(ndarray: Array, zero_copy: bool = True) -> NDArray:
    """An array of the same dtype that shares the elements of `ndarray`, or with `zero_copy=False`, copies them."""
    if not zero_copy:
        return array(ndarray, Context("cpu"), ndarray.dtype)
    try:
        return NDArray(_native.tensor_wrap(ndarray))
    except BufferError as error:
        raise MXNetError(f"from_numpy cannot share the array, since {error}; pass zero_copy=False") from None


def from_dlpack(dlpack: Any) -> NDArray:
    """An array that shares the elements of anything with `__dlpack__`, or of a DLPack capsule."""
    if hasattr(dlpack, "__dlpack__"):
        kind, number = dlpack.__dlpack_device__() if hasattr(dlpack, "__dlpack_device__") else (None, 0)
        order = {"stream": _native.gpu_stream(f"gpu:{number}")} if kind == DLPACK_DEVICES["gpu"] else {}
        try:
            dlpack = dlpack.__dlpack__(max_version=(1, 0), **order)
        except TypeError:  # it is older than DLPack 1.0
            dlpack = dlpack.__dlpack__(**order)
    return NDArray(_native.tensor_from_dlpack(dlpack))


def waitall() -> None:
    """Returns when the work queued on any GPU is done. The CPU queues none."""
    _native.gpu_wait_all()


def save(fname: Path, data: NDArray | Sequence[NDArray] | Mapping[str, NDArray]) -> None:
    """Writes one array, a list or a dict in MXNet's format. The file appears whole or not at all."""
    if isinstance(data, Mapping):
        _native.tensors_save({name: as_tensor(each, f'"{name}"') for name, each in data.items()}, fname)
    else:
        arrays = data if isinstance(data, list | tuple) else [data]
        _native.tensors_save([as_tensor(each, f"array {index}") for index, each in enumerate(arrays)], fname)


def load(fname: Path) -> Any:
    """Reads an array file: a dict if its arrays have names, and otherwise a list."""
    return _loaded(_native.tensors_load(fname))


def load_frombuffer(buf: bytes | bytearray | memoryview) -> Any:
    """The same as `load`, from the bytes of a file."""
    return _loaded(_native.tensors_load_bytes(buf))


def _loaded(tensors: list[tuple[str, _native.Tensor]]) -> dict[str, NDArray] | list[NDArray]:
    return arrays_by_name(tensors) if any(name for name, _ in tensors) else [NDArray(each) for _, each in tensors]
