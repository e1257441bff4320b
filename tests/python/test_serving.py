import contextlib
import gc
import os
import pickle
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import mxcore as mx

WEIGHT = np.arange(12, dtype=np.float32).reshape(3, 4)
X = np.arange(8, dtype=np.float32).reshape(2, 4)


def dense_model():
    net = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3, no_bias=True, name="fc")
    return mx.Model(mx.sym.LinearRegressionOutput(net, name="out"), {"fc_weight": WEIGHT, "extra": X})


def slow_predictor():
    """With its input. A run takes tens of milliseconds."""
    net, weight = mx.sym.var("data"), mx.sym.var("weight")
    for _ in range(20):
        net = mx.sym.FullyConnected(net, weight, num_hidden=512, no_bias=True)
    return mx.Model(net, {"weight": np.eye(512, dtype=np.float32)}).predictor(threads=1), np.ones(
        (512, 512), np.float32
    )


def test_inputs_of_any_kind():
    predictor = dense_model().predictor(threads=2, device=mx.cpu())
    read_only = np.frombuffer(X.tobytes(), np.float32).reshape(2, 4)
    unaligned = np.frombuffer(b"-" + X.tobytes(), np.float32, offset=1).reshape(2, 4)
    others = [X.astype(dtype) for dtype in ("uint8", "int64", "float16", "float64", ">f4", np.longdouble)]
    others += [np.asfortranarray(X), np.repeat(X, 2, 1)[:, ::2], X.tolist(), mx.nd.array(X, dtype="bfloat16")]
    for data in (X, read_only, unaligned, *others):
        for [output] in (predictor.run(data=data), predictor.run(data)):
            np.testing.assert_array_equal(output, X @ WEIGHT.T, strict=True)
    assert predictor.run(X[:0])[0].shape == (0, 3)


def test_results_are_the_callers_own(no_leaks):
    with dense_model() as model, model.predictor() as predictor:
        [first] = predictor.run(X)
        predictor.run(-X)
    np.testing.assert_array_equal(first, X @ WEIGHT.T)
    assert first.flags.writeable and not first.flags.owndata
    del first
    no_leaks()

    data = X.copy()
    [same] = mx.Model(mx.sym.identity(mx.sym.var("data")), {}).predictor().run(data)
    assert not np.shares_memory(same, data)


@pytest.mark.parametrize("folder", ["plain", "模型 é 🙂", os.fsdecode(b"latin-\xe9")], ids=["plain", "utf8", "latin1"])
def test_every_spelling_of_a_path(folder, tmp_path):
    """mxnet#19591"""
    prefix = tmp_path / folder / "net"
    prefix.parent.mkdir()
    dense_model().save(prefix, epoch=3)
    for path in (prefix, str(prefix), os.fsencode(prefix), f"{prefix}-symbol.json", f"{prefix}-0003.params"):
        model = mx.Model.load(path)
        assert (model.input_names, model.output_names) == (["data"], ["out_output"])
    assert list(mx.model.load_checkpoint(os.fsencode(prefix), 3)[1]) == list(model.weights()) == ["fc_weight"]
    with pytest.raises(mx.MXNetError, match=r"net-0004\.params"):
        mx.Model.load(prefix, epoch=4)


def test_pickling_and_explaining():
    predictor = pickle.loads(pickle.dumps(dense_model())).predictor()
    np.testing.assert_array_equal(predictor.run(X)[0], X @ WEIGHT.T)
    assert "matmul" in predictor.explain(data=(2, 4))
    assert predictor.explain(data=X) == predictor.explain(data=(2, 4))


def test_bad_input_names_its_cause_and_leaves_the_predictor_working():
    """mxnet#4354"""
    predictor = dense_model().predictor()
    causes = {
        '"fc"': {"data": X.T},
        '"image"': {"image": X},
        '"data"': {},
        '"data" is text or a path': {"data": "cat.jpg"},
    }
    for cause, inputs in causes.items():
        with pytest.raises(mx.MXNetError, match=cause):
            predictor.run(**inputs)
    np.testing.assert_array_equal(predictor.run(X)[0], X @ WEIGHT.T)
    with pytest.raises(mx.MXNetError, match="fc_weight"):
        mx.Model(dense_model().symbol, {})
    with pytest.raises(mx.MXNetError, match="threads"):
        dense_model().predictor(threads=-1)


def test_closing_in_any_order_and_twice(no_leaks):
    """ort#19125"""
    model = dense_model()
    predictor = model.predictor()
    for _ in range(2):
        model.close()
    assert predictor.run(X)[0].shape == (2, 3)
    predictor.close()
    no_leaks()
    with pytest.raises(mx.MXNetError, match="the model has been closed"):
        model.predictor()
    with pytest.raises(mx.MXNetError, match="the predictor has been closed"):
        predictor.run(X)


def test_closing_during_another_threads_run(no_leaks):
    """ort#19125"""
    predictor, data = slow_predictor()
    started, results = threading.Event(), []

    def serve():
        with pytest.raises(mx.MXNetError, match="closed"):
            while True:
                results.append(predictor.run(data)[0].mean())
                started.set()

    with ThreadPoolExecutor(1) as pool:
        serving = pool.submit(serve)
        assert started.wait(60)
        predictor.close()
        serving.result()
    assert set(results) == {1}
    no_leaks()


def test_a_run_releases_the_gil():
    """A second caller can find the predictor in use only if Python runs while the first is inside it."""
    predictor, data = slow_predictor()
    refusals, deadline = [], time.monotonic() + 30

    def call():
        while not refusals and time.monotonic() < deadline:
            try:
                predictor.run(data)
            except mx.MXNetError as error:
                refusals.append(str(error))

    with ThreadPoolExecutor(1) as pool:
        pool.submit(call)
        call()
    assert "thread" in refusals[0]


def test_a_view_keeps_the_gil():
    """Getting it back from a busy thread would take a whole switch interval."""
    array, gate, passed = mx.nd.zeros((4, 2)), threading.Lock(), []
    gc.collect()  # freeing an earlier test's garbage would release it
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        with ThreadPoolExecutor(1) as pool:
            with gate:
                pool.submit(lambda: passed.append(gate.acquire()))
            views = [array.reshape((2, 4)) for _ in range(20_000)]
            assert (passed, views[0].shape) == ([], (2, 4))
    finally:
        sys.setswitchinterval(interval)


def test_threads_share_a_model():
    model = dense_model()

    def serve(rows):
        predictor, data = model.predictor(), np.full((rows, 4), rows)
        return all((predictor.run(data)[0] == data @ WEIGHT.T).all() for _ in range(20))

    with ThreadPoolExecutor(16) as pool:
        assert all(pool.map(serve, range(1, 51)))


def test_handles_are_made_run_and_freed_on_different_threads(no_leaks):
    """mxnet#11458, mxnet#11332. The three pools share no thread, and all 50 of a pool call at once."""
    together = threading.Barrier(50, timeout=120)

    def at_once(pool, call, *arguments):
        def wait_and_call(*own):
            together.wait()
            return call(*own)

        return list(pool.map(wait_and_call, *arguments))

    def run(predictor, rows):
        return predictor.run(np.full((rows, 4), rows))[0].tolist()

    sizes = range(1, 51)
    with ThreadPoolExecutor(50) as makers, ThreadPoolExecutor(50) as runners, ThreadPoolExecutor(50) as closers:
        predictors = at_once(makers, lambda _: dense_model().predictor(), sizes)
        results = at_once(runners, run, predictors, sizes)
        at_once(closers, mx.Predictor.close, predictors)
    assert results == [(np.full((rows, 4), rows) @ WEIGHT.T).tolist() for rows in sizes]
    no_leaks()


def test_nothing_leaks_over_many_shapes_and_failures(no_leaks):
    for rows in range(1, 200):
        predictor = dense_model().predictor()
        predictor.run(np.ones((rows, 4)))
        with pytest.raises(mx.MXNetError):
            predictor.run(data=X, other="text")
    del predictor
    no_leaks()


def test_the_native_module_leaks_no_python_object():
    model, data = dense_model(), X.copy()
    predictor, symbol = model.predictor(), model.symbol
    calls = [
        lambda: predictor.run(data),
        lambda: predictor.run(data=data, other=data.T),
        lambda: symbol.infer_shape(data=(1000, 4)),
        lambda: mx.sym.Group([symbol, symbol]).tojson(),
        lambda: np.from_dlpack(mx.nd.from_dlpack(data)),
        lambda: mx.nd.from_dlpack(data.T),
        lambda: mx.nd.sum(mx.nd.from_numpy(data), axis="\0"),
        lambda: mx.nd.load("absent"),
    ]

    def blocks_after(rounds):
        for call in calls * rounds:
            with contextlib.suppress(mx.MXNetError):
                call()
        gc.collect()
        return sys.getallocatedblocks()

    references, warm = sys.getrefcount(data), blocks_after(100)
    assert blocks_after(1000) - warm < 500
    assert sys.getrefcount(data) == references


LENET = """
    net = mx.models.lenet()
    shapes = zip(net.list_arguments()[1:-1], net.infer_shape(data=(1, 1, 28, 28))[0][1:-1])
    model = mx.Model(net, {name: mx.nd.random.normal(0, 0.05, shape) for name, shape in shapes})
    images = mx.nd.random.uniform(shape=(32, 1, 28, 28)).asnumpy()
"""


def test_a_forked_child_can_run(run_python):
    """ort#9800"""
    run_python(
        LENET
        + """
    import os
    predictor = model.predictor(threads=2)
    [expected] = predictor.run(images)
    if (child := os.fork()) == 0:
        os._exit(0 if all((each.run(images)[0] == expected).all() for each in (predictor, model.predictor())) else 1)
    assert os.waitpid(child, 0)[1] == 0
    """
    )


def test_exit_with_handles_alive_and_threads_running(run_python):
    program = """
    import threading
    def serve():
        predictor = model.predictor()
        while True:
            predictor.run(mx.nd.from_dlpack(images))
            running.set()
    running = threading.Event()
    for _ in range(3):
        threading.Thread(target=serve, daemon=True).start()
    cycle = [model, np.from_dlpack(mx.nd.from_numpy(images)), mx.io.NDArrayIter(mx.nd.from_numpy(images))]
    cycle.append(cycle)
    running.wait()
    """
    for _ in range(3):
        assert run_python(LENET + program).stderr == ""
