"""The training rows for mxcore and for MXNet, which take the same program."""

from typing import Any

import numpy as np

from benchmarks.job import LEARNING_RATE, MOMENTUM, WEIGHT_DECAY, Array, Contender, Job


def train(mx: Any, job: Job) -> Contender:
    """The setting is the store's type."""
    symbol, weights, states = mx.model.load_checkpoint(job.checkpoint_prefix, 0)
    data, labels = (mx.nd.array(np.concatenate([job.array(name)] * job.devices)) for name in ("data", "softmax_label"))
    module = mx.mod.Module(symbol, context=[mx.cpu(number) for number in range(job.devices)])
    module.bind([("data", data.shape)], [("softmax_label", labels.shape)])
    module.set_params(weights, states)
    options = {"learning_rate": LEARNING_RATE, "momentum": MOMENTUM, "wd": WEIGHT_DECAY}
    module.init_optimizer(job.setting or "local", optimizer_params=options)
    batch = mx.io.DataBatch([data], [labels])

    def step() -> None:
        module.forward_backward(batch)
        module.update()
        mx.nd.waitall()

    def results() -> dict[str, Array]:
        tensors = {**module.get_params()[0], "output": module.get_outputs()[0]}
        return {name: tensor.asnumpy() for name, tensor in tensors.items()}

    return Contender(mx.__version__, step, results)
