"""mxcore, through its Python package."""

import numpy as np

import mxcore as mx
from benchmarks.contenders import module_training
from benchmarks.contenders.record_iterator import iterate
from benchmarks.job import LEARNING_RATE, TABLE_SHAPE, Array, Contender, Job, named_outputs


def inference(job: Job) -> Contender:
    predictor = mx.Model.load(job.checkpoint_prefix).predictor(threads=job.threads)
    data = job.array("data")
    outputs: list[Array] = []

    def step() -> None:
        nonlocal outputs
        outputs = predictor.run(data=data)

    return Contender(mx.__version__, step, lambda: named_outputs(outputs))


def training(job: Job) -> Contender:
    return module_training.train(mx, job)


def exchange(job: Job) -> Contender:
    """The setting is a store's type, and "dense" or a percentage of the rows. Each rank draws its own rows."""
    kind, share = job.setting.split()
    store = mx.kv.create(kind)
    store.set_optimizer(mx.optimizer.SGD(learning_rate=LEARNING_RATE))
    table = mx.nd.ones(TABLE_SHAPE)
    if share == "dense":
        store.init("table", table)
        dense = mx.nd.ones(TABLE_SHAPE)

        def step() -> None:
            store.push("table", dense)
            store.pull("table", out=table)

    else:
        store.init("table", table.tostype("row_sparse"))
        count = TABLE_SHAPE[0] * int(share.removesuffix("%")) // 100
        drawn = np.sort(np.random.default_rng(job.rank).permutation(TABLE_SHAPE[0])[:count])
        ids = mx.nd.array(drawn, dtype="int64")
        rows = mx.nd.sparse.row_sparse_array((mx.nd.ones((count, TABLE_SHAPE[1])), ids), shape=TABLE_SHAPE)
        table = mx.nd.sparse.zeros("row_sparse", TABLE_SHAPE)

        def step() -> None:
            store.push("table", rows)
            store.row_sparse_pull("table", out=table, row_ids=ids)

    return Contender(mx.__version__, step, dict)


def images(job: Job) -> Contender:
    return iterate(mx, job, copies=10 if job.setting else 1)
