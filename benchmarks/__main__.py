"""The command line of `./dev bench`."""

import argparse
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks.chart import chart_of
from benchmarks.contest import FEWEST_ROUNDS, Length, hold_contest, prepare_contest
from benchmarks.job import Job
from benchmarks.photographs import write_photographs
from benchmarks.report import print_report, processor_name
from benchmarks.rows import NETWORK_ROWS, PUBLISHED_ROWS, ROWS
from benchmarks.standings import load_standings, save_standing, standing_of, table_of, write_table
from benchmarks.team_contest import hold_team_contest
from benchmarks.teams import TEAM_ROWS
from benchmarks.workload import SHARED_DATA, workload_folder, write_workload
from tools.cache import CHECKOUT, cache_folder
from tools.console import DevError, exit_status, processor_count, say

NAMES = [*ROWS, *TEAM_ROWS]
GROUPS = {"goals": [*NETWORK_ROWS, *PUBLISHED_ROWS], "networks": [*NETWORK_ROWS], "published": [*PUBLISHED_ROWS]}
PEERS = sorted({peer.title.lower().replace(" ", "") for row in NETWORK_ROWS.values() for peer in row.peers})


def main() -> int:
    options = _parse()
    names = [name for word in options.rows for name in GROUPS.get(word, [word])] if options.rows else NAMES
    if not PUBLISHED_ROWS and {"goals", "published"} & set(options.rows or GROUPS):
        say(f"skipping the published models, since there is no {SHARED_DATA}")
    failed = []
    if not options.report:
        print(f"{processor_name()}; {options.threads} threads, float32", flush=True)
        for name in dict.fromkeys(names):
            with tempfile.TemporaryDirectory(prefix="mxcore-bench-") as scratch:
                try:
                    _run_row(name, Path(scratch), options)
                except DevError as error:
                    say(f"error: {name}: {error}")
                    (options.results / f"{name}.json").unlink(missing_ok=True)
                    failed.append(name)
    if options.report or (not options.peer and not options.prepare and set(names) & set(GROUPS["goals"])):
        _join_results(options)
    if failed:
        raise DevError(f"these rows failed: {', '.join(failed)}")
    return 0


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench --", description="Times mxcore and its peers in turn.")
    add, words, photos = parser.add_argument, ", ".join([*GROUPS, *NAMES]), SHARED_DATA / "photos"
    add("rows", nargs="*", metavar="ROW", help=f"any of {words}; by default all")
    add("--rounds", type=int, default=20, help="the most timed turns for each contender (default 20)")
    add(
        "--seconds",
        type=float,
        default=10,
        help=f"after these, a row with a goal ends at {FEWEST_ROUNDS} rounds or more (default 10)",
    )
    add("--threads", type=int, default=processor_count(), help="by default, one for each processor")
    add("--peer", action="append", choices=PEERS, help="only this peer, and no result is kept; it may be repeated")
    results = cache_folder() / "bench" / "results"
    add("--results", type=Path, default=results, metavar="FOLDER", help=f"for results and chart (default {results})")
    add("--prepare", action="store_true", help="install the peers and convert the models, but time nothing")
    add("--report", action="store_true", help="run nothing, and only join the results that are there")
    add("--write-docs", action="store_true", help="put the table and the chart in docs/")
    add("--photos", type=Path, metavar="FOLDER", help=f"for image-pipeline (default {photos})")
    options = parser.parse_args()
    options.photos = options.photos or (photos if photos.is_dir() else None)
    for name in options.rows:
        if name not in NAMES and name not in GROUPS:
            parser.error(f'there is no row "{name}"; there are: {words}')
    if min(options.rounds, options.threads) < 1:
        parser.error("--rounds and --threads must be at least 1")
    return options


def _run_row(name: str, scratch: Path, options: argparse.Namespace) -> None:
    if options.prepare and name not in NETWORK_ROWS:
        return  # nothing of the other rows is kept
    if team_row := TEAM_ROWS.get(name):
        job = Job(scratch, options.threads)
        if team_row.network:
            write_workload(team_row.network, team_row.data_shape, job)
        hold_team_contest(team_row, job, options.rounds)
        return
    row = ROWS[name]
    if options.peer:
        row = replace(row, peers=tuple(p for p in row.peers if p.title.lower().replace(" ", "") in options.peer))
        if not row.peers:
            say(f"skipping {name}, which has no such peer")
            return
    if row.task == "images":
        job = Job(scratch, 1)
        print(f"\n{write_photographs(options.photos, job)}", flush=True)
    else:
        job = Job(workload_folder(row.network, row.data_shape, scratch), options.threads)
    prepare_contest(row, job)
    if options.prepare:
        return
    entries = hold_contest(row, job, scratch, Length(options.rounds, options.seconds))
    print_report(row, entries)
    if row.goal and not options.peer:
        save_standing(standing_of(row, entries, job.threads), options.results, name)


def _join_results(options: argparse.Namespace) -> None:
    standings = load_standings(options.results, GROUPS["goals"])
    if not standings:
        raise DevError(f"there are no results in {options.results}")
    print(f"\nThe latest result of each row:\n\n{table_of(standings)}", flush=True)
    chart = (CHECKOUT / "docs" if options.write_docs else options.results) / "speed.svg"
    chart.write_text(chart_of(standings))
    say(f"drew {chart}")
    if options.write_docs:
        write_table(standings, CHECKOUT / "docs" / "performance.md")


if __name__ == "__main__":
    sys.exit(exit_status(main))
