"""Uses of ONNX's operators that its own node tests leave out. ONNX Runtime is the judge."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

import mxcore as mx
from tests.peers.exported import assert_agree


def real(*shape, dtype="float32"):
    return np.random.default_rng(shape).normal(size=shape).astype(dtype)


def given(values, dtype="int64"):
    return np.array(values, dtype)


class Node:
    """A model of one node. Its first input is fed, and the others are initializers; None leaves one out."""

    def __init__(self, operator, *inputs, outputs=1, **attributes):
        self.operator = operator
        self.fed = {"i0": inputs[0]}
        names = ["" if value is None else f"i{index}" for index, value in enumerate(inputs)]
        results = [f"o{index}" for index in range(outputs)]
        graph = helper.make_graph(
            [helper.make_node(operator, names, results, **attributes)],
            "corner",
            [helper.make_tensor_value_info("i0", helper.np_dtype_to_tensor_dtype(inputs[0].dtype), inputs[0].shape)],
            [onnx.ValueInfoProto(name=name) for name in results],
            [numpy_helper.from_array(value, name) for name, value in zip(names[1:], inputs[1:], strict=True) if name],
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 23)], ir_version=10)
        self.file = model.SerializeToString()

    def ours(self):
        return mx.Model.from_bytes(self.file).predictor(threads=1).run(**self.fed)

    def theirs(self):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        return onnxruntime.InferenceSession(self.file, options).run(None, self.fed)


IMAGE = real(1, 2, 5, 6)
HEADS = real(1, 2, 3, 4)
CACHES = real(4, 2), real(4, 2)
GRU = real(4, 2, 1), real(1, 3, 1), real(1, 3, 1)
HALVES = real(2050, 1, 1, dtype="float16"), given([[[1]]], "float16"), given([[[0.25]]], "float16")

AGREEING = {
    "a negative alpha": Node("Celu", given([0, -0.5, 2.5], "float32"), alpha=-2.0),
    "the least integer": Node("Mod", given([-128, 5, -6, 7, 0], "int8"), given([3, -128, 3, 2, -1], "int8"), fmod=1),
    "an exponent that float16 lacks": Node("Pow", given([-1], "float16"), given([2049])),
    "squares that int32 lacks": Node("ReduceL2", given([60000, 50000], "int32")),
    "the greatest of no integers": Node("ReduceMax", np.zeros((2, 0), "int32"), given([1])),
    "the least of no integers": Node("ReduceMin", np.zeros((2, 0), "int32"), given([1])),
    "masked data": Node("MaxPool", np.full((1, 1, 2), -np.inf, "float32"), outputs=2, kernel_shape=[2], pads=[1, 1]),
    "backwards to the greatest integer": Node("Slice", real(5), *map(given, ([-2], [2**63 - 1], [0], [-1]))),
    "a length that float16 lacks": Node("RNN", *HALVES, None, given([2049], "int32"), outputs=2, hidden_size=1),
    "scales that keep the shape": Node("Resize", IMAGE, None, given([1, 1, 1.1, 1.1], "float32"), mode="linear"),
    "a precision": Node("QuantizeLinear", IMAGE, given(0.5, "float32"), precision=onnx.TensorProto.FLOAT),
}

REFUSED = [
    (Node("Attention", HEADS, HEADS, HEADS, None, HEADS), "must be given together"),
    (Node("ConvTranspose", IMAGE, real(2, 3, 3, 2), real(1)), r"the bias is \[1\], expected \[3\]"),
    (Node("ConvTranspose", IMAGE, real(3, 3, 3, 2)), "has 2 channels, expected 3"),
    (Node("DepthToSpace", IMAGE, blocksize=2), "channels do not divide into blocks of 2x2"),
    (Node("GRU", *GRU, None, given([5, 1], "int32"), hidden_size=1), "5 is out of range"),
    (Node("GRU", *GRU, hidden_size=2), "hidden_size is 2, but R is for 1"),
    (Node("GatherElements", real(3, 2), given([[0, 0, 0]])), "longer than the data along axis 1"),
    (Node("Reshape", IMAGE, given([-1, -1])), r"only one extent of \(-1, -1\)"),
    (Node("RotaryEmbedding", HEADS, *CACHES, given([[0, 1, 4]])), "4 is out of range"),
    (Node("RotaryEmbedding", HEADS, *CACHES, given([0, 1, 2])), "position_ids is .*, expected 2 axes"),
    (Node("RotaryEmbedding", real(1, 3, 9), *CACHES, given([[0, 1, 2]]), num_heads=2), "does not divide 9"),
    (Node("ScatterElements", real(3, 2), given([[0, 1]]), real(1, 1)), r"expected the shape \[1, 2\]"),
    (Node("ScatterND", real(3, 2), given([[0]]), real(1, 1)), r"expected the shape \[1, 2\]"),
    (Node("SpaceToDepth", IMAGE, blocksize=2), "width do not divide into blocks of 2x2"),
    (Node("Split", real(6), outputs=2, num_outputs=3), "num_outputs is 3, but it has 2"),
]


@pytest.mark.parametrize("purpose", AGREEING)
def test_a_corner_agrees(purpose):
    node = AGREEING[purpose]
    theirs = node.theirs()
    assert_agree(theirs, node.ours(), {"float16": 2e-3, "float32": 1e-6}.get(theirs[0].dtype.name, 0))


@pytest.mark.parametrize(("node", "message"), REFUSED, ids=[node.operator for node, _ in REFUSED])
def test_what_onnx_runtime_refuses_is_refused_with_its_cause(node, message):
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        node.theirs()
    with pytest.raises(mx.MXNetError, match=message):
        node.ours()
