"""`python -m tools.interfaces [--breaking] [NAME...]` records the baselines."""

from __future__ import annotations

import sys
from collections.abc import Mapping

from tools.build import Build
from tools.console import DevError, exit_status, say
from tools.interfaces.baselines import INTERFACES, Interface
from tools.toolchain import provide_toolchain


def record(build: Build, interfaces: Mapping[str, Interface], *, breaking: bool) -> None:
    """Writes all the baselines or none. Unless `breaking`, each may only grow."""
    texts = {name: each.describe(build) for name, each in interfaces.items()}
    recorded = {name: each for name, each in interfaces.items() if each.baseline.exists()}
    breaks = [f"{name}: {message}" for name, each in recorded.items() for message in each.breaks_in(texts[name])]
    if breaks:
        print(*breaks, sep="\n")
        if not breaking:
            raise DevError("these would break programs, so nothing was recorded; --breaking records them all the same")
    for name, each in interfaces.items():
        each.baseline.write_text(texts[name], encoding="utf-8")
    say(f"recorded {', '.join(interfaces)}")


def main() -> int:
    names = [word for word in sys.argv[1:] if word != "--breaking"] or list(INTERFACES)
    for name in names:
        if name not in INTERFACES:
            raise DevError(f'there is no interface "{name}"; there are: {", ".join(INTERFACES)}')
    record(Build(provide_toolchain()), {name: INTERFACES[name] for name in names}, breaking="--breaking" in sys.argv)
    return 0


if __name__ == "__main__":
    sys.exit(exit_status(main))
