"""Exports of real architectures, made small, against PyTorch; and old or unusual graphs against ONNX Runtime."""

import collections
import re

import numpy as np
import onnx
import onnxruntime
import pytest
import timm
import torch
from onnx import numpy_helper, parser
from torchvision import models

import mxcore as mx
from tests.peers.torch_exports import calibrated, disturbed, export

NETWORKS = {
    "resnet": lambda: models.ResNet(models.resnet.BasicBlock, [1, 1, 1, 1], 10),
    "shufflenet": lambda: models.ShuffleNetV2([2, 1, 1], [8, 16, 32, 64, 64], 10),
    "densenet": lambda: models.DenseNet(4, (2, 2), 8, num_classes=10),
    "convnext": lambda: timm.create_model("convnextv2_atto", depths=(1, 1, 1, 1), num_classes=10),
    "mobilenet": lambda: timm.create_model("tf_mobilenetv3_small_075", num_classes=10),
    "vit": lambda: timm.create_model("vit_tiny_patch16_224", img_size=32, depth=1, num_classes=10),
    "swin": lambda: models.SwinTransformer([4, 4], 16, [2], [2], [3, 3], num_classes=10),
}


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("resnet", {"dynamo": True, "free_batch": False}),
        ("shufflenet", {"dynamo": False, "opset_version": 11}),
        ("densenet", {"dynamo": False, "opset_version": 12, "keep_initializers_as_inputs": True}),
        ("convnext", {"dynamo": False, "opset_version": 13}),
        ("mobilenet", {"dynamo": False, "opset_version": 14}),
        ("swin", {"dynamo": False, "opset_version": 17}),
        ("vit", {"dynamo": False, "opset_version": 20}),
        ("vit", {"dynamo": True, "opset_version": 23}),
    ],
)
def test_an_export_predicts_as_pytorch_does_and_can_leave_again(name, options, tmp_path):
    torch.manual_seed(0)
    images = torch.randn(3, 3, 32, 32)
    module = calibrated(disturbed(NETWORKS[name]()), torch.randn(16, 3, 32, 32))
    model = mx.Model.load(export(module, images[:2], tmp_path / "net.onnx", **options))
    predictor = model.predictor()
    expected = module(images).detach().numpy()
    # Of the part that depends on the image, which in an untrained network may be small.
    tolerance = 1e-3 * np.abs(expected[0] - expected[1]).max()
    for rows in (1, 3):
        (logits,) = predictor.run(image=images[:rows].numpy())
        np.testing.assert_allclose(logits, expected[:rows], rtol=0, atol=tolerance)

    model.save(tmp_path / "again.onnx")
    onnx.checker.check_model(tmp_path / "again.onnx", full_check=True)
    (logits,) = onnxruntime.InferenceSession(tmp_path / "again.onnx").run(["logits"], {"image": images.numpy()})
    np.testing.assert_allclose(logits, expected, rtol=0, atol=tolerance)


def test_an_export_in_float16_predicts_as_pytorch_does(tmp_path):
    torch.manual_seed(0)
    module, images = disturbed(NETWORKS["densenet"]()), torch.randn(2, 3, 32, 32)
    expected = module(images).detach().numpy()
    model = mx.Model.load(export(module.half(), images.half(), tmp_path / "net.onnx", dynamo=False))
    (logits,) = model.predictor().run(images.numpy())
    assert logits.dtype == np.float16
    np.testing.assert_allclose(logits, expected, atol=1e-2 * np.abs(expected).max())


def test_an_imported_resnet_has_the_plan_of_a_native_one(tmp_path):
    def kernels(model, name):
        steps = model.predictor().explain(**{name: (1, 3, 224, 224)}).splitlines()[1:]
        return collections.Counter(re.sub(r'^\s*(".*?": )?', "", step) for step in steps)

    path = export(models.resnet50().eval(), torch.zeros(1, 3, 64, 64), tmp_path / "net.onnx", dynamo=False)
    native = mx.models.resnet(50, version=1).get_children()[0]
    arguments, _, states = native.infer_shape(data=(1, 3, 224, 224))
    names = native.list_arguments() + native.list_auxiliary_states()
    weights = {name: np.ones(shape, np.float32) for name, shape in zip(names, arguments + states, strict=True)}
    assert kernels(mx.Model.load(path), "image") == kernels(mx.Model(native, weights), "data")


def model_of(opset, graph, functions="", **initializers):
    model = parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "own": 1]> test {graph} {functions}')
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in initializers.items())
    return model.SerializeToString()


BY_CORNERS = 'mode = "linear", coordinate_transformation_mode = "align_corners"'
REGIONS = "r = Constant <value = float[2, 5] {1, 0, 2, 8, 6, 0, 2, 0, 10, 8}> ()"
FUNCTIONS = """
<domain: "own", opset_import: ["": 18]>
Leak <slope: float = 0.5> (a, low) => (b) { c = LeakyRelu <alpha: float = @slope> (a)  b = Clip(c, low) }
<domain: "own", opset_import: ["": 18, "own": 1]>
Twice <first> (a) => (b) { c = own.Leak <slope: float = @first> (a)  b = own.Leak(c) }
"""


@pytest.mark.parametrize(
    ("opset", "body"),
    [
        (11, "y = Softmax(x)"),
        (11, "y = LogSoftmax <axis = 2> (x)"),
        (
            11,
            "a, b = Split <axis = 1, split = [1, 3]> (x)  c = Squeeze <axes = [1]> (a)  y = Unsqueeze <axes = [0]> (c)",
        ),
        (13, "a, y = Split <axis = 1> (x)"),
        (11, "y = ReduceSum <axes = [-1, 1], keepdims = 0> (x)"),
        (17, "y = ReduceMax <axes = [2]> (x)"),
        (9, "y = Clip <min = -0.5> (x)"),
        (9, "y = Pad <pads = [0, 0, 1, 2, 0, 0, 3, 0], value = 2.0> (x)"),
        (9, "y = Slice <starts = [1], ends = [-1], axes = [3]> (x)"),
        (9, "y, i = TopK <k = 2> (x)"),
        (9, "y = Dropout <ratio = 0.3> (x)"),
        (7, "y = Upsample <scales = [1.0, 1.0, 2.0, 3.0]> (x)"),
        (10, 's = Constant <value = float[4] {1, 1, 1.5, 2}> ()  y = Resize <mode = "linear"> (x, s)'),
        (10, "s = Constant <value = float[4] {1, 1, 0.6, 0.6}> ()  y = Resize(x, s)"),
        (10, "s = Constant <value = float[4] {1, 1, 1.5, 1.7}> ()  y = Resize(x, s)"),
        (10, "t = Constant <value = float[4] {1, 1, 1.5, 0.7}> ()  s = Abs(t)  y = Resize(x, s)"),
        (19, f"s = Constant <value = float[4] {{1, 1, 0.7, 0.6}}> ()  y = Resize <{BY_CORNERS}> (x, , s)"),
        (16, f"{REGIONS}  y = MaxRoiPool <pooled_shape = [2, 3], spatial_scale = 0.5> (x, r)"),
        (19, "y = AveragePool <kernel_shape = [3, 2], strides = [2, 3], pads = [1, 0, 1, 1], ceil_mode = 1> (x)"),
        (13, "y = GlobalLpPool(x)"),
        (13, "y = GlobalLpPool <p = 3> (x)"),
        (18, 'y = Einsum <equation = "...ij,...kj,...kl->...li"> (x, x, x)'),
        (18, "y = own.Twice <first = 0.1> (x)"),
    ],
)
def test_a_node_means_what_it_does_in_onnx_runtime(opset, body, tmp_path):
    model = model_of(opset, f"(float[N, 4, 5, 6] x) => (y) {{ {body} }}", FUNCTIONS if "own." in body else "")
    x = np.random.default_rng(0).normal(size=(2, 4, 5, 6)).astype(np.float32)
    (expected,) = onnxruntime.InferenceSession(model).run(None, {"x": x})
    imported = mx.Model.from_bytes(model)
    np.testing.assert_allclose(imported.predictor().run(x)[0], expected, atol=1e-5, strict=True)
    imported.save(tmp_path / "again.onnx")
    (again,) = onnxruntime.InferenceSession(tmp_path / "again.onnx").run(None, {"x": x})
    np.testing.assert_allclose(again, expected, atol=1e-5, strict=True)


@pytest.mark.parametrize(
    "node",
    [
        "RandomNormal <seed = 1.0, shape = [200, 100], mean = 2.0, scale = 0.5> ()",
        "RandomNormalLike <seed = 1.0> (x)",
        "RandomUniform <seed = 1.0, shape = [200, 100]> ()",
        "RandomUniformLike <seed = 1.0, low = 1.0, high = 3.0> (x)",
    ],
)
def test_a_random_node_has_the_distribution_that_it_has_in_onnx_runtime(node):
    model = model_of(18, f"(float[200, 100] x) => (y) {{ drawn = {node}  y = Add(drawn, x) }}")
    x, shares = np.zeros((200, 100), np.float32), [0.1, 0.3, 0.5, 0.7, 0.9]
    (expected,) = onnxruntime.InferenceSession(model).run(None, {"x": x})
    (found,) = mx.Model.from_bytes(model).predictor().run(x)
    np.testing.assert_allclose(np.quantile(found, shares), np.quantile(expected, shares), atol=0.08 * expected.std())


def test_weights_that_were_stored_once_train_apart():
    graph = f"""(float[N, 300] x) => (y) {{
        scale = Identity(ones)
        mask = Constant <value = float[300] {{{", ".join(["2"] * 300)}}}> ()
        a = BatchNormalization(x, scale, zeros, zeros, ones)
        y = Add(a, mask)
    }}"""
    model = mx.Model.from_bytes(model_of(15, graph, ones=np.ones(300, np.float32), zeros=np.zeros(300, np.float32)))
    assert model.symbol.list_arguments() == ["x", "scale", "zeros"]
    assert len(model.symbol.list_auxiliary_states()) == 3
    np.testing.assert_allclose(model.predictor().run(np.ones((1, 300)))[0], 3, rtol=1e-4)


def test_a_fixed_batch_stays_fixed_where_it_leaves_the_first_axis():
    graph = "(float[2, 3] x) => (y) { a = Reshape(x, first)  y = Reshape(a, second) }"
    predictor = mx.Model.from_bytes(model_of(18, graph, first=np.array([2, -1]), second=np.array([3, 2]))).predictor()
    assert predictor.run(np.ones((2, 3)))[0].shape == (3, 2)
    with pytest.raises(mx.MXNetError, match="cannot be reshaped"):
        predictor.run(np.ones((4, 3)))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("a = Relu(y)  y = Relu(a)", "has a cycle"),
        ("y = Relu(z)", '"z" is read, but nothing gives it'),
        ("y = Relu(x)  y = Abs(x)", 'two values are called "y"'),
        ("y = Add(x)", "input B is missing"),
        ("y = Relu <slope = 1> (x)", 'unknown option "slope"'),
        ("y = own.Loop(x)", "calls itself"),
        ("a = own.Strange(x)  y = Det(a)", '"Det", "own.Strange"'),
        ("a = Cast <to = 7> (x)  y = Expand(x, a)", '"a" decides the shape'),
        ("y = Transpose <perm = [0, 0]> (x)", "occurs twice"),
        ("i = Constant <value_ints = [5]> ()  y = Gather(x, i)", "5"),
        ("i = Constant <value_ints = [77]> ()  y = GatherND(x, i)", "77"),
        ("i = Constant <value = int64[2, 1] {0, 77}> ()  y = ScatterND(x, i, x)", "77"),
    ],
)
def test_a_graph_that_cannot_run_says_why(body, message):
    endless = '<domain: "own", opset_import: ["own": 1]> Loop (a) => (b) { b = own.Loop(a) }'
    with pytest.raises(mx.MXNetError, match=message):
        mx.Model.from_bytes(model_of(18, f"(float[2] x) => (y) {{ {body} }}", endless)).predictor().run(np.ones(2))


def test_functions_cannot_multiply_a_large_attribute_without_bound():
    head = '<domain: "own", opset_import: ["": 18, "own": 1]>'
    functions = f"{head} F0 (a) => (b) {{ c = Constant <value_ints = {[0] * 8192}> ()  b = Relu(a) }}"
    for level in range(13):
        functions += f" {head} F{level + 1} (a) => (b) {{ c = own.F{level}(a)  b = own.F{level}(c) }}"
    with pytest.raises(mx.MXNetError, match="its functions expand to more than"):
        mx.Model.from_bytes(model_of(18, "(float[2] x) => (y) { y = own.F13(x) }", functions))


def test_an_export_does_not_guess_the_dtype_of_an_output(tmp_path):
    graph = "(float[N, M] x) => (y) { a = Cast <to = 7> (x)  b = Reshape(a, rows)  y = Flatten(b) }"
    model = mx.Model.from_bytes(model_of(18, graph, rows=np.array([-1, 11])))
    with pytest.raises(mx.MXNetError, match='needs the dtype of the output "y"'):
        model.save(tmp_path / "again.onnx")
    model.save(tmp_path / "again.onnx", input_shapes={"x": (None, 11)})
    onnx.checker.check_model(tmp_path / "again.onnx", full_check=True)


def test_an_input_of_one_number_keeps_its_rank_through_a_checkpoint_and_an_export(tmp_path):
    mx.Model.from_bytes(model_of(18, "(float[N, 3] x, float k) => (y) { y = Mul(x, k) }")).save(tmp_path / "net")
    mx.Model.load(tmp_path / "net").save(tmp_path / "again.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "again.onnx")
    assert [each.shape[-1:] for each in session.get_inputs()] == [[3], []]
    (y,) = session.run(None, {"x": np.float32([[1, 2, 3]]), "k": np.array(2, np.float32)})
    assert y.tolist() == [[2, 4, 6]]


def test_a_final_softmax_is_not_applied_twice():
    graph = "(float[N, 3, 1, 1] x) => (y) { flat = Flatten(x)  y = Softmax(flat) }"
    model = mx.Model.from_bytes(model_of(13, graph)).with_preprocessing(
        data_shape=(3, 1, 1), std_r=99, std_g=99, std_b=99
    )
    picture = mx.recordio.unpack(mx.recordio.pack_img((0, 0, 0, 0), np.uint8([[[9, 99, 199]]]), img_fmt=".png"))[1]
    predictor = model.predictor()
    assert predictor.classify(picture)[0].score == pytest.approx(predictor.run(model.preprocess(picture))[0].max())
