"""What all the checks' processes share. It does not import mxcore, since PyTorch is timed without it."""

import json
import os
import statistics
import sys
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
# On the test plug-in, which computes on the CPU, and slowly.
IS_REHEARSAL = "GPU_CHECK_REHEARSAL" in os.environ


def size(real, rehearsed):
    return rehearsed if IS_REHEARSAL else real


def finish(summary, verdict="passed"):
    Path("result.json").write_text(json.dumps([verdict, summary]))
    sys.exit()


def expect(condition, complaint):
    if not condition:
        sys.exit(complaint)


@dataclass(frozen=True)
class Timing:
    is_excited: bool
    depth: int
    is_training: bool
    batch: int

    @property
    def shape(self):
        return (self.batch, 3, size(224, 32), size(224, 32))


TIMINGS = {
    "resnet-50-inference-1": Timing(False, 50, False, 1),
    "resnet-50-inference": Timing(False, 50, False, size(64, 2)),
    "resnet-50-training": Timing(False, 50, True, size(128, 2)),
    "se-resnext-152-training": Timing(True, 152, True, size(32, 2)),
}


def milliseconds(step, wait):
    """The median time of a step over several rounds, after the steps in which kernels are chosen and recorded."""

    def each_of(count):
        began = time.perf_counter()
        for _ in range(count):
            step()
        wait()
        return (time.perf_counter() - began) / count

    if IS_REHEARSAL:
        return 1000 * each_of(1)
    each_of(6)
    count = max(round(0.5 / each_of(3)), 3)
    return 1000 * statistics.median(each_of(count) for _ in range(5))
