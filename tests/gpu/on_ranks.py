"""Programs for processes of their own, most of them on two ranks: `python -m tests.gpu.on_ranks NAME`."""

import os
import signal
import sys
import tempfile

import numpy as np
import pytest

import mxcore as mx
from mxcore import nd
from tests.gpu.support import (
    GPUS,
    assert_close,
    count_steps,
    limit_memory,
    network,
    pictures,
    trained,
    trainer_for,
    weights_of,
)


def the_store(kv):
    own = [nd.full(3, (kv.rank + 1) * 10**index, each) for index, each in enumerate(GPUS[2 * kv.rank :][:2])]
    kv.broadcast("w", own[0], out=own[0].copy())
    kv.pushpull("w", own)
    assert [each.asnumpy().tolist() for each in own] == [[33] * 3] * 2
    on_host = nd.ones(3)
    kv.pushpull("w", on_host)
    assert on_host.asnumpy().tolist() == [2] * 3

    kv.init("v", own[0])
    for odd in (lambda: kv.push("v", own), lambda: kv.push("w", on_host)):
        with pytest.raises(mx.MXNetError, match="disagree"):
            odd() if kv.rank == 1 else kv.push("w", own)
    kv.pushpull("w", own)
    assert own[1].asnumpy().tolist() == [132] * 3


def training(kv):
    own, alone = GPUS[kv.rank], trained(network(False), kvstore="local")
    for options in (
        {"device": own, "kvstore": "nccl", "bucket_bytes": 100},
        {"device": GPUS[2 * kv.rank :][:2], "kvstore": "nccl", "accumulate": 2},
        {"device": own, "kvstore": "dist_sync"},
    ):
        found = trained(network(False), **options)
        assert_close(found, alone)
        first = nd.array(found["fc1_weight"])
        kv.broadcast(str(options.keys()), first, out=first)
        np.testing.assert_array_equal(found["fc1_weight"], first.asnumpy())

    for options in ({"kvstore": "dist_async"}, {"compression": "2bit", "precision": "float16"}):
        assert np.isfinite(trained(network(), device=own, **options)["cross-entropy"])


def steps_without_waits(kv):
    data, metric = pictures(), mx.metric.Accuracy()
    trainer = trainer_for(network(), data, device=GPUS[kv.rank], kvstore="nccl", precision="float16")
    batch = next(data)
    counts = count_steps(lambda: trainer.step(batch, metric))
    assert (counts.waits, counts.downloaded_bytes) == (0, 0)
    assert metric.num_inst == 8 * 12

    before = weights_of(trainer)["fc1_weight"], trainer.loss_scale
    bad = mx.io.DataBatch([batch.data[0].copy()], batch.label)
    bad.data[0][-1] = 1e6  # in the last rank's rows
    trainer.step(bad)
    np.testing.assert_array_equal(weights_of(trainer)["fc1_weight"], before[0])
    assert trainer.loss_scale == before[1] / 2


def asynchronous_overflows(kv):
    """A skipped step counts, and a module's states have the loss scale."""
    product = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=1, no_bias=True, name="fc")
    module = mx.mod.Module(
        mx.sym.MakeLoss(product), label_names=None, context=GPUS[kv.rank], precision="float16", loss_scale=2**17
    )
    module.bind([("data", (1, 1))])
    module.init_params(mx.init.Zero())
    module.init_optimizer("dist_async")

    def gradient():
        module.forward_backward(mx.io.DataBatch([nd.ones((1, 1))]))
        found = module._exec_group.execs[0].grad_dict["fc_weight"].asscalar()
        module.update()
        return found

    assert gradient() == np.inf
    assert module._optimizer.num_update == 1
    with tempfile.TemporaryDirectory() as folder:
        module.save_optimizer_states(f"{folder}/states")
        assert [gradient(), gradient()] == [np.inf, 1]
        module.load_optimizer_states(f"{folder}/states")
    assert [gradient(), gradient()] == [np.inf, 1]


def mistakes(kv):
    for device, cause in ((mx.cpu(), "joins GPUs"), (GPUS[2:], "disagree")):
        with pytest.raises(mx.MXNetError, match=cause):
            trainer_for(network(), pictures(), device=device if kv.rank == 1 else GPUS[0], kvstore="nccl")


def together():
    for check in (the_store, training, steps_without_waits, asynchronous_overflows, mistakes):
        with mx.kv.create("nccl") as kv:
            assert kv.num_workers == 2
            check(kv)
    print("all is well\n", end="")


def a_rank_stops():
    """It has agreed to a sum, but its device never gets there."""
    kv = mx.kv.create("nccl", timeout=2)
    array = nd.ones(3, GPUS[kv.rank])
    kv.init("w", array)
    kv.pushpull("w", array)
    nd.waitall()
    if kv.rank == 1:
        large = nd.ones((3000, 3000), array.context)
        array += nd.dot(large, large)[0, :3]
    kv.pushpull("w", array)
    if kv.rank == 1:
        os.kill(os.getpid(), signal.SIGSTOP)
    print("the sum is", array.asnumpy())


def out_of_memory():
    """In one process. The large batch fits, but the arena of its passes does not."""
    data = pictures()
    batch, judge = next(data), trainer_for(network(False), data)
    trainer = trainer_for(network(False), data, device=GPUS[:2], kvstore="nccl")
    limit_memory(2_500_000)
    with pytest.raises(mx.MXNetError, match="out of memory"):
        trainer.step(next(pictures(4000, 4000)))
    trainer.step(batch)
    judge.step(batch)
    assert_close(weights_of(trainer), weights_of(judge))


if __name__ == "__main__":
    {"together": together, "a_rank_stops": a_rank_stops, "out_of_memory": out_of_memory}[sys.argv[1]]()
