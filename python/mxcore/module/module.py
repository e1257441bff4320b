"""Module: a symbol with its executors, its weights and its optimizer."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from mxcore import _native
from mxcore import kvstore as kv
from mxcore._dtypes import Shape
from mxcore._options import Path
from mxcore._printable import printable
from mxcore._refusal import refuse_given
from mxcore._seeds import next_seed
from mxcore.base import MXNetError
from mxcore.context import Device, _device_names, cpu
from mxcore.executor import Arrays, Executor, Requests, copy_weights, named_requests
from mxcore.initializer import AnyInitializer, _fill
from mxcore.io.io import DataBatch, DataDesc, Descriptions, _expect_batch, described
from mxcore.metric.metric import EvalMetric, add_batch
from mxcore.model import Weights, _numbered, _save_files, load_checkpoint
from mxcore.module._executor_group import ExecutorGroup
from mxcore.module._updates import Updates
from mxcore.module.base_module import DEFAULT_INITIALIZER, DEFAULT_OPTIMIZER_PARAMS, BaseModule, OptimizerParams
from mxcore.ndarray.ndarray import NDArray, expect_weights
from mxcore.optimizer import Optimizer, Updater, create
from mxcore.symbol.symbol import Symbol, handle_of

_LOSS_SCALE_OPTIONS = ("loss_scale", "loss_scale_period")


class Module(BaseModule):
    """Every argument of `symbol` that is not data or a label is a parameter.

    With a list of contexts each runs a slice of every batch, in proportion to `work_load_list`.
    `threads` bounds the threads of them all; by default it follows the CPUs that the process may use. Other keywords
    are the core's options, such as `precision`, `loss_scale`, `deterministic` and `cudnn_tune`.
    """

    def __init__(
        self,
        symbol: Symbol,
        data_names: Sequence[str] | None = ("data",),
        label_names: Sequence[str] | None = ("softmax_label",),
        logger: Any = logging,
        context: Device = None,
        work_load_list: Sequence[float] | None = None,
        fixed_param_names: Sequence[str] | None = None,
        state_names: None = None,
        group2ctxs: None = None,
        compression_params: Mapping[str, Any] | None = None,
        *,
        threads: int | None = None,
        **options: object,
    ) -> None:
        super().__init__(logger)
        refuse_given(state_names=state_names, group2ctxs=group2ctxs)
        handle_of(symbol, "the module's graph")
        self._symbol, self._threads = symbol, threads
        self._update_options = {"threads": threads} | {key: options.pop(key, None) for key in _LOSS_SCALE_OPTIONS}
        self._options = options
        self._devices = _device_names(cpu() if context is None else context)
        self._workloads = [1.0] * len(self._devices) if work_load_list is None else list(work_load_list)
        if len(self._workloads) != len(self._devices) or min(self._workloads) <= 0:
            raise MXNetError(f"work_load_list is {self._workloads}, expected a positive number for each context")
        self._compression_params = compression_params
        arguments = symbol.list_arguments()
        self._data_names = _known_names("data_names", data_names, arguments)
        self._fixed_param_names = _known_names("fixed_param_names", fixed_param_names, arguments)
        self._label_names = _known_names("label_names", label_names, arguments, strict=False)
        self._param_names = [name for name in arguments if name not in (*self._data_names, *self._label_names)]
        self._data_shapes: list[DataDesc] = []
        self._label_shapes: list[DataDesc] | None = None
        self._group: ExecutorGroup | None = None
        self._updates: Updates | None = None
        self._optimizer: Optimizer | None = None
        self._updater: Updater | None = None
        self._padding = 0
        # From `load`, until `bind` and `init_optimizer` have somewhere to put them.
        self._loaded_weights: tuple[Weights, Weights] | None = None
        self._loaded_states_path: str | None = None

    @classmethod
    def load(cls, prefix: Path, epoch: int, load_optimizer_states: bool = False, **kwargs: Any) -> Self:
        """A module with the weights of a checkpoint, still to be bound. Other keywords are the constructor's."""
        symbol, parameters, states = load_checkpoint(prefix, epoch)
        module = cls(symbol, **kwargs)
        module._loaded_weights, module.params_initialized = (parameters, states), True
        if load_optimizer_states:
            module._loaded_states_path = _numbered(prefix, epoch, "states")
        return module

    def save_checkpoint(
        self, prefix: Path, epoch: int, save_optimizer_states: bool = False, remove_amp_cast: bool = True
    ) -> None:
        updates = self._ready_updates() if save_optimizer_states else None
        keepers = (None, None) if updates is None else updates.state_keepers()
        _save_files(prefix, epoch, self._symbol, *self.get_params(), *keepers)
        if updates is not None:
            logging.info('Saved optimizer state to "%s"', _numbered(prefix, epoch, "states"))

    @property
    def data_names(self) -> list[str]:
        return self._data_names

    @property
    def label_names(self) -> list[str]:
        return self._label_names

    @property
    def output_names(self) -> list[str]:
        return self._symbol.list_outputs()

    @property
    def data_shapes(self) -> list[DataDesc]:
        self._bound()
        return self._data_shapes

    @property
    def label_shapes(self) -> list[DataDesc] | None:
        self._bound()
        return self._label_shapes

    @property
    def output_shapes(self) -> list[tuple[str, Shape]]:
        return list(zip(self.output_names, self._bound().output_shapes(), strict=True))

    def bind(
        self,
        data_shapes: Descriptions,
        label_shapes: Descriptions | None = None,
        for_training: bool = True,
        inputs_need_grad: bool = False,
        force_rebind: bool = False,
        shared_module: Module | None = None,
        grad_req: Requests = "write",
    ) -> None:
        """Makes the executors. With `shared_module`, it uses that module's very weights, and its optimizer."""
        if self.binded and not force_rebind:
            self.logger.warning("Already bound, ignoring bind()")
            return
        if inputs_need_grad and not for_training:
            raise MXNetError("inputs_need_grad needs for_training")
        data, labels = described(data_shapes), described(label_shapes)
        if sorted(each.name for each in data) != sorted(self._data_names):
            raise MXNetError(f"the data is named {[each.name for each in data]}, but data_names is {self._data_names}")
        arguments = self._symbol.list_arguments()
        for each in labels:
            if each.name not in self._label_names and each.name in self._param_names:
                raise MXNetError(f'the label "{each.name}" is not in label_names, which is {self._label_names}')

        learning = {name for name in self._param_names if name not in self._fixed_param_names and not _is_label(name)}
        learning |= set(self._data_names if inputs_need_grad else ())
        if isinstance(grad_req, Mapping):
            grad_req = {**dict.fromkeys(learning, "write"), **grad_req}
        requests = named_requests(grad_req, arguments) if for_training else {}
        requests = {name: word for name, word in requests.items() if name in learning}
        donor = self if shared_module is None and self.binded else shared_module
        values: list[Weights] = [{} for _ in self._devices]
        if donor is not None:
            if donor._devices != self._devices:
                raise MXNetError(f"shared_module is on {donor._devices}, but this module is on {self._devices}")
            names = [name for name in self._weight_names() if not _is_label(name)]
            values = [{name: held[name] for name in names if name in held} for held in donor._weights()]
        group = ExecutorGroup(
            self._symbol,
            self._devices,
            self._workloads,
            data + labels,
            param_names=self._param_names,
            requests=requests,
            values=values,
            threads=self._threads,
            options=self._options,
        )
        if self._loaded_weights is not None:
            weights = self._loaded_weights[0] | self._loaded_weights[1]
            self._require_all(weights)
            for executor in group.execs:
                copy_weights(group.weights(executor), weights)

        self._group, self._loaded_weights, self.binded = group, None, True
        self._data_shapes, self._label_shapes = data, labels or None
        self.for_training, self.inputs_need_grad = for_training, inputs_need_grad
        if shared_module is not None:
            self.params_initialized = shared_module.params_initialized
            if shared_module.optimizer_initialized:
                self.borrow_optimizer(shared_module)

    def reshape(self, data_shapes: Descriptions, label_shapes: Descriptions | None = None) -> None:
        """Gives the inputs other shapes, which `forward` also does by itself. The weights and the optimizer stay."""
        group, labels = self._bound(), described(label_shapes)
        arguments = group.execs[0].arg_dict
        inputs = described(data_shapes) + [each for each in labels if each.name in arguments]
        Executor._check_names(dict(inputs), arguments, "input")
        shapes = {each.name: tuple(each.shape) for each in inputs}
        group.reshape(shapes, [name for name in self._label_names if name in arguments and name not in shapes])
        self._data_shapes = _as_bound(self._data_shapes, group)
        self._label_shapes = _as_bound(labels or self._label_shapes or [], group) or None

    def init_params(
        self,
        initializer: AnyInitializer | None = DEFAULT_INITIALIZER,
        arg_params: Mapping[str, NDArray] | None = None,
        aux_params: Mapping[str, NDArray] | None = None,
        allow_missing: bool = False,
        force_init: bool = False,
        allow_extra: bool = False,
    ) -> None:
        """Copies the weights that are given, and has the initializer fill the rest.

        A dict that is given must have all its weights, unless `allow_missing`.
        """
        if self.params_initialized and not force_init:
            warnings.warn("the parameters have values already; pass force_init=True to replace them", stacklevel=2)
            return
        expect_weights(arg_params or {}, "arg_params")
        expect_weights(aux_params or {}, "aux_params")
        (targets, *others), given = self._weights(), {**(arg_params or {}), **(aux_params or {})}
        if not allow_missing:
            states = self._bound().aux_names
            optional = [name for name in targets if (aux_params if name in states else arg_params) is None]
            self._require_all([*given, *(optional if initializer is not None or self.params_initialized else ())])
        copy_weights(targets, given)
        missing = {name: array for name, array in targets.items() if name not in given and not _is_label(name)}
        if missing and initializer is not None:
            _fill(initializer, self._symbol, missing, next_seed("initializer"))
        elif missing and not self.params_initialized:
            warnings.warn(f"these weights were not given, and are zeros: {printable(', '.join(missing))}", stacklevel=3)
        for other in others:
            copy_weights(other, targets)
        self.params_initialized = True

    def _require_all(self, given: Sequence[str] | Mapping[str, object]) -> None:
        present = set(given)
        if missing := [name for name in self._weight_names() if name not in present and not _is_label(name)]:
            others = f" and {len(missing) - 5} more" if len(missing) > 5 else ""
            is_stored = present & {f"arg:{missing[0]}", f"aux:{missing[0]}"}
            advice = '; take "arg:" and "aux:" off the names, as mx.model.load_checkpoint does' if is_stored else ""
            raise MXNetError(f"no value was given for the weights {', '.join(missing[:5])}{others}{advice}")

    def get_params(self) -> tuple[Weights, Weights]:
        """Copies of the parameters and of the auxiliary states, on the CPU."""
        if self._loaded_weights is not None:
            return self._loaded_weights
        group = self._ready()
        arrays = group.execs[0].arg_dict
        parameters = {name: arrays[name].copyto(cpu()) for name in self._param_names if not _is_label(name)}
        return parameters, group.mean_statistics()

    def init_optimizer(
        self,
        kvstore: str | kv.KVStore | None = "local",
        optimizer: str | Optimizer = "sgd",
        optimizer_params: OptimizerParams = DEFAULT_OPTIMIZER_PARAMS,
        force_init: bool = False,
    ) -> None:
        """An optimizer that is given by name gets `rescale_grad` 1 / batch size by default. An object keeps its own.

        With a distributed store, every worker takes rank 0's weights; and if it is synchronous, the batch size is that
        of all the workers together.
        """
        group = self._ready()
        if self.optimizer_initialized and not force_init:
            self.logger.warning("optimizer already initialized, ignoring...")
            return
        store = kv.create(kvstore) if isinstance(kvstore, str) else kvstore
        if store is not None and not isinstance(store, kv.KVStore):
            raise TypeError(f"kvstore is of type {type(store).__name__}, expected a KVStore, its type's name, or None")
        if store is not None and self._compression_params and store.num_workers > 1:
            store.set_gradient_compression(self._compression_params)
        workers = 1 if store is None or "async" in store.type else store.num_workers
        names, mean = dict(enumerate(self._param_names)), 1.0 / (group.rows * workers)
        if isinstance(optimizer, str):
            settings = {"rescale_grad": mean, "sym": self._symbol, "param_idx2name": names, **dict(optimizer_params)}
            optimizer = create(optimizer, **settings)
        elif isinstance(optimizer, Optimizer) and optimizer.rescale_grad != mean:
            message = f"the optimizer's rescale_grad is {optimizer.rescale_grad}, not 1 / batch size = {mean}"
            warnings.warn(message, stacklevel=2)
        updater = Updater(optimizer, threads=self._threads)
        optimizer.idx2name = optimizer.idx2name or names
        updates = Updates(updater, store, self._update_options)
        if self._loaded_states_path is not None:
            updates.load_states(self._loaded_states_path)
        self._join(updates)
        self._adopt(updates)
        self._loaded_states_path = None

    def borrow_optimizer(self, shared_module: Module) -> None:
        """Uses the optimizer of another module, with its state and its store."""
        self._adopt(shared_module._ready_updates())

    def _adopt(self, updates: Updates) -> None:
        self._updates, self._updater, self._optimizer = updates, updates.updater, updates.updater.optimizer
        self._kvstore, self.optimizer_initialized = updates.store, True

    def _join(self, updates: Updates) -> _native.Replicas:
        group = self._ready()
        return updates.join(group, [name for name in (*group.param_names, *group.aux_names) if not _is_label(name)])

    def save_optimizer_states(self, fname: Path) -> None:
        self._ready_updates().save_states(fname)

    def load_optimizer_states(self, fname: Path) -> None:
        """Restores the update counts too, so a schedule goes on from where it was."""
        self._ready_updates().load_states(fname)

    def forward(self, data_batch: DataBatch, is_train: bool | None = None) -> None:
        """Runs on a batch of any size. `is_train` is `for_training` by default."""
        group = self._ready()
        _expect_batch(data_batch)
        if len(data_batch.data) != len(self._data_shapes):
            raise MXNetError(f"the batch has {len(data_batch.data)} data arrays, expected {self._data_names}")
        inputs = {each.name: array for each, array in zip(self._data_shapes, data_batch.data, strict=True)}
        given = zip(self._bound_label_names(), getattr(data_batch, "label", None) or (), strict=False)
        labels = {name: array for name, array in given if name in group.execs[0].arg_dict}
        training = self.for_training if is_train is None else is_train
        try:
            self._feed(inputs | labels)
        except MXNetError:
            if training or self._label_shapes or not labels:
                raise
            self._feed(inputs)  # it was bound without labels, so those of the batch may be for something else
        self._padding = getattr(data_batch, "pad", None) or 0
        group.forward(training)

    def _feed(self, inputs: Mapping[str, NDArray]) -> None:
        group, shapes = self._bound(), {name: np.shape(array) for name, array in inputs.items()}
        if any(group.shape_of(name) != shape for name, shape in shapes.items()):
            self.reshape(shapes)
        group.feed(inputs)

    def backward(self, out_grads: NDArray | Arrays | None = None) -> None:
        """Leaves each device its own gradients, which a script may change before `update`."""
        if not self.for_training:
            raise MXNetError("backward needs a module that was bound with for_training=True")
        self._ready().backward(out_grads)

    def update(self) -> None:
        """Sums the gradients of all devices and synchronous workers into the first device's, and steps along them."""
        group, updates = self._ready(), self._ready_updates()
        replicas = self._join(updates)
        _native.replicas_reduce(replicas, group.handles)
        updates.update(group, replicas)

    def _train_on(self, data_batch: DataBatch) -> None:
        """Reduces during the backward pass, unless someone's own code may come between the stages."""
        stages = ("forward_backward", "backward", "update")
        is_plain = all(getattr(getattr(self, name), "__func__", None) is getattr(Module, name) for name in stages)
        if not is_plain or not self.for_training:
            super()._train_on(data_batch)
            return
        self.forward(data_batch, is_train=True)
        group, updates = self._ready(), self._ready_updates()
        if len(group.busy) < len(group.execs):
            self.backward()
            self.update()
            return
        replicas = self._join(updates)
        _native.replicas_backward(replicas, group.handles)
        updates.update(group, replicas)

    def _finish_epoch(self) -> None:
        group = self._ready()
        if len(group.execs) > 1:
            means = group.mean_statistics()
            for executor in group.execs:
                copy_weights(executor.aux_dict, means)

    def update_metric(self, eval_metric: EvalMetric, labels: Sequence[Any] | None, pre_sliced: bool = False) -> None:
        """Adds the outputs of the last `forward` to a metric, without that batch's padded rows."""
        group, names = self._ready(), self._bound_label_names()
        labels = [labels] if isinstance(labels, NDArray) else labels
        for device, (executor, rows) in enumerate(group.busy):
            count = rows.stop - rows.start
            padding = min(max(rows.stop - (group.rows - self._padding), 0), count)
            if padding == count > 0:
                continue
            arrays = labels[device] if labels and pre_sliced else labels or ()
            named = {names[index] if index < len(names) else str(index): each for index, each in enumerate(arrays)}
            if not pre_sliced:
                named = {name: group.rows_of(name, array, rows) for name, array in named.items()}
            add_batch(eval_metric, named, executor.output_dict, count, padding)

    def get_outputs(self, merge_multi_context: bool = True) -> list[Any]:
        """Each output, or without merging a list of each device's part. The next pass overwrites what is not merged."""
        return self._ready().outputs(merge_multi_context)

    def get_input_grads(self, merge_multi_context: bool = True) -> list[Any]:
        if not self.inputs_need_grad:
            raise MXNetError("get_input_grads needs a module that was bound with inputs_need_grad=True")
        return self._ready().input_gradients(self._data_names, merge_multi_context)

    # Private in MXNet too, but scripts use them, having no other way to a module's own arrays.

    @property
    def _exec_group(self) -> ExecutorGroup:
        return self._bound()

    @property
    def _arg_params(self) -> Weights:
        return self.get_params()[0]

    @property
    def _aux_params(self) -> Weights:
        return self.get_params()[1]

    def _bound_label_names(self) -> list[str]:
        return [each.name for each in self._label_shapes] if self._label_shapes else self._label_names

    def _weight_names(self) -> list[str]:
        return [*self._param_names, *self._symbol.list_auxiliary_states()]

    def _weights(self) -> list[Weights]:
        """Those of each device."""
        group = self._bound()
        return [group.weights(each) for each in group.execs]

    def _bound(self) -> ExecutorGroup:
        if self._group is None:
            raise MXNetError("the module is not bound; call bind first")
        return self._group

    def _ready(self) -> ExecutorGroup:
        group = self._bound()
        if not self.params_initialized:
            raise MXNetError("the module has no weights; call init_params or set_params first")
        return group

    def _ready_updates(self) -> Updates:
        if self._updates is None:
            raise MXNetError("the module has no optimizer; call init_optimizer first")
        return self._updates


def _known_names(what: str, names: Sequence[str] | None, arguments: list[str], strict: bool = True) -> list[str]:
    listed = [names] if isinstance(names, str) else list(names or ())
    for name in listed:
        if name not in arguments:
            inputs = [each for each in arguments if not each.endswith(("_weight", "_bias", "_gamma", "_beta"))]
            message = f'{what} has "{name}", which is no argument of the symbol; its inputs are {", ".join(inputs)}'
            if strict:
                raise MXNetError(message)
            warnings.warn(printable(message), stacklevel=3)
    return listed


def _is_label(parameter: str) -> bool:
    """Scripts that only predict pass label_names=None, which makes a loss's label a parameter that no file holds."""
    return parameter == "label" or parameter.endswith("_label")


def _as_bound(inputs: list[DataDesc], group: ExecutorGroup) -> list[DataDesc]:
    bound = group.execs[0].arg_dict
    return [
        DataDesc(each.name, group.shape_of(each.name), each.dtype, each.layout) if each.name in bound else each
        for each in inputs
    ]
