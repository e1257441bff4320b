"""Arrays on devices: copies, conversions, waits and DLPack."""

import numpy as np
import pytest

import mxcore as mx
from mxcore import nd
from tests.gpu.support import GPUS, counting, network
from tests.python.test_mixed_precision import steps_that_run


def test_the_devices_are_counted():
    assert mx.context.num_gpus() == len(GPUS)
    with pytest.raises(mx.MXNetError, match="gpu:4"):
        nd.zeros(1, mx.gpu(4))


def test_a_copy_between_devices_is_in_the_order_of_both_and_never_waits():
    with counting() as counts:
        source = nd.arange(5, ctx=GPUS[0]) * 2
        copies = [source.as_in_context(GPUS[1]), source.copyto(nd.zeros(5, GPUS[2], "float16"))]
        source[:] = -1
    assert counts.waits == 0
    assert source.asnumpy().tolist() == [-1] * 5
    assert [each.asnumpy().tolist() for each in copies] == [[0, 2, 4, 6, 8]] * 2


def test_waitall_covers_every_device_and_reports_a_fault_once():
    nd.take(nd.ones(3, GPUS[3]), nd.array([5], GPUS[3]), mode="raise")
    with pytest.raises(mx.MXNetError, match="index 5 is out of range"):
        nd.waitall()
    nd.waitall()


class Producer:
    """Another library's tensor, which notes the stream that it is to be ready for."""

    def __init__(self, array):
        self.array, self.__dlpack_device__ = array, array.__dlpack_device__

    def __dlpack__(self, stream=None):
        self.stream = stream
        return self.array.__dlpack__(stream=stream)


def test_dlpack_shares_a_devices_memory_and_names_its_stream():
    producers = [Producer(nd.arange(4, ctx=each) + 1) for each in GPUS[1:3]]
    shared = [nd.from_dlpack(each) for each in producers]
    assert [each.__dlpack_device__() for each in shared] == [(2, 1), (2, 2)]
    assert producers[0].stream not in (None, 0, producers[1].stream)
    shared[1][:2] = 7
    assert producers[1].array.asnumpy().tolist() == [7, 7, 3, 4]


def test_borrowed_memory_goes_back_only_when_the_work_on_it_is_done():
    shared = nd.from_dlpack(nd.ones(3, GPUS[0]))
    doubled = shared * 2
    with counting() as counts:
        del shared
    assert counts.waits == 1
    assert doubled.asnumpy().tolist() == [2, 2, 2]


def test_only_a_gpu_has_a_stream():
    with pytest.raises(mx.MXNetError, match="expected a GPU"):
        mx._native.gpu_stream(None)


def test_numpy_copies_a_devices_array_and_cannot_share_it():
    array = nd.ones(2, GPUS[0]) * 3
    assert np.asarray(array).tolist() == [3, 3]
    with pytest.raises((BufferError, RuntimeError), match="device"):
        np.from_dlpack(array)


def test_mixed_precision_leaves_the_length_of_a_sequence_exact():
    assert steps_that_run(257, precision="bfloat16", device=GPUS[0]) == 257


OPTIONS = {"deterministic": False, "tf32": True, "cudnn_off": True, "cudnn_tune": "fastest", "workspace": 1}


def test_all_that_computes_takes_the_options_and_names_a_wrong_one():
    net, shapes = network(), [("data", (2, 3, 6, 6))]
    data = mx.io.NDArrayIter(np.ones(shapes[0][1]), np.ones(2), batch_size=2)
    model = mx.Trainer(net, data).model()
    makers = [
        lambda **options: mx.Trainer(net, data, device=GPUS[0], **options).evaluate(data),
        lambda **options: model.predictor(device=GPUS[0], **options).run(np.ones(shapes[0][1])),
        lambda **options: mx.mod.Module(net, context=GPUS[0], **options).bind(shapes, for_training=False),
        lambda **options: net.simple_bind(GPUS[0], options=options, **dict(shapes)).forward(),
    ]
    for make in makers:
        make(**OPTIONS, winograd=False, precision="bfloat16")
        with pytest.raises(mx.MXNetError, match="limited_workspace"):
            make(cudnn_tune="quick")
