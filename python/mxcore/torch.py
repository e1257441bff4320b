"""Keeps a PyTorch model in step over the ranks of mpiexec. It shares the model's tensors by DLPack."""

from __future__ import annotations

from mxcore import kvstore as kv
from mxcore import optimizer as rules
from mxcore.base import MXNetError
from mxcore.ndarray import NDArray, from_dlpack, waitall

try:
    import torch
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("mxcore.torch needs PyTorch: pip install torch", name="torch") from error

__all__ = ["DistributedOptimizer"]


class DistributedOptimizer:
    """Stands in for an optimizer in a training loop. Every rank makes one, and starts from rank 0's model.

    `optimizer` is one of PyTorch's, which each rank runs, or one of mxcore's, which the store runs. In a synchronous
    store it gets the mean of the ranks' gradients, and all ranks must take the same number of steps. In "dist_async"
    each rank's step is an update of its own. Buffers, such as BatchNorm's statistics, stay each rank's own.

    `kvstore` is a type, or a store that has no keys yet. Move the model and choose its dtype and layout beforehand.
    """

    def __init__(
        self,
        model: torch.nn.Module,
        optimizer: torch.optim.Optimizer | rules.Optimizer,
        kvstore: str | kv.KVStore = "dist_sync",
    ) -> None:
        if not isinstance(optimizer, torch.optim.Optimizer | rules.Optimizer):
            raise TypeError(f"expected an optimizer of PyTorch's or mxcore's, not {type(optimizer).__name__}")
        self.optimizer = optimizer
        self.kvstore = kv.create(kvstore) if isinstance(kvstore, str) else kvstore
        self._asynchronous = self.kvstore.type == "dist_async"
        self._trained = {name: each for name, each in model.named_parameters() if each.requires_grad}
        if not self._trained:
            raise MXNetError("the model has no parameter that needs a gradient")

        if isinstance(optimizer, rules.Optimizer):
            self.kvstore.set_optimizer(optimizer)
        elif self._asynchronous:
            self.kvstore.set_optimizer(rules.SGD(learning_rate=1))  # The servers subtract what they are sent.
        state = dict([*model.named_parameters(), *model.named_buffers()])
        self.kvstore.broadcast(list(state), _shared(state), out=_shared(state))
        waitall()  # here and below, since PyTorch's stream on a GPU does not follow ours

    @property
    def rank(self) -> int:
        return self.kvstore.rank

    @property
    def num_workers(self) -> int:
        return self.kvstore.num_workers

    def zero_grad(self) -> None:
        for parameter in self._trained.values():
            parameter.grad = None

    def step(self) -> None:
        """Call it after `backward`. A parameter that has no gradient counts as having zeros."""
        keys = list(self._trained)
        with torch.no_grad():
            gradients = {name: _dense_gradient(each) for name, each in self._trained.items()}
            if not self._asynchronous:
                for gradient in gradients.values():
                    gradient.div_(self.num_workers)
            if isinstance(self.optimizer, rules.Optimizer):
                self.kvstore.pushpull(keys, _shared(gradients), out=_shared(self._trained))
            elif self._asynchronous:
                falls = {name: each.clone() for name, each in self._trained.items()}
                self.optimizer.step()
                for name, fall in falls.items():
                    fall.sub_(self._trained[name])
                self.kvstore.pushpull(keys, _shared(falls), out=_shared(self._trained))
            else:
                self.kvstore.pushpull(keys, _shared(gradients))
                waitall()
                self.optimizer.step()
        waitall()

    def synchronize(self) -> None:
        """Waits for all ranks, which then hold the same parameters. "dist_async" needs it before a test or a save."""
        self.kvstore.barrier()
        if self._asynchronous:
            self.kvstore.pull(list(self._trained), out=_shared(self._trained))
            waitall()
            self.kvstore.barrier()


def _dense_gradient(parameter: torch.Tensor) -> torch.Tensor:
    """Its gradient, laid out in memory as it is."""
    gradient = parameter.grad
    if gradient is None:
        parameter.grad = torch.zeros_like(parameter)
    elif gradient.is_sparse or gradient.stride() != parameter.stride():
        parameter.grad = torch.empty_like(parameter).copy_(gradient.to_dense())
    return parameter.grad


def _shared(tensors: dict[str, torch.Tensor]) -> list[NDArray]:
    """Each one's memory as a vector, which also suits channels-last."""
    arrays = []
    for name, tensor in tensors.items():
        in_order = tensor.detach().permute(sorted(range(tensor.dim()), key=tensor.stride, reverse=True))
        if not in_order.is_contiguous():
            raise MXNetError(f'the elements of "{name}" have gaps between them or overlap, so they cannot be shared')
        arrays.append(from_dlpack(in_order.view(-1)))
    return arrays
