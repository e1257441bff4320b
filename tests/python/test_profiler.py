import json
import threading
import time

import numpy as np
import pytest

import mxcore as mx

PICTURES = np.ones((2, 4, 9, 9), np.float32)
# Two for each multiply-add: an output meets 2 channels of 3x3, and then a class meets 6 x 7 x 7 features.
CONVOLUTION, PRODUCT = 2 * (2 * 6 * 7 * 7) * (2 * 3 * 3), 2 * (2 * 5) * (6 * 7 * 7)


def network(name="conv"):
    net = mx.sym.Convolution(mx.sym.var("data"), kernel=(3, 3), num_filter=6, num_group=2, name=name)
    return mx.sym.SoftmaxOutput(mx.sym.FullyConnected(mx.sym.relu(net), num_hidden=5, name="fc"), name="softmax")


def ready_predictor(name="conv"):
    net, random = network(name), np.random.default_rng(0)
    shapes = zip(net.list_arguments(), net.infer_shape(data=PICTURES.shape)[0], strict=True)
    predictor = mx.Model(net, {name: random.random(shape, np.float32) / 9 for name, shape in shapes}).predictor()
    predictor.run(PICTURES)
    return predictor


def test_a_prediction_has_the_steps_of_its_plan_and_the_same_result():
    predictor = ready_predictor()
    (expected,) = predictor.run(PICTURES)
    start = time.perf_counter()
    with mx.Profiler() as profiler:
        results = [predictor.run(PICTURES)[0] for _ in range(3)]
    elapsed = time.perf_counter() - start
    steps = profiler.steps()
    assert all(np.array_equal(each, expected) for each in results)
    listing = predictor.explain(data=PICTURES).splitlines()[1:]
    assert all(line.endswith(step.kernel) for line, step in zip(listing, steps, strict=True))
    assert {(step.phase, step.device, step.calls) for step in steps} == {("forward", "cpu:0", 3)}
    assert {step.node: step.flops for step in steps if step.flops} == {"conv": CONVOLUTION, "fc": PRODUCT}
    assert 0 < sum(step.seconds for step in steps) < elapsed


def test_a_training_step_has_its_phases():
    data = mx.io.NDArrayIter(PICTURES, np.zeros(2), batch_size=2)
    trainer = mx.Trainer(network(), data, mx.optimizer.SGD(learning_rate=0.1))
    with mx.Profiler() as profiler:
        trainer.step(next(data))
    flops = {}
    for step in profiler.steps():
        flops[step.phase] = flops.get(step.phase, 0) + step.flops
    assert flops["forward"] == CONVOLUTION + PRODUCT
    assert flops["backward"] == CONVOLUTION + 2 * PRODUCT  # The pictures need no gradient.
    assert flops["update"] == 0


def test_each_profiler_records_only_while_it_is_started(no_leaks):
    predictor = ready_predictor()
    first, second = mx.Profiler(), mx.Profiler()
    predictor.run(PICTURES)
    first.stop()
    first.stop()
    predictor.run(PICTURES)
    first.start()
    first.start()
    predictor.run(PICTURES)
    assert [each.steps()[0].calls for each in (first, second)] == [2, 3]
    del first, second
    predictor.run(PICTURES)
    del predictor
    no_leaks()


@pytest.mark.parametrize("by", ["step", "kernel", "phase"])
def test_a_table_adds_up(by):
    predictor = ready_predictor()
    with mx.Profiler() as profiler:
        for _ in range(4):
            predictor.run(PICTURES)
    heading, *lines, total = (line.split() for line in profiler.table(by, runs=4).splitlines())
    seconds = sum(step.seconds for step in profiler.steps()) / 4
    assert heading[:4] == ["ms", "%", "GFLOP/s", "calls"]
    assert float(total[0]) == pytest.approx(1e3 * seconds, abs=1e-3)
    assert float(total[2]) == pytest.approx((CONVOLUTION + PRODUCT) / seconds / 1e9, abs=0.06)
    assert total[3:] == [str(len(profiler.steps())), "total"]
    assert sum(float(line[1]) for line in lines) == pytest.approx(100, abs=0.5)


def test_a_trace_has_each_call_on_its_thread(tmp_path):
    name = 'a "卷积"\\\n'
    predictor = ready_predictor(name)
    with mx.Profiler() as profiler:
        predictor.run(PICTURES)
        thread = threading.Thread(target=predictor.run, args=[PICTURES])
        thread.start()
        thread.join()
    profiler.save_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_bytes())["traceEvents"]
    assert len(events) == 2 * len(profiler.steps())
    assert [(each["name"], each["tid"]) for each in events if each["args"]["flops"] == CONVOLUTION] == [
        (name, 0),
        (name, 1),
    ]
    assert {(each["ph"], each["cat"]) for each in events} == {("X", "forward")}
    times = np.array([(each["ts"], each["ts"] + each["dur"]) for each in events])
    assert np.diff(times.ravel()).min() > -0.01
    assert np.diff(times).sum() == pytest.approx(1e6 * sum(step.seconds for step in profiler.steps()), abs=0.1)


def test_an_empty_profile_and_wrong_requests(tmp_path):
    with mx.Profiler() as profiler:
        pass
    assert profiler.steps() == []
    assert profiler.table().splitlines()[-1].split() == ["0.000", "0.0", "0", "total"]
    profiler.save_trace(tmp_path / "empty.json")
    assert json.loads((tmp_path / "empty.json").read_text())["traceEvents"] == []
    with pytest.raises(mx.MXNetError, match="kernel"):
        profiler.table("layer")
    with pytest.raises(mx.MXNetError, match="runs"):
        profiler.table(runs=0)
    with pytest.raises(mx.MXNetError, match="no such file or folder"):
        profiler.save_trace(tmp_path / "absent" / "trace.json")
