"""Types for the subcommands' arguments, whose refusals say what was expected."""

import argparse
import math
from collections.abc import Callable
from typing import TypeVar

_Item = TypeVar("_Item")
_LARGEST_INTEGER = 2**63 - 1


def integer(least: int, most: int = _LARGEST_INTEGER) -> Callable[[str], int]:
    def parse(text: str) -> int:
        try:
            value = int(text)
        except ValueError:
            raise argparse.ArgumentTypeError(f'"{text}" is not a whole number') from None
        _check_range(value, least, most)
        return value

    return parse


def real(least: float = -math.inf, most: float = math.inf) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise argparse.ArgumentTypeError(f'"{text}" is not a finite number')
        _check_range(value, least, most)
        return value

    return parse


def listed(item: Callable[[str], _Item], *lengths: int) -> Callable[[str], tuple[_Item, ...]]:
    """Items with commas between them, perhaps in brackets. With `lengths`, there must be one of so many."""

    def parse(text: str) -> tuple[_Item, ...]:
        inside = text.strip().strip("()[]").strip().removesuffix(",")
        words = inside.split(",") if inside else []
        if lengths and len(words) not in lengths:
            expected = " or ".join(map(str, lengths))
            raise argparse.ArgumentTypeError(f'"{text}" is not {expected} numbers with commas between them')
        return tuple(item(each.strip()) for each in words)

    return parse


def named_shape(least: int = 1) -> Callable[[str], tuple[str, tuple[int, ...]]]:
    def parse(text: str) -> tuple[str, tuple[int, ...]]:
        name, sign, extents = text.rpartition("=")
        if not sign:
            raise argparse.ArgumentTypeError(f'"{text}" is not a name and a shape, such as data=1,3,224,224')
        return name, listed(integer(least, 2**31))(extents)

    return parse


def key_value(text: str) -> tuple[str, str]:
    key, sign, value = text.partition("=")
    if not sign:
        raise argparse.ArgumentTypeError(f'"{text}" is not a key and a value, such as winograd=false')
    return key, value


def switch(text: str) -> bool:
    """MXNet's scripts turn things on and off with 1 and 0."""
    if text.lower() not in ("0", "1", "false", "true"):
        raise argparse.ArgumentTypeError(f'"{text}" is not 0 or 1')
    return text.lower() in ("1", "true")


def _check_range(value: float, least: float, most: float) -> None:
    if value < least:
        raise argparse.ArgumentTypeError(f"{value} is too small, expected at least {least}")
    if value > most:
        raise argparse.ArgumentTypeError(f"{value} is too large, expected at most {most}")
