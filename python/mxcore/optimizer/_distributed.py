"""The optimizers that training on many ranks calls for. Other keywords are those of Optimizer."""

from typing import Any

from mxcore.optimizer.optimizer import Optimizer, register


@register
class DCASGD(Optimizer):
    """SGD that makes up for the age of an asynchronous gradient g, by adding lamda * g * g * the last step."""

    _rule = "dcasgd"
    _options = ("momentum", "lamda")

    def __init__(self, momentum: float = 0.0, lamda: float = 0.04, **kwargs: Any) -> None:
        self.momentum, self.lamda = momentum, lamda
        super().__init__(**kwargs)


@register
class LARS(Optimizer):
    """SGD for large batches, whose rate for each weight is in proportion to its norm over that of its gradient.

    Names that end in "gamma", "beta" or "bias" keep the plain rate. Given `param_idx2name`, only those that end in
    "_weight" decay. A sparse gradient counts as the dense one that it stands for, whatever `lazy_update` is.
    """

    _rule = "lars"
    _options = ("momentum", "eta", "eps", "momentum_correction")
    _decaying = ("_weight",)

    def __init__(
        self,
        momentum: float = 0.0,
        lazy_update: bool = True,
        eta: float = 0.001,
        eps: float = 0.0,
        momentum_correction: bool = True,
        **kwargs: Any,
    ) -> None:
        self.momentum, self.lazy_update = momentum, lazy_update
        self.eta, self.eps, self.momentum_correction = eta, eps, momentum_correction
        super().__init__(**kwargs)
