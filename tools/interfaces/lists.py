"""Writing and comparing lists of public names.

A section has a line for each name of an owner, such as a module or a class, and then an indented line for each promise
that it makes. A promise holds if the present list has it too. One of the form `head(parameters)tail` also holds if a
present one with that head and tail takes all the calls that it took. Parameters are written as Python's are.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

_INDENT = "  "
_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|.""")


def listing(sections: Mapping[tuple[str, ...], Iterable[str]]) -> str:
    lines = []
    for owners, promises in sorted(sections.items()):
        lines += [*owners, *(_INDENT + each for each in sorted(set(promises)))]
    return "".join(f"{line}\n" for line in lines)


def list_breaks(baseline: str, present: str) -> list[str]:
    """One message for each promise of `baseline` that no longer holds."""
    by_head = defaultdict(list)
    for owner, promise in _promises(present):
        by_head[owner, _head(promise)].append(promise)
    breaks = []
    for owner, promise in _promises(baseline):
        rivals = by_head[owner, _head(promise)]
        if not rivals:
            breaks.append(f"removed from {owner}: {promise}")
        elif promise not in rivals and not any(_Signature.of(each).serves(_Signature.of(promise)) for each in rivals):
            breaks.append(f"changed in {owner}: {promise} is now {' or '.join(rivals)}")
    return breaks


def _promises(text: str) -> list[tuple[str, str]]:
    sections = re.findall(r"((?:^\S.*\n)+)((?:^ .*\n)+)", text, re.MULTILINE)
    return [
        (owner, promise[len(_INDENT) :])
        for owners, promises in sections
        for owner in owners.splitlines()
        for promise in promises.splitlines()
    ]


def _head(line: str) -> str:
    return "".join(line.partition("(")[:2])


@dataclass(frozen=True)
class _Parameter:
    declaration: str  # its name, with any type
    default: str  # "" if it is required

    def serves(self, old: _Parameter) -> bool:
        return self.declaration == old.declaration and old.default in ("", self.default)


@dataclass(frozen=True)
class _Signature:
    positional: list[_Parameter]
    nameless: int  # how many of those cannot be given by name
    keywords: list[_Parameter]
    variadic: set[str]  # "*" and "**"
    tail: str

    @classmethod
    def of(cls, line: str) -> _Signature:
        words, tail = _split(line.partition("(")[2])
        positional: list[_Parameter] = []
        keywords: list[_Parameter] = []
        group, nameless, variadic = positional, 0, set()
        for word in words:
            if word == "/":
                nameless = len(positional)
            elif word.startswith("*"):
                group = keywords
                variadic |= {"**" if word.startswith("**") else "*"} if word != "*" else set()
            else:
                declaration, *default = re.split(r"=(?!>)", word, maxsplit=1)
                group.append(_Parameter(declaration, "".join(default)))
        return cls(positional, nameless, keywords, variadic, tail)

    def serves(self, old: _Signature) -> bool:
        kept, appended = self.positional[: len(old.positional)], self.positional[len(old.positional) :]
        if self.tail != old.tail or self.nameless > old.nameless or not old.variadic <= self.variadic:
            return False
        if len(kept) < len(old.positional) or (appended and "*" in old.variadic):
            return False
        others = {each.declaration: each for each in appended + self.keywords}
        pairs = [*zip(kept, old.positional), *((others.pop(each.declaration, None), each) for each in old.keywords)]
        return all(new and new.serves(each) for new, each in pairs) and all(each.default for each in others.values())


def _split(text: str) -> tuple[list[str], str]:
    """The parameters up to the bracket that closes them, and what follows that."""
    words, depth = [""], 0
    for token in _TOKEN.finditer(text):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if depth < 0:
            return [word.strip() for word in words if word], text[token.end() :]
        if token[0] == "," and depth == 0:
            words.append("")
        else:
            words[-1] += token[0]
    raise ValueError(f"a bracket is not closed in ({text}")
