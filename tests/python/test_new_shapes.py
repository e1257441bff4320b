"""insightface#732: a detector that is given a picture of another size at each call."""

import gc
import time

import numpy as np
import pytest

import mxcore as mx
from tests.mxnet.running import complete
from tests.python.heap import heap_in_use, needs_malloc


@pytest.fixture
def detector():
    """Convolutions alone, as in RetinaFace, with scores and boxes at each place."""
    net = mx.sym.var("data")
    for layer, (channels, stride) in enumerate([(16, 2), (64, 2), (64, 1), (256, 2), (256, 1)]):
        net = mx.sym.Convolution(net, kernel=(3, 3), stride=(stride,) * 2, pad=(1, 1), num_filter=channels)
        net = mx.sym.relu(mx.sym.BatchNorm(net, name=f"norm{layer}"))
    scores, boxes = (mx.sym.Convolution(net, kernel=(1, 1), num_filter=channels) for channels in (2, 4))
    net = mx.sym.Group([mx.sym.softmax(scores, axis=1), boxes])
    return mx.Model(net, complete(net, {"data": np.zeros((1, 3, 32, 32), np.float32)}))


def pictures(count):
    """Of as many sizes. The first is the largest."""
    return [np.ones((1, 3, 200 - number, 160 - number * 7 % 41), np.float32) for number in range(count)]


def test_a_new_size_costs_little_more_than_a_known_one(detector):
    predictor = detector.predictor(threads=1)

    def processor_time(picture):
        start = time.thread_time()
        predictor.run(picture)
        return time.thread_time() - start

    new, known = np.array([[processor_time(each), processor_time(each)] for each in pictures(20)]).T
    assert np.median(new / known) < 3


def test_new_sizes_pack_no_weights_again_and_keep_no_more_tensors(detector):
    predictor, sizes = detector.predictor(threads=1), pictures(100)
    with mx.Profiler() as profiler:
        for each in sizes[:50]:
            predictor.run(each)
    assert {step.phase for step in profiler.steps()} == {"prepare", "forward"}
    halfway = mx.memory_in_use()
    with mx.Profiler() as profiler:
        for each in sizes[50:]:
            assert predictor.run(each)[0].shape[2:] == tuple(-(-extent // 8) for extent in each.shape[2:])
    assert {step.phase for step in profiler.steps()} == {"forward"}
    assert mx.memory_in_use() <= halfway * 1.05


@needs_malloc
@pytest.mark.parametrize("runner", ["predictor", "module"])
def test_the_cache_of_plans_is_bounded(runner):
    """These layers use none of oneDNN's kernels, whose own cache takes a thousand sizes to fill."""
    net = mx.sym.var("data")
    for layer in range(20):
        net = mx.sym.cumsum(net, axis=layer % 2)
    module = mx.mod.Module(net, label_names=None)
    module.bind([("data", (400, 2))], for_training=False)
    module.init_params()
    run = module.predict if runner == "module" else mx.Model(net, {}).predictor().run
    gc.collect()
    held = []
    for rows in range(400, 100, -1):
        run(np.ones((rows, 2), np.float32))
        held.append(heap_in_use())
    of_a_plan = (held[6] - held[2]) / 4
    assert of_a_plan > 2000
    assert held[-1] - held[-201] < 20 * of_a_plan
