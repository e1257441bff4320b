"""Several devices in one process, gradient accumulation, and long runs."""

import threading

import numpy as np
import pytest

import mxcore as mx

sym = mx.sym
THREE = [mx.cpu(0), mx.cpu(1), mx.cpu(2)]


def scores():
    hidden = sym.tanh(sym.FullyConnected(sym.var("data"), num_hidden=8, name="fc1"))
    return sym.FullyConnected(hidden, num_hidden=3, name="fc2")


def squared_errors():
    return sym.square(sym.broadcast_sub(scores(), sym.reshape(sym.var("softmax_label"), shape=(-1, 1))))


LOSSES = {
    "summed": lambda: sym.SoftmaxOutput(scores(), name="softmax"),
    "by rows": lambda: sym.SoftmaxOutput(scores(), normalization="batch", name="softmax"),
    "by valid labels": lambda: sym.SoftmaxOutput(
        scores(), normalization="valid", use_ignore=True, ignore_label=2, name="softmax"
    ),
    "made by rows": lambda: sym.MakeLoss(squared_errors(), normalization="batch"),
    "a mean": lambda: sym.MakeLoss(sym.mean(squared_errors()) * 3),
    "a sum": lambda: sym.MakeLoss(sym.sum(squared_errors()) / 10),
}


def batches(samples, size=11):
    return mx.io.NDArrayIter(*samples, batch_size=size, shuffle=True, seed=1)


def trainer_for(net, data, **options):
    return mx.Trainer(net, data, mx.optimizer.SGD(learning_rate=0.2, momentum=0.9, wd=0.01), seed=3, **options)


def weights_of(trainer):
    return {name: each.asnumpy() for name, each in trainer.model().weights().items()}


def assert_close(found, expected, tolerance=2e-6):
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, atol=tolerance, rtol=0, equal_nan=False, err_msg=name)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("split", [{"context": THREE}, {"accumulate": 4}, {"device": THREE[:2], "accumulate": 7}])
def test_a_split_batch_gives_the_weights_of_a_whole_one(samples, loss, split):
    def trained(**options):
        data = batches(samples)
        trainer = trainer_for(LOSSES[loss](), data, **options)
        trainer.fit(data, epochs=2, metrics="loss", progress=False)
        return weights_of(trainer)

    assert_close(trained(**split), trained())


def test_metrics_and_outputs_are_those_of_the_whole_batch(samples):
    def measured(**options):
        data = batches(samples)
        trainer = trainer_for(LOSSES["summed"](), data, **options)
        wrong = mx.metric.np(lambda label, output: ((output.argmax(1) != label).sum(), len(label)), "wrong")
        (values,) = trainer.fit(data, data, epochs=1, metrics=["acc", "ce", wrong], progress=False)
        return values | {"outputs": trainer.outputs()[0]}

    assert_close(measured(context=THREE, accumulate=2), measured())


def test_a_metric_that_averages_batches_weighs_uneven_pieces(samples):
    net = sym.LinearRegressionOutput(sym.FullyConnected(sym.var("data"), num_hidden=1), name="softmax")
    data = batches(samples)
    assert_close(*(trainer_for(net, data, device=each).evaluate(data, ["mse", "mae"]) for each in (THREE, None)))


def test_outputs_are_joined_along_their_own_batch_axis(samples):
    net = sym.Group([LOSSES["summed"](), sym.BlockGrad(sym.transpose(sym.var("data")))])
    data = batches(samples)
    trainer, batch = trainer_for(net, data, context=THREE), next(data)
    trainer.step(batch)
    np.testing.assert_array_equal(trainer.outputs()[1], batch.data[0].asnumpy().T)


def test_a_graph_of_one_batch_size_may_have_that_of_a_device(samples):
    def trained(rows, **options):
        net = sym.SoftmaxOutput(sym.reshape(scores(), shape=(rows, 3)), normalization="batch", name="softmax")
        data = batches(samples, 10)
        trainer = trainer_for(net, data, **options)
        trainer.fit(data, epochs=1, progress=False)
        return weights_of(trainer)

    assert_close(trained(5, context=THREE[:2]), trained(10))


def test_each_piece_drops_other_units():
    data = mx.io.NDArrayIter(np.ones((4, 64)), batch_size=4)
    trainer = mx.Trainer(sym.MakeLoss(sym.Dropout(sym.var("data"))), data, context=THREE[:2], accumulate=2)
    trainer.step(next(data))
    assert len({row.tobytes() for row in trainer.outputs()[0]}) == 4


def test_evaluation_is_that_of_the_model_whose_statistics_are_the_mean(classifier, samples):
    data = batches(samples, 12)
    trainer, batch = trainer_for(classifier, data, context=THREE), next(data)
    before = weights_of(trainer)
    trainer.step(batch)
    hidden = batch.data[0].asnumpy() @ before["fc1_weight"].T
    np.testing.assert_allclose(weights_of(trainer)["bn_moving_mean"], 0.1 * hidden.mean(0), atol=1e-6)
    trainer.evaluate(mx.io.NDArrayIter(*samples, batch_size=48))
    np.testing.assert_allclose(trainer.outputs()[0], trainer.model().predictor().run(samples[0])[0], atol=1e-6)


def test_a_bad_label_on_the_last_device_is_refused_before_any_changes(classifier, samples):
    data = batches(samples)
    trainer, batch = trainer_for(classifier, data, context=THREE), next(data)
    before = weights_of(trainer)
    batch.label[0][10] = 7
    with pytest.raises(mx.MXNetError, match="is 7 in row 10"):
        trainer.step(batch)
    assert_close(weights_of(trainer), before, 0)


def test_accumulation_saves_memory_and_nothing_leaks(no_leaks):
    def memory(**options):
        data = mx.io.NDArrayIter(np.ones((64, 1, 28, 28)), np.zeros(64), batch_size=64)
        before = mx.memory_in_use()
        net = sym.relu(sym.Convolution(sym.var("data"), kernel=(3, 3), num_filter=32))
        net = sym.SoftmaxOutput(sym.Pooling(net, global_pool=True, pool_type="avg"), name="softmax")
        with mx.Trainer(net, data, threads=1, **options) as trainer:
            trainer.step(next(data))
            return mx.memory_in_use() - before

    assert memory(accumulate=8) < memory() / 4
    no_leaks()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"context": []}, "empty"),
        ({"context": [mx.cpu(), mx.gpu(99)]}, "gpu:99"),
        ({"context": THREE, "device": "cpu"}, "give one"),
        ({"accumulate": 0}, "accumulate"),
        ({"kvstore": "dist_snyc"}, "dist_sync"),
        ({"compresion": "2bit"}, '"compression"'),
    ],
)
def test_wrong_options_are_named(classifier, samples, options, message):
    with pytest.raises(mx.MXNetError, match=message):
        trainer_for(classifier, batches(samples), **options)


def numbers_in(folder, suffix="params"):
    return sorted(int(path.stem[4:]) for path in folder.glob(f"net-*.{suffix}"))


def test_only_the_last_checkpoints_of_a_trainer_are_kept(classifier, samples, tmp_path):
    data = batches(samples)
    trainer = trainer_for(classifier, data)
    trainer.model().save(tmp_path / "net")
    trainer.fit(data, epochs=2, checkpoint=tmp_path / "net", checkpoint_every=4, keep=3, progress=False)
    assert numbers_in(tmp_path, "states") == [5, 8, 10]
    assert numbers_in(tmp_path) == [0, 5, 8, 10]


@pytest.mark.parametrize(("minutes", "saved"), [(1e-9, [1, 2, 3, 4, 5]), (60, [5])])
def test_checkpoints_follow_the_clock(classifier, samples, tmp_path, minutes, saved):
    data = batches(samples)
    trainer = trainer_for(classifier, data)
    trainer.fit(data, epochs=1, checkpoint=tmp_path / "net", checkpoint_minutes=minutes, progress=False)
    assert numbers_in(tmp_path) == saved


def test_fit_resumes_past_a_damaged_checkpoint_and_replaces_it(classifier, samples, tmp_path):
    def run(**options):
        data = batches(samples)
        trainer = trainer_for(classifier, data)
        return trainer.fit(data, epochs=2, checkpoint=tmp_path / "net", resume=True, progress=False, **options)

    run(checkpoint_every=4)
    last = tmp_path / "net-0010.params"
    whole = last.read_bytes()
    last.write_bytes(whole[:-1])
    with pytest.raises(mx.MXNetError, match="keep checkpoint_every as it was"):
        run()
    assert len(run(checkpoint_every=4)) == 1
    assert last.read_bytes() == whole


def test_a_stop_from_another_thread_saves_and_the_run_goes_on_unbroken(classifier, samples, tmp_path):
    def run(folder, stop_at=None, context=THREE):
        def on_step(trainer):
            if trainer.steps == stop_at:
                asking = threading.Thread(target=trainer.request_stop)
                asking.start()
                asking.join()

        (tmp_path / folder).mkdir(exist_ok=True)
        data = batches(samples)
        trainer = trainer_for(classifier, data, context=context, accumulate=2)
        trainer.fit(data, epochs=3, checkpoint=tmp_path / folder / "net", resume=True, on_step=on_step, progress=False)
        return trainer

    assert not run("whole").stopped
    stopped = run("parts", 6)
    assert (stopped.stopped, stopped.steps, numbers_in(tmp_path / "parts")) == (True, 7, [1, 2])
    run("parts")
    for name in ("net-0003.params", "net-0003.states"):
        assert (tmp_path / "parts" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()
    assert_close(weights_of(run("parts", context=THREE[:2])), weights_of(run("whole")), 0)


def test_a_module_with_more_devices_than_rows(samples):
    def trained(context):
        mx.random.seed(0)
        module = mx.mod.Module(LOSSES["summed"](), context=context)
        module.fit(batches(samples, 2), num_epoch=1)
        weights = {name: each.asnumpy() for name, each in module.get_params()[0].items()}
        return weights | {"predicted": module.predict(samples[0][:7]).asnumpy()}

    assert_close(trained(THREE), trained(mx.cpu()))


def test_a_modules_metrics_leave_out_padding_on_any_device(classifier, samples):
    module = mx.mod.Module(classifier, context=THREE, work_load_list=[1, 2, 3])
    module.fit(batches(samples), num_epoch=1)
    accuracy = mx.metric.Accuracy()
    module.score(batches(samples, 20), accuracy)
    assert accuracy.num_inst == 48
    assert accuracy.sum_metric == (module.predict(samples[0]).asnumpy().argmax(1) == samples[1]).sum()


def test_fit_keeps_a_subclasss_own_stages(samples):
    class Frozen(mx.mod.Module):
        def backward(self, out_grads=None):
            super().backward(out_grads)
            for gradient in self._exec_group.grad_arrays[-1]:
                gradient[:] = 0

    module = Frozen(LOSSES["summed"](), context=THREE)
    module.fit(batches(samples), num_epoch=1)
    assert not module.get_params()[0]["fc2_bias"].asnumpy().any()
    assert module.get_params()[0]["fc1_bias"].asnumpy().any()
