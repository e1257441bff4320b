"""Row-sparse gradients, from the executor to a checkpoint."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mxcore as mx
from mxcore import nd, sym
from mxcore.ndarray import sparse


def lookup(rows, width, sparse_grad=True, data=None):
    data = sym.var("data") if data is None else data
    return sym.Embedding(data, sym.var("table_weight"), input_dim=rows, output_dim=width, sparse_grad=sparse_grad)


def classifier(vectors):
    return sym.SoftmaxOutput(sym.FullyConnected(vectors, num_hidden=2, name="fc"), name="softmax")


def backward(executor, **inputs):
    [output] = executor.forward(is_train=True, **inputs)
    executor.backward(nd.arange(1, output.size + 1).reshape(output.shape).astype(output.dtype))


@pytest.mark.parametrize("request_", ["write", "add"])
@pytest.mark.parametrize("uses", [1, 3])
def test_the_gradient_is_the_dense_one_without_the_untouched_rows(request_, uses):
    def gradient(sparse_grad):
        net = sym.add_n(*[lookup(20, 2, sparse_grad, sym.var("data") + use) for use in range(uses)])
        executor = net.simple_bind(mx.cpu(), {"table_weight": request_}, data=(2, 2))
        for ids in ([[1, 1], [3, 7]], [[7, 25], [-3, 7]], [[7, 7], [12, 12]]):
            backward(executor, data=nd.array(ids))
        return executor.grad_dict["table_weight"]

    rows, dense = gradient(True), gradient(False).asnumpy()
    assert_array_equal(rows.asnumpy(), dense)
    assert_array_equal(rows.indices.asnumpy(), np.flatnonzero(dense[:, 0]))


@pytest.mark.parametrize(("sparse_grad", "stype"), [(True, "default"), (False, "row_sparse")])
@pytest.mark.parametrize("request_", ["write", "add"])
def test_a_gradient_goes_to_an_array_of_either_storage(sparse_grad, stype, request_):
    gradient = nd.zeros((3, 1), stype=stype)
    values = {"data": nd.array([2, 0, 2]), "table_weight": nd.array([[5], [0], [7]]).tostype("row_sparse")}
    executor = lookup(3, 1, sparse_grad).bind(mx.cpu(), values, {"table_weight": gradient}, request_)
    backward(executor)
    backward(executor)
    assert executor.outputs[0].asnumpy().tolist() == [[7], [5], [7]]
    assert_array_equal(gradient.asnumpy(), np.array([[2], [0], [4]]) * (2 if request_ == "add" else 1))


@pytest.mark.parametrize("transposed", [False, True])
def test_a_csr_input_gives_the_results_of_a_dense_one_at_every_size(transposed):
    net = sym.dot(sym.var("data"), sym.var("weight"), transpose_a=transposed)
    executors = [
        net.simple_bind(mx.cpu(), stype_dict={"data": stype}, data=(9, 9), weight=(9, 3))
        for stype in ("csr", "default")
    ]
    assert executors[0].grad_dict["weight"].stype == ("default" if transposed else "row_sparse")
    random = np.random.default_rng(0)
    for density in (0.1, 1, 0, 0.3):
        data, weight = random.integers(9, size=(9, 9)) * (random.random((9, 9)) < density), random.random((9, 3))
        results = []
        for executor in executors:
            backward(executor, data=sparse.csr_matrix(data), weight=weight)
            results.append([each.asnumpy() for each in (*executor.outputs, *executor.grad_arrays)])
        for ours, dense in zip(*results, strict=True):
            assert_allclose(ours, dense, rtol=1e-5)


@pytest.mark.parametrize("name", ["sgd", "adam", "adagrad", "adamw", "rmsprop"])
@pytest.mark.parametrize(
    ("dtype", "stype"), [("float32", "default"), ("float32", "row_sparse"), ("float16", "default")]
)
def test_clipping_by_norm_counts_sparse_and_dense_gradients_together(name, dtype, stype):
    def trained(gradient_stype):
        optimizer = mx.optimizer.create(name, learning_rate=0.5, clip_global_norm=1, multi_precision=True)
        table, other = nd.array([[0], [1], [0], [2]], dtype=dtype).tostype(stype), nd.ones(1)
        gradient = nd.array([[3], [0], [0], [4]], dtype=dtype).tostype(gradient_stype)
        updater = mx.optimizer.get_updater(optimizer)
        for _ in range(2):
            updater(["table", "other"], [gradient, nd.array([12])], [table, other])
        return np.append(table.asnumpy(), other.asnumpy())

    assert_array_equal(trained("row_sparse"), trained("default"))
    if name == "sgd":
        assert_allclose(trained("row_sparse"), [-3 / 13, 1, 0, 2 - 4 / 13, 1 / 13], atol=1e-3)


def test_rows_beyond_what_float32_can_count_are_exact_and_cost_no_table_of_gradients():
    """mxnet#9190"""
    rows, ids = 59_000_010, np.arange(59_000_000, 59_000_010)
    table = nd.zeros((rows, 1), dtype="float16")
    before = mx.memory_in_use()
    values = {"data": nd.array(ids, dtype="int64"), "table_weight": table}
    executor = mx.executor.Executor(lookup(rows, 1), mx.cpu(), values=values, requests={"table_weight": "write"})
    backward(executor)
    gradient = executor.grad_dict["table_weight"]
    updater = mx.optimizer.get_updater(mx.optimizer.SGD(learning_rate=1, clip_global_norm=1000))
    updater(0, gradient, table)
    assert mx.memory_in_use() - before < 10_000
    assert_array_equal(gradient.indices.asnumpy(), ids)
    assert table[58_999_999:].asnumpy().ravel().tolist() == list(range(0, -11, -1))
    assert executor.forward()[0].asnumpy().ravel().tolist() == list(range(-1, -11, -1))


def words():
    ids = np.random.default_rng(0).integers(40, size=(50, 3))
    return classifier(lookup(60, 4)), nd.array(ids, dtype="int64"), ids[:, 0] % 2


def features():
    present = np.random.default_rng(0).random((50, 60)) < np.where(np.arange(60) < 40, 0.1, 0)
    net = classifier(sym.dot(sym.var("data", stype="csr"), sym.var("table_weight", shape=(60, 4))))
    return net, sparse.csr_matrix(present, dtype="float32"), present[:, :7].any(axis=1)


@pytest.mark.parametrize("task", [words, features])
def test_a_trainer_learns_leaves_unseen_rows_alone_and_resumes_exactly(task, tmp_path):
    net, inputs, labels = task()

    def train(prefix, epochs, threads=1):
        mx.random.seed(0)
        data = mx.io.NDArrayIter(inputs, labels, 10, shuffle=True)
        trainer = mx.Trainer(net, data, mx.optimizer.Adam(learning_rate=0.05, wd=1e-3), threads=threads)
        trainer.fit(data, epochs=epochs, checkpoint=tmp_path / prefix, resume=True, progress=False)
        return trainer, nd.load(max(tmp_path.glob(f"{prefix}-*.params")))["arg:table_weight"].asnumpy()

    _, early = train("broken", 1)
    _, resumed = train("broken", 8)
    trainer, unbroken = train("whole", 8)
    assert_array_equal(resumed, unbroken)
    assert_array_equal(unbroken[40:], early[40:])
    scores = trainer.model().predictor().run(inputs)[0]
    assert np.mean(np.asarray(scores).argmax(axis=1) == labels) > 0.95


@pytest.mark.parametrize("options", [{}, {"context": [mx.cpu(0), mx.cpu(1)], "accumulate": 2}], ids=["whole", "pieces"])
def test_a_padded_csr_batch_trains_as_its_real_rows_do(options):
    net, inputs, labels = features()

    def trained(*batches):
        data = mx.io.NDArrayIter(inputs, labels, 16)
        trainer = mx.Trainer(net, data, mx.optimizer.SGD(learning_rate=1, wd=0.1), seed=0, **options)
        accuracy = mx.metric.Accuracy()
        for batch in batches:
            trainer.step(batch, [accuracy])
        assert accuracy.num_inst == 21
        return {name: each.asnumpy() for name, each in trainer.model().weights().items()}

    first, last = mx.io.NDArrayIter(inputs[:21], labels[:21], 16)
    assert (last.data[0].stype, last.pad) == ("csr", 11)
    padded = trained(first, last)
    for name, expected in trained(first, mx.io.DataBatch([inputs[16:21]], [nd.array(labels[16:21])])).items():
        assert_allclose(padded[name], expected, atol=1e-6)


def test_a_module_resumes_exactly(tmp_path):
    net, inputs, labels = words()

    def fit(module, begin, end):
        data = mx.io.NDArrayIter(inputs, labels, 10)
        module.fit(data, optimizer_params={"momentum": 0.9, "wd": 0.01}, begin_epoch=begin, num_epoch=end)
        return module

    broken = fit(mx.mod.Module(net), 0, 1)
    broken.save_checkpoint(tmp_path / "net", 1, save_optimizer_states=True)
    resumed = fit(mx.mod.Module.load(tmp_path / "net", 1, load_optimizer_states=True), 1, 3)
    mx.random.seed(0)
    for name, array in fit(mx.mod.Module(net), 0, 3).get_params()[0].items():
        assert_array_equal(resumed.get_params()[0][name].asnumpy(), array.asnumpy())
