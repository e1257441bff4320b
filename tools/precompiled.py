"""Precompiled headers for Clang. Parsing the standard library is up to half of its work on a file.

GCC's build has none, so that it finds a missing #include.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from tools.console import output_of
from tools.toolchain import Toolchain

STANDARD_HEADERS = (
    "algorithm array atomic chrono cmath cstdint cstring deque filesystem format functional limits map memory mutex "
    "numeric optional ranges set span stdexcept string thread unordered_map unordered_set utility variant vector"
)
TEST_HEADERS = STANDARD_HEADERS + " gmock/gmock.h"
# As Meson has them. A precompiled header serves only files with the same settings.
LANGUAGE_FLAGS = ("-std=c++20", "-DNDEBUG", "-D_FILE_OFFSET_BITS=64")


def precompile(toolchain: Toolchain, headers: str, flags: Sequence[str], result: Path) -> None:
    """`headers` are names with spaces between them. The source that includes them has to stay beside `result`."""
    source = result.with_suffix(".h")
    source.write_text("".join(f"#include <{header}>\n" for header in headers.split()))
    command = [str(toolchain.clang("clang++")), *flags, *LANGUAGE_FLAGS, "-fpch-instantiate-templates"]
    command += ["-isystem", str(toolchain.prefix / "include")]
    output_of([*command, "-x", "c++-header", source, "-o", result], "precompiling headers")
