"""Printing what a contest measured."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from benchmarks.contest import Entry
from benchmarks.rows import Row


def processor_name() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    facts = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}
    flags = facts.get("flags", "").split()
    vectors = " with AVX-512" if "avx512f" in flags else " with AVX2" if "avx2" in flags else ""
    # A virtual machine's name for its processor often leaves out the generation.
    generation = f" (family {facts.get('cpu family')}, model {facts.get('model')})"
    return facts.get("model name", "An unknown processor") + generation + vectors


def print_report(row: Row, entries: list[Entry]) -> None:
    _print_entries(row, entries)
    # A row with a goal is about the fastest of all the peers, and any other about each of them.
    groups = [[peer.title for peer in row.peers]] if row.goal else [[peer.title] for peer in row.peers]
    for titles in groups:
        theirs = [entry for entry in entries if entry.title in titles]
        best = fastest(theirs)
        leanest = leanest_of(row, theirs)
        for ours in (fastest(entry for entry in entries if entry.title == each.title) for each in row.ours):
            print(f"  {ours.title} is {describe_ratio(best.seconds, ours.seconds, f'as fast as {name_of(best)}')},")
            if row.task == "serving":
                steadiest = min(theirs, key=lambda entry: float(np.median(entry.slowest)))
                comparison = f"the 99th percentile of {name_of(steadiest)}"
                print(f"  with {describe_ratio(ours.slowest, steadiest.slowest, comparison)},")
            # PyPI's PyTorch maps CUDA's libraries even without a GPU, so the whole peak alone would flatter us.
            growth = (ours.peak_bytes - ours.imported_bytes) / (leanest.peak_bytes - leanest.imported_bytes)
            share = f"{ours.peak_bytes / leanest.peak_bytes:.2f} times the peak memory of {leanest.title}"
            print(f"  with {share} ({growth:.2f} without imports);")
        print(f"  {best.agreement}", flush=True)


def _print_entries(row: Row, entries: list[Entry]) -> None:
    width = max(len(name_of(entry)) for entry in entries) + 2
    speed = {"serving": f"{'requests/s':>12}{'99th percentile':>17}", "images": f"{'images/s':>12}"}.get(row.task)
    heading = f"{speed or 'median':>12}{'turns':>7}{'peak memory':>14}{'after import':>14}"
    print(f"\n{row.title}\n  {'':{width}}{heading}")
    for entry in entries:
        if row.task == "serving":
            speed = f"{1 / np.median(entry.seconds):12.0f}{describe_duration(entry.slowest):>17}"
        elif row.task == "images":
            speed = f"{row.data_shape[0] / np.median(entry.seconds):12.0f}"
        else:
            speed = f"{describe_duration(entry.seconds):>12}"
        memory = f"{entry.peak_bytes / 1e6:11.0f} MB{entry.imported_bytes / 1e6:11.0f} MB"
        print(f"  {name_of(entry):{width}}{speed}{len(entry.seconds):7}{memory}")


def fastest(entries: Iterable[Entry]) -> Entry:
    """Of those that took every turn."""
    return min(entries, key=lambda entry: (-len(entry.seconds), float(np.median(entry.seconds))))


def leanest_of(row: Row, peers: list[Entry]) -> Entry:
    """The entry whose peak memory ours is put beside: the row's peer for that, at its most frugal setting."""
    # Any contender would need less for a batch if it were given one image at a time.
    named = (entry for entry in peers if entry.title == row.memory_peer and entry.setting != "image by image")
    return min(named, key=lambda entry: entry.peak_bytes, default=fastest(peers))


def ratio_quartiles(numerators: list[float], denominators: list[float]) -> tuple[float, float, float]:
    # A busy machine slows neighbouring turns alike, so ratios within a round hold where times do not.
    low, middle, high = np.percentile(np.divide(numerators, denominators), [25, 50, 75])
    return float(low), float(middle), float(high)


def describe_ratio(numerators: list[float], denominators: list[float], comparison: str) -> str:
    low, middle, high = ratio_quartiles(numerators, denominators)
    return f"{middle:.3f} times {comparison} (quartiles {low:.2f} and {high:.2f})"


def describe_duration(seconds: list[float]) -> str:
    median = np.median(seconds)
    value, unit = (median, "s") if median >= 1 else (1e3 * median, "ms") if median >= 1e-3 else (1e6 * median, "µs")
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f} {unit}"


def name_of(entry: Entry) -> str:
    return f"{entry.title} {entry.version.partition('+')[0]}" + (f", {entry.setting}" if entry.setting else "")
