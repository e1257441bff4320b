"""Checks mxcore on this machine's GPUs, and times it beside PyTorch. It needs NumPy, and no network."""

import argparse
import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
MOST_SECONDS = 465
# The checks that share the GPU end by then, so that the timings, which each have it alone, get their turn.
SHARED_SECONDS = 220
# The test plug-in computes on one core, so its limits are so many times as long.
REHEARSAL_PATIENCE = 5
TABLE_SHARDS = 3
MODELS = ("se-resnext-152", "resnet-50", "mobilenet-v2", "lenet", "lstm", "sparse-embedding")
PARTS = ("cudnn", "demo", "determinism", "mixed-precision", "nccl")
# What each timing is to reach, as a multiple of PyTorch's speed.
GOALS = {"resnet-50-inference-1": 1.5, "resnet-50-inference": 1, "resnet-50-training": 1, "se-resnext-152-training": 1}
PASSED, FAILED, SKIPPED, SLOWER = "passed", "FAILED", "skipped", "slower"


@dataclass(frozen=True)
class Result:
    name: str
    verdict: str
    summary: str
    seconds: float = 0


class Run:
    """Each check is a process, which writes a verdict and a summary to a file. One that does not has failed."""

    def __init__(self, folder, on_test_plugin):
        self.folder = folder
        self.on_test_plugin = on_test_plugin
        self.began = time.monotonic()
        self.running = set()
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("MXCORE_")}
        # libcore also looks for NVIDIA's packages along PYTHONPATH, so this interpreter's need no activating.
        packages = [each for each in sys.path if Path(each, "nvidia").is_dir()]
        path = os.pathsep.join(filter(None, [str(HERE / "site"), os.environ.get("PYTHONPATH"), *packages]))
        self.environment.update(PYTHONPATH=path, PYTHONUNBUFFERED="1", PYTHONDONTWRITEBYTECODE="1")
        if on_test_plugin:
            self.environment["MXCORE_CUDA_PLUGIN"] = str(HERE / "site/mxcore/lib/libmxcore_cuda_test.so")
            self.environment["GPU_CHECK_REHEARSAL"] = "1"

    def check(self, name, script, *arguments, limit, end=MOST_SECONDS):
        began = time.monotonic()
        patience = REHEARSAL_PATIENCE if self.on_test_plugin else 1
        limit = min(limit * patience, self.began + end * patience - began)
        folder = self.folder / name
        if limit < 3:
            verdict, summary = FAILED, "no time was left to run it"
        else:
            folder.mkdir()
            verdict, summary = self._outcome([sys.executable, HERE / script, *map(str, arguments)], folder, limit)
        print(f"{name}: {verdict}", flush=True)
        return Result(name, verdict, summary, time.monotonic() - began)

    def stop(self):
        for process in list(self.running):
            end_group(process)

    def _outcome(self, command, folder, limit):
        with (folder / "log.txt").open("wb") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            process = subprocess.Popen(command, cwd=folder, env=self.environment, start_new_session=True, **streams)
        self.running.add(process)
        try:
            status = process.wait(limit)
        except subprocess.TimeoutExpired:
            return FAILED, f"it did not end within {limit:.0f} s"
        finally:
            end_group(process)
            self.running.discard(process)
        if status == 0 and (folder / "result.json").exists():
            return json.loads((folder / "result.json").read_text())
        lines = (folder / "log.txt").read_text(errors="replace").strip().splitlines() or ["it gave no result"]
        return FAILED, f"signal {-status}: {lines[-1]}" if status < 0 else lines[-1]

    def timing(self, name):
        ours = self.check(name, "time_ours.py", name, limit=60)
        if ours.verdict != PASSED:
            return ours
        theirs = self.check(f"{name}-pytorch", "time_pytorch.py", name, limit=60)
        return Result(
            name, *compare_times(ours, theirs, GOALS[name], self.on_test_plugin), ours.seconds + theirs.seconds
        )


def end_group(process):
    """A process that is stuck in the driver may outlast even this, and must not hold up the others."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(1)


def compare_times(ours, theirs, goal, on_test_plugin):
    """The summary of a timing that has passed is its milliseconds and the network's number of parameters."""
    own_time, own_size = ours.summary
    shown = "it ran, untimed" if on_test_plugin else f"{own_time:.2f} ms"
    if theirs.verdict != PASSED:
        return theirs.verdict, f"{shown}; PyTorch: {theirs.summary}"
    their_time, their_size = theirs.summary
    if own_size != their_size:
        return FAILED, f"the networks differ: ours has {own_size:,} parameters, and PyTorch's {their_size:,}"
    if on_test_plugin:
        return PASSED, f"{shown}, and so did PyTorch on the CPU"
    speed = their_time / own_time
    return PASSED if speed >= goal else SLOWER, f"{shown}, PyTorch {their_time:.2f} ms: {speed:.2f}x (goal {goal}x)"


def run_all(run, wanted):
    device = run.check("device", "check_parts.py", "device", limit=40)
    if device.verdict != PASSED:
        return [device, Result("all others", SKIPPED, "they need a device")]
    shared = [(f"primitives-{shard + 1}", "check_tables.py", shard, TABLE_SHARDS) for shard in range(TABLE_SHARDS)]
    shared += [(name, "check_models.py", name) for name in MODELS]
    shared += [(name, "check_parts.py", name) for name in PARTS]
    with ThreadPoolExecutor(max(len(os.sched_getaffinity(0)) // 2, 1)) as pool:
        futures = [pool.submit(run.check, *each, limit=150, end=SHARED_SECONDS) for each in shared if wanted(each[0])]
        try:
            results = [future.result() for future in futures]
        except KeyboardInterrupt:
            pool.shutdown(wait=False, cancel_futures=True)
            run.stop()
            raise
    return [device, *results, *(run.timing(name) for name in GOALS if wanted(name))]


def table(results, on_test_plugin):
    lines = [f"{each.name:24} {each.verdict:7} {each.seconds:3.0f} s  {each.summary[:200]}" for each in results]
    verdicts = [each.verdict for each in results]
    lines.append(", ".join(f"{verdicts.count(each)} {each.lower()}" for each in (PASSED, FAILED, SKIPPED, SLOWER)))
    if on_test_plugin:
        lines.append("NO GPU RAN. This was the test plug-in, on the CPU and at small sizes.")
    elif verdicts[0] != PASSED:
        lines.append("NO GPU RAN.")
    return "\n".join(lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", metavar="NAME", help="run only the checks whose names begin so")
    parser.add_argument("--output", type=Path, default="gpu-check", help="a new folder for the logs and the table")
    parser.add_argument("--test-plugin", action="store_true", help="rehearse without a GPU, at small sizes")
    options = parser.parse_args()
    if options.output.exists() and any(options.output.iterdir()):
        parser.error(f"{options.output} has files already; name another folder with --output")
    options.output.mkdir(parents=True, exist_ok=True)

    run = Run(options.output.resolve(), options.test_plugin)
    results = run_all(run, lambda name: name.startswith(tuple(options.only) or ""))
    if len(results) == 1:
        parser.error(f"no check's name begins with {' or '.join(options.only)}")
    text = table(results, options.test_plugin)
    (options.output / "table.txt").write_text(text + "\n")
    print(f"\nThe logs are in {options.output}. It took {time.monotonic() - run.began:.0f} s.\n\n{text}")
    return int(any(each.verdict == FAILED for each in results))


if __name__ == "__main__":
    sys.exit(main())
