"""NumPy's files, which MXNet 2 saves its parameters as, and graphs that were exported in NumPy mode."""

import io
import json
import struct
import zipfile

import numpy as np
import pytest

import mxcore as mx

DTYPES = [f"{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)] + ["f2", "f4", "f8", "?"]


def npy(array, **options):
    file = io.BytesIO()
    np.lib.format.write_array(file, np.asanyarray(array), **options)
    return file.getvalue()


def raw_npy(descr, shape, body):
    header = repr({"descr": descr, "fortran_order": False, "shape": shape}).encode()
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header + body


def zipped(members, compression=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)
    return file.getvalue()


def assert_same(loaded, arrays):
    assert list(loaded) == list(arrays)
    for name, array in arrays.items():
        np.testing.assert_array_equal(loaded[name].asnumpy(), array.astype(array.dtype.newbyteorder("=")), strict=True)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("zip64", [False, True])
def test_archives_of_every_dtype_and_layout_load(save, zip64, tmp_path, monkeypatch):
    if zip64:
        monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 16)  # Every size and offset goes into the 64-bit records.
    values = np.arange(24).reshape(2, 3, 4)
    arrays = {f"arg:{dtype}": values.astype(dtype) for dtype in DTYPES}
    arrays |= {"big-endian": values.astype(">f4"), "fortran": np.asfortranarray(values), "scalar": np.array(2.5)}
    arrays |= {"empty": np.zeros((0, 3)), "a/é": np.random.default_rng(0).normal(size=50000)}
    with (tmp_path / "net.params").open("wb") as file:
        save(file, **arrays)
    assert (b"PK\x06\x06" in (tmp_path / "net.params").read_bytes()) == zip64
    assert_same(mx.nd.load(tmp_path / "net.params"), arrays)


@pytest.mark.parametrize("length", [478, 481, 65531])
def test_the_first_name_may_be_as_long_as_zip_allows(length):
    assert_same(mx.nd.load_frombuffer(zipped({"w" * length + ".npy": npy([1.5])})), {"w" * length: np.array([1.5])})


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_a_single_array_is_a_list_of_one(version):
    [array] = mx.nd.load_frombuffer(npy([1.5, 2], version=version))
    assert array.asnumpy().tolist() == [1.5, 2]


def test_counted_names_give_a_list():
    arrays = mx.nd.load_frombuffer(zipped({"arr_0.npy": npy([1]), "arr_1.npy": npy([2])}))
    assert [int(each) for each in arrays] == [1, 2]
    assert mx.nd.load_frombuffer(zipped({})) == []


def test_mxnet_2s_bfloat16_and_sparse_arrays_load():
    parts = {"data": [5.0, 7.0], "indices": [2, 0], "indptr": [0, 1, 2], "shape": [2, 3], "format": b"csr"}
    members = {f"w/{name}.npy": npy(part) for name, part in parts.items()}
    loaded = mx.nd.load_frombuffer(zipped(members | {"b.npy": raw_npy("<b2", (2,), b"\x80\x3f\x00\xc0")}))
    assert loaded["w"].asnumpy().tolist() == [[0, 0, 5], [7, 0, 0]]
    assert (loaded["b"].dtype, loaded["b"].asnumpy().tolist()) == (mx.nd.bfloat16, [1, -2])


def with_directory_field(archive, offset, value):
    at = archive.rindex(b"PK\x01\x02") + offset
    return archive[:at] + struct.pack("<I", value) + archive[at + 4 :]


GOOD = {"a.npy": npy(np.arange(100.0))}
REFUSED = [
    (raw_npy("<f4", (2**40,), bytes(8)), "takes 4398046511104 bytes, and it has 8"),
    (raw_npy("<f4", (2**40, 2**40), b""), "no array has the shape"),
    (raw_npy("<f4", (-1,), b""), "no array has the shape"),
    (raw_npy("<f4", "many", b""), "header is malformed"),
    (b"\x93NUMPY\x02\x00\xff\xff\xff\xff", "header claims 4294967295 bytes"),
    (npy(np.array([{}])), r'type "\|O", expected real numbers'),
    (npy([1j]), 'type "<c16"'),
    (zipped(GOOD | {"notes.txt": "?"}), '"notes.txt" is not a NumPy array'),
    (zipped(GOOD, zipfile.ZIP_BZIP2), "otherwise than by deflate"),
    (zipped(GOOD).replace(struct.pack("<d", 50), struct.pack("<d", 51)), "checksum is wrong"),
    (with_directory_field(zipped(GOOD, zipfile.ZIP_DEFLATED), 24, 2**31), "cannot hold 2147483648"),
    (with_directory_field(zipped(GOOD | {"b.npy": GOOD["a.npy"]}), 42, 0), "overlap"),
]


@pytest.mark.parametrize(("contents", "cause"), REFUSED, ids=[cause for _, cause in REFUSED])
def test_a_bad_file_is_refused_with_its_cause(contents, cause):
    with pytest.raises(mx.MXNetError, match=cause):
        mx.nd.load_frombuffer(contents)


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_no_cut_or_changed_byte_gives_other_values(compression):
    whole = zipped({"a.npy": npy([1, 2, 3])}, compression)
    for at in range(len(whole)):
        with pytest.raises(mx.MXNetError):
            mx.nd.load_frombuffer(whole[:at])
        try:
            loaded = mx.nd.load_frombuffer(whole[:at] + bytes([whole[at] ^ 0x81]) + whole[at + 1 :])
        except mx.MXNetError:
            continue
        assert [each.asnumpy().tolist() for each in loaded.values()] == [[1, 2, 3]]


def graph(nodes, version=10901):
    """The JSON of (operator, name, attributes, names of inputs), whose last is the output."""
    ids = {name: index for index, (_, name, _, _) in enumerate(nodes)}
    listed = [
        {"op": op, "name": name, "attrs": attributes, "inputs": [[ids[each], 0, 0] for each in inputs]}
        for op, name, attributes, inputs in nodes
    ]
    stamps = {"is_np_shape": ["int", 1], "mxnet_version": ["int", version]}
    return json.dumps({"nodes": listed, "arg_nodes": [], "heads": [[len(nodes) - 1, 0, 0]], "attrs": stamps})


def test_each_node_keeps_the_meaning_that_its_shape_had():
    scalar, empty, vague = (
        mx.sym.load_json(graph([("null", name, {"__shape__": shape}, [])]))
        for name, shape in (("scalar", "()"), ("empty", "(0, 3)"), ("vague", "None"))
    )
    older = mx.sym.var("older", shape=(0, 3)) + mx.sym.zeros((0, 3))
    mixed = mx.sym.Group([scalar, empty, vague + mx.sym.ones((4,)), older + mx.sym.ones((5, 3))])
    saved = mixed.tojson()
    assert json.loads(saved)["attrs"]["is_np_shape"] == ["int", 1]
    assert "__is_np_shape__" not in saved
    assert "is_np_shape" not in older.tojson()
    for symbol in (mixed, mx.sym.load_json(saved)):
        assert symbol.infer_shape()[0] == [(), (0, 3), (4,), (5, 3)]
    assert mx.sym.load_json(saved).tojson() == saved


def test_a_block_exported_by_mxnet_2_predicts(tmp_path):
    """Its operators and their attributes are those that MXNet 2's ResNets and MobileNets are exported with."""
    random = np.random.default_rng(0)
    shapes = {"0.weight": (2, 2, 1, 1), "2.weight": (3, 2), "2.bias": (3,)}
    norm = [f"1.{name}" for name in ("gamma", "beta", "running_mean", "running_var")]
    weights = {name: random.uniform(0.5, 1, shapes.get(name, 2)).astype(np.float32) for name in [*shapes, *norm]}
    window = {"kernel": "[1,1]", "stride": "[1,1]", "pad": "[0,0]", "layout": "NCHW", "cudnn_off": "0"}
    convolution = window | {"dilate": "[1,1]", "num_filter": "2", "num_group": "1", "no_bias": "1"}
    convolution |= {"workspace": "1024", "cudnn_tune": "None"}
    normalization = {"eps": "1e-05", "momentum": "0.9", "fix_gamma": "0", "use_global_stats": "0", "axis": "1"}
    normalization |= {"output_mean_var": "0", "cudnn_off": "0", "min_calib_range": "None", "max_calib_range": "None"}
    pooling = window | {"pool_type": "avg", "pooling_convention": "full", "global_pool": "1", "p_value": "None"}
    pooling |= {"count_include_pad": "None", "output_size": "None"}
    nodes = [
        *(("null", name, {"__profiler_scope__": "<unk>:"}, []) for name in ["data", *weights]),
        ("Convolution", "node_0", convolution, ["data", "0.weight"]),
        ("BatchNorm", "node_1", normalization, ["node_0", *norm]),
        ("clip", "node_2", {"a_min": "0", "a_max": "6"}, ["node_1"]),
        ("_npi_add", "node_3", {}, ["node_2", "data"]),
        ("Activation", "node_4", {"act_type": "relu"}, ["node_3"]),
        ("Pooling", "node_5", pooling, ["node_4"]),
        ("Flatten", "node_6", {}, ["node_5"]),
        (
            "FullyConnected",
            "node_7",
            {"num_hidden": "3", "no_bias": "0", "flatten": "1"},
            ["node_6", "2.weight", "2.bias"],
        ),
    ]
    (tmp_path / "net-symbol.json").write_text(graph(nodes, version=20000))
    members = {f"{'aux' if 'running' in name else 'arg'}:{name}.npy": npy(each) for name, each in weights.items()}
    (tmp_path / "net-0000.params").write_bytes(zipped(members))

    data = random.normal(0, 4, (1, 2, 3, 3)).astype(np.float32)
    gamma, beta, mean, variance = (weights[name][:, None, None] for name in norm)
    hidden = np.einsum("oi,nihw->nohw", weights["0.weight"][..., 0, 0], data)
    hidden = np.clip((hidden - mean) / np.sqrt(variance + 1e-5) * gamma + beta, 0, 6)
    expected = np.maximum(hidden + data, 0).mean((2, 3)) @ weights["2.weight"].T + weights["2.bias"]
    [scores] = mx.Model.load(tmp_path / "net").predictor().run(data)
    np.testing.assert_allclose(scores, expected, rtol=1e-5)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_whatever_numpy_saves_comes_back(save, tmp_path):
    for seed in range(50):
        draw = np.random.default_rng(seed)
        arrays = {}
        for index in range(draw.integers(1, 5)):
            dtype, shape = np.dtype(draw.choice(DTYPES)), draw.integers(0, 6, draw.integers(0, 5))
            bits = draw.integers(0, 2 if dtype.kind == "b" else 256, shape.prod() * dtype.itemsize, np.uint8)
            name = "".join(draw.choice(["w", ".", "/", " ", "arg:", ".npy", "模", "🙂"], 3)) + str(index)
            arrays[name] = bits.view(dtype).reshape(shape, order=draw.choice(["C", "F"]))
        save(tmp_path / "drawn.npz", **arrays)
        loaded = {name: array.asnumpy() for name, array in mx.nd.load(tmp_path / "drawn.npz").items()}
        assert list(loaded) == list(arrays), seed
        for name, array in arrays.items():
            assert (loaded[name].dtype, loaded[name].shape) == (array.dtype, array.shape), seed
            assert loaded[name].tobytes() == array.tobytes(), seed
