"""The optimizers, with MXNet's names and defaults. Other keywords are those of Optimizer."""

from typing import Any, ClassVar

from mxcore.optimizer.optimizer import Optimizer, register


@register
class SGD(Optimizer):
    """m = momentum * m - lr * (gradient + wd * weight); weight += m."""

    _rule = "sgd"
    _options = ("momentum", "lazy_update")

    def __init__(self, momentum: float = 0.0, lazy_update: bool = True, **kwargs: Any) -> None:
        self.momentum, self.lazy_update = momentum, lazy_update
        super().__init__(**kwargs)


@register
class NAG(Optimizer):
    """SGD with Nesterov's momentum."""

    _rule = "nag"
    _options = ("momentum",)

    def __init__(self, momentum: float = 0.0, **kwargs: Any) -> None:
        self.momentum = momentum
        super().__init__(**kwargs)


@register
class Adam(Optimizer):
    """Adam, with the weight decay added to the gradient."""

    _rule = "adam"
    _options: ClassVar[tuple[str, ...]] = ("beta1", "beta2", "epsilon", "lazy_update")

    def __init__(
        self,
        learning_rate: float = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        lazy_update: bool = True,
        **kwargs: Any,
    ) -> None:
        self.beta1, self.beta2, self.epsilon, self.lazy_update = beta1, beta2, epsilon, lazy_update
        super().__init__(learning_rate=learning_rate, **kwargs)


@register
class AdamW(Adam):
    """Adam, with the weight decay kept apart from the gradient."""

    _rule = "adamw"
    _options = ("beta1", "beta2", "epsilon")


@register
class AdaGrad(Optimizer):
    """Divides each gradient by the root of the sum of its squares so far."""

    _rule = "adagrad"
    _options = ("eps", "lazy_update")

    def __init__(self, eps: float = 1e-7, *, lazy_update: bool = True, **kwargs: Any) -> None:
        self.eps, self.lazy_update = eps, lazy_update
        super().__init__(**kwargs)


@register
class RMSProp(Optimizer):
    """Divides each gradient by its running root mean square, or if `centered`, by its running deviation."""

    _rule = "rmsprop"
    _options = ("gamma1", "gamma2", "epsilon", "centered", "clip_weights")

    def __init__(
        self,
        learning_rate: float = 0.001,
        gamma1: float = 0.9,
        gamma2: float = 0.9,
        epsilon: float = 1e-8,
        centered: bool = False,
        clip_weights: float | None = None,
        **kwargs: Any,
    ) -> None:
        self.gamma1, self.gamma2, self.epsilon = gamma1, gamma2, epsilon
        self.centered, self.clip_weights = centered, clip_weights
        super().__init__(learning_rate=learning_rate, **kwargs)
