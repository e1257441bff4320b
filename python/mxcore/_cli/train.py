"""Trains a classifier on record files. The flags are those of MXNet's train_imagenet.py, and only --data-train is
needed. It writes checkpoints, PREFIX-log.jsonl and PREFIX-plot.svg. After Ctrl-C or SIGTERM, the same command with
--resume goes on as if nothing had happened."""

import argparse
import contextlib
import dataclasses
import json
import os
import shlex
import time
from typing import Any

from mxcore import _native, models
from mxcore._cli import augmentation, fine_tuning, recipe, train_flags
from mxcore._cli.console import CommandError, Progress, counted, say, show
from mxcore._cli.prefix import Start, find_start, import_weights, new_prefix, open_log
from mxcore._cli.training_data import TrainingData, number_of_classes, open_data
from mxcore._cli.training_log import TrainingLog
from mxcore._cli.training_loop import Reporting, Stopped, TrainingLoop, tell
from mxcore._cli.workers import Workers, join_workers, own_devices
from mxcore._trainer import Trainer
from mxcore.base import MXNetError
from mxcore.io import ImageRecordIter
from mxcore.symbol import Symbol, load_json

# How the core's advice for programs begins, and what takes its place.
_ADVICE = {
    "To go on with this data": "Give the data, --seed and augmentation of that run",
    "To start from its weights": "Give the --network of that run, or another --model-prefix",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s --data-train FILE [--data-val FILE] [--model-prefix PREFIX] [FLAG ...]"
    train_flags.add_flags(parser)


def run(flags: argparse.Namespace) -> int:
    train_flags.refuse_what_cannot_work(flags)
    train_flags.apply_macrobatch(flags)
    workers = join_workers(flags)
    with workers.one_voice():
        status = _train(flags, workers)
    if status != 0:
        workers.wait_for_all("the end of the run")  # the first worker to fail ends the others at once
    return status


def _train(flags: argparse.Namespace, workers: Workers) -> int:
    start = Start(**workers.from_first("the start of the run", lambda: dataclasses.asdict(find_start(flags))))
    title, network = _stored_network(flags, start, workers)
    base = fine_tuning.load_base(flags) if flags.pretrained and not start.continues else None
    data = open_data(flags, start.preprocessing if base is None else base.preprocessing, recipe.label_name(network))
    if flags.test_io:
        _time_reading(data.train)
        return 0

    classes = number_of_classes(flags, data)
    if flags.top_k > classes:
        raise CommandError(f"--top-k is {flags.top_k}, but there are only {classes} classes")
    weights = import_weights(flags, start, data, workers) if start.imports else None
    if base is not None:
        title = f"{flags.pretrained} with a new last layer"
        network, weights = models.with_new_head(base, classes, freeze=flags.freeze)
    if network is None:
        title, network = recipe.make_network(flags, classes, data.shape)
    parameters = recipe.count_parameters(title, network, (data.train.batch_size, *data.shape), classes)
    batches = len(data.train)
    plan = recipe.choose_recipe(flags, data.train.batch_size, batches)
    first_epoch = flags.load_epoch if start.imports else 0
    trainer = Trainer(
        network,
        data.train,
        recipe.make_optimizer(flags, plan, batches, first_epoch),
        initializer=None if start.imports else recipe.make_initializer(flags.initializer),
        weights=weights,
        fixed=fine_tuning.fixed_parameters(flags, network, ("data", recipe.label_name(network))),
        threads=flags.threads,
        seed=flags.seed,
        device=own_devices(flags, workers),
        accumulate=flags.accumulate,
        kvstore=flags.kv_store,
        compression=flags.gc_type,
        compression_threshold=flags.gc_threshold,
        precision=flags.dtype,
        **dict(flags.option),
    )
    trainer._plan_checkpoints(every_steps=flags.save_steps, every_minutes=flags.save_minutes, keep=flags.keep)
    trainer.annotate(data.train, data.served)
    _native.iterator_seek(data.train._handle, first_epoch, 0)

    prefix = flags.model_prefix or workers.from_first("the prefix of the run", new_prefix)
    with open_log(prefix, workers) as log:
        resumed = None
        if start.continues and not start.imports:
            resumed = _resume(trainer, prefix, data.train, start.number)
        finished = first_epoch if resumed is None else trainer.epoch
        if finished >= plan.epochs:
            show(f"{prefix} has had {counted(finished, 'epoch')} already; raise --num-epochs to train it further")
            return 0
        _introduce(flags, data, plan, f"{title}, {counted(parameters, 'parameter')}", classes)
        if workers.count > 1:
            tell(f"workers    {workers.count}, which share each batch, with {flags.kv_store or 'dist_sync'}")
        if flags.resume and not start.continues:
            tell(f"starting   afresh, since {prefix} has no checkpoint to resume")
        if start.imports:
            tell(f"starting   from the weights of checkpoint {first_epoch}, with a new optimizer state")
        _start_log(log, trainer, finished, resumed, _settings(flags, data, plan, workers))
        # Once numbers are steps they stay so, or a later checkpoint would have a lower one.
        by_steps = bool(flags.save_steps or flags.save_minutes) or (resumed or 0) > finished + 1
        is_asynchronous = flags.kv_store == "dist_async"
        reporting = Reporting(
            prefix, os.path.basename(prefix), flags.top_k, flags.disp_batches, by_steps, is_asynchronous
        )
        loop = TrainingLoop(trainer, data, plan, log, reporting)
        try:
            loop.run(first_epoch if start.imports else resumed)
        except Stopped as stop:
            words = "--resume" if flags.model_prefix else f"--resume --model-prefix {shlex.quote(prefix)}"
            with contextlib.suppress(OSError):
                say(f"mxcore train: {stop}; to go on, run the same command with {words}")
            return 128 + stop.signal
    tell(f"wrote {loop.last_checkpoint}, {prefix}-log.jsonl and {prefix}-plot.svg")
    return 0


def _stored_network(flags: argparse.Namespace, start: Start, workers: Workers) -> tuple[str, Symbol | None]:
    """The path and the graph of a network that comes from a file."""
    if start.continues and (flags.load_epoch is not None or not (flags.network or flags.num_layers)):
        path = f"{flags.model_prefix}-symbol.json"
        graph = workers.from_first("the graph of the run", lambda: recipe.load_network(path, as_it_is=True).tojson())
        return path, load_json(graph)
    if flags.network and flags.network.lower().endswith(".json"):
        return flags.network, recipe.load_network(flags.network, as_it_is=False)
    return "", None


def _resume(trainer: Trainer, prefix: str, data: ImageRecordIter, number: int | None) -> int | None:
    try:
        return trainer.resume(prefix, data, number)
    except MXNetError as error:
        for for_programs, advice in _ADVICE.items():
            cause, found, _ = str(error).partition(for_programs)
            if found:
                raise CommandError(cause + advice) from None
        raise


def _settings(flags: argparse.Namespace, data: TrainingData, plan: recipe.Recipe, workers: Workers) -> dict[str, Any]:
    """What decides the weights, as the log has it."""
    settings = {name: vars(flags)[name] for name in ("optimizer", "mom", "wd", "threads")}
    settings |= {"batch_size": data.train.batch_size, **dataclasses.asdict(plan), **data.options}
    settings |= {name: vars(flags)[name] for name in ("devices", "accumulate", "kv_store", "gc_type", "gc_threshold")}
    settings |= {"workers": workers.count, "gpus": flags.gpus or None, "dtype": flags.dtype, **dict(flags.option)}
    del settings["save_period"]
    return dict(json.loads(json.dumps(settings)))


def _start_log(log: TrainingLog, trainer: Trainer, finished: int, resumed: int | None, now: dict[str, Any]) -> None:
    if resumed is None:
        log.clear()
    else:
        log.rewind(trainer.steps, finished)
        tell(f"resuming   from checkpoint {resumed}, after step {trainer.steps}")
        before = log.last("start", "resume").get("settings", now)
        for name in sorted({*before, *now}):
            if before.get(name) != now.get(name):
                say(f"note: {name} was {json.dumps(before.get(name))}, and is now {json.dumps(now.get(name))}")
    kind = "start" if resumed is None else "resume"
    log.write({"event": kind, "epoch": finished + 1, "step": trainer.steps, "settings": now})


def _introduce(flags: argparse.Namespace, data: TrainingData, plan: recipe.Recipe, network: str, classes: int) -> None:
    held_out = f", {data.validation.num_samples:,} for validation" if data.validation else ""
    shape = "x".join(map(str, data.shape))
    schedule = plan.schedule
    if not isinstance(schedule, str):
        drops = f"times {plan.factor:g} after epochs {','.join(f'{each:g}' for each in schedule)}"
        schedule = drops if schedule and plan.factor < 1 else "constant"
    tell(f"data       {counted(data.train.num_samples, 'picture')}{held_out}, {classes:,} classes, as {shape}")
    tell(f"augmented  {augmentation.described(data.options)}")
    tell(f"network    {network}")
    tell(
        f"training   {counted(plan.epochs, 'epoch')} of {counted(len(data.train), 'batch', 'batches')} of "
        f"{data.train.batch_size}, {flags.optimizer} at {plan.rate:g} ({schedule}), seed {flags.seed}"
    )


def _time_reading(data: ImageRecordIter) -> None:
    started, count = time.perf_counter(), 0
    with Progress("reading", len(data)) as progress:
        for done, batch in enumerate(data, 1):
            count += data.batch_size - (batch.pad or 0)
            progress.advance(done)
    seconds = time.perf_counter() - started
    show(f"read {counted(count, 'picture')} in {seconds:.2f} s: {count / seconds:,.0f} a second")
