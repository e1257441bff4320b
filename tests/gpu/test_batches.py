"""How batches reach a device: through pinned memory, and pictures as bytes."""

import numpy as np
import pytest

import mxcore as mx
from tests.gpu.support import GPUS, assert_close, counting, network, trained, trainer_for

SIDE = 80  # so that a batch is large enough for a stream of its own
LOOK = {"mean_r": 120.5, "mean_g": 110, "mean_b": 99, "std_r": 58, "std_g": 57, "std_b": 56.5, "scale": 0.7}
CHANCE = {"shuffle": True, "rand_mirror": True, "max_random_contrast": 0.3, "max_random_illumination": 9}


def images(records, **options):
    return mx.io.ImageRecordIter(records, **{"data_shape": (3, SIDE, SIDE), "batch_size": 8, "seed": 1} | options)


def running_total(shape):
    """An executor that adds each batch to a gradient, by a factor that tells them apart."""
    net = mx.sym.MakeLoss(mx.sym.broadcast_mul(mx.sym.var("data") * mx.sym.var("total"), mx.sym.var("factor")))
    return net.simple_bind(GPUS[0], grad_req={"total": "add"}, data=shape, total=shape, factor=(1,))


@pytest.mark.parametrize("dtype", ["float32", "uint8", "float64"])
def test_the_host_may_reuse_its_array_however_far_ahead_it_is(dtype):
    executor = running_total((70_000,))
    array, expected = np.empty(70_000, dtype), np.zeros(70_000)
    random = np.random.default_rng(0)
    with counting() as counts:
        for factor in range(1, 14):
            array[:] = random.integers(0, 256, array.shape)
            expected += array.astype(float) * factor
            executor.forward(is_train=True, data=array, factor=np.full(1, factor, np.float32))
            executor.backward()
    np.testing.assert_array_equal(executor.grad_dict["total"].asnumpy(), expected)
    assert counts.uploaded_bytes == 13 * (70_000 * min(array.itemsize, 4) + 4)


def test_the_host_waits_only_when_it_is_four_batches_ahead():
    executor, array = running_total((70_000,)), np.ones(70_000, np.float32)
    waits = []
    for batches in (4, 4, 5):
        with counting() as counts:
            for _ in range(batches):
                executor.forward(is_train=True, data=array)
                executor.backward()
        waits.append(counts.waits)
    assert waits == [0, 0, 1]


@pytest.mark.parametrize(
    "options",
    [
        LOOK,
        LOOK | CHANCE,
        LOOK | {"channel_order": "bgr"},
        {"data_shape": (1, SIDE, SIDE), "mean_r": 3},
        {"resize": 90},
    ],
)
def test_pictures_cross_as_bytes_and_get_the_hosts_bits(records, options):
    def seen(device):
        data, outputs = images(records, **options), []
        trainer = mx.Trainer(mx.sym.MakeLoss(mx.sym.var("data")), data, device=device)
        with counting() as counts:
            trainer.fit(
                data, epochs=1, metrics="loss", on_step=lambda _: outputs.extend(trainer.outputs()), progress=False
            )
        assert next(data).data[0].context == mx.cpu()
        return np.concatenate(outputs), counts.uploaded_bytes

    found, uploaded = seen(GPUS[0])
    np.testing.assert_array_equal(found[:30], seen(mx.cpu())[0][:30])
    assert found.size <= uploaded < 1.1 * found.size


def test_a_mean_picture_and_skipped_records_give_the_hosts_results(records, tmp_path):
    damaged = tmp_path / "damaged.rec"
    with mx.recordio.MXRecordIO(records, "r") as source, mx.recordio.MXRecordIO(damaged, "w") as target:
        for number in range(30):
            record = source.read()
            target.write(record[:40] if number in (3, 17) else record)
    small = {"data_shape": (3, 8, 8), "scale": 1 / 64}
    for path, options in (damaged, {"skip_bad_records": True} | CHANCE), (records, {"mean_img": tmp_path / "mean.nd"}):
        runs = [trained(network(), images(path, **small, **options), device=each) for each in (GPUS[0], mx.cpu())]
        assert_close(*runs, 1e-4)


def test_an_epoch_of_pictures_reads_nothing_back_but_its_metric(records):
    data = images(records, data_shape=(3, 8, 8), **LOOK)
    trainer = trainer_for(network(), data, device=GPUS[0])
    with counting() as counts:
        trainer.fit(data, epochs=1, progress=False)
    assert counts.downloaded_bytes <= 4 * 16
    assert counts.waits <= 4


def test_a_predictor_sends_bytes_and_classifies_as_the_cpu_does(records):
    data = images(records, **LOOK)
    net = mx.sym.Pooling(mx.sym.var("data"), global_pool=True, pool_type="avg")
    trainer = trainer_for(mx.sym.SoftmaxOutput(mx.sym.FullyConnected(net, num_hidden=3), name="softmax"), data)
    model, files = trainer.model(), [records.with_name("red.png").read_bytes()] * 4
    predictor = model.predictor(device=GPUS[2])
    predictor.classify(files)
    with counting() as counts:
        found = predictor.classify(files)[3]
    expected = model.predictor().classify(files)[3]
    assert [each.name for each in found] == [each.name for each in expected]
    assert [each.score for each in found] == pytest.approx([each.score for each in expected], abs=1e-5)
    assert 4 * 3 * SIDE**2 <= counts.uploaded_bytes < 5 * 3 * SIDE**2


def test_a_feed_that_is_refused_copies_nothing():
    executor = running_total((3,))
    with pytest.raises(mx.MXNetError, match=r'"factor" has the shape \(2,\)'):
        executor.forward(data=np.ones(3), factor=np.ones(2))
    assert executor.arg_dict["data"].asnumpy().tolist() == [0, 0, 0]
