"""PyTorch, written as its users would: ReLU and residual sums in place, and the fused optimizer. For inference,
BatchNorm is folded in advance, and the weights are mapped from their file."""

import ctypes
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from torch.nn import functional

from benchmarks.contenders.pytorch_fusion import FUSED, FusedConvolution, fuse
from benchmarks.job import LEARNING_RATE, MOMENTUM, WEIGHT_DECAY, Array, Contender, Job
from benchmarks.layers import Layer, read_layers, weight_names

Function = Callable[..., torch.Tensor]


def prepare(job: Job) -> None:
    layers = read_layers(job.symbol_file)
    weights = {name: torch.from_numpy(job.array(name)) for name in weight_names(layers)}
    for convolution, norm in _normalized_convolutions(layers):
        gamma, beta, mean, variance = (weights.pop(name) for name in norm.inputs[1:])
        weight, bias = [*(weights[name] for name in convolution.inputs[1:]), None][:2]
        fused = torch.nn.utils.fuse_conv_bn_weights(
            weight,
            bias,
            mean,
            variance,
            norm.number("eps", 1e-3),
            None if norm.flag("fix_gamma", True) else gamma,
            beta,
        )
        weights[convolution.inputs[1]], weights[norm.inputs[2]] = (each.detach() for each in fused)
    torch.save({name: _in_layout(each, "channels-last") for name, each in weights.items()}, job.folder / "network.pt")


def inference(job: Job) -> Contender:
    _configure(job)
    torch.set_grad_enabled(False)
    layers = read_layers(job.symbol_file)
    for convolution, norm in _normalized_convolutions(layers):
        layers[layers.index(convolution)] = replace(convolution, inputs=[*convolution.inputs[:2], norm.inputs[2]])
        layers[layers.index(norm)] = replace(norm, operator="_copy", inputs=norm.inputs[:1])
    variables = torch.load(job.folder / "network.pt", mmap=True)
    variables["data"] = _in_layout(torch.from_numpy(job.array("data")), "channels-last")
    logits = _network(fuse(layers[:-1]) if "fused" in job.setting else layers[:-1], variables, training=False)
    results: dict[str, Array] = {}

    def step() -> None:
        with torch.inference_mode():
            results["output"] = logits().softmax(1).numpy()

    return Contender(torch.__version__, step, lambda: results)


def _configure(job: Job) -> None:
    torch.set_num_threads(job.threads)
    if "memory kept" in job.setting:
        # As under jemalloc or tcmalloc, which PyTorch advises, what is freed is used again without page faults.
        trim_threshold, mmap_max = -1, -4
        ctypes.CDLL(None).mallopt(trim_threshold, -1)
        ctypes.CDLL(None).mallopt(mmap_max, 0)


def _normalized_convolutions(layers: list[Layer]) -> list[tuple[Layer, Layer]]:
    """Each BatchNorm that alone reads a convolution, after that convolution."""
    readers = Counter(name for layer in layers for name in layer.inputs)
    convolutions = {each.name: each for each in layers if each.operator == "Convolution" and readers[each.name] == 1}
    norms = (each for each in layers if each.operator == "BatchNorm" and each.inputs[0] in convolutions)
    return [(convolutions[norm.inputs[0]], norm) for norm in norms]


def _in_layout(tensor: torch.Tensor, setting: str) -> torch.Tensor:
    if tensor.dim() != 4 or "channels-last" not in setting:
        return tensor
    return torch.empty_like(tensor, memory_format=torch.channels_last).copy_(tensor)


def training(job: Job) -> Contender:
    _configure(job)

    def load(name: str) -> torch.Tensor:
        return _in_layout(torch.from_numpy(job.array(name)), job.setting)

    layers = read_layers(job.symbol_file)
    variables = {name: load(name) for name in sorted(weight_names(layers) | {"data"})}
    labels = load("softmax_label").long()
    trained = {
        name: torch.nn.Parameter(tensor)
        for name, tensor in variables.items()
        if name.endswith(("_weight", "_gamma", "_bias", "_beta"))
    }
    variables |= trained
    decayed = {name for name in trained if name.endswith(("_weight", "_gamma"))}
    groups = [
        {"params": [tensor for name, tensor in trained.items() if name in decayed], "weight_decay": WEIGHT_DECAY},
        {"params": [tensor for name, tensor in trained.items() if name not in decayed]},
    ]
    optimizer = torch.optim.SGD(groups, lr=LEARNING_RATE, momentum=MOMENTUM, fused=True)
    forward = _network(layers[:-1], variables, training=True)  # cross_entropy stands for the last, SoftmaxOutput
    if job.ranks > 1:
        forward = _distributed(forward, list(trained.values()), job)
    logits = torch.empty(0)

    def step() -> None:
        nonlocal logits
        optimizer.zero_grad()
        logits = forward()
        functional.cross_entropy(logits, labels).backward()
        optimizer.step()

    def results() -> dict[str, Array]:
        return {name: tensor.detach().numpy() for name, tensor in {**trained, "output": logits.softmax(1)}.items()}

    return Contender(torch.__version__, step, results)


def _distributed(forward: Function, parameters: list[torch.Tensor], job: Job) -> Function:
    torch.distributed.init_process_group("gloo", f"file://{job.folder}/gloo", rank=job.rank, world_size=job.ranks)
    module = torch.nn.Module()
    module.weights = torch.nn.ParameterList(parameters)
    module.forward = lambda _: forward()
    wrapped = torch.nn.parallel.DistributedDataParallel(module, gradient_as_bucket_view=True)
    return lambda: wrapped(None)


def _network(layers: list[Layer], variables: dict[str, torch.Tensor], training: bool) -> Callable[[], torch.Tensor]:
    readers = Counter(name for layer in layers for name in layer.inputs)
    last_reader = {name: layer.name for layer in layers for name in layer.inputs}
    functions = [_translate(layer, training, in_place=readers[layer.inputs[0]] == 1) for layer in layers]

    def forward() -> torch.Tensor:
        values = dict(variables)
        for layer, function in zip(layers, functions, strict=True):
            values[layer.name] = function(*(values[name] for name in layer.inputs))
            for name in layer.inputs:
                if last_reader[name] == layer.name:  # as a module's local variable would, it lets go of the memory
                    values.pop(name, None)
        return values[layers[-1].name]

    return forward


def _translate(layer: Layer, training: bool, in_place: bool) -> Function:
    if layer.operator == FUSED:
        return FusedConvolution(layer)
    window = {"stride": layer.pair("stride", 1), "padding": layer.pair("pad", 0)}
    match layer.operator:
        case "Convolution":
            groups = int(layer.number("num_group", 1))
            return partial(functional.conv2d, **window, dilation=layer.pair("dilate", 1), groups=groups)
        case "BatchNorm":
            return _batch_norm(layer, training)
        case "Activation" if layer.attributes["act_type"] == "relu":
            return partial(functional.relu, inplace=in_place)
        case "Activation" if layer.attributes["act_type"] == "sigmoid":
            return torch.sigmoid  # type: ignore[no-any-return]
        case "clip":
            bounds = {"min_val": layer.number("a_min", 0), "max_val": layer.number("a_max", 0)}
            return partial(functional.hardtanh, **bounds, inplace=in_place)
        case "Pooling" if layer.flag("global_pool", False) and layer.attributes.get("pool_type") == "avg":
            return partial(functional.adaptive_avg_pool2d, output_size=1)
        case "Pooling" if not layer.flag("global_pool", False) and layer.attributes.get("pool_type", "max") == "max":
            full = layer.attributes.get("pooling_convention") == "full"
            return partial(functional.max_pool2d, kernel_size=layer.pair("kernel", 1), **window, ceil_mode=full)
        case "FullyConnected":
            return lambda x, *weights: functional.linear(x.flatten(1), *weights)
        case "elemwise_add":
            return lambda x, y: x.add_(y) if in_place else x + y
        case "broadcast_mul":
            return lambda x, y: x.mul_(y) if in_place and not training else x * y
        case "Reshape" if layer.pair("shape", 0) == [0, 0, 1, 1]:
            return lambda x: x[:, :, None, None]
        case "Flatten":
            return lambda x: x.flatten(1)
        case "_copy":
            return lambda x: x
    raise layer.unsupported("PyTorch")


def _batch_norm(layer: Layer, training: bool) -> Function:
    fixed = layer.flag("fix_gamma", True)
    options = {"training": training, "momentum": 1 - layer.number("momentum", 0.9), "eps": layer.number("eps", 1e-3)}
    return lambda x, gamma, beta, mean, variance: functional.batch_norm(
        x, mean, variance, None if fixed else gamma, beta, **options
    )
