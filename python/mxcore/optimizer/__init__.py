"""Rules for updating weights from their gradients."""

from mxcore.optimizer._distributed import DCASGD, LARS
from mxcore.optimizer._rules import NAG, SGD, AdaGrad, Adam, AdamW, RMSProp
from mxcore.optimizer.optimizer import Optimizer, Updater, create, get_updater, register

__all__ = [
    "DCASGD",
    "LARS",
    "NAG",
    "SGD",
    "AdaGrad",
    "Adam",
    "AdamW",
    "Optimizer",
    "RMSProp",
    "Updater",
    "create",
    "get_updater",
    "register",
]
