"""What the back end makes of whole networks: their steps, their results, and their graphs."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import mxcore as mx
from tests.gpu.support import GPUS, assert_close, count_steps, counting, network, pictures, trainer_for, weights_of
from tests.mxnet.running import complete
from tools.cache import CHECKOUT

GPU = GPUS[0]
PICTURE = (3, 224, 224)
BENCHMARK_NETWORKS = {
    "lenet": (lambda: mx.models.lenet(dropout=0.5), (1, 28, 28)),
    "resnet20": (lambda: mx.models.resnet(20), (3, 32, 32)),
    "resnet20-v2": (lambda: mx.models.resnet(20, version=2), (3, 32, 32)),
    "resnet18": (lambda: mx.models.resnet(18), PICTURE),
    "resnet50": (lambda: mx.models.resnet(50), PICTURE),
    "mobilenetv2": (lambda: mx.models.mobilenet(2), PICTURE),
    "se-resnext50": (lambda: mx.models.se_resnext(50), PICTURE),
    "se-resnext152": (lambda: mx.models.se_resnext(152), PICTURE),
}


def steps_of(listing):
    assert " on gpu:0," in listing.splitlines()[0]
    return [re.sub(r'^ +(".*?": )?', "", line) for line in listing.splitlines() if line.startswith(" ")]


def count(steps, pattern):
    return sum(bool(re.search(pattern, step)) for step in steps)


def model_of(net, shape):
    values = complete(net, {"data": np.zeros(shape, np.float32)})
    return mx.Model(net, {name: each for name, each in values.items() if name not in ("data", "softmax_label")})


def noise(shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def test_the_compilers_test_and_the_manual_know_every_primitive():
    def names(pattern, *paths):
        return {name for path in paths for name in re.findall(pattern, path.read_text())}

    declared = names(
        r"(\w+) final : (?:public )?(?:Primitive|StridedCopy)\b", *(CHECKOUT / "core/primitives").glob("*.h")
    )
    on_gpu, on_cpu = (
        names(rf"{row}<(\w+)>", CHECKOUT / "tests/gpu_tables/compiler_test.cpp") for row in ("on_gpu", "on_cpu")
    )
    assert on_gpu | on_cpu == declared
    table = (CHECKOUT / "docs/cuda-backend.md").read_text().partition("| Left to the CPU |")[2].partition("\n\n")[0]
    assert set(re.findall(r"`(\w+)`", table)) == on_cpu


@pytest.mark.parametrize("name", BENCHMARK_NETWORKS)
def test_no_plan_of_a_benchmark_network_has_a_step_on_the_cpu(name):
    make, shape = BENCHMARK_NETWORKS[name]
    for request, precision in (("null", "float32"), ("write", "bfloat16"), ("add", "float32")):
        executor = make().simple_bind(GPU, grad_req=request, options={"precision": precision}, data=(1, *shape))
        steps = steps_of(executor.debug_str())
        assert count(steps, "convolution") >= 2
        assert count(steps, "on the CPU") == 0


def test_a_step_on_the_cpu_is_listed_as_that_and_runs_between_graphs():
    before = mx.sym.softmax(mx.sym.cumsum(mx.sym.softmax(mx.sym.var("data"), axis=1), axis=2), axis=1)
    net = mx.sym.cumsum(mx.sym.softmax(mx.sym.contrib.box_nms(before * 9, overlap_thresh=0.1), axis=2), axis=1)
    found, expected = (net.simple_bind(device, grad_req="null", data=(2, 9, 6)) for device in (GPU, mx.cpu()))
    assert count(steps_of(found.debug_str()), "on the CPU") == 1
    for seed in range(4):
        data = noise((2, 9, 6), seed)
        with counting() as counts:
            outputs = found.forward(data=data)
        assert_close({"y": outputs[0].asnumpy()}, {"y": expected.forward(data=data)[0].asnumpy()})
    assert (counts.waits, counts.graph_launches) == (1, 2)


def test_a_residual_network_predicts_with_nothing_between_its_convolutions():
    steps = steps_of(model_of(mx.models.resnet(20), (1, 3, 32, 32)).predictor(device=GPU).explain(data=(1, 3, 32, 32)))
    assert steps[0] == "to channels-last"
    assert count(steps[1:22], "convolution") == 21
    assert count(steps, "add, relu$") == 9
    assert count(steps[22:], "convolution|channels-last|row-major") == 0


def test_a_training_step_has_one_kernel_for_each_job_that_all_parameters_need():
    data = pictures(2, 2, 8)
    trainer = trainer_for(mx.models.resnet(8), data, device=GPU, precision="bfloat16")
    with mx.Profiler() as profiler:
        trainer.step(next(data))
    steps = [f"{step.phase} {step.kernel}" for step in profiler.steps()]
    assert [step.partition(",")[0] for step in steps if step.startswith("update")] == ["update 29 tensors"]
    assert count(steps, "^forward 12 tensors, element-wise cast bfloat16") == 1
    assert count(steps, "^backward 18 tensors") == 1  # The moving averages.
    assert count(steps, "batch norm [^,]*, add, relu") == 3
    assert count(steps, "gate, batch norm gradient") == 4
    assert count(steps, "data gradient.*, add$") == 3
    assert count(steps, " copy$|on the CPU") == 0


@pytest.mark.parametrize(
    ("make", "side"),
    [
        (lambda: mx.models.lenet(dropout=0.3), 16),
        (lambda: mx.models.resnet(8), 9),
        (lambda: mx.models.resnet(8, version=2), 9),
    ],
    ids=["lenet", "resnet", "resnet-v2"],
)
def test_a_network_trains_as_on_the_cpu_while_its_steps_are_replayed(make, side):
    def run(device):
        data = pictures(20, 5, side)
        trainer = trainer_for(make(), data, device=device)
        for batch in data:
            trainer.step(batch)
        return weights_of(trainer) | {"outputs": trainer.outputs()[0]}

    with counting() as counts:
        found = run(GPU)
    assert counts.graph_launches >= 4
    assert_close(found, run(mx.cpu()), 2e-4)


@pytest.mark.parametrize(
    "make",
    [lambda: mx.models.resnet(18), lambda: mx.models.mobilenet(2, multiplier=0.5), lambda: mx.models.se_resnext(50)],
    ids=["resnet18", "mobilenetv2", "se-resnext50"],
)
def test_a_model_predicts_as_on_the_cpu(make):
    scores = make().get_children()[0]
    model, data = model_of(scores, (2, 3, 17, 17)), noise((2, 3, 17, 17))
    predictor = model.predictor(device=GPU)
    assert count(steps_of(predictor.explain(data=data)), "on the CPU") == 0
    found, expected = predictor.run(data)[0], model.predictor().run(data)[0]
    assert np.abs(found - expected).max() < 1e-3 * np.abs(expected[0] - expected[1]).max()


def test_a_prediction_is_one_graph_and_one_wait():
    predictor, data = model_of(network(), (2, 3, 6, 6)).predictor(device=GPU), noise((2, 3, 6, 6))
    counts = count_steps(lambda: predictor.run(data), 5)
    assert (counts.graph_launches, counts.launches, counts.waits, counts.allocations) == (5, 0, 5, 0)


def test_threads_that_share_a_gpu_get_their_own_results_at_changing_batch_sizes():
    model = model_of(network(), (1, 3, 6, 6))

    def run(seed, device=GPU):
        predictor = model.predictor(device=device)
        return np.concatenate(
            [predictor.run(noise((1 + turn % 3, 3, 6, 6), 99 * seed + turn))[0] for turn in range(15)]
        )

    with ThreadPoolExecutor(4) as pool:
        assert_close(dict(enumerate(pool.map(run, range(4)))), {seed: run(seed, mx.cpu()) for seed in range(4)})


@pytest.mark.parametrize("kernel", [(1, 1), (3, 3)])
def test_a_gradient_that_is_added_does_not_get_the_kernel_of_one_that_is_written(kernel):
    """mxnet#11338"""
    net = mx.sym.Convolution(mx.sym.var("data"), kernel=kernel, num_filter=4, name="conv")
    net = mx.sym.FullyConnected(net, num_hidden=3, name="fc")
    values = complete(net, {"data": noise((2, 3, 5, 5))})

    def after_three_passes(request):
        executor = net.simple_bind(GPU, grad_req=request, data=(2, 3, 5, 5))
        for _ in range(3):
            executor.forward(is_train=True, **values)
            executor.backward(mx.nd.ones((2, 3), GPU))
        return {name: each.asnumpy() for name, each in executor.grad_dict.items()}

    written = after_three_passes("write")
    assert_close(after_three_passes("add"), {name: 3 * each for name, each in written.items()}, 1e-4)
    assert_close(after_three_passes("write"), written, 0)


def test_views_at_any_address_are_read_and_written_in_every_run():
    net = mx.sym.var("data")
    for axis in (0, 1, 0, 1):
        net = mx.sym.softmax(net, axis=axis)
    wholes = [mx.nd.zeros((5, 3), GPU) for _ in range(2)]
    executor = net.bind(GPU, [wholes[0][1:4]], [wholes[1][1:4]])
    expected = net.simple_bind(mx.cpu(), data=(3, 3))
    for seed in range(3):
        for each in (executor, expected):
            each.forward(is_train=True, data=noise((3, 3), seed))
            each.backward(mx.nd.array(noise((3, 3), 9)))
        gradient = np.pad(expected.grad_arrays[0].asnumpy(), ((1, 1), (0, 0)))
        assert_close({"gradient": wholes[1].asnumpy()}, {"gradient": gradient}, 1e-7)


def test_tensors_may_have_more_axes_than_a_kernel_has_loops():
    values, other = noise((2,) * 11), noise((2, 1) * 5 + (2,), 1)
    x, axes = mx.nd.array(values, GPU), tuple(range(10, -1, -1))
    found = [mx.nd.transpose(x, axes), mx.nd.broadcast_add(x, mx.nd.array(other, GPU)), mx.nd.sum(x, axis=axes[::2])]
    expected = [values.transpose(axes), values + other, values.sum(axes[::2])]
    assert_close({index: each.asnumpy() for index, each in enumerate(found)}, dict(enumerate(expected)))
