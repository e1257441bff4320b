"""Programs for the ranks of the tests of training: `training_programs.py FUNCTION [ARGUMENT...]`, in JSON."""

import json
import os
import pathlib
import pickle
import signal
import sys
import time

import numpy as np

import mxcore as mx

RANK = int(os.environ.get("PMI_RANK", "0"))
RANKS = int(os.environ.get("PMI_SIZE", "1"))
SAMPLES = 101


def command(function, *arguments):
    return [sys.executable, "-u", __file__, function.__name__, *map(json.dumps, arguments)]


def results_in(folder, ranks):
    """What each rank's function returned."""
    return [pickle.loads((folder / f"rank{rank}.pickle").read_bytes()) for rank in range(ranks)]


def network(noisy=False, hidden=8, activation="tanh", **loss):
    """A noisy one has BatchNorm and dropout."""
    net = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=hidden, name="fc1")
    net = mx.sym.Activation(mx.sym.BatchNorm(net, name="bn") if noisy else net, act_type=activation)
    net = mx.sym.FullyConnected(mx.sym.Dropout(net, 0.1) if noisy else net, num_hidden=3, name="fc2")
    return mx.sym.SoftmaxOutput(net, name="softmax", **loss)


def samples(count=SAMPLES):
    generator = np.random.default_rng(0)
    labels = generator.integers(0, 3, count)
    return np.eye(3, 6)[labels] * 3 + generator.normal(size=(count, 6)) / 2, labels


def batches(size=20, count=SAMPLES, **options):
    return mx.io.NDArrayIter(*samples(count), batch_size=size, **{"shuffle": True, "seed": 1, **options})


def trainer_for(net, data, rate=0.1, **options):
    """Every rank has a seed of its own, of which only the first's may count."""
    schedule = mx.lr_scheduler.FactorScheduler(7, 0.8)
    optimizer = mx.optimizer.SGD(learning_rate=rate, momentum=0.5, wd=0.01, lr_scheduler=schedule)
    return mx.Trainer(net, data, optimizer, seed=5 + RANK, bucket_bytes=64, **options)


def weights_of(trainer):
    return {name: each.asnumpy() for name, each in trainer.model().weights().items()}


def wrong():
    return mx.metric.np(lambda label, output: ((output.argmax(1) != label).sum(), len(label)), "wrong")


def fitted(net, data, **options):
    trainer = trainer_for(net, data, **options)
    history = trainer.fit(data, data, epochs=2, metrics=["acc", "ce", wrong()], progress=False)
    state = trainer._updater.get_states()
    return {"weights": weights_of(trainer), "state": state, "steps": trainer.steps, "metrics": history[-1]}


def with_a_table(sparse):
    rows = mx.sym.Embedding(mx.sym.var("data"), input_dim=50, output_dim=4, sparse_grad=sparse, name="table")
    net = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(rows, num_hidden=3, name="fc"), name="softmax")
    ids = np.random.default_rng(0).integers(0, 50, (SAMPLES, 2))
    return net, mx.io.NDArrayIter(ids, ids[:, 0] % 3, batch_size=20)


def many_runs():
    """Each has the same global batches, however many ranks there are."""
    own = {"size": 20 // RANKS, "num_parts": RANKS, "part_index": RANK}
    runs = {
        "plain": fitted(network(), batches()),
        "uneven": fitted(network(), batches(7)),
        "fewer rows than ranks": fitted(network(), batches(3, 8)),
        "less than a batch": fitted(network(), batches(64, 21)),
        "valid labels": fitted(network(normalization="valid", use_ignore=True, ignore_label=1), batches()),
        "devices and pieces": fitted(network(), batches(), context=[mx.cpu(0), mx.cpu(1)], accumulate=2),
        "num_parts": fitted(network(), batches(**own)),
        "prefetched num_parts": fitted(network(), mx.io.PrefetchingIter(batches(**own, shuffle=False))),
        "sparse": fitted(*with_a_table(sparse=True), context=[mx.cpu(0), mx.cpu(1)], accumulate=2),
    }
    module = mx.mod.Module(network(), context=[mx.cpu(0), mx.cpu(1)])
    mx.random.seed(RANK)
    accuracy = mx.metric.Accuracy()
    module.fit(batches(**own, count=100), eval_metric=accuracy, kvstore="dist_sync", num_epoch=2)
    runs["module"] = {
        "weights": {name: each.asnumpy() for name, each in module.get_params()[0].items()},
        "state": module._updater.get_states(),
        "steps": module._optimizer.num_update,
        "metrics": {"accuracy": accuracy.get_global()[1], "count": accuracy.global_num_inst},
    }
    return runs


def compressed():
    options = {"none": {}, "bfloat16": {}, "2bit": {"compression_threshold": 1.0}}
    return {kind: fitted(network(), batches(), compression=kind, **more) for kind, more in options.items()}


def long_run(folder, options, accident=None):
    """20 steps, with a checkpoint after every 7 on the first rank's disk. `accident` is a rank, a step and a signal."""
    os.makedirs(f"{folder}/{RANK}", exist_ok=True)
    data = batches(26)
    trainer = trainer_for(network(noisy=True), data, **options)
    signal.signal(signal.SIGTERM, lambda *_: trainer.request_stop())

    def on_step(_):
        if accident is not None and accident[:2] == [RANK, trainer.steps]:
            os.kill(os.getpid(), getattr(signal, accident[2]))

    trainer.resume(f"{folder}/{RANK}/net", data)
    result = {"first step": trainer.steps, "first weights": weights_of(trainer)}
    result["first update"] = trainer.optimizer.num_update
    history = trainer.fit(
        data, data, epochs=5, checkpoint=f"{folder}/{RANK}/net", checkpoint_every=7, keep=2, on_step=on_step
    )
    return result | {"steps": trainer.steps, "stopped": trainer.stopped, "weights": weights_of(trainer), "log": history}


def disagreements():
    """The error of each, and then the weights of a run that they did not disturb."""
    errors = {}

    def note(name, call):
        try:
            call()
        except mx.MXNetError as error:
            errors[name] = str(error)

    data = batches()
    note("shapes", lambda: trainer_for(network(hidden=8 + RANK), data))
    note("graph", lambda: trainer_for(network(activation=["tanh", "relu"][RANK]), data))
    note("compression", lambda: trainer_for(network(), data, compression=["none", "2bit"][RANK]))
    note("options", lambda: trainer_for(network(), data, fixed=["nothing"][:RANK]))
    note("rate", lambda: trainer_for(network(), data, rate=0.1 + RANK).step(next(batches())))
    trainer = trainer_for(network(), data)
    note("batch size", lambda: trainer.step(next(batches(20 + RANK))))
    note("order", lambda: trainer.step(next(batches(seed=RANK))))
    note("steps", lambda: trainer.save("net", 1) if RANK == 0 else trainer.step(next(batches())))
    note("disk", lambda: trainer.save("/dev/null/net", 1))
    features, labels = samples(20)
    labels[19] = 3
    note("label", lambda: trainer.step(mx.io.DataBatch([mx.nd.array(features)], [mx.nd.array(labels)])))
    trainer.fit(data, epochs=2, progress=False)
    return errors, weights_of(trainer), fitted(network(), batches())["weights"]


def asynchronous():
    def new_trainer():
        return trainer_for(network(noisy=True), data, kvstore="dist_async", meeting_period=4, compression="bfloat16")

    def on_step(_):
        time.sleep(0.01 * RANK)
        if (RANK, trainer.steps) == (1, 13):
            trainer.request_stop()

    data = batches()
    trainer = new_trainer()
    counted = mx.metric.Accuracy()
    trainer.fit(data, epochs=1, metrics=counted, progress=False)
    result = {"samples": counted.global_num_inst}
    trainer.fit(data, epochs=9, checkpoint="net", checkpoint_every=100, on_step=on_step, progress=False)
    result |= {"stopped at": trainer.steps, "saved": weights_of(trainer)}
    trainer = new_trainer()
    trainer.resume("net", data)
    result |= {"resumed": weights_of(trainer), "updates": trainer.optimizer.num_update}
    trainer.fit(data, epochs=4, progress=False)
    return result | {"accuracy": trainer.evaluate(data)["accuracy"], "steps": trainer.steps}


def padded_asynchronously():
    """The last batch of an epoch has one row, so that every rank but the first gets only padding."""
    data = batches()
    trainer = trainer_for(network(), data, kvstore="dist_async")
    trainer.fit(data, epochs=2, progress=False)
    return trainer.steps, trainer.optimizer.num_update, trainer.optimizer.learning_rate


def wide_run():
    """Its gradients are large enough to show in the counters of a network."""
    return fitted(network(hidden=4096), batches(), rate=0.001)


if __name__ == "__main__":
    returned = globals()[sys.argv[1]](*map(json.loads, sys.argv[2:]))
    pathlib.Path(f"rank{RANK}.pickle").write_bytes(pickle.dumps(returned))
