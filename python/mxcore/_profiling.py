"""Where the time goes."""

import os
from typing import Literal, NamedTuple, Self

from mxcore import _native


class ProfiledStep(NamedTuple):
    """One step of one plan, over all its recorded calls."""

    phase: str
    """One of "forward", "backward", "reduce", "update", "metric", "eager" or "prepare"."""
    node: str
    kernel: str
    device: str
    calls: int
    seconds: float
    """Of all the calls together."""
    flops: float
    """Of one call computed the plain way, for convolutions, matrix products and recurrences. 0 for other steps."""


class Profiler:
    """Times every step that any thread runs, from when it is made until `stop` or the end of its `with` block.

    What it has recorded can be read at any time, also after the block.
    """

    def __init__(self) -> None:
        self._handle = _native.profiler_create()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def start(self) -> None:
        """Goes on recording after `stop`."""
        _native.profiler_start(self._handle)

    def stop(self) -> None:
        _native.profiler_stop(self._handle)

    def steps(self) -> list[ProfiledStep]:
        """In the order in which they first ran."""
        steps = []
        for index in range(_native.profiler_count(self._handle)):
            (phase, node, kernel, device, *_), calls, seconds, flops = _native.profiler_step(self._handle, index)
            steps.append(ProfiledStep(phase, node, kernel, device, calls, seconds, flops))
        return steps

    def table(self, by: Literal["step", "kernel", "phase"] = "step", runs: int = 1) -> str:
        """Milliseconds and GFLOP/s, for people to read. `runs` divides the times, to give those of one run."""
        return _native.profiler_table(self._handle, {"by": by, "runs": str(runs)})[0]

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """Writes the first million calls as a Chrome trace, for Perfetto or chrome://tracing."""
        _native.profiler_save_trace(self._handle, path)
