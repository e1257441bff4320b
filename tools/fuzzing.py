"""Running the libFuzzer targets of tests/fuzz."""

from __future__ import annotations

from collections.abc import Sequence

from tools.cache import CHECKOUT, cache_folder
from tools.console import DevError, say, status_of
from tools.instrumented import InstrumentedBuild


def run_fuzzers(build: InstrumentedBuild, names: Sequence[str], arguments: Sequence[str]) -> int:
    """Builds and runs the named targets, or all of them, passing `arguments` to libFuzzer. Returns the exit status."""
    programs = {name[len("fuzz_") :]: t.files[0] for name, t in build.targets().items() if name.startswith("fuzz_")}
    for name in names:
        if name not in programs:
            raise DevError(f'there is no fuzz target "{name}"; there are: {", ".join(programs)}')
    chosen = names or list(programs)
    build.make([f"fuzz_{name}" for name in chosen])
    failed = []
    for name in chosen:
        say(f"fuzzing {name}")
        corpus = cache_folder() / "fuzz" / name / "corpus"
        corpus.mkdir(parents=True, exist_ok=True)
        options = ["-max_total_time=600", f"-artifact_prefix={corpus.parent}/", *arguments]
        if status_of([programs[name], *options, corpus], environment=build.environment(), folder=CHECKOUT) != 0:
            failed.append(name)
    if failed:
        say(f"findings in: {', '.join(failed)}")
    return 1 if failed else 0
