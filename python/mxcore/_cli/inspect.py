"""Describes a model: its inputs, layers, parameters and FLOPs. Also a graph or a file of arrays by itself, and a
record file."""

import argparse
import dataclasses
import glob
import json
import os
from typing import Any

import numpy as np

from mxcore import _native
from mxcore import symbol as sym
from mxcore._cli import inspect_records
from mxcore._cli.arguments import integer, listed, named_shape
from mxcore._cli.console import CommandError, counted, say, show, show_table
from mxcore._cli.layers import Graph, Shape, input_shapes, size_of, total
from mxcore._serving import Model
from mxcore.base import MXNetError
from mxcore.ndarray import NDArray
from mxcore.symbol import Symbol

_RECORD_MAGIC = (0xCED7230A).to_bytes(4, "little")
_NAMES_SHOWN = 10

Report = dict[str, Any]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", help="a checkpoint's prefix or folder, or an .onnx, .json, .params or .rec file"
    )
    parser.add_argument("--json", action="store_true", help="write one JSON object")
    add = parser.add_argument_group("for a model").add_argument
    add("--epoch", type=integer(0), metavar="N", help="the checkpoint's number; by default the last")
    add("--image-shape", type=listed(integer(1, 2**20), 3), metavar="C,H,W", help="the picture to work shapes out for")
    add("--shape", type=named_shape(), action="append", default=[], metavar="NAME=N,N", help="the shape of any input")
    inspect_records.configure(parser)


def run(flags: argparse.Namespace) -> int:
    start = b""
    if os.path.isfile(flags.file):
        with open(flags.file, "rb") as file:
            start = file.read(64)
    if flags.file.lower().endswith((".rec", ".idx")) or start.startswith(_RECORD_MAGIC):
        return inspect_records.run(flags)
    if start.startswith(b"MXCSTATE"):
        raise CommandError(f'"{flags.file}" is the state of a training run; inspect the .params file beside it')
    report = _report(flags, is_json=start.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"{"))
    if flags.json:
        print(json.dumps(report))
    elif "arrays" in report:
        _show_arrays(report)
    else:
        _show_graph(report)
    return 0


def _report(flags: argparse.Namespace, is_json: bool) -> Report:
    try:
        model = Model.load(flags.file, flags.epoch)
    except MXNetError as error:
        graph = _lone_file(flags.file)
        if flags.epoch is not None or not os.path.isfile(graph) or graph.lower().endswith(".onnx"):
            raise
        has_graph = is_json or graph.lower().endswith(".json")
        report = _graph_report(sym.load(graph), None, flags) if has_graph else _array_report(graph)
        partners = os.path.join(glob.escape(os.path.dirname(graph)), "*.params" if has_graph else "*.json")
        if glob.glob(partners):
            say(f"note: this is the file alone, since it does not load as a model: {error}")
        return report
    return _graph_report(model.symbol, model, flags)


def _lone_file(path: str) -> str:
    """The file that a path, a prefix or a folder with one graph means."""
    if os.path.isfile(path):
        return path
    inside = glob.glob(os.path.join(glob.escape(path), "*.json"))
    return inside[0] if len(inside) == 1 else f"{path}-symbol.json"


def _array_report(path: str) -> Report:
    arrays = [(name, NDArray(tensor)) for name, tensor in _native.tensors_load(path)]
    rows = [{"name": name, "dtype": np.dtype(each.dtype).name, "shape": each.shape} for name, each in arrays]
    return {"arrays": rows, "values": sum(each.size for _, each in arrays)}


def _graph_report(symbol: Symbol, model: Model | None, flags: argparse.Namespace) -> Report:
    weights = None if model is None else {name: each.shape for name, each in model.weights().items()}
    graph = Graph(symbol, weights)
    preprocessing = {} if model is None else model.preprocessing
    inputs, assumed = input_shapes(graph, dict(flags.shape), flags.image_shape, preprocessing)

    layers, variables = graph.layers(inputs), graph.variable_shapes(inputs)
    work = total([layer.multiply_adds for layer in layers])
    return {
        "inputs": [{"name": name, "shape": variables[name], "assumed": name in assumed} for name in graph.inputs],
        "outputs": symbol.list_outputs(),
        "layers": [dataclasses.asdict(layer) for layer in layers],
        "parameters": total([size_of(variables[name]) for name in graph.parameters]),
        "auxiliary_values": total([size_of(variables[name]) for name in graph.auxiliary]),
        "multiply_adds": work,
        "flops": None if work is None else 2 * work,
        "preprocessing": preprocessing,
        "class_names": [] if model is None else model.class_names,
    }


def _show_arrays(report: Report) -> None:
    rows = [
        (each["name"] or index, each["dtype"], _spelt(each["shape"]), _number(size_of(each["shape"])))
        for index, each in enumerate(report["arrays"])
    ]
    show_table([("array", "dtype", "shape", "values"), *rows], "<<<>")
    show()
    show(f"{counted(len(rows), 'array')} with {counted(report['values'], 'value')}")


def _show_graph(report: Report) -> None:
    rows = [("layer", "operator", "output", "parameters", "multiply-adds")]
    for layer in report["layers"]:
        counts = ("" if layer[key] == 0 else _number(layer[key]) for key in ("parameters", "multiply_adds"))
        rows.append((layer["name"], layer["operator"], ", ".join(map(_spelt, layer["output_shapes"])), *counts))
    show_table(rows, "<<<>>")
    show()

    facts = []
    for each in report["inputs"]:
        remark = " (assumed; --image-shape or --shape sets it)" if each["assumed"] else ""
        remark = f" (give --shape {each['name']}=N,N,...)" if each["shape"] is None else remark
        facts.append(("input", f"{each['name']}  {_spelt(each['shape'])}{remark}"))
    facts.append(("outputs", ", ".join(report["outputs"])))
    states = f", and {_number(report['auxiliary_values'])} auxiliary values" if report["auxiliary_values"] else ""
    facts.append(("parameters", _number(report["parameters"]) + states))
    work = report["multiply_adds"]
    facts.append(("FLOPs", "?" if work is None else f"{_rounded(2 * work)} ({_number(work)} multiply-adds)"))
    if report["preprocessing"]:
        facts.append(("preprocessing", " ".join(f"{key}={value}" for key, value in report["preprocessing"].items())))
    if names := report["class_names"]:
        facts.append(
            ("classes", f"{len(names):,}: {', '.join(names[:_NAMES_SHOWN])}{', ...' * (len(names) > _NAMES_SHOWN)}")
        )
    show_table(facts, "<<")


def _spelt(shape: Shape | None) -> str:
    return "?" if shape is None else "x".join(map(str, shape)) or "scalar"


def _number(count: int | None) -> str:
    return "?" if count is None else f"{count:,}"


def _rounded(count: int) -> str:
    units = ((10**12, "T"), (10**9, "G"), (10**6, "M"), (10**3, "k"))
    return next((f"{count / size:.2f} {letter}" for size, letter in units if count >= size), str(count))
