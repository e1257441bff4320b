"""Graphs with a fused RNN: their states in a predictor, their first weights, and learning."""

import numpy as np
import pytest

import mxcore as mx

LAYERS = {"mode": "lstm", "state_size": 6, "num_layers": 2, "bidirectional": True}


def stack(**options):
    return mx.sym.RNN(mx.sym.Variable("data"), name="rnn", **LAYERS | options)


def model_of(symbol, features):
    shape = symbol.infer_shape(data=(1, 1, features))[0][1]
    return mx.Model(symbol, {"rnn_parameters": np.random.RandomState(0).uniform(-0.5, 0.5, shape).astype("float32")})


def test_a_predictor_takes_zeros_for_a_state_that_is_not_given():
    model = model_of(stack(), 3)
    assert model.input_names == ["data", "rnn_state", "rnn_state_cell"]
    predictor = model.predictor()
    for batch in (1, 5):
        data, zeros = np.random.RandomState(batch).normal(size=(4, batch, 3)), np.zeros((4, batch, 6))
        (expected,) = predictor.run(data=data, rnn_state=zeros, rnn_state_cell=zeros)
        assert np.array_equal(predictor.run(data)[0], expected)
        assert np.array_equal(predictor.run(data=data, rnn_state_cell=zeros)[0], expected)
        assert not np.allclose(predictor.run(data=data, rnn_state_cell=zeros + 1)[0], expected)
    with pytest.raises(mx.MXNetError, match=r'input "data" is missing$'):
        predictor.run(rnn_state=zeros)
    assert "recurrent lstm, reverse" in predictor.explain(data=(4, 1, 3))
    assert "reference" not in predictor.explain(data=(4, 1, 3))


def test_a_stream_in_pieces_gives_what_the_whole_does():
    predictor = model_of(stack(bidirectional=False, state_outputs=True), 3).predictor()
    data = np.random.RandomState(1).normal(size=(7, 2, 3))
    _, state, cell = predictor.run(data[:4])
    rest = predictor.run(data=data[4:], rnn_state=state, rnn_state_cell=cell)[0]
    np.testing.assert_allclose(rest, predictor.run(data)[0][4:], atol=1e-6)


@pytest.mark.parametrize("with_lengths", [False, True])
def test_a_bidirectional_gru_over_buffers_that_were_filled_with_nan(with_lengths):
    """mxnet#11219"""
    symbol = stack(mode="gru", state_outputs=True, use_sequence_length=with_lengths)
    fresh, used = (symbol.simple_bind(mx.current_context(), data=(5, 3, 4)) for _ in range(2))
    random = np.random.RandomState(3)
    values = {name: random.uniform(-1, 1, array.shape) for name, array in fresh.arg_dict.items()}
    lengths = {"rnn_sequence_length": np.array([5, 0, 2])} if with_lengths else {}

    def results(executor, inputs):
        outputs = executor.forward(is_train=True, **inputs)
        executor.backward(outputs)
        return [array.asnumpy() for array in [*outputs, *executor.grad_arrays]]

    # A pass on NaN leaves it in every buffer that a pass writes.
    poison = {name: each * np.nan for name, each in values.items()} | {name: np.full(3, 5) for name in lengths}
    assert all(np.isnan(each).all() for each in results(used, poison)[:5])
    for actual, expected in zip(results(used, values | lengths), results(fresh, values | lengths), strict=True):
        assert np.isfinite(actual).all()
        assert np.array_equal(actual, expected)


@pytest.mark.parametrize(("replaces", "expected"), [(True, -2), (False, np.nan)])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_clipping_stops_nan_only_if_asked(replaces, expected, dtype):
    inputs = [np.zeros((1, 1, 1)), np.zeros(16), np.zeros((1, 1, 1)), np.full((1, 1, 1), np.nan)]
    clipping = {"lstm_state_clip_min": -2, "lstm_state_clip_max": 3, "lstm_state_clip_nan": replaces}
    arrays = [mx.nd.array(each, dtype=dtype) for each in inputs]
    cell = mx.nd.RNN(*arrays, mode="lstm", state_size=1, num_layers=1, state_outputs=True, **clipping)[2]
    np.testing.assert_equal(cell.asnumpy().item(), expected)


def test_dropout_acts_between_layers_and_only_in_training():
    def run(layers, training):
        # Each layer passes its input on unchanged.
        weights = np.concatenate([np.eye(50).ravel(), np.zeros(2500)] * layers + [np.zeros(100 * layers)])
        symbol = stack(mode="rnn_relu", state_size=50, num_layers=layers, bidirectional=False, p=0.75)
        executor = symbol.simple_bind(mx.cpu(), data=(10, 8, 50))
        return executor.forward(is_train=training, data=np.ones((10, 8, 50)), rnn_parameters=weights)[0].asnumpy()

    assert (run(1, True) == 1).all()
    assert (run(2, False) == 1).all()
    assert set(run(2, True).ravel()) == {0, 4}
    assert (run(2, True) == 0).mean() == pytest.approx(0.75, abs=0.03)


def first_parameters(initializer, own=None):
    parameters = mx.sym.Variable("rnn_parameters", init=own)
    module = mx.mod.Module(stack(parameters=parameters), label_names=None)
    module.bind([("data", (2, 2, 5))])
    module.init_params(initializer)
    values = module.get_params()[0]["rnn_parameters"].asnumpy()
    return values[:-192], values[-192:].reshape(8, 4, 6)


class ByWidth(mx.init.Initializer):
    def _init_weight(self, _name, array):
        array[:] = 100 * array.shape[0] + array.shape[1]


def test_each_gate_is_initialized_as_a_matrix_of_its_own():
    matrices, biases = first_parameters(mx.init.Orthogonal(scale=1))
    gates = matrices[4 * 6 * 5 :][: 4 * 36].reshape(4, 6, 6)
    np.testing.assert_allclose(gates @ gates.transpose(0, 2, 1), [np.eye(6)] * 4, atol=1e-6)
    assert len({gate.tobytes() for gate in gates}) == 4
    assert (biases == np.array([0, 1, 0, 0])[:, None]).all()

    matrices, biases = first_parameters(mx.init.Zero(), mx.init.FusedRNN(mx.init.One(), 6, 2, "lstm", True, 3))
    assert (matrices == 1).all()
    assert (biases == np.array([0, 3, 0, 0])[:, None]).all()

    matrices, biases = first_parameters(ByWidth())
    assert matrices.tolist() == [600 + width for width in (5, 6, 5, 6, 12, 6, 12, 6) for _ in range(24 * width)]
    assert (biases == np.array([0, 1, 0, 0])[:, None]).all()

    with pytest.raises(mx.MXNetError, match="FusedRNN cannot fill"):
        first_parameters(mx.init.Zero(), mx.init.FusedRNN(None, 7, 2, "lstm"))


@pytest.mark.parametrize("bidirectional", [False, True])
@pytest.mark.parametrize(("mode", "projection"), [("rnn_tanh", None), ("gru", None), ("lstm", None), ("lstm", 4)])
def test_a_rule_in_python_is_given_the_cores_matrices(mode, projection, bidirectional):
    graph = stack(mode=mode, num_layers=3, bidirectional=bidirectional, projection_size=projection)
    shapes = dict(zip(graph.list_arguments(), graph.infer_shape(data=(2, 2, 5))[0], strict=True))

    def filled(rule):
        mx.random.seed(1)
        array = mx.nd.zeros(shapes["rnn_parameters"])
        mx.init.FusedRNN(rule, 6, 3, mode, bidirectional, 0, projection)("rnn_weight", array)
        return array.asnumpy()

    # Xavier divides the same draws by the root of a fan, and so shows the shape of the matrix round each element.
    draws = filled(mx.init.Uniform(1))
    rows, columns = (
        (draws[draws != 0] / filled(mx.init.Xavier("uniform", fan, 1))[draws != 0]) ** 2 for fan in ("out", "in")
    )
    np.testing.assert_array_equal(filled(ByWidth())[draws != 0], 100 * rows.round() + columns.round())
    assert not filled(ByWidth())[draws == 0].any()


@pytest.mark.parametrize("mode", ["lstm", "gru"])
def test_it_learns_to_remember_the_first_step(mode):
    data = np.random.RandomState(2).normal(size=(512, 6, 1)).astype("float32")
    batches = mx.io.NDArrayIter(data, (data[:, 0, 0] > 0).astype("float32"), 32)
    states = [mx.sym.zeros((1, 0, 8))] * (2 if mode == "lstm" else 1)
    steps = mx.sym.transpose(mx.sym.Variable("data"), axes=(1, 0, 2))
    outputs = mx.sym.RNN(steps, mx.sym.Variable("rnn_parameters"), *states, mode=mode, state_size=8, num_layers=1)
    last = mx.sym.split(outputs, axis=0, num_outputs=6, squeeze_axis=True)[5]
    module = mx.mod.Module(mx.sym.SoftmaxOutput(mx.sym.FullyConnected(last, num_hidden=2), name="softmax"))
    module.fit(
        batches, num_epoch=15, optimizer="adam", optimizer_params={"learning_rate": 0.03}, initializer=mx.init.Xavier()
    )
    assert dict(module.score(batches, "acc"))["accuracy"] > 0.95
