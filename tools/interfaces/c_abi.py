"""The C ABI, as abidw describes it and abidiff compares it.

They read a stand-in for libcore: the public headers with a body for each function, compiled as C. So libcore needs no
debug information, and no handle has an inside. The compiler holds libcore's definitions to the same headers, and
tests/project its exports.
"""

from __future__ import annotations

import os
import re
import subprocess
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from tools.console import DevError, output_of
from tools.interfaces.abigail import provide_abigail

ENTRY_HEADERS = ("mxcore/mxcore.h", "mxnet/c_api.h", "mxnet/c_predict_api.h")
EXPORTED = '__attribute__((visibility("default")))'
RISES_WITH_ADDITIONS = "CORE_ABI_MINOR"

# Bits of abidiff's exit status.
ERROR, USAGE_ERROR = 1, 2


def describe_abi(include: Path) -> str:
    """abidw's XML for the headers under `include`. It names no folder, so it is the same in every checkout."""
    abigail = provide_abigail()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "interface.c").write_text(_stand_in(include, folder), encoding="utf-8")
        flags = ["-std=gnu2x", "-gdwarf-4", "-shared", "-fPIC", "-nostdlib", "-fvisibility=hidden", "-w"]
        output_of([os.environ["CC"], *flags, "interface.c", "-o", "interface.so"], "compiling", folder=folder)
        brief = ["--no-corpus-path", "--no-comp-dir-path", "--no-show-locs", "--no-elf-needed", "--no-parameter-names"]
        command = [str(abigail.abidw), *brief, "--type-id-style", "hash", "interface.so"]
        return output_of(command, "abidw", environment=abigail.environment, folder=folder)


def _stand_in(include: Path, folder: Path) -> str:
    (folder / "all.c").write_text("".join(f"#include <{header}>\n" for header in ENTRY_HEADERS), encoding="utf-8")
    preprocess = [os.environ["CC"], "-std=c99", "-E", "-P", f"-I{include}", str(folder / "all.c")]
    declarations, macros = (output_of([*preprocess, *more], "preprocessing") for more in ([], ["-dM"]))
    parts = [re.sub(rf"({re.escape(EXPORTED)}[^;]*);", r"\1 { __builtin_trap(); }", declarations)]

    # abidiff sees only what a function or a variable reaches, so each constant and each type gets a variable.
    constants = {name: name for name in re.findall(r"\bCORE_\w+", declarations)}
    constants.update(re.findall(r"^#define (CORE_\w+) ([-(\d].*)$", macros, re.MULTILINE))
    del constants[RISES_WITH_ADDITIONS]
    for name, value in sorted(constants.items()):
        parts.append(f"{EXPORTED} enum holder_of_{name} {{ value_of_{name} = {value} }} constant_{name};")
    for name in sorted(set(re.findall(r"\btypedef\b(?:[^;{]|\{[^}]*\})*?\b((?:core|mx)_\w+);", declarations))):
        parts.append(f"{EXPORTED} {name}* type_{name};")
    return "\n".join(parts) + "\n"


def abi_breaks(baseline: str, present: str) -> list[str]:
    """abidiff's report, unless `present` only adds to `baseline`."""
    abigail = provide_abigail()
    with tempfile.TemporaryDirectory() as name:
        files = [Path(name) / "baseline.abi", Path(name) / "present.abi"]
        for file, text in zip(files, (baseline, _without_appended_members(present, baseline))):
            file.write_text(text, encoding="utf-8")
        # What abidiff calls harmless includes taking one kind of handle for another, and dropping a const.
        flags = ["--no-default-suppression", "--no-added-syms", "--harmless", "--redundant"]
        command = [str(abigail.abidiff), *flags, *map(str, files)]
        result = subprocess.run(command, env=abigail.environment, capture_output=True, text=True, check=False)
    if result.returncode < 0 or result.returncode & (ERROR | USAGE_ERROR) or result.stderr:
        raise DevError(f"abidiff failed with status {result.returncode}:\n{result.stdout}{result.stderr}")
    return [result.stdout] if result.returncode else []


def _without_appended_members(present: str, baseline: str) -> str:
    """Takes out new enumerators, and the fields appended to a struct that begins with struct_size.

    A suppression rule would do that too, but would hide every other change to the same type.
    """
    old, new = (ElementTree.fromstring(text) for text in (baseline, present))
    known = {each.get("name") for each in old.iter("enumerator")}
    for enumeration in new.iter("enum-decl"):
        for each in enumeration.findall("enumerator"):
            if each.get("name") not in known and not each.get("name", "").startswith("value_of_"):
                enumeration.remove(each)

    old_structs = {each.get("name"): each for each in old.iter("class-decl")}
    for struct in new.iter("class-decl"):
        before, first = old_structs.get(struct.get("name")), struct.find("data-member/var-decl")
        if before is None or first is None or first.get("name") != "struct_size":
            continue
        size = before.get("size-in-bits", "0")
        appended = struct.findall("data-member")[len(before.findall("data-member")) :]
        # A field in the old struct's padding would be read from programs that never set it.
        if appended and int(appended[0].get("layout-offset-in-bits", "0")) >= int(size):
            struct.set("size-in-bits", size)
            for member in appended:
                struct.remove(member)
    return ElementTree.tostring(new, encoding="unicode")
