"""The type stub of mxcore._native, from the C headers. Its patterns are those of typemaps.i."""

from __future__ import annotations

import re
from pathlib import Path

PREAMBLE = """from collections.abc import Sequence
from os import PathLike
from typing import Any, TypeAlias

_Path: TypeAlias = str | bytes | PathLike[str] | PathLike[bytes]
_Words: TypeAlias = dict[str, str] | dict[str, str | bytes] | Sequence[str | bytes] | None
_Type: TypeAlias = tuple[str, int, tuple[int, ...] | None]

class _Handle:
    def close(self) -> None: ...

def dlpack_to_legacy(capsule: object, /) -> object: ...
"""

# Each row matches one or more parameters, and says what they are to Python: an argument or a result, and its type.
PATTERNS = [
    (r"void\* data, .* void\* context", "argument", "object"),
    (r"(const )?void\* values, core_dtype dtype, int64_t count", "argument", "object"),
    (r"const void\* bytes, int64_t size", "argument", "object"),
    (r"const int64_t\* shape, int64_t rank", "argument", "Sequence[int]"),
    (r"const int64_t\*\* shape, int64_t\* rank", "result", "tuple[int, ...]"),
    (r"(u?int\d\d_t|core_dtype) \w+", "argument", "int"),
    (r"(u?int\d\d_t|core_dtype)\* \w+", "result", "int"),
    (r"double \w+", "argument", "float"),
    (r"double\* \w+", "result", "float"),
    (r"const char\* (path|prefix)", "argument", "_Path"),
    (r"const char\* index_path", "argument", "bytes | None"),
    (r"const char\* \w+", "argument", "str | None"),
    (r"const char\*\* \w+", "result", "str"),
    (r"const char\* const\* \w+", "argument", "_Words"),
    (r"struct DLManagedTensorVersioned\* \w+", "argument", "object"),
    (r"struct DLManagedTensorVersioned\*\* \w+", "result", "object"),
    (r"core_bytes\*\* \w+(?=, int64_t\* next)", "result", "bytes | None"),
    (r"core_bytes\*\* \w+", "result", "bytes"),
    (r"core_strings\*\* \w+", "result", "list[str]"),
    (r"const core_tensors\* inputs", "argument", "dict[str, Any] | Sequence[Any] | None"),
    (r"const core_tensors\* \w+", "argument", "dict[str, Tensor] | Sequence[Tensor | tuple[str, Tensor]] | None"),
    (r"core_tensors\*\* \w+", "result", "list[tuple[str, Tensor]]"),
    (r"const core_types\* \w+", "argument", "Sequence[_Type] | None"),
    (r"core_types\*\* \w+", "result", "list[_Type]"),
    (r"(const )?core_(?P<noun>[a-z_]+)\* const\* \w+, int64_t count", "argument", "Sequence[{} | None]"),
    (r"(const )?core_(?P<noun>[a-z_]+)\* \w+", "argument", "{} | None"),
    (r"core_(?P<noun>[a-z_]+)\*\* \w+", "result", "{}"),
]
RETURNED = {"core_status": [], "const char*": ["str"], "int32_t": ["int"], "int64_t": ["int"]}
MAY_GIVE_NULL = {"core_batch_ids", "core_iterator_next"}


def native_stub(checkout: Path) -> str:
    headers = "".join(path.read_text("utf-8") for path in sorted(checkout.glob("capi/include/mxcore/*.h")))
    headers = " ".join(re.sub(r"/\*.*?\*/|^#[^\n]*", "", headers, flags=re.DOTALL | re.MULTILINE).split())
    interface = "".join((checkout / "bindings" / name).read_text("utf-8") for name in ("core.i", "python/native.i"))
    ignored = re.findall(r"%ignore (\w+);", interface)
    ignored += re.findall(r'%rename\("\$ignore", regextarget=1\) "(.*)";', interface)

    lines = [PREAMBLE]
    lines += [f"{name}: int" for name in re.findall(r"CORE_(\w+) = ", headers)]
    for name in re.findall(r"^%handle\(\w+, (\w+)\)", interface, flags=re.MULTILINE):
        body = "\n    def __buffer__(self, flags: int, /) -> memoryview: ..." if name == "Tensor" else " ..."
        lines.append(f"class {name}(_Handle):{body}")
    for returned, name, parameters in re.findall(r"CORE_API ([\w *]+) (core_\w+)\((.*?)\);", headers):
        if not any(re.fullmatch(pattern, name) for pattern in ignored):
            lines.append(_function(returned, name, "" if parameters == "void" else parameters.strip()))
    return "\n".join(lines) + "\n"


def _function(returned: str, name: str, parameters: str) -> str:
    arguments, results = [], list(RETURNED[returned])
    while parameters:
        for pattern, role, annotation in PATTERNS:
            if match := re.match(rf"{pattern}(, |$)", parameters):
                python_type = annotation.format(match.groupdict().get("noun", "").title().replace("_", ""))
                if role == "result":
                    results.append(python_type)
                else:
                    arguments.append(f"{match[0].split(',')[0].split()[-1]}: {python_type}")
                parameters = parameters[match.end() :]
                break
        else:
            raise ValueError(f'{name}: "{parameters}" fits no pattern of bindings/python/typemaps.i and stubs.py')
    result = f"tuple[{', '.join(results)}]" if len(results) > 1 else results[0] if results else "None"
    if name in MAY_GIVE_NULL:
        result += " | None"
    return f"def {name.removeprefix('core_')}({', '.join([*arguments, '/'] if arguments else [])}) -> {result}: ..."
