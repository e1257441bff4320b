"""The Python side of metrics. The core's tests judge the numbers."""

import copy
import math

import numpy as np
import pytest

import mxcore as mx
from mxcore import nd

LABELS, SCORES = nd.array([0, 1]), nd.array([[0.8, 0.2], [0.6, 0.4]])


def test_metrics_by_name():
    composite = mx.metric.create(["acc", "ce", "nll_loss", "loss", mx.metric.Perplexity(ignore_label=1)])
    assert all(math.isnan(value) for value in composite.get()[1])
    composite.update([LABELS], [SCORES])
    entropy = -math.log(0.8 * 0.4) / 2
    expected = {"accuracy": 0.5, "cross-entropy": entropy, "nll-loss": entropy, "loss": 0.5, "perplexity": 1.25}
    assert dict(composite.get_name_value()) == pytest.approx(expected)


def test_a_local_reset_keeps_the_global_value():
    metric = mx.metric.RMSE()
    metric.update(nd.zeros(2), nd.full(2, 3))
    metric.reset_local()
    metric.update(np.zeros(2), np.full(2, 5.0))
    assert (metric.get()[1], metric.get_global()[1], metric.num_inst, metric.global_num_inst) == (5, 4, 1, 2)
    assert copy.deepcopy(metric).num_inst == 0


def test_a_subclass_of_a_built_in_metric_may_count_for_itself():
    class Doubled(mx.metric.Accuracy):
        def update(self, labels, preds):
            super().update(labels, preds)
            self.num_inst += len(labels[0])

    metric = Doubled(output_names=["second"])
    metric.update_dict({"label": LABELS}, {"first": None, "second": SCORES})
    assert metric.get() == ("accuracy", 0.25)


def test_a_metric_with_lists_of_sums_survives_speedometer():
    class Pair(mx.metric.EvalMetric):
        def reset(self):
            self.sum_metric, self.num_inst = [0, 0], [0, 0]

        def get(self):
            return ["first", "second"], self.sum_metric

    metric = mx.metric.create([Pair("pair"), "acc"])
    metric.get_metric(0).sum_metric[1] = 3
    assert metric.get_global_name_value()[:2] == [("first", 0), ("second", 3)]
    metric.reset_local()
    assert metric.get_metric(0).sum_metric == [0, 0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mx.metric.create("acuracy"), 'did you mean "accuracy"'),
        (lambda: mx.metric.Accuracy().update([nd.zeros(3)], [SCORES]), "accuracy"),
        (lambda: mx.metric.Accuracy(output_names=["fc"]).update_dict({}, {"out": SCORES}), 'no output "fc"'),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(mx.MXNetError, match=message):
        call()
