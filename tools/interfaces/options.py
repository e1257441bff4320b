"""Listing what is chosen by name at run time: the library's catalogue, and the flags of the command."""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Mapping, Sequence

from bindings.catalogue import Entry, Operator, Option
from tools.interfaces.lists import listing


def describe_catalogue(kinds: Mapping[str, Sequence[Entry | Operator]]) -> str:
    return listing(
        {
            tuple(f"{kind} {name}" for name in (entry.name, *entry.aliases)): _entry(entry)
            for kind, entries in kinds.items()
            for entry in entries
        }
    )


def _entry(entry: Entry | Operator) -> Iterator[str]:
    yield f"options({', '.join(['*', *map(_option, entry.options)] if entry.options else [])})"
    yield from (f"{each.name} takes {choice}" for each in entry.options for choice in each.choices)
    if isinstance(entry, Operator):
        # Which of them a node needs depends on its options, so one more at the end is an addition.
        yield f"inputs({', '.join(['*inputs'] if entry.variadic else [f'{name}=_' for name in entry.inputs])})"


def _option(option: Option) -> str:
    return f"{option.name}: {option.type}" + ("" if option.default is None else f"={option.default!r}")


def describe_commands(parsers: Mapping[str, argparse.ArgumentParser]) -> str:
    return listing({(name,): _command(parser._actions) for name, parser in parsers.items()})


def _command(actions: Sequence[argparse.Action]) -> Iterator[str]:
    flags = [action for action in actions if action.option_strings]
    operands = [f"{each.nargs or 1}{'' if each.required else '=_'}" for each in actions if each not in flags]
    yield f"operands({', '.join(operands)})"
    names = [name + ("" if flag.required else "=_") for flag in flags for name in flag.option_strings]
    yield f"flags({', '.join(['*', *names])})"
    for flag in flags:
        values = "one value" if flag.nargs is None else f"{flag.nargs} values"
        default = "" if flag.default in (None, argparse.SUPPRESS) else f", by default {flag.default}"
        for name in flag.option_strings:
            yield f"{name} has {values}{default}"
            yield from (f"{name} takes {choice}" for choice in flag.choices or ())
