"""The nccl store, within a process and under mpiexec."""

import sys

import pytest

import mxcore as mx
from mxcore import nd
from tests.gpu.support import GPUS, count_steps, counting, network, pictures, trainer_for

ON_RANKS = [sys.executable, "-m", "tests.gpu.on_ranks"]


def test_a_push_sums_the_devices_without_a_wait_and_leaves_its_arrays():
    kv = mx.kv.create("NCCL")
    assert (kv.type, kv.rank, kv.num_workers) == ("nccl", 0, 1)
    kv.init(["a", "b"], [nd.zeros(3, GPUS[0]), nd.zeros((2, 2), GPUS[0], "float16")])
    pushed = [
        [nd.full(3, 1 + each.device_id, each) for each in GPUS],
        [nd.ones((2, 2), each, "float16") for each in GPUS],
    ]
    outs = [[each.copy() for each in arrays] for arrays in pushed]
    with counting() as counts:
        kv.pushpull(["a", "b"], pushed, outs)
    assert (counts.waits, counts.collectives) == (0, 8)
    assert {each.asnumpy().max() for each in outs[0]} == {10}
    assert {each.asnumpy().max() for each in outs[1]} == {4}
    assert [each.asnumpy()[0] for each in pushed[0]] == [1, 2, 3, 4]


def test_its_optimizer_steps_on_the_device():
    kv = mx.kv.create("nccl")
    weights = [nd.ones(3, each) for each in GPUS[:2]]
    kv.init(0, weights)
    kv.set_optimizer(mx.optimizer.SGD(learning_rate=0.25))
    counts = count_steps(lambda: kv.pushpull(0, [nd.ones(3, each) for each in GPUS[:2]], weights))
    assert counts.waits == 0
    assert weights[1].asnumpy().tolist() == [1 - 8 * 0.5] * 3


@pytest.mark.parametrize(
    "arrays",
    [
        lambda: [nd.ones((2, 1), GPUS[0]), nd.ones((2, 1))],
        lambda: [nd.ones((2, 1), GPUS[1])] * 2,
        lambda: [nd.ones((2, 1), each, "int32") for each in GPUS[:2]],
        lambda: [nd.ones((2, 1), each).tostype("row_sparse") for each in GPUS[:2]],
    ],
)
def test_what_nccl_cannot_sum_is_summed_by_copies(arrays):
    kv, pushed = mx.kv.create("nccl"), arrays()
    out = nd.zeros((2, 1), GPUS[0], pushed[0].dtype)
    kv.init(0, out)
    with counting() as counts:
        kv.pushpull(0, pushed, out)
    assert (out.asnumpy().tolist(), counts.collectives) == ([[2], [2]], 0)


@pytest.mark.parametrize("precision", ["float32", "float16"])
def test_buckets_are_summed_beside_the_rest_of_the_backward_pass(precision):
    def launches_beside_sums(width):
        net = mx.sym.var("data")
        for _ in range(40):
            net = mx.sym.tanh(mx.sym.FullyConnected(net, num_hidden=width))
        net, data = mx.sym.SoftmaxOutput(net, name="softmax"), pictures(batch_size=1)
        trainer = mx.Trainer(net, data, device=GPUS[0], kvstore="nccl", precision=precision)
        with counting() as counts:
            trainer.step(next(data))
        assert counts.collectives == 80
        return counts.launches_beside_sums

    assert launches_beside_sums(3) == 0  # One bucket, which is full only at the end.
    assert launches_beside_sums(320) >= 20  # Four.


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"device": [GPUS[0], mx.cpu()]}, "joins GPUs, but is given cpu"), ({"device": GPUS[:1] * 2}, "gpu:0 twice")],
)
def test_a_trainer_needs_different_gpus(options, cause):
    with pytest.raises(mx.MXNetError, match=cause):
        trainer_for(network(), pictures(), kvstore="nccl", **options)


def test_it_has_no_compression():
    with pytest.raises(mx.MXNetError, match="no compression"):
        mx.kv.create("nccl").set_gradient_compression({"type": "2bit"})


@pytest.mark.parametrize(("lacks", "cause"), [("nccl", "libnccl"), ("driver", "driver is missing")])
def test_what_is_missing_is_named(mpiexec, lacks, cause):
    program = "import mxcore as mx; mx.nd.waitall(); print(mx.context.num_gpus()); mx.kv.create('nccl')"
    result = mpiexec(None, sys.executable, "-c", program, env={"MXCORE_TEST_GPU_LACKS": lacks})
    assert result.stdout == ("0\n" if lacks == "driver" else "4\n")
    assert 'the "nccl" store' in result.stderr
    assert cause in result.stderr


@pytest.mark.usefixtures("checkout")
def test_a_process_goes_on_after_a_step_that_fails_halfway(mpiexec):
    result = mpiexec(None, *ON_RANKS, "out_of_memory")
    assert result.returncode == 0, result.stderr


@pytest.mark.usefixtures("checkout")
def test_two_ranks_sum_and_train_as_one(mpiexec):
    result = mpiexec(2, *ON_RANKS, "together")
    assert (result.returncode, result.stdout) == (0, "all is well\n" * 2), result.stderr


@pytest.mark.usefixtures("checkout")
def test_a_sum_that_a_stopped_rank_holds_up_fails_after_the_timeout(mpiexec, tmp_path):
    # The test plug-in's members meet in a temporary folder, which one that is killed leaves behind.
    result = mpiexec(2, *ON_RANKS, "a_rank_stops", env={"TMPDIR": tmp_path})
    assert result.returncode != 0
    assert "the sum is" not in result.stdout
    assert "has not ended within 2 seconds" in result.stderr
