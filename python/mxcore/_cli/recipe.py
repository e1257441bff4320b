"""The network, the optimizer and the schedule that the flags of `mxcore train` ask for."""

import argparse
import json
import math
import re
from dataclasses import dataclass

from mxcore import initializer, lr_scheduler, models, optimizer
from mxcore import symbol as sym
from mxcore._cli.console import CommandError
from mxcore.base import MXNetError
from mxcore.symbol import Symbol

NETWORKS = ("resnet", "resnet-v1", "resnext", "se-resnext", "mobilenet", "mobilenetv2", "lenet", "mlp")

_FINE_TUNING_EPOCHS = 5
_LEAST_STEPS = 1000
_SHORT_EPOCH = 100  # steps


@dataclass(frozen=True)
class Recipe:
    epochs: int
    rate: float
    schedule: str | tuple[float, ...]  # "cosine", "pow2", or the epochs after which the rate drops
    factor: float
    warmup_epochs: float
    save_period: int


def choose_recipe(flags: argparse.Namespace, batch_size: int, batches: int) -> Recipe:
    """`batches` is the length of an epoch."""
    usual = _FINE_TUNING_EPOCHS if flags.pretrained else min(max(30, math.ceil(_LEAST_STEPS / batches)), 100)
    epochs = flags.num_epochs or usual
    rate = {"adam": 0.001, "adamw": 0.001, "rmsprop": 0.001, "adagrad": 0.01}.get(flags.optimizer)
    if rate is None:
        # Without BatchNorm, a network bears a smaller rate.
        rate = min(batch_size / 128, 1) * (0.05 if flags.network in ("lenet", "mlp") else 0.1)
    schedule = flags.lr_step_epochs
    if schedule is None:
        schedule = "cosine" if flags.lr_factor is None else (30, 60)
    return Recipe(
        epochs=epochs,
        rate=rate if flags.lr is None else flags.lr,
        schedule=schedule,
        factor=0.1 if flags.lr_factor is None else min(flags.lr_factor, 1),
        warmup_epochs=min(epochs / 20, 5) if flags.warmup_epochs is None else flags.warmup_epochs,
        save_period=flags.save_period or (max(epochs // 10, 1) if batches < _SHORT_EPOCH else 1),
    )


def make_optimizer(flags: argparse.Namespace, recipe: Recipe, batches: int, first_epoch: int) -> optimizer.Optimizer:
    """`first_epoch` is not 0 where weights come without the state of their optimizer."""
    # Updates count from 1, so the rate reaches its end just after the last.
    end = recipe.epochs * batches + 1
    warmup = min(round(recipe.warmup_epochs * batches), end - 1)
    schedule: lr_scheduler.LRScheduler
    if recipe.schedule == "cosine":
        schedule = lr_scheduler.CosineScheduler(end, base_lr=recipe.rate, warmup_steps=warmup)
    elif isinstance(recipe.schedule, str):
        schedule = lr_scheduler.PolyScheduler(end, base_lr=recipe.rate, pwr=2, warmup_steps=warmup)
    else:
        steps = sorted({min(max(round(epoch * batches), 1), end) for epoch in recipe.schedule}) or [end]
        schedule = lr_scheduler.MultiFactorScheduler(steps, recipe.factor, base_lr=recipe.rate, warmup_steps=warmup)
    return optimizer.create(
        flags.optimizer,
        learning_rate=recipe.rate,
        lr_scheduler=schedule,
        wd=flags.wd,
        begin_num_update=first_epoch * batches,
        **({"momentum": flags.mom} if flags.optimizer in ("sgd", "nag", "lars", "dcasgd") else {}),
    )


def make_initializer(name: str) -> initializer.Initializer:
    if name == "default":
        return initializer.Xavier(rnd_type="gaussian", factor_type="in", magnitude=2)
    return initializer.create("msraprelu" if name == "msra" else name)


def make_network(flags: argparse.Namespace, classes: int, shape: tuple[int, ...]) -> tuple[str, Symbol]:
    """The title and the graph of a built-in network."""
    name = flags.network or "resnet"
    if name in ("resnet", "resnet-v1"):
        depth = flags.num_layers or (20 if max(shape[1:]) <= 48 else 18)
        return f"{name} with {depth} layers", models.resnet(depth, classes, shape, version=2 if name == "resnet" else 1)
    if name in ("resnext", "se-resnext"):
        depth = flags.num_layers or 50
        return f"{name} with {depth} layers", (models.resnext if name == "resnext" else models.se_resnext)(
            depth, classes
        )
    if name in ("mobilenet", "mobilenetv2"):
        return name, models.mobilenet(1 if name == "mobilenet" else 2, classes)
    if name == "lenet":
        return name, models.lenet(classes, dropout=0.25)
    if name == "mlp":
        return name, _perceptron(classes)
    if (deep := re.fullmatch(r"(resnet|resnext|se-resnext)-?(\d+)", name)) is not None:
        raise CommandError(f'there is no --network "{name}"; give --network {deep[1]} --num-layers {deep[2]}')
    raise CommandError(f'there is no --network "{name}"; give {", ".join(NETWORKS)}, or a symbol\'s .json file')


def _perceptron(classes: int) -> Symbol:
    net = sym.Flatten(sym.var("data"), name="flatten")
    for number, width in ((1, 128), (2, 64)):
        net = sym.FullyConnected(net, num_hidden=width, name=f"fc{number}")
        net = sym.Activation(net, act_type="relu", name=f"relu{number}")
    return sym.SoftmaxOutput(sym.FullyConnected(net, num_hidden=classes, name="fc3"), name="softmax")


def load_network(path: str, as_it_is: bool) -> Symbol:
    """A classifier's graph. One that was exported for serving gets a loss, unless it must stay as it is."""
    net = sym.load(path)
    inputs = net.get_children()
    if len(net) != 1 or inputs is None or "data" not in net.list_arguments():
        raise CommandError(f'"{path}" is not a classifier with the input "data" and one output')
    graph = json.loads(net.tojson())
    head = graph["nodes"][graph["heads"][0][0]]["op"]
    if head == "SoftmaxOutput":
        return net
    if as_it_is:
        raise CommandError(f'"{path}" ends in {head}, and not in SoftmaxOutput, so its checkpoints cannot be continued')
    return sym.SoftmaxOutput(inputs[0] if head in ("softmax", "SoftmaxActivation") else net, name="softmax")


def label_name(network: Symbol | None) -> str:
    """Of a graph that ends in SoftmaxOutput, or of the built-in ones."""
    inputs = None if network is None else network.get_children()
    return "softmax_label" if inputs is None else str(inputs[1].list_arguments()[0])


def count_parameters(title: str, network: Symbol, data_shape: tuple[int, ...], classes: int) -> int:
    """Fails unless the network takes such batches, and gives a score for each class."""
    spelt = ",".join(map(str, data_shape[1:]))
    inputs = {"data": data_shape, label_name(network): data_shape[:1]}
    try:
        arguments, outputs, _ = network.infer_shape_partial(**inputs)
    except MXNetError as error:
        raise CommandError(f"{title} cannot take --image-shape {spelt}: {error}") from None
    if math.prod(outputs[0][1:]) != classes:
        raise CommandError(f"{title} gives {math.prod(outputs[0][1:])} scores, but the data has {classes} classes")
    named = zip(network.list_arguments(), arguments, strict=True)
    return sum(math.prod(shape) for name, shape in named if name not in inputs)
