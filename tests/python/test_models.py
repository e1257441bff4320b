import json
import math

import numpy as np
import pytest

import mxcore as mx


def parameter_count(net, image_shape):
    shapes = dict(zip(net.list_arguments(), net.infer_shape(data=(1, *image_shape))[0], strict=True))
    return sum(math.prod(shape) for name, shape in shapes.items() if name not in ("data", "softmax_label"))


@pytest.mark.parametrize(
    ("depth", "version", "count"),
    [
        # torchvision's
        (18, 1, 11_689_512),
        (34, 1, 21_797_672),
        (50, 1, 25_557_032),
        (101, 1, 44_549_160),
        (152, 1, 60_192_808),
        # timm's resnetv2_50 and resnetv2_101, which lack the first BatchNorm's 128
        (50, 2, 25_549_352 + 128),
        (101, 2, 44_541_480 + 128),
    ],
)
def test_imagenet_resnets_have_the_published_sizes(depth, version, count):
    net = mx.models.resnet(depth, version=version)
    assert parameter_count(net, (3, 224, 224)) == count
    assert net.get_internals()["layer4_1_add_output"].infer_shape(data=(1, 3, 224, 224))[1][0][2:] == (7, 7)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(("depth", "millions", "digits"), [(20, 0.27, 2), (56, 0.86, 2), (110, 1.7, 1)])
def test_cifar_resnets_have_the_published_sizes(depth, millions, digits, version):
    assert round(parameter_count(mx.models.resnet(depth, version=version), (3, 32, 32)) / 1e6, digits) == millions


def test_lenet_and_the_choices_of_resnet():
    assert parameter_count(mx.models.lenet(), (1, 28, 28)) == 520 + 25_050 + 400_500 + 5_010
    assert mx.models.resnet(18, 7, (3, 32, 32)).attr_dict()["conv1"]["kernel"] == "(3, 3)"
    with pytest.raises(mx.MXNetError, match="depth is 19"):
        mx.models.resnet(19)


@pytest.mark.parametrize(
    ("function", "arguments", "count"),
    [
        (mx.models.resnext, (50,), 25_028_904),
        (mx.models.resnext, (101, 1000, 32, 8), 88_791_336),
        (mx.models.se_resnext, (50,), 27_559_896),
        (mx.models.se_resnext, (101,), 48_955_416),
        (mx.models.se_resnext, (152,), 86_878_296),
        (mx.models.mobilenet, (1,), 4_231_976),
        (mx.models.mobilenet, (2,), 3_504_872),
        (mx.models.mobilenet, (2, 1000, 0.5), 1_968_680),
    ],
)
def test_the_other_networks_have_the_published_sizes(function, arguments, count):
    assert parameter_count(function(*arguments), (3, 224, 224)) == count


def colours(count):
    random = np.random.default_rng(0)
    labels = np.arange(count) % 3
    return (np.eye(3)[labels][..., None, None] + random.normal(0, 0.3, (count, 3, 32, 32))).astype(np.float32), labels


@pytest.fixture
def trained():
    data = mx.io.NDArrayIter(*colours(6), batch_size=6)
    trainer = mx.Trainer(mx.models.resnet(8, 5), data)
    trainer.fit(data, epochs=1)
    return trainer.model(), data


@pytest.mark.parametrize("freeze", [False, True])
def test_a_new_head_keeps_the_rest_and_freezing_keeps_it_still(trained, freeze):
    model, data = trained
    net, weights = mx.models.with_new_head(model, 3, freeze=freeze)
    assert set(model.weights()) - set(weights) == {"fc_weight", "fc_bias"}
    trainer = mx.Trainer(net, data, weights=weights, initializer=mx.init.Xavier())
    trainer.fit(data, epochs=2)
    after = trainer.model().weights()
    assert after["new_head_weight"].shape == (3, 64)
    assert {np.array_equal(after[name].asnumpy(), each.asnumpy()) for name, each in weights.items()} == {freeze}


@pytest.mark.parametrize("freeze", [False, True])
def test_a_model_that_was_frozen_is_frozen_again_only_if_asked(trained, freeze):
    model, data = trained
    for frozen in (True, freeze):
        net, weights = mx.models.with_new_head(model, 3, freeze=frozen)
        trainer = mx.Trainer(net, data, weights=weights, initializer=mx.init.Xavier())
        trainer.fit(data, epochs=2)
        model = trainer.model()
    after = model.weights()
    assert {np.array_equal(after[name].asnumpy(), each.asnumpy()) for name, each in weights.items()} == {freeze}


def test_what_is_no_resnet_of_timms_is_refused(tmp_path):
    mx.nd.save(tmp_path / "model.safetensors", {"head.weight": mx.nd.ones((2, 2))})
    with pytest.raises(mx.MXNetError, match="does not hold the weights of a ResNet"):
        mx.models.pretrained(tmp_path)
    with pytest.raises(mx.MXNetError, match="neither a file nor the name"):
        mx.models.pretrained("resnet")


@pytest.fixture(scope="module")
def timm_folder(tmp_path_factory):
    """A ResNet-18 of three classes, with timm's names."""
    net, weights = mx.models.resnet(18, 3), {}
    arguments, _, statistics = net.infer_shape(data=(1, 3, 224, 224))
    for name, shape in zip(net.list_arguments() + net.list_auxiliary_states(), arguments + statistics, strict=True):
        if name not in ("data", "softmax_label"):
            theirs = name.replace("gamma", "weight").replace("beta", "bias").replace("_", ".")
            weights[theirs.replace("moving.", "running_")] = mx.nd.zeros(shape)
    folder = tmp_path_factory.mktemp("timm")
    mx.nd.save(folder / "model.safetensors", weights)
    return folder


@pytest.mark.parametrize(
    ("configuration", "names"),
    [
        ({}, []),
        ({"label_names": ["cat", "dog", "\x1b[2J\nyak"]}, ["cat", "dog", "\\x1b[2J yak"]),
        ({"label_names": {"2": "yak", "0": "cat"}}, ["cat", "1", "yak"]),
        ({"label_names": ["n1", "n2", "n3"], "label_descriptions": {"n2": "dog"}}, ["n1", "dog", "n3"]),
        ({"pretrained_cfg": {"label_names": ["a", "b", "c"]}}, ["a", "b", "c"]),
    ],
)
def test_pretrained_takes_the_class_names_of_its_configuration(timm_folder, configuration, names):
    (timm_folder / "config.json").write_text(json.dumps(configuration))
    assert mx.models.pretrained(timm_folder).class_names == names


@pytest.mark.parametrize("labels", [["cat", "dog"], {"3": "yak"}, "cat"])
def test_pretrained_refuses_class_names_that_do_not_fit(timm_folder, labels):
    (timm_folder / "config.json").write_text(json.dumps({"label_names": labels}))
    with pytest.raises(mx.MXNetError, match=r"config\.json.*(class names is 2|label_names)"):
        mx.models.pretrained(timm_folder)
