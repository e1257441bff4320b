"""The library in someone else's process."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import mxcore as mx

MODEL = """
    symbol = mx.models.resnet(8, 10, (3, 32, 32))
    module = mx.mod.Module(symbol)
    module.bind([("data", (1, 3, 32, 32))], for_training=False)
    module.init_params()
    model = mx.Model(symbol, {name: array for group in module.get_params() for name, array in group.items()})
"""


def test_a_child_forked_while_another_thread_compiles_can_predict(run_python):
    run_python(
        MODEL
        + """
    import itertools, os, signal, threading, time
    done = threading.Event()
    def compile_plans():
        for size in itertools.takewhile(lambda _: not done.is_set(), itertools.count()):
            model.predictor().run(np.zeros((1, 3, 8 + size % 50, 8 + size % 47)))
    thread = threading.Thread(target=compile_plans)
    thread.start()
    try:
        for _ in range(25):
            time.sleep(0.013)
            if (child := os.fork()) == 0:
                signal.alarm(30)
                model.predictor().run(np.zeros((1, 3, 9, 70)))
                os._exit(0)
            assert os.waitpid(child, 0)[1] == 0
    finally:
        done.set()
        thread.join()
    """
    )


@pytest.mark.parametrize("allowed", [1, 2])
def test_the_default_number_of_threads_follows_the_allowed_processors(run_python, monkeypatch, allowed):
    """ort#10113"""
    monkeypatch.delenv("MXCORE_THREADS", raising=False)
    if mx._native.executors_threads(0, 1) < allowed:
        pytest.skip("this process may use only one processor")
    program = """
    import os
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(sys.argv[1])])
    before = len(os.listdir("/proc/self/task"))
    assert (mx.nd.dot(mx.nd.ones((512, 512)), mx.nd.ones((512, 512))).asnumpy() == 512).all()
    print(len(os.listdir("/proc/self/task")) - before)
    """
    assert int(run_python(program, allowed).stdout) == allowed - 1


def test_the_library_stays_mapped_for_its_threads_after_dlclose():
    program = """if True:
        import _ctypes, ctypes, sys
        _ctypes.dlclose(ctypes.CDLL(sys.argv[1])._handle)
        assert "libcore.so" in open("/proc/self/maps").read()
    """
    subprocess.run([sys.executable, "-c", program, Path(os.environ["MXCORE_BUILD"]) / "capi/libcore.so.1"], check=True)


@pytest.mark.parametrize("instructions", ["SSE41", "AVX2"])
def test_a_depthwise_residual_block_runs_on_older_processors(run_python, monkeypatch, instructions):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", instructions)
    run_python("""
        x = mx.sym.var("x")
        y = mx.sym.Convolution(x, mx.sym.var("w"), kernel=(3, 3), pad=(1, 1), num_filter=17, num_group=17, no_bias=True)
        [result] = (y + x).eval(x=mx.nd.ones((1, 17, 2, 7)), w=mx.nd.ones((17, 1, 3, 3)))
        assert (result.asnumpy() == [5, 7, 7, 7, 7, 7, 5]).all()
    """)
