"""A graph's layers, with their shapes, parameters and arithmetic."""

import contextlib
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mxcore import _native
from mxcore._cli.arguments import listed
from mxcore.base import MXNetError
from mxcore.symbol import Symbol

Shape = tuple[int, ...]

# Every input of these but the first is learned.
_WEIGHTED = ("Convolution", "FullyConnected", "BatchNorm", "LeakyReLU")
_USUAL_SIDES = (224, 299, 227, 256, 128, 112, 100, 96, 64, 48, 32, 28, 24)
_PARAMETER_ENDINGS = ("weight", "bias", "gamma", "beta")


@dataclass(frozen=True)
class Layer:
    """What the input's shape does not decide is None."""

    name: str
    operator: str
    output_shapes: list[Shape | None]
    parameters: int | None  # a shared one counts where it is first used
    multiply_adds: int | None


class Graph:
    def __init__(self, symbol: Symbol, weight_shapes: Mapping[str, Shape] | None) -> None:
        """Without `weight_shapes`, parameters are told from inputs by their names and their places."""
        self._internals = symbol.get_internals()
        stored = json.loads(self._internals.tojson())
        self._nodes: list[dict[str, Any]] = stored["nodes"]
        self._entries = [(head[0], head[1]) for head in stored["heads"]]
        self.weight_shapes = dict(weight_shapes or {})
        self.auxiliary = symbol.list_auxiliary_states()

        arguments = symbol.list_arguments()
        labels, learned = set(), {name for name in arguments if name.endswith(_PARAMETER_ENDINGS)}
        for node in self._nodes:
            others = {self._nodes[entry[0]]["name"] for entry in node["inputs"][1:]}
            labels |= others if node["op"].endswith("Output") else set()
            learned |= others if node["op"] in _WEIGHTED else set()
        self.parameters = [name for name in arguments if name in (learned if weight_shapes is None else weight_shapes)]
        rest = [name for name in arguments if name not in self.parameters]
        self.inputs = [name for name in rest if name not in labels and not name.endswith("label")]
        self.labels = [name for name in rest if name not in self.inputs]

    def shapes(self, inputs: Mapping[str, Shape]) -> dict[tuple[int, int], Shape | None]:
        """Of each output of each node. Fails if the inputs do not fit."""
        given = [(name, _native.UNKNOWN, shape) for name, shape in {**self.weight_shapes, **inputs}.items()]
        _, outputs = _native.symbol_infer(self._internals._handle, given)
        whole = [None if shape is None or _native.UNKNOWN in shape else shape for _, _, shape in outputs]
        return dict(zip(self._entries, whole, strict=True))

    def variable_shapes(self, inputs: Mapping[str, Shape]) -> dict[str, Shape | None]:
        shapes = self.shapes(inputs)
        return {node["name"]: shapes[index, 0] for index, node in enumerate(self._nodes) if node["op"] == "null"}

    def layers(self, inputs: Mapping[str, Shape]) -> list[Layer]:
        shapes = self.shapes(inputs)
        outputs: dict[int, list[Shape | None]] = {}
        for (index, _), shape in shapes.items():
            outputs.setdefault(index, []).append(shape)
        uncounted = set(self.parameters)
        layers = []
        for index, node in enumerate(self._nodes):
            if node["op"] == "null":
                continue
            own = []
            for source, _, *_ in node["inputs"]:
                if self._nodes[source]["op"] == "null" and self._nodes[source]["name"] in uncounted:
                    uncounted.remove(self._nodes[source]["name"])
                    own.append(size_of(shapes[source, 0]))
            operands = [shapes[entry[0], entry[1]] for entry in node["inputs"]]
            work = _multiply_adds(node, operands, outputs[index][0])
            layers.append(Layer(node["name"], node["op"], outputs[index], total(own), work))
        return layers


def input_shapes(
    graph: Graph, given: Mapping[str, Shape], picture: Shape | None, preprocessing: Mapping[str, str]
) -> tuple[dict[str, Shape], dict[str, Shape]]:
    """The shapes that follow from --shape and --image-shape or else from the model, and those that are only assumed."""
    inputs = dict(given)
    if not picture and not inputs and "data_shape" in preprocessing:
        picture = listed(int)(preprocessing["data_shape"])
    if picture and graph.inputs:
        inputs.setdefault(graph.inputs[0], (1, *picture))
    assumed = {} if inputs else _assumed_input(graph)
    return inputs | assumed, assumed


def _assumed_input(graph: Graph) -> dict[str, Shape]:
    """The first of the usual shapes that fits, where the graph has one input and does not say."""
    if len(graph.inputs) != 1 or graph.variable_shapes({})[graph.inputs[0]] is not None:
        return {}
    if not graph.weight_shapes and all(layer.operator != "Convolution" for layer in graph.layers({})):
        return {}  # Any shape would fit, and would decide the number of parameters.
    for shape in _usual_shapes(graph.weight_shapes):
        with contextlib.suppress(MXNetError):
            graph.shapes({graph.inputs[0]: shape})
            return {graph.inputs[0]: shape}
    return {}


def _usual_shapes(weights: Mapping[str, Shape]) -> Iterator[Shape]:
    first = next((shape for shape in weights.values() if len(shape) > 1), ())
    if len(first) == 2:
        yield 1, first[1]
    yield from ((1, channels, side, side) for channels in (3, 1) for side in _USUAL_SIDES)


def size_of(shape: Shape | None) -> int | None:
    return None if shape is None else math.prod(shape)


def total(counts: Sequence[int | None]) -> int | None:
    return None if None in counts else sum(count or 0 for count in counts)


def _multiply_adds(node: Mapping[str, Any], operands: Sequence[Shape | None], output: Shape | None) -> int | None:
    """Of convolutions and matrix products, which is how published figures count."""
    if node["op"] not in ("Convolution", "FullyConnected", "dot", "onnx::Conv", "onnx::Gemm", "onnx::MatMul"):
        return 0
    data, weight = operands[:2]
    if data is None or weight is None or output is None:
        return None
    if node["op"] in ("dot", "onnx::Gemm", "onnx::MatMul"):
        key = "transpose_a" if node["op"] == "dot" else "transA"
        turned = str(node.get("attrs", {}).get(key)).lower() in ("true", "1")
        return math.prod(output) * data[0 if turned else -1]
    # Each element of the output meets one row of the weight.
    return math.prod(output) * math.prod(weight[1:])
