"""A module's optimizer and store, which other modules may borrow."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from mxcore import _native
from mxcore._options import Path, options_of
from mxcore.kvstore import KVStore
from mxcore.module._executor_group import ExecutorGroup
from mxcore.optimizer import Updater


class Updates:
    """The reduce and update stages of a step, which the core runs. With a distributed store they are collective."""

    def __init__(self, updater: Updater, store: KVStore | None, options: Mapping[str, object]) -> None:
        self.updater, self.store, self._options = updater, store, options_of(options)
        self._replicas: dict[tuple[str, ...], _native.Replicas] = {}  # by the weights that are trained

    @property
    def is_asynchronous(self) -> bool:
        return self.store is not None and "async" in self.store.type

    def join(self, group: ExecutorGroup, weights: Sequence[str]) -> _native.Replicas:
        """The first call for these trained weights gives all ranks the values of rank 0."""
        trained = _trained(group)
        if trained not in self._replicas:
            store = None if self.store is None else self.store._handle
            self._replicas[trained] = _native.replicas_create(
                group.handles, list(weights), self.updater._handle, store, self._options
            )
        return self._replicas[trained]

    def update(self, group: ExecutorGroup, replicas: _native.Replicas) -> None:
        """With gradients that have been reduced."""
        with self.updater._stepping(self._keys(_trained(group))):
            _native.replicas_update(replicas, group.handles)

    def _keys(self, names: Sequence[str]) -> list[int | str]:
        indices = {name: index for index, name in self.updater.optimizer.idx2name.items()}
        return [indices.get(name, name) for name in names]

    def state_keepers(self) -> tuple[_native.Optimizer | None, _native.Kvstore | None]:
        """The one of the two that has the optimizer's state."""
        if self.store is not None and self.is_asynchronous:
            return None, self.store._handle
        return self.updater._handle, None

    def save_states(self, path: Path) -> None:
        optimizer, store = self.state_keepers()
        if store is None:
            _native.optimizer_save_state(optimizer, path)
        else:
            _native.kvstore_save_optimizer_states(store, path)

    def load_states(self, path: Path) -> None:
        if self.store is not None and self.is_asynchronous and self._replicas:
            _native.kvstore_load_optimizer_states(self.store._handle, path)
        else:
            _native.optimizer_load_state(self.updater._handle, path)
        self.updater._adopt_counts()


def _trained(group: ExecutorGroup) -> tuple[str, ...]:
    gradients = group.execs[0].grad_dict
    return tuple(name for name in group.param_names if gradients[name] is not None)
