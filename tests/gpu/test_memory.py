"""A GPU's memory, and copies to and from it."""

import sys

import numpy as np
import pytest

import mxcore as mx
from tests.gpu.support import GPUS, counting

MIB = 1 << 20


def test_freed_memory_serves_the_next_array_without_the_driver_or_a_wait():
    mx.nd.zeros(1000, GPUS[0])
    with counting() as counts:
        for size in range(990, 1000):
            mx.nd.zeros(size, GPUS[0])
    assert (counts.allocations, counts.waits) == (0, 0)


def test_an_array_of_several_pieces_goes_there_without_a_wait_and_comes_back_with_one():
    values = np.arange(9 * MIB // 4 + 3, dtype=np.int32)
    with counting() as sending:
        array = mx.nd.array(values, GPUS[0], dtype=np.int32)
    expected, values[:] = values.copy(), 0
    with counting() as fetching:
        assert np.array_equal(array.asnumpy(), expected)
    assert (sending.waits, fetching.waits) == (0, 1)


def test_the_host_waits_rather_than_pin_memory_without_end():
    values, array = np.zeros(4 * MIB, np.uint8), mx.nd.zeros(4 * MIB, GPUS[0], np.uint8)
    with counting() as counts:
        for turn in range(100):
            values[-1] = turn
            array[:] = values
    assert counts.uploaded_bytes == 400 * MIB
    assert counts.allocations < 40
    assert array[-1].asscalar() == 99


def test_rows_may_be_copied_over_their_neighbours():
    array = mx.nd.arange(6, ctx=GPUS[0])
    array[1:] = array[:5]
    assert array.asnumpy().tolist() == [0, 0, 1, 2, 3, 4]


@pytest.mark.usefixtures("checkout")
def test_a_full_gpu_gives_up_its_idle_memory_and_then_says_that_it_is_full(mpiexec):
    program = f"""if True:
        import mxcore as mx
        from tests.gpu.support import limit_memory
        kept = mx.nd.ones(3, mx.gpu())
        limit_memory({10 * MIB})
        for size in (6, 7, 11, 5):
            try:
                print(mx.nd.zeros(size * {MIB}, mx.gpu(), "uint8").size >> 20)
            except (mx.MXNetError, MemoryError) as error:
                print(error)
        print(kept.sum().asscalar())
    """
    first, second, refusal, *rest = mpiexec(None, sys.executable, "-c", program).stdout.splitlines()
    assert [first, second, *rest] == ["6", "7", "5", "3.0"]
    assert f"out of memory on gpu:0: cannot allocate {11 * MIB} bytes" in refusal
