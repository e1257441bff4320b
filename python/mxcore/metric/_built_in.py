"""The metrics that the core computes."""

from __future__ import annotations

from typing import Any

from mxcore import _native
from mxcore._options import options_of
from mxcore.metric.metric import Arrays, EvalMetric, Names, alias, listed, register
from mxcore.ndarray.ndarray import as_tensor


class _Total:
    """One of MXNet's four attributes: what the core has counted, plus what a subclass has added to it in Python."""

    def __init__(self, is_global: bool, is_count: bool) -> None:
        self._is_global, self._is_count = is_global, is_count

    def _counted(self, metric: CoreMetric) -> float:
        total, count = _native.metric_totals(metric._handles[0 if self._is_global else -1])
        return round(count) if self._is_count else total

    def __get__(self, metric: CoreMetric, owner: type) -> Any:
        return self._counted(metric) + metric._added.get((self._is_global, self._is_count), 0)

    def __set__(self, metric: CoreMetric, value: Any) -> None:
        metric._added[self._is_global, self._is_count] = value - self._counted(metric)


class CoreMetric(EvalMetric):
    sum_metric: Any = _Total(is_global=False, is_count=False)
    num_inst: Any = _Total(is_global=False, is_count=True)
    global_sum_metric: Any = _Total(is_global=True, is_count=False)
    global_num_inst: Any = _Total(is_global=True, is_count=True)

    def __init__(self, kind: str, name: str, output_names: Names, label_names: Names, **options: object) -> None:
        vars(self).update(options)
        self._kind, self._options = kind, options_of(options)
        # The first counts since `reset`, and the last since `reset_local`. Until that is called they are one.
        self._handles: list[_native.Metric] = []
        self._added: dict[tuple[bool, bool], Any] = {}
        CoreMetric.reset(self)
        super().__init__(name, output_names, label_names, has_global_stats=True)

    def update(self, labels: Arrays, preds: Arrays) -> None:
        label_tensors = [as_tensor(each, "a label") for each in listed(labels)]
        output_tensors = [as_tensor(each, "a prediction") for each in listed(preds)]
        for handle in self._handles:
            _native.metric_update(handle, label_tensors, output_tensors, 0)

    def reset(self) -> None:
        self._handles = [_native.metric_create(self._kind, self._options)]
        self._added = {}

    def reset_local(self) -> None:
        self._handles = [self._handles[0], _native.metric_create(self._kind, self._options)]
        self._added = {key: value for key, value in self._added.items() if key[0]}

    def get(self) -> tuple[Any, Any]:
        return super().get() if self._added else (self.name, _native.metric_value(self._handles[-1]))

    def get_global(self) -> tuple[Any, Any]:
        if not self._added:
            return self.name, _native.metric_value(self._handles[0])
        return super().get_global() if self.global_num_inst else self.get()

    def __getstate__(self) -> dict[str, Any]:
        """A copy has the settings, and starts empty."""
        return {**vars(self), "_handles": [], "_added": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        CoreMetric.reset(self)


@alias("acc")
class Accuracy(CoreMetric):
    """The share of labels that the highest score along `axis` names."""

    def __init__(
        self, axis: int = 1, name: str = "accuracy", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__("accuracy", name, output_names, label_names, axis=axis)


@alias("top_k_accuracy", "top_k_acc")
class TopKAccuracy(CoreMetric):
    """The share of labels that are among the `top_k` highest scores."""

    def __init__(
        self, top_k: int = 1, name: str = "top_k_accuracy", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__("top_k_accuracy", f"{name}_{top_k}", output_names, label_names, top_k=top_k)


@alias("ce", "cross-entropy")
class CrossEntropy(CoreMetric):
    """The mean of -ln(the label's probability + eps)."""

    def __init__(
        self, eps: float = 1e-12, name: str = "cross-entropy", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__("cross-entropy", name, output_names, label_names, eps=eps)


@alias("nll_loss", "nll-loss")
class NegativeLogLikelihood(CoreMetric):
    """CrossEntropy under another name."""

    def __init__(
        self, eps: float = 1e-12, name: str = "nll-loss", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__("nll-loss", name, output_names, label_names, eps=eps)


@register
class Perplexity(CoreMetric):
    """The exponential of the cross-entropy, over the labels other than `ignore_label`."""

    def __init__(
        self,
        ignore_label: int | None,
        axis: int = -1,
        name: str = "perplexity",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        super().__init__("perplexity", name, output_names, label_names, ignore_label=ignore_label, axis=axis)


@register
class MAE(CoreMetric):
    """The mean absolute error."""

    def __init__(self, name: str = "mae", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__("mae", name, output_names, label_names)


@register
class MSE(CoreMetric):
    """The mean squared error."""

    def __init__(self, name: str = "mse", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__("mse", name, output_names, label_names)


@register
class RMSE(CoreMetric):
    """The root of the mean squared error."""

    def __init__(self, name: str = "rmse", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__("rmse", name, output_names, label_names)


@register
class Loss(CoreMetric):
    """The mean of the outputs, which are losses already."""

    def __init__(self, name: str = "loss", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__("loss", name, output_names, label_names)
