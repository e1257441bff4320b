"""A contender's process: `python -m benchmarks.worker MODULE TASK FOLDER THREADS SETTING RESULTS_FILE`.

It loads its model, takes one step, saves the results and sends a line of JSON with the time of the first two.
Then, for each number that it reads, it times that many steps and sends another.
"""

import importlib
import json
import os
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.job import Job
from benchmarks.processes import peak_memory


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


def main(module_name: str, task: str, folder: str, threads: str, setting: str, results_file: str) -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever a framework prints stays out of the replies

    def reply(**fields: object) -> None:
        print(json.dumps(fields), file=replies, flush=True)

    job = Job(Path(folder), int(threads), setting)
    if task == "images":
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    module = importlib.import_module(f"benchmarks.contenders.{module_name}")
    if task == "prepare":
        module.prepare(job)
        return
    imported = resident_bytes()
    start = time.perf_counter()
    contender = getattr(module, "inference" if task == "loading" else task)(job)
    contender.step()
    seconds, peak = time.perf_counter() - start, peak_memory(os.getpid())
    if results_file:
        np.savez(results_file, **contender.results())
        Path("/proc/self/clear_refs").write_text("5")  # copies made for the comparison are no part of the peak
    reply(version=contender.version, imported=imported, process=os.getpid(), seconds=seconds, peak=peak)

    used = time.process_time()
    for line in sys.stdin:
        steps = int(line)
        start = time.perf_counter()
        for _ in range(steps):
            contender.step()
        seconds = time.perf_counter() - start
        if task == "images":
            # Iterators also decode between turns, so all the processor time since the last reply counts.
            seconds, used = time.process_time() - used, time.process_time()
        reply(seconds=seconds / steps)


if __name__ == "__main__":
    main(*sys.argv[1:])
