"""pack, verify, and what inspect says of record files."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

from mxcore.io import ImageRecordIter
from mxcore.recordio import MXIndexedRecordIO, pack, pack_img, unpack, unpack_img
from tests.python.image_files import FILES, pixels_of


def picture(shade, suffix=".png"):
    return unpack(pack_img((0, 0, 0, 0), np.full((12, 20, 3), shade, np.uint8), img_fmt=suffix))[1]


def records_of(stem):
    reader = MXIndexedRecordIO(f"{stem}.idx", f"{stem}.rec", "r")
    return {key: reader.read_idx(key) for key in reader.keys}


def contents_of(stem):
    """The label and the shade of each picture."""
    return [(header.label, int(image.flat[0])) for header, image in map(unpack_img, records_of(stem).values())]


def write(stem, records):
    with MXIndexedRecordIO(f"{stem}.idx", f"{stem}.rec", "w") as writer:
        for key, record in records.items():
            writer.write_idx(key, record)
    return writer.idx


@pytest.fixture
def pets(tmp_path):
    """The shades 0 to 19 are cats, and 20 to 29 are dogs."""
    files = {f"pets/cat/{shade:02}.png": picture(shade) for shade in range(20)}
    files |= {f"pets/chien e\u0301gare\u0301/day 1/{shade}.JPG": picture(shade) for shade in range(20, 30)}
    strays = [".DS_Store", "cat/._00.png", "cat/Thumbs.db", "__MACOSX/cat/00.png", "notes/a.txt"]
    for name, content in (files | {f"pets/{name}": b"stray" for name in strays}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    (tmp_path / "pets/cat/circle").symlink_to("..")
    return [(shade // 20, shade) for shade in range(30)]


def test_a_folder_is_packed_alike_on_any_number_of_threads(mxcore, tmp_path, pets):
    (tmp_path / "pets/cat/cut.jpg").write_bytes(picture(1, ".jpg")[:200])
    result = mxcore("pack", "pets", "out/one", "--num-thread", 1)
    assert result.stdout == "out/one.rec: 30 pictures, 2 classes\n"
    assert '"pets/cat/cut.jpg": ' in result.stderr
    assert "left out 1 picture" in result.stderr
    assert (tmp_path / "out/one.classes").read_text("utf-8") == "cat\nchien égaré\n"
    contents = contents_of(tmp_path / "out/one")
    assert sorted(contents) == pets != contents
    assert unpack(records_of(tmp_path / "out/one")[3])[1] == picture(3)
    mxcore("pack", "pets", "out/eight.rec", "--num-thread", 8)
    assert (tmp_path / "out/eight.rec").read_bytes() == (tmp_path / "out/one.rec").read_bytes()


def test_a_class_without_a_readable_picture_is_reported(mxcore, tmp_path, pets):
    (tmp_path / "pets/yak").mkdir()
    (tmp_path / "pets/yak/empty.jpg").touch()
    notes = mxcore("pack", "pets", "a").stderr
    assert 'made no class of 1 folder without pictures, such as "notes"' in notes
    assert 'no picture was packed for 1 class, such as "yak"' in notes


def test_a_split_takes_its_share_of_each_class_by_the_seed(mxcore, tmp_path, pets):
    mxcore("pack", "pets", "a", "--val-ratio", 0.2, "--test-ratio", 0.1)
    train, validation, test = (contents_of(tmp_path / f"a_{part}") for part in ("train", "val", "test"))
    assert sorted(train + validation + test) == pets
    assert [sorted(label for label, _ in part) for part in (validation, test)] == [[0, 0, 0, 0, 1, 1], [0, 0, 1]]
    assert (tmp_path / "a_val.classes").read_bytes() == (tmp_path / "a_train.classes").read_bytes()
    mxcore("pack", "pets", "b", "--train-ratio", 0.8, "--seed", 1)
    other = contents_of(tmp_path / "b_val")
    assert len(other) == 6
    assert sorted(other) != sorted(validation)


def test_pictures_are_changed_as_asked_and_only_replaced_if_asked(mxcore, tmp_path, pets):
    mxcore("pack", "pets", "a", "--resize", 6, "--no-shuffle")
    assert [label for label, _ in contents_of(tmp_path / "a")] == [label for label, _ in pets]
    assert unpack_img(records_of(tmp_path / "a")[0])[1].shape == (6, 10, 3)
    before = (tmp_path / "a.rec").read_bytes()
    assert "--overwrite" in mxcore("pack", "pets", "a", status=1).stderr
    assert (tmp_path / "a.rec").read_bytes() == before
    mxcore("pack", "pets", "a", "--overwrite", "--center-crop", "--color", 0, "--encoding", ".png")
    np.testing.assert_array_equal(unpack_img(records_of(tmp_path / "a")[7])[1], np.full((12, 12), 7))


@pytest.mark.parametrize("flags", [[], ["--encoding", ".png"]], ids=["as it is", "encoded again"])
def test_a_picture_with_an_orientation_is_read_upright(mxcore, tmp_path, flags):
    """mxnet#14956. Encoding drops the EXIF data, so the pixels must be turned first."""
    (tmp_path / "set/cat").mkdir(parents=True)
    (tmp_path / "set/cat/a.jpg").write_bytes(FILES["exif-6.jpg"])
    mxcore("pack", "set", "a", *flags)
    blue_green_red = unpack_img(records_of(tmp_path / "a")[0], 1)[1]
    np.testing.assert_array_equal(blue_green_red[..., ::-1], np.rot90(pixels_of("exif-1.jpg"), -1))


def test_a_list_is_written_and_packed(mxcore, tmp_path, pets):
    (tmp_path / "names.txt").write_text("chien égaré\nbird\ncat\n", "utf-16")
    mxcore("pack", "pets", "a", "--list", "--classes", "names.txt")
    assert "--root" in mxcore("pack", "a.lst", "a", status=1).stderr
    assert sorted(os.listdir(tmp_path)) == ["a.classes", "a.lst", "names.txt", "pets"]
    mxcore("pack", "a.lst", "b", "--root", "pets", "--chunks", 2)
    contents = contents_of(tmp_path / "b_0") + contents_of(tmp_path / "b_1")
    assert sorted(contents) == sorted((2 - 2 * label, shade) for label, shade in pets)
    assert (tmp_path / "b_1.classes").read_text("utf-8") == "chien égaré\nbird\ncat\n"


@pytest.mark.usefixtures("pets")
def test_a_list_keeps_its_order_ids_and_labels(mxcore, tmp_path):
    (tmp_path / "pets/a.lst").write_text(f"{2**60 + 1}\t1\t0.5\tcat\\05.png\r\n3\t2\t4\tcat/02.png\r\n")
    mxcore("pack", "pets/a.lst", "a", "--pack-label")
    headers = {key: unpack(record)[0] for key, record in records_of(tmp_path / "a").items()}
    assert [(key, each.id, each.label.tolist()) for key, each in headers.items()] == [
        (2**60 + 1, 2**60 + 1, [1, 0.5]),
        (3, 3, [2, 4]),
    ]


@pytest.mark.usefixtures("pets")
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nowhere", "a"], "no such file"),
        (["pets/notes", "a"], "has no pictures"),
        (["pets", "a", "--val-ratio", 0.001], '"a_val" would get 0'),
        (["pets", "a", "--val-ratio", 0.5, "--train-ratio", 0.8], "must add up to 1"),
    ],
)
def test_mistakes_in_packing(mxcore, tmp_path, arguments, cause):
    assert cause in mxcore("pack", *arguments, status=1).stderr.splitlines()[-1]
    assert os.listdir(tmp_path) == ["pets"]


def test_verify_finds_every_bad_record(mxcore, tmp_path):
    images = {key: picture(key) for key in range(10, 20)} | {11: b"", 13: picture(1, ".jpg")[:300]}
    offsets = write(tmp_path / "a", {key: pack((0, 0, key, 0), image) for key, image in images.items()})
    content = bytearray((tmp_path / "a.rec").read_bytes())
    content[offsets[15]] = 0
    content[offsets[17] + 4 : offsets[17] + 8] = (offsets[18] - offsets[17] + 8).to_bytes(4, "little")
    (tmp_path / "a.rec").write_bytes(content[:-5])

    *faults, summary, index = mxcore("verify", "a.rec", status=1).stdout.splitlines()
    assert [line.split(":")[0] for line in faults] == [
        f"key {key} at offset {offsets[key]}" for key in range(11, 20, 2)
    ]
    assert (summary, index) == ("a.rec: 10 records, 5 bad", "a.idx: it fits")
    mxcore("verify", "a.rec", "--rebuild-index", status=1)
    assert list(records_of(tmp_path / "a")) == [10, 11, 12, 13, 14, 16, 18]
    files = {"path_imgrec": tmp_path / "a.rec", "path_imgidx": tmp_path / "a.idx"}
    (batch,) = ImageRecordIter(**files, data_shape=(3, 8, 8), batch_size=7, skip_bad_records=True)
    assert (batch.index[:5].tolist(), batch.pad) == ([10, 12, 14, 16, 18], 2)


def test_verify_goes_on_after_lost_bytes(mxcore, tmp_path):
    offsets = write(tmp_path / "a", {key: pack((0, 0, key, 0), picture(key)) for key in range(4)})
    content = (tmp_path / "a.rec").read_bytes()
    (tmp_path / "a.rec").write_bytes(content[: offsets[1] + 40] + content[offsets[1] + 43 :])
    assert "4 records, 1 bad" in mxcore("verify", "a.rec", "--rebuild-index", status=1).stdout
    assert contents_of(tmp_path / "a") == [(0, 0), (0, 2), (0, 3)]


def test_verify_rebuilds_a_face_sets_index(mxcore, tmp_path):
    images = {key: pack((0, 0, key, 0), picture(key)) for key in (1, 2)}
    write(tmp_path / "a", images | {0: pack((0, [3, 4], 0, 0), b""), 3: pack((0, [1, 3], 3, 0), b"")})
    right = (tmp_path / "a.idx").read_bytes()
    (tmp_path / "a.idx").write_text("1\t0\n2\t20\n")
    report = mxcore("verify", "a.rec", status=1).stdout
    assert "key 2 at offset 20: no record begins there" in report
    assert report.count("it is not listed") == 3
    assert "4 records, 0 bad" in mxcore("verify", "a.rec", "--rebuild-index").stdout
    assert ((tmp_path / "a.idx").read_bytes(), (tmp_path / "a.idx.old").read_text()) == (right, "1\t0\n2\t20\n")


def test_records_that_are_not_images(mxcore):
    path = Path("tests/data/records/plain.rec").resolve()
    assert "13 records, 0 bad; they are not image records" in mxcore("verify", path).stdout
    assert "records without an image: 13" in mxcore("inspect", path).stdout


@pytest.mark.usefixtures("pets")
def test_inspect(mxcore):
    mxcore("pack", "pets", "a", "--no-shuffle")
    facts = json.loads(mxcore("inspect", "a.rec", "--json").stdout)
    assert (facts["records"], facts["index_entries"], facts["sizes"]) == (30, 30, {"20x12 colour": 30})
    assert [(each["name"], each["images"]) for each in facts["classes"]] == [("cat", 20), ("chien égaré", 10)]
    assert "classes: 2, with 10 to 20 images each" in mxcore("inspect", "a.idx").stdout
