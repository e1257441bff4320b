"""The option `precision`, against NumPy with the roundings written out."""

import numpy as np
import pytest

import mxcore as mx

sym = mx.sym
NARROW = ["bfloat16", "float16"]
# The distance from 1 to the next number.
STEP = {"bfloat16": 2**-7, "float16": 2**-10}


def rounded(array, precision):
    array = np.asarray(array, np.float32)
    if precision == "float16":
        return array.astype(np.float16).astype(np.float64)
    bits = array.view(np.uint32)
    return ((bits + 0x7FFF + ((bits >> 16) & 1)) & 0xFFFF0000).view(np.float32).astype(np.float64)


def two_layers():
    hidden = sym.relu(sym.FullyConnected(sym.var("data"), num_hidden=8, no_bias=True, name="fc1"))
    return sym.FullyConnected(hidden, num_hidden=3, no_bias=True, name="fc2")


def passes(net, shapes, **options):
    """The outputs, gradients and states after one step's passes, and the values that it began with."""
    executor = net.simple_bind(mx.cpu(), options=options, **shapes)
    random = np.random.default_rng(0)
    for name, array in executor.arg_dict.items():
        is_label = name.endswith("label")
        array[:] = random.integers(0, 3, array.shape) if is_label else random.normal(0, 0.5, array.shape)
    executor.forward(is_train=True)
    executor.backward()
    results = {"output": executor.outputs[0], **executor.grad_dict, **executor.aux_dict}
    assert {array.dtype for array in results.values()} == {np.float32}
    values = {name: array.asnumpy() for name, array in executor.arg_dict.items()}
    return {name: array.asnumpy() for name, array in results.items() if not name.endswith("label")}, values


@pytest.mark.parametrize("precision", NARROW)
def test_products_take_and_give_16_bits_and_the_loss_has_32(precision):
    found, values = passes(sym.SoftmaxOutput(two_layers(), name="softmax"), {"data": (5, 6)}, precision=precision)
    data, first, second = (rounded(values[name], precision) for name in ("data", "fc1_weight", "fc2_weight"))
    hidden = np.maximum(rounded(data @ first.T, precision), 0)
    powers = np.exp(rounded(hidden @ second.T, precision))
    output = powers / powers.sum(1, keepdims=True)
    by_scores = rounded(output - np.eye(3)[values["softmax_label"].astype(int)], precision)
    by_hidden = rounded(by_scores @ second, precision) * (hidden > 0)

    np.testing.assert_allclose(found["output"], output, rtol=1e-6)
    np.testing.assert_array_equal(found["fc2_weight"], rounded(by_scores.T @ hidden, precision))
    np.testing.assert_array_equal(found["fc1_weight"], rounded(by_hidden.T @ data, precision))
    np.testing.assert_array_equal(found["data"], rounded(by_hidden @ first, precision))


@pytest.mark.parametrize("precision", NARROW)
def test_a_sum_with_float32_is_not_rounded(precision):
    hidden = sym.FullyConnected(sym.var("data"), num_hidden=8, no_bias=True, name="fc1")
    hidden = sym.broadcast_add(hidden, sym.var("shift", shape=(1, 8)))
    net = sym.Group([sym.BlockGrad(hidden), sym.MakeLoss(sym.FullyConnected(hidden, num_hidden=3))])
    found, values = passes(net, {"data": (5, 6)}, precision=precision)
    product = rounded(rounded(values["data"], precision) @ rounded(values["fc1_weight"], precision).T, precision)
    np.testing.assert_array_equal(found["output"], (product + values["shift"]).astype(np.float32))


def residual_block():
    """Smooth, since a relu or a maximum that rounding turns the other way changes a gradient by much."""
    first = sym.Convolution(sym.var("data"), kernel=(3, 3), pad=(1, 1), num_filter=4, no_bias=True, name="conv1")
    first = sym.tanh(sym.BatchNorm(first, fix_gamma=False, name="bn"))
    both = sym.Concat(first + sym.Convolution(first, kernel=(1, 1), num_filter=4, name="conv2"), first)
    return sym.Pooling(both, kernel=(2, 2), stride=(2, 2), pool_type="avg"), {"data": (6, 3, 4, 4)}


def recurrence():
    steps = sym.transpose(sym.Embedding(sym.var("data") * 0, input_dim=4, output_dim=5, name="words"), axes=(1, 0, 2))
    lengths = sym.ones(4) * 3
    states = sym.RNN(
        steps, sequence_length=lengths, use_sequence_length=True, state_size=4, num_layers=1, mode="gru", name="rnn"
    )
    return sym.transpose(states, axes=(1, 0, 2)), {"data": (4, 3)}


def transposed_convolution():
    wide = sym.Deconvolution(sym.var("data"), kernel=(2, 2), stride=(2, 2), num_filter=2, no_bias=False, name="up")
    return sym.LayerNorm(wide, name="norm"), {"data": (3, 2, 2, 2)}


@pytest.mark.parametrize("precision", NARROW)
@pytest.mark.parametrize("build", [residual_block, recurrence, transposed_convolution])
def test_layers_give_what_they_do_in_float32_to_rounding(build, precision):
    features, shapes = build()
    net = sym.SoftmaxOutput(sym.FullyConnected(features, num_hidden=3, name="fc"), name="softmax")
    found, exact = passes(net, shapes, precision=precision)[0], passes(net, shapes)[0]
    assert not np.array_equal(found["output"], exact["output"])
    largest = max(np.abs(each).max() for each in exact.values())
    for name, expected in exact.items():
        bound = 8 * STEP[precision] * max(np.abs(expected).max(), largest / 10)
        np.testing.assert_allclose(found[name], expected, rtol=0, atol=bound, err_msg=name)


def steps_that_run(length, **options):
    net = sym.RNN(
        sym.var("data"),
        sequence_length=sym.var("length"),
        use_sequence_length=True,
        state_size=1,
        num_layers=1,
        mode="rnn_tanh",
        name="rnn",
    )
    weights = {"rnn_parameters": np.ones(4, np.float32), "rnn_state": np.zeros((1, 1, 1), np.float32)}
    return np.count_nonzero(
        mx.Model(net, weights).predictor(**options).run(data=np.ones((260, 1, 1)), length=[length])[0]
    )


def test_the_length_of_a_sequence_is_not_rounded():
    assert steps_that_run(257, precision="bfloat16") == 257


@pytest.mark.parametrize("precision", NARROW)
def test_a_model_serves_in_either_precision_from_one_set_of_weights(classifier, samples, precision):
    data = mx.io.NDArrayIter(*samples, batch_size=12)
    trainer = mx.Trainer(classifier, data, mx.optimizer.SGD(learning_rate=0.1), precision=precision)
    assert trainer.fit(data, data, epochs=4, progress=False)[-1]["validation accuracy"] == 1
    model = trainer.model()
    weights = {name: each.asnumpy() for name, each in model.weights().items()}
    assert (weights["fc1_weight"] != rounded(weights["fc1_weight"], precision)).mean() > 0.9

    exact, narrow, again = (model.predictor(precision=each).run(samples[0])[0] for each in (None, precision, None))
    assert 0 < np.abs(narrow - exact).max() < 4 * STEP[precision]
    np.testing.assert_array_equal(again, exact)


class Line:
    """One weight, whose gradient is `factor` times the data, and passes through a product in 16 bits."""

    def __init__(self, factor=1.0, optimizer=None, **options):
        product = sym.FullyConnected(sym.var("data"), num_hidden=1, no_bias=True, name="fc")
        self.trainer = mx.Trainer(
            sym.MakeLoss(product, grad_scale=factor),
            mx.io.NDArrayIter(np.ones((1, 1))),
            optimizer or mx.optimizer.SGD(learning_rate=1 / factor),
            weights={"fc_weight": np.zeros((1, 1), np.float32)},
            **{"precision": "float16", **options},
        )

    def step(self, data=1.0):
        self.trainer.step(mx.io.DataBatch([mx.nd.full((1, 1), data)]))
        return self.trainer.model().weights()["fc_weight"].asscalar(), self.trainer.loss_scale


def test_the_loss_scale_saves_a_gradient_that_float16_would_lose():
    assert Line(2**-30, loss_scale=1).step() == (0, 1)
    assert Line(2**-30).step() == (-1, 1024)
    assert Line(2**-30, precision="bfloat16").step() == (-1, 1)


def test_an_overflow_skips_the_step_and_halves_the_scale_and_good_steps_double_it():
    line = Line(loss_scale=2**17, loss_scale_period=2)
    assert [line.step() for _ in range(6)] == [
        (0, 2**16),
        (0, 2**15),
        (-1, 2**15),
        (-2, 2**16),
        (-2, 2**15),
        (-3, 2**15),
    ]
    fixed = Line(loss_scale=8, loss_scale_period=0)
    assert [fixed.step(each) for each in (1, np.nan, 2**14, 1)] == [(-1, 8), (-1, 8), (-1, 8), (-2, 8)]


def test_a_skipped_step_leaves_the_optimizers_state():
    line = Line(optimizer=mx.optimizer.SGD(learning_rate=1, momentum=0.5))
    assert [line.step(each)[0] for each in (1, np.inf, 1)] == [-1, -1, -2.5]


def test_an_overflow_leaves_batch_norms_averages_of_its_channel():
    product = sym.FullyConnected(sym.var("data"), num_hidden=2, no_bias=True, name="fc")
    data = mx.io.NDArrayIter(np.array([[300], [100]]), batch_size=2)
    weights = {"fc_weight": np.array([[1], [300]], np.float32)}
    net = sym.MakeLoss(sym.BatchNorm(product, momentum=0.5, name="bn"))
    trainer = mx.Trainer(net, data, weights=weights, initializer=mx.init.Xavier(), precision="float16")
    trainer.step(next(data))
    found = trainer.model().weights()
    assert found["bn_moving_mean"].asnumpy().tolist() == [100, 0]
    assert found["bn_moving_var"].asnumpy().tolist() == [5000.5, 1]


def test_a_checkpoint_has_the_scale_and_its_count(tmp_path):
    unbroken = Line(loss_scale=2**16, loss_scale_period=3)
    assert [unbroken.step()[1] for _ in range(3)] == [2**15] * 3
    unbroken.trainer.save(tmp_path / "line", 1)
    resumed, exact = Line(loss_scale_period=3), Line(precision="float32")
    resumed.trainer.resume(tmp_path / "line")
    assert [resumed.step() for _ in range(2)] == [unbroken.step() for _ in range(2)] == [(-3, 2**16), (-3, 2**15)]
    exact.trainer.resume(tmp_path / "line")
    assert exact.step() == (-3, 1)


@pytest.mark.parametrize("split", [{}, {"context": [mx.cpu(0), mx.cpu(1)]}, {"accumulate": 3}])
def test_every_piece_and_a_padded_batch_use_the_scale(samples, split):
    def change(**options):
        net = sym.SoftmaxOutput(two_layers(), grad_scale=2**-28, name="softmax")
        data = mx.io.NDArrayIter(*samples, batch_size=20)
        trainer = mx.Trainer(net, data, mx.optimizer.SGD(learning_rate=2**22), seed=1, **options)
        before = trainer.model().weights()["fc1_weight"].asnumpy()
        trainer.fit(data, epochs=1, progress=False)
        return trainer.model().weights()["fc1_weight"].asnumpy() - before

    exact = change()
    found = change(precision="float16", loss_scale=2**30, **split)
    np.testing.assert_allclose(found, exact, rtol=0, atol=0.01 * np.abs(exact).max())


def test_a_row_sparse_gradient_stays_sparse_and_is_skipped_too():
    words = sym.Embedding(sym.var("data"), input_dim=5, output_dim=1, sparse_grad=True, name="words")
    net = sym.MakeLoss(sym.FullyConnected(words, num_hidden=1, no_bias=True, name="fc"))
    data = mx.io.NDArrayIter(np.array([[3]]))
    weights = {"words_weight": np.ones((5, 1), np.float32), "fc_weight": np.ones((1, 1), np.float32)}
    optimizer = mx.optimizer.SGD(learning_rate=1, wd=0.5)
    trainer = mx.Trainer(net, data, optimizer, weights=weights, precision="float16", loss_scale=2**16)
    batch = next(data)
    for expected in (1, -0.5):
        trainer.step(batch)
        assert trainer.model().weights()["words_weight"].asnumpy()[:, 0].tolist() == [1, 1, 1, expected, 1]


def test_a_module_scales_its_loss_and_shows_true_gradients():
    product = sym.FullyConnected(sym.var("data"), num_hidden=1, no_bias=True, name="fc")
    module = mx.mod.Module(
        sym.MakeLoss(product, grad_scale=2**-30), label_names=None, precision="float16", loss_scale=2**20
    )
    module.bind([("data", (1, 1))])
    module.init_params(mx.init.Zero())
    module.init_optimizer(optimizer_params={"learning_rate": 2**30})
    module.forward_backward(mx.io.DataBatch([mx.nd.ones((1, 1))]))
    assert module._exec_group.execs[0].grad_dict["fc_weight"].asscalar() == 2**-30
    module.update()
    assert module.get_params()[0]["fc_weight"].asscalar() == -1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"precision": "int8"}, "bfloat16"),
        ({"loss_scale": 0}, "loss_scale"),
        ({"loss_scale": float("nan")}, "loss_scale"),
        ({"loss_scale_period": -1}, "loss_scale_period"),
        ({"precison": "float16"}, 'did you mean "precision"'),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(mx.MXNetError, match=cause):
        Line(**options)
