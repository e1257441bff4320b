"""Memory that really runs out. tests/exhaustion fails each allocation of the library's own in turn."""

import numpy as np
import pytest

import mxcore as mx
from tests.python.heap import needs_malloc

# `limited` leaves the process so many more bytes of address space than it has.
LIMITED = """
import contextlib, os, resource

@contextlib.contextmanager
def limited(headroom):
    with open("/proc/self/statm") as file:
        size = int(file.read().split()[0]) * resource.getpagesize()
    usual = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (size + headroom, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, usual)
"""

# Each child of a process that has not yet thrown, computed or started a thread tries `work` under another limit.
SWEEP = """
def attempt(headroom):
    before = mx.live_handles(), mx.memory_in_use()
    outcome = "done"
    try:
        with limited(headroom):
            work()
    except MemoryError:
        outcome = "refused"
    except mx.MXNetError as error:
        outcome = "refused" if "out of memory" in str(error) else str(error)
    print(outcome, work(), (mx.live_handles(), mx.memory_in_use()) == before, flush=True)

for headroom in map(int, sys.argv[1:]):
    if os.fork() == 0:
        attempt(headroom)
        os._exit(0)
    if status := os.wait()[1]:
        print("status", status, "with", headroom, flush=True)
"""


def sweep(run_python, work, headrooms):
    return set(run_python(LIMITED + work + SWEEP, *headrooms).stdout.splitlines())


def test_a_huge_bind_is_refused(classifier, no_leaks):
    with pytest.raises(mx.MXNetError, match=r'variable "data": out of memory: cannot allocate \d+ bytes'):
        classifier.simple_bind(mx.cpu(), data=(2**46, 6))
    no_leaks()


def test_a_predictor_outlives_a_request_that_is_too_large():
    column = mx.sym.var("data").reshape((-1, 1, 1))
    cube = mx.sym.broadcast_mul(mx.sym.broadcast_mul(column, column.swapaxes(0, 1)), column.swapaxes(0, 2))
    predictor = mx.Model(cube.sum(), {}).predictor()
    assert predictor.run(np.ones(2))[0] == 8
    with pytest.raises(mx.MXNetError, match="out of memory"):
        predictor.run(np.ones(100_000))
    assert predictor.run(np.ones(3))[0] == 27


@needs_malloc
def test_small_allocations_run_out_while_a_long_graph_loads(run_python, tmp_path):
    chain = mx.sym.var("data")
    for _ in range(3000):
        chain = chain + 1
    chain.save(tmp_path / "chain.json")
    work = """
def work():
    return float(mx.Model(mx.sym.load("chain.json"), {}).predictor().run(np.zeros(1))[0][0])
"""
    headrooms = [int(2**20 * 1.6**power) for power in range(-1, 7)] + [2**30]
    assert sweep(run_python, work, headrooms) == {"refused 3000.0 True", "done 3000.0 True"}


def test_memory_runs_out_in_onednn(run_python):
    work = """
net = mx.sym.Convolution(mx.sym.var("data"), kernel=(3, 3, 3), num_filter=16, no_bias=True)
net = mx.sym.FullyConnected(mx.sym.relu(net), num_hidden=64, no_bias=True)

def work():
    executor = net.simple_bind(mx.cpu(), data=(32, 8, 4, 4, 4))
    for array in executor.arg_arrays:
        array[:] = 1
    total = float(executor.forward(is_train=True)[0].asnumpy()[0, 0])
    executor.backward(executor.outputs)
    return total, "oneDNN" in executor.debug_str()
"""
    headrooms = [2**20 * size for size in (0, 1, 2, 4, 8, 32, 64, 65, 66, 68, 74, 1024)]
    answer = (8.0 * 27 * 16 * 8, True)
    assert sweep(run_python, work, headrooms) == {f"refused {answer} True", f"done {answer} True"}


def test_callers_do_the_work_of_threads_that_cannot_start(run_python):
    program = """
import ctypes

with mx.recordio.MXRecordIO("grey.rec", "w") as writer:
    for level in range(4):
        writer.write(mx.recordio.pack_img((0, 0, level, 0), np.full((8, 8, 3), level, np.uint8), img_fmt=".png"))

# No thread can have a stack of this size.
libc, attributes = ctypes.CDLL(None), ctypes.create_string_buffer(256)
assert libc.pthread_attr_init(attributes) == 0
assert libc.pthread_attr_setstacksize(attributes, ctypes.c_size_t(2**60)) == 0
assert libc.pthread_setattr_default_np(attributes) == 0
threads = len(os.listdir("/proc/self/task"))

assert (mx.nd.ones(2**22) * 2).sum().asscalar() == 2**23
batches = mx.io.ImageRecordIter(path_imgrec="grey.rec", data_shape=(3, 8, 8), batch_size=4, preprocess_threads=3)
net = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=2), name="softmax")
assert next(batches).data[0].asnumpy()[:, 0, 0, 0].tolist() == [0, 1, 2, 3]
batches.reset()
mx.mod.Module(net, context=[mx.cpu(0), mx.cpu(1)]).fit(batches, num_epoch=1)
assert len(os.listdir("/proc/self/task")) <= threads
"""
    run_python(LIMITED + program)
