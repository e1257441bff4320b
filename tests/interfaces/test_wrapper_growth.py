"""Every operator can gain an option without breaking a call of its generated wrappers."""

import ast
import re
from dataclasses import replace

import pytest

from bindings.catalogue import Option, read_operators
from bindings.java.builders import _operator_members
from bindings.python.wrappers import wrapper_modules
from bindings.scala.operators import operator_sources
from tools.bundles import libcore_path
from tools.interfaces.lists import list_breaks, listing

NEW = Option("novelty", "int", "", "0", ())


def python_promises(operators):
    for module, source in wrapper_modules(operators).items():
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.FunctionDef):
                yield f"{module} {node.name}", f"call({ast.unparse(node.args)})"


def java_promises(operators):
    for member in _operator_members(operators):
        heads = re.findall(r"^ *public (.*) \{$", member, re.MULTILINE)
        yield from ((heads[0], head) for head in heads)


def scala_promises(operators):
    for owner, source in operator_sources(operators).items():
        for name, signature in re.findall(r"final def (\S+)(\(\n.*?\n  \): \w+)", source, re.DOTALL):
            yield f"{owner} {name}", "call" + " ".join(signature.split())


def described(promises):
    sections = {}
    for owner, promise in promises:
        sections.setdefault((owner,), []).append(promise)
    return listing(sections)


@pytest.mark.parametrize("promises", [python_promises, java_promises, scala_promises])
def test_an_option_that_is_declared_last_is_an_addition(promises, build):
    operators = read_operators(libcore_path(build))
    before = described(promises(operators))
    after = described(promises([replace(each, options=(*each.options, NEW)) for each in operators]))
    assert list_breaks(before, after) == []
    assert NEW.name in "".join(list_breaks(after, before))
