"""Writing a row's network, weights and inputs to a folder, for every contender to read."""

import csv
import json
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import mxcore as mx
from benchmarks.job import Array, Job
from tools.cache import CHECKOUT, cache_folder, made_once, short_hash

SHARED_DATA = CHECKOUT.parent / "shared/data"

Network = tuple[str, dict[str, int]]  # "perceptron" or a function of mxcore.models, and its arguments


@dataclass(frozen=True)
class Published:
    """A trained model."""

    name: str
    symbol_file: Path
    weights_file: Path
    data_shape: tuple[int, ...]


def published_models() -> list[Published]:
    """The convolutional ones among the shared data, if that is there."""
    listing = SHARED_DATA / "models.tsv"
    lines = csv.DictReader(listing.read_text().splitlines(), delimiter="\t") if listing.is_file() else ()
    return [
        Published(line["name"], symbol, SHARED_DATA / line["params"], tuple(map(int, extents.split("x"))))
        for line in lines
        if line["params"] != "-" and '"Convolution"' in (symbol := SHARED_DATA / line["symbol"]).read_text()
        for extents in [line["inputs"].removeprefix("data:")]
    ]


def workload_folder(network: Network | Published, data_shape: tuple[int, ...], scratch: Path) -> Path:
    """Seeded networks are kept in the cache, with what the peers make of them. A published one goes to `scratch`."""
    if isinstance(network, Published):
        _write_published(network, Job(scratch, threads=1))
        return scratch

    def write(folder: Path) -> None:
        folder.mkdir()
        write_workload(network, data_shape, Job(folder, threads=1))

    digest = short_hash(_symbol_of(network).tojson(), str(data_shape), Path(__file__).read_text())
    return made_once(cache_folder() / "bench" / "workloads" / f"{network[0]}-{digest}", write)


def _write_published(published: Published, job: Job) -> None:
    symbol = mx.sym.load(published.symbol_file)
    model = mx.Model(symbol, dict(mx.nd.load(published.weights_file)))
    model.save(job.checkpoint_prefix)
    model.save(job.onnx_file(), input_shapes={"data": published.data_shape})
    np.save(job.folder / "data.npy", np.random.default_rng(1).random(published.data_shape, np.float32))


def _symbol_of(network: Network) -> mx.sym.Symbol:
    builder, arguments = network
    graph = json.loads(
        (_perceptron() if builder == "perceptron" else getattr(mx.models, builder)(**arguments)).tojson()
    )
    for node in graph["nodes"]:
        if node["op"] == "Dropout":
            node["attrs"]["p"] = "0"  # no two frameworks would draw the same mask
    return mx.sym.load_json(json.dumps(graph))


def write_workload(network: Network, data_shape: tuple[int, ...], job: Job) -> None:
    symbol = _symbol_of(network)
    argument_shapes, output_shapes, state_shapes = symbol.infer_shape(data=data_shape)
    batch, classes = output_shapes[0]

    random = np.random.default_rng(1)
    inputs = {
        "data": random.standard_normal(data_shape, np.float32),
        "softmax_label": random.integers(classes, size=batch).astype(np.float32),
    }
    weights = {
        name: _draw(random, name, shape)
        for name, shape in zip(symbol.list_arguments(), argument_shapes, strict=True)
        if name not in inputs
    }
    states = {
        name: _draw(random, name, shape)
        for name, shape in zip(symbol.list_auxiliary_states(), state_shapes, strict=True)
    }

    for name, values in (inputs | weights | states).items():
        np.save(job.folder / f"{name}.npy", values)
    header = np.array([len(data_shape), *data_shape], np.int64)
    job.raw_input_file.write_bytes(header.tobytes() + inputs["data"].tobytes())
    stored = [{name: mx.nd.array(values) for name, values in group.items()} for group in (weights, states)]
    mx.model.save_checkpoint(job.checkpoint_prefix, 0, symbol, stored[0], stored[1])


def _perceptron() -> mx.sym.Symbol:
    """So small that nearly all the time of a prediction is the cost of the call."""
    hidden = mx.sym.Activation(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=32, name="fc1"), act_type="relu")
    return mx.sym.SoftmaxOutput(mx.sym.FullyConnected(hidden, num_hidden=4, name="fc2"), name="softmax")


def _draw(random: np.random.Generator, name: str, shape: tuple[int, ...]) -> Array:
    """Values under which activations neither die nor saturate the softmax, so that outputs are worth comparing."""
    if name.endswith("_weight"):
        values = random.normal(0, math.sqrt(2 / math.prod(shape[1:])), shape)
    elif name.startswith("layer") and name.endswith(("_bn3_gamma", "_expand_bn_gamma")):
        # Small at the end of a bottleneck, as in trained networks. Otherwise rounding errors grow with every block.
        values = random.uniform(0.1, 0.3, shape)
    elif name.endswith("_gamma"):
        values = random.uniform(0.5, 0.9, shape)
    elif name.endswith("_var"):
        values = random.uniform(0.8, 1.2, shape)
    else:
        values = random.normal(0, 0.1, shape)
    return values.astype(np.float32)
