"""The files that the examples take a reader to have. All are tiny."""

import json
import re

import numpy as np

import mxcore as mx
from tests.manual.pages import examples_of
from tests.mxnet import detectors
from tests.mxnet.running import complete
from tools.cache import CHECKOUT

COLOURS = {"cat": (190, 90, 40), "dog": (40, 90, 190)}


def write_pictures(folder):
    """pictures/CLASS/*.jpg, and photo.jpg, which is a cat."""
    random = np.random.default_rng(0)

    def paint(path, colour, size):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(mx.image.imencode(random.normal(colour, 10, (*size, 3)).astype(np.uint8), ".jpg"))

    for name, colour in COLOURS.items():
        for number in range(10):
            paint(folder / f"pictures/{name}/{number}.jpg", colour, (8, 8))
    paint(folder / "photo.jpg", COLOURS["cat"], (30, 40))


def write_models(folder):
    """Models from elsewhere: MXNet's resnet-50 with its synset.txt, resnet50.onnx, and an SSD from SageMaker."""
    net = mx.sym.SoftmaxOutput(_classifier("data"), name="softmax")
    mx.Model(net, _weights(net, "data", "softmax_label")).save(folder / "resnet-50")
    (folder / "synset.txt").write_text("n01440764 tench\nn01443537 goldfish\nn01484850 great white shark\n")
    net = _classifier("image")
    mx.Model(net, _weights(net, "image")).save(folder / "resnet50.onnx")
    net = detectors.training_graph(mx, detects=True)
    mx.Model(net, detectors.weights_of(net, detectors.SMALL)).save(folder / "model_algo_1")


def write_programs(folder):
    (folder / "examples").symlink_to(CHECKOUT / "examples")
    (folder / "train.py").write_text(examples_of("docs/training.md", "python")[0].code)


def write_hub(folder):
    """A module huggingface_hub which has, under every name, timm's files for a ResNet-18 on small pictures."""
    weights = _weights(mx.models.resnet(18, 1000), "data", "softmax_label")
    mx.nd.save(folder / "model.safetensors", {_timm_name(name): mx.nd.array(each) for name, each in weights.items()})
    (folder / "config.json").write_text(json.dumps({"pretrained_cfg": {"input_size": [3, 32, 32]}}))
    (folder / "huggingface_hub.py").write_text(
        f"def hf_hub_download(name, file):\n    return {f'{folder}/'!r} + file\n"
    )


def _classifier(input_name):
    net = mx.sym.Convolution(mx.sym.var(input_name), kernel=(3, 3), stride=(8, 8), num_filter=4, name="conv")
    net = mx.sym.Pooling(mx.sym.relu(net), kernel=(1, 1), pool_type="avg", global_pool=True)
    return mx.sym.FullyConnected(mx.sym.Flatten(net), num_hidden=3, name="fc")


def _weights(net, data, *labels):
    inputs = {data: np.zeros((1, 3, 32, 32), np.float32)} | {name: np.zeros(1, np.float32) for name in labels}
    return {name: values for name, values in complete(net, inputs).items() if name not in inputs}


def _timm_name(name):
    name = re.sub("_gamma$", "_weight", re.sub("_beta$", "_bias", name))
    return name.replace("_", ".").replace("moving.", "running_")
