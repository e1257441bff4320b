"""MXNet's predict API where MXNet is wrong or silent. tests/peers compares the rest with MXNet itself."""

import ctypes
import os
from concurrent.futures import ThreadPoolExecutor
from ctypes import POINTER, byref, c_char_p, c_int, c_uint32, c_void_p
from pathlib import Path

import numpy as np
import pytest

import mxcore as mx
from tests.python.heap import heap_in_use

LIBRARY = ctypes.CDLL(os.path.join(os.environ["MXCORE_BUILD"], "capi/libcore.so.1"))
LIBRARY.MXGetLastError.restype = c_char_p
FILES = Path(__file__).parents[1] / "data/formats"
GRAPH, PARAMS = (FILES / "tiny-symbol.json").read_bytes(), (FILES / "tiny-0003.params").read_bytes()


def call(name, *arguments):
    status = getattr(LIBRARY, name)(*arguments)
    if status != 0:
        assert status == -1
        raise mx.MXNetError(LIBRARY.MXGetLastError().decode())


def array_of(kind, values):
    return (kind * len(values))(*values)


def names(words):
    return len(words), array_of(c_char_p, [word.encode() for word in words])


def shapes_of(shapes):
    starts = np.cumsum([0, *map(len, shapes.values())]).tolist()
    extents = [extent for shape in shapes.values() for extent in shape]
    return *names(shapes), array_of(c_uint32, starts), array_of(c_uint32, extents)


def create(graph=GRAPH, params=PARAMS, *, device=1, variant="", more=(), **shapes):
    handle = c_void_p()
    call(f"MXPredCreate{variant}", graph, params, len(params), device, 0, *shapes_of(shapes), *more, byref(handle))
    return handle


def reshape(handle, **shapes):
    other = c_void_p()
    call("MXPredReshape", *shapes_of(shapes), handle, byref(other))
    return other


def put(handle, name, array):
    call("MXPredSetInput", handle, name.encode(), c_void_p(array.ctypes.data), array.size)


def get(handle, index=0, dtype=np.float32):
    extents, rank = POINTER(c_uint32)(), c_uint32()
    call("MXPredGetOutputShape", handle, index, byref(extents), byref(rank))
    array = np.empty(extents[: rank.value], dtype)
    call("MXPredGetOutput", handle, index, c_void_p(array.ctypes.data), array.size)
    return array


def run(handle, **inputs):
    for name, array in inputs.items():
        put(handle, name, array)
    call("MXPredForward", handle)
    return get(handle)


def params_of(arrays, folder):
    mx.nd.save(folder / "a.params", arrays)
    return (folder / "a.params").read_bytes()


@pytest.fixture(scope="module")
def recorded():
    arrays = mx.nd.load(FILES / "tiny-run.nd")
    return arrays["data"].asnumpy(), arrays["output"].asnumpy()


def test_an_input_keeps_its_value_and_labels_are_passed_over(recorded):
    data, expected = recorded
    handle = create(data=data.shape, softmax_label=(2,), absent=(1,))
    np.testing.assert_allclose(run(handle, data=data, softmax_label=np.zeros(2, np.float32)), expected, atol=1e-6)
    np.testing.assert_allclose(run(reshape(handle, data=data.shape)), expected, atol=1e-6)
    np.testing.assert_allclose(run(handle), expected, atol=1e-6)


def test_a_reshaped_handle_needs_no_label_and_outlives_the_first(recorded):
    data, expected = recorded
    first = create(data=data.shape)
    second = reshape(first, data=data[:1].shape)
    run(first, data=data)
    run(second, data=data[1:])
    np.testing.assert_allclose(get(first), expected, atol=1e-6)
    call("MXPredFree", first)
    np.testing.assert_allclose(run(second), expected[1:], atol=1e-6)


def test_the_handles_of_threads_have_their_own_inputs(recorded):
    data, expected = recorded
    made = (c_void_p * 8)()
    call("MXPredCreateMultiThread", GRAPH, PARAMS, len(PARAMS), 1, 0, *shapes_of({"data": data[:1].shape}), 8, made)
    handles = [c_void_p(each) for each in made]
    for index, handle in enumerate(handles):
        put(handle, "data", data[index % 2])
    with ThreadPoolExecutor(8) as pool:
        np.testing.assert_allclose(np.concatenate(list(pool.map(run, handles))), np.tile(expected, (4, 1)), atol=1e-6)


def test_setting_a_weight_reaches_the_next_run(recorded):
    data, _ = recorded
    handle = create(data=data.shape)
    run(handle, data=data)
    scores = run(handle, fc_weight=np.zeros(12, np.float32), fc_bias=np.log(np.float32([1, 3, 4])))
    np.testing.assert_allclose(scores, [[1 / 8, 3 / 8, 4 / 8]] * 2, rtol=1e-6)


def test_dtypes_follow_the_caller_and_one_output_type_is_written():
    data = mx.sym.var("data", dtype="uint8")
    graph = mx.sym.Group([data * 2, mx.sym.cast(data, "int32")]).tojson().encode()
    assert run(create(graph, b"", data=(2,)), data=np.float32([1.5, 300])).tolist() == [3, 600]
    handle = create(graph, b"", variant="Ex", more=(*names(["data"]), array_of(c_int, [1])), data=(2,))
    put(handle, "data", np.float64([1e300, 2]))
    call("MXPredForward", handle)
    assert get(handle, 0, np.float64).tolist() == [2e300, 4]
    codes = array_of(c_int, [-1, -1])
    call("MXPredGetOutputType", handle, 1, codes)
    assert list(codes) == [4, -1]


def test_a_list_converts_every_dtype():
    stored = (FILES / "dtypes.params").read_bytes()
    handle, length = c_void_p(), c_uint32()
    call("MXNDListCreate", stored, len(stored), byref(handle), byref(length))
    assert length.value == 8
    key, values, extents, rank = c_char_p(), POINTER(ctypes.c_float)(), POINTER(c_uint32)(), c_uint32()
    results = [byref(each) for each in (key, values, extents, rank)]
    for index in range(8):
        call("MXNDListGet", handle, index, *results)
        assert extents[: rank.value] == [2, 3]
        assert values[:6] == ([0, 1, 1, 1, 1, 1] if key.value == b"bool" else [0, 1, 2, 3, 4, 5])
    with pytest.raises(mx.MXNetError, match="out of range"):
        call("MXNDListGet", handle, 8, *results)
    with pytest.raises(mx.MXNetError, match="not a PredictorHandle"):
        call("MXPredForward", handle)
    call("MXNDListFree", handle)


def test_a_missing_weight_is_never_garbage(tmp_path):
    arrays = mx.nd.load(FILES / "tiny-0003.params")
    del arrays["arg:fc_bias"]
    with pytest.raises(mx.MXNetError, match='"fc_bias" is missing'):
        create(params=params_of(arrays, tmp_path), data=(1, 2, 6, 5))
    handle = create((mx.sym.var("data") * mx.sym.var("gain")).tojson().encode(), b"", data=(2,))
    with pytest.raises(mx.MXNetError, match='"gain" is missing'):
        run(handle)
    assert run(handle, data=np.float32([1, 2]), gain=np.float32([3, 4])).tolist() == [3, 8]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"input": (1, 2, 6, 5)}, 'the shape of the input "data" is needed'),
        ({"data": (1, 3, 6, 5)}, 'node "conv"'),
        ({"data": (1, 2, 6, 5), "fc_bias": (4,)}, r'"fc_bias" is given as \[4\]'),
        ({"data": (1, 2, 6, 5), "device": 9}, "dev_type is 9"),
        ({"graph": None}, '"symbol_json_str" is NULL'),
        ({"graph": b"<html>"}, "symbol_json_str: .*HTML"),
        ({"params": PARAMS[:100]}, "param_bytes: .*cut short"),
        ({"variant": "PartialOut", "more": names(["cnv"])}, 'no node "cnv"'),
    ],
)
def test_a_refused_creation_names_its_cause(arguments, message, no_leaks):
    with pytest.raises(mx.MXNetError, match=message):
        create(**arguments)
    no_leaks()


def test_a_wrong_call_leaves_the_handle_working(recorded):
    """mxnet#4354"""
    data, expected = recorded
    handle = create(data=data.shape)
    mistakes = {
        "until the predictor has run": lambda: get(handle),
        "there is no output 1": lambda: get(handle, 1),
        "120 elements, but the size given is 60": lambda: put(handle, "data", data[0]),
        'no input "date"': lambda: put(handle, "date", data),
        'node "conv"': lambda: reshape(handle, data=(1, 2, 1, 1)),
        '"handle" is NULL': lambda: call("MXPredForward", None),
    }
    for message, mistake in mistakes.items():
        with pytest.raises(mx.MXNetError, match=message):
            mistake()
    np.testing.assert_allclose(run(handle, data=data), expected, atol=1e-6)


def test_ten_thousand_rounds_at_random_sizes_leave_nothing(no_leaks):
    """mxnet#13265, mxnet#10867"""
    random = np.random.default_rng(0)
    used = []
    for _ in range(100):
        first = create(data=(1, 2, 6, 5))
        for _ in range(100):
            handle = reshape(first, data=(random.integers(1, 3), 2, *random.integers(3, 6, 2)))
            run(handle)
            call("MXPredFree", handle)
        used.append((mx.memory_in_use(), heap_in_use()))
        call("MXPredFree", first)
    # Less than 20 bytes for each of the later rounds.
    assert (np.max(used[50:], axis=0) - np.max(used[:50], axis=0)).max() < 100_000
    no_leaks()
