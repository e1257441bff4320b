"""Running the libFuzzer targets of tests/fuzz."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence

from tools.cache import CHECKOUT, cache_folder
from tools.console import DevError, output_of, say, status_of
from tools.instrumented import InstrumentedBuild

# An input has a few kilobytes, so one that takes much time or memory is a finding too.
DEFAULTS = ("-max_total_time=600", "-timeout=30", "-malloc_limit_mb=64", "-print_final_stats=1")


def run_fuzzers(build: InstrumentedBuild, names: Sequence[str], arguments: Sequence[str]) -> int:
    """Builds and runs the named targets, or all of them, passing `arguments` to libFuzzer. Returns the exit status."""
    build.make(["fuzzer"])
    program = str(build.targets()["fuzzer"].files[0])
    listing = output_of([program, "--list"], "listing the fuzz targets", environment=build.environment())
    options = {name: words for name, *words in map(str.split, listing.splitlines())}
    for name in names:
        if name not in options:
            raise DevError(f'there is no fuzz target "{name}"; there are: {", ".join(options)}')
    failed = [name for name in names or options if _fuzz(build, program, name, [*options[name], *arguments]) != 0]
    if failed:
        say(f"findings in: {', '.join(failed)}")
    return 1 if failed else 0


def _fuzz(build: InstrumentedBuild, program: str, name: str, arguments: Sequence[str]) -> int:
    say(f"fuzzing {name}")
    corpus = cache_folder() / "fuzz" / name / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    command = [program, f"--target={name}", *DEFAULTS, f"-artifact_prefix={corpus.parent}/", *arguments]
    if all(argument.startswith("-") for argument in arguments):  # The others are inputs to run again.
        command += [f"--seeds={corpus}", str(corpus)]
    # A fuzzer that has found something cannot remove its own files.
    with tempfile.TemporaryDirectory(prefix="mxcore-") as scratch:
        return status_of(command, environment={**build.environment(), "TMPDIR": scratch}, folder=CHECKOUT)
