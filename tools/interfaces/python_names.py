"""Listing the public names of a Python package."""

from __future__ import annotations

import ast
import functools
import importlib
import inspect
import pkgutil
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from tools.interfaces.lists import listing

# What Python makes for a class by itself, or calls with arguments of its own choosing.
_MACHINERY = {"__init__", "__new__", "__init_subclass__", "__class_getitem__", "__post_init__"}
_PICKLING = {"__getnewargs__", "__getstate__", "__reduce__", "__reduce_ex__", "__setstate__"}


def describe_package(package: ModuleType) -> str:
    """Starts from the package and from each of its modules whose name has no leading underscore."""
    root = package.__name__
    names = [f"{root}.{each.name}" for each in pkgutil.iter_modules(package.__path__) if not each.name.startswith("_")]
    modules = {root: package, **{name: importlib.import_module(name) for name in names}}
    owners: dict[str, set[str]] = defaultdict(set)  # of each promise that modules make
    classes: dict[type, set[str]] = defaultdict(set)
    for start, module in modules.items():
        for owner, name, value in _exports(start, module):
            owners[name + (_parameters(value) if inspect.isroutine(value) else "")].add(owner)
            if isinstance(value, type):
                classes[value].add(f"{owner}.{name}")

    sections = defaultdict(list)
    for name in names:
        owners[name.rpartition(".")[2]].add(root)
    for promise, paths in owners.items():
        sections[tuple(sorted(paths))].append(promise)
    for each, paths in classes.items():
        bases = [base for base in each.__mro__[1:-1] if base in classes or not _is_in(root, base.__module__)]
        sections[tuple(sorted(paths))] += [*_members(each, root), *(f"extends {base.__name__}" for base in bases)]
    return listing(sections)


def _exports(path: str, module: ModuleType) -> Iterator[tuple[str, str, object]]:
    """The owner, name and value of all that is public in a module, and in its public submodules."""
    for name in _public_names(module):
        value = getattr(module, name)
        if not isinstance(value, ModuleType):
            yield path, name, value
        elif value.__name__.startswith(f"{module.__name__}."):
            yield path, name, value
            yield from _exports(f"{path}.{name}", value)


def _is_in(root: str, module_name: str) -> bool:
    return module_name.partition(".")[0] == root


def _members(owner: type, root: str) -> Iterator[str]:
    """With those that it inherits from the package's classes."""
    yield f"__init__{_parameters(owner)}"
    ours = [base for base in owner.__mro__ if _is_in(root, base.__module__)]
    for name in {name for base in ours for name in _assigned_attributes(base)}:
        yield from (name, f"{name} can be set")
    for name in {name for base in ours for name in vars(base)} - _MACHINERY - _PICKLING:
        member = inspect.getattr_static(owner, name)
        is_method = inspect.isfunction(member) or isinstance(member, (classmethod, staticmethod))
        if name.startswith("_") and not (name.endswith("__") and is_method):
            continue
        if inspect.isfunction(member):
            yield name + _parameters(functools.partial(member, None))
        else:
            yield f"{name}{_parameters(getattr(owner, name))} static" if is_method else name
        if isinstance(member, property) and member.fset:
            yield f"{name} can be set"


def _public_names(module: ModuleType) -> list[str]:
    names: list[str] | None = vars(module).get("__all__")
    return sorted(names if names is not None else (name for name in vars(module) if not name.startswith("_")))


@functools.lru_cache(maxsize=None)
def _assigned_attributes(owner: type) -> set[str]:
    """The public attributes that the methods of a class give to `self`."""
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(owner)))
    except (OSError, TypeError):  # it was not made by a class statement
        return set()
    stores = (node for node in ast.walk(tree) if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store))
    return {node.attr for node in stores if getattr(node.value, "id", "") == "self" and not node.attr.startswith("_")}


class _Spelt(str):
    def __repr__(self) -> str:
        return str(self)


def _parameters(function: Any) -> str:
    """Annotations are left out, since a wider one cannot be told from another."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # a class whose constructor is written in C
        return ""
    plain = [each.replace(annotation=each.empty, default=_default(each)) for each in parameters]
    return str(inspect.Signature(plain))


def _default(parameter: inspect.Parameter) -> object:
    value = parameter.default
    if value is parameter.empty or not (isinstance(value, (type, ModuleType)) or " at 0x" in repr(value)):
        return value
    return _Spelt(getattr(value, "__name__", "..."))
