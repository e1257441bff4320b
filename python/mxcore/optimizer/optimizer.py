"""An Optimizer holds the settings. An Updater applies them, and holds the state of each weight."""

from __future__ import annotations

import pathlib
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, TypeAlias, TypeVar

from mxcore import _native
from mxcore._options import options_of, spell
from mxcore._refusal import refuse, refuse_given
from mxcore._registry import Registry
from mxcore.base import MXNetError
from mxcore.lr_scheduler import LRScheduler
from mxcore.ndarray.ndarray import NDArray
from mxcore.symbol.symbol import Symbol

Key: TypeAlias = int | str
Kind = TypeVar("Kind", bound="type[Optimizer]")

_COMMON = ("rescale_grad", "wd", "clip_gradient", "clip_global_norm", "begin_num_update", "multi_precision")

registry: Registry[Optimizer] = Registry("optimizer")


def register(kind: Kind) -> Kind:
    """Lets `create` make a subclass by its name."""
    registry.add(kind)
    return kind


def create(name: str, **kwargs: Any) -> Optimizer:
    return registry.find(name)(**kwargs)


class Optimizer:
    """The settings that all optimizers have. Any attribute, such as `lr`, may be assigned between updates.

    `lr_scheduler` is any function of the update's number. A `learning_rate` that is given with it becomes its
    `base_lr`. Given `param_idx2name`, only names that end in "_weight" or "_gamma" decay. Given `sym`, its
    `lr_mult` and `wd_mult` annotations hold.
    """

    _rule: ClassVar[str] = ""
    _options: ClassVar[tuple[str, ...]] = ()
    _decaying: ClassVar[tuple[str, ...]] = ("_weight", "_gamma")

    register = staticmethod(register)
    create_optimizer = staticmethod(create)

    def __init__(
        self,
        rescale_grad: float = 1.0,
        param_idx2name: Mapping[int, str] | None = None,
        wd: float = 0.0,
        clip_gradient: float | None = None,
        learning_rate: float | None = None,
        lr_scheduler: Callable[[int], float] | None = None,
        sym: Symbol | None = None,
        begin_num_update: int = 0,
        multi_precision: bool = False,
        *,
        clip_global_norm: float | None = None,
        **options: object,
    ) -> None:
        if not self._rule or type(self).update is not Optimizer.update:
            refuse(f"update rules written in Python, such as {type(self).__name__}")
        self.lr = 0.01 if learning_rate is None else learning_rate
        self.lr_scheduler = lr_scheduler
        if isinstance(lr_scheduler, LRScheduler) and learning_rate is not None:
            lr_scheduler.base_lr = learning_rate
        self.rescale_grad, self.wd = rescale_grad, wd
        self.clip_gradient, self.clip_global_norm = clip_gradient, clip_global_norm
        self.begin_num_update = self.num_update = begin_num_update
        self.multi_precision = multi_precision
        self.idx2name = dict(param_idx2name or {})
        self._annotations = {} if sym is None else sym.attr_dict()
        self.set_lr_mult({})
        self.set_wd_mult({})
        # The core judges the settings now, and names any keyword that it does not know.
        _native.optimizer_create(self._rule, self._settings() | options_of({"learning_rate": self.lr, **options}))

    @property
    def learning_rate(self) -> float:
        """The schedule's rate at the last update, or else `lr`."""
        return self._rate_at(self.num_update)

    def set_learning_rate(self, lr: float) -> None:
        if self.lr_scheduler is not None:
            raise MXNetError("the optimizer takes its rate from its lr_scheduler, so it cannot be set")
        self.lr = lr

    def set_lr_mult(self, args_lr_mult: Mapping[Any, float]) -> None:
        """Multiplies the rate of some weights, by name or index. It replaces the multipliers of an earlier call."""
        self.lr_mult: dict[Key, float] = {**annotated(self._annotations, "__lr_mult__"), **args_lr_mult}

    def set_wd_mult(self, args_wd_mult: Mapping[Any, float]) -> None:
        """The same for the weight decay."""
        exempt = never_decaying(self.idx2name.values(), self._decaying)
        self.wd_mult: dict[Key, float] = {**exempt, **annotated(self._annotations, "__wd_mult__"), **args_wd_mult}

    def create_state(self, index: Key, weight: NDArray) -> Updater:
        """What `update` needs for one weight."""
        return Updater(self)

    def update(self, index: Key, weight: NDArray, grad: NDArray, state: Updater) -> None:
        if not isinstance(state, Updater):
            raise TypeError(f"the state is of type {type(state).__name__}, expected what create_state returned")
        state(index, grad, weight)

    def _rate_at(self, update: int) -> float:
        return self.lr if self.lr_scheduler is None else self.lr_scheduler(update)

    def _settings(self) -> dict[str, str]:
        return {key: spell(getattr(self, key)) for key in (*_COMMON, *self._options)}


def annotated(annotations: Mapping[str, Mapping[str, str]], key: str) -> dict[Key, float]:
    return {name: float(attributes[key]) for name, attributes in annotations.items() if key in attributes}


def never_decaying(names: Iterable[str], decaying: tuple[str, ...] = Optimizer._decaying) -> dict[Key, float]:
    return {name: 0.0 for name in names if not name.endswith(decaying)}


class Updater:
    """`updater(index, grad, weight)` updates a weight in place. Each argument may also be a list."""

    def __init__(self, optimizer: Optimizer, *, threads: int | None = None) -> None:
        if not isinstance(optimizer, Optimizer):
            raise TypeError(f"the optimizer is {optimizer!r}, expected an object such as mx.optimizer.SGD()")
        self.optimizer = optimizer
        self._sent = optimizer._settings()
        self._handle = _native.optimizer_create(optimizer._rule, self._sent | options_of({"threads": threads}))
        self._names: dict[Key, str] = {}
        self._multipliers: tuple[dict[Key, float], dict[Key, float]] = ({}, {})
        # Those of weights for which the optimizer has none.
        self._default_multipliers: tuple[dict[Key, float], dict[Key, float]] = ({}, {})
        self._counts: dict[Key, int] = {}
        self._first_count = optimizer.begin_num_update

    def __call__(
        self, index: Key | Sequence[Key], grad: NDArray | Sequence[NDArray], weight: NDArray | Sequence[NDArray]
    ) -> None:
        keys = list(index) if isinstance(index, list | tuple) else [index]
        weights, gradients = ([each] if isinstance(each, NDArray) else each for each in (weight, grad))
        self._update(keys, weights, gradients)

    def _update(self, keys: Sequence[Any], weights: Sequence[NDArray], gradients: Sequence[NDArray]) -> None:
        with self._stepping(keys):
            _native.optimizer_update(
                self._handle,
                {self._names[key]: each._handle for key, each in zip(keys, weights, strict=True)},
                {self._names[key]: each._handle for key, each in zip(keys, gradients, strict=True)},
            )

    @contextmanager
    def _stepping(self, keys: Sequence[Any]) -> Iterator[None]:
        """Surrounds a call in which the core updates these weights."""
        counts = {key: self._counts.get(key, self._first_count) + 1 for key in keys}
        self._meet({key: self.optimizer.idx2name.get(key, str(key)) for key in keys if key not in self._names})
        self._prepare(max([self.optimizer.num_update, *counts.values()]))
        yield
        self._counts |= counts
        self.optimizer.num_update = max([self.optimizer.num_update, *counts.values()])

    def _meet(self, names: Mapping[Key, str]) -> None:
        self._names |= names
        self._send_multipliers(names)

    def _send_multipliers(self, names: Mapping[Key, str]) -> None:
        for key, name in names.items():
            alias = self.optimizer.idx2name.get(key, name) if isinstance(key, int) else name
            rate, decay = (
                given.get(key, given.get(alias, defaults.get(name, 1.0)))
                for given, defaults in zip(self._multipliers, self._default_multipliers, strict=True)
            )
            _native.optimizer_set_multipliers(self._handle, name, rate, decay)

    def _prepare(self, update: int) -> None:
        """Hands the core the rate of this update, and whatever the user has changed since the last."""
        optimizer = self.optimizer
        settings = optimizer._settings() | {"learning_rate": spell(float(optimizer._rate_at(update)))}
        if changed := {key: word for key, word in settings.items() if self._sent.get(key) != word}:
            _native.optimizer_configure(self._handle, changed)
            self._sent = settings
        if self._multipliers != (optimizer.lr_mult, optimizer.wd_mult):
            self._multipliers = dict(optimizer.lr_mult), dict(optimizer.wd_mult)
            self._send_multipliers(self._names)

    def _adopt_counts(self) -> None:
        """For after the core has loaded or advanced the state by itself."""
        self._counts = {}
        self._first_count = self.optimizer.num_update = _native.optimizer_updates(self._handle)

    def get_states(self, dump_optimizer: bool = False) -> bytes:
        """The state of every weight and the update counts, as the bytes of a ".states" file."""
        refuse_given(dump_optimizer=dump_optimizer)
        with tempfile.TemporaryDirectory() as folder:
            path = pathlib.Path(folder, "updater.states")
            _native.optimizer_save_state(self._handle, path)
            return path.read_bytes()

    def set_states(self, states: bytes) -> None:
        with tempfile.TemporaryDirectory() as folder:
            path = pathlib.Path(folder, "updater.states")
            path.write_bytes(states)
            _native.optimizer_load_state(self._handle, path)
        self._adopt_counts()


def get_updater(optimizer: Optimizer) -> Updater:
    return Updater(optimizer)
