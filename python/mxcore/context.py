"""Devices."""

from __future__ import annotations

from collections.abc import Sequence
from contextvars import ContextVar
from typing import TypeAlias

from mxcore import _native
from mxcore._refusal import refuse
from mxcore._scope import Scope
from mxcore.base import MXNetError

__all__ = ["Context", "cpu", "cpu_pinned", "current_context", "gpu", "num_gpus"]

_TYPE_IDS = {"cpu": 1, "gpu": 2, "cpu_pinned": 3, "cpu_shared": 5}


class Context(Scope):
    """A device, which `with` makes the default. One that is absent is an error only when it is used."""

    _stack = ContextVar("contexts", default=())

    def __init__(self, device_type: str | Context, device_id: int = 0) -> None:
        if isinstance(device_type, Context):
            device_id, device_type = device_type.device_id, device_type.device_type
        if device_type not in _TYPE_IDS:
            raise MXNetError(f'unknown device type "{device_type}"; there are {", ".join(_TYPE_IDS)}')
        self.device_type: str = device_type
        self.device_id: int = device_id

    @property
    def device_typeid(self) -> int:
        return _TYPE_IDS[self.device_type]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Context) and (self.device_type, self.device_id) == (other.device_type, other.device_id)

    def __hash__(self) -> int:
        return hash((self.device_type, self.device_id))

    def __repr__(self) -> str:
        return f"{self.device_type}({self.device_id})"


Device: TypeAlias = Context | str | Sequence[Context | str] | None


def cpu(device_id: int = 0) -> Context:
    return Context("cpu", device_id)


def cpu_pinned(device_id: int = 0) -> Context:
    """The same memory as `cpu`."""
    return Context("cpu_pinned", device_id)


def gpu(device_id: int = 0) -> Context:
    return Context("gpu", device_id)


def current_context() -> Context:
    """That of the innermost `with`, or else cpu(0)."""
    entered: tuple[Context, ...] = Context._stack.get()
    return entered[-1] if entered else cpu()


def num_gpus() -> int:
    """How many GPUs the library can use. If there should be some, using `gpu(0)` tells what is missing."""
    return _native.gpu_count()


def _device_name(device: Device) -> str:
    """The core's name for a context, for a list of one, or for the current context."""
    if device is None:
        device = current_context()
    if isinstance(device, str):
        return device
    if isinstance(device, Context):
        return f"{device.device_type.partition('_')[0]}:{device.device_id}"
    _expect_list(device)
    if len(device) != 1:
        refuse(f"a list of {len(device)} contexts", "give one")
    return _device_name(device[0])


def _device_names(devices: Device) -> list[str]:
    """The same for a list of any length."""
    if devices is None or isinstance(devices, str | Context):
        return [_device_name(devices)]
    _expect_list(devices)
    if not devices:
        raise MXNetError("the list of contexts is empty")
    return [_device_name(each) for each in devices]


def _expect_list(devices: object) -> None:
    if not isinstance(devices, Sequence):
        raise TypeError(f"the device is of type {type(devices).__name__}, expected such as mx.cpu() or mx.gpu(0)")


def _context_of(device_name: str) -> Context:
    kind, _, number = device_name.partition(":")
    return Context(kind, int(number))
