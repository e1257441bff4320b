"""The epochs of `mxcore train`: steps, reports, checkpoints, and stopping cleanly."""

import contextlib
import math
import signal
import sys
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import FrameType

import numpy as np

from mxcore import _native, metric
from mxcore._cli.console import CommandError, Progress, counted, printable
from mxcore._cli.plot import draw_plot
from mxcore._cli.recipe import Recipe
from mxcore._cli.training_data import TrainingData
from mxcore._cli.training_log import Event, TrainingLog
from mxcore._progress import spelt
from mxcore._ranks import gather
from mxcore._trainer import Trainer
from mxcore.base import MXNetError
from mxcore.io import DataBatch, ImageRecordIter

_USUAL_REPORT_PERIOD = 20
_WEIGHT_CHECK_PERIOD = 200

# Each metric's sum, with "samples" and "seconds". It is plain data, so that the log can carry it across a resume.
Sums = dict[str, float]


class Stopped(Exception):
    """A signal asked the run to stop, and it has left a checkpoint."""

    def __init__(self, number: int, where: str) -> None:
        super().__init__(where)
        self.signal = number


@dataclass(frozen=True)
class Reporting:
    prefix: str
    title: str
    top_k: int
    period: int | None  # batches between reports
    by_steps: bool  # whether checkpoints are numbered by step, rather than by epoch
    asynchronous: bool  # whether a step measures this worker's rows alone


def tell(line: str) -> None:
    """Training goes on when nobody reads it: Ctrl-C also ends a `tee`, and the checkpoint is yet to be written."""
    with contextlib.suppress(OSError):
        print(printable(line), flush=True)


class TrainingLoop:
    """Goes on from wherever the trainer and its data stand. Every worker runs one."""

    def __init__(
        self, trainer: Trainer, data: TrainingData, recipe: Recipe, log: TrainingLog, reporting: Reporting
    ) -> None:
        self._trainer, self._data, self._recipe, self._log, self._reporting = trainer, data, recipe, log, reporting
        self._metrics = [metric.CrossEntropy(name="loss"), metric.Accuracy()]
        if reporting.top_k > 1:
            self._metrics.append(metric.TopKAccuracy(reporting.top_k))
        self._measured = metric.create(self._metrics)
        self._signal: int | None = None
        self._epoch = 0  # the one that is running, from 1
        self._sums: Sums = {}  # of this epoch
        self._recent: Sums = {}  # since the last report
        self._validation: Sums = {}
        # Reading a metric waits for a GPU, which would then be idle until the next batch is queued.
        self._reads_each_batch = not any(each.startswith("gpu") for each in trainer._devices)
        self._has_unread = False
        self._saved: int | None = None
        # The updates of imported weights. Later ones are not counted, since an asynchronous worker may miss some.
        self._earlier_steps = max(trainer.optimizer.num_update - trainer.steps, 0)

    def run(self, resumed: int | None) -> None:
        """`resumed` is the number of the checkpoint that the run goes on from."""
        self._saved = resumed
        stop = self._log.last("interrupted", "checkpoint", "epoch")
        if stop.get("event") in ("interrupted", "checkpoint") and stop["step"] == self._trainer.steps:
            self._sums, self._recent = stop.get("sums", {}), stop.get("recent_sums", {})
        finished, _ = _native.iterator_position(self._data.train._handle)
        with self._noting_signals():
            for epoch in range(finished + 1, self._recipe.epochs + 1):
                self._epoch = epoch
                self._train()
                self._finish_epoch(self._validate())

    @contextlib.contextmanager
    def _noting_signals(self) -> Iterator[None]:
        def note(number: int, frame: FrameType | None) -> None:
            if number == self._signal == signal.SIGINT:
                raise KeyboardInterrupt
            self._signal = number
            self._trainer.request_stop()

        numbers = [signal.SIGINT, signal.SIGTERM]
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
            numbers.append(signal.SIGHUP)
        before = {number: signal.signal(number, note) for number in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def _train(self) -> None:
        train = self._data.train
        batches = len(train)
        done = -(-_native.iterator_position(train._handle)[1] // train.batch_size)
        with Progress(f"epoch {self._epoch}/{self._recipe.epochs}", batches) as progress:
            for _ in self._pass(train, training=True):
                done += 1
                if done % (self._reporting.period or _USUAL_REPORT_PERIOD) == 0:
                    self._read_metrics(training=True)
                    self._report(done, batches, progress)
                if done % _WEIGHT_CHECK_PERIOD == 0:
                    self._check_weights()
                progress.advance(done, lambda: spelt(self._means(self._sums)))

    def _validate(self) -> Sums:
        self._validation = {}
        if (validation := self._data.validation) is not None:
            validation.hard_reset()
            with Progress(f"epoch {self._epoch}/{self._recipe.epochs}, validation", len(validation)) as progress:
                for done, _ in enumerate(self._pass(validation, training=False), 1):
                    progress.advance(done)
        return self._validation

    def _pass(self, data: ImageRecordIter, training: bool) -> Iterator[None]:
        """Runs the rest of an epoch, and pauses after each batch."""
        with self._trainer._own_rows(data):
            while True:
                save, stop = self._trainer._due()
                if save or stop:
                    self._read_metrics(training)
                if stop:
                    raise self._stop()
                if save and training:
                    self._save_unfinished("checkpoint")
                started, skipped = time.perf_counter(), data.skipped
                if (batch := next(data, None)) is None:
                    break
                self._run_batch(batch, training)
                self._note({"seconds": time.perf_counter() - started, "skipped": data.skipped - skipped}, training)
                if self._reads_each_batch:
                    self._read_metrics(training)
                yield
        self._read_metrics(training)

    def _run_batch(self, batch: DataBatch, training: bool) -> None:
        try:
            if training:
                self._trainer.step(batch, self._measured)
            else:
                self._trainer._measure(batch, self._measured)
        except MXNetError as error:
            raise CommandError(f"a batch of {'--data-train' if training else '--data-val'}: {error}") from None
        self._has_unread = True

    def _read_metrics(self, training: bool) -> None:
        """Moves what the metrics have counted into the sums."""
        if not self._has_unread:
            return
        self._has_unread, started, sums = False, time.perf_counter(), {}
        for each in self._metrics:
            sums[each.name], sums["samples"] = _native.metric_totals(each._handles[0])
            _native.metric_reset(each._handles[0])
        if not math.isfinite(sums["loss"]):
            raise self._diverged("the loss is" if training else "the validation loss is")
        self._note(sums | {"seconds": time.perf_counter() - started}, training)

    def _note(self, more: Sums, training: bool) -> None:
        for sums in (self._sums, self._recent) if training else (self._validation,):
            _add(sums, more)

    def _means(self, sums: Sums, lead: str = "") -> dict[str, float]:
        if not sums.get("samples"):
            return {}
        return {lead + each.name: sums[each.name] / sums["samples"] for each in self._metrics if each.name in sums}

    def _event(self, kind: str, **details: object) -> Event:
        return {"event": kind, "epoch": self._epoch, "step": self._trainer.steps, **details}

    def _report(self, done: int, batches: int, progress: Progress) -> None:
        means, speed = self._means(self._recent), _speed(self._recent)
        rate = self._trainer.optimizer.learning_rate
        self._log.write(self._event("batch", batch=done, lr=rate, **means, samples_per_second=speed))
        self._recent = {}
        if self._reporting.period or not sys.stderr.isatty():
            progress.clear()
            tell(f"epoch {self._epoch}/{self._recipe.epochs}  batch {done}/{batches}  {spelt(means)}  {speed:,.0f}/s")

    def _finish_epoch(self, validation: Sums) -> None:
        sums = self._pooled(self._sums, is_own=self._reporting.asynchronous)
        validation = self._pooled(validation, is_own=False)
        if sums.get("skipped") and not sums["samples"]:
            raise CommandError("every record of --data-train is bad; `mxcore verify` says why")
        self._check_weights()
        means, checked = self._means(sums), self._means(validation)
        seconds = sums.get("seconds", 0) + validation.get("seconds", 0)
        skipped = int(sums.get("skipped", 0) + validation.get("skipped", 0))
        event = self._event("epoch", lr=self._trainer.optimizer.learning_rate, **means)
        event |= self._means(validation, "validation_")
        event |= {"samples": int(sums.get("samples", 0)), "skipped": skipped}
        # The log is written first, so it never lacks what a checkpoint has done.
        self._log.write(event | {"seconds": round(seconds, 3), "samples_per_second": _speed(sums)})
        self._sums, self._recent = {}, {}
        self._data.train.reset()
        # A checkpoint from the middle of this epoch has its number, and is not left to pass for its end.
        number = self._number(self._epoch)
        if self._epoch % self._recipe.save_period == 0 or self._epoch == self._recipe.epochs or number == self._saved:
            self._save(number)
        if self._trainer.rank == 0:
            self.plot()

        parts = [f"epoch {self._epoch}/{self._recipe.epochs}", spelt(means)]
        parts += [f"validation {spelt(checked)}" if checked else "", f"{seconds:.1f} s"]
        parts += [f"{counted(skipped, 'bad record')} skipped" if skipped else ""]
        tell("  ".join(filter(None, parts)))

    def plot(self) -> None:
        epochs = [event for event in self._log.events if event["event"] == "epoch"]
        _native.file_save(f"{self._reporting.prefix}-plot.svg", draw_plot(self._reporting.title, epochs).encode(), None)

    def _pooled(self, sums: Sums, is_own: bool) -> Sums:
        """Of all workers. Each counts the records that it skips, and with `is_own`, its metrics too."""
        first, *others = gather(f"the sums of epoch {self._epoch}", sums)
        for other in others:
            own = other.keys() - {"seconds"} if is_own else other.keys() & {"skipped"}
            _add(first, {key: other[key] for key in sorted(own)})
        return dict(first)

    def _number(self, epoch: int) -> int:
        """That of a checkpoint that is made now, in this epoch or at its end."""
        return self._earlier_steps + self._trainer.steps if self._reporting.by_steps else epoch

    @property
    def last_checkpoint(self) -> str:
        return f"{self._reporting.prefix}-{self._saved:04d}.params"

    def _save(self, number: int) -> None:
        self._trainer.save(self._reporting.prefix, number, self._data.train)
        self._saved = number

    def _save_unfinished(self, event: str) -> None:
        self._check_weights()
        _, sample = _native.iterator_position(self._data.train._handle)
        number = self._number(self._epoch if sample > 0 else self._epoch - 1)
        sums = self._pooled(self._sums, is_own=self._reporting.asynchronous)
        self._log.write(self._event(event, sums=sums, recent_sums=self._recent))
        if sample > 0 or number != self._saved:
            self._save(number)

    def _stop(self) -> Stopped:
        self._save_unfinished("interrupted")
        number = max(gather("the signal that stopped the run", self._signal or 0))
        where = f"in epoch {self._epoch}, after step {self._trainer.steps}"
        return Stopped(number, f"stopped {where}, and saved {self.last_checkpoint}")

    def _check_weights(self) -> None:
        """The loss is that before a step's update, and ReLU can hide a NaN from it."""
        with self._trainer.model() as model:
            for name, weight in model.weights().items():
                if not np.isfinite(weight.asnumpy()).all():
                    raise self._diverged(f'the values of "{name}" are')

    def _diverged(self, subject: str) -> CommandError:
        self._log.write(self._event("diverged"))
        kept = "Nothing was saved"
        if self._saved is not None:
            kept = f"The last good checkpoint is {self.last_checkpoint}"
        return CommandError(
            f"{subject} not finite in epoch {self._epoch}, at step {self._trainer.steps}; "
            f"try a smaller --lr than {self._recipe.rate:g}. {kept}"
        )


def _add(sums: Sums, more: Mapping[str, float]) -> None:
    for name, value in more.items():
        sums[name] = sums.get(name, 0) + value


def _speed(sums: Sums) -> float:
    return round(sums["samples"] / sums["seconds"], 1) if sums.get("seconds") else 0.0
