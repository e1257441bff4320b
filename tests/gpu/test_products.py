"""Convolution, matmul and recurrences as a GPU without cuDNN computes them, against the CPU in float64."""

import numpy as np
import pytest

import mxcore as mx
from tests.gpu.support import GPUS, counting
from tests.python import test_recurrent

TOLERANCES = {"float64": 1e-11, "float32": 2e-5, "float16": 4e-3}


def results(symbol, shapes, device, dtype, request, given, **options):
    """The outputs and gradients, from values that every dtype holds exactly, and the steps that ran."""
    types = dict.fromkeys(symbol.list_arguments(), dtype)
    executor = symbol.simple_bind(device, grad_req=request, type_dict=types, options=options, **shapes)
    random = np.random.default_rng(0)

    def drawn(array):
        return mx.nd.array(random.integers(-16, 17, array.shape) / 32, ctx=device, dtype=dtype)

    for name, array in executor.arg_dict.items():
        array[:] = given[name] if name in given else drawn(array)
    gradients = [array for name, array in executor.grad_dict.items() if name not in given]
    for array in gradients:
        array[:] = drawn(array)
    with mx.Profiler() as profiler:
        outputs = executor.forward(is_train=True)
        executor.backward([drawn(each) for each in outputs])
    return [each.asnumpy().astype(np.float64) for each in [*outputs, *gradients]], profiler.table("step")


def check(symbol, shapes, kernel, dtype="float32", request="write", given=None, **options):
    expected, _ = results(symbol, shapes, mx.cpu(), "float64", request, given or {})
    found, steps = results(symbol, shapes, mx.gpu(), dtype, request, given or {}, **options)
    assert kernel in steps
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=TOLERANCES[dtype] * max(np.abs(theirs).max(), 1))


def convolution(filters, kernel, **attributes):
    return mx.sym.Convolution(mx.sym.var("data"), num_filter=filters, kernel=kernel, **attributes)


CONVOLUTIONS = {
    "padded": (convolution(6, (3, 3), pad=(1, 1)), (3, 4, 9, 8), "column"),
    "odd filters": (convolution(5, (2, 3), stride=(2, 1), dilate=(2, 3), pad=(3, 2)), (4, 3, 11, 13), "column"),
    "stride over kernel": (convolution(4, (1, 1), stride=(3, 2), no_bias=True), (5, 8, 17, 12), "column"),
    "wide groups": (convolution(6, (3, 3), num_group=2), (2, 18, 12, 11), "column"),
    "one axis": (convolution(4, (5,), stride=(2,), pad=(2,)), (3, 2, 101), "column"),
    "three axes": (convolution(4, (3, 2, 3), stride=(2, 1, 1), pad=(1, 0, 1)), (2, 3, 7, 6, 5), "column"),
    "pointwise": (convolution(7, (1, 1)), (2, 5, 6, 7), "pointwise"),
    "pointwise groups": (convolution(27, (1, 1), num_group=3), (2, 9, 6, 7), "pointwise"),
    "depthwise": (convolution(6, (3, 3), num_group=6, stride=(2, 2), pad=(1, 1)), (3, 6, 11, 10), "direct"),
    "narrow groups": (convolution(9, (3, 2), num_group=3, dilate=(2, 1)), (3, 6, 11, 10), "direct"),
    "transposed": (
        mx.sym.Deconvolution(mx.sym.var("data"), num_filter=3, kernel=(4, 3), stride=(2, 3), pad=(1, 0), adj=(1, 2)),
        (3, 4, 8, 7),
        "column",
    ),
}


@pytest.mark.parametrize("request_", ["write", "add"])
@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_a_convolution_whole_and_in_chunks(name, dtype, request_):
    symbol, shape, kernel = CONVOLUTIONS[name]
    for workspace in (1024, 0):
        check(symbol, {"data": shape}, f"{kernel} convolution", dtype, request_, workspace=workspace)


@pytest.mark.parametrize("name", ["padded", "odd filters", "wide groups", "pointwise", "depthwise"])
def test_a_convolution_with_a_residual_and_a_relu(name):
    symbol, shape, kernel = CONVOLUTIONS[name]
    block = mx.sym.relu(symbol + mx.sym.var("residual"))
    check(block, {"data": shape}, f"{kernel} convolution", workspace=0)


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("units", [7, 8])
def test_a_dense_layer(units, dtype):
    layer = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=units)
    check(mx.sym.relu(layer + mx.sym.var("residual")), {"data": (5, 11)}, "host matmul", dtype, "add")


@pytest.mark.parametrize("left", [False, True])
@pytest.mark.parametrize("right", [False, True])
def test_batches_of_transposed_factors(left, right):
    product = mx.sym.batch_dot(mx.sym.var("a"), mx.sym.var("b"), transpose_a=left, transpose_b=right)
    check(product, {"a": (3, 5, 4) if left else (3, 4, 5), "b": (3, 7, 5) if right else (3, 5, 7)}, "host matmul")


def test_a_batch_of_more_products_than_a_grid_holds():
    check(mx.sym.batch_dot(mx.sym.var("a"), mx.sym.var("b")), {"a": (66000, 1, 3), "b": (66000, 3, 1)}, "host matmul")


CELLS = {
    "relu": {"mode": "rnn_relu"},
    "tanh": {"mode": "rnn_tanh"},
    "gru": {"mode": "gru"},
    "lstm": {"mode": "lstm"},
    "projected": {"mode": "lstm", "projection_size": 3},
    "clipped": {"mode": "lstm", "lstm_state_clip_min": -0.2, "lstm_state_clip_max": 0.3},
}


@pytest.mark.parametrize("has_lengths", [False, True])
@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("cell", CELLS)
def test_a_recurrence_in_both_directions(cell, dtype, has_lengths):
    shared = {"state_size": 5, "num_layers": 1, "bidirectional": True, "state_outputs": True}
    layer = mx.sym.RNN(mx.sym.var("data"), name="rnn", use_sequence_length=has_lengths, **shared, **CELLS[cell])
    given = {"rnn_sequence_length": np.array([6, 0, 2])} if has_lengths else {}
    check(layer, {"data": (6, 3, 4)}, "host recurrence gradient", dtype, given=given)


def test_a_length_beyond_the_steps_is_an_error_at_the_next_wait():
    layer = mx.sym.RNN(mx.sym.var("data"), name="rnn", mode="gru", state_size=2, num_layers=1, use_sequence_length=True)
    executor = layer.simple_bind(mx.gpu(), data=(4, 2, 3))
    with pytest.raises(mx.MXNetError, match=r"length.* 5\b"):
        executor.forward(rnn_sequence_length=np.array([4, 5]))[0].asnumpy()


@pytest.mark.parametrize("with_lengths", [False, True])
def test_a_bidirectional_gru_over_buffers_that_were_filled_with_nan(with_lengths):
    """mxnet#11219"""
    with counting() as counts, GPUS[0]:
        test_recurrent.test_a_bidirectional_gru_over_buffers_that_were_filled_with_nan(with_lengths)
    assert counts.launches > 0
