"""The base of metrics, and those that are made of Python."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

from mxcore._dtypes import Array
from mxcore._registry import Registry
from mxcore.base import MXNetError
from mxcore.ndarray.ndarray import NDArray

Arrays: TypeAlias = NDArray | Sequence[NDArray]
Names: TypeAlias = Sequence[str] | None
Measure: TypeAlias = Callable[[Array, Array], Any]
MetricLike: TypeAlias = "str | EvalMetric | Measure | Sequence[MetricLike]"
Kind = TypeVar("Kind", bound="type[EvalMetric]")

_registry: Registry[EvalMetric] = Registry("metric")


def alias(*aliases: str) -> Callable[[Kind], Kind]:
    """Lets `create` make a subclass by its name, and by these."""

    def add(kind: Kind) -> Kind:
        _registry.add(kind, *aliases)
        return kind

    return add


def register(kind: Kind) -> Kind:
    """Lets `create` make a subclass by its name."""
    return alias()(kind)


def create(metric: MetricLike, *args: Any, **kwargs: Any) -> EvalMetric:
    """From a name such as "acc", a function of NumPy labels and predictions, a metric, or a list of these."""
    if isinstance(metric, EvalMetric):
        return metric
    if isinstance(metric, str):
        return _registry.find(metric)(*args, **kwargs)
    if isinstance(metric, type) or not (callable(metric) or isinstance(metric, Iterable)):
        raise TypeError(f'the metric is {metric!r}, expected a name such as "acc", or such as mx.metric.Accuracy()')
    if callable(metric):
        return CustomMetric(metric, *args, **kwargs)
    return CompositeEvalMetric([create(each, *args, **kwargs) for each in metric])


def check_label_shapes(labels: Any, preds: Any, wrap: bool = False, shape: bool = False) -> tuple[Any, Any]:
    """Returns both, having checked that their lengths, or their shapes, agree. `wrap` puts a lone array in a list."""
    sizes = [each.shape if shape else len(each) for each in (labels, preds)]
    if sizes[0] != sizes[1]:
        raise ValueError(f"labels of size {sizes[0]} do not pair with predictions of size {sizes[1]}")
    return (listed(labels), listed(preds)) if wrap else (labels, preds)


def listed(arrays: Arrays | None) -> Sequence[NDArray]:
    return [] if arrays is None else arrays if isinstance(arrays, Sequence) else [arrays]


class EvalMetric:
    """A sum over a count. A subclass defines `update(labels, preds)`, which adds to `sum_metric` and `num_inst`.

    `reset_local` starts a new window for `get`. The global value spans the windows, if the subclass passes
    `has_global_stats=True` and also adds to `global_sum_metric` and `global_num_inst`.
    """

    sum_metric: Any
    num_inst: Any
    global_sum_metric: Any
    global_num_inst: Any
    output_names: Names = None
    label_names: Names = None
    _has_global_stats = False

    def __init__(self, name: str, output_names: Names = None, label_names: Names = None, **kwargs: Any) -> None:
        self.name = str(name)
        self.output_names = output_names
        self.label_names = label_names
        self._has_global_stats = kwargs.get("has_global_stats", False)
        self.reset()

    def update(self, labels: Arrays, preds: Arrays) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define update")

    def update_dict(self, label: Mapping[str, NDArray], pred: Mapping[str, NDArray]) -> None:
        """Updates from arrays by name, of which `label_names` and `output_names` may choose some."""
        self.update(self._chosen(label, self.label_names, "label"), self._chosen(pred, self.output_names, "output"))

    def _chosen(self, arrays: Mapping[str, NDArray], names: Names, noun: str) -> list[NDArray]:
        for name in names or ():
            if name not in arrays:
                raise MXNetError(f'metric "{self.name}": there is no {noun} "{name}" among {", ".join(arrays)}')
        return [arrays[name] for name in (arrays if names is None else names)]

    def reset(self) -> None:
        self.sum_metric = self.global_sum_metric = 0.0
        self.num_inst = self.global_num_inst = 0

    def reset_local(self) -> None:
        if type(self).reset is not EvalMetric.reset and not self._has_global_stats:
            self.reset()  # the subclass keeps its sums in a form of its own, such as lists
        else:
            self.sum_metric, self.num_inst = 0.0, 0

    def get(self) -> tuple[Any, Any]:
        """The name and the value, which is NaN if nothing has been added."""
        return self.name, self.sum_metric / self.num_inst if self.num_inst else math.nan

    def get_global(self) -> tuple[Any, Any]:
        if not self._has_global_stats:
            return self.get()
        return self.name, self.global_sum_metric / self.global_num_inst if self.global_num_inst else math.nan

    def get_name_value(self) -> list[tuple[str, Any]]:
        return _pairs(*self.get())

    def get_global_name_value(self) -> list[tuple[str, Any]]:
        return _pairs(*self.get_global())

    def __str__(self) -> str:
        return f"EvalMetric: {dict(self.get_name_value())}"


def _pairs(names: Any, values: Any) -> list[tuple[str, Any]]:
    return list(zip(*(each if isinstance(each, list) else [each] for each in (names, values)), strict=False))


@alias("composite")
class CompositeEvalMetric(EvalMetric):
    """Several metrics that are updated together."""

    def __init__(
        self,
        metrics: Sequence[MetricLike] | None = None,
        name: str = "composite",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        self.metrics = [create(each) for each in metrics or ()]
        self.name, self.output_names, self.label_names = name, output_names, label_names
        self._has_global_stats = all(each._has_global_stats for each in self.metrics)

    def add(self, metric: MetricLike) -> None:
        self.metrics.append(create(metric))
        self._has_global_stats &= self.metrics[-1]._has_global_stats

    def get_metric(self, index: int) -> EvalMetric:
        return self.metrics[index]

    def update(self, labels: Arrays, preds: Arrays) -> None:
        for metric in self.metrics:
            metric.update(labels, preds)

    def update_dict(self, label: Mapping[str, NDArray], pred: Mapping[str, NDArray]) -> None:
        label, pred = (
            {name: array for name, array in arrays.items() if names is None or name in names}
            for arrays, names in ((label, self.label_names), (pred, self.output_names))
        )
        for metric in self.metrics:
            metric.update_dict(label, pred)

    def reset(self) -> None:
        for metric in self.metrics:
            metric.reset()

    def reset_local(self) -> None:
        for metric in self.metrics:
            metric.reset_local()

    def get(self) -> tuple[Any, Any]:
        return _columns([pair for metric in self.metrics for pair in _pairs(*metric.get())])

    def get_global(self) -> tuple[Any, Any]:
        return _columns([pair for metric in self.metrics for pair in _pairs(*metric.get_global())])


def _columns(pairs: list[tuple[str, Any]]) -> tuple[list[str], list[Any]]:
    return [name for name, _ in pairs], [value for _, value in pairs]


@register
class CustomMetric(EvalMetric):
    """The mean of `feval(label, prediction)`, which takes NumPy arrays and returns a value, or a sum and a count."""

    def __init__(
        self,
        feval: Measure,
        name: str | None = None,
        allow_extra_outputs: bool = False,
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        if name is None:
            name = str(getattr(feval, "__name__", type(feval).__name__))
            name = f"custom({name})" if "<" in name else name
        super().__init__(name, output_names, label_names, has_global_stats=True)
        self._feval = feval
        self._allow_extra_outputs = allow_extra_outputs

    def update(self, labels: Arrays, preds: Arrays) -> None:
        labels, preds = listed(labels), listed(preds)
        if not self._allow_extra_outputs:
            check_label_shapes(labels, preds)
        for label, prediction in zip(labels, preds, strict=False):
            result = self._feval(label.asnumpy(), prediction.asnumpy())
            total, count = result if isinstance(result, tuple) else (result, 1)
            self.sum_metric += total
            self.global_sum_metric += total
            self.num_inst += count
            self.global_num_inst += count


def np(numpy_feval: Measure, name: str | None = None, allow_extra_outputs: bool = False) -> CustomMetric:
    return CustomMetric(numpy_feval, name, allow_extra_outputs)


def add_batch(
    metric: EvalMetric, labels: Mapping[str, NDArray], outputs: Mapping[str, NDArray], rows: int, padding: int
) -> None:
    """Updates a metric from a batch of `rows` samples, without the last `padding`."""
    # Where samples and time steps share an axis, nothing says which of its rows are the padding.
    if padding and all(array.shape[:1] <= (rows,) for array in (*labels.values(), *outputs.values())):
        labels, outputs = (
            {name: array[: rows - padding] if array.shape[:1] == (rows,) else array for name, array in each.items()}
            for each in (labels, outputs)
        )
    metric.update_dict(labels, outputs)
