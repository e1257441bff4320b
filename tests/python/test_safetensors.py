import json
import struct

import numpy as np
import pytest

import mxcore as mx


def file_of(header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def entry(shape=(2,), offsets=(0, 8), dtype="F32"):
    return {"dtype": dtype, "shape": shape, "data_offsets": offsets}


def test_a_file_made_by_hand_is_known_by_its_content(tmp_path):
    header = {"__metadata__": {"format": "pt"}, "b": entry((), (8, 10), "BF16"), "é": entry()}
    # MXNet's files begin with this very number.
    text = json.dumps(header).encode().ljust(0x112)
    (tmp_path / "weights").write_bytes(file_of(text, struct.pack("<2fH", 1.5, -2, 0x4040)))
    arrays = mx.nd.load(tmp_path / "weights")
    assert {name: each.astype("float32").asnumpy().tolist() for name, each in arrays.items()} == {
        "é": [1.5, -2],
        "b": 3,
    }


def test_every_dtype_comes_back(tmp_path):
    dtypes = ["bool", "uint8", "int8", "int16", "float16", "int32", "float32", "int64", "float64"]
    arrays = {name: mx.nd.array(np.arange(3), dtype=name) for name in dtypes} | {"empty": mx.nd.array(np.ones((0, 2)))}
    mx.nd.save(tmp_path / "a.safetensors", arrays)
    assert (tmp_path / "a.safetensors").read_bytes()[8:9] == b"{"
    loaded = mx.nd.load(tmp_path / "a.safetensors")
    assert sorted(loaded) == sorted(arrays)
    for name, array in arrays.items():
        np.testing.assert_array_equal(loaded[name].asnumpy(), array.asnumpy(), strict=True)


@pytest.mark.parametrize(
    ("header", "message"),
    [
        (b'{"a": ', "no JSON object"),
        (b'{"a":' + b"[" * 100_000 + b"]" * 100_000 + b"}", "nests more than 64 deep"),
        ({"a": entry(dtype="F8_E4M3")}, 'dtype "F8_E4M3" is not supported'),
        ({"a": entry((-2,))}, '"shape" is no list of counts'),
        ({"a": entry((2**63,))}, '"shape" is no list of counts'),
        ({"a": entry((2**40, 2**40))}, "do not span its shape"),
        ({"a": entry((2**40,), (0, 2**42))}, "cut short"),
        ({"a": entry(), "b": entry()}, '"b" does not begin where'),
        ({"a": entry((1,), (0, 4))}, "take 4 bytes, but it has 8"),
    ],
    ids=range(9),
)
def test_a_damaged_header_is_refused(tmp_path, header, message):
    (tmp_path / "a.safetensors").write_bytes(file_of(header, bytes(8)))
    with pytest.raises(mx.MXNetError, match=f"a.safetensors.*{message}"):
        mx.nd.load(tmp_path / "a.safetensors")


def test_a_cut_file_is_refused_and_a_refused_save_changes_nothing(tmp_path):
    path, whole = tmp_path / "a.safetensors", file_of({"a": entry()}, bytes(8))
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(mx.MXNetError, match=r"a\.safetensors"):
            mx.nd.load(path)
    with pytest.raises(mx.MXNetError, match="needs a name for each"):
        mx.nd.save(path, [mx.nd.ones(2)])
    assert path.read_bytes() == whole[:-1]
