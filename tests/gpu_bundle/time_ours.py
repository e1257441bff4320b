"""mxcore's time for one row of TIMINGS, in bfloat16. As in PyTorch, cuDNN's algorithms are chosen by timing."""

import sys

import numpy as np
from common import TIMINGS, expect, finish, milliseconds
from training import GPU, first_weights, pictures

import mxcore as mx

OPTIONS = {"device": GPU, "precision": "bfloat16", "deterministic": False, "cudnn_tune": "fastest"}


def main(timing):
    net = (mx.models.se_resnext if timing.is_excited else mx.models.resnet)(timing.depth)
    data = pictures(timing.batch, timing.shape[1:], 1000)
    weights = first_weights(net, pictures(2, timing.shape[1:], 1000))
    batch = next(data)
    if timing.is_training:
        optimizer = mx.optimizer.SGD(learning_rate=0.01, momentum=0.9, wd=1e-4)
        trainer = mx.Trainer(net, data, optimizer, weights=weights, **OPTIONS)
        resident = mx.io.DataBatch(*([each[0].as_in_context(GPU)] for each in (batch.data, batch.label)))
        time = milliseconds(lambda: trainer.step(resident), mx.nd.waitall)
        scores = trainer.outputs()[0]
    else:
        predictor, images = mx.Model(net, weights).predictor(**OPTIONS), batch.data[0].asnumpy()
        time = milliseconds(lambda: predictor.run(images), mx.nd.waitall)
        (scores,) = predictor.run(images)
    expect(np.allclose(scores.sum(1), 1, atol=0.02), "the outputs are no probabilities")
    finish([time, sum(each.size for name, each in weights.items() if "moving" not in name)])


if __name__ == "__main__":
    main(TIMINGS[sys.argv[1]])
