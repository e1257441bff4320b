"""Sparse arrays. tests/mxnet/operators/sparse.py compares their operators, files and training with MXNet's."""

import copy
import pickle
import struct
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mxcore as mx
from mxcore import MXNetError, nd
from mxcore.ndarray import sparse
from tests.mxnet import published_models

FILE = Path(__file__).parents[1] / "data/formats/sparse.params"
ROWS = [[0, 0], [1, 2], [0, 0], [3, 4], [0, 0]]
MATRIX = [[2, 0, 1, 0], [0, 0, 0, 0], [0, 3, 0, 0]]


def scattered(shape, density, seed=0):
    random = np.random.default_rng(seed)
    return (random.normal(size=shape) * (random.uniform(size=shape) < density)).astype(np.float32)


def listed(array):
    return array.asnumpy().tolist()


def test_parts_are_sorted_and_are_copies(no_leaks):
    data = nd.array([[3, 4], [1, 2]])
    rows = sparse.row_sparse_array((data, nd.array([3, 1])), shape=(5, 2))
    data[:] = rows.data[:] = rows.indices[:] = 0
    assert (type(rows), rows.stype, rows.indices.dtype) == (sparse.RowSparseNDArray, "row_sparse", np.int64)
    assert (listed(rows), listed(rows.indices)) == (ROWS, [1, 3])
    matrix = sparse.csr_matrix(([1, 2, 3], [2, 0, 1], [0, 2, 2, 3]), shape=(3, 4))
    assert (listed(matrix), listed(matrix.indices), listed(matrix.indptr)) == (MATRIX, [0, 2, 1], [0, 2, 2, 3])
    assert repr(matrix) == "\n<CSRNDArray 3x4 @cpu(0)>"
    del data, rows, matrix
    no_leaks()


def test_shapes_and_dtypes_follow_the_source():
    assert sparse.row_sparse_array(([[1, 2]], [6])).shape == (7, 2)
    assert sparse.csr_matrix(([1], [6], [0, 0, 1])).shape == (2, 7)
    assert sparse.csr_matrix(MATRIX).dtype == np.float32
    assert sparse.csr_matrix(np.array(MATRIX, np.int32)).dtype == np.int32
    assert sparse.csr_matrix((3, 4), dtype="float16").data.shape == (0,)
    assert sparse.row_sparse_array((5, 2, 3)).data.shape == nd.zeros((5, 2, 3), stype="row_sparse").data.shape


@pytest.mark.parametrize("stype", ["row_sparse", "csr"])
def test_copies_keep_the_storage_and_writes_convert(stype):
    array = nd.array(ROWS).tostype(stype)
    twins = [array.copy(), array.astype("int8"), nd.array(array), sparse.array(array), array.copyto(mx.cpu(1))]
    twins += [copy.deepcopy(array), pickle.loads(pickle.dumps(array))]
    same = array[:]
    array[:] = np.eye(5, 2)
    assert_array_equal(np.asarray(same), np.eye(5, 2))
    assert [(twin.stype, listed(twin)) for twin in twins] == [(stype, ROWS)] * len(twins)
    assert (listed(twins[0][1:4]), listed(twins[0][-2]), twins[0][4:2].shape) == (ROWS[1:4], [ROWS[3]], (0, 2))
    array *= 3
    assert (array.stype, listed(array.data.sum())) == (stype, [6])
    array[:] = 0
    assert array.indices.size == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sparse.row_sparse_array(([1, 2], [0, 4]), (4,)), "no row 4"),
        (lambda: sparse.row_sparse_array(([1, 2], [-1, 2]), (4,)), "no row -1"),
        (lambda: sparse.row_sparse_array(([1, 2], [2, 2]), (4,)), "row 2 is stored twice"),
        (lambda: sparse.row_sparse_array(([1, 2], [0.5, 2]), (4,)), "not whole"),
        (lambda: sparse.row_sparse_array(([1, 2], [0]), (4,)), "expected 2 integers"),
        (lambda: sparse.row_sparse_array(([[1, 2]], [0]), (4, 3)), r"expected the shape \[1, 3\]"),
        (lambda: sparse.csr_matrix(([1, 2], [1, 1], [0, 0, 2]), (2, 2)), "column 1 is stored twice in row 1"),
        (lambda: sparse.csr_matrix(([1, 2], [0, 2], [0, 1, 2]), (2, 2)), "no column 2"),
        (lambda: sparse.csr_matrix(([1, 2], [0, 1], [0, 3, 2]), (2, 2)), "falls from 3 to 2"),
        (lambda: sparse.csr_matrix(([1, 2], [0, 1], [0, 1, 1]), (2, 2)), "expected 0 to 2"),
        (lambda: sparse.csr_matrix(MATRIX, (4, 3)), "the source has"),
        (lambda: nd.ones((2, 2, 2)).tostype("csr"), "has 2 axes"),
        (lambda: nd.ones(2).tostype("coo"), '"coo"'),
        (lambda: mx.sym.var("x", stype="coo"), "'coo'"),
        (lambda: sparse.csr_matrix(MATRIX).reshape(12), "csr storage"),
        (lambda: sparse.csr_matrix(MATRIX)[:, 1], "tostype"),
        (lambda: sparse.csr_matrix(MATRIX).__setitem__(0, 1), "whole"),
        (lambda: sparse.row_sparse_array(ROWS).__dlpack__(), "row_sparse storage"),
    ],
)
def test_bad_input_is_refused_by_name(call, message):
    with pytest.raises(MXNetError, match=message):
        call()


def test_any_operator_takes_sparse_arrays():
    dense = scattered((6, 6), 0.3)
    for array in (sparse.csr_matrix(dense), sparse.row_sparse_array(dense)):
        assert_allclose(nd.softmax(array).asnumpy(), nd.softmax(nd.array(dense)).asnumpy())
        assert_array_equal((array + 1).asnumpy(), dense + 1)
        assert_array_equal((array / 0).asnumpy(), (nd.array(dense) / 0).asnumpy())
        assert_array_equal((array * array.T).asnumpy(), dense * dense.T)
        assert_allclose(nd.dot(array, array, transpose_b=True).asnumpy(), dense @ dense.T, atol=1e-6)
        assert_allclose(nd.dot(array, nd.arange(6)).asnumpy(), dense @ np.arange(6), atol=1e-5)


def test_a_sum_of_csr_arrays_is_csr():
    terms = [scattered((7, 9), density, seed) for seed, density in enumerate((0.2, 0, 0.5, 0.1))]
    total, expected = nd.add_n(*map(sparse.csr_matrix, terms)), sparse.csr_matrix(sum(terms))
    for part in ("data", "indices", "indptr"):
        assert_array_equal(getattr(total, part).asnumpy(), getattr(expected, part).asnumpy())


def test_arrays_that_no_memory_could_hold_are_never_expanded():
    size = 2**45
    rows = sparse.row_sparse_array(([[1, 2], [3, 4]], [7, size - 1]), (size, 2))
    total = nd.add_n(rows, rows * 2, sparse.row_sparse_array(([[5, 5]], [9]), (size, 2)))
    assert (listed(total.indices), listed(total.data)) == ([7, 9, size - 1], [[3, 6], [5, 5], [9, 12]])
    kept = total.retain(nd.array([size - 1, 8, 8], dtype="int64"))
    assert (listed(kept.indices), listed(kept.data)) == ([8, size - 1], [[0, 0], [9, 12]])
    vectors = nd.Embedding(nd.array([size - 1, 8], dtype="int64"), rows, input_dim=size, output_dim=2)
    assert listed(vectors) == [[3, 4], [0, 0]]
    matrix = sparse.csr_matrix(([2, 10, 1], [7, size - 1, 8], [0, 2, 3]), (2, size))
    assert listed(nd.dot(matrix, rows)) == [[32, 44], [0, 0]]
    back = nd.dot(matrix, nd.array([[1], [3]]), transpose_a=True)
    assert (listed(back.indices), listed(back.data)) == ([7, 8, size - 1], [[2], [3], [10]])
    assert listed((matrix + matrix).data) == [4, 20, 2]


def test_a_file_of_mxnets_loads_and_is_saved_again(tmp_path):
    nd.save(tmp_path / "again.params", nd.load(FILE))
    for path in (FILE, tmp_path / "again.params"):
        assert {name: (array.stype, listed(array)) for name, array in nd.load(path).items()} == {
            "dense": ("default", [1, 1]),
            "rows": ("row_sparse", ROWS),
            "matrix": ("csr", MATRIX),
            "no rows": ("row_sparse", [[0, 0]] * 5),
            "empty matrix": ("csr", [[0] * 4] * 3),
        }


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ((1, 3), (1, 5), "damaged: there is no row 5"),
        ((1, 3), (-(2**62), 3), "damaged: there is no row -"),
        ((1, 3), (3, 3), "damaged: row 3 is stored twice"),
        ((0, 2, 2, 3), (0, 2**40, 2, 3), "damaged: indptr falls"),
        ((3, 2, 0, 1), (3, 4, 0, 1), "damaged: there is no column 4"),
    ],
)
def test_bad_indices_in_a_file_are_refused(old, new, message):
    old, new = (struct.pack(f"<{len(each)}q", *each) for each in (old, new))
    assert FILE.read_bytes().count(old) == 1
    with pytest.raises(MXNetError, match=f"array . of 5: the file is {message}"):
        nd.load_frombuffer(FILE.read_bytes().replace(old, new))


def test_any_one_damaged_byte_gives_usable_arrays_or_an_error():
    whole, refused = FILE.read_bytes(), 0
    for index in range(len(whole)):
        for flip in (0x04, 0x80):
            try:
                arrays = nd.load_frombuffer(whole[:index] + bytes([whole[index] ^ flip]) + whole[index + 1 :])
            except MXNetError as error:
                assert "memory" not in str(error)
                refused += 1
                continue
            for array in arrays.values() if isinstance(arrays, dict) else arrays:
                assert array.size > 10**4 or array.asnumpy().shape == array.shape
    assert refused > len(whole)


@pytest.mark.skipif(not published_models.FOLDER.is_dir(), reason="the published models are not beside the checkout")
def test_a_published_model_with_row_sparse_weights_predicts_as_in_mxnet():
    weights = nd.load(published_models.FOLDER / "models/mnist-sparse/mod-10.params")
    assert weights["arg:1_weight"].stype == "row_sparse"
    net = mx.sym.var("data", stype="csr")
    for layer, width in ((1, 100), (2, 10)):
        weight = mx.sym.var(f"{layer}_weight", shape=weights[f"arg:{layer}_weight"].shape, stype="row_sparse")
        net = mx.sym.sparse.dot(net if layer == 1 else mx.sym.relu(net), weight)
        net = mx.sym.broadcast_add(net, mx.sym.var(f"{layer}_bias", shape=(width,)))
    module = mx.mod.Module(net, label_names=None)
    module.bind([("data", (1, 784))], for_training=False)
    module.set_params({name[4:]: array for name, array in weights.items()}, {})
    stroke = np.zeros((28, 28), np.float32)
    stroke[4:24, 13:15] = 1
    module.forward(mx.io.DataBatch([nd.array(stroke.reshape(1, 784)).tostype("csr")]))
    from_mxnet = [-10.7606, 4.9527, -4.8554, -3.8761, -7.6738, -3.9992, -4.5284, -5.966, -1.2287, -7.411]
    assert_allclose(module.get_outputs()[0].asnumpy()[0], from_mxnet, atol=1e-4)
