"""What the tests, and the programs that they run on ranks, have in common."""

import contextlib
import ctypes
import os
import types
from pathlib import Path

import numpy as np

import mxcore as mx

PLUGIN = Path(os.environ["MXCORE_BUILD"]) / "tests/gpu_plugin/libmxcore_cuda_test.so"
GPUS = [mx.gpu(number) for number in range(4)]

# The members of Controls, in tests/gpu_plugin/controls.h.
_COUNTS = ("waits", "launches", "graph_launches", "uploaded_bytes", "downloaded_bytes", "allocations", "collectives")
_COUNTS += ("memory_limit", "launches_beside_sums", "waits_for_busy_peers")


def _controls():
    controls = ctypes.CDLL(os.fspath(PLUGIN)).core_test_gpu_controls
    controls.restype = ctypes.POINTER(ctypes.c_int64)
    return controls()


def _counts():
    return np.array(_controls()[: len(_COUNTS)])


def limit_memory(size):
    """For the rest of the process, each device holds so many bytes."""
    _controls()[_COUNTS.index("memory_limit")] = size


@contextlib.contextmanager
def counting():
    """Starts with idle devices. After the block, what it gave has the plug-in's counts for that."""
    mx.nd.waitall()
    counts, before = types.SimpleNamespace(), _counts()
    yield counts
    vars(counts).update(zip(_COUNTS, (_counts() - before).tolist(), strict=True))


def network(normalises=True):
    """For pictures of three classes. Without BatchNorm and dropout, how a batch is split changes only roundings."""
    net = mx.sym.Convolution(mx.sym.var("data"), kernel=(3, 3), num_filter=4, name="conv")
    if normalises:
        net = mx.sym.Dropout(mx.sym.BatchNorm(net, fix_gamma=False, name="bn"), 0.1)
    net = mx.sym.Pooling(mx.sym.relu(net), kernel=(2, 2), stride=(2, 2))
    net = mx.sym.tanh(mx.sym.FullyConnected(net, num_hidden=8, name="fc1"))
    return mx.sym.SoftmaxOutput(mx.sym.FullyConnected(net, num_hidden=3, name="fc2"), name="softmax")


def pictures(count=30, batch_size=12, side=6):
    random = np.random.default_rng(0)
    labels = random.integers(0, 3, count)
    data = np.eye(3)[labels][:, :, None, None] + random.normal(size=(count, 3, side, side)) / 2
    return mx.io.NDArrayIter(data.astype(np.float32), labels, batch_size=batch_size, shuffle=True, seed=1)


def trainer_for(net, data, **options):
    return mx.Trainer(net, data, mx.optimizer.SGD(learning_rate=0.05, momentum=0.9, wd=0.01), seed=3, **options)


def weights_of(trainer):
    return {name: each.asnumpy() for name, each in trainer.model().weights().items()}


def trained(net, data=None, **options):
    """The weights and metrics after two epochs."""
    data = pictures() if data is None else data
    with trainer_for(net, data, **options) as trainer:
        history = trainer.fit(data, data, epochs=2, metrics=["acc", "ce"], progress=False)
        return weights_of(trainer) | history[-1]


def assert_close(found, expected, tolerance=1e-5):
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, atol=tolerance, rtol=0, equal_nan=False, err_msg=name)


def count_steps(step, steps=5):
    """The counts of so many calls, once plans have been made and recorded."""
    for _ in range(3):
        step()
    with counting() as counts:
        for _ in range(steps):
            step()
    assert counts.launches + counts.graph_launches >= steps
    return counts
