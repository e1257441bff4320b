"""What the benchmark and a contender's process agree on."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]

LEARNING_RATE = 0.01
MOMENTUM = 0.9
WEIGHT_DECAY = 1e-4  # of names that end in _weight or _gamma

# The image row.
PHOTOGRAPHS = 256
BATCH_SIZE = 32
SIDE = 224
AREAS = (0.08, 1.0)
RATIOS = (3 / 4, 4 / 3)
MEANS = (123.68, 116.779, 103.939)
DEVIATIONS = (58.393, 57.12, 57.375)

# The row of sparse pushes and pulls.
TABLE_SHAPE = (200_000, 64)


@dataclass(frozen=True)
class Job:
    folder: Path
    threads: int
    setting: str = ""

    @property
    def rank(self) -> int:
        return int(os.environ.get("PMI_RANK", "0"))

    @property
    def ranks(self) -> int:
        return int(os.environ.get("PMI_SIZE", "1"))

    @property
    def devices(self) -> int:
        return int(os.environ.get("BENCHMARK_DEVICES", "1"))

    @property
    def checkpoint_prefix(self) -> str:
        return str(self.folder / "network")

    @property
    def symbol_file(self) -> Path:
        return self.folder / "network-symbol.json"

    def onnx_file(self, one_image: bool = False) -> Path:
        """The network for the whole batch, or for one image of it."""
        return self.folder / ("one-image.onnx" if one_image and self.batch_size > 1 else "network.onnx")

    @property
    def batch_size(self) -> int:
        return len(np.load(self.folder / "data.npy", mmap_mode="r"))

    @property
    def raw_input_file(self) -> Path:
        """The rank and extents of "data" as int64 and then its elements, for programs that have no NumPy."""
        return self.folder / "data.raw"

    def photograph(self, index: int) -> Path:
        return self.folder / f"{index}.jpg"

    def records(self, copies: int, suffix: str) -> Path:
        """The ".rec" or ".idx" file that has each photograph that many times."""
        return self.folder / f"photographs-{copies}{suffix}"

    def array(self, name: str) -> Array:
        """A weight, a moving statistic, "data" or "softmax_label"."""
        values: Array = np.load(self.folder / f"{name}.npy")
        return values


@dataclass(frozen=True)
class Contender:
    version: str
    step: Callable[[], object]  # the work that is timed; it is complete on return
    # After a step: its outputs as `named_outputs` has them, and for training each weight by name.
    results: Callable[[], dict[str, Array]]


def named_outputs(outputs: Iterable[Array]) -> dict[str, Array]:
    return {f"output {number}" if number else "output": values for number, values in enumerate(outputs)}
