"""The checks of the catalogue and of the command's flags."""

import argparse
from dataclasses import replace

import pytest

from bindings.catalogue import Operator, Option
from tools.interfaces.lists import list_breaks
from tools.interfaces.options import describe_catalogue, describe_commands

KERNEL = Option("kernel", "ints", "", None, ())
MODE = Option("mode", "string", "", "max", ("max", "avg"))
POOL = Operator("Pool", ("pool",), "", ("data", "mask"), False, (KERNEL, MODE), ("data", "data"))


@pytest.mark.parametrize(
    ("change", "passes"),
    [
        ({"summary": "Other words."}, True),
        ({"aliases": ("pool", "Pooling")}, True),
        ({"name": "Pooling", "aliases": ("pool", "Pool")}, True),
        ({"inputs": ("data", "mask", "length")}, True),
        ({"options": (Option("pad", "ints", "", "(0, 0)", ()), MODE, KERNEL)}, True),
        ({"options": (replace(KERNEL, default="()"), MODE)}, True),
        ({"options": (KERNEL, replace(MODE, choices=("max", "sum", "avg")))}, True),
        ({"name": "Pooling"}, False),
        ({"aliases": ()}, False),
        ({"inputs": ("mask", "data")}, False),
        ({"inputs": ("data",)}, False),
        ({"options": (KERNEL,)}, False),
        ({"options": (KERNEL, MODE, Option("pad", "ints", "", None, ()))}, False),
        ({"options": (replace(KERNEL, type="int"), MODE)}, False),
        ({"options": (KERNEL, replace(MODE, default="avg"))}, False),
        ({"options": (KERNEL, replace(MODE, choices=("max",)))}, False),
    ],
)
def test_the_catalogue_may_only_grow(change, passes):
    before, after = (describe_catalogue({"operator": [each]}) for each in (POOL, replace(POOL, **change)))
    assert (list_breaks(before, after) == []) == passes


ARGUMENTS = {
    "model": {},
    "--data": {"required": True},
    "--quiet": {"action": "store_true"},
    "--mode": {"choices": ["max", "avg"], "default": "max"},
}


@pytest.mark.parametrize(
    ("change", "passes"),
    [
        ({"--top": {"default": 5}}, True),
        ({"output": {"nargs": "?"}}, True),
        ({"--data": {"help": "No longer required."}}, True),
        ({"--mode": {"choices": ["max", "sum", "avg"], "default": "max"}}, True),
        ({"--quiet": None}, False),
        ({"--quiet": {}}, False),
        ({"--top": {"required": True}}, False),
        ({"model": None}, False),
        ({"output": {}}, False),
        ({"--mode": {"choices": ["max"], "default": "max"}}, False),
        ({"--mode": {"choices": ["max", "avg"], "default": "avg"}}, False),
    ],
)
def test_the_command_may_only_grow(change, passes):
    def described(arguments):
        parser = argparse.ArgumentParser()
        for name, settings in arguments.items():
            if settings is not None:
                parser.add_argument(name, **settings)
        return describe_commands({"predict": parser})

    assert (list_breaks(described(ARGUMENTS), described(ARGUMENTS | change)) == []) == passes
