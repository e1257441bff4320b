"""Running the contenders of one row, each in its own process, and giving them turns."""

import contextlib
import json
import math
import os
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.agreement import check_agreement
from benchmarks.job import Array, Job
from benchmarks.layers import read_layers
from benchmarks.peers import Command, Peer
from benchmarks.processes import peak_memory, settle
from benchmarks.rows import Row
from tools.cache import CHECKOUT, locked, short_hash
from tools.console import DevError, run

TURN_SECONDS = 0.1  # of the fastest contender, unless one step takes longer
# In a row with a goal, a peer takes no further turns if its best time up to the end of the first round is this many
# times the best of any peer.
OUTCLASSED = 1.3
FEWEST_ROUNDS = 5


@dataclass(frozen=True)
class Length:
    rounds: int
    seconds: (
        float  # after the first round of a row with a goal; no round begins later, once there have been FEWEST_ROUNDS
    )


@dataclass
class Entry:
    """One framework at one setting, and what was measured of it."""

    title: str
    setting: str = ""
    is_ours: bool = False
    version: str = ""
    agreement: str = ""
    imported_bytes: int = 0
    peak_bytes: int = 0
    seconds: list[float] = field(default_factory=list)  # of one step, in each round that it took part in
    slowest: list[float] = field(default_factory=list)  # for serving: the 99th percentile of latency, in each round


class _Runner:
    """The process of an entry."""

    def __init__(self, entry: Entry, command: Command, row: Row, job: Job, scratch: Path) -> None:
        self.entry, self._row, self._job = entry, row, job
        self._command = [*command, row.task, job.folder, str(job.threads), entry.setting]
        self._results_file = scratch / "results.npz"
        self._stack = contextlib.ExitStack()
        self.best_seconds = math.inf

    def start(self) -> dict[str, Array]:
        """Returns the results of the first step."""
        reply = self._launch()
        if "output" in reply:
            return {"output": np.array(reply["output"], np.float32).reshape(self._row.data_shape[0], -1)}
        with np.load(self._results_file) as results:
            return dict(results)

    def turn(self, steps: int) -> Any:
        if self._row.task == "loading":
            self.stop()
            return self._launch()
        print(steps, file=self._process.stdin, flush=True)
        return self._reply()

    def stop(self) -> None:
        self._stack.close()

    def _launch(self) -> Any:
        threads = str(self._job.threads)
        environment = {**os.environ, "MXCORE_THREADS": threads, "OMP_NUM_THREADS": threads}
        environment |= {"ONEDNN_DEFAULT_FPMATH_MODE": "STRICT", "MXNET_SUBGRAPH_BACKEND": "MKLDNN"}
        environment |= {"MXNET_SUBGRAPH_VERBOSE": "0", "PYTHONWARNINGS": "ignore"}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)  # ./dev keeps it in the cache, and PyTorch takes long without
        command, pipe = [*self._command, self._results_file], subprocess.PIPE
        self._process = self._stack.enter_context(
            subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, cwd=CHECKOUT, env=environment)
        )
        reply = self._reply()
        self.entry.version, self.entry.imported_bytes = reply["version"], reply["imported"]
        return reply

    def _reply(self) -> Any:
        line = self._process.stdout.readline() if self._process.stdout else ""
        if not line:
            raise DevError(f"the process of {self.entry.title} ended with status {self._process.wait()}")
        settle(self._process.pid, self.entry.title)
        reply = json.loads(line)
        self.best_seconds = min(self.best_seconds, reply.get("seconds", math.inf))
        self.entry.peak_bytes = max(self.entry.peak_bytes, reply.get("peak", 0), peak_memory(self._process.pid))
        return reply


def prepare_contest(row: Row, job: Job) -> None:
    """Installs or builds the contenders, and writes the files that they read."""
    for entrant in (*row.ours, *row.peers):
        entrant.command()
        for converter in entrant.converters:
            _convert(converter, job)


def hold_contest(row: Row, job: Job, scratch: Path, length: Length) -> list[Entry]:
    """Returns our entries and then the peers'. Nothing is timed unless all their results agree with ours."""
    runners = []
    for entrant in (*row.ours, *row.peers):
        entries = (Entry(entrant.title, setting, entrant in row.ours) for setting in entrant.settings)
        runners += [_Runner(entry, entrant.command(), row, job, scratch) for entry in entries]

    with contextlib.ExitStack() as stack:
        for runner in runners:
            stack.callback(runner.stop)
        ours = runners[0].start()
        layers = read_layers(job.symbol_file) if row.task == "training" else []
        relus = sum(layer.attributes.get("act_type") == "relu" for layer in layers)
        for runner in runners[1:]:
            runner.entry.agreement = check_agreement(runner.entry.title, ours, runner.start(), job, relus)
        _take_turns(runners, row, length)
    return [runner.entry for runner in runners]


def _take_turns(runners: list[_Runner], row: Row, length: Length) -> None:
    steps, deadline = _warm_up(runners, row), math.inf
    for turn in range(length.rounds):
        if turn == 1 and row.goal is not None:
            runners, deadline = _finalists(runners), time.monotonic() + length.seconds * row.time_share
        if turn >= FEWEST_ROUNDS and time.monotonic() > deadline:
            break
        first = turn % len(runners)  # so that nobody always follows the same contender
        for runner in runners[first:] + runners[:first]:
            reply = runner.turn(steps)
            runner.entry.seconds.append(reply["seconds"])
            if row.task == "serving":
                runner.entry.slowest.append(reply["slowest"])


def _warm_up(runners: list[_Runner], row: Row) -> int:
    """Returns the number of steps in a turn."""
    if row.task == "loading":
        return 1  # the first start has filled every cache

    def steps_after(steps: int) -> int:
        fastest: float = min(runner.turn(steps)["seconds"] for runner in runners)
        return row.steps_per_turn or max(round(TURN_SECONDS / fastest), 1)

    steps = steps_after(row.steps_per_turn or 1)
    return steps if steps == 1 else steps_after(steps)


def _finalists(runners: list[_Runner]) -> list[_Runner]:
    limit = OUTCLASSED * min(each.best_seconds for each in runners if not each.entry.is_ours)
    finalists = [each for each in runners if each.entry.is_ours or each.best_seconds <= limit]
    for runner in set(runners) - set(finalists):
        runner.stop()
    return finalists


def _convert(converter: Peer, job: Job) -> None:
    """Has a peer write its files, unless the same code and packages have done so in this folder."""
    marker = job.folder / f"{converter.module}-{_digest(converter)}.done"
    with locked(job.folder / "lock"):
        if not marker.exists():
            for stale in job.folder.glob(f"{converter.module}-*.done"):
                stale.unlink()
            arguments: Command = ["prepare", job.folder, str(job.threads), "", ""]
            run([*converter.command(), *arguments], f"converting the model for {converter.title}", folder=CHECKOUT)
            marker.touch()


def _digest(converter: Peer) -> str:
    sources = (Path(__file__).parent / name for name in ("layers.py", f"contenders/{converter.module}.py"))
    earlier = map(_digest, converter.converters)
    return short_hash(*(each.read_text() for each in sources), *converter.environment.requirements, *earlier)
