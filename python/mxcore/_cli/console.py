"""What the subcommands show: results on stdout, and remarks on stderr."""

import os
import sys
import unicodedata
from collections.abc import Iterable, Sequence

from mxcore._printable import printable
from mxcore._progress import Progress

__all__ = ["CommandError", "Progress", "counted", "explain", "printable", "say", "show", "show_table"]


class CommandError(Exception):
    """A user's mistake. The message, which names the file or flag and the cause, is all that is shown."""


def show(line: str = "") -> None:
    """A line of the result."""
    print(printable(line))


def say(line: str) -> None:
    """A remark, a warning or an error. It takes the place of a progress bar, which is drawn again below it."""
    if sys.stderr is not None:
        print(("\r\x1b[K" if sys.stderr.isatty() else "") + printable(line), file=sys.stderr, flush=True)


def show_table(rows: Iterable[Sequence[object]], alignment: str) -> None:
    """`alignment` has "<" or ">" for each column."""
    cells = [[printable(str(each)) for each in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        gaps = [" " * (width - _width(each)) for each, width in zip(row, widths, strict=True)]
        padded = [
            each + gap if side == "<" else gap + each for each, gap, side in zip(row, gaps, alignment, strict=True)
        ]
        print("  ".join(padded).rstrip())


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(each) else 1 + (unicodedata.east_asian_width(each) in "WF") for each in text)


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Such as "1 record" or "5,600 records"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def explain(error: BaseException) -> str:
    """An expected exception as a clause."""
    if isinstance(error, OSError) and error.strerror:
        named = isinstance(error.filename, str | bytes | os.PathLike)
        return f'"{os.fsdecode(error.filename)}": {error.strerror}' if named else error.strerror
    if isinstance(error, MemoryError) and not str(error):
        return "out of memory"
    return str(error)
