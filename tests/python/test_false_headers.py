"""Small files whose headers claim a great deal. Each is refused for what it is, with little memory to spare."""

import gzip
import io
import json
import struct
import zipfile
import zlib

import numpy as np
import pytest

import mxcore as mx
from tests.python.image_files import FILES

SIDE = 16000
COUNT = 2**28
RECORD_MAGIC = 0xCED7230A


def changed(contents, offset, layout, *values):
    result = bytearray(contents)
    struct.pack_into(layout, result, offset, *values)
    return bytes(result)


def jpeg(name, size=(37, 53)):
    return FILES[name].replace(struct.pack(">HH", *size), struct.pack(">HH", SIDE, SIDE), 1)


def png(name):
    contents = changed(FILES[name], 16, ">II", SIDE, SIDE)
    return changed(contents, 29, ">I", zlib.crc32(contents[12:29]))


def npy():
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": (COUNT,)})
    return file.getvalue()


def npz():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("w.npy", npy())
    return changed(file.getvalue(), file.getvalue().index(b"PK\1\2") + 24, "<I", len(npy()) + 4 * COUNT)


def safetensors():
    header = json.dumps({"w": {"dtype": "F32", "shape": [COUNT], "data_offsets": [0, 4 * COUNT]}}).encode()
    return struct.pack("<Q", len(header)) + header


def params(record):
    return struct.pack("<QQQI", 0x112, 0, 1, 0xF993FAC9) + record + bytes(8)


EMPTY_CSR = struct.pack("<i iq iqq iii iiq iiq", 2, 1, 0, 2, 2**25, 3, 1, 0, 0, 6, 1, 0, 6, 1, 0)
IDX = struct.pack(">4I", 0x803, 1, SIDE, SIDE)
NO_ROOM = f"bytes cannot hold one {SIDE} wide and {SIDE} high"
# For each file, its contents and a part of the refusal.
CLAIMS = {
    "baseline.image": (jpeg("2x2.jpg"), NO_ROOM),
    "progressive.image": (jpeg("progressive.jpg"), NO_ROOM),
    "lossless.image": (jpeg("lossless-8.jpg", (9, 11)), NO_ROOM),
    "png.image": (png("rgb.png"), NO_ROOM),
    "1-bit-png.image": (png("grey-1-bit.png"), NO_ROOM),
    "webp.image": (changed(FILES["lossy.webp"], 26, "<HH", SIDE, SIDE), NO_ROOM),
    "cut-webp.image": (changed(FILES["alpha.webp"], 21, "<I", (SIDE - 1) * (2**14 + 1))[:40], "cut off"),
    "bmp.image": (changed(FILES["24-bit.bmp"], 18, "<ii", SIDE, SIDE), "cut off"),
    "runs.image": (changed(FILES["runs-8.bmp"], 18, "<ii", SIDE, SIDE), NO_ROOM),
    "params.arrays": (params(struct.pack("<iiqiii", 0, 1, COUNT, 1, 0, 0)), "cut short"),
    "csr.arrays": (params(EMPTY_CSR), "rows in all"),
    "npy.arrays": (npy(), "cut short"),
    "npz.arrays": (npz(), "cannot hold"),
    "safetensors.arrays": (safetensors(), "cut short"),
    "plain.idx": (IDX, "cannot hold"),
    "gzip.idx": (gzip.compress(IDX), "cannot hold"),
    "whole.rec": (struct.pack("<II", RECORD_MAGIC, COUNT), "cut inside"),
}

READ_WITH_LITTLE_MEMORY = """
    import json, pathlib, resource
    readers = {
        ".image": mx.image.imread,
        ".arrays": mx.nd.load,
        ".idx": lambda path: mx.io.MNISTIter(image=path, label=path),
        ".rec": lambda path: mx.recordio.MXRecordIO(path, "r").read(),
    }
    mapped = int(pathlib.Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (mapped + 2**26, resource.getrlimit(resource.RLIMIT_AS)[1]))
    refusals = {}
    for path in pathlib.Path().iterdir():
        try:
            readers[path.suffix](path)
        except (mx.MXNetError, MemoryError) as error:
            refusals[path.name] = str(error)
    print(json.dumps(refusals))
"""


def write_parts(path, lengths):
    """One record, whose parts take no room on the disk."""
    with path.open("wb") as file:
        for role, length in zip((1, 3), lengths, strict=True):
            file.write(struct.pack("<II", RECORD_MAGIC, role << 29 | length))
            file.seek(length, io.SEEK_CUR)
        file.truncate()


def test_nothing_large_is_allocated(tmp_path, run_python):
    for name, (contents, _) in CLAIMS.items():
        (tmp_path / name).write_bytes(contents)
    write_parts(tmp_path / "long.rec", [COUNT, COUNT - 4])
    refusals = json.loads(run_python(READ_WITH_LITTLE_MEMORY).stdout)
    assert "512 MiB or more" in refusals["long.rec"]
    for name, (_, cause) in CLAIMS.items():
        assert cause in refusals[name], name


@pytest.mark.parametrize("kind", [".jpg", ".png"])
def test_a_blank_image_is_no_false_claim(kind):
    blank = np.zeros((1500, 2000, 1), np.uint8)
    assert np.array_equal(mx.image.imdecode(mx.image.imencode(blank, kind), 0).asnumpy(), blank)
