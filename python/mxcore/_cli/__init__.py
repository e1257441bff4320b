"""The `mxcore` command.

A subcommand is the module of its name, imported only when it is asked for. It has `configure(parser)`, which declares
its arguments, and `run(options)`, which returns the exit status. Its docstring opens its help.
`options.words` is the whole command line.
"""

import argparse
import difflib
import importlib
import io
import itertools
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

import mxcore
from mxcore import _startup
from mxcore._cli.console import CommandError, explain, say
from mxcore.base import MXNetError

_SUMMARIES = {
    "pack": "turn a folder of pictures, or a list of them, into a record file",
    "verify": "find every bad record of a record file, or rebuild its index",
    "preview": "draw a contact sheet of augmented samples with their labels",
    "train": "train a classifier on record files",
    "predict": "name the most likely classes of pictures",
    "inspect": "describe a model or a record file",
    "bench": "time a model, step by step",
    "convert": "turn a checkpoint into ONNX, or ONNX into a checkpoint",
}
_USAGE_STATUS = 2
# What other tools call a flag, where the spelling would not lead to it.
_OTHER_TOOLS_FLAGS = {
    "--epochs": "--num-epochs",
    "--force": "--overwrite",
    "--learning-rate": "--lr",
    "--momentum": "--mom",
    "--weight-decay": "--wd",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        say(f"{self.prog}: {message} (see {self.prog} --help)")
        sys.exit(_USAGE_STATUS)

    def parse_command(self, words: list[str]) -> argparse.Namespace:
        """The arguments after the subcommand's name. An unknown flag is an error that suggests the nearest."""
        flags = [flag for flag in self._option_string_actions if flag.startswith("--")]
        # Before argparse, which would first miss a required flag that is only misspelt.
        for word in itertools.takewhile(lambda word: word != "--", words[1:]):
            flag = word.partition("=")[0]
            if flag.startswith("--") and " " not in flag and flag not in flags:
                nearest = _nearest_flag(flag, flags)
                self.error(f"there is no flag {flag}" + (f"; did you mean {nearest}?" if nearest else ""))
        return self.parse_intermixed_args(words[1:], argparse.Namespace(words=words))


def _nearest_flag(unknown: str, flags: list[str]) -> str | None:
    unknown = unknown.lower().replace("_", "-")
    guesses = [flag for flag in flags if flag == _OTHER_TOOLS_FLAGS.get(unknown)]
    guesses += difflib.get_close_matches(unknown, flags, 1, cutoff=0.75)
    return guesses[0] if guesses else None


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns 0, 1 for a failure, 2 for a wrong command line, or 128 plus the signal that stopped the work."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    title = f"mxcore {words[0]}" if words and words[0] in _SUMMARIES else "mxcore"
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # As an exception, so that a subcommand clears up as it does after Ctrl-C.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        try:
            _startup.raise_interrupts()
            return _dispatch(words)
        finally:
            if sys.stdout is not None:
                sys.stdout.flush()
    except BrokenPipeError:
        _drop_output()
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        say(f"{title}: interrupted")
        return 128 + signal.SIGINT
    except (CommandError, MXNetError, OSError, MemoryError, UnicodeError) as error:
        say(f"{title}: {explain(error)}")
        _drop_output()
        return 1


def _dispatch(words: list[str]) -> int:
    if words and words[0] in _SUMMARIES:
        module = importlib.import_module(f"{__name__}.{words[0]}")
        # An abbreviation that works today would stop working when a flag is added.
        parser = _Parser(prog=f"mxcore {words[0]}", description=module.__doc__, allow_abbrev=False)
        module.configure(parser)
        return int(module.run(parser.parse_command(words)))

    parser = _Parser(prog="mxcore", description="Goes from a folder of pictures to a model that names them.")
    parser.add_argument("--version", action="version", version=f"mxcore {mxcore.__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, summary in _SUMMARIES.items():
        commands.add_parser(name, help=summary)
    parser.parse_args(words)
    parser.print_help(sys.stderr)
    return _USAGE_STATUS


def _drop_output() -> None:
    """Python flushes stdout as it exits, and would complain again about what could not be written."""
    if sys.stdout is not None:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
