"""beside_others.py CONVOLUTION.onnx LIBRARY...: imports those in order, and after each all that are there compute."""

import sys
from pathlib import Path

import numpy as np

RANDOM = np.random.default_rng(0)
DATA = RANDOM.normal(size=(4, 16, 32, 32)).astype(np.float32)
WEIGHT = RANDOM.normal(size=(16, 16, 3, 3)).astype(np.float32)
PICTURE = RANDOM.integers(0, 256, (20, 30, 3), np.uint8)
WINDOWS = np.lib.stride_tricks.sliding_window_view(DATA.astype(np.float64), (3, 3), axis=(2, 3))
CONVOLVED = np.einsum("nchwij,fcij->nfhw", WINDOWS, WEIGHT, optimize=True)
WEIGHT_GRADIENT = np.broadcast_to(WINDOWS.sum(axis=(0, 2, 3)), WEIGHT.shape)  # of the sum of CONVOLVED
ENLARGED = PICTURE.repeat(2, 0).repeat(2, 1)
FLAT = np.full((16, 16, 3), (200, 100, 50), np.uint8)


def check(found, expected, tolerance=2e-3):
    np.testing.assert_allclose(np.float64(found), expected, rtol=0, atol=tolerance, equal_nan=False)


def fails_with(kind, call):
    """An exception is thrown and caught in C++, which needs the library's own run time."""
    try:
        call()
    except kind:
        return
    raise AssertionError(f"no {kind}")


def use_mxcore():
    import mxcore as mx

    net = mx.sym.Convolution(mx.sym.var("data"), kernel=(3, 3), num_filter=16, no_bias=True, name="conv")
    predictor = mx.Model(net, {"conv_weight": WEIGHT}).predictor(threads=2)
    check(predictor.run(DATA)[0], CONVOLVED)
    fails_with(mx.MXNetError, lambda: predictor.run(DATA[:, :3]))
    executor = net.simple_bind(mx.cpu(), data=DATA.shape)
    executor.backward(mx.nd.ones_like(executor.forward(is_train=True, data=DATA, conv_weight=WEIGHT)[0]))
    check(executor.grad_dict["conv_weight"].asnumpy(), WEIGHT_GRADIENT)

    # These reach each of the libraries in the bundle: oneDNN, OpenCV, libpng and libjpeg.
    rows = DATA.reshape(256, 256)
    dense = mx.Model(mx.sym.dot(mx.sym.var("data"), mx.sym.var("weight")), {"weight": rows}).predictor(threads=2)
    assert "onednn" in dense.explain(data=rows).lower()
    check(dense.run(rows)[0], np.float64(rows) @ rows)
    picture = mx.image.imdecode(mx.image.imencode(PICTURE, ".png"))
    check(mx.image.imresize(picture, 60, 40, interp=0).asnumpy(), ENLARGED, 0)
    check(mx.image.imdecode(mx.image.imencode(FLAT, ".jpg")).asnumpy(), FLAT, 2)


def use_torch():
    import torch

    torch.set_num_threads(2)
    weight = torch.tensor(WEIGHT, requires_grad=True)
    output = torch.nn.functional.conv2d(torch.tensor(DATA), weight)
    output.sum().backward()
    check(output.detach().numpy(), CONVOLVED)
    check(weight.grad.numpy(), WEIGHT_GRADIENT)
    check(torch.nn.functional.conv2d(torch.tensor(DATA).to_mkldnn(), weight.detach()).to_dense().numpy(), CONVOLVED)
    fails_with(RuntimeError, lambda: torch.nn.functional.conv2d(torch.tensor(DATA[:, :3]), weight))


def use_cv2():
    import cv2

    picture = cv2.imdecode(cv2.imencode(".png", PICTURE)[1], cv2.IMREAD_COLOR)
    check(cv2.resize(picture, (60, 40), interpolation=cv2.INTER_NEAREST), ENLARGED, 0)
    check(cv2.imdecode(cv2.imencode(".jpg", FLAT)[1], cv2.IMREAD_COLOR), FLAT, 2)
    fails_with(cv2.error, lambda: cv2.resize(picture, (0, 0)))


def use_onnxruntime():
    import onnxruntime

    session = onnxruntime.InferenceSession(sys.argv[1], providers=["CPUExecutionProvider"])
    check(session.run(None, {"data": DATA, "weight": WEIGHT})[0], CONVOLVED)


if __name__ == "__main__":
    names = sys.argv[2:]
    for count in range(1, len(names) + 1):
        for name in reversed(names[:count]):
            globals()[f"use_{name}"]()
    print(Path("/proc/self/maps").read_text())
