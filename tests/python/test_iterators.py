"""The Python side of iterators over arrays."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import mxcore as mx
from mxcore import nd

DATA = Path(__file__).parents[2] / "examples/data"


def epoch(iterator):
    batches = [(batch.data[0].asnumpy().tolist(), batch.pad) for batch in iterator]
    iterator.reset()
    return batches


def test_last_batches_and_names():
    assert epoch(mx.io.NDArrayIter(np.arange(5), batch_size=3)) == [([0, 1, 2], 0), ([3, 4, 0], 1)]
    assert epoch(mx.io.NDArrayIter(np.arange(5), batch_size=3, last_batch_handle="discard")) == [([0, 1, 2], 0)]
    both = mx.io.NDArrayIter({"b": np.ones(2), "a": nd.ones((2, 3), dtype="uint8")}, [np.ones(2)] * 2)
    assert both.provide_data == [("a", (1, 3)), ("b", (1,))] and both.provide_data[0].dtype is np.uint8
    assert [each.name for each in both.provide_label] == ["_0_softmax_label", "_1_softmax_label"]
    assert pickle.loads(pickle.dumps(both.provide_data[0])).dtype is np.uint8


def test_shuffles_follow_the_seed():
    def shuffled(**options):
        return mx.io.NDArrayIter(np.arange(20), batch_size=20, shuffle=True, **options)

    mx.random.seed(7)
    first, second = shuffled(), shuffled()
    orders = [epoch(first), epoch(first), epoch(second)]
    assert len(set(map(str, orders))) == 3 and sorted(orders[0][0][0]) == list(range(20))
    assert epoch(shuffled(seed=7)) == orders[0]


def test_mnist_files_under_any_name(tmp_path):
    (tmp_path / "图 像").symlink_to(DATA / "t10k-images-idx3-ubyte.gz")
    with mx.io.MNISTIter(tmp_path / "图 像", DATA / "t10k-labels-idx1-ubyte.gz", 300, flat=True, silent=True) as data:
        assert data.provide_data == [("data", (300, 784))] and len(data) == len(list(data)) == 3


class Refilling(mx.io.DataIter):
    """Gives 1, 2 and 3 in the same array, and then fails if asked to."""

    def __init__(self, fails=False):
        super().__init__(1)
        self.provide_data, self.provide_label = [("data", (1,))], None
        self.array, self.fails = nd.zeros(1), fails

    def reset(self):
        self.array[:] = 0

    def iter_next(self):
        self.array += 1
        if self.fails and self.array > 3:
            raise OSError("the disk is gone")
        return bool(self.array <= 3)

    def getdata(self):
        return [self.array]


def test_prefetching_joins_renames_and_reports_errors():
    joined = mx.io.PrefetchingIter([Refilling(), Refilling()], rename_data=[{"data": "left"}, {"data": "right"}])
    assert joined.provide_data == [("left", (1,)), ("right", (1,))]
    next(joined)
    joined.reset()
    assert [[int(each) for each in batch.data] for batch in list(joined)] == [[1, 1], [2, 2], [3, 3]]
    with pytest.raises(OSError, match="the disk is gone"):
        list(mx.io.PrefetchingIter(Refilling(fails=True)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mx.io.NDArrayIter(np.ones(3), np.ones(4)), "softmax_label"),
        (lambda: mx.io.NDArrayIter(np.ones(3), last_batch_handle="keep"), "keep"),
        (lambda: mx.io.MNISTIter(__file__, __file__), "test_iterators.py"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(mx.MXNetError, match=message):
        call()
