"""Checkpoints as they come from elsewhere: broken on the way, or with layers whose meaning is easily mistaken."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import mxcore as mx

TINY = Path(__file__).parents[1] / "data/formats"


@pytest.fixture
def refusal_of(tmp_path, no_leaks):
    """The message for a checkpoint whose .params has these bytes, which begins with that file's path."""
    shutil.copy(TINY / "tiny-symbol.json", tmp_path)
    path = tmp_path / "tiny-0003.params"

    def refusal(contents):
        path.write_bytes(contents)
        with pytest.raises(mx.MXNetError, match=re.escape(f'"{path}"')) as caught:
            mx.Model.load(tmp_path / "tiny")
        return str(caught.value)

    yield refusal
    no_leaks()


def test_weights_cut_at_every_length(refusal_of):
    """mxnet#16224"""
    whole = (TINY / "tiny-0003.params").read_bytes()
    for length in range(len(whole)):
        assert ("cut short" if length else "empty") in refusal_of(whole[:length])


def test_a_page_or_a_pointer_in_place_of_the_weights(refusal_of):
    """mxnet#16224"""
    assert "HTML" in refusal_of(b"<!DOCTYPE html>\n<html><title>Sign in</title></html>")
    assert "Git LFS" in refusal_of(b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 102400\n")


@pytest.mark.parametrize("name", ["net", "net.onnx"])
def test_fix_gamma_per_channel_prelu_and_upsampling_keep_their_meaning(name, tmp_path):
    """mxnet#15892. The width equals the number of channels, so that slopes along the wrong axis would also run."""
    net = mx.sym.BatchNorm(mx.sym.var("data"), fix_gamma=True, eps=0, name="norm")
    net = mx.sym.UpSampling(mx.sym.LeakyReLU(net, act_type="prelu", name="prelu"), scale=2, sample_type="nearest")
    slopes = np.float32([0.1, 0.5, 2])
    arguments = {"norm_gamma": mx.nd.full(3, 7), "norm_beta": mx.nd.full(3, 0.25), "prelu_gamma": mx.nd.array(slopes)}
    states = {"norm_moving_mean": mx.nd.full(3, 1), "norm_moving_var": mx.nd.full(3, 4)}
    mx.model.save_checkpoint(tmp_path / "stored", 0, net, arguments, states)
    mx.Model.load(tmp_path / "stored").save(tmp_path / name)

    data = np.random.default_rng(0).normal(0, 2, (2, 3, 3, 3))
    normal = (data - 1) / 2 + 0.25
    expected = np.where(normal > 0, normal, normal * slopes[:, None, None]).repeat(2, 2).repeat(2, 3)
    np.testing.assert_allclose(mx.Model.load(tmp_path / name).predictor().run(data)[0], expected, atol=1e-5)
