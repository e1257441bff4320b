"""Times a model on random inputs, and shows the time and the GFLOP/s of each step with its kernel."""

import argparse
import glob
import json
import re
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from mxcore import _native, models
from mxcore import symbol as sym
from mxcore._cli.arguments import integer, key_value, listed, named_shape
from mxcore._cli.console import CommandError, counted, say, show, show_table
from mxcore._cli.layers import Graph, Shape, input_shapes
from mxcore._cli.recipe import make_initializer
from mxcore._dtypes import Array, dtype_code
from mxcore._folders import make_folder_for
from mxcore._profiling import Profiler
from mxcore._serving import Model
from mxcore._trainer import Trainer
from mxcore._trainer_support import first_weights
from mxcore.io import NDArrayIter
from mxcore.ndarray.ndarray import arrays_by_name
from mxcore.optimizer import SGD
from mxcore.symbol import Symbol

_NETWORKS = "resnetN, resnetN-v2, resnextN, se-resnextN, mobilenet, mobilenetv2 or lenet"
_SECONDS = 0.5  # of timing, and again of profiling, unless --runs is given
_MOST_RUNS = 1000

Step = Callable[[], object]


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help=f"an .onnx file; a checkpoint's prefix, file or folder; or {_NETWORKS}")
    add("--epoch", type=integer(0), metavar="N", help="the checkpoint's number; by default the last")
    add("--batch-size", type=integer(1, 2**20), metavar="N", help="the first extent of every input (1)")
    add("--image-shape", type=listed(integer(1, 2**20), 3), metavar="C,H,W", help="the picture that it reads")
    add("--shape", type=named_shape(), action="append", default=[], metavar="NAME=N,N", help="the shape of any input")
    add("--train", action="store_true", help="time a step of SGD with momentum instead of a prediction")
    add("--threads", type=integer(1, 1024), metavar="N", help="by default, one for each processor")
    add("--device", default="cpu", metavar="NAME", help="where to compute (cpu)")
    add("--option", type=key_value, action="append", default=[], metavar="KEY=VALUE", help="such as winograd=false")
    add("--runs", type=integer(1), metavar="N", help="how many to time, and to profile; by default half a second's")
    add("--by", choices=("step", "kernel", "phase"), default="step", help="what a line sums (step)")
    add("--trace", metavar="FILE", help="write a Chrome trace, for Perfetto or chrome://tracing")


def run(flags: argparse.Namespace) -> int:
    model, graph, shapes = _open(flags)
    random = np.random.default_rng(0)
    inputs = {name: random.random(shape, np.float32) for name, shape in shapes.items()}
    options = {"threads": flags.threads, "device": flags.device, **dict(flags.option)}
    step = _training(model, graph, inputs, options) if flags.train else _prediction(model, inputs, options)

    first = _seconds_of(step)
    runs = flags.runs or min(max(round(_SECONDS / _seconds_of(step)), 3), _MOST_RUNS)
    seconds = [_seconds_of(step) for _ in range(runs)]
    with Profiler() as profiler:
        for _ in range(runs):
            step()
    if flags.trace is not None:
        make_folder_for(flags.trace)
        profiler.save_trace(flags.trace)
        say(f"wrote {flags.trace}")

    for line in profiler.table(flags.by, runs).splitlines():
        show(line)
    show()
    median, fastest = 1e3 * statistics.median(seconds), 1e3 * min(seconds)
    facts = [("input", f"{name}  {'x'.join(map(str, shape))}") for name, shape in shapes.items()]
    facts.append(("first run", f"{1e3 * first:.3f} ms, with planning"))
    facts.append((counted(runs, "run"), f"{median:.3f} ms at the median and {fastest:.3f} at least, not profiled"))
    facts.append(("memory", f"{_native.memory_in_use() / 1e6:.1f} MB of arrays, weights and plans"))
    show_table(facts, "<<")
    return 0


def _seconds_of(step: Step) -> float:
    start = time.perf_counter()
    step()
    return time.perf_counter() - start


def _open(flags: argparse.Namespace) -> tuple[Model, Graph, dict[str, Shape]]:
    """The model, its graph, and the shapes of its inputs. A file of a network's name goes before the network."""
    is_file = glob.glob(glob.escape(flags.model)) or glob.glob(f"{glob.escape(flags.model)}-*.params")
    network = None if is_file else _network(flags.model, flags.image_shape)
    if network is None:
        if not is_file and re.fullmatch(r"[\w-]+", flags.model):
            raise CommandError(f'there is no model "{flags.model}"; give its files, or one of {_NETWORKS}')
        model, picture = Model.load(flags.model, flags.epoch), flags.image_shape
    else:
        symbol, picture = network
        data = [("data", dtype_code(np.float32), dict(flags.shape).get("data", (1, *picture)))]
        weights = first_weights(symbol, data, {"softmax_label": None}, make_initializer("default"), seed=0)
        model = Model(symbol, arrays_by_name(list(weights.items())))

    graph = Graph(model.symbol, {name: each.shape for name, each in model.weights().items()})
    given, _ = input_shapes(graph, dict(flags.shape), picture, model.preprocessing)
    known, shapes = graph.variable_shapes(given), {}
    for name in graph.inputs:
        if (shape := known[name]) is None:
            raise CommandError(f'the shape of the input "{name}" is not known; give --shape {name}=N,N,...')
        shapes[name] = (flags.batch_size, *shape[1:]) if flags.batch_size else shape
    return model, graph, shapes


def _network(name: str, picture: Shape | None) -> tuple[Symbol, Shape] | None:
    """A network of `models`, and the picture that it reads."""
    large = picture or (3, 224, 224)
    if found := re.fullmatch(r"resnet(\d{1,4})(?:-v([12]))?", name):
        depth = int(found[1])
        picture = large if depth in (18, 34, 50, 101, 152) else picture or (3, 32, 32)
        return models.resnet(depth, image_shape=picture, version=int(found[2] or 1)), picture
    if found := re.fullmatch(r"(se[-_])?resnext(\d{1,4})", name):
        return (models.se_resnext if found[1] else models.resnext)(int(found[2])), large
    if name in ("mobilenet", "mobilenetv2"):
        return models.mobilenet(1 if name == "mobilenet" else 2), large
    return (models.lenet(), picture or (1, 28, 28)) if name == "lenet" else None


def _prediction(model: Model, inputs: dict[str, Array], options: dict[str, Any]) -> Step:
    predictor = model.predictor(**options)
    return lambda: predictor.run(**inputs)


def _training(model: Model, graph: Graph, inputs: dict[str, Array], options: dict[str, Any]) -> Step:
    symbol = _with_loss(model.symbol)
    shapes = graph.variable_shapes({name: values.shape for name, values in inputs.items()})
    labels = {name: np.zeros(shapes[name] or (), np.float32) for name in graph.labels}
    data = NDArrayIter(inputs, labels or None, batch_size=len(next(iter(inputs.values()), ())))
    # So small a rate that weights neither blow up nor fit the one batch, either of which would change the times.
    trainer = Trainer(symbol, data, SGD(learning_rate=1e-6, momentum=0.9, wd=1e-4), weights=model.weights(), **options)
    batch = next(data)

    def step() -> None:
        trainer.step(batch)
        trainer.outputs()  # waits for a device that queues its work

    return step


def _with_loss(symbol: Symbol) -> Symbol:
    """Each output that is no loss gives way to its mean, which needs no label."""
    graph = json.loads(symbol.tojson())
    heads = [graph["nodes"][head[0]]["op"] for head in graph["heads"]]
    is_loss = [head.endswith("Output") or head in ("MakeLoss", "make_loss", "BlockGrad") for head in heads]
    outputs = [symbol[index] for index in range(len(heads))]
    return sym.Group(
        [each if kept else sym.make_loss(sym.mean(each)) for each, kept in zip(outputs, is_loss, strict=True)]
    )
