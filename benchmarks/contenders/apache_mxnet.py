"""MXNet with oneDNN, whose subgraph pass folds and fuses for inference; and its ImageRecordIter."""

import mxnet

from benchmarks.contenders import module_training
from benchmarks.contenders.record_iterator import iterate
from benchmarks.job import Array, Contender, Job


def inference(job: Job) -> Contender:
    symbol, weights, states = mxnet.model.load_checkpoint(job.checkpoint_prefix, 0)
    data = job.array("data")
    arguments = {**weights, "data": mxnet.nd.array(data), "softmax_label": mxnet.nd.zeros(len(data))}
    executor = symbol.bind(mxnet.cpu(), arguments, grad_req="null", aux_states=states)
    results: dict[str, Array] = {}

    def step() -> None:
        results["output"] = executor.forward()[0].asnumpy()

    return Contender(mxnet.__version__, step, lambda: results)


def training(job: Job) -> Contender:
    return module_training.train(mxnet, job)


def images(job: Job) -> Contender:
    return iterate(mxnet, job, ctx="cpu" if job.setting == "no prefetch thread" else "gpu", device_id=-1)
