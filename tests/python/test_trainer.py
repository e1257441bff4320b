import signal

import numpy as np
import pytest

import mxcore as mx


def bytes_of(weights):
    return {name: array.asnumpy().tobytes() for name, array in weights.items()}


def weights_of(trainer):
    return bytes_of(trainer.model().weights())


class InPython(mx.io.DataIter):
    """Hides a core iterator, and so its position."""

    def __init__(self, inner):
        super().__init__(inner.batch_size)
        self.provide_data, self.provide_label = inner.provide_data, inner.provide_label
        self.next, self.reset = inner.next, inner.reset


@pytest.fixture
def start(classifier, samples):
    """Makes a trainer and its data, of 6 batches an epoch, the same each time."""

    def make(wrap=lambda data: data, **options):
        mx.random.seed(4)
        data = wrap(mx.io.NDArrayIter(*samples, batch_size=8, shuffle=True))
        schedule = mx.lr_scheduler.FactorScheduler(5, 0.7, base_lr=0.1)
        optimizer = mx.optimizer.SGD(momentum=0.9, wd=0.01, lr_scheduler=schedule)
        return mx.Trainer(classifier, data, optimizer, **options), data

    return make


@pytest.fixture
def unbroken(start):
    trainer, data = start()
    trainer.fit(data, epochs=3, progress=False)
    return weights_of(trainer)


def test_a_seed_may_be_a_numpy_integer(start):
    first, same, other = (weights_of(start(seed=seed)[0]) for seed in (3, np.int64(3), np.uint8(4)))
    assert first == same != other


def test_fit_learns_and_reports(start, samples, capsys, no_leaks):
    trainer, data = start()
    errors = mx.metric.np(lambda label, scores: ((scores.argmax(1) != label).sum(), len(label)), "error")
    validation = mx.io.NDArrayIter(samples[0], np.roll(samples[1], 1), batch_size=20)
    history = trainer.fit(data, validation, epochs=3, metrics=["acc", errors])

    assert (trainer.epoch, trainer.steps, trainer.optimizer.num_update) == (3, 18, 18)
    assert history[0]["accuracy"] < history[2]["accuracy"] == pytest.approx(1 - history[2]["error"])
    predicted = trainer.model().predictor().run(samples[0])[0].argmax(1)
    assert (predicted == samples[1]).mean() > 0.95
    expected = (predicted == np.roll(samples[1], 1)).mean()
    assert history[2]["validation accuracy"] == expected == pytest.approx(1 - history[2]["validation error"])
    assert capsys.readouterr().err.splitlines()[2].startswith(f"epoch 3/3  accuracy {history[2]['accuracy']:.4f}")
    assert trainer.outputs()[0].shape == (20, 3)
    del trainer, data, validation
    no_leaks()


def test_module_steps_and_evaluation_change_no_bit(start, unbroken, classifier, samples):
    trainer, data = start()
    for _ in range(3):
        for batch in data:
            trainer.step(batch)
            trainer.evaluate(data)
        data.reset()
    assert weights_of(trainer) == unbroken

    mx.random.seed(4)
    module = mx.mod.Module(classifier)
    schedule = mx.lr_scheduler.FactorScheduler(5, 0.7, base_lr=0.1)
    module.fit(
        mx.io.PrefetchingIter(mx.io.NDArrayIter(*samples, batch_size=8, shuffle=True)),
        optimizer_params={"momentum": 0.9, "wd": 0.01, "lr_scheduler": schedule},
        initializer=mx.init.Xavier(),
        num_epoch=3,
    )
    parameters, states = module.get_params()
    assert bytes_of(parameters | states) == unbroken


@pytest.mark.parametrize("wrap", [lambda data: data, InPython], ids=["core", "python"])
@pytest.mark.parametrize(("every", "stop"), [(None, 9), (4, 9), (3, 12), (5, 3)])
def test_resuming_gives_the_weights_of_an_unbroken_run(start, unbroken, tmp_path, wrap, every, stop):
    def fail(trainer):
        if trainer.steps == stop:
            raise OSError

    options = {"epochs": 3, "checkpoint": tmp_path / "模型", "checkpoint_every": every, "resume": True}
    trainer, data = start(wrap)
    with pytest.raises(OSError):
        trainer.fit(data, on_step=fail, **options)
    for _ in range(2):
        trainer, data = start(wrap)
        trainer.fit(data, **options)
        assert weights_of(trainer) == unbroken
    assert bytes_of(mx.Model.load(tmp_path / "模型").weights()) == unbroken


def test_a_killed_process_resumes_to_the_same_bytes(run_python, classifier, samples, tmp_path):
    """NVIDIA/DALI#1791"""
    classifier.save(tmp_path / "net.json")
    np.savez(tmp_path / "samples.npz", *samples)
    program = """
        import os, signal
        data = mx.io.NDArrayIter(*np.load("samples.npz").values(), batch_size=8, shuffle=True)
        trainer = mx.Trainer(mx.sym.load("net.json"), data, mx.optimizer.SGD(momentum=0.9))
        def on_step(trainer):
            print(trainer.steps, flush=True)
            if trainer.steps == int(sys.argv[2]):
                os.kill(os.getpid(), signal.SIGKILL)
        trainer.fit(data, epochs=3, checkpoint=sys.argv[1], checkpoint_every=4, resume=True, on_step=on_step)
    """
    run_python(program, "whole", 0)
    run_python(program, "broken", 10, status=-signal.SIGKILL)
    assert run_python(program, "broken", 0).stdout.split()[0] == "9"
    assert (tmp_path / "broken-0018.params").read_bytes() == (tmp_path / "whole-0018.params").read_bytes()


def interrupting(call, at):
    """`call`, with Ctrl-C arriving at the end of its call number `at`."""
    numbers = iter(range(1, 1000))

    def wrapped(*arguments):
        result = call(*arguments)
        if next(numbers) == at:
            signal.raise_signal(signal.SIGINT)
        return result

    return wrapped


def test_ctrl_c_between_a_batch_and_its_step_loses_neither(start, unbroken, tmp_path):
    trainer, data = start()
    data.next = interrupting(data.next, at=8)
    with pytest.raises(KeyboardInterrupt):
        trainer.fit(data, epochs=3, checkpoint=tmp_path / "net", checkpoint_every=100)
    assert trainer.steps == 8 and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    trainer.fit(data, epochs=3)
    assert weights_of(trainer) == unbroken

    trainer, data = start()
    assert trainer.resume(tmp_path / "net", data) == 8
    trainer.fit(data, epochs=3)
    assert weights_of(trainer) == unbroken


def test_a_second_ctrl_c_stops_a_stuck_iterator_and_saves_no_half_step(start, tmp_path):
    trainer, data = start()
    data.next = interrupting(interrupting(data.next, at=1), at=1)
    with pytest.raises(KeyboardInterrupt):
        trainer.fit(data, epochs=1, checkpoint=tmp_path / "net", checkpoint_every=100)
    assert trainer.steps == 0 and not list(tmp_path.iterdir())


def test_ctrl_c_lets_a_module_finish_its_step(classifier, samples):
    module = mx.mod.Module(classifier)
    module.backward = interrupting(module.backward, at=3)
    with pytest.raises(KeyboardInterrupt):
        module.fit(mx.io.NDArrayIter(*samples, batch_size=8), num_epoch=10)
    assert module._optimizer.num_update == 3


@pytest.mark.parametrize(
    "fit",
    [
        "mx.Trainer(net, data).fit(data, epochs=10**6, on_step=note_step)",
        "mx.mod.Module(net).fit(data, num_epoch=10**6, batch_end_callback=note_step)",
    ],
)
def test_ctrl_c_from_outside_ends_training(run_python, fit):
    program = f"""
        import os, signal, threading
        net, data = mx.models.lenet(), mx.io.NDArrayIter(np.ones((640, 1, 28, 28)), np.zeros(640), 64)
        has_stepped = threading.Event()
        def note_step(_):
            has_stepped.set()
        def interrupt():
            has_stepped.wait()
            os.kill(os.getpid(), signal.SIGINT)
        threading.Thread(target=interrupt, daemon=True).start()
        {fit}
    """
    assert "KeyboardInterrupt" in run_python(program, status=-signal.SIGINT).stderr


def test_another_runs_checkpoints_are_not_replaced(start, tmp_path):
    trainer, data = start()
    trainer.fit(data, epochs=1, checkpoint=tmp_path / "net[1]")
    trainer, data = start()
    with pytest.raises(mx.MXNetError, match=r"0001\.states.*resume=True"):
        trainer.fit(data, epochs=1, checkpoint=tmp_path / "net[1]")
    assert trainer.steps == 0


def test_given_weights_fixed_parameters_and_a_new_rate(start):
    first = start()[0].model().weights()
    del first["fc2_weight"]
    with pytest.raises(mx.MXNetError, match="fc2_weight"):
        start(weights=first)
    trainer, data = start(weights=first, initializer=mx.init.Normal(1), fixed=["fc1_weight"])
    trainer.step(next(data))
    after = weights_of(trainer)
    assert after["fc1_weight"] == bytes_of(first)["fc1_weight"] and after["bn_beta"] != bytes_of(first)["bn_beta"]

    trainer, data = start()
    trainer.optimizer.lr_scheduler, trainer.optimizer.lr = None, 0
    before = weights_of(trainer)
    trainer.step(next(data))
    assert weights_of(trainer)["fc2_weight"] == before["fc2_weight"]


def test_bad_input(start, tmp_path):
    trainer, data = start()
    with pytest.raises(mx.MXNetError, match="needs checkpoint"):
        trainer.fit(data, epochs=1, resume=True)
    with pytest.raises(mx.MXNetError, match="0 label arrays"):
        trainer.step(mx.io.DataBatch([np.ones((8, 6))]))
    with pytest.raises(mx.MXNetError, match="fc1"):
        trainer.step(mx.io.DataBatch([np.ones((8, 7))], [np.ones(8)]))
    with pytest.raises(mx.MXNetError, match="fc9_weight"):
        start(fixed=["fc9_weight"])
    assert trainer.resume(tmp_path / "none") is None and trainer.steps == 0
    trainer.close()
    with pytest.raises(mx.MXNetError, match="closed"):
        trainer.step(next(data))
