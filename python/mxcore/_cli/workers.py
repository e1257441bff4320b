"""The processes of `mxcore train`, of which there may be one. Rank 0 has the run's files, and does the talking."""

import argparse
import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NoReturn

from mxcore import _launcher, _native
from mxcore._cli.console import CommandError, explain
from mxcore._ranks import gather
from mxcore.base import MXNetError

# Where launchers say which of its machine's ranks a process is. Slurm's is last, since mpiexec may run inside it.
_PLACES_ON_MACHINE = ("MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK", "SLURM_LOCALID")


@dataclass(frozen=True)
class Workers:
    rank: int
    count: int

    def from_first(self, purpose: str, work: Callable[[], object]) -> Any:
        """What `work` returns on rank 0, by way of JSON. If it fails there, all fail."""
        result: dict[str, object] = {}
        try:
            result["value"] = work() if self.rank == 0 else None
        except (CommandError, MXNetError, OSError) as error:
            if self.count == 1:
                raise
            result["error"] = explain(error)
        first = gather(purpose, result)[0]
        if "error" in first:
            raise CommandError(first["error"])
        return first["value"]

    def wait_for_all(self, purpose: str) -> None:
        gather(purpose, None)

    @contextlib.contextmanager
    def one_voice(self) -> Iterator[None]:
        """Meanwhile, only rank 0 is heard."""
        if self.rank == 0:
            yield
            return
        with open(os.devnull, "w") as sink, contextlib.redirect_stdout(sink), contextlib.redirect_stderr(sink):
            yield


def join_workers(flags: argparse.Namespace) -> Workers:
    """With --workers and no launcher, this process becomes mpiexec, which runs the same command that many times."""
    if flags.timeout is not None:
        os.environ["MXCORE_TIMEOUT"] = repr(flags.timeout)
    workers = Workers(*_native.ranks_place())
    if max(workers.count, flags.workers or 1) > 1 and not (flags.kv_store or "dist").startswith(("dist", "nccl")):
        raise CommandError(f"--kv-store {flags.kv_store} is for one process; give dist_sync, dist_async or nccl")
    if flags.workers not in (None, workers.count):
        if workers.count > 1:
            raise CommandError(f"--workers is {flags.workers}, but mpiexec has started {workers.count}")
        _launch(flags.workers, flags.words)
    return workers


def own_devices(flags: argparse.Namespace, workers: Workers) -> list[str] | None:
    """The workers of --workers or of the nccl store take one of --gpus each. Others each take all, as in MXNet."""
    if not flags.gpus:
        devices: list[str] | None = flags.devices
        return devices
    numbers = flags.gpus
    if workers.count > 1 and (flags.workers is not None or flags.kv_store == "nccl"):
        place = next((int(os.environ[name]) for name in _PLACES_ON_MACHINE if name in os.environ), workers.rank)
        numbers = [numbers[place % len(numbers)]]
    return [f"gpu:{number}" for number in numbers]


def _launch(count: int, words: list[str]) -> NoReturn:
    mpiexec = os.fspath(_launcher.mpiexec())
    on_loopback = ["-launcher", "fork", "-hosts", "127.0.0.1", "-iface", "lo"]
    os.execv(mpiexec, [mpiexec, *on_loopback, "-n", str(count), sys.executable, "-m", "mxcore", *words])
