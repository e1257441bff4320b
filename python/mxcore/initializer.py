"""Rules for first weights. Also known as mx.init."""

from __future__ import annotations

import json
import math
import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias, TypeVar

import numpy as np

from mxcore import _native
from mxcore._options import Path, options_of
from mxcore._registry import Registry
from mxcore._seeds import next_seed
from mxcore.base import MXNetError
from mxcore.ndarray import _creation
from mxcore.ndarray.ndarray import NDArray, fitting_tensor
from mxcore.symbol.symbol import Symbol

__all__ = [
    "Bilinear",
    "Constant",
    "FusedRNN",
    "InitDesc",
    "Initializer",
    "LSTMBias",
    "Load",
    "MSRAPrelu",
    "Mixed",
    "Normal",
    "One",
    "Orthogonal",
    "Uniform",
    "Xavier",
    "Zero",
    "create",
    "register",
]

Kind = TypeVar("Kind", bound="type[Initializer]")
AnyInitializer: TypeAlias = Callable[["InitDesc", NDArray], None]

_registry: Registry[Initializer] = Registry("initializer")


class _Place(NamedTuple):
    """Where a variable is, which decides the values that are drawn for it."""

    seed: int
    position: int


class InitDesc(str):
    """A variable's name, with its attributes."""

    attrs: dict[str, str]
    global_init: AnyInitializer | None
    _place: _Place | None = None
    _graph: _native.Symbol | None = None

    def __new__(
        cls, name: str, attrs: Mapping[str, str] | None = None, global_init: AnyInitializer | None = None
    ) -> Self:
        described = super().__new__(cls, name)
        described.attrs, described.global_init = dict(attrs or {}), global_init
        return described


def _place_of(name: str) -> _Place:
    return getattr(name, "_place", None) or _Place(next_seed("initializer"), 0)


def _fill_natively(rule: _native.Initializer, name: str, arr: NDArray) -> None:
    try:
        _native.initializer_fill(rule, arr._handle, *_place_of(name))
    except MXNetError as error:
        raise MXNetError(f'variable "{name}": {error}') from None


def register(kind: Kind) -> Kind:
    """Lets `create`, and so a variable's `init`, make a subclass by its name."""
    _registry.add(kind)
    return kind


def create(name: str | Initializer, **kwargs: Any) -> Initializer:
    """By name, or from what `dumps` gave."""
    if isinstance(name, Initializer):
        return name
    if not name.lstrip().startswith("["):
        return _registry.find(name)(**kwargs)
    try:
        kind, options = json.loads(name)
        return _registry.find(str(kind))(**options)
    except (TypeError, ValueError) as error:
        raise MXNetError(f"{name} does not describe an initializer: {error}") from None


class Initializer:
    """`initializer(name, array)` fills an array by the variable's own `init` if it has one, else by its name's ending.

    A subclass defines `_init_weight(name, array)`. It may also define `_init_bias`, `_init_gamma`, `_init_beta` and,
    for other endings, `_init_default`.
    """

    def __init__(self, **kwargs: object) -> None:
        self._kwargs = kwargs

    def dumps(self) -> str:
        """The JSON by which a symbol file names this initializer."""
        return json.dumps([type(self).__name__.lower(), self._kwargs], default=lambda each: np.asarray(each).tolist())

    def __call__(self, desc: str, arr: NDArray) -> None:
        own = getattr(desc, "attrs", {}).get("__init__")
        # Gluon's exports may record only that there was some Python object.
        if own and not own.startswith(("<", "Constant_")):
            if isinstance(desc, InitDesc) and desc.global_init is None:
                desc.global_init = self
            create(own)._init_weight(desc, arr)
        else:
            ending = next((each for each in ("weight", "bias", "gamma", "beta") if desc.endswith(each)), "default")
            getattr(self, f"_init_{ending}")(desc, arr)

    def _init_weight(self, name: str, arr: NDArray) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define _init_weight")

    def _init_default(self, name: str, arr: NDArray) -> None:
        """The core knows the value for each ending and each operator's input, and leaves a weight to the rule."""
        # A rule that gives NaN shows whether the core takes the variable for a weight.
        rule, probe = _native.initializer_create("Constant", {"value": "nan"}), _creation.zeros(1)
        try:
            _native.initializer_apply(rule, None, {name: probe._handle}, 0)
        except MXNetError:
            # Only now, since each such call walks the whole graph.
            _native.initializer_apply(rule, getattr(name, "_graph", None), {name: probe._handle}, 0)
        if math.isnan(value := float(probe)):
            self._init_weight(name, arr)
        else:
            arr[...] = value

    def _init_zero(self, name: str, arr: NDArray) -> None:
        arr[...] = 0

    def _init_one(self, name: str, arr: NDArray) -> None:
        arr[...] = 1

    _init_bias = _init_beta = _init_zero
    _init_gamma = _init_one


class _BuiltIn(Initializer):
    _rule: ClassVar[str]

    def __init__(self, **options: object) -> None:
        super().__init__(**options)
        vars(self).update(options)
        self._create_rule()

    def _create_rule(self) -> _native.Initializer:
        return _native.initializer_create(self._rule, options_of({key: getattr(self, key) for key in self._kwargs}))

    def _init_weight(self, name: str, arr: NDArray) -> None:
        _fill_natively(self._create_rule(), name, arr)


class Zero(_BuiltIn):
    _rule = "Zero"


class One(_BuiltIn):
    _rule = "One"


@register
class Constant(Initializer):
    """A number, or an array that is broadcast to the weight's shape."""

    def __init__(self, value: object) -> None:
        super().__init__(value=value)
        self.value = value

    def _init_weight(self, name: str, arr: NDArray) -> None:
        try:
            arr[...] = self.value
        except MXNetError as error:
            raise MXNetError(f'variable "{name}": {error}') from None


@register
class Uniform(_BuiltIn):
    """Uniform between -scale and scale."""

    _rule = "Uniform"

    def __init__(self, scale: float = 0.07) -> None:
        super().__init__(scale=scale)


@register
class Normal(_BuiltIn):
    """Normal, with the mean 0 and the deviation `sigma`."""

    _rule = "Normal"

    def __init__(self, sigma: float = 0.01) -> None:
        super().__init__(sigma=sigma)


@register
class Xavier(_BuiltIn):
    """Draws on the scale sqrt(magnitude / fan): "uniform" or "gaussian", by the fan "in", "out" or "avg"."""

    _rule = "Xavier"

    def __init__(self, rnd_type: str = "uniform", factor_type: str = "avg", magnitude: float = 3) -> None:
        super().__init__(rnd_type=rnd_type, factor_type=factor_type, magnitude=magnitude)


@register
class MSRAPrelu(_BuiltIn):
    """Gaussian Xavier with the magnitude 2 / (1 + slope ** 2), for rectifiers."""

    _rule = "MSRAPrelu"

    def __init__(self, factor_type: str = "avg", slope: float = 0.25) -> None:
        super().__init__(factor_type=factor_type, slope=slope)


@register
class Orthogonal(_BuiltIn):
    """`scale` times a random matrix with orthonormal rows or columns."""

    _rule = "Orthogonal"

    def __init__(self, scale: float = 1.414, rand_type: str = "uniform") -> None:
        super().__init__(scale=scale, rand_type=rand_type)


@register
class Bilinear(_BuiltIn):
    """The kernel of bilinear upsampling."""

    _rule = "Bilinear"


@register
class LSTMBias(_BuiltIn):
    """Zeros, but for the forget gate's quarter."""

    _rule = "LSTMBias"

    def __init__(self, forget_bias: float = 1.0) -> None:
        super().__init__(forget_bias=forget_bias)


@register
class FusedRNN(Initializer):
    """Fills the parameters of an RNN. Each gate's matrix gets `init`, or if that is None the rule of all other weights.

    The biases are 0, but for both of an LSTM's forget gate.
    """

    def __init__(
        self,
        init: Initializer | str | None,
        num_hidden: int,
        num_layers: int,
        mode: str,
        bidirectional: bool = False,
        forget_bias: float = 1.0,
        projection_size: int | None = None,
    ) -> None:
        self._init = None if init is None else create(init)
        super().__init__(
            init=self._init and self._init.dumps(),
            num_hidden=num_hidden,
            num_layers=num_layers,
            mode=mode,
            bidirectional=bidirectional,
            forget_bias=forget_bias,
            **({} if projection_size is None else {"projection_size": projection_size}),
        )

    def _init_weight(self, name: str, arr: NDArray) -> None:
        rule = self._init or getattr(name, "global_init", None)
        if rule is None or rule is self:
            self._fill(name, arr, None)
        elif type(rule).__module__ == __name__ and isinstance(rule, _BuiltIn):
            self._fill(name, arr, rule.dumps())
        else:
            self._fill_by(rule, name, arr)

    def _fill(self, name: str, arr: NDArray, rule: str | None) -> None:
        native = _native.initializer_create("FusedRNN", options_of(self._kwargs | {"init": rule}))
        _fill_natively(native, name, arr)

    def _fill_by(self, rule: AnyInitializer, name: str, arr: NDArray) -> None:
        """For a rule that only Python has. The core checks the size and sets the biases, which follow all matrices."""
        self._fill(name, arr, "zeros")
        values = arr.asnumpy().reshape(-1)
        start = 0
        seed, position = _place_of(name)
        for index, shape in enumerate(self._matrix_shapes(values.size)):
            part, matrix = InitDesc(f"{name}_{index}_weight"), _creation.zeros(shape, dtype=arr.dtype)
            part._place = _Place(seed, (position + 1 << 32) + index)
            rule(part, matrix)
            values[start : start + matrix.size] = matrix.asnumpy().reshape(-1)
            start += matrix.size
        arr[...] = values.reshape(arr.shape)

    def _matrix_shapes(self, count: int) -> list[tuple[int, int]]:
        options: dict[str, Any] = self._kwargs
        units, sides = options["num_hidden"], 2 if options["bidirectional"] else 1
        gates, projected = {"lstm": 4, "gru": 3}.get(options["mode"], 1), options.get("projection_size")
        state = projected or units

        def layer(width: int) -> list[tuple[int, int]]:
            return ([(units, width)] * gates + [(units, state)] * gates + [(state, units)] * bool(projected)) * sides

        later = layer(sides * state) * (options["num_layers"] - 1)
        rest = (
            count
            - sum(rows * columns for rows, columns in layer(0) + later)
            - 2 * gates * units * sides * options["num_layers"]
        )
        shapes: list[tuple[int, int]] = layer(rest // (sides * gates * units)) + later
        return shapes


_registry.add(Zero, "zeros")
_registry.add(One, "ones")


class Mixed:
    """Uses the initializer of the first regular expression that matches the start of the name."""

    def __init__(self, patterns: Sequence[str], initializers: Sequence[AnyInitializer]) -> None:
        if len(patterns) != len(initializers):
            raise MXNetError(f"Mixed has {len(patterns)} patterns for {len(initializers)} initializers")
        self._choices = list(zip(map(re.compile, patterns), initializers, strict=True))

    def __call__(self, name: InitDesc, arr: NDArray) -> None:
        chosen = next((initializer for pattern, initializer in self._choices if pattern.match(name)), None)
        if chosen is None:
            raise MXNetError(f'no pattern of Mixed matches "{name}"; end the list with ".*"')
        chosen(name, arr)


class Load:
    """Copies weights by name from a dict or a ".params" file, and leaves any others to `default_init`."""

    def __init__(
        self, param: Path | Mapping[str, NDArray], default_init: AnyInitializer | None = None, verbose: bool = False
    ) -> None:
        stored = _creation.load(param) if isinstance(param, str | bytes | os.PathLike) else param
        if not isinstance(stored, Mapping):
            raise MXNetError(f"Load needs arrays with names, and {param!r} has none")
        self.param = {re.sub("^(arg|aux):", "", name): array for name, array in stored.items()}
        self.default_init = default_init

    def __call__(self, name: InitDesc, arr: NDArray) -> None:
        if name in self.param:
            _native.tensor_copy(arr._handle, fitting_tensor(arr, self.param[name], f'the weight "{name}"'))
        elif self.default_init is not None:
            self.default_init(name, arr)
        else:
            raise MXNetError(f'Load has no weight "{name}", and no default_init')


def _fill(initializer: AnyInitializer, symbol: Symbol, arrays: Mapping[str, NDArray], seed: int) -> None:
    """Initializes some of a graph's variables. A built-in rule gives the bits of core_initializer_apply."""
    if isinstance(initializer, type) or not callable(initializer):
        raise TypeError(f"the initializer is {initializer!r}, expected an object such as mx.init.Xavier()")
    attributes = symbol.attr_dict()
    # Only the JSON has the `__init__` that an operator gives to a variable that was made before it.
    for node in json.loads(symbol.tojson())["nodes"]:
        if node["op"] == "null" and (own := node.get("attrs", {}).get("__init__")):
            attributes.setdefault(node["name"], {})["__init__"] = own
    positions = {name: position for position, name in enumerate(symbol.list_inputs())}
    for name, array in arrays.items():
        described = InitDesc(name, attributes.get(name), initializer)
        described._place, described._graph = _Place(seed, positions[name]), symbol._handle
        initializer(described, array)
