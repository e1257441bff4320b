"""Checkpoints in float16. tests/peers/test_whole_models.py has MXNet judge one that it wrote."""

import numpy as np
import pytest

import mxcore as mx
from tests.mxnet import networks
from tests.mxnet.running import complete, generator

IMAGES = generator("images").normal(size=(2, 3, 16, 16)).astype(np.float16).astype(np.float32)


def scores_of(data):
    return networks.resnet_v1(networks.Layers(mx), data, depth=2).get_children()[0]


def steps(predictor):
    return [
        line for line in predictor.explain(data=IMAGES.shape).splitlines() if "convolution" in line or "matmul" in line
    ]


@pytest.fixture
def weights():
    """Values in float32 that float16 holds exactly."""
    values = complete(scores_of(mx.sym.var("data")), {"data": IMAGES})
    return {name: array.astype(np.float16).astype(np.float32) for name, array in values.items() if name != "data"}


@pytest.mark.parametrize("style", ["casts in the graph", "float16 throughout", "only the file is float16"])
def test_a_checkpoint_runs_as_in_float32_and_rounds_once(style, weights, tmp_path):
    data = mx.sym.var("data")
    wide = mx.Model(scores_of(data), weights).predictor()
    symbol = scores_of(data)
    if style == "casts in the graph":
        symbol = mx.sym.Cast(scores_of(mx.sym.Cast(data, dtype="float16")), dtype="float32")
    kept_wide = () if style == "only the file is float16" else ("norm",)
    arrays = {
        name: mx.nd.array(array, dtype="float32" if name.startswith(kept_wide) else "float16")
        for name, array in weights.items()
    }
    states = {name: arrays.pop(name) for name in symbol.list_auxiliary_states()}
    mx.model.save_checkpoint(str(tmp_path / "half"), 0, symbol, arrays, states)

    narrow = mx.Model.load(tmp_path / "half").predictor()
    (found,), (wanted,) = narrow.run(IMAGES), wide.run(IMAGES)
    assert found.dtype == (np.float16 if style == "float16 throughout" else np.float32)
    np.testing.assert_array_equal(found, wanted.astype(found.dtype))
    assert len(steps(narrow)) == len(steps(wide))
    assert narrow.explain(data=IMAGES.shape).count(": cast") <= 2


def test_a_first_cast_to_float16_still_rounds():
    symbol = mx.sym.Cast(mx.sym.Cast(mx.sym.var("data") + 1, dtype="float16"), dtype="float32") - 1
    assert mx.Model(symbol, {}).predictor().run(np.float32([1e-4, 0.5]))[0].tolist() == [0, 0.5]
