"""The short way to train: the core's trainer, with a loop round it."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Mapping, Sequence

from mxcore import _native
from mxcore._closing import Closeable
from mxcore._dtypes import Array, dtype_code, to_numpy
from mxcore._feed import Feed, iterator_of
from mxcore._folders import make_folder_for
from mxcore._interrupts import uninterrupted
from mxcore._options import Path, options_of
from mxcore._progress import EpochProgress
from mxcore._ranks import combine_metric
from mxcore._seeds import next_seed
from mxcore._serving import Model
from mxcore._trainer_support import (
    core_iterator,
    first_weights,
    named_tensors,
    one_epoch,
    own_rows,
    refuse_later_checkpoints,
    split_metrics,
    updater_for,
)
from mxcore.base import MXNetError
from mxcore.context import Device, _device_names
from mxcore.initializer import AnyInitializer, Xavier
from mxcore.io._built_in import CoreIter
from mxcore.io.io import DataBatch, DataIter, _expect_batch, _expect_iterator, described
from mxcore.metric import metric
from mxcore.metric.metric import EvalMetric, MetricLike, add_batch
from mxcore.ndarray.ndarray import NDArray, arrays_by_name, as_tensor, expect_weights
from mxcore.optimizer.optimizer import Optimizer, create
from mxcore.symbol.symbol import Symbol, handle_of


class Trainer(Closeable):
    """A graph that ends in losses, with its weights and its optimizer. One thread at a time may use it.

    The weights after any step are a function of the seed, the settings and the batches, whether or not the run was
    stopped and resumed on the way.

    Under mpiexec every rank makes the same calls, with the same data, and takes its own rows of each batch. Only
    `model`, `outputs`, `request_stop` and the properties may be used by some ranks alone.
    """

    _handle: _native.Trainer

    def __init__(
        self,
        symbol: Symbol,
        data: DataIter,
        optimizer: Optimizer | str = "sgd",
        *,
        initializer: AnyInitializer | None = None,
        weights: Mapping[str, NDArray | Array] | None = None,
        fixed: Sequence[str] = (),
        device: Device = None,
        context: Device = None,
        threads: int | None = None,
        seed: int | None = None,
        accumulate: int = 1,
        kvstore: str | None = None,
        sharded: bool = False,
        **options: object,
    ) -> None:
        """`data` only describes the inputs; every other argument of the graph is a parameter.

        The optimizer gets the mean gradient of a batch. `initializer` fills what `weights` lacks, and is Xavier if
        neither is given. The parameters in `fixed` are not trained. `seed` follows mx.random.seed by default.

        Each batch is split over a list of devices, given as `device` or `context`, and each runs its rows in
        `accumulate` pieces. `kvstore` is "dist_sync" under mpiexec by default. `sharded` says that every batch holds
        this rank's own rows already. Other keywords are the core's options, such as `precision` and `timeout`.
        """
        graph = handle_of(symbol, "the trainer's graph")
        if not hasattr(data, "provide_data"):
            _expect_iterator(data, "the data")
        if weights is not None:
            expect_weights(weights, "weights")
        inputs, labels = (
            [(each.name, dtype_code(each.dtype), tuple(each.shape)) for each in described(provided)]
            for provided in (data.provide_data, getattr(data, "provide_label", None))
        )
        self._data_names, self._label_names = [each[0] for each in inputs], [each[0] for each in labels]
        first_seed = next_seed("initializer") if seed is None else seed
        if device is not None and context is not None:
            raise MXNetError("device and context mean the same; give one")
        self._devices = _device_names(device if context is None else context)
        options |= {"devices": self._devices, "threads": threads}
        options |= {
            "fixed": [fixed] if isinstance(fixed, str) else list(fixed),
            "accumulate": accumulate,
            "kvstore": kvstore,
        }
        options["seed"] = next_seed("executor") if seed is None else seed

        tensors = {
            re.sub("^(arg|aux):", "", name): as_tensor(each, f'the weight "{name}"')
            for name, each in (weights or {}).items()
        }
        if initializer is not None or weights is None:
            tensors |= first_weights(symbol, inputs + labels, tensors, initializer or Xavier(), first_seed)
        self._updater = updater_for(symbol, create(optimizer) if isinstance(optimizer, str) else optimizer, threads)
        self._handle = _native.trainer_create(
            graph, inputs, labels, tensors, None, self._updater._handle, options_of(options)
        )
        self._rank, self._ranks = _native.trainer_ranks(self._handle)
        self._sharded, self._stopped = sharded, False
        self.annotate(data)
        self._epoch = 0
        self._feed: Feed | None = None  # the data that is in the middle of that epoch
        self._in_step = False  # a second Ctrl-C can leave the data a batch ahead of the weights

    @property
    def optimizer(self) -> Optimizer:
        """Its attributes, such as `lr`, may be assigned between steps."""
        return self._updater.optimizer

    @property
    def steps(self) -> int:
        """How many steps have been taken, those before a resume included."""
        return _native.trainer_steps(self._handle)

    @property
    def loss_scale(self) -> float:
        """The present factor on the loss, which is 1 unless the precision is "float16"."""
        return _native.trainer_loss_scale(self._handle)

    @property
    def epoch(self) -> int:
        """How many epochs `fit` has finished, those before a resume included."""
        return self._epoch

    @property
    def rank(self) -> int:
        """This process's number among those that train together, from 0."""
        return self._rank

    @property
    def num_workers(self) -> int:
        return self._ranks

    @property
    def stopped(self) -> bool:
        """Whether the last `fit` returned early, because some rank had called `request_stop`."""
        return self._stopped

    def request_stop(self) -> None:
        """Makes `fit` save and return at one step on all ranks. Any thread or signal handler may call it."""
        _native.trainer_request_stop(self._handle)

    def _plan_checkpoints(self, **plan: object) -> None:
        _native.trainer_plan_checkpoints(self._handle, options_of(plan))

    def _due(self) -> tuple[bool, bool]:
        """Whether to save now, and whether to stop then."""
        save, stop = _native.trainer_due(self._handle)
        return bool(save), bool(stop)

    def annotate(self, train: DataIter, validation: DataIter | None = None) -> None:
        """Gives later models and checkpoints the class names and preprocessing of image iterators. `fit` calls this.

        The preprocessing is that of `validation`, or else that of `train` with all chance taken out.
        """
        _native.trainer_annotate(self._handle, core_iterator(train), core_iterator(validation))

    def model(self) -> Model:
        """A snapshot of the present weights."""
        return Model._adopt(_native.trainer_model(self._handle))

    def outputs(self) -> list[Array]:
        """Copies of the outputs of this rank's rows of the last batch."""
        return [to_numpy(tensor) for _, tensor in _native.trainer_outputs(self._handle)]

    def step(self, batch: DataBatch, metrics: EvalMetric | Sequence[EvalMetric] = ()) -> None:
        """Trains on one batch, of any size, and adds it to the metrics. Its padding counts in neither."""
        _expect_batch(batch)
        with uninterrupted():
            self._step(batch, metric.create(metrics))

    def _step(self, batch: DataBatch, metrics: EvalMetric) -> None:
        self._updater._prepare(_native.optimizer_updates(self._updater._handle) + 1)
        self._run(_native.trainer_step, batch, metrics)
        self._updater._adopt_counts()

    def evaluate(self, data: DataIter, metrics: MetricLike = "acc") -> dict[str, float]:
        """The metrics over one epoch of `data`, as in inference. It has no effect on training."""
        _expect_iterator(data, "the data")
        measured = metric.create(metrics)
        measured.reset()
        with one_epoch(data), self._own_rows(data):
            batches = iterator_of(data)
            while (batch := next(batches, None)) is not None:
                self._measure(batch, measured)
        return self._values(measured)

    def _own_rows(self, data: DataIter) -> contextlib.AbstractContextManager[None]:
        return own_rows(data, self.rank, self.num_workers, self._devices)

    def _values(self, metrics: EvalMetric) -> dict[str, float]:
        if self.num_workers > 1:
            combine_metric(metrics)
        return dict(metrics.get_global_name_value())

    def _measure(self, batch: DataBatch, metrics: EvalMetric) -> None:
        self._run(_native.trainer_evaluate, batch, metrics)

    def _run(self, call: Callable[..., None], batch: DataBatch, metrics: EvalMetric) -> None:
        data = named_tensors("data", self._data_names, batch.data)
        labels = named_tensors("label", self._label_names, getattr(batch, "label", None) or ())
        padding = getattr(batch, "pad", None) or 0
        in_core, others = split_metrics(metrics)
        given = _native.batch_create(data, labels, padding)
        if self.num_workers > 1 and (self._sharded or getattr(batch, "is_shard", False)):
            given = _native.batch_shard(given, 0, 1)
        call(self._handle, given, in_core)
        if not others:
            return
        own = _native.batch_shard(given, self.rank, self.num_workers)
        rows, padding = _native.tensor_shape(_native.batch_data(own)[0][1])[0], _native.batch_padding(own)
        if rows > padding:
            outputs = arrays_by_name(_native.trainer_outputs(self._handle))
            for each in others:
                add_batch(each, arrays_by_name(_native.batch_labels(own)), outputs, rows, padding)

    def save(self, prefix: Path, number: int, data: DataIter | None = None) -> None:
        """Writes the checkpoint PREFIX-NNNN, at any point of an epoch, with the position of the training data."""
        _native.trainer_save(self._handle, prefix, number, core_iterator(data))

    def resume(self, prefix: Path, data: DataIter | None = None, number: int | None = None) -> int | None:
        """Restores a checkpoint, by default the last whole one, and returns its number; None if there is none yet.

        `data` is put where it was. One that is written in Python must be new, and is read up to there.
        """
        iterator = core_iterator(data)
        with uninterrupted():
            resumed = _native.trainer_resume(
                self._handle, prefix, _native.UNKNOWN if number is None else number, iterator
            )
            if resumed == _native.UNKNOWN:
                return None
            self._updater._adopt_counts()
            feed = None if data is None else Feed(data)
            self._epoch, self._feed = 0, feed
        if feed is not None and iterator is not None:
            self._epoch, sample = _native.iterator_position(iterator)
            feed.done = -(-sample // feed.data.batch_size)
        elif feed is not None:
            self._skip(feed, self.steps)
        return resumed

    def _skip(self, feed: Feed, count: int) -> None:
        feed.start_epoch()
        while count > 0:
            if feed.take() is not None:
                count -= 1
                feed.done += 1
            elif feed.done == 0:
                raise MXNetError("the training data has no batch")
            else:
                self._next_epoch(feed)

    def _next_epoch(self, feed: Feed) -> None:
        feed.start_epoch()
        self._epoch += 1

    def fit(
        self,
        train: DataIter,
        validation: DataIter | None = None,
        *,
        epochs: int,
        metrics: MetricLike = "acc",
        checkpoint: Path | None = None,
        checkpoint_every: int | None = None,
        checkpoint_minutes: float | None = None,
        keep: int | None = None,
        resume: bool = False,
        on_step: Callable[[Trainer], object] | None = None,
        progress: bool = True,
    ) -> list[dict[str, float]]:
        """Trains until `epochs` epochs are finished, and returns the metrics of each that it ran.

        `checkpoint` is a prefix to save under after each epoch, by the epoch's number. With `checkpoint_every` (steps)
        or `checkpoint_minutes`, it also saves that often and on Ctrl-C, and all the numbers are steps. Only the last
        `keep` checkpoints stay. `resume` goes on from the last, if there is one. Missing folders are made.

        After `request_stop` on any rank, it saves and returns early. After that, Ctrl-C or an error, another call goes
        on from the first batch that was not trained on. If the error has ended a generator, `train` is reset and read
        up to there.
        """
        _expect_iterator(train, "the training data")
        if validation is not None:
            _expect_iterator(validation, "the validation data")
        plan = {"every_steps": checkpoint_every, "every_minutes": checkpoint_minutes, "keep": keep}
        limits = {"checkpoint_every": checkpoint_every, "checkpoint_minutes": checkpoint_minutes, "keep": keep}
        for name, value in (limits | {"resume": resume or None}).items():
            if value is not None and checkpoint is None:
                raise MXNetError(f"{name} needs checkpoint, the prefix of the files")
            if value is not None and not value > 0:
                raise MXNetError(f"{name} is {value}, expected more than 0")
        by_steps = bool(checkpoint_every or checkpoint_minutes)
        measured = metric.create(metrics)

        def number() -> int:
            return self.steps if by_steps else self._epoch + (feed.done > 0)

        def save() -> None:
            if checkpoint is not None:
                self.save(checkpoint, number(), train)

        def after_step() -> None:
            is_due, self._stopped = self._due()
            if is_due:
                save()
            if on_step is not None:
                on_step(self)

        if checkpoint is not None and self.rank == 0:
            make_folder_for(checkpoint)
        self._stopped = False
        self._plan_checkpoints(**plan)
        self.annotate(train, validation)
        resumed = self.resume(checkpoint, train) if checkpoint is not None and resume else None
        feed = self._feed_of(train)
        # Any that are later than the last whole one are damaged, and may be replaced.
        if checkpoint is not None and self.rank == 0 and (resumed is None or resumed > number()):
            refuse_later_checkpoints(checkpoint, number(), resume)

        history = []
        # Ranks can only save together, so among several, Ctrl-C first asks all to stop.
        with uninterrupted(self.request_stop) if self.num_workers > 1 else contextlib.nullcontext():
            try:
                while self._epoch < epochs:
                    length = len(train) if isinstance(train, CoreIter) else None
                    display = EpochProgress(f"epoch {self._epoch + 1}/{epochs}", length, progress and self.rank == 0)
                    values = self._finish_epoch(feed, measured, display, after_step)
                    if self._stopped:
                        break
                    with uninterrupted():
                        self._next_epoch(feed)
                        save()
                    if values is not None:
                        scores = {} if validation is None else self.evaluate(validation, measured)
                        history.append(values | {f"validation {name}": score for name, score in scores.items()})
                        display.finish(history[-1])
            except KeyboardInterrupt:
                if by_steps and not self._in_step and self.num_workers == 1:
                    save()
                raise
        return history

    def _feed_of(self, data: DataIter) -> Feed:
        if self._feed is None or self._feed.data is not data:
            feed = Feed(data)
            feed.start_epoch()
            self._feed = feed
        return self._feed

    def _finish_epoch(
        self, feed: Feed, metrics: EvalMetric, display: EpochProgress, after_step: Callable[[], None]
    ) -> dict[str, float] | None:
        """The training metrics, or None if the epoch had no batch left."""
        metrics.reset()
        first = feed.done
        with self._own_rows(feed.data), contextlib.ExitStack() as stack:
            stack.callback(display.clear)
            while not self._stopped:
                with uninterrupted():
                    self._in_step = True
                    if (batch := feed.take()) is not None:
                        self._step_or_put_back(feed, batch, metrics)
                    self._in_step = False
                if batch is None:
                    break
                after_step()
                display.advance(feed.done, lambda: dict(metrics.get_name_value()))
        if feed.done == 0:
            raise MXNetError("the training data has no batch")
        return None if feed.done == first else self._values(metrics)

    def _step_or_put_back(self, feed: Feed, batch: DataBatch, metrics: EvalMetric) -> None:
        steps = self.steps
        try:
            self._step(batch, metrics)
        except BaseException:
            if self.steps == steps:
                feed.put_back(batch)
            else:  # The weights have moved, and what failed came later, such as a metric.
                feed.done += 1
            raise
        feed.done += 1

    def close(self) -> None:
        super().close()
        self._updater._handle.close()
