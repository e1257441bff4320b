"""What the process holds from malloc. Unlike `mx.memory_in_use()`, that counts plans and kernels too."""

import ctypes
import os

import pytest

needs_malloc = pytest.mark.skipif(
    "libclang_rt" in os.environ.get("LD_PRELOAD", ""), reason="a sanitizer has its own allocator"
)


class _Statistics(ctypes.Structure):
    """glibc's struct mallinfo2."""

    _fields_ = tuple(
        (name, ctypes.c_size_t)
        for name in "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost".split()  # noqa: SIM905
    )


_mallinfo2 = ctypes.CDLL(None).mallinfo2
_mallinfo2.restype = _Statistics


def heap_in_use():
    statistics = _mallinfo2()
    return statistics.uordblks + statistics.hblkhd
