"""Each folder of core/ includes only those before it, and other people's headers stay where they belong."""

import re

import pytest

from tools.cache import CHECKOUT
from tools.includes import find_header, included_names

OPERATING_SYSTEM = r"(sys|linux)/.*|(dirent|dlfcn|fcntl|pthread|sched|signal|unistd|windows)\.h"
HOMES = {
    r"oneapi/.*|dnnl.*|(cuda|cudnn|cublas|nccl).*|[a-z]*intrin\.h": ["core/backends"],
    r"hwy/.*": ["core/backends", "core/data"],
    r"(opencv2|webp)/.*|(jerror|jpeglib|png|turbojpeg)\.h": ["core/data"],
    OPERATING_SYSTEM: ["core/base"],
}


def layers():
    listed = re.search(r"core_folders = \[(.*?)\]", (CHECKOUT / "core/meson.build").read_text(), re.DOTALL)
    return [f"core/{name}" for name in re.findall(r"'(\w+)'", listed[1])] + ["capi"]


def layer_of(file, root):
    parts = file.relative_to(root).parts
    return "/".join(parts[:2]) if parts[0] == "core" else parts[0]


def faults(root):
    order = layers()
    files = [
        file for top in ("core", "capi") for file in (root / top).rglob("*") if file.suffix in (".h", ".cpp", ".cu")
    ]
    assert files
    for file in sorted(files):
        where, layer = file.relative_to(root), layer_of(file, root)
        if layer not in order:
            yield f"{where} is in no folder that core/meson.build lists"
            continue
        for name in included_names(file):
            header = find_header(name, file, [root, root / "capi/include"])
            if header and layer_of(header, root) not in order[: order.index(layer) + 1]:
                yield f"{where} includes {name}, which is not below it"
            for pattern, homes in HOMES.items():
                if re.fullmatch(pattern, name) and layer not in homes:
                    yield f"{where} includes {name}, which belongs in {' or '.join(homes)}"
            # Otherwise the vendor's header would arrive by way of the back end's.
            if header and layer != "core/backends" and layer_of(header, root) == "core/backends":
                yield from vendor_leaks(root, header, where, set())


def vendor_leaks(root, header, where, seen):
    seen.add(header)
    for name in included_names(header):
        if any(re.fullmatch(pattern, name) for pattern, homes in HOMES.items() if "core/backends" in homes):
            yield f"{where} reaches {name} through {header.relative_to(root)}"
        inner = find_header(name, header, [root])
        if inner and inner not in seen:
            yield from vendor_leaks(root, inner, where, seen)


def test_the_project_keeps_its_layers():
    assert list(faults(CHECKOUT)) == []


@pytest.mark.parametrize(
    ("file", "line", "expected"),
    [
        ("core/graph/a.cpp", '#include "core/base/b.h"', None),
        ("core/graph/a.cpp", '#include "core/graph/b.h"', None),
        ("capi/src/a.cpp", '#include "core/graph/b.h"', None),
        ("core/backends/cpu/a.cpp", "#include <oneapi/dnnl/dnnl.hpp>", None),
        ("core/base/a.cpp", '#include "core/graph/b.h"', "not below it"),
        ("core/base/a.h", "  #  include <core/graph/b.h>", "not below it"),
        ("core/base/a.cpp", '#include "../graph/b.h"', "not below it"),
        ("core/train/a.cpp", "#include <mxcore/b.h>", "not below it"),
        ("core/executor/a.cpp", "#include <oneapi/dnnl/dnnl.hpp>", "belongs in core/backends"),
        ("core/primitives/a.cpp", '#include "hwy/highway.h"', "belongs in core/backends"),
        ("core/executor/a.cpp", '#include "core/backends/vendor.h"', "reaches hwy/highway.h"),
        ("core/formats/a.cpp", "#include <sys/mman.h>", "belongs in core/base"),
        ("core/extras/a.cpp", "", "in no folder"),
    ],
)
def test_the_check_tells_right_from_wrong(tmp_path, file, line, expected):
    contents = dict.fromkeys(["core/base/b.h", "core/graph/b.h", "capi/include/mxcore/b.h"], "")
    for name, text in {**contents, "core/backends/vendor.h": "#include <hwy/highway.h>", file: line}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    found = list(faults(tmp_path))
    if expected is None:
        assert found == []
    else:
        assert len(found) == 1
        assert found[0].startswith(file)
        assert expected in found[0]
