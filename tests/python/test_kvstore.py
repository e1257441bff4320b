"""A store within one process. scripts/store.py has what MXNet does too, and tests/distributed the rest."""

import time

import numpy as np
import pytest

import mxcore as mx
from mxcore import nd


def value_of(kv, key, shape=2):
    out = nd.zeros(shape)
    kv.pull(key, out)
    return out.asnumpy().tolist()


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda kv: mx.kv.create("horovod"), 'unknown store type "horovod"; there are'),
        (lambda kv: mx.kv.create("dist_snyc"), 'did you mean "dist_sync"'),
        (lambda kv: mx.kv.create(timeout=0), "timeout"),
        (lambda kv: kv.init(["new", "weight"], [nd.zeros(2)] * 2), '"weight" has been initialised already'),
        (lambda kv: kv.init("new", nd.zeros((1, 2)).tostype("csr")), "csr"),
        (lambda kv: kv.init(0, nd.zeros(2)), "all integers or all strings"),
        (lambda kv: kv.broadcast("new", nd.zeros(2), nd.zeros(3)), r"cannot be pulled into float32\[3\]"),
        (lambda kv: kv.assign("weight", nd.zeros(3)), r"holds float32\[2\], but is given float32\[3\]"),
        (lambda kv: kv.push(["weight", "wieght"], [nd.zeros(2)] * 2), 'not been initialised; did you mean "weight"'),
        (lambda kv: kv.push("weight", [nd.zeros(2), nd.zeros(3)]), r"but is pushed float32\[3\]"),
        (lambda kv: kv.push("weight", nd.zeros(2, dtype="int32")), r"but is pushed int32\[2\]"),
        (lambda kv: kv.push(["weight", "other"], [nd.zeros(2)]), "2 keys need"),
        (lambda kv: kv.pushpull("weight", nd.zeros(2), nd.zeros(3)), "cannot be pulled"),
        (lambda kv: kv.row_sparse_pull("weight", nd.zeros(2), row_ids=nd.zeros(1)), "expected row_sparse"),
        (lambda kv: kv.row_sparse_pull("weight", nd.sparse.zeros("row_sparse", 2), row_ids=nd.full(1, 2)), "no row 2"),
        (lambda kv: kv.set_gradient_compression({"type": "2bit"}), 'nothing travels in a "local" store'),
        (lambda kv: kv.set_gradient_compression({"type": "1bit"}), "1bit"),
        (lambda kv: kv.set_gradient_compression({"type": "2bit", "threshold": 0}), "threshold"),
        (lambda kv: kv.save_optimizer_states("never written"), "no optimizer"),
    ],
)
def test_a_refused_call_names_its_cause_and_changes_nothing(call, expected):
    kv = mx.kv.create()
    kv.init("weight", nd.array([1, 2]))
    with pytest.raises(mx.MXNetError, match=expected):
        call(kv)
    assert value_of(kv, "weight") == [1, 2]
    kv.init("new", nd.zeros(2))


def test_sparse_rows_cost_about_their_share_of_a_dense_push_and_pull():
    """mxnet#11299, within a process, where all rows took 64 times as long as dense ones."""
    dense = nd.ones((50_000, 64))
    kv = mx.kv.create()
    kv.init(0, dense)
    kv.set_optimizer(mx.optimizer.SGD())

    def processor_time(gradient, pull):
        start = time.process_time()
        kv.push(0, gradient)
        pull()
        return time.process_time() - start

    def sparse_time(step):
        ids = nd.array(np.arange(0, 50_000, step), dtype="int64")
        rows = nd.sparse.row_sparse_array((dense[: ids.size], ids), shape=dense.shape)
        return min(processor_time(rows, lambda: kv.row_sparse_pull(0, rows, row_ids=ids)) for _ in range(7))

    dense_time = min(processor_time(dense, lambda: kv.pull(0, dense)) for _ in range(7))
    assert sparse_time(1) < dense_time * 8
    assert sparse_time(500) < dense_time / 3


def test_row_ids_that_float32_has_rounded_are_refused():
    """mxnet#9190"""
    table = nd.sparse.zeros("row_sparse", (60_000_000, 8))
    kv = mx.kv.create()
    kv.init(0, table)
    with pytest.raises(mx.MXNetError, match="give the ids as int64"):
        kv.row_sparse_pull(0, table, row_ids=nd.array([59_000_001]))


def test_a_value_outlasts_an_updater_that_fails_or_does_nothing(no_leaks):
    kv = mx.kv.create()
    kv.init(0, nd.zeros(2))
    kv.push(0, [nd.ones(2)] * 4)
    kv._set_updater(lambda key, total, stored: 1 / key)
    with pytest.raises(ZeroDivisionError):
        kv.push(0, nd.ones(2))
    kv._set_updater(lambda key, total, stored: None)
    kv.push(0, [nd.ones(2)] * 2)
    assert value_of(kv, 0) == [4, 4]
    kv.close()
    no_leaks()


def test_states_of_other_shapes_are_refused(tmp_path):
    stores = [mx.kv.create(), mx.kv.create()]
    for size, kv in enumerate(stores, 2):
        kv.init("w", nd.zeros(size))
        kv.set_optimizer(mx.optimizer.Adam())
        kv.push("w", nd.ones(size))
    stores[0].save_optimizer_states(tmp_path / "two.states")
    with pytest.raises(mx.MXNetError, match=r'two.states": key "w" holds float32\[3\]'):
        stores[1].load_optimizer_states(tmp_path / "two.states")


def test_bfloat16_between_devices():
    kv = mx.kv.create("device")
    kv.set_gradient_compression({"type": "bfloat16"})
    kv.init(0, nd.zeros(2))
    kv.push(0, [nd.array([257, 3]), nd.array([0, 1], mx.cpu(1))])
    assert value_of(kv, 0) == [256, 4]


def test_dcasgd_has_momentum():
    """MXNet's fails with any. This is its formula."""
    weight, expected, previous, momentum = nd.array([1, -2]), np.array([1.0, -2]), np.array([1.0, -2]), 0
    updater = mx.optimizer.get_updater(mx.optimizer.DCASGD(0.9, 0.5, learning_rate=0.25, wd=0.1))
    for gradient in np.array([[2, 1], [-1, 3], [1, 1]]):
        updater(0, nd.array(gradient), weight)
        momentum = 0.9 * momentum - 0.25 * (gradient + 0.1 * expected + 0.5 * gradient**2 * (expected - previous))
        previous, expected = expected, expected + momentum
    np.testing.assert_allclose(weight.asnumpy(), expected, atol=1e-6)
