import inspect
import threading

import numpy as np
import pytest

import mxcore as mx
from bindings.catalogue import read_operators
from bindings.reference import PAGE, built_library, reference_page
from mxcore import nd, sym

a, b = sym.var("a"), sym.var("b")


def test_wrappers_have_signatures_and_documentation():
    assert list(inspect.signature(sym.Convolution).parameters)[:5] == ["data", "weight", "bias", "kernel", "stride"]
    assert "out" in inspect.signature(nd.Convolution).parameters
    assert "num_filter : int, required" in sym.Convolution.__doc__
    assert "default 0.001" in nd.BatchNorm.__doc__
    assert sym._internal._plus_scalar(a, scalar=1, name="next").name == "next"


def test_variadic_inputs_may_be_spread_listed_or_named():
    for joined in (sym.Concat(a, b), sym.Concat([a, b]), sym.Concat(a, arg1=b), sym.Concat(a, b, num_args=2)):
        assert joined.infer_shape(a=(1, 2), b=(1, 3))[1] == [(1, 5)]


def test_positional_shapes_composition_and_negative_indices():
    assert (a + b).infer_shape((2, 3))[0] == [(2, 3), (2, 3)]
    assert (a - b)(b, a).eval(a=nd.ones(1), b=nd.zeros(1))[0].asscalar() == -1
    assert sym.Group([a, b])[-1].name == "b"


def test_scopes_belong_to_their_thread():
    made = []
    with mx.name.Prefix("main_"), mx.AttrScope(lr_mult=2):
        thread = threading.Thread(target=lambda: made.append(sym.relu(a, name="x")))
        thread.start()
        thread.join()
    assert made[0].name == "x" and made[0].list_attr() == {}


def test_automatic_names_differ_between_threads():
    """Weights of one name are one weight, so a clash would tie two layers together."""
    made = [sym.FullyConnected(a, num_hidden=1)]
    for _ in range(2):
        thread = threading.Thread(target=lambda: made.append(sym.FullyConnected(a, num_hidden=1)))
        thread.start()
        thread.join()
    assert len({each.name for each in made}) == 3


def test_gradient_requests():
    values = [nd.array([2, 3]), nd.array([5, 7])]
    gradients = [nd.ones(2), nd.ones(2)]
    executor = (a * b).bind(mx.cpu(), values, gradients, grad_req={"a": "add", "b": "write"})
    for _ in range(2):
        executor.forward(is_train=True)
        executor.backward(nd.array([1, 10]))
    assert [each.asnumpy().tolist() for each in gradients] == [[11, 141], [2, 30]]
    assert (a * b).simple_bind(mx.cpu(), ["null", "write"], a=(2,)).grad_dict["a"] is None


def test_simple_bind_takes_dtypes_and_shares_weights(classifier):
    first = classifier.simple_bind(mx.cpu(), type_dict={"data": np.float64}, data=(4, 6))
    second = classifier.simple_bind(
        mx.cpu(), type_dict={"data": "float64"}, shared_arg_names=["fc1_bias"], shared_exec=first, data=(2, 6)
    )
    first.arg_dict["fc1_bias"][:] = first.arg_dict["fc2_bias"][:] = first.aux_arrays[0][:] = 3
    assert second.outputs[0].dtype is np.float64
    assert [second.arg_dict["fc1_bias"][0], second.arg_dict["fc2_bias"][0], second.aux_arrays[0][0]] == [3, 0, 3]
    with pytest.raises(mx.MXNetError, match=r'"fc1_weight" would change'):
        first.reshape(data=(4, 7), softmax_label=(4,))


def test_a_refused_copy_of_weights_changes_none(classifier):
    executor = classifier.simple_bind(mx.cpu(), data=(4, 6))
    with pytest.raises(mx.MXNetError, match=r'"fc2_bias" has the shape \(4,\), expected \(3,\)'):
        executor.copy_params_from({"fc1_bias": nd.ones(16), "fc2_bias": nd.ones(4)})
    assert not executor.arg_dict["fc1_bias"].asnumpy().any()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: sym.FullyConnected(a, num_hiden=3, name="fc"), mx.MXNetError, 'num_hiden.*"num_hidden"'),
        (lambda: sym.FullyConnected(a, name="fc"), mx.MXNetError, '"fc".*num_hidden'),
        (lambda: sym.FullyConnected(a, bias=b, num_hidden=1, no_bias=True), mx.MXNetError, 'no input "bias"'),
        (lambda: sym.relu(input=a), mx.MXNetError, 'no input "input"'),
        (lambda: sym.relu(nd.zeros(1)), TypeError, "expected Symbol"),
        (lambda: sym.Group([a, "b"]), TypeError, "expected Symbol"),
        (lambda: sym.var("a\0b"), mx.MXNetError, "NUL"),
        (lambda: sym.var("a", lr_mul=1), ValueError, "lr_mul"),
        (lambda: sym.load_json("{"), mx.MXNetError, "JSON"),
        (lambda: sym.relu(a, name="r").get_internals()["r"], ValueError, '"r_output"'),
        (lambda: (a + b).infer_shape(a=(2,), b=(3,)), mx.MXNetError, '"b"'),
        (lambda: (a + b).infer_shape(c=(2,)), mx.MXNetError, '"c"'),
        (lambda: (a + b)(c=a), mx.MXNetError, '"c"'),
        (lambda: (a + b).eval(a=nd.ones(1)), mx.MXNetError, "no array for b"),
        (lambda: (a + b).simple_bind(mx.cpu()), mx.MXNetError, '"a"'),
        (lambda: (a + b).simple_bind(mx.cpu(), "wrote", a=(1,)), mx.MXNetError, "wrote"),
        (lambda: (-a).simple_bind(mx.cpu(), a=(1,)).forward(a=np.ones(2)), mx.MXNetError, '"a" has the shape'),
        (lambda: bool(a), mx.MXNetError, "neither true nor false"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_simple_bind_passes_over_the_shape_of_a_label_that_was_cut_off(classifier):
    features = classifier.get_internals()["fc1_output"]
    assert features.simple_bind(mx.cpu(), data=(2, 6), softmax_label=(2,)).outputs[0].shape == (2, 16)
    with pytest.raises(mx.MXNetError, match='no variable "date"'):
        features.simple_bind(mx.cpu(), date=(2, 6))


def test_operator_reference_is_current():
    expected = reference_page(read_operators(built_library()))
    assert PAGE.read_text("utf-8") == expected, "run ./dev run python -m bindings.reference"
