"""The Python side of optimizers and schedules. The core's tests judge the numbers."""

import json
import math
import pickle

import pytest

import mxcore as mx
from mxcore import _native, nd


def defaults(kind, name):
    return {each["name"]: each["default"] for each in json.loads(_native.describe(kind, name)[0])["options"]}


@pytest.mark.parametrize("name", ["sgd", "nag", "adam", "adamw", "adagrad", "rmsprop", "dcasgd", "lars"])
def test_optimizers_offer_the_cores_options_and_defaults(name):
    optimizer = mx.optimizer.create(name)
    for key, default in defaults("optimizer", name).items():
        if key != "threads":
            assert getattr(optimizer, key) == eval(default), key


def test_an_updater_follows_changes_and_keeps_its_own_state():
    optimizer = mx.optimizer.SGD(learning_rate=1, momentum=0.5)
    weight, gradient = nd.zeros(1), nd.ones(1)
    updater = mx.optimizer.get_updater(optimizer)
    updater("w", gradient, weight)
    restored = mx.optimizer.get_updater(pickle.loads(pickle.dumps(optimizer)))
    restored.set_states(updater.get_states())
    optimizer.lr, optimizer.clip_gradient, optimizer.wd = 4, 0.5, 0.25
    optimizer.set_wd_mult({"w": 4})
    updater("w", gradient, weight)
    assert weight.asscalar() == -1 + (0.5 * -1 - 4 * (0.5 + 1 * -1))

    weight[:] = 0
    restored("w", gradient, weight)
    assert weight.asscalar() == -1.5
    other = nd.zeros(1)
    optimizer.update(3, other, gradient, optimizer.create_state(3, other))
    assert other.asscalar() == -2


def test_only_an_optimizer_that_knows_the_names_spares_a_bias():
    for names, expected in (({0: "fc_bias"}, 1), (None, 0.5)):
        weight = nd.ones(1)
        mx.optimizer.get_updater(mx.optimizer.SGD(learning_rate=1, wd=0.5, param_idx2name=names))(
            0, nd.zeros(1), weight
        )
        assert weight.asscalar() == expected


def test_an_optimizers_rate_replaces_the_base_of_factor_schedules_alone():
    factor = mx.lr_scheduler.FactorScheduler(10.0, 0.5, base_lr=0.4, warmup_steps=4)
    cosine = mx.lr_scheduler.CosineScheduler(20, base_lr=0.4)
    for schedule in (factor, cosine):
        mx.optimizer.SGD(learning_rate=2, lr_scheduler=schedule)
    assert [factor(2), factor.get_warmup_lr(1), factor(10), factor(11)] == pytest.approx([0.2, 0.1, 2, 1])
    assert cosine(10) == pytest.approx(0.2)


def test_optimizer_state_is_only_what_the_library_made():
    optimizer = mx.optimizer.SGD()
    with pytest.raises(TypeError, match="create_state"):
        optimizer.update(0, nd.ones(2), nd.ones(2), None)
    updater = mx.optimizer.get_updater(optimizer)
    assert updater.get_states(dump_optimizer=False) == updater.get_states()
    with pytest.raises(mx.MXNetError, match="dump_optimizer"):
        updater.get_states(dump_optimizer=True)


class OwnRule(mx.optimizer.SGD):
    def update(self, index, weight, grad, state):
        weight -= grad


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (OwnRule, "OwnRule"),
        (lambda: mx.optimizer.Adam(beta1=1.5), "beta1"),
        (lambda: mx.optimizer.SGD(lr_scheduler=math.sqrt).set_learning_rate(1), "lr_scheduler"),
        (lambda: mx.lr_scheduler.MultiFactorScheduler([3, 5], warmup_mode="slow"), "warmup_mode"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(mx.MXNetError, match=message):
        call()
