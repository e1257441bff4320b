"""What the ranks under mpiexec tell each other in Python. Every rank makes the same calls, in the same order."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from mxcore import _native
from mxcore.metric._built_in import CoreMetric
from mxcore.metric.metric import CompositeEvalMetric, EvalMetric


def gather(purpose: str, value: object) -> list[Any]:
    """Each rank's value, which JSON must be able to hold."""
    sent = json.dumps(value, default=lambda each: np.asarray(each).tolist())
    return [json.loads(each) for each in _native.ranks_gather(purpose, sent)]


def combine_metric(metric: EvalMetric) -> None:
    """Makes the global value cover all ranks. It is for the end of a pass: a second call would count twice."""
    leaves = list(_leaves(metric))
    _native.metric_combine([each._handles[0] for each in leaves if isinstance(each, CoreMetric)])
    for each in leaves:
        purpose = f'the totals of the metric "{each.name}"'
        if isinstance(each, CoreMetric):
            keys = [(True, False), (True, True)]
            if type(each).__module__ != CoreMetric.__module__:  # a subclass may have added to them in Python
                totals = _summed(purpose, [each._added.get(key, 0) for key in keys])
                each._added |= {key: total for key, total in zip(keys, totals, strict=True) if total}
            continue
        names = ("global_sum_metric", "global_num_inst") if each._has_global_stats else ("sum_metric", "num_inst")
        for name, total in zip(names, _summed(purpose, [getattr(each, name, 0) for name in names]), strict=True):
            setattr(each, name, total)


def _leaves(metric: EvalMetric) -> Iterator[EvalMetric]:
    if isinstance(metric, CompositeEvalMetric):
        for each in metric.metrics:
            yield from _leaves(each)
    else:
        yield metric


def _summed(purpose: str, values: list[Any]) -> list[Any]:
    """Each value is a number, or as in a metric of several outputs, a list of them."""
    columns = zip(*gather(purpose, values), strict=True)
    return [sum(map(np.asarray, column), np.asarray(0)).tolist() for column in columns]
