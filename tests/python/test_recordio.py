import copy
import gc
import itertools
import multiprocessing
import os
import pickle
import random
import runpy
import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import mxcore as mx
from mxcore.recordio import IRHeader, MXIndexedRecordIO, MXRecordIO, pack, pack_img, unpack, unpack_img

FIXTURES = Path("tests/data/records")
MADE = runpy.run_path(str(FIXTURES / "make.py"))
SHARED = Path("../shared/data/records")
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is absent")


def indexed(stem, flag="r", **options):
    return MXIndexedRecordIO(f"{stem}.idx", f"{stem}.rec", flag, **options)


def write(stem, records, **options):
    with indexed(stem, "w", **options) as writer:
        for key, record in records.items():
            writer.write_idx(key, record)
    return stem


def read_all(path):
    return list(iter(MXRecordIO(path, "r").read, None))


def numbered(count):
    return {key: str(key).encode() * (key % 50 + 1) for key in range(count)}


def test_mxnets_files_are_read(no_leaks):
    assert read_all(FIXTURES / "plain.rec") == MADE["PAYLOADS"]
    with indexed(FIXTURES / "labelled") as reader:
        assert reader.keys == [row[0] for row in MADE["LABELLED"]]
        for key, label, first_id, second_id, image in reversed(MADE["LABELLED"]):
            header, rest = unpack(reader.read_idx(key))
            assert (header.id, header.id2, rest) == (first_id, second_id, image)
            if isinstance(label, list):
                assert (header.flag, header.label.dtype, header.label.tolist()) == (len(label), np.float32, label)
            else:
                assert (header.flag, type(header.label), header.label) == (0, float, label)
    del reader
    no_leaks()


def test_the_same_bytes_are_written_as_by_mxnet(tmp_path):
    MADE["write_records"](mx, tmp_path)
    assert sorted(os.listdir(tmp_path)) == ["labelled.idx", "labelled.rec", "plain.rec"]
    for path in tmp_path.iterdir():
        assert path.read_bytes() == (FIXTURES / path.name).read_bytes()


def test_reading_in_order_and_by_key_share_a_position(tmp_path):
    reader = indexed(write(tmp_path / "a", {5: b"five", 3: b"three", 9: b"nine"}))
    assert (reader.read_idx(np.int64(3)), reader.read(), reader.read()) == (b"three", b"nine", None)
    reader.seek(3.0)
    assert (reader.tell(), reader.read()) == (12, b"three")
    reader.reset()
    assert reader.read() == b"five"
    for absent in (4, 3.5, "3", None):
        with pytest.raises(KeyError):
            reader.read_idx(absent)
    with pytest.raises(mx.MXNetError, match="open for reading"):
        reader.write(b"")
    reader.close()
    assert not reader.is_open
    with pytest.raises(mx.MXNetError, match=r"a\.rec.*closed"):
        reader.read_idx(3)
    reader.open()
    assert (reader.is_open, reader.uri, reader.read()) == (True, str(tmp_path / "a.rec"), b"five")


def test_keys_and_offsets_serve_as_a_list_and_a_dict(tmp_path):
    writer = indexed(tmp_path / "a", "w")
    for key, record in ((5, b"old"), (3, b"three"), (5, b"new")):
        writer.write_idx(key, record)
    assert (writer.keys, writer.idx, writer.tell()) == ([5, 3, 5], {5: 28, 3: 12}, 40)
    writer.close()

    reader = indexed(tmp_path / "a")
    assert (reader.read_idx(5), reader.idx, len(reader.idx)) == (b"new", {5: 28, 3: 12}, 2)
    assert (reader.keys[1:], reader.keys[-2], 3 in reader.keys, 4 in reader.idx) == ([3, 5], 3, True, False)
    assert np.array(reader.keys).tolist() == copy.deepcopy(reader.keys) == [5, 3, 5]
    random.shuffle(reader.keys)
    reader.keys.sort()
    assert reader.keys == [3, 5, 5]


def test_keys_of_any_spread_are_found(tmp_path):
    keys = [*range(300), *range(907, 1207), *(random.Random(each).getrandbits(64) - 2**63 for each in range(300))]
    reader = indexed(write(tmp_path / "a", {key: str(key).encode() for key in keys}))
    assert [int(reader.read_idx(key)) for key in keys] == keys
    assert not any(key in reader.idx for key in range(300, 907))


def test_text_keys(tmp_path):
    records = {"{3F2504E0-4F89}": b"braces", "7": b"plain", "007": b"padded", "café, au lait": b"words", "0": b"zero"}
    reader = indexed(write(tmp_path / "a", records, key_type=str), key_type=str)
    assert {key: reader.read_idx(key) for key in reader.keys} == records


@pytest.mark.parametrize("key", ["two\nlines", "\ufeffmarked", "<!DOCTYPE", "['a']", "version https://git-lfs"])
def test_a_key_that_could_not_be_read_back_is_refused(tmp_path, key):
    with pytest.raises(mx.MXNetError, match="cannot hold the key"):
        write(tmp_path / "a", {key: b""}, key_type=str)
    with mx.recordio.MXIndexedRecordIO(tmp_path / "b.idx", tmp_path / "b.rec", "w", key_type=str) as writer:
        writer.write(b"a record without a key")
        with pytest.raises(mx.MXNetError, match="cannot hold the key"):
            writer.write_idx(key, b"")


@pytest.mark.parametrize(("ids", "keys"), [([4, 9, 0], [4, 9, 0]), ([0, 0, 0], [0, 1, 2])])
def test_without_an_index_the_keys_are_the_ids_or_the_places(tmp_path, ids, keys):
    write(tmp_path / "a", {place: pack((0, place, each, 0), b"image") for place, each in enumerate(ids)})
    (tmp_path / "a.idx").unlink()
    with pytest.warns(UserWarning, match=r"there is no .*a\.idx"):
        reader = indexed(tmp_path / "a")
    assert reader.keys == keys
    assert [unpack(reader.read_idx(key))[0].label for key in keys] == [0, 1, 2]


def test_a_file_of_hundreds_of_gigabytes(tmp_path):
    """Its records are holes, which take no room."""
    length, count = 2**29 - 8, 600
    with open(tmp_path / "a.rec", "wb") as file:
        for place in range(count):
            file.seek(place * 2**29)
            file.write(MADE["MAGIC"] + struct.pack("<I", length))
        file.seek(count * 2**29)
        file.write(MADE["MAGIC"] + struct.pack("<I", 4) + b"last")
    with pytest.warns(UserWarning, match="scanned"):
        assert indexed(tmp_path / "a").idx[count] == 300 * 2**30
    (tmp_path / "a.idx").write_text(f"1\t{300 * 2**30}\n")
    assert indexed(tmp_path / "a").read_idx(1) == b"last"


def test_a_cut_file_is_an_error_at_every_length(tmp_path):
    """insightface#662: a .rec cut inside a record never gives a silently short epoch."""
    whole = (FIXTURES / "labelled.rec").read_bytes()
    offsets = dict(indexed(FIXTURES / "labelled").idx)
    (tmp_path / "a.idx").write_bytes((FIXTURES / "labelled.idx").read_bytes())
    for size in set(range(len(whole))) - set(offsets.values()):
        (tmp_path / "a.rec").write_bytes(whole[:size])
        offset, key = max((offset, key) for key, offset in offsets.items() if offset < size)
        with pytest.raises(mx.MXNetError, match=rf'a\.rec" \({size} bytes\), record at offset {offset}: .* cut'):
            read_all(tmp_path / "a.rec")
        with pytest.raises(mx.MXNetError, match=rf'\({size} bytes\), key "?{key}"? at offset {offset}: .* cut'):
            indexed(tmp_path / "a").read_idx(key)


def test_another_files_index(tmp_path):
    """insightface#662: the error has the key, the offset and the file's size."""
    write(tmp_path / "a", {0: b"a" * 40})
    write(tmp_path / "b", {0: b"b", 1: b"b" * 90, 2: b"b"})
    reader = MXIndexedRecordIO(tmp_path / "b.idx", tmp_path / "a.rec", "r")
    with pytest.raises(mx.MXNetError, match=r'\(48 bytes\), key 1 at offset 12: no record begins.*b\.idx" is not its'):
        reader.read_idx(1)
    with pytest.raises(mx.MXNetError, match=r"\(48 bytes\), key 2 at offset 112: the file ends before"):
        reader.read_idx(2)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"<!DOCTYPE html>", "HTML"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (b"0\t0\n1\t48\n", "text, as an .idx"),
        (bytes(64), "not a RecordIO file or its start is damaged"),
    ],
)
def test_a_foreign_file(tmp_path, content, cause):
    (tmp_path / "a.rec").write_bytes(content)
    with pytest.raises(mx.MXNetError, match=rf'a\.rec" \({len(content)} bytes\).*{cause}'):
        read_all(tmp_path / "a.rec")


def test_a_label_that_float32_cannot_hold(tmp_path):
    """mxnet#18227: the label 25130987 draws a warning, and ids and keys stay exact."""
    for label in (25130987, 25130987.0, [1, 25130987], np.array([25130987])):
        with pytest.warns(UserWarning, match="25130987 would become 25130988"):
            pack(IRHeader(0, label, 0, 0), b"")
    large = 2**63 + 25130987
    reader = indexed(write(tmp_path / "a", {25130987: b"", large: pack((0, 2**24, large, 25130987), b"")}))
    assert reader.keys == [25130987, large]
    assert unpack(reader.read_idx(large))[0] == (0, 2**24, large, 25130987)
    with pytest.raises(mx.MXNetError, match="ids are -1 and 0"):
        pack((0, 0, -1, 0), b"")


def test_a_record_that_holds_no_image_is_not_unpacked():
    for record in (b"short", b"\xff" * 40):
        with pytest.raises(mx.MXNetError, match="not an image record"):
            unpack(record)


def test_images_are_blue_green_red():
    blue = np.full((6, 9, 3), (250, 20, 0), np.uint8)
    header, image = unpack_img(record := pack_img((0, 4, 1, 0), blue, img_fmt=".PNG"))
    assert header == (0, 4, 1, 0)
    np.testing.assert_array_equal(image, blue, strict=True)
    assert mx.image.imdecode(unpack(record)[1]).asnumpy()[0, 0].tolist() == [0, 20, 250]
    np.testing.assert_allclose(unpack_img(record, 0)[1], np.full((6, 9), 0.114 * 250 + 0.587 * 20), atol=1)
    np.testing.assert_allclose(unpack_img(pack_img(header, blue.astype(float)))[1], blue.astype(int), atol=3)
    grey = pack_img(header, blue[:, :, 0])
    assert (unpack_img(grey)[1].shape, unpack_img(grey, 1)[1].shape) == ((6, 9), (6, 9, 3))


def test_an_old_file_lasts_until_close(tmp_path):
    stem = write(tmp_path / "a", {0: b"old"})
    writer, old = indexed(stem, "w"), indexed(stem)
    writer.write_idx(1, b"new" * 200_000)
    assert (tmp_path / "a.rec").stat().st_size == 12
    with pytest.raises(mx.MXNetError, match="cannot pickle"):
        pickle.dumps(writer)
    writer.close()
    writer.close()
    assert (indexed(stem).keys, old.read_idx(0)) == ([1], b"old")

    with pytest.raises(TypeError):
        write(stem, {2: b"newer", 3: "not bytes"})
    indexed(stem, "w")
    gc.collect()
    assert (indexed(stem).keys, sorted(os.listdir(tmp_path))) == ([1], ["a.idx", "a.rec"])


@pytest.mark.parametrize(
    ("ending", "status", "expected"),
    [
        ("pass", 0, b"new"),
        ("os.chdir('/')", 0, b"new"),
        ("del writer; os._exit(0)", 0, b"new"),
        ("assert mx.recordio.MXRecordIO('a.rec', 'r').read() == b'new'", 0, b"new"),
        ("os.fork() and os.wait()", 0, b"new"),
        ("later = mx.recordio.MXRecordIO('a.rec', 'w'); later.write(b'newer'); later.close()", 0, b"newer"),
        ("raise ValueError", 1, b"old"),
        ("resource.setrlimit(resource.RLIMIT_FSIZE, (4, 4)); writer.close()", 1, b"old"),
    ],
)
def test_a_script_that_does_not_close(run_python, tmp_path, ending, status, expected):
    write(tmp_path / "a", {0: b"old"})
    start = "import os, resource; writer = mx.recordio.MXRecordIO('a.rec', 'w'); writer.write(b'new')"
    run_python(f"{start}\n{ending}", status=status)
    assert (read_all(tmp_path / "a.rec"), sorted(os.listdir(tmp_path))) == ([expected], ["a.idx", "a.rec"])


def test_eight_threads_share_a_reader_and_a_writer(tmp_path):
    """mxnet#9974: each thread gets the right bytes."""
    records = numbered(2000)
    with ThreadPoolExecutor(8) as pool:
        with indexed(tmp_path / "a", "w") as writer:
            list(pool.map(writer.write_idx, records, records.values()))
        reader = indexed(tmp_path / "a")
        assert list(pool.map(reader.read_idx, records)) == list(records.values())
        reader.reset()
        shares = pool.map(lambda _: list(iter(reader.read, None)), range(8))
        assert sorted(itertools.chain(*shares)) == sorted(records.values())


def test_a_reader_is_pickled(tmp_path, monkeypatch):
    """mxnet#9974: the copy reads the same file, from any folder, and the original stays open."""
    monkeypatch.chdir(tmp_path)
    reader = indexed(write("a", numbered(5)))
    reader.read()
    pickled = pickle.dumps(reader)
    monkeypatch.chdir("/")
    twin = pickle.loads(pickled)
    assert (twin.read(), twin.read_idx(3), len(twin.keys), reader.read()) == (b"0", b"3333", 5, b"11")


class Faces:
    """A data set as face recognition programs write theirs."""

    def __init__(self, stem):
        self.records = indexed(stem)
        header, _ = unpack(self.records.read_idx(0))
        self.keys = np.arange(1, int(header.label[0])) if header.flag > 0 else np.array(list(self.records.keys))

    def __getitem__(self, place):
        header, image = unpack(self.records.read_idx(self.keys[place]))
        return int(header.label), int(mx.image.imdecode(image).asnumpy()[0, 0, 0])


@pytest.fixture
def face_set(tmp_path):
    """Images with the keys 1 to 40, then the header, then the two identities."""
    pixels = {key: np.full((4, 4, 3), key, np.uint8) for key in range(1, 41)}
    images = {key: pack_img((0, key // 21, key, 0), image, 1, ".png") for key, image in pixels.items()}
    tables = {key: pack((0, label, key, 0), b"") for key, label in {0: [41, 43], 41: [1, 21], 42: [21, 41]}.items()}
    return write(tmp_path / "faces", images | tables)


def test_a_face_sets_imageless_records_are_read(face_set):
    """insightface#2235: read_idx returns every record."""
    reader = indexed(face_set)
    tables = [unpack(reader.read_idx(key)) for key in (0, 41, 42)]
    assert [(header.label.tolist(), rest) for header, rest in tables] == [
        ([41, 43], b""),
        ([1, 21], b""),
        ([21, 41], b""),
    ]
    assert len(reader.keys) == 43


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_forked_workers_share_a_data_set(face_set):
    """mxnet#9974: a reader is opened and used, and then its workers are forked."""
    faces, context = Faces(face_set), multiprocessing.get_context("fork")
    results = context.Queue()

    def work(first):
        results.put((first, [faces[place] for _ in range(20) for place in range(first, 40, 4)]))

    workers = [context.Process(target=work, args=(first,)) for first in range(4)]
    for worker in workers:
        worker.start()
    got = dict(results.get(timeout=60) for _ in workers)
    for worker in workers:
        worker.join()
    assert got == {first: [(key // 21, key) for key in range(first + 1, 41, 4)] * 20 for first in range(4)}
    assert faces[39] == (1, 40)


@needs_shared
def test_real_detection_records_agree_with_their_list():
    stem = SHARED / "meters-det/img_512_512_val"
    reader = indexed(stem)
    lines = [line.split("\t") for line in Path(f"{stem}.lst").read_text().splitlines()]
    assert reader.keys == [int(line[0]) for line in lines]
    assert len(lines) == 23
    for key, *labels, _ in lines:
        header, image = unpack_img(reader.read_idx(int(key)))
        assert (header.id, image.shape) == (int(key), (512, 512, 3))
        np.testing.assert_array_equal(header.label, np.array(labels, np.float32))


@needs_shared
def test_real_records_without_an_index():
    """The figures are MXNet's. The list beside these records is that of others."""
    headers, images = zip(*map(unpack_img, read_all(SHARED / "chars28/val.rec")), strict=True)
    assert ([each.id for each in headers], sum(each.label for each in headers)) == (list(range(1, 393)), 7301)
    assert {image.shape[:2] for image in images} == {(28, 28)}
    _, paths, labels, _ = mx._native.image_list_load(SHARED / "chars28/val.lst")
    assert (len(paths), paths[2], sum(memoryview(labels))) == (1000, "2-2.jpeg", 4500)
    assert len(read_all(SHARED / "seq2seq-protobuf/train.rec")) == 9447


@needs_shared
@pytest.mark.parametrize("name", ["meters-det/img_512_512_val.rec", "chars28/val.rec", "seq2seq-protobuf/train.rec"])
def test_real_files_are_copied_byte_for_byte(tmp_path, name):
    write(tmp_path / "copy", dict(enumerate(read_all(SHARED / name))))
    assert (tmp_path / "copy.rec").read_bytes() == (SHARED / name).read_bytes()


@needs_shared
def test_a_real_list_from_windows():
    path = SHARED / "logos-lst/valid.lst"
    lines = [line.split("\t") for line in path.read_text().splitlines()]
    ids, paths, labels, _ = mx._native.image_list_load(path)
    assert (ids, paths) == ([line[0] for line in lines], [line[-1] for line in lines])
    assert memoryview(labels).tolist() == [float(each) for line in lines for each in line[1:-1]]
