import importlib

import numpy as np
import pytest

import mxcore as mx
from mxcore import _native


def bound(net, **options):
    module = mx.mod.Module(net)
    module.bind([("data", (8, 6))], [("softmax_label", (8,))], **options)
    return module


def ready(net):
    module = bound(net)
    module.init_params(mx.init.Xavier())
    return module


def parameters(module):
    return {name: array.asnumpy().tolist() for name, array in module.get_params()[0].items()}


def test_padded_rows_count_in_no_metric(classifier, samples):
    module, data = ready(classifier), mx.io.NDArrayIter(samples[0][:8], samples[1][:8], 5)
    accuracy = mx.metric.Accuracy()
    [(_, value)] = module.score(data, accuracy)
    assert accuracy.num_inst == 8
    assert value == (module.predict(data).asnumpy().argmax(1) == samples[1][:8]).mean()
    assert [len(outputs[0]) for outputs in module.predict(data, merge_batches=False)] == [5, 3]
    np.testing.assert_allclose(module.predict(samples[0][:8]), module.predict(data), atol=1e-6)


def test_a_checkpoint_with_optimizer_states_continues_exactly(samples, tmp_path):
    net = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3, name="fc"), name="softmax")

    def fit(module, **options):
        settings = {"lr_scheduler": mx.lr_scheduler.PolyScheduler(12, 0.1)}
        module.fit(mx.io.NDArrayIter(*samples, 8), optimizer="adam", optimizer_params=settings, num_epoch=2, **options)
        return parameters(module)

    module = mx.mod.Module(net)
    whole = fit(module, epoch_end_callback=mx.callback.module_checkpoint(module, tmp_path / "net", 1, True))
    assert fit(mx.mod.Module.load(tmp_path / "net", 1, load_optimizer_states=True), begin_epoch=1) == whole
    assert fit(mx.mod.Module.load(tmp_path / "net", 1), begin_epoch=1) != whole
    with pytest.raises(mx.MXNetError, match=r"net-0001\.params"):
        module.load_optimizer_states(tmp_path / "net-0001.params")


def test_sharing_and_rebinding_keep_the_weights(classifier, samples, tmp_path):
    first = ready(classifier)
    first.init_optimizer()
    before = parameters(first)
    second = mx.mod.Module(classifier)
    second.bind([("data", (4, 6))], [("softmax_label", (4,))], shared_module=first)
    second.forward_backward(next(mx.io.NDArrayIter(*samples, 4)))
    second.update()
    after = parameters(first)
    assert after == parameters(second) != before
    first.bind([("data", (1, 6))], for_training=False, force_rebind=True)
    first.save_params(tmp_path / "weights")
    third = bound(classifier)
    third.load_params(tmp_path / "weights")
    assert parameters(third) == after


def test_gradients_add_up_when_asked(samples):
    net = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3, name="fc"), name="softmax")
    module = bound(net, grad_req={"fc_weight": "null", "fc_bias": "add"})
    module.init_params(mx.init.Zero())
    module.init_optimizer(optimizer_params={"learning_rate": 1, "rescale_grad": 1})
    for batch in mx.io.NDArrayIter(*samples, 8):
        module.forward_backward(batch)
    module.update()
    np.testing.assert_allclose(parameters(module)["fc_bias"], np.bincount(samples[1]) - 16, atol=1e-5)
    assert not np.any(parameters(module)["fc_weight"])


def test_a_label_that_the_graph_does_not_decide_follows_the_batch():
    loss = mx.sym.MakeLoss(mx.sym.sum(mx.sym.var("data"), axis=1) + mx.sym.sum(mx.sym.var("target"), axis=1))
    module = mx.mod.Module(loss, label_names=["target"])
    module.bind([("data", (2, 3))], [("target", (2, 7))])
    module.init_params()
    assert module.predict(np.ones((5, 3))).asnumpy().tolist() == [3] * 5
    assert module.label_shapes == [("target", (5, 7))]


def test_changing_sizes_leak_nothing(classifier, no_leaks):
    module = ready(classifier)
    for rows in range(1, 100):
        module.forward_backward(mx.io.DataBatch([mx.nd.ones((rows, 6))], [mx.nd.zeros(rows)]))
    with pytest.raises(mx.MXNetError, match="fc1"):
        module.forward(mx.io.DataBatch([mx.nd.ones((2, 7))]))
    assert module.predict(np.ones((2, 6))).shape == (2, 3)
    del module
    no_leaks()


def test_missing_weights_are_named(classifier):
    arguments, states = ready(classifier).get_params()
    del arguments["fc2_bias"]
    with pytest.raises(mx.MXNetError, match="fc2_bias"):
        bound(classifier).set_params(arguments, states)
    with pytest.warns(UserWarning, match="zeros: fc2_bias"):
        bound(classifier).set_params(arguments, states, allow_missing=True)
    with pytest.raises(mx.MXNetError, match="bn_moving_mean"):
        bound(classifier).set_params({**arguments, "fc2_bias": mx.nd.zeros(3)}, None)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda net: mx.mod.Module(net, context=[mx.cpu(0), mx.cpu(1)], work_load_list=[1]), "work_load_list"),
        (lambda net: ready(net).init_optimizer("dist_snyc"), "dist_sync"),
        (lambda net: ready(net).init_optimizer(optimizer="sdg"), 'unknown optimizer "sdg"'),
        (lambda net: ready(net).init_optimizer(optimizer_params={"momentun": 1}), 'momentun.*"momentum"'),
        (lambda net: mx.mod.Module(net, ["image"]), '"image".*data'),
        (lambda net: mx.mod.Module(net).bind([("image", (1, 6))]), "image"),
        (lambda net: mx.mod.Module(net, context=mx.gpu(99)).bind([("data", (1, 6))]), "gpu"),
        (lambda net: mx.mod.Module(net).init_params(), "call bind"),
        (lambda net: bound(net).get_outputs(), "call init_params"),
        (lambda net: ready(net).update(), "call init_optimizer"),
        (lambda net: ready(net).get_input_grads(), "inputs_need_grad"),
        (lambda net: ready(net).fit(None), "num_epoch"),
        (lambda net: mx.mod.Module.load("absent", 1), "absent-symbol.json"),
        (lambda net: mx.gluon.nn, r"mx\.gluon"),
        (lambda net: exec("from mxcore.gluon import nn"), r"mx\.gluon\.nn"),
        (lambda net: mx.autograd.record(), r"mx\.autograd"),
        (lambda net: mx.mon.Monitor, "Monitor"),
        (lambda net: mx.profiler.set_state("run"), r"mx\.profiler"),
        (lambda net: mx.operator.CustomOp, r"mx\.operator"),
    ],
)
def test_refusals(classifier, call, message):
    with pytest.raises(mx.base.MXNetError, match=message):
        call(classifier)


def test_long_and_short_names():
    for long, short in {"symbol": mx.sym, "ndarray": mx.nd, "module": mx.mod, "initializer": mx.init}.items():
        assert importlib.import_module(f"mxcore.{long}") is short
    assert not hasattr(mx, "no_such_thing")


def test_labels_that_were_not_bound_need_not_fit_in_inference(classifier, samples):
    module = mx.mod.Module(classifier)
    module.bind([("data", (8, 6))])
    module.init_params(mx.init.Xavier())
    batch = mx.io.DataBatch([mx.nd.array(samples[0][:5])], [mx.nd.zeros((5, 2))])
    module.forward(batch, is_train=False)
    np.testing.assert_array_equal(module.get_outputs()[0].asnumpy(), module.predict(samples[0][:5]))
    with pytest.raises(mx.MXNetError, match="softmax_label"):
        module.forward(batch, is_train=True)
    with pytest.raises(mx.MXNetError, match="softmax_label"):
        ready(classifier).forward(batch, is_train=False)


def test_a_graph_loaded_without_weights_follows_each_variables_initializer(tmp_path):
    """mxnet#11334"""
    weight, bias = mx.sym.var("fc_weight", init=mx.init.Constant(0.25)), mx.sym.var("fc_bias", init=mx.init.One())
    net = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(mx.sym.var("data"), weight, bias, num_hidden=2), name="softmax")
    net.save(tmp_path / "net.json")
    assert parameters(ready(mx.sym.load(tmp_path / "net.json"))) == {"fc_weight": [[0.25] * 6] * 2, "fc_bias": [1, 1]}
    trainer = mx.Trainer(mx.sym.load(tmp_path / "net.json"), mx.io.NDArrayIter(np.ones((1, 6)), np.ones(1)))
    assert [np.unique(each.asnumpy()).tolist() for each in trainer.model().weights().values()] == [[0.25], [1]]


def test_first_weights_are_those_of_the_core_whatever_the_names():
    var = mx.sym.var
    net = mx.sym.FullyConnected(var("data"), var("w"), var("b"), num_hidden=4)
    net = mx.sym.LeakyReLU(net, var("slope_weight"), act_type="prelu")
    net = mx.sym.BatchNorm(net, var("scale"), var("shift"), var("mean_weight"), var("spread"))
    exported = var("fc_weight", init="<mxnet.initializer.Xavier object at 0x7f00>"), var("fc_bias", init="Constant_b_1")
    net = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(net, *exported, num_hidden=3), name="softmax")
    arguments, states = ready(net).get_params()
    weights = {name: array.asnumpy() for name, array in (arguments | states).items()}
    fixed = {"b": 0, "slope_weight": 0.25, "scale": 1, "shift": 0, "mean_weight": 0, "spread": 1, "fc_bias": 0}
    assert {name: set(weights[name].tolist()) for name in fixed} == {name: {each} for name, each in fixed.items()}
    assert weights["w"].all()
    assert weights["fc_weight"].all()

    expected = {name: mx.nd.zeros(array.shape) for name, array in weights.items()}
    tensors = {name: array._handle for name, array in expected.items()}
    _native.initializer_apply(_native.initializer_create("Xavier", None), net._handle, tensors, 0)
    for name, array in expected.items():
        np.testing.assert_array_equal(weights[name], array, name)


def test_an_initializer_can_name_its_own_defaults():
    class Defaults(mx.init.Xavier):
        def _init_default(self, name, arr):
            (self._init_one if name == "gain" else self._init_zero)(name, arr)

    gain, offset = mx.nd.full(2, 7), mx.nd.full(2, 7)
    Defaults()("gain", gain)
    Defaults()("offset", offset)
    assert (gain.asnumpy().tolist(), offset.asnumpy().tolist()) == ([1, 1], [0, 0])
