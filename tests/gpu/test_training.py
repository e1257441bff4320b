"""Training on one device and on several, judged by the CPU, and by what the plug-in counts."""

import numpy as np
import pytest

import mxcore as mx
from tests.gpu.support import (
    GPUS,
    assert_close,
    count_steps,
    counting,
    network,
    pictures,
    trained,
    trainer_for,
    weights_of,
)

NCCL = {"device": GPUS[:3], "kvstore": "nccl", "bucket_bytes": 100}
SETUPS = {
    "one": {"device": GPUS[1]},
    "pieces": {"device": GPUS[0], "accumulate": 2},
    "three": {"device": GPUS[:3], "bucket_bytes": 100},
    "nccl": NCCL,
    "nccl in pieces": NCCL | {"device": GPUS[:1:-1], "accumulate": 3},
    "nccl alone": NCCL | {"device": GPUS[:1]},
}


def on_cpus(device, kvstore=None, **options):
    return options | {"device": [mx.cpu(each.device_id) for each in np.atleast_1d(device)]}


@pytest.mark.parametrize("setup", SETUPS)
def test_the_weights_and_metrics_are_the_cpus(setup):
    """The last batch is half padding, which leaves some devices no rows."""
    assert_close(trained(network(), **SETUPS[setup]), trained(network(), **on_cpus(**SETUPS[setup])))


def test_a_cpu_and_a_gpu_may_share_a_batch():
    for devices in ([mx.cpu(), GPUS[0]], [GPUS[0], mx.cpu()]):
        assert_close(trained(network(False), device=devices), trained(network(False)))


@pytest.mark.parametrize(("precision", "tolerance"), [("bfloat16", 0.02), ("float16", 0.003)])
@pytest.mark.parametrize("setup", ["one", "nccl"])
def test_mixed_precision_gives_the_cpus_weights(setup, precision, tolerance):
    options = SETUPS[setup] | {"precision": precision}
    found = trained(network(), **options)
    assert_close(found, trained(network(), **on_cpus(**options)), tolerance)
    assert not np.array_equal(found["fc1_weight"], trained(network(), **SETUPS[setup])["fc1_weight"])


def test_gradients_along_a_residual_networks_shortcuts_have_16_bits():
    """A kernel adds to its output only what has its own dtype."""

    def fused_sums(precision):
        executor = mx.models.resnet(20).simple_bind(GPUS[0], data=(2, 3, 32, 32), options={"precision": precision})
        return sum("data gradient" in step and step.endswith(", add") for step in executor.debug_str().splitlines())

    assert fused_sums("bfloat16") == fused_sums("float32") >= 7


@pytest.mark.parametrize("precision", ["float32", "bfloat16", "float16"])
@pytest.mark.parametrize("setup", SETUPS)
def test_a_step_never_waits_or_reads(setup, precision):
    data = pictures()
    trainer, batch = trainer_for(network(), data, precision=precision, **SETUPS[setup]), next(data)
    metrics = mx.metric.create(["acc", "ce", mx.metric.TopKAccuracy(2)])
    counts = count_steps(lambda: trainer.step(batch, metrics))
    assert (counts.waits, counts.downloaded_bytes) == (0, 0)
    assert counts.graph_launches > 0
    with counting() as reading:
        assert metrics.metrics[0].num_inst == 8 * 12
    assert reading.waits > 0


@pytest.mark.parametrize("optimizer", ["nag", "adam", "adamw", "adagrad", "rmsprop", "lars", "dcasgd"])
def test_no_optimizer_waits_although_its_rate_changes(optimizer):
    def run(device):
        data = pictures()
        schedule = mx.lr_scheduler.CosineScheduler(max_update=10, base_lr=0.01)
        rule = mx.optimizer.create(optimizer, lr_scheduler=schedule, clip_global_norm=1)
        trainer, batch = mx.Trainer(network(False), data, rule, device=device, seed=1), next(data)
        with counting() as counts:
            for _ in range(6):
                trainer.step(batch)
        return weights_of(trainer), counts.waits

    found, waits = run(GPUS[0])
    assert waits == 0
    assert_close(found, run(mx.cpu())[0], 1e-4)


def test_the_device_skips_a_step_that_overflows_on_any_of_them():
    data = pictures()
    trainer, good = trainer_for(network(False), data, precision="float16", **NCCL), next(data)
    bad = mx.io.DataBatch([good.data[0].copy()], good.label)
    bad.data[0][-1] = 1e6
    before = weights_of(trainer)
    with counting() as counts:
        trainer.step(bad)
    assert (counts.waits, trainer.loss_scale) == (0, 512)
    assert_close(weights_of(trainer), before, 0)
    trainer.step(good)
    assert np.abs(weights_of(trainer)["conv_weight"] - before["conv_weight"]).max() > 0


@pytest.mark.parametrize("setup", ["one", "nccl"])
def test_batch_norms_averages_outlive_an_overflow(setup):
    data = pictures()
    trainer, good = trainer_for(network(), data, precision="float16", **SETUPS[setup]), next(data)
    before = weights_of(trainer)
    trainer.step(mx.io.DataBatch([good.data[0] * 1e6], good.label))
    assert_close(weights_of(trainer), before, 0)
    trainer.step(good)
    assert 0 < np.abs(weights_of(trainer)["bn_moving_mean"]).max() < 1


def test_no_pass_waits_for_another_devices_to_get_the_loss_scale():
    data = pictures()
    trainer, batch = trainer_for(network(), data, precision="float16", **NCCL), next(data)
    for _ in range(3):
        with counting() as counts:
            trainer.step(batch)
        assert counts.waits_for_busy_peers == 0


@pytest.mark.parametrize("setup", ["one", "nccl"])
def test_a_resumed_run_has_the_bytes_of_an_unbroken_one(tmp_path, setup):
    net = network()

    def run(prefix, *stops):
        for epochs in stops:
            data = pictures()
            with trainer_for(net, data, precision="float16", loss_scale_period=2, **SETUPS[setup]) as trainer:
                trainer.fit(data, epochs=epochs, checkpoint=tmp_path / prefix, resume=True, progress=False)
        return [(tmp_path / f"{prefix}-0002.{ending}").read_bytes() for ending in ("params", "states")]

    assert run("broken", 1, 2) == run("whole", 2)


def test_a_checkpoint_goes_from_a_gpu_to_the_cpu_and_back(tmp_path):
    for epochs, device in enumerate([GPUS[0], mx.cpu(), GPUS[1]], 1):
        data = pictures()
        trainer = trainer_for(network(), data, device=device)
        trainer.fit(data, epochs=epochs, checkpoint=tmp_path / "net", resume=True, progress=False)
    data = pictures()
    unbroken = trainer_for(network(), data)
    unbroken.fit(data, epochs=3, progress=False)
    assert_close(weights_of(trainer), weights_of(unbroken))


@pytest.mark.parametrize("setup", ["one", "three", "nccl"])
def test_row_sparse_gradients_are_the_cpus(setup):
    def run(**options):
        words = mx.sym.Embedding(mx.sym.var("data"), input_dim=40, output_dim=3, sparse_grad=True, name="words")
        net = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(words, num_hidden=3, name="fc"), name="softmax")
        ids = np.random.default_rng(0).integers(0, 40, (24, 2))
        return trained(net, mx.io.NDArrayIter(ids, ids[:, 0] % 3, batch_size=6), **options)

    assert_close(run(**SETUPS[setup]), run())


@pytest.mark.parametrize(("devices", "store"), [(GPUS[:1], "local"), (GPUS[:2], "device"), (GPUS[:3], "nccl")])
def test_a_module_fits_as_on_the_cpu_and_waits_only_between_epochs(devices, store):
    def fitted(context, kvstore, **callbacks):
        mx.random.seed(1)
        module = mx.mod.Module(network(), context=context)
        settings = {"optimizer_params": {"learning_rate": 0.05, "momentum": 0.9}, "initializer": mx.init.Xavier()}
        module.fit(pictures(), num_epoch=2, kvstore=kvstore, **settings, **callbacks)
        parameters, states = module.get_params()
        return module, {name: each.asnumpy() for name, each in (parameters | states).items()}

    module, found = fitted(devices, store)
    assert_close(found, fitted([mx.cpu(each.device_id) for each in devices], "local")[1])
    batch, metric = next(pictures()), mx.metric.Accuracy()

    def step():
        module.forward_backward(batch)
        module.update()
        module.update_metric(metric, batch.label)

    counts = count_steps(step)
    assert (counts.waits, counts.downloaded_bytes) == (0, 0)


def test_a_bad_label_is_refused_by_the_step_that_has_it():
    data = pictures()
    trainer, batch = trainer_for(network(), data, **NCCL), next(data)
    with pytest.raises(mx.MXNetError, match="is 7 in row 0"):
        trainer.step(mx.io.DataBatch(batch.data, [mx.nd.full(12, 7)]))
    trainer.step(batch)
    assert trainer.steps == 1


def test_a_batch_may_lie_on_any_devices():
    data = pictures()
    trainer, judge, batch = trainer_for(network(False), data, **NCCL), trainer_for(network(False), data), next(data)
    moved = mx.io.DataBatch([batch.data[0].copyto(GPUS[3])], [batch.label[0].copyto(GPUS[0])])
    assert count_steps(lambda: trainer.step(moved, mx.metric.Accuracy())).waits == 0
    for _ in range(trainer.steps):
        judge.step(batch)
    assert_close(weights_of(trainer), weights_of(judge))


def test_all_memory_comes_back():
    def usage():
        trained(network(), precision="float16", **NCCL)
        return mx.live_handles(), mx.memory_in_use()

    assert usage() == usage()
