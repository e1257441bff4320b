"""A trainer takes every form of iterator that programs have, and trains on each batch once, whatever fails."""

import numpy as np
import pytest

import mxcore as mx


@pytest.fixture
def data(samples):
    return mx.io.NDArrayIter(*samples, batch_size=16)


@pytest.fixture
def unbroken(classifier, data):
    """The model after two epochs."""
    trainer = mx.Trainer(classifier, data, seed=1)
    trainer.fit(data, epochs=2)
    return trainer.model().to_bytes()


class Source:
    """Reading the batch `failing` fails once."""

    def __init__(self, data, failing=None):
        data.reset()
        self.provide_data, self.provide_label, self.batches = data.provide_data, data.provide_label, list(data)
        self.failing, self.cursor = failing, 0

    def read(self, position):
        if position == self.failing:
            self.failing = None
            raise OSError("the disk is away")
        return self.batches[position]

    def reset(self):
        self.cursor = 0


class Stepping(Source):
    def __next__(self):
        if self.cursor == len(self.batches):
            raise StopIteration
        batch = self.read(self.cursor)
        self.cursor += 1
        return batch


class Ordinary(Stepping, mx.io.DataIter):
    pass


class Yielding(Source, mx.io.DataIter):
    """As in MXNet's examples for captchas and language models."""

    def __iter__(self):
        for position in range(len(self.batches)):
            yield self.read(position)


class Indexed(Source):
    __getitem__ = Source.read


class Delegating:
    def __init__(self, data, failing=None):
        self.inner = Ordinary(data, failing)
        self.provide_data, self.provide_label, self.reset = data.provide_data, data.provide_label, self.inner.reset

    def __iter__(self):
        return iter(self.inner)


class Relaying(Delegating):
    def __iter__(self):
        yield from self.inner


class Mapped(Relaying):
    def __iter__(self):
        return filter(None, super().__iter__())


each_form = pytest.mark.parametrize("form", [Stepping, Ordinary, Yielding, Indexed, Delegating, Relaying, Mapped])


@each_form
def test_stopping_and_resuming(classifier, data, unbroken, form, tmp_path):
    train = form(data)
    stopped, resumed = (mx.Trainer(classifier, data, seed=1) for _ in range(2))
    stopped.fit(train, epochs=2, checkpoint=tmp_path / "net", on_step=lambda run: run.stopped or run.request_stop())
    assert 0 < stopped.steps < len(data)
    history = stopped.fit(train, form(data), epochs=2)
    assert history[-1]["validation accuracy"] == stopped.evaluate(data)["accuracy"]
    resumed.fit(form(data), epochs=2, checkpoint=tmp_path / "net", resume=True)
    assert stopped.model().to_bytes() == resumed.model().to_bytes() == unbroken


@each_form
@pytest.mark.parametrize("failing", [0, 1, 2])
def test_an_error_in_the_data(classifier, data, unbroken, form, failing):
    train, trainer = form(data, failing), mx.Trainer(classifier, data, seed=1)
    with pytest.raises(OSError, match="the disk is away"):
        trainer.fit(train, epochs=2)
    assert trainer.steps == failing
    trainer.fit(train, epochs=2)
    assert trainer.model().to_bytes() == unbroken


def fail_in_step(monkeypatch, trainer, train, number):
    step = mx._native.trainer_step

    def failing(*arguments):
        if trainer.steps == number:
            raise mx.MXNetError("out of memory")
        step(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(mx._native, "trainer_step", failing)
        with pytest.raises(mx.MXNetError, match="out of memory"):
            trainer.fit(train, epochs=2)


@pytest.mark.parametrize("form", [lambda data: data, Ordinary, Yielding], ids=["core", "ordinary", "yielding"])
@pytest.mark.parametrize("failing", [0, 2, -1])
def test_an_error_in_a_step(classifier, data, unbroken, form, failing, monkeypatch, tmp_path):
    train = form(data)
    trainer, resumed = (mx.Trainer(classifier, data, seed=1) for _ in range(2))
    fail_in_step(monkeypatch, trainer, train, failing % len(data))
    trainer.save(tmp_path / "net", 0, train)
    trainer.fit(train, epochs=2)
    assert trainer.steps == 2 * len(data)
    assert trainer.model().to_bytes() == unbroken

    resumed.resume(tmp_path / "net", train)
    resumed.fit(train, epochs=resumed.epoch + 2)
    assert resumed.model().to_bytes() == unbroken


def test_an_error_after_the_update_repeats_no_batch(classifier, data, unbroken):
    trainer = mx.Trainer(classifier, data, seed=1)

    def fussy(labels, scores):
        if trainer.steps == 2:
            raise ValueError("not this one")
        return np.mean(labels == scores.argmax(axis=1))

    with pytest.raises(ValueError, match="not this one"):
        trainer.fit(data, epochs=2, metrics=fussy)
    trainer.fit(data, epochs=2)
    assert trainer.model().to_bytes() == unbroken
