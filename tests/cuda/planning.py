"""Plans the test networks on the plug-in of planner.cpp, and prints its notes for each set of options as JSON."""

import ctypes
import json
import os

import mxcore as mx
from tests.mxnet.networks import FAMILIES, Layers

OPTIONS = {
    "float32": {},
    "tf32": {"tf32": True},
    "bfloat16": {"precision": "bfloat16"},
    "float16": {"precision": "float16"},
}


def networks():
    for family, (shape, _) in FAMILIES.items():
        yield family(Layers(mx), mx.sym.var("data")), shape
    yield mx.models.lenet(), (64, 1, 28, 28)
    yield mx.models.resnet(20, image_shape=(3, 32, 32)), (128, 3, 32, 32)
    for large in (mx.models.resnet(50), mx.models.se_resnext(50), mx.models.mobilenet(2)):
        yield large, (32, 3, 224, 224)
    for mode in ("rnn_relu", "rnn_tanh", "lstm", "gru"):
        projection = {"projection_size": 24} if mode == "lstm" else {}
        layers = mx.sym.RNN(
            mx.sym.var("data"), mode=mode, state_size=32, num_layers=2, bidirectional=True, **projection
        )
        yield mx.sym.make_loss(layers), (35, 16, 20)


def notes():
    read = ctypes.CDLL(os.environ["MXCORE_CUDA_PLUGIN"]).core_planner_notes
    read.restype = ctypes.c_char_p
    return read().decode().splitlines()


def main():
    found = {}
    for name, options in OPTIONS.items():
        before = len(notes())
        for symbol, shape in networks():
            executor = symbol.simple_bind(mx.gpu(), data=shape, options=options)
            executor.forward(is_train=True)
            executor.backward()
            # A predictor folds BatchNorm into the convolutions, which gives them a bias.
            arrays = executor.arg_dict | executor.aux_dict
            weights = {key: each for key, each in arrays.items() if key not in ("data", "softmax_label")}
            if len(shape) == 4:
                mx.Model(symbol, weights).predictor(device=mx.gpu(), **options).explain(data=(1, *shape[1:]))
        found[name] = notes()[before:]
    print(json.dumps(found))


if __name__ == "__main__":
    main()
