"""The node tests of the `onnx` package, for every operator that docs/onnx.md lists."""

import collections
import fnmatch
import re
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import mxcore as mx

MANUAL = Path(__file__).parents[2] / "docs" / "onnx.md"
# The first word of the block names its language.
CLAIMED = re.findall(r"\w+", MANUAL.read_text().partition("### Imported operators")[2].split("```")[1])[1:]
SEVERAL = "several operators"

FLOATING = {TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16, TensorProto.BFLOAT16}
WHOLE = {getattr(TensorProto, f"{sign}INT{bits}") for sign in ("", "U") for bits in (8, 16, 32, 64)}
ELEMENT_TYPES = FLOATING | WHOLE | {TensorProto.BOOL}

# The package has no case of these alone, so test_onnx_import.py has.
WITHOUT_CASES = {"GlobalLpPool", "MaxRoiPool", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"}

OTHER_DRAWS = "it expects the numbers that NumPy's generator draws"
# Besides these, cases with strings, sequences, optionals or the types of 8 bits or fewer that NumPy lacks are refused.
KNOWN_FAILURES = {
    "bernoulli*_expanded": OTHER_DRAWS,
    "training_dropout": OTHER_DRAWS,
    "training_dropout_default*": OTHER_DRAWS,
    "training_dropout_mask": OTHER_DRAWS,
    "*quantizelinear_blocked*": "quantisation in blocks is not supported",
    "resize_downsample_scales_*_align_corners": "the last position lies on the corner, as in ONNX Runtime and PyTorch",
    "roialign_mode_max": "only the average is supported",
    "scatter_elements_with_reduction_m*": "the reductions mul, max and min are not supported",
    "scatternd_m*": "the reductions mul, max and min are not supported",
}


@pytest.fixture(scope="module")
def cases():
    """By operator. Making them takes many seconds, so it is not done while tests are collected."""
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        everything = collect_testcases()
    groups = collections.defaultdict(list)
    for case in everything:
        operators = {f"{node.domain}{node.op_type}" for node in case.model.graph.node}
        if operators <= set(CLAIMED):
            groups[operators.pop() if len(operators) == 1 else SEVERAL].append(case)
    return groups


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)


def with_initializers(model, values):
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    copy.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in values.items())
    return copy


def run(model, inputs):
    imported = mx.Model.from_bytes(model.SerializeToString())
    assert imported.output_names == [output.name for output in model.graph.output]
    fed = {name: inputs[name] for name in imported.input_names}
    fed = {name: value.astype(np.float32) if value.dtype.name == "bfloat16" else value for name, value in fed.items()}
    return imported.predictor(threads=1).run(**fed)


def compare(outputs, expected, case):
    for output, wanted in zip(outputs, map(as_array, expected), strict=True):
        assert output.shape == wanted.shape
        assert output.dtype == wanted.dtype or wanted.dtype.name == "bfloat16"
        # The expected values of 16 bits were rounded at other steps than ours are.
        rounding = {"float16": 2**-9, "bfloat16": 2**-6}.get(wanted.dtype.name, 0)
        if wanted.dtype.kind in "biu":
            np.testing.assert_array_equal(output, wanted)
        else:
            np.testing.assert_allclose(output, wanted.astype(np.float64), max(case.rtol, rounding), case.atol)


def check(case):
    """With every input fed, with only the first, and with none. Those that decide shapes cannot be fed."""
    for values, expected in case.data_sets:
        inputs = {each.name: as_array(value) for each, value in zip(case.model.graph.input, values, strict=True)}
        for fed in sorted({len(inputs), min(1, len(inputs)), 0}):
            try:
                outputs = run(with_initializers(case.model, dict(list(inputs.items())[fed:])), inputs)
            except mx.MXNetError as error:
                if fed == 0 or "decides the shape" not in str(error):
                    raise
            else:
                compare(outputs, expected, case)


def has_other_types(case):
    values = [*case.model.graph.input, *case.model.graph.output]
    return any(value.type.tensor_type.elem_type not in ELEMENT_TYPES for value in values)


def is_listed(case):
    return any(fnmatch.fnmatch(case.name, f"test_{pattern}") for pattern in KNOWN_FAILURES)


@pytest.mark.parametrize("operator", [*(each for each in CLAIMED if each not in WITHOUT_CASES), SEVERAL])
def test_node_cases_pass_or_are_listed(cases, operator):
    assert cases[operator]
    surprises = []
    for case in cases[operator]:
        if has_other_types(case):
            with pytest.raises(mx.MXNetError, match=r"mxcore (has no tensors|cannot hold)"):
                mx.Model.from_bytes(case.model.SerializeToString())
            continue
        try:
            check(case)
        except (mx.MXNetError, AssertionError) as error:
            if not is_listed(case):
                surprises.append(f"{case.name}: {error}")
        else:
            if is_listed(case):
                surprises.append(f"{case.name} passes, but is listed")
    assert not surprises, "\n".join(surprises)


def test_each_listed_failure_names_a_case(cases):
    names = [case.name for group in cases.values() for case in group]
    assert len(names) > 1000
    assert [pattern for pattern in KNOWN_FAILURES if not fnmatch.filter(names, f"test_{pattern}")] == []


def test_the_manual_lists_the_operators_that_are_imported():
    names = sorted({schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain} - {"Constant"})
    nodes = [helper.make_node(name, ["x"], [name]) for name in names]
    graph = helper.make_graph(nodes, "all", [], [helper.make_empty_tensor_value_info(name) for name in names])
    with pytest.raises(mx.MXNetError, match="operators that mxcore does not have") as refusal:
        mx.Model.from_bytes(helper.make_model(graph).SerializeToString())
    missing = re.findall(r'"(\w+)"', str(refusal.value))
    assert sorted({*names, "Constant"} - set(missing)) == CLAIMED
