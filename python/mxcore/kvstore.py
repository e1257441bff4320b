"""The store, through which devices and the ranks of an MPI job keep arrays in step. Also known as mx.kv."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from mxcore import _native
from mxcore._closing import Closeable
from mxcore._options import Path, options_of
from mxcore._refusal import refuse, refuse_given
from mxcore.base import MXNetError
from mxcore.ndarray.ndarray import NDArray
from mxcore.optimizer import LARS, Optimizer, Updater

__all__ = ["KVStore", "create"]

Key: TypeAlias = int | str
Keys: TypeAlias = Key | Sequence[Key]
Arrays: TypeAlias = NDArray | Sequence[NDArray | Sequence[NDArray]]
_Pairs: TypeAlias = list[tuple[Key, NDArray]]


def create(name: str = "local", *, timeout: float | None = None) -> KVStore:
    """A store of the type "local", "device", "nccl", "dist_sync" or "dist_async". The last three join mpiexec's ranks.

    `timeout` is the seconds of silence after which a rank counts as dead: by default MXCORE_TIMEOUT, or else 300.
    """
    if not isinstance(name, str):
        raise TypeError(f"a store's type is a string, not {type(name).__name__}")
    return KVStore(_native.kvstore_create(name, options_of({"timeout": timeout})))


class KVStore(Closeable):
    """Arrays by key. The keys of one store are all integers or all strings.

    A method takes one key with an array, or with a list of them, such as one for each device; or a list of keys with a
    list of those. Many keys in one call travel together, which is faster. Calls take effect in their order, so
    `priority` changes nothing.

    In a distributed store all ranks make the same calls in the same order, with the same keys and shapes. Pulls and
    saves are each rank's own affair, and so are the pushes of "dist_async".
    """

    OPTIMIZER = "optimizer"

    _handle: _native.Kvstore

    def __init__(self, handle: _native.Kvstore) -> None:
        if not isinstance(handle, _native.Kvstore):
            raise TypeError("a KVStore is made by mx.kv.create")
        self._handle = handle
        # Each key's storage, dtype, shape and device.
        self._forms: dict[Key, tuple[str, int, tuple[int, ...], str]] = {}
        self._updater: Updater | None = None
        self._function: Callable[[Any, NDArray, NDArray], object] | None = None

    @property
    def type(self) -> str:
        return _native.kvstore_type(self._handle)

    @property
    def rank(self) -> int:
        return _native.kvstore_rank(self._handle)

    @property
    def num_workers(self) -> int:
        return _native.kvstore_num_workers(self._handle)

    def is_capable(self, capability: str) -> bool:
        if capability.lower() != self.OPTIMIZER:
            raise MXNetError(f'unknown capability "{capability}"; there is "{self.OPTIMIZER}"')
        return True

    def init(self, key: Keys, value: Arrays) -> None:
        """Stores a copy of rank 0's value under each key, which must be new."""
        self._add(self._pairs(key, value), [])

    def broadcast(self, key: Keys, value: Arrays, out: Arrays, priority: int = 0) -> None:
        """`init`, and then `pull`."""
        self._add(self._pairs(key, value), self._pairs(key, out))

    def assign(self, key: Keys, value: Arrays) -> None:
        """Replaces the values of keys that exist by rank 0's, past any optimizer."""
        _native.kvstore_assign(self._handle, _handles(self._pairs(key, value)))

    def push(self, key: Keys, value: Arrays, priority: int = 0) -> None:
        """Sums each key's values, and in a synchronous store those of all ranks.

        The sum is a gradient for the optimizer, or if there is none replaces the stored value.
        """
        self._push(self._pairs(key, value), [])

    def pull(self, key: Keys, out: Arrays | None = None, priority: int = 0, ignore_sparse: bool = True) -> None:
        """Copies the stored values into `out`. Sparse arrays there are passed over, unless not `ignore_sparse`."""
        outs = [pair for pair in self._pairs(key, out) if pair[1].stype == "default" or not ignore_sparse]
        _native.kvstore_pull(self._handle, _handles(outs))

    def pushpull(self, key: Keys, value: Arrays, out: Arrays | None = None, priority: int = 0) -> None:
        """`push`, and then `pull` into `out`, or else into `value`. With no optimizer that is an all-reduce."""
        values = self._pairs(key, value)
        self._push(values, values if out is None else self._pairs(key, out))

    def row_sparse_pull(
        self, key: Keys, out: Arrays | None = None, priority: int = 0, row_ids: Arrays | None = None
    ) -> None:
        """Makes each row-sparse `out` store just some rows. `row_ids` is one array for all, or one for each."""
        outs = self._pairs(key, out)
        ids = [row_ids] if isinstance(row_ids, NDArray) else row_ids
        if ids is not None and len(ids) == 1 and isinstance(ids[0], NDArray):
            handles = [ids[0]._handle] * len(outs)
        else:
            handles = [each._handle for _, each in self._pairs(key, ids)]
        _native.kvstore_row_sparse_pull(self._handle, _handles(outs), handles)

    def barrier(self) -> None:
        """Returns when every rank has called it, and so when all their earlier pushes have been applied."""
        _native.kvstore_barrier(self._handle)

    _barrier = barrier

    def set_optimizer(self, optimizer: Optimizer | None) -> None:
        """Pushes go through the optimizer from now on, with new state. Later changes to it take effect."""
        if not isinstance(optimizer, Optimizer | None):
            raise TypeError(f"expected an mx.optimizer.Optimizer or None, not {type(optimizer).__name__}")
        updater = None if optimizer is None else Updater(optimizer)
        if updater is not None:
            _introduce(updater, list(self._forms))
        _native.kvstore_set_optimizer(self._handle, None if updater is None else updater._handle)
        self._updater, self._function = updater, None

    def _set_updater(self, updater: Callable[[Any, NDArray, NDArray], object]) -> None:
        """A push calls `updater(key, sum, stored)` from now on, which changes `stored` in place."""
        if self.type == "dist_async":
            refuse("an updater written in Python on a parameter server", "use set_optimizer")
        self.set_optimizer(None)
        self._function = updater

    def set_gradient_compression(self, compression_params: Mapping[str, object]) -> None:
        """{"type": "2bit", "threshold": 0.5}, {"type": "bfloat16"} or {"type": "none"}."""
        _native.kvstore_set_gradient_compression(self._handle, options_of(compression_params))

    def save_optimizer_states(self, fname: Path, dump_optimizer: bool = False) -> None:
        """Writes the optimizer's state for all keys. Any one rank may call it."""
        refuse_given(dump_optimizer=dump_optimizer)
        if isinstance(self._function, Updater):
            _native.optimizer_save_state(self._function._handle, fname)
        else:
            _native.kvstore_save_optimizer_states(self._handle, fname)

    def load_optimizer_states(self, fname: Path) -> None:
        """All ranks call it, and only rank 0 reads the file."""
        if isinstance(self._function, Updater):
            _native.optimizer_load_state(self._function._handle, fname)
            self._function._adopt_counts()
            return
        _native.kvstore_load_optimizer_states(self._handle, fname)
        if self._updater is not None:
            self._updater._adopt_counts()

    def _pairs(self, keys: Keys, arrays: Arrays | None) -> _Pairs:
        pairs = list(_flatten(keys, arrays))
        first = next(iter(self._forms), pairs[0][0] if pairs else "")
        for key, _ in pairs:
            if isinstance(key, str) != isinstance(first, str):
                raise MXNetError(
                    f"the keys of a store are all integers or all strings, but it gets {first!r} and {key!r}"
                )
        return pairs

    def _add(self, values: _Pairs, outs: _Pairs) -> None:
        if self._updater is not None:
            _introduce(self._updater, [key for key, _ in values])
        _native.kvstore_broadcast(self._handle, _handles(values), _handles(outs))
        for key, value in values:
            dtype, device = _native.tensor_dtype(value._handle), _native.tensor_device(value._handle)
            self._forms.setdefault(key, (value.stype, dtype, value.shape, device))

    def _push(self, values: _Pairs, outs: _Pairs) -> None:
        if self._function is not None and all(key in self._forms for key, _ in values):
            self._push_through(self._function, values)
            _native.kvstore_pull(self._handle, _handles(outs))
        elif self._updater is None:
            _native.kvstore_pushpull(self._handle, _handles(values), _handles(outs))
        else:
            with self._updater._stepping([key for key, _ in values]):
                _native.kvstore_pushpull(self._handle, _handles(values), _handles(outs))

    def _push_through(self, function: Callable[[Any, NDArray, NDArray], object], values: _Pairs) -> None:
        """The core makes the sums, which replace the stored values until the function's results do."""
        firsts = dict(reversed(values))
        keys = sorted(firsts)
        stored = [(key, NDArray(_native.sparse_zeros(*self._forms[key]))) for key in keys]
        sums = [(key, firsts[key].copy()) for key in keys]
        _native.kvstore_pull(self._handle, _handles(stored))
        _native.kvstore_pushpull(self._handle, _handles(values), _handles(sums))
        try:
            for (key, total), (_, value) in zip(sums, stored, strict=True):
                function(key, total, value)
        finally:
            _native.kvstore_assign(self._handle, _handles(stored))


def _flatten(keys: Any, arrays: Any) -> Iterator[tuple[Key, NDArray]]:
    if isinstance(keys, list | tuple | range):
        if not isinstance(arrays, list | tuple) or len(arrays) != len(keys):
            found = f"a list of {len(arrays)}" if isinstance(arrays, list | tuple) else type(arrays).__name__
            raise MXNetError(f"{len(keys)} keys need a list of as many arrays, or lists of arrays, not {found}")
        for key, each in zip(keys, arrays, strict=True):
            yield from _flatten(key, each)
        return
    if not isinstance(keys, str) and not hasattr(keys, "__index__"):
        raise TypeError(f"a key is an integer or a string, not {type(keys).__name__}")
    key = keys if isinstance(keys, str) else operator.index(keys)
    for array in arrays if isinstance(arrays, list | tuple) else [arrays]:
        if not isinstance(array, NDArray):
            raise TypeError(f"key {key!r} is given {type(array).__name__}, expected an NDArray or a list of them")
        yield key, array


def _handles(pairs: _Pairs) -> list[tuple[str, _native.Tensor]]:
    return [(str(key), array._handle) for key, array in pairs]


def _introduce(updater: Updater, keys: Sequence[Key]) -> None:
    """Gives the core the settings for these keys now, since a server may get pushes before its own rank makes one."""
    optimizer = updater.optimizer
    if isinstance(optimizer, LARS) and any(key in optimizer.idx2name for key in keys):
        refuse("LARS on integer keys that stand for names", "make the names the keys")
    updater._meet({key: str(key) for key in keys})
    updater._prepare(optimizer.num_update)
