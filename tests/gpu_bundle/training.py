"""Seeded weights and batches, and short runs on them."""

import numpy as np

import mxcore as mx

GPU = mx.gpu(0)


def first_weights(net, data):
    """Each residual branch starts small. Otherwise a deep network magnifies rounding until no two devices agree."""
    initializer = mx.init.Xavier("gaussian", "in", 2)
    with mx.Trainer(net, data, initializer=initializer, seed=1) as trainer:
        weights = weights_of(trainer)
    for name in weights:
        if name.endswith(("_bn3_gamma", "_expand_bn_gamma")):
            weights[name] = weights[name] / 8
    return weights


def pictures(count, shape, classes, batch=None):
    """Noise over a level that is each class's and channel's own, so that there is something to learn."""
    generator = np.random.default_rng(0)
    labels = np.arange(count) % classes
    levels = generator.normal(size=(classes, shape[0], 1, 1))
    images = generator.standard_normal((count, *shape), np.float32) + levels[labels].astype(np.float32)
    return mx.io.NDArrayIter(images, labels, batch or count)


def weights_of(trainer):
    return {name: each.asnumpy() for name, each in trainer.model().weights().items()}


def train(net, data, weights, steps, rate=0.05, **options):
    """The weights after so many steps, and each step's loss."""
    optimizer = mx.optimizer.SGD(learning_rate=rate, momentum=0.9, wd=1e-4)
    losses = [mx.metric.CrossEntropy() for _ in range(steps)]
    data.reset()
    batches = list(data)
    with mx.Trainer(net, data, optimizer, weights=weights, seed=2, **options) as trainer:
        for step, loss in enumerate(losses):
            trainer.step(batches[step % len(batches)], loss)
        return weights_of(trainer), [loss.get()[1] for loss in losses]


def relative_error(found, expected, origin):
    """By norm, and relative to how far `expected` is from `origin`. It is NaN if anything is not finite."""

    def distance(one, other):
        return np.sqrt(sum(np.sum(np.square(a - b), dtype=np.float64) for a, b in zip(one, other, strict=True)))

    return float(distance(found, expected) / distance(expected, origin))


def change_error(found, expected, before):
    """The greater of those in the trained weights and in the moving statistics."""
    groups = [[name for name in before if ("moving" in name) == moving] for moving in (False, True)]
    errors = [
        relative_error(*([weights[name] for name in names] for weights in (found, expected, before)))
        for names in groups
        if names
    ]
    return float(np.max(errors))
