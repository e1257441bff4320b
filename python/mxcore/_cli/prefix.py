"""What a run's --model-prefix holds already, and whether the run may write there."""

import argparse
import contextlib
import glob
import itertools
import os
import pathlib
from dataclasses import dataclass

from mxcore import symbol as sym
from mxcore._cli.console import CommandError, explain
from mxcore._cli.training_data import TrainingData
from mxcore._cli.training_log import NoLog, TrainingLog
from mxcore._cli.workers import Workers
from mxcore._serving import Model
from mxcore.ndarray import NDArray, zeros


@dataclass(frozen=True)
class Start:
    """Where a run takes its first weights from."""

    continues: bool = False  # from a checkpoint of the prefix
    number: int | None = None  # of that checkpoint, unless it is the last whole one
    imports: bool = False  # whether that checkpoint has no state that a trainer can resume
    preprocessing: dict[str, str] | None = None  # that of the prefix's graph; empty for MXNet's


def find_start(flags: argparse.Namespace) -> Start:
    """A run must not write over another's files, or leave a later checkpoint to be taken for its last."""
    prefix, number = flags.model_prefix, flags.load_epoch
    if prefix is None or flags.test_io:
        return Start()
    if os.path.basename(prefix) in ("", ".", "..") or prefix.endswith((".params", ".json", ".states")):
        raise CommandError(f'--model-prefix "{prefix}" is not the start of a file\'s name, such as run/model')
    found = checkpoints_of(prefix)
    if number is not None and number not in found:
        others = f"; the last is {max(found)}" if found else ""
        raise CommandError(f'--load-epoch: there is no "{prefix}-{number:04d}.params"{others}')
    if not found:
        return Start()
    last = max(found)
    if number != last and not flags.resume:
        later = "exists" if number is None else f"is later than --load-epoch {number}"
        raise CommandError(f'"{found[last]}" {later}; add --resume to go on from it, or use another --model-prefix')
    if not any(_has_state(prefix, each) for each in found) and number != last:
        raise CommandError(
            f'"{found[last]}" has no state to resume; to go on from its weights, give --load-epoch {last}'
        )
    if number != last:
        return Start(True, None, False, _preprocessing(prefix))
    return Start(True, last, not _has_state(prefix, last), _preprocessing(prefix))


def checkpoints_of(prefix: str) -> dict[int, str]:
    start = prefix + "-"
    paths = glob.glob(glob.escape(start) + "*.params")
    numbers = {path: path.removeprefix(start).removesuffix(".params") for path in paths}
    return {int(digits): path for path, digits in numbers.items() if digits.isdecimal()}


def _has_state(prefix: str, number: int) -> bool:
    """MXNet's files of that name are pickles."""
    for suffix in ("states", "states.pending"):
        with contextlib.suppress(FileNotFoundError), open(f"{prefix}-{number:04d}.{suffix}", "rb") as file:
            if file.read(8) == b"MXCSTATE":
                return True
    return False


def _preprocessing(prefix: str) -> dict[str, str]:
    """From the graph alone, since the last weights may be damaged, and a resume then takes earlier ones."""
    lines = sym.load(f"{prefix}-symbol.json").attr_dict().get("data", {}).get("__preprocessing__", "").splitlines()
    options = {key: value for key, _, value in (line.partition("=") for line in lines)}
    if not options.get("mean_img", "base64:").startswith("base64:"):
        raise CommandError(f'"{prefix}-symbol.json" has a mean_img, but a model holds the values and names no file')
    return options


def import_weights(flags: argparse.Namespace, start: Start, data: TrainingData, workers: Workers) -> dict[str, NDArray]:
    """Other workers than the first get zeros, which the trainer replaces."""
    weights: dict[str, NDArray] = {}

    def load() -> dict[str, tuple[int, ...]]:
        model = Model.load(flags.model_prefix, start.number)
        _expect_same_input(model, data, f"{flags.model_prefix}-symbol.json")
        weights.update(model.weights())
        return {name: each.shape for name, each in weights.items()}

    shapes = workers.from_first("the weights to start from", load)
    return weights or {name: zeros(tuple(shape)) for name, shape in shapes.items()}


def _expect_same_input(imported: Model, data: TrainingData, path: str) -> None:
    """All checkpoints of a prefix share one graph, and with it the preprocessing and the class names."""
    before, now = imported.preprocessing, data.served.preprocessing
    for key in sorted({*before, *now}) if before else ():
        if key.startswith(("data_shape", "mean_", "std_")) and before.get(key) != now.get(key):
            raise CommandError(f'"{path}" has {key} {before.get(key, "unset")}, which its checkpoints must keep')
    for label, (old, new) in enumerate(zip(imported.class_names, data.train.class_names, strict=False)):
        if old != new:
            raise CommandError(f'class {label} is "{old}" in "{path}", but "{new}" in the training data')


def new_prefix() -> str:
    folders = (os.path.join("runs", str(number)) for number in itertools.count(1))
    return os.path.join(next(folder for folder in folders if not os.path.lexists(folder)), "model")


def open_log(prefix: str, workers: Workers) -> TrainingLog:
    """Only the first worker's is a file."""
    opened: list[TrainingLog] = []
    workers.from_first("the opening of the log", lambda: opened.append(_open_log_file(prefix)))
    return opened[0] if opened else NoLog()


def _open_log_file(prefix: str) -> TrainingLog:
    """Also proves, before any time is spent on training, that new files can be made under the prefix."""
    folder = os.path.dirname(prefix) or "."
    try:
        if not os.path.lexists(folder):
            os.makedirs(folder, exist_ok=True)
        # As long as the longest name of a checkpoint. No reader heeds it, and the next run removes one that is left.
        probe = pathlib.Path(f"{prefix}-0000.states.attempt")
        probe.unlink(missing_ok=True)
        probe.touch()
        probe.unlink(missing_ok=True)
    except OSError as error:
        raise CommandError(f'cannot write under --model-prefix "{prefix}": {error.strerror}') from None
    try:
        return TrainingLog(f"{prefix}-log.jsonl")
    except OSError as error:
        raise CommandError(f"cannot write the log {explain(error)}") from None
