"""The result of each row against its fastest peer, kept between runs, and the table of them."""

import json
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

from benchmarks.contest import Entry
from benchmarks.report import describe_duration, fastest, leanest_of, name_of, processor_name, ratio_quartiles
from benchmarks.rows import Row
from tools.console import DevError

_TABLE = re.compile(r"(?<=<!-- ./dev bench -- --write-docs -->\n).*?(?=<!-- end -->)", re.DOTALL)


@dataclass(frozen=True)
class Standing:
    title: str
    goal: float
    conditions: str  # the processor and the threads
    peer: str
    peer_and_setting: str
    rounds: int
    our_time: str
    peer_time: str
    low: float
    ratio: float
    high: float
    memory_peer: str
    our_bytes: int
    peer_bytes: int
    peer_imported_bytes: int


def standing_of(row: Row, entries: list[Entry], threads: int) -> Standing:
    peers = [entry for entry in entries if not entry.is_ours]
    ours, best, leanest = entries[0], fastest(peers), leanest_of(row, peers)
    low, ratio, high = ratio_quartiles(best.seconds, ours.seconds)
    return Standing(
        title=row.title,
        goal=row.goal or 1,
        conditions=f"{processor_name()}; {threads} threads, float32",
        peer=best.title,
        peer_and_setting=name_of(best),
        rounds=len(ours.seconds),
        our_time=describe_duration(ours.seconds),
        peer_time=describe_duration(best.seconds),
        low=low,
        ratio=ratio,
        high=high,
        memory_peer=leanest.title,
        our_bytes=ours.peak_bytes,
        peer_bytes=leanest.peak_bytes,
        peer_imported_bytes=leanest.imported_bytes,
    )


def save_standing(standing: Standing, folder: Path, name: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.json").write_text(json.dumps(asdict(standing), indent=2) + "\n")


def load_standings(folder: Path, names: Iterable[str]) -> list[Standing]:
    """Of the rows that have one, those that were measured under the conditions of the latest."""
    paths = [path for name in names if (path := folder / f"{name}.json").is_file()]
    standings = {path: Standing(**json.loads(path.read_text())) for path in paths}
    latest = max(paths, key=lambda path: path.stat().st_mtime, default=None)
    return [each for each in standings.values() if latest and each.conditions == standings[latest].conditions]


def table_of(standings: list[Standing]) -> str:
    """In Markdown. A ratio that misses its goal is in bold."""
    counts = [each.rounds for each in standings]
    rounds = " to ".join(map(str, sorted({min(counts), max(counts)})))
    lines = [
        f"{standings[0].conditions}; rounds in a row: {rounds}.",
        "",
        "| Work | Fastest peer | Its time | mxcore | Ratio (quartiles) | Goal | Peak memory in MB |",
        "|---|---|---|---|---|---|---|",
    ]
    for each in standings:
        ratio = f"**{each.ratio:.2f}**" if each.ratio < each.goal else f"{each.ratio:.2f}"
        memory = f"{each.our_bytes / 1e6:,.0f}; {each.memory_peer} {each.peer_bytes / 1e6:,.0f}"
        if each.peer_imported_bytes > 200e6:
            memory += f", of which its import is {each.peer_imported_bytes / 1e6:,.0f}"
        cells = [each.title, each.peer_and_setting, each.peer_time, each.our_time]
        cells += [f"{ratio} ({each.low:.2f} to {each.high:.2f})", f"{each.goal:g}", memory]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


def write_table(standings: list[Standing], page: Path) -> None:
    text, count = _TABLE.subn(lambda _: table_of(standings), page.read_text())
    if count != 1:
        raise DevError(f"{page} has no one place that is marked for the table")
    page.write_text(text)
