"""Small exports of PyTorch's, with its results. tests/peers/make_onnx_fixtures.py wrote them."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

import mxcore as mx

FOLDER = Path(__file__).parents[1] / "data" / "onnx"
PYTORCH = dict(np.load(FOLDER / "pytorch.npz"))
IMAGES, LABELS = PYTORCH["images"], PYTORCH["labels"].astype(np.float32)


def load(name):
    return mx.Model.load(FOLDER / f"{name}.onnx")


def assert_predicts(model, name):
    predictor = model.predictor()
    for rows in (1, 6):
        np.testing.assert_allclose(predictor.run(image=IMAGES[:rows])[0], PYTORCH[name][:rows], atol=1e-5)


def batches(size=6):
    return mx.io.NDArrayIter({"image": IMAGES}, {"softmax_label": LABELS}, size)


@pytest.mark.parametrize("name", ["residual", "residual-fixed", "transformer"])
def test_an_export_predicts_as_pytorch_does_at_any_batch(name, no_leaks):
    model = load(name)
    assert (model.input_names, model.output_names) == (["image"], ["logits"])
    assert_predicts(model, name.removesuffix("-fixed"))
    del model
    no_leaks()


def test_a_file_is_known_by_its_content(tmp_path):
    shutil.copy(FOLDER / "residual.onnx", tmp_path / "download")
    assert_predicts(mx.Model.load(tmp_path / "download"), "residual")
    assert_predicts(mx.Model.from_bytes((tmp_path / "download").read_bytes()), "residual")


@pytest.mark.parametrize("name", ["residual", "transformer"])
def test_an_imported_model_survives_a_checkpoint_an_export_and_a_pickle(name, tmp_path):
    for path in (tmp_path / "net", tmp_path / "net.onnx"):
        load(name).save(path)
        assert_predicts(mx.Model.load(path), name)
    assert_predicts(pickle.loads(pickle.dumps(load(name))), name)


def test_shape_arithmetic_and_batch_normalization_leave_the_plan():
    plan = load("residual").predictor().explain(image=(6, 3, 8, 8))
    assert plan.count("convolution") == 2
    assert not any(word in plan for word in ("Shape", "Gather", "Concat", "BatchNormalization"))


def test_weights_are_parameters_and_the_numbers_of_formulas_are_not():
    symbol = load("residual").symbol
    layers = {"stem.weight", "stem.bias", "conv.weight", "norm.weight", "norm.bias", "head.weight", "head.bias"}
    assert set(symbol.list_arguments()) == {"image", *layers}
    assert symbol.list_auxiliary_states() == ["norm.running_mean", "norm.running_var"]
    # Those of the four layers, and the token.
    assert len(load("transformer").weights()) == 9


def test_a_step_of_training_is_pytorchs():
    model = load("residual")
    net = mx.sym.SoftmaxOutput(model.symbol, name="softmax")
    trainer = mx.Trainer(net, batches(), mx.optimizer.SGD(learning_rate=0.1), weights=model.weights())
    trainer.step(next(batches()))
    for name, array in trainer.model().weights().items():
        expected = PYTORCH[f"trained {name}"]
        if name == "norm.running_var":
            # PyTorch's average takes the unbiased variance of the 96 elements, and ONNX's the biased one.
            kept = 0.9 * model.weights()[name].asnumpy()
            expected = kept + (expected - kept) * 95 / 96
        np.testing.assert_allclose(array.asnumpy(), expected, atol=1e-5, err_msg=name)


@pytest.mark.parametrize("name", ["residual-fixed", "transformer"])
def test_a_new_head_learns_and_its_training_resumes(name, tmp_path):
    model = load(name)
    features = model.symbol.get_internals()[model.symbol.get_children().list_outputs()[0]]
    net = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(features, num_hidden=7, name="new"), name="softmax")

    def train(epochs, **options):
        optimizer = mx.optimizer.Adam(learning_rate=0.02)
        trainer = mx.Trainer(net, batches(3), optimizer, weights=model.weights(), initializer=mx.init.Xavier(), seed=1)
        trainer.fit(batches(3), epochs=epochs, progress=False, **options)
        return trainer

    unbroken = train(40)
    assert unbroken.evaluate(batches(3)) == {"accuracy": 1}
    train(2, checkpoint=tmp_path / "run")
    resumed = train(40, checkpoint=tmp_path / "run", resume=True).model().weights()
    for weight, array in unbroken.model().weights().items():
        np.testing.assert_array_equal(resumed[weight].asnumpy(), array.asnumpy())
    unbroken.model().save(tmp_path / "tuned.onnx")
    (scores,) = mx.Model.load(tmp_path / "tuned.onnx").predictor().run(IMAGES)
    np.testing.assert_allclose(scores, unbroken.model().predictor().run(IMAGES)[0], atol=1e-6)


def test_a_frozen_body_keeps_its_statistics():
    model = load("residual")
    net, weights = mx.models.with_new_head(model, 5, freeze=True)
    data = mx.io.NDArrayIter(IMAGES, LABELS, 6)
    trainer = mx.Trainer(net, data, weights=weights, initializer=mx.init.Xavier(), fixed=list(weights))
    trainer.step(next(data))
    trained = trainer.model().weights()
    assert "norm.running_mean" in weights
    for name, array in weights.items():
        np.testing.assert_array_equal(trained[name].asnumpy(), array.asnumpy())


def test_one_error_lists_the_operators_that_are_lacking():
    with pytest.raises(mx.MXNetError, match=r'lacking.onnx": .*operators that mxcore does not have: "Det", "NonZero"$'):
        load("lacking")


def test_an_input_that_does_not_fit_names_the_node():
    with pytest.raises(mx.MXNetError, match=r"onnx::Conv.*the data has 2 channels, expected 3"):
        load("residual").predictor().run(IMAGES[:, :2])


def test_no_damage_to_a_file_does_worse_than_raise():
    whole = (FOLDER / "residual.onnx").read_bytes()
    generator = np.random.default_rng(0)
    refused = 0
    for _ in range(300):
        damaged = bytearray(whole)
        damaged[generator.integers(len(whole))] = generator.integers(128)
        try:
            mx.Model.from_bytes(bytes(damaged)).predictor(threads=1).run(IMAGES[:1])
        except mx.MXNetError:
            refused += 1
    assert 30 < refused < 300
