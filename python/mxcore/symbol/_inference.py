"""Shape and type inference in MXNet's terms, where an unknown extent is 0 and an unknown shape is ()."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

from mxcore import _native
from mxcore._dtypes import DTypeLike, Shape, dtype_code, numpy_type
from mxcore._options import Int
from mxcore._printable import printable

Type: TypeAlias = tuple[str, int, Shape | None]
Shapes: TypeAlias = tuple[list[Shape], list[Shape], list[Shape]]
Value = TypeVar("Value")


def partial_type(name: str, shape: Sequence[Int] | None = None, dtype: DTypeLike | None = None) -> Type:
    extents = None if shape is None or len(shape) == 0 else tuple(int(each) or _native.UNKNOWN for each in shape)
    return name, _native.UNKNOWN if dtype is None else dtype_code(dtype), extents


def by_name(symbol: _native.Symbol, positional: Sequence[Value], named: Mapping[str, Value]) -> dict[str, Value]:
    """Positional values go to the arguments in order."""
    names = _native.symbol_arguments(symbol) if positional else []
    if len(positional) > len(names):
        raise ValueError(f"{len(positional)} values are too many for the arguments {names}")
    return {**dict(zip(names, positional, strict=False)), **named}


def infer(symbol: _native.Symbol, given: Sequence[Type]) -> tuple[list[Type], list[Type], list[Type]]:
    """The types of the arguments, of the outputs and of the auxiliary states."""
    variables, outputs = _native.symbol_infer(symbol, given)
    auxiliary = set(_native.symbol_auxiliary_states(symbol))
    arguments = [each for each in variables if each[0] not in auxiliary]
    return arguments, outputs, [each for each in variables if each[0] in auxiliary]


def infer_shapes(symbol: _native.Symbol, given: Mapping[str, Sequence[Int] | None], partial: bool) -> Shapes | None:
    groups = infer(symbol, [partial_type(name, shape) for name, shape in given.items()])
    unknown = [name for group in groups for name, _, shape in group if shape is None or _native.UNKNOWN in shape]
    if unknown and not partial:
        warnings.warn(f"the given shapes do not decide those of {printable(', '.join(unknown[:10]))}", stacklevel=3)
        return None
    arguments, outputs, states = (
        [tuple(max(extent, 0) for extent in shape or ()) for _, _, shape in group] for group in groups
    )
    return arguments, outputs, states


def infer_dtypes(
    symbol: _native.Symbol, given: Mapping[str, DTypeLike | None]
) -> tuple[list[Any], list[Any], list[Any]]:
    groups = infer(symbol, [partial_type(name, dtype=dtype) for name, dtype in given.items()])
    arguments, outputs, states = ([numpy_type(code) for _, code, _ in group] for group in groups)
    return arguments, outputs, states
