"""A network's outputs, and the change that training makes in its weights, are the CPU's with and without cuDNN."""

import sys

import numpy as np
from common import expect, finish, size
from training import GPU, change_error, first_weights, pictures, relative_error, train

import mxcore as mx

OUTPUT_TOLERANCE = 1e-3
# A relu whose input is about 0 may open on one device and not on the other.
STEP_TOLERANCE = 2e-2
BATCH_NORM_MOMENTUM = 0.9


def photographs(net):
    return net, pictures(size(8, 3), (3, size(224, 33), size(224, 33)), 5)


def words(encode, **embedding):
    ids = np.random.default_rng(0).integers(500, size=(16, 12))
    vectors = mx.sym.Embedding(mx.sym.var("data"), input_dim=500, output_dim=24, name="table", **embedding)
    net = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(encode(vectors), num_hidden=5, name="fc"), name="softmax")
    return net, mx.io.NDArrayIter(ids, ids[:, 0] % 5, 16)


def lstm(vectors):
    options = {"mode": "lstm", "state_size": 32, "num_layers": 2, "bidirectional": True}
    states = dict.fromkeys(("state", "state_cell"), mx.sym.zeros((4, 16, 32)))
    return mx.sym.mean(mx.sym.RNN(mx.sym.swapaxes(vectors, 0, 1), name="lstm", **states, **options), axis=0)


CASES = {
    "se-resnext-152": lambda: photographs(mx.models.se_resnext(size(152, 50))),
    "resnet-50": lambda: photographs(mx.models.resnet(50)),
    "mobilenet-v2": lambda: photographs(mx.models.mobilenet(2)),
    "lenet": lambda: (mx.models.lenet(dropout=0.3), pictures(size(64, 5), (1, 28, 28), 10)),
    "lstm": lambda: words(lstm),
    "sparse-embedding": lambda: words(mx.sym.tanh, sparse_grad=True),
}


def calibrated(before, after):
    """The first weights, with the statistics that a step has met. With none, all inputs give nearly one output."""
    met = {
        name: each + (after[name] - each) / (1 - BATCH_NORM_MOMENTUM)
        for name, each in before.items()
        if "moving" in name
    }
    return before | {name: np.maximum(each, 1e-3) if name.endswith("var") else each for name, each in met.items()}


def main(name):
    net, data = CASES[name]()
    weights, inputs = first_weights(net, data), next(data).data[0].asnumpy()
    # Later runs replay CUDA graphs. After its first step, a deep network would drift away from the CPU's by rounding.
    runs = 1 if any("moving" in each for each in weights) else 5

    def trained(**options):
        return train(net, data, weights, runs, rate=1 if runs == 1 else 0.02, **options)[0]

    def outputs(**options):
        with model.predictor(**options) as predictor:
            return [predictor.run(inputs) for _ in range(runs)][-1]

    expected_weights = trained(device=mx.cpu(), winograd=False)
    model = mx.Model(net, calibrated(weights, expected_weights))
    (expected,) = outputs(device=mx.cpu(), winograd=False)
    errors = []
    # The test plug-in has no cuDNN to turn off.
    for cudnn_off in size((False, True), (False,)):
        # Measured against what tells the samples apart, which a result that ignores its input cannot meet.
        output_error = relative_error(outputs(device=GPU, cudnn_off=cudnn_off), [expected], [expected.mean(0)])
        errors.append((output_error, change_error(trained(device=GPU, cudnn_off=cudnn_off), expected_weights, weights)))
    summary = "; without cuDNN, ".join(
        f"outputs within {first:.0e}, training within {last:.0e}" for first, last in errors
    )
    expect(all(first < OUTPUT_TOLERANCE and last < STEP_TOLERANCE for first, last in errors), f"too far: {summary}")
    finish(summary)


if __name__ == "__main__":
    main(sys.argv[1])
