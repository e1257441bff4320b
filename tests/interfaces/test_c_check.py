"""The check of the C ABI, on edited copies of the real headers."""

import shutil

import pytest

from tools.cache import CHECKOUT
from tools.interfaces.c_abi import abi_breaks, describe_abi

pytestmark = pytest.mark.usefixtures("abigail")

# The headers have no public struct or named enum yet.
MORE = """
typedef struct core_settings { uint64_t struct_size; int64_t threads; int32_t flags; } core_settings;
typedef struct core_point { int64_t x; int64_t y; } core_point;
typedef enum core_side { CORE_LEFT, CORE_RIGHT } core_side;
CORE_API core_status core_place(const core_settings* settings, const core_point* point, core_side side);
"""
FREE = "CORE_API void core_model_free(core_model* model);"

ADDITIONS = {
    "nothing": ("", ""),
    "a function": (FREE, FREE + "CORE_API core_status core_model_check(const core_model* model);"),
    "a handle": (FREE, FREE + "typedef struct core_a core_a; CORE_API void core_a_free(core_a* a);"),
    "a constant": ("CORE_OK = 0,", "CORE_BUSY = 99, CORE_OK = 0,"),
    "an enumerator": ("CORE_RIGHT }", "CORE_RIGHT, CORE_MIDDLE }"),
    "a field after struct_size": ("int32_t flags;", "int32_t flags; double rate; const char* name;"),
    "the minor version": ("#define CORE_ABI_MINOR ", "#define CORE_ABI_MINOR 1 + "),
    "a parameter's name": (FREE, FREE.replace(" model)", " handle)")),
}
BREAKS = {
    "a function removed": (FREE, "", "core_model_free"),
    "one of MXNet's removed": ("MXNET_DLL int MXNotifyShutdown(void);", "", "MXNotifyShutdown"),
    "a parameter added": (FREE, FREE.replace(")", ", int32_t now)"), "core_model_free"),
    "a narrower parameter": ("int64_t begin, int64_t end", "int32_t begin, int64_t end", "core_tensor_rows"),
    "an unsigned parameter": ("int64_t begin, int64_t end", "uint64_t begin, int64_t end", "core_tensor_rows"),
    "a narrower result": ("int64_t* count);", "int32_t* count);", "core_strings_count"),
    "another handle": (FREE, FREE.replace("core_model*", "core_symbol*"), "core_model_free"),
    "a const dropped": ("core_model_inputs(const ", "core_model_inputs(", "core_model_inputs"),
    "the type returned": ("int64_t core_live_handles", "int32_t core_live_handles", "core_live_handles"),
    "a callback": ("(*release)(void* context)", "(*release)(void* data, void* context)", "core_tensor_wrap"),
    "a typedef": ("typedef int32_t core_dtype;", "typedef int64_t core_dtype;", "core_dtype"),
    "an unused typedef removed": ("typedef float mx_float;", "", "mx_float"),
    "a constant's value": ("CORE_INT8 = 5", "CORE_INT8 = 50", "CORE_INT8"),
    "a constant removed": ("CORE_INT16 = 8,", "", "CORE_INT16"),
    "the major version": ("#define CORE_ABI_MAJOR ", "#define CORE_ABI_MAJOR 1 + ", "CORE_ABI_MAJOR"),
    "an enumerator inserted": ("CORE_LEFT,", "CORE_LEFT, CORE_MIDDLE,", "CORE_RIGHT"),
    "a field without struct_size": ("int64_t y;", "int64_t y; int64_t z;", "core_point"),
    "a field in the padding": ("int32_t flags;", "int32_t flags; int32_t more;", "core_settings"),
    "a field inserted": ("int64_t threads;", "int64_t first; int64_t threads;", "core_settings"),
    "a field removed": ("int32_t flags;", "", "core_settings"),
    "a field changed and one appended": ("int32_t flags;", "float flags; double rate;", "core_settings"),
    "fields swapped": ("int64_t x; int64_t y;", "int64_t y; int64_t x;", "core_point"),
}


def described(folder, old="", new=""):
    include = shutil.copytree(CHECKOUT / "capi/include", folder / "include")
    with (include / "mxcore/mxcore.h").open("a") as header:
        header.write(MORE)
    texts = {header: header.read_text() for header in include.rglob("*.h")}
    assert any(old in text for text in texts.values())
    for header, text in texts.items():
        header.write_text(text.replace(old, new))
    return describe_abi(include)


@pytest.fixture(scope="module")
def baseline(abigail, tmp_path_factory):
    return described(tmp_path_factory.mktemp("baseline"))


@pytest.mark.parametrize("case", ADDITIONS)
def test_an_addition_passes(case, baseline, tmp_path):
    assert abi_breaks(baseline, described(tmp_path, *ADDITIONS[case])) == []


@pytest.mark.parametrize("case", BREAKS)
def test_a_removal_or_a_change_fails(case, baseline, tmp_path):
    old, new, name = BREAKS[case]
    (report,) = abi_breaks(baseline, described(tmp_path, old, new))
    assert name in report


def test_the_description_is_the_same_in_any_folder_and_no_handle_has_an_inside(baseline, tmp_path):
    assert described(tmp_path) == baseline
    structs = [line for line in baseline.splitlines() if "<class-decl" in line]
    with_insides = {line.split("'")[1] for line in structs if "is-declaration-only='yes'" not in line}
    assert len(structs) > 20
    assert with_insides == {"core_point", "core_settings"}
