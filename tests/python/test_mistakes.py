"""What newcomers pass by mistake either works, or is refused before any work with words that say what to pass."""

import io

import numpy as np
import pytest

import mxcore as mx


@pytest.fixture
def data(samples):
    return mx.io.NDArrayIter(*samples, batch_size=16)


@pytest.fixture
def trainer(classifier, data):
    return mx.Trainer(classifier, data)


@pytest.fixture
def module(classifier, data):
    module = mx.mod.Module(classifier)
    module.bind(data.provide_data, data.provide_label)
    module.init_params()
    return module


def test_arrays_in_the_place_of_an_iterator(classifier, trainer, data, samples):
    module = mx.mod.Module(classifier)
    for call in (
        lambda: mx.Trainer(classifier, samples),
        lambda: trainer.fit(*samples, epochs=1),
        lambda: trainer.fit(data, samples, epochs=1),
        lambda: trainer.evaluate(samples[0]),
        lambda: module.fit(samples[0], num_epoch=1),
        lambda: module.fit(data, samples, num_epoch=1),
    ):
        with pytest.raises(TypeError, match=r"expected an iterator, such as mx\.io\.NDArrayIter"):
            call()
    for batch in (samples, samples[0]):
        with pytest.raises(TypeError, match=r"expected mx\.io\.DataBatch"):
            trainer.step(batch)
    assert trainer.steps == 0
    assert not module.params_initialized


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"optimizer": mx.optimizer.Adam}, "the optimizer is <class"),
        ({"initializer": mx.init.Xavier}, "the initializer is <class"),
        ({"initializer": "xavier"}, "the initializer is 'xavier'"),
        ({"weights": "run/net"}, "weights is of type str"),
        ({"device": 0}, "the device is of type int"),
    ],
)
def test_an_argument_of_the_wrong_kind(classifier, data, arguments, expected):
    with pytest.raises(TypeError, match=expected):
        mx.Trainer(classifier, data, **arguments)


def test_one_fixed_name_needs_no_list(classifier, data):
    trainer = mx.Trainer(classifier, data, fixed="fc1_weight")
    before = trainer.model().weights()
    trainer.step(next(data))
    after = trainer.model().weights()
    same = {name for name in ("fc1_weight", "fc2_weight") if np.array_equal(before[name], after[name])}
    assert same == {"fc1_weight"}


def test_a_loss_with_another_name_than_the_labels(classifier, data, samples):
    net = mx.sym.SoftmaxOutput(classifier.get_children()[0], name="out")
    with pytest.raises(mx.MXNetError, match='has "softmax_label"; give the iterator label_name="out_label"'):
        mx.Trainer(net, data)
    assert mx.Trainer(net, mx.io.NDArrayIter(*samples, batch_size=16, label_name="out_label")).steps == 0


def test_a_used_up_iterator_is_no_epoch(classifier, data):
    list(data)
    with pytest.raises(mx.MXNetError, match=r"no batch for epoch 0; if it was read before, call its reset\(\)"):
        mx.mod.Module(classifier).fit(data, num_epoch=1)


def test_checkpoints_get_their_folder(classifier, trainer, data, tmp_path):
    trainer.fit(data, epochs=1, checkpoint=tmp_path / "a/b/net", resume=True, progress=False)
    module = mx.mod.Module(classifier)
    saving = [mx.callback.do_checkpoint(tmp_path / "c/net"), mx.callback.module_checkpoint(module, tmp_path / "d/net")]
    module.fit(data, num_epoch=1, epoch_end_callback=saving)
    assert all((tmp_path / folder / "net-0001.params").is_file() for folder in ("a/b", "c", "d"))


def test_do_checkpoint_takes_a_folder_as_its_prefix_as_mxnet_does(tmp_path):
    mx.callback.do_checkpoint(f"{tmp_path}/run/")(0, mx.sym.var("w"), {"w": mx.nd.ones(2)}, {})
    assert sorted(path.name for path in (tmp_path / "run").iterdir()) == ["-0001.params", "-symbol.json"]


@pytest.mark.parametrize(("prefix", "cause"), [("file/net", "is not a folder"), ("run/", "is a folder")])
def test_a_prefix_that_cannot_be_written_costs_no_epoch(trainer, data, tmp_path, prefix, cause):
    (tmp_path / "file").touch()
    with pytest.raises(mx.MXNetError, match=cause):
        trainer.fit(data, epochs=1, checkpoint=f"{tmp_path}/{prefix}")
    assert trainer.steps == 0


@pytest.fixture
def predictor():
    """Its classes are the pixels of a grey picture of 4 by 4."""
    return mx.Model(mx.sym.Flatten(mx.sym.var("data")), {}).with_preprocessing(data_shape=(1, 4, 4)).predictor()


def test_an_open_file_is_one_picture(predictor):
    picture = mx.image.imencode((np.arange(16) == 6).astype(np.uint8).reshape(4, 4, 1), ".png")
    assert b"\n" in picture
    assert predictor.classify(io.BytesIO(picture), top=1)[0].label == 6
    assert [best.label for (best,) in predictor.classify([io.BytesIO(picture), picture], top=1)] == [6, 6]


@pytest.mark.parametrize(("given", "advice"), [("photo.jpg", "call classify"), ({"data": [1]}, r"run\(\*\*inputs\)")])
def test_run_says_what_takes_a_path_or_a_dict(predictor, given, advice):
    with pytest.raises(mx.MXNetError, match=advice):
        predictor.run(given)


def test_an_absent_module_of_mxnet_names_its_replacement():
    with pytest.raises(AttributeError, match="mxcore inspect"):
        mx.viz.plot_network(None)


@pytest.mark.parametrize(
    ("mistake", "expected"),
    [
        (lambda module, data: mx.mod.Module("net-symbol.json"), "the module's graph is of type str"),
        (lambda module, data: module.reshape(("data", (2, 4))), "expected a list of names with shapes"),
        (lambda module, data: module.reshape([(2, 4)]), "expected a list of names with shapes"),
        (lambda module, data: module.forward(next(data).data), "the batch is of type list"),
        (lambda module, data: module.forward(np.zeros((1, 4))), "the batch is of type ndarray"),
        (lambda module, data: module.predict(next(data).data), "eval_data is of type list"),
        (lambda module, data: module.score(data, mx.metric.Accuracy), "the metric is <class"),
        (lambda module, data: module.score(data, None), "the metric is None"),
        (lambda module, data: module.init_optimizer(optimizer=mx.optimizer.Adam), "the optimizer is <class"),
        (lambda module, data: module.set_params(module.get_params(), None), "arg_params is of type tuple"),
        (lambda module, data: mx.Model(module.symbol, module.get_params()), "weights is of type tuple"),
    ],
)
def test_a_module_names_an_argument_of_the_wrong_kind(module, data, mistake, expected):
    with pytest.raises(TypeError, match=expected):
        mistake(module, data)


def test_weights_that_have_their_names_of_the_file(module, tmp_path):
    module.save_params(tmp_path / "net.params")
    with pytest.raises(mx.MXNetError, match='take "arg:" and "aux:" off the names'):
        module.set_params(mx.nd.load(tmp_path / "net.params"), {})


def test_one_label_array_needs_no_list(module, data):
    batch, listed, alone = next(data), mx.metric.CrossEntropy(), mx.metric.CrossEntropy()
    module.forward(batch)
    module.update_metric(listed, batch.label)
    module.update_metric(alone, batch.label[0])
    assert alone.get() == listed.get()
