"""The ONNX file of a row's network, in the form that suits the peers, and made without our own exporter."""

from typing import Any

import numpy as np
import onnx

from benchmarks.job import Array, Job
from benchmarks.layers import Layer, read_layers, weight_names

_PLAIN = {
    "elemwise_add": "Add",
    "broadcast_mul": "Mul",
    "Flatten": "Flatten",
    "SoftmaxOutput": "Softmax",
    "_copy": "Identity",
}


def prepare(job: Job) -> None:
    layers = read_layers(job.symbol_file)
    weights = {name: job.array(name) for name in sorted(weight_names(layers))}
    nodes = _nodes(layers, weights)
    initializers = [onnx.numpy_helper.from_array(values, name) for name, values in weights.items()]
    shape = job.array("data").shape
    for batch in {shape[0], 1}:
        data = onnx.helper.make_tensor_value_info("data", onnx.TensorProto.FLOAT, (batch, *shape[1:]))
        classes = len(weights[layers[-2].inputs[1]])
        output = onnx.helper.make_tensor_value_info(layers[-1].name, onnx.TensorProto.FLOAT, (batch, classes))
        graph = onnx.helper.make_graph(nodes, "network", [data], [output], initializers)
        model = onnx.helper.make_model_gen_version(graph, opset_imports=[onnx.helper.make_opsetid("", 17)])
        onnx.save(model, job.onnx_file(one_image=batch == 1))


def _nodes(layers: list[Layer], weights: dict[str, Array]) -> list[Any]:
    """Changes `weights` to what the nodes read."""
    nodes, images = [], set()
    for layer in layers:
        inputs = [name for name in layer.inputs if name != "softmax_label"]
        operator, attributes = _translate(layer, reads_images=inputs[0] in images)
        if operator == "Conv" or (inputs[0] in images and operator != "Flatten"):
            images.add(layer.name)
        if layer.operator == "BatchNorm" and layer.flag("fix_gamma", True):
            weights[inputs[1]] = np.ones_like(weights[inputs[1]])
        elif (layer.operator, operator) == ("FullyConnected", "Conv"):
            weights[inputs[1]] = weights[inputs[1]][:, :, None, None]
        elif layer.operator == "clip":
            for bound in ("a_min", "a_max"):
                inputs.append(f"{layer.name}_{bound}")
                weights[inputs[-1]] = np.array(layer.number(bound, 0), np.float32)
        nodes.append(onnx.helper.make_node(operator, inputs, [layer.name], layer.name, **attributes))
    return nodes


def _translate(layer: Layer, reads_images: bool) -> tuple[str, dict[str, Any]]:
    window = {
        "kernel_shape": layer.pair("kernel", 1),
        "strides": layer.pair("stride", 1),
        "pads": layer.pair("pad", 0) * 2,
    }
    match layer.operator:
        case "Convolution":
            return "Conv", {**window, "dilations": layer.pair("dilate", 1), "group": int(layer.number("num_group", 1))}
        case "BatchNorm":
            return "BatchNormalization", {"epsilon": layer.number("eps", 1e-3)}
        case "Activation" if layer.attributes["act_type"] in ("relu", "sigmoid"):
            return layer.attributes["act_type"].title(), {}
        case "clip":
            return "Clip", {}
        case "Pooling" if layer.flag("global_pool", False) and layer.attributes.get("pool_type") == "avg":
            return "GlobalAveragePool", {}
        case "Pooling" if not layer.flag("global_pool", False) and layer.attributes.get("pool_type", "max") == "max":
            return "MaxPool", {**window, "ceil_mode": int(layer.attributes.get("pooling_convention") == "full")}
        # Squeeze-excitation is written with convolutions, as in timm, so that the peers keep their blocked layouts.
        case "FullyConnected":
            return ("Conv", window) if reads_images else ("Gemm", {"transB": 1})
        case "Reshape" if reads_images and layer.pair("shape", 0) == [0, 0, 1, 1]:
            return "Identity", {}
        case operator if operator in _PLAIN:
            return _PLAIN[operator], {}
    raise layer.unsupported("ONNX")
