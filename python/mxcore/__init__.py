"""mxcore trains and serves neural networks. `import mxcore as mx` runs MXNet 1.x Symbol and Module programs."""

from mxcore import _startup  # noqa: F401 - it acts as it is imported, and must come before all that takes time

# isort: split
import importlib
from typing import TYPE_CHECKING

from mxcore import (
    _native,
    attribute,
    base,
    callback,
    context,
    executor,
    image,
    initializer,
    io,
    kvstore,
    lr_scheduler,
    metric,
    model,
    models,
    module,
    name,
    ndarray,
    optimizer,
    random,
    recordio,
    symbol,
)
from mxcore import image as img
from mxcore import initializer as init
from mxcore import kvstore as kv
from mxcore import module as mod
from mxcore import ndarray as nd
from mxcore import symbol as sym
from mxcore._profiling import ProfiledStep, Profiler
from mxcore._serving import Model, Prediction, Predictor
from mxcore._trainer import Trainer
from mxcore.attribute import AttrScope
from mxcore.base import MXNetError
from mxcore.context import Context, cpu, cpu_pinned, current_context, gpu

__all__ = [
    "AttrScope",
    "Context",
    "MXNetError",
    "Model",
    "Prediction",
    "Predictor",
    "ProfiledStep",
    "Profiler",
    "Trainer",
    "attribute",
    "base",
    "callback",
    "context",
    "cpu",
    "cpu_pinned",
    "current_context",
    "executor",
    "gpu",
    "image",
    "img",
    "init",
    "initializer",
    "io",
    "kv",
    "kvstore",
    "live_handles",
    "lr_scheduler",
    "memory_in_use",
    "metric",
    "mod",
    "model",
    "models",
    "module",
    "name",
    "nd",
    "ndarray",
    "optimizer",
    "random",
    "recordio",
    "sym",
    "symbol",
]

__version__ = _native.version()


def live_handles() -> int:
    """How many native objects exist. With `memory_in_use`, it lets a test prove that nothing leaks."""
    return _native.live_handles()


def memory_in_use() -> int:
    """The bytes that arrays, weights and plans hold, on all devices. Memory shared from NumPy is not counted."""
    return _native.memory_in_use()


# MXNet's modules that old scripts often use, and what takes their place.
_ABSENT = {
    "contrib": "its operators are in mx.sym.contrib and mx.nd.contrib, and mx.Model loads and saves ONNX files",
    "np": "use NumPy, or mx.nd",
    "npx": "use mx.nd or mx.sym",
    "onnx": "mx.Model loads and saves ONNX files",
    "rnn": "build recurrent layers with mx.sym.RNN",
    "test_utils": "the library downloads nothing, so fetch the data yourself; mx.io.MNISTIter reads MNIST's files",
    "visualization": "the command `mxcore inspect` lists a graph's layers",
    "viz": "the command `mxcore inspect` lists a graph's layers",
}

# Hidden from type checkers, which would take it to allow any attribute.
if not TYPE_CHECKING:

    def __getattr__(wanted: str) -> object:
        """The modules that only refuse are imported on demand, out of the way of tools that walk all modules."""
        if wanted not in ("autograd", "gluon", "mon", "monitor", "operator", "profiler"):
            instead = f"; {_ABSENT[wanted]}" if wanted in _ABSENT else ""
            raise AttributeError(f'mxcore has no attribute "{wanted}"{instead}')
        return importlib.import_module("mxcore.monitor" if wanted == "mon" else f"mxcore.{wanted}")
