"""The check of Python's names, on edited copies of a small package."""

import importlib
import sys

import pytest

from tools.interfaces.lists import list_breaks
from tools.interfaces.python_names import describe_package

FILES = {
    "__init__": """
from sample import shapes, shapes as sh
from sample._zoo import load
__all__ = ["load", "sh", "shapes"]
""",
    "_zoo": """
def load(path, epoch=None, *, strict=True, sep=", (", **options): ...
def helper(): ...
""",
    "extra": "def join(*parts): ...",
    "shapes": """
import os
LIMIT = 4
class _Base:
    def close(self): ...
class Shape(_Base):
    def __init__(self, rank):
        self.rank = rank
    def __len__(self): ...
    @classmethod
    def parse(cls, text): ...
    @property
    def size(self): ...
    @size.setter
    def size(self, value): ...
class Box(Shape, dict): ...
""",
}
ADDITIONS = {
    "nothing": ("", ""),
    "a function": ("LIMIT = 4", "LIMIT = 4\ndef more(): ..."),
    "another name for a class": ('__all__ = ["load",', 'A = shapes.Shape\n__all__ = ["A", "load",'),
    "a method": ("    def __len__", "    def more(self): ...\n    def __len__"),
    "an optional parameter at the end": ("epoch=None,", "epoch=None, device=None,"),
    "an optional keyword anywhere": ("*, strict", "*, device=None, strict"),
    "a keyword that may also come by position": ("*, strict=True,", "strict=True, *,"),
    "a default": ("load(path,", "load(path='.',"),
    "an annotation": ("load(path,", "load(path: str,"),
    "a private name removed": ("def helper(): ...", ""),
    "an import removed": ("import os", ""),
    "a method moved down": (
        "    def close(self): ...\nclass Shape(_Base):",
        "    pass\nclass Shape:\n    def close(self): ...",
    ),
}
BREAKS = {
    "a name left out of __all__": ('"load", ', "", "removed from sample: load("),
    "an alias": ('"sh", ', "", "removed from sample.sh.Shape: parse("),
    "a function of a module that is not imported": ("def join", "def _join", "removed from sample.extra: join("),
    "a constant": ("LIMIT = 4", "", "LIMIT"),
    "an inherited method": ("def close", "def shut", "removed from sample.shapes.Box: close()"),
    "a special method": ("def __len__", "def length", "__len__"),
    "an attribute": ("self.rank =", "self._rank =", "rank"),
    "a setter": ("    @size.setter\n    def size", "    def _resize", "size can be set"),
    "a base class": ("(Shape, dict)", "(Shape)", "extends dict"),
    "a class method that needs an object": ("    @classmethod\n", "", "parse"),
    "a constructor": ("(self, rank)", "(self, rank, dtype)", "changed in sample.shapes.Shape: __init__(rank)"),
    "a parameter renamed": ("load(path,", "load(file,", "load("),
    "a parameter removed": ("epoch=None,", "", "load("),
    "a parameter inserted": ("epoch=None,", "device=None, epoch=None,", "load("),
    "a parameter only by name": ("epoch=None, *,", "*, epoch=None,", "load("),
    "a parameter only by position": ("load(path,", "load(path, /,", "load("),
    "a default changed": ("strict=True", "strict=False", "load("),
    "a default with a comma changed": ('", ("', '", ["', "load("),
    "a default removed": ("strict=True", "strict", "load("),
    "a required keyword": ("*, strict", "*, device, strict", "load("),
    "other keywords refused": (", **options", "", "load("),
    "a parameter before any number": ("join(*parts)", "join(first=None, *parts)", "join("),
}


@pytest.fixture
def described(tmp_path, monkeypatch):
    def describe(folder, old="", new=""):
        assert any(old in text for text in FILES.values())
        (tmp_path / folder / "sample").mkdir(parents=True)
        for name, text in FILES.items():
            (tmp_path / folder / "sample" / f"{name}.py").write_text(text.replace(old, new))
        monkeypatch.syspath_prepend(tmp_path / folder)
        try:
            return describe_package(importlib.import_module("sample"))
        finally:
            for name in [name for name in sys.modules if name.partition(".")[0] == "sample"]:
                del sys.modules[name]

    return describe


@pytest.mark.parametrize("case", ADDITIONS)
def test_an_addition_passes(case, described):
    assert list_breaks(described("before"), described("after", *ADDITIONS[case])) == []


@pytest.mark.parametrize("case", BREAKS)
def test_a_removal_or_a_change_fails(case, described):
    old, new, message = BREAKS[case]
    assert message in "\n".join(list_breaks(described("before"), described("after", old, new)))
