"""mxnet#11335: an axis counted from the end means the same, for every operator and on every back end."""

import os
import re
from pathlib import Path

import numpy as np
import pytest

import mxcore as mx
from bindings.catalogue import read_operators
from tests.gpu.support import GPUS, counting
from tests.mxnet.operator_case import case, real, whole

X = real(2, 3, 4, 5)
CUBE = real(3, 3, 3, 3)  # for which a wrong axis gives no error
TIME_IS_AXIS_0_OR_1 = ("SequenceLast", "SequenceMask", "SequenceReverse")


def axis(position, rank=4):
    """Stands for an axis, or a tuple of them, of an array of that rank."""
    return lambda from_end: np.subtract(position, rank * from_end).tolist()


ALONG_ONE = """argmax argmin argsort BatchNorm cumsum LayerNorm log_softmax softmax softmin sort _contrib_arange_like
_contrib_BatchNormWithReLU _npi_argmax _npi_argmin"""
ALONG_SEVERAL = """max mean min nanprod nansum norm prod reverse sum _np_max _np_min _np_prod _np_sum _npi_mean _npi_std
_npi_var"""
CASES = [
    *(case(name, X, axis=axis(position)) for name in ALONG_ONE.split() for position in (0, 1, 3)),
    *(case(name, X, axis=axis(positions)) for name in ALONG_SEVERAL.split() for positions in ([1], [0, 3])),
    *(case(name, whole(2, 3, 2, 2, low=0, high=1), axis=axis([1, 3])) for name in ("_np_all", "_np_any")),
    *(case(name, real(2, 1, 3, 1), axis=axis([1])) for name in ("squeeze", "_np_squeeze")),
    *(case(name, X, X, dim=axis(1)) for name in ("Concat", "_rnn_param_concat")),
    case("broadcast_axis", real(2, 1, 3, 1), axis=axis([1]), size=(4,)),
    case("broadcast_like", real(2, 1, 3, 1), real(5, 6), lhs_axes=axis([1]), rhs_axes=axis([0], 2)),
    case("diag", X, axis1=axis(1), axis2=axis(3)),
    case("Dropout", X, axes=axis([1, 2])),
    case("expand_dims", X, axis=axis(1, 5)),
    case("moments", X, axes=axis([0, 2])),
    case("pick", CUBE, whole(3, 3, 3, low=0, high=2), axis=axis(1)),
    case("repeat", X, repeats=2, axis=axis(1)),
    case("slice_axis", X, axis=axis(2), begin=1, end=3),
    case("slice_like", X, real(1, 2, 2, 2), axes=axis([1, 3])),
    case("SliceChannel", X, num_outputs=3, axis=axis(1)),
    case("stack", X, X, axis=axis(1, 5)),
    case("SwapAxis", X, dim1=axis(1), dim2=axis(3)),
    case("take", X, whole(4, low=0, high=2), axis=axis(1)),
    case("topk", X, k=2, ret_typ="both", axis=axis(1)),
    case("transpose", X, axes=axis([1, 3, 0, 2])),
    case("_linalg_gemm", CUBE, CUBE, CUBE, axis=axis(1)),
    case("_linalg_gemm2", CUBE, CUBE, axis=axis(1)),
    case("_np_roll", X, shift=(1,), axis=axis([2])),
    case("_npi_tensordot", X, real(5, 3), a_axes_summed=axis([1, 3]), b_axes_summed=axis([1, 0], 2)),
    case("_split_v2", X, indices=(0, 1), axis=axis(2)),
]


def results(each, device, *, from_end):
    """Outputs and gradients."""
    attributes = {key: value(from_end) if callable(value) else value for key, value in each.attributes.items()}
    mx.random.seed(0)
    with device:
        return case(each.operator, *each.inputs, **attributes)(mx)


@pytest.mark.parametrize("each", CASES, ids=lambda each: each.operator)
def test_a_negative_axis_gives_what_the_positive_one_does(each):
    on_the_cpu = results(each, mx.cpu(), from_end=False)
    with counting() as counts:
        on_a_gpu = results(each, GPUS[0], from_end=False)
    assert counts.uploaded_bytes > 0
    for device, expected in ((mx.cpu(), on_the_cpu), (GPUS[0], on_a_gpu)):
        found = results(each, device, from_end=True)
        assert found.keys() == expected.keys() == on_the_cpu.keys()
        for name, values in found.items():
            np.testing.assert_array_equal(values, expected[name], err_msg=f"{name} on {device}", strict=True)
            np.testing.assert_allclose(values, on_the_cpu[name], 1e-4, 1e-5, equal_nan=False, err_msg=name)


@pytest.mark.parametrize("operator", TIME_IS_AXIS_0_OR_1)
@pytest.mark.parametrize("device", [mx.cpu(), GPUS[0]], ids=str)
def test_a_negative_axis_of_time_is_refused(operator, device):
    with pytest.raises(mx.MXNetError, match='option "axis" is "-3", expected at least 0'):
        results(case(operator, CUBE, axis=axis(1)), device, from_end=True)


def test_every_axis_of_every_operator_has_a_case():
    axes = {
        (operator.name, option.name)
        for operator in read_operators(Path(os.environ["MXCORE_BUILD"]) / "capi/libcore.so.1")
        for option in operator.options
        if option.type.startswith("int") and re.search("ax[ie]s|^dim", option.name)
    }
    counts_axes = {("_npi_tensordot_int_axes", "axes")}
    tried = {(each.operator, key) for each in CASES for key, value in each.attributes.items() if callable(value)}
    assert axes - counts_axes == tried | {(operator, "axis") for operator in TIME_IS_AXIS_0_OR_1}
