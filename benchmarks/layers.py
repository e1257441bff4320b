"""Reading a symbol file as a list of layers, from which each peer builds the same network."""

import ast
import json
from dataclasses import dataclass
from pathlib import Path

# The workloads' Dropout drops nothing, since no two frameworks would draw the same mask.
ALIASES = {
    **dict.fromkeys(("_Plus", "_plus", "broadcast_add"), "elemwise_add"),
    **dict.fromkeys(("identity", "Dropout"), "_copy"),
}


@dataclass(frozen=True)
class Layer:
    operator: str
    name: str
    inputs: list[str]  # layers and variables, by name
    attributes: dict[str, str]

    def flag(self, key: str, default: bool) -> bool:
        return self.attributes.get(key, str(default)).lower() in ("true", "1")

    def number(self, key: str, default: float) -> float:
        return float(self.attributes.get(key, default))

    def pair(self, key: str, default: int) -> list[int]:
        return list(ast.literal_eval(self.attributes.get(key, "()"))) or [default, default]

    def unsupported(self, peer: str) -> NotImplementedError:
        return NotImplementedError(f'cannot give {peer} the layer "{self.name}": {self.operator} {self.attributes}')


def read_layers(symbol_file: Path) -> list[Layer]:
    """The layers in an order in which they can run. The last is the output."""
    nodes = json.loads(symbol_file.read_bytes())["nodes"]
    return [
        Layer(
            ALIASES.get(node["op"], node["op"]),
            node["name"],
            [nodes[entry[0]]["name"] for entry in node["inputs"]],
            node.get("attrs", {}),
        )
        for node in nodes
        if node["op"] != "null"
    ]


def weight_names(layers: list[Layer]) -> set[str]:
    """The names of all weights and moving statistics."""
    read = {name for layer in layers for name in layer.inputs}
    return read - {layer.name for layer in layers} - {"data", "softmax_label"}
