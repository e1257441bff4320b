"""The Python side of initializers. The core's tests judge the numbers."""

import numpy as np
import pytest

import mxcore as mx
from mxcore import _native, nd


def test_a_variables_own_init_wins_and_names_decide_the_rest():
    class Wide(mx.init.Xavier):
        def _init_bias(self, name, array):
            array[:] = 7

    own = mx.sym.var("own_weight", init=mx.init.Constant(np.array([1, 2])))
    net = mx.sym.FullyConnected(mx.sym.var("data"), own, num_hidden=2, name="first")
    net = mx.sym.LeakyReLU(mx.sym.BatchNorm(net, name="bn"), act_type="prelu", name="prelu")
    net = mx.sym.FullyConnected(net, num_hidden=500, name="second")
    module = mx.mod.Module(mx.sym.load_json(net.tojson()), label_names=None)
    module.bind([("data", (1, 2))])
    module.init_params(mx.init.Load({"arg:bn_beta": nd.array([5, 6])}, Wide(factor_type="in", magnitude=200)))
    values = {name: array.asnumpy() for group in module.get_params() for name, array in group.items()}
    assert 9.5 < np.abs(values.pop("second_weight")).max() <= 10 and (values.pop("second_bias") == 7).all()
    assert {name: array.tolist() for name, array in values.items()} == {
        "own_weight": [[1, 2], [1, 2]],
        "first_bias": [7, 7],
        "bn_gamma": [1, 1],
        "bn_beta": [5, 6],
        "prelu_gamma": [0.25, 0.25],
        "bn_moving_mean": [0, 0],
        "bn_moving_var": [1, 1],
    }


@pytest.mark.parametrize("name", ["Zero", "One", "Uniform", "Normal", "Xavier", "MSRAPrelu", "Orthogonal", "Bilinear"])
def test_initializers_are_the_cores_with_its_defaults(name):
    ours, theirs = nd.zeros((4, 2, 2, 2)), nd.zeros((4, 2, 2, 2))
    mx.random.seed(9)
    mx.init.create(getattr(mx.init, name)().dumps())(mx.init.InitDesc("x_weight"), ours)
    _native.initializer_fill(_native.initializer_create(name, None), theirs._handle, 9, 0)
    np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mx.init.Xavier(rnd_type="gauss"), "rnd_type"),
        (lambda: mx.init.Xavier()("fc_weight", nd.zeros(3)), "fc_weight"),
        (lambda: mx.init.Xavier()("fc_thing", nd.zeros((3, 3))), "fc_thing"),
        (lambda: mx.init.Mixed(["conv"], [mx.init.One()])("fc_weight", nd.zeros(3)), "fc_weight"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(mx.MXNetError, match=message):
        call()
