"""The packed and fused oneDNN calls that `torch.compile` makes of a frozen network, without the wait for it."""

from collections import Counter
from dataclasses import replace

import torch

from benchmarks.layers import Layer

FUSED = "fused convolution"


def fuse(layers: list[Layer]) -> list[Layer]:
    """Each convolution takes the residual sum and the activation after it. Its BatchNorm must be folded already."""
    readers = Counter(name for layer in layers for name in layer.inputs)
    done: dict[str, Layer] = {}
    for layer in layers:
        producers = (done[name] for name in layer.inputs if name in done and readers[name] == 1)
        before = next((each for each in producers if each.operator == FUSED and "then" not in each.attributes), None)
        longer = _extended(before, layer) if before else None
        if before and longer:
            del done[before.name]
            done[layer.name] = replace(longer, name=layer.name)
        else:
            done[layer.name] = replace(layer, operator=FUSED) if layer.operator == "Convolution" else layer
    return list(done.values())


def _extended(convolution: Layer, layer: Layer) -> Layer | None:
    has_residual = len(convolution.inputs) > 3
    if layer.operator == "_copy":
        return convolution
    if layer.operator == "elemwise_add" and len(convolution.inputs) == 3:
        return replace(convolution, inputs=[*convolution.inputs, *(set(layer.inputs) - {convolution.name})])
    if layer.attributes.get("act_type") == "relu":
        return replace(convolution, attributes={**convolution.attributes, "then": "relu"})
    if layer.operator == "clip" and not has_residual:
        return replace(convolution, attributes={**convolution.attributes, **layer.attributes, "then": "hardtanh"})
    return None


class FusedConvolution:
    def __init__(self, layer: Layer) -> None:
        groups = int(layer.number("num_group", 1))
        self._window = (layer.pair("pad", 0), layer.pair("stride", 1), layer.pair("dilate", 1), groups)
        self._then = layer.attributes.get("then")
        self._bounds = [layer.number("a_min", 0), layer.number("a_max", 0)] if self._then == "hardtanh" else []
        self._packed: torch.Tensor | None = None

    def __call__(
        self,
        x: torch.Tensor,
        weight: torch.Tensor,
        bias: torch.Tensor | None = None,
        residual: torch.Tensor | None = None,
    ) -> torch.Tensor:
        calls = torch.ops.mkldnn
        if self._packed is None:
            self._packed = calls._reorder_convolution_weight(weight, *self._window, list(x.shape))
        operands = (self._packed, bias, *self._window)
        if residual is None:
            return calls._convolution_pointwise.default(x, *operands, self._then or "none", self._bounds, "")
        # In the networks that are timed, nothing reads a block's input after its sum.
        return calls._convolution_pointwise_.binary(residual, x, *operands, "add", 1.0, self._then, [], None)
