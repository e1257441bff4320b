"""Models that carry their preprocessing and class names, and classifying encoded images with them."""

import json
import pickle

import numpy as np
import pytest

import mxcore as mx
from tests.python.image_files import FILES, READABLE, pixels_of, real_rows, write_records

NAMES = ["red", 'so-called "green"\t\\', "bleu 青"]
COLOURS = np.array([[200, 10, 100], [0, 90, 30]], np.uint8)
IMAGES = [mx.image.imencode(np.tile(colour, (6, 9, 1)), ".png") for colour in COLOURS]


def brightest_channel(head=lambda logits: logits):
    """Its logits are the channels' means, over 100."""
    logits = mx.sym.FullyConnected(mx.sym.mean(mx.sym.var("data"), axis=(2, 3)), num_hidden=3, no_bias=True, name="fc")
    model = mx.Model(head(logits), {"fc_weight": np.eye(3, dtype=np.float32)})
    return model.with_preprocessing(data_shape=(3, 4, 4), scale=0.01).with_class_names(NAMES)


def softmax(values):
    return np.exp(values) / np.exp(values).sum()


@pytest.mark.parametrize(
    ("head", "expected"),
    [
        (lambda logits: logits, softmax),
        (mx.sym.log_softmax, softmax),
        (lambda logits: mx.sym.SoftmaxOutput(logits, name="softmax"), softmax),
        (lambda logits: mx.sym.reshape(mx.sym.softmax(logits), shape=(0, 0, 1, 1)), softmax),
        (lambda logits: mx.sym.Activation(logits, act_type="sigmoid"), lambda values: 1 / (1 + np.exp(-values))),
    ],
)
def test_scores_are_probabilities_whatever_the_model_ends_in(head, expected):
    answer = brightest_channel(head).predictor().classify(IMAGES[0])
    assert [(each.label, each.name) for each in answer] == [(label, NAMES[label]) for label in (0, 2, 1)]
    np.testing.assert_allclose([each.score for each in answer], expected(COLOURS[0] / 100)[[0, 2, 1]], rtol=1e-5)


def test_the_lower_of_a_predictors_and_its_models_pixel_limit_holds():
    model = brightest_channel()
    assert model.predictor(max_pixels=6 * 9).classify(IMAGES[0])[0].label == 0
    strict_model = model.with_preprocessing(data_shape=(3, 4, 4), max_pixels=53)
    for predictor in (model.predictor(max_pixels=53), strict_model.predictor(max_pixels=1000)):
        with pytest.raises(mx.MXNetError, match="9 wide and 6 high has more than the limit of 53 pixels"):
            predictor.classify(IMAGES[0])


def test_paths_bytes_and_long_lists(tmp_path, no_leaks):
    path = tmp_path / "green 🙂.jpg"
    path.write_bytes(IMAGES[1])
    with brightest_channel().with_class_names([]).predictor() as predictor:
        assert [each.name for each in predictor.classify(str(path), top=2)] == ["1", "2"]
        images = [path, IMAGES[0], path, bytearray(IMAGES[0]), np.frombuffer(IMAGES[1], np.uint8)] * 20
        assert [answer[0].label for answer in predictor.classify(images, top=1)] == [1, 0, 1, 0, 1] * 20
        assert predictor.classify([]) == []
        path.write_bytes(IMAGES[1][:60])
        with pytest.raises(mx.MXNetError, match=r'green 🙂\.jpg": the PNG image is cut off'):
            predictor.classify([IMAGES[0], path, b""])
        with pytest.raises(mx.MXNetError, match="top is 0"):
            predictor.classify(IMAGES[0], top=0)
        assert predictor.classify(IMAGES[0])[0].label == 0
    del predictor
    no_leaks()


@pytest.mark.parametrize(
    "options",
    [
        {"resize": 19, "mean_r": 123.68, "std_g": 57.12, "scale": 1 / 3},
        {"stretch": True, "channel_order": "bgr", "inter_method": 2, "dtype": "uint8"},
        {"mean_img": "mean.nd", "mirror": True, "pad": 3, "rotate": 30, "min_crop_size": 20, "max_crop_size": 20},
    ],
)
def test_serving_sees_the_very_pixels_that_validation_saw(options, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    images = [FILES[name] for name in READABLE]
    (tmp_path / "images.classes").write_text("a\nb\nc\n")
    validation = mx.io.ImageRecordIter(write_records(tmp_path, images), data_shape=(3, 14, 17), batch_size=8, **options)
    plain = brightest_channel()
    mx.Model(validation.annotate(plain.symbol), plain.weights()).save("model")
    (tmp_path / "mean.nd").unlink(missing_ok=True)
    model = mx.Model.load("model")
    assert (model.preprocessing, model.class_names) == (validation.preprocessing, ["a", "b", "c"])
    seen = real_rows(validation)[0]
    for served in (model, plain.with_preprocessing(**validation.preprocessing), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(served.preprocess(images), seen, strict=True)


def test_a_picture_keeps_its_axes_and_its_colours():
    """mxnet#11242"""
    model = brightest_channel().with_preprocessing(data_shape=(3, 13, 21))
    assert np.array_equal(model.preprocess(FILES["rgb.png"])[0], pixels_of("rgb.png").transpose(2, 0, 1))


def test_a_training_iterator_gives_its_preprocessing_without_chance(tmp_path):
    path, common = write_records(tmp_path, IMAGES), {"data_shape": (3, 224, 224), "mean_r": 9.5, "rand_mirror": True}
    resnet = {"random_resized_crop": True, "min_random_area": 0.08, "max_aspect_ratio": 0.25, "pca_noise": 0.1}
    expected = {"data_shape": "(3, 224, 224)", "mean_r": "9.5"}
    assert mx.io.ImageRecordIter(path, **common, **resnet).preprocessing == {**expected, "resize": "256"}
    assert mx.io.ImageRecordIter(path, **common, rand_crop=True, max_rotate_angle=9).preprocessing == expected


def test_a_checkpoint_keeps_both_as_annotations_of_the_input(tmp_path):
    brightest_channel().save(tmp_path / "model")
    assert mx.Model.load(tmp_path / "model").class_names == NAMES
    stored = (tmp_path / "model-symbol.json").read_text("utf-8")
    assert "\\u" not in stored  # MXNet knows no such escape.
    assert json.loads(stored)["nodes"][0]["attrs"] == {
        "__preprocessing__": "data_shape=(3, 4, 4)\nscale=0.01",
        "__class_names__": "\n".join(NAMES),
    }


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.with_preprocessing().predictor().classify(IMAGES[0]), "attach preprocessing"),
        (lambda model: model.with_preprocessing(resize=9), '"data_shape" .* is required'),
        (lambda model: model.with_preprocessing(data_shape=(1, 4, 4)), "data_shape does not fit the model"),
        (lambda model: model.with_preprocessing(data_shape=(3, 4, 4), rand_crop=True), 'at random.*"rand_crop"'),
        (lambda model: model.with_class_names(["a", "b"]), "names is 2, but the model has 3 classes"),
        (lambda model: model.with_class_names(["a\n", "b", "c"]), "not one line"),
        (lambda model: model.preprocess("absent.jpg"), r'cannot read "absent\.jpg"'),
    ],
)
def test_mistakes(call, message):
    with pytest.raises(mx.MXNetError, match=message):
        call(brightest_channel())


def test_a_model_that_is_no_classifier_is_refused():
    model = mx.Model(mx.sym.relu(mx.sym.var("data"), name="map"), {}).with_preprocessing(data_shape=(3, 4, 4))
    with pytest.raises(mx.MXNetError, match=r'no classifier: its output "map_output" is float32\[1, 3, 4, 4\]'):
        model.predictor().classify(IMAGES[0])
