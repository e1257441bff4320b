"""mx.image: decoding every format as Pillow does, refusing the rest, and geometry."""

import random
import struct

import numpy as np
import pytest

import mxcore as mx
from tests.mxnet import image_cases
from tests.python.image_files import FILES, READABLE, model_for, pixels_of, samples_of, write_records


def decode(contents, *arguments, **options):
    return mx.image.imdecode(contents, *arguments, **options).asnumpy()


@pytest.mark.parametrize("name", READABLE)
def test_a_file_has_its_pixels_and_nothing_is_printed(name, capfd):
    # Pillow rounds 5 and 6 bits down.
    tolerance = 1 if name in ("555.bmp", "565.bmp") else 0
    np.testing.assert_allclose(decode(FILES[name], flag=-1).astype(int), pixels_of(name), rtol=0, atol=tolerance)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", READABLE)
def test_any_file_gives_the_channels_asked_for_on_every_path(name, tmp_path):
    """mxnet#805"""
    records = write_records(tmp_path, [FILES[name]])
    stored = decode(FILES[name], flag=-1)
    rgb = np.broadcast_to(stored[..., :3], (*stored.shape[:2], 3))
    assert np.array_equal(decode(FILES[name]), rgb)
    assert np.array_equal(decode(FILES[name], to_rgb=False), rgb[..., ::-1])
    grey = decode(FILES[name], flag=0)
    assert np.abs(grey[..., 0] - rgb @ [0.299, 0.587, 0.114]).mean() < 0.4
    alpha = stored[..., 3] if stored.shape[2] == 4 else np.full(stored.shape[:2], 255)
    for expected in (grey, rgb, np.dstack([rgb, alpha])):
        planes = expected.transpose(2, 0, 1)
        assert np.array_equal(model_for(planes.shape).preprocess(FILES[name])[0], planes)
        assert np.array_equal(samples_of(records, data_shape=planes.shape, batch_size=1)[0], planes)


def test_the_content_decides_the_format(tmp_path):
    """pytorch/vision#6538"""
    path = tmp_path / "résumé 🙂.jpg"
    path.write_bytes(FILES["rgb.png"])
    assert np.array_equal(mx.image.imread(path).asnumpy(), pixels_of("rgb.png"))
    assert np.abs(decode(FILES["cmyk.jpg"]).astype(int) - decode(FILES["ycck.jpg"])).mean() < 4
    assert np.abs(decode(FILES["cmyk.jpg"]).astype(int) - decode(FILES["progressive.jpg"]))[:, :2].mean() < 8


@pytest.mark.parametrize("applied", [True, False])
def test_exif_orientation_has_one_rule_and_a_switch(applied, tmp_path):
    """mxnet#14956: a 40x20 JPEG with orientation 6."""
    contents, stored = FILES["exif-6.jpg"], pixels_of("exif-1.jpg")
    expected = np.rot90(stored, -1) if applied else stored
    switch = {} if applied else {"exif_orientation": False}
    (tmp_path / "a.jpg").write_bytes(contents)
    assert np.array_equal(decode(contents, **switch), expected)
    assert np.array_equal(mx.image.imread(tmp_path / "a.jpg", **switch).asnumpy(), expected)
    record = mx.recordio.pack((0, 0, 0, 0), contents)
    assert np.array_equal(mx.recordio.unpack_img(record, 1 if applied else 129)[1], expected[..., ::-1])
    planes = expected.transpose(2, 0, 1)
    assert np.array_equal(model_for(planes.shape, **switch).preprocess(contents)[0], planes)
    assert np.array_equal(samples_of(write_records(tmp_path, [contents]), data_shape=planes.shape, **switch)[0], planes)


@pytest.mark.parametrize("name", [name for name in READABLE if name.endswith(".jpg") and "lossless" not in name])
@pytest.mark.parametrize("size", [(1, 1), (7, 10)])
def test_a_decoded_crop_has_the_pixels_of_the_whole(name, size, tmp_path):
    options = {"data_shape": (3, *size), "rand_crop": True}
    whole = mx.image.imencode(decode(FILES[name]), ".png")
    crops, expected = (samples_of(write_records(tmp_path, [each] * 150), **options) for each in (FILES[name], whole))
    assert np.array_equal(crops, expected)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        *((FILES[f"other {kind}"], f"in {kind} format") for kind in ("GIF", "TIFF", "AVIF", "PPM")),
        (FILES["other JPEG2000"], "in JPEG 2000 format"),
        (FILES["other animated"], "animated WebP"),
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "in HEIC format"),
        (b"<!DOCTYPE html><title>404</title>", "in HTML format"),
        (b"", "the image is empty"),
        (b"hello, world", "no JPEG, PNG, WebP or BMP image"),
        ("a.jpg", "bytes, not str"),
        (np.zeros((4, 4, 3), np.uint8), r"not an array of uint8 with shape \(4, 4, 3\)"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_what_is_no_readable_image_is_refused_by_name(contents, message):
    with pytest.raises(mx.MXNetError, match=message):
        decode(contents)


@pytest.mark.parametrize("name", [name for name in READABLE if "exif" not in name])
def test_a_cut_file_is_an_error_unless_it_has_every_pixel(name, capfd):
    contents, whole = FILES[name], decode(FILES[name])
    corner = model_for((3, 1, 1))  # It needs only the middle of the image.
    for length in range(12, len(contents), 1 + len(contents) // 400):
        try:
            pixels = decode(contents[:length])
        except mx.MXNetError:
            with pytest.raises(mx.MXNetError, match=r"cut off|no JPEG"):
                corner.preprocess(contents[:length])
        else:
            assert length >= len(contents) - 12
            assert np.array_equal(pixels, whole)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", READABLE)
def test_damaged_bytes_give_pixels_or_an_error(name, capfd, no_leaks):
    draws = random.Random(name)
    model = model_for((3, 5, 6), max_pixels=10**5)
    for _ in range(100):
        contents = bytearray(FILES[name])
        for _ in range(2):
            contents[draws.randrange(min(len(contents), draws.choice([60, 10**6])))] = draws.randrange(256)
        try:
            shape = model.preprocess(contents).shape
        except mx.MXNetError as error:
            assert "image" in str(error).partition(":")[2]
        else:
            assert shape == (1, 3, 5, 6)
    del model
    assert capfd.readouterr() == ("", "")
    no_leaks()


def test_a_damaged_scan_is_judged_as_libjpeg_judges_it():
    """A byte after the end marker keeps a file from our own reader of Huffman codes."""

    def outcome(contents):
        try:
            return decode(contents).tobytes()
        except mx.MXNetError:
            return None

    whole = FILES["2x2.jpg"]
    refusals = set()
    for offset in range(whole.index(b"\xff\xda") + 14, len(whole) - 2, 2):
        damaged = whole[:offset] + bytes([whole[offset] ^ 0x24]) + whole[offset + 1 :]
        ours = outcome(damaged)
        assert ours == outcome(damaged + b"\0"), offset
        refusals.add(ours is None)
    assert refusals == {False, True}


def test_harmless_flaws_of_a_jpeg_file_are_passed_over(capfd):
    contents = FILES["2x2.jpg"]
    for flawed in (contents + b"trailer", contents[:-2], contents.replace(b"\xff\xda", b"\0\0\0\xff\xda")):
        assert np.array_equal(decode(flawed), pixels_of("2x2.jpg"))
    assert capfd.readouterr() == ("", "")


def test_too_many_pixels_are_refused_from_the_header():
    assert decode(FILES["rgb.png"], max_pixels=21 * 13).shape == (13, 21, 3)
    with pytest.raises(mx.MXNetError, match="21 wide and 13 high has more than the limit of 272 pixels"):
        decode(FILES["rgb.png"], max_pixels=21 * 13 - 1)
    with pytest.raises(mx.MXNetError, match="60000 wide and 60000 high"):
        decode(FILES["2x2.jpg"].replace(struct.pack(">HH", 37, 53), struct.pack(">HH", 60000, 60000)))


def test_imread_names_the_file(tmp_path):
    (tmp_path / "cut.jpg").write_bytes(FILES["2x2.jpg"][:700])
    with pytest.raises(mx.MXNetError, match=r'cut\.jpg": the JPEG image is cut off after 700 bytes'):
        mx.image.imread(tmp_path / "cut.jpg")
    with pytest.raises(mx.MXNetError, match=r'absent\.jpg": No such file'):
        mx.image.imread(tmp_path / "absent.jpg")


@pytest.mark.parametrize("name", ["rgb.png", "grey.png", "alpha.png"])
def test_encoding(name):
    pixels = pixels_of(name)
    assert np.array_equal(decode(mx.image.imencode(pixels, ".PNG"), -1), pixels)
    fine, coarse = (mx.image.imencode(pixels, quality=quality) for quality in (100, 5))
    errors = [np.abs(decode(each, -1).astype(int) - pixels[..., :3]).mean() for each in (fine, coarse)]
    assert errors[0] < min(6, errors[1])


@pytest.mark.parametrize("case", image_cases.CASES)
def test_results_are_within_one_grey_level_of_mxnet(case, tmp_path):
    with np.load(image_cases.RECORDING) as recorded:
        expected = recorded[case]
    result = image_cases.CASES[case](mx, tmp_path)
    assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
    difference = np.abs(result.astype(float) - expected)
    # MXNet also rounds down when it makes a colour PNG grey.
    assert difference.max() <= {"grey": 2, "normalised": 0.7501}.get(case, 1)
    assert difference.mean() < 0.2


def test_random_crops_lie_anywhere_and_match_their_boxes():
    random.seed(1)
    pixels = pixels_of("rgb.png")
    corners, shares, aspects = set(), [], []
    for _ in range(400):
        crop, (left, top, width, height) = mx.image.random_crop(pixels, (18, 11))
        assert np.array_equal(crop.asnumpy(), pixels[top : top + height, left : left + width])
        corners.add((left, top))
        crop, box = mx.image.random_size_crop(np.zeros((200, 200, 1), np.uint8), (5, 4), (0.1, 0.3), (0.5, 2))
        assert crop.shape == (4, 5, 1)
        shares.append(box[2] * box[3] / 200**2)
        aspects.append(np.log2(box[2] / box[3]))
    assert corners == {(left, top) for left in range(4) for top in range(3)}
    np.testing.assert_allclose(np.percentile(shares, [0, 50, 100]), [0.1, 0.2, 0.3], atol=0.015)
    np.testing.assert_allclose(np.percentile(aspects, [0, 50, 100]), [-1, 0, 1], atol=0.15)


def test_results_are_new_arrays():
    image = mx.nd.array(pixels_of("rgb.png"), dtype="uint8")
    mx.image.fixed_crop(image, 0, 0, 21, 13)[:] = 0
    normalised = mx.image.color_normalize(image, 200, (1, 2, 4))
    assert np.array_equal(image.asnumpy(), pixels_of("rgb.png"))
    assert np.array_equal(normalised.asnumpy(), (pixels_of("rgb.png") - 200.0) / [1, 2, 4])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda image: mx.image.imresize(image, 0, 3), "0 wide and 3 high"),
        (lambda image: mx.image.imresize(image, 10**6, 10**6), "more than the limit"),
        (lambda image: mx.image.imresize(image, 3, 3, interp=7), "inter_method"),
        (lambda image: mx.image.imresize(image.astype(np.int64), 3, 3), "is int64"),
        (lambda image: mx.image.imresize(image.transpose(2, 0, 1), 3, 3), "at most 4 channels"),
        (lambda image: mx.image.fixed_crop(image, 20, 0, 2, 2), "does not lie inside"),
        (lambda image: mx.image.copyMakeBorder(image, 1, 1, 1, 1, values=(1, 2)), "has 3 channels"),
        (lambda image: mx.image.imencode(image / 2), "only uint8"),
    ],
)
def test_wrong_arguments(call, message):
    with pytest.raises(mx.MXNetError, match=message):
        call(pixels_of("rgb.png"))
