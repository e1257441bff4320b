"""A model keeps one copy of its weights, and gives back every bit of them from the folded and packed form."""

import numpy as np
import pytest

import mxcore as mx

TINY, HUGE = np.finfo(np.float32).tiny, np.finfo(np.float32).max
UNUSUAL = [
    0.0,
    -0.0,
    1e-42,
    TINY,
    1.9999999 * TINY,
    -1e-30,
    1e30,
    HUGE,
    np.inf,
    np.nan,
    1.0,
    np.nextafter(2, 0, dtype="f"),
]


def bottleneck(data, name):
    wide = mx.sym.Convolution(data, kernel=(1, 1), num_filter=437, name=name)
    wide = mx.sym.Convolution(wide, kernel=(3, 3), num_filter=437, num_group=437, name="depthwise")
    return mx.sym.Convolution(wide, kernel=(1, 1), num_filter=29, name="project")


LAYERS = {
    "bottleneck": (bottleneck, {}, (1, 19, 7, 7)),
    "pointwise": (mx.sym.Convolution, {"kernel": (1, 1), "num_filter": 203}, (1, 131, 7, 7)),
    "strided": (mx.sym.Convolution, {"kernel": (3, 3), "stride": (2, 2), "num_filter": 70}, (1, 67, 9, 9)),
    "stem": (mx.sym.Convolution, {"kernel": (7, 7), "stride": (2, 2), "num_filter": 40}, (1, 3, 21, 21)),
    "Winograd": (mx.sym.Convolution, {"kernel": (3, 3), "num_filter": 40}, (1, 24, 18, 18)),
    "groups": (mx.sym.Convolution, {"kernel": (3, 3), "num_filter": 48, "num_group": 12}, (1, 48, 9, 9)),
    "depthwise": (mx.sym.Convolution, {"kernel": (3, 3), "num_filter": 50, "num_group": 50}, (1, 50, 9, 9)),
    "volume": (mx.sym.Convolution, {"kernel": (2, 3, 1), "num_filter": 21}, (1, 19, 5, 5, 5)),
    "dense": (mx.sym.FullyConnected, {"num_hidden": 203}, (32, 301)),
}


def layer_and_weights(name, normalized):
    operator, attributes, shape = LAYERS[name]
    net = operator(mx.sym.var("data"), name="layer", **attributes)
    net = mx.sym.BatchNorm(net, fix_gamma=False, name="bn") if normalized else net
    arguments, _, states = net.infer_shape(data=shape)
    shapes = zip(net.list_arguments() + net.list_auxiliary_states(), arguments + states, strict=True)
    random = np.random.default_rng(0)
    weights = {name: random.standard_normal(each, np.float32) for name, each in shapes}
    weights["bn_moving_var"] = np.abs(weights.get("bn_moving_var", 0))
    return net, weights.pop("data"), {name: weights[name] for name in net.list_inputs() if name != "data"}


def assert_same_bits(model, weights):
    assert model.weights().keys() == weights.keys()
    for name, array in model.weights().items():
        np.testing.assert_array_equal(array.asnumpy().view(np.uint32), weights[name].view(np.uint32), name)


@pytest.mark.parametrize("normalized", [False, True])
@pytest.mark.parametrize("name", LAYERS)
def test_weights_and_other_plans_are_the_same_after_a_prediction(name, normalized, no_leaks):
    net, data, weights = layer_and_weights(name, normalized)
    larger = np.tile(data, (9, *[1] * (data.ndim - 1)))
    model = mx.Model(net, weights)
    model.predictor().run(data)
    assert_same_bits(model, weights)
    np.testing.assert_array_equal(model.predictor().run(larger), mx.Model(net, weights).predictor().run(larger))
    del net, model
    no_leaks()


@pytest.mark.parametrize("weight", UNUSUAL)
def test_no_weight_is_lost_to_any_factor(weight):
    net, data, weights = layer_and_weights("pointwise", normalized=True)
    weights["bn_moving_var"][:] = 0.999  # With eps, 1: so gamma is the factor.
    # Rows far apart, since a lossy product has its neighbours kept whole too.
    weights["bn_gamma"][: 14 * 15 : 15] = [*UNUSUAL, 0.5, -0.3]
    weights["layer_weight"][::15, 3] = weight
    model = mx.Model(net, weights)
    model.predictor().run(data)
    assert_same_bits(model, weights)


@pytest.mark.parametrize("name", ["pointwise", "strided", "dense"])
def test_packed_weights_take_the_place_of_the_plain_ones(name):
    net, data, weights = layer_and_weights(name, normalized=True)
    model = mx.Model(net, weights)
    before = mx.memory_in_use()
    model.predictor().run(data)
    assert mx.memory_in_use() - before < 0.9 * weights["layer_weight"].nbytes  # which leaves room for padding


def test_a_file_that_threads_read_side_by_side_gives_every_array(tmp_path):
    random = np.random.default_rng(0)
    arrays = [random.integers(256, size=size, dtype=np.uint8) for size in (3, 5_000_001, 1, 70_000, 6_000_003, 65_536)]
    mx.nd.save(tmp_path / "arrays.params", [mx.nd.array(each, dtype="uint8") for each in arrays])
    for loaded, array in zip(mx.nd.load(tmp_path / "arrays.params"), arrays, strict=True):
        assert np.array_equal(loaded.asnumpy(), array)


@pytest.mark.parametrize("first", [(1, 1), (1, 5), (5, 1)])
def test_weights_packed_for_an_output_smaller_than_the_stride_do_not_serve_a_larger_one(first):
    net = mx.sym.Deconvolution(mx.sym.var("data"), kernel=(3, 3), stride=(2, 2), pad=(1, 1), num_filter=24, name="up")
    random = np.random.default_rng(0)
    weights = {"up_weight": random.standard_normal((16, 24, 3, 3), np.float32)}
    data = random.standard_normal((1, 16, 5, 5), np.float32)
    model = mx.Model(net, weights)
    model.predictor().run(np.zeros((1, 16, *first), np.float32))
    np.testing.assert_array_equal(model.predictor().run(data), mx.Model(net, weights).predictor().run(data))
