"""ImageRecordIter: its stream, its sources, bad records, and its threads."""

import hashlib
import re
import zlib
from pathlib import Path

import numpy as np
import pytest

import mxcore as mx
from tests.python.heap import needs_malloc
from tests.python.image_files import FILES, READABLE, pixels_of, real_rows, samples_of, write_records

SHARED = Path("../shared/data/records")
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the real records are not beside the checkout")

SHAPE = (3, 12, 17)
CROPS = {"random_resized_crop": True, "min_random_area": 0.1, "max_aspect_ratio": 0.25, "rand_mirror": True}
EVERYTHING = {
    **CROPS,
    "brightness": 0.4,
    "contrast": 0.4,
    "saturation": 0.4,
    "pca_noise": 0.1,
    "random_h": 9,
    "random_l": 9,
    "max_rotate_angle": 9,
    "max_shear_ratio": 0.1,
    "inter_method": 10,
    "pad": 2,
    "max_random_contrast": 0.1,
}


@pytest.fixture
def path(tmp_path):
    return write_records(tmp_path, [FILES[name] for name in READABLE[:23]])


def iterator(path, **options):
    return mx.io.ImageRecordIter(path, **{"data_shape": SHAPE, "batch_size": 5, "seed": 7, **options})


def digests(batches):
    """One for each batch that is left of the epoch."""
    parts = ((batch.data[0].asnumpy(), batch.label[0].asnumpy(), batch.index, np.int64(batch.pad)) for batch in batches)
    return [hashlib.sha256(b"".join(part.tobytes() for part in each)).hexdigest() for each in parts]


def two_epochs(batches):
    first = digests(batches)
    batches.reset()
    return first + digests(batches)


def by_id(*iterators):
    rows = [real_rows(each) for each in iterators]
    return {key: sample.tobytes() for samples, _, ids in rows for key, sample in zip(ids, samples, strict=True)}


@pytest.mark.parametrize("options", [CROPS, EVERYTHING], ids=["fused", "everything"])
def test_two_epochs_are_the_same_at_any_thread_count_and_differ_from_each_other(path, options):
    """libffcv/ffcv#392"""
    one, *others = (
        two_epochs(iterator(path, shuffle=True, preprocess_threads=threads, prefetch_buffer=ahead, **options))
        for threads, ahead in ((1, 0), (2, 2), (8, 9))
    )
    assert others == [one, one]
    assert len(set(one)) == 10


def test_the_stream_is_that_of_c_and_of_every_release(tmp_path):
    """tests/capi/image_test.cpp expects the same of the same records."""
    pixels = ((np.arange(1800).reshape(20, 30, 3) ** 2 // 7 + number) % 251 for number in range(23))
    path = write_records(tmp_path, [mx.image.imencode(each.astype(np.uint8), ".png") for each in pixels])
    batches = iterator(path, shuffle=True, mean_r=123.68, std_g=57.12, **CROPS)
    for expected in (0x854C2A46, 0x64165954):
        assert hex(zlib.crc32(b"".join(batch.data[0].asnumpy().tobytes() for batch in batches))) == hex(expected)
        batches.reset()


def test_every_record_of_every_epoch_has_new_draws(tmp_path):
    """libffcv/ffcv#392"""
    batches = iterator(write_records(tmp_path, [FILES["2x2.jpg"]] * 20), **EVERYTHING)
    first = by_id(batches)
    batches.reset()
    assert len({*first.values(), *by_id(batches).values()}) == 40


def test_draws_follow_the_record_and_the_seed_of_the_augmentation_alone(path):
    plain = by_id(iterator(path, **EVERYTHING))
    assert len(plain) == 23
    assert plain == by_id(iterator(path, batch_size=3, shuffle=True, seed=1, seed_aug=7, **EVERYTHING))
    assert plain == by_id(iterator(path, path_imgidx=path.with_suffix(".idx"), **EVERYTHING))
    shards = [iterator(path, batch_size=2, shuffle=True, num_parts=4, part_index=n, **EVERYTHING) for n in range(4)]
    assert [len(shard) for shard in shards] == [3] * 4
    assert plain == by_id(*shards)
    assert not set(plain.values()) & set(by_id(iterator(path, seed_aug=8, **EVERYTHING)).values())


def test_reset_starts_a_whole_epoch(path):
    expected = two_epochs(iterator(path, shuffle=True, **CROPS))
    batches = iterator(path, shuffle=True, **CROPS)
    batches.reset()
    batches.next()
    batches.reset()
    assert digests(batches) == expected[5:]
    batches.hard_reset()
    assert two_epochs(batches) == expected


def test_a_position_is_taken_up_without_decoding_what_lies_before_it(tmp_path):
    images = [FILES["2x2.jpg"]] * 25
    expected = two_epochs(iterator(write_records(tmp_path, images), **CROPS))
    resumed = iterator(write_records(tmp_path, [b"bad"] * 10 + images[10:]), **CROPS)
    mx._native.iterator_seek(resumed._handle, 1, 10)
    assert digests(resumed) == expected[7:]


def test_training_that_is_stopped_and_resumed_ends_with_the_same_model(path, tmp_path):
    """NVIDIA/DALI#1791"""

    def train(threads, **options):
        network = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3, name="fc")
        batches = iterator(path, shuffle=True, scale=1 / 255, preprocess_threads=threads, **EVERYTHING)
        trainer = mx.Trainer(mx.sym.SoftmaxOutput(network, name="softmax"), batches, seed=1, threads=1)
        trainer.fit(batches, epochs=2, checkpoint_every=7, progress=False, **options)

    def stop(trainer):
        if trainer.steps == 8:
            raise InterruptedError

    train(1, checkpoint=tmp_path / "whole")
    with pytest.raises(InterruptedError):
        train(2, checkpoint=tmp_path / "parts", on_step=stop)
    steps = []
    train(8, checkpoint=tmp_path / "parts", resume=True, on_step=lambda trainer: steps.append(trainer.steps))
    assert steps == [8, 9, 10]
    whole, parts = (mx.Model.load(tmp_path / name) for name in ("whole", "parts"))
    assert np.array_equal(whole.weights()["fc_weight"].asnumpy(), parts.weights()["fc_weight"].asnumpy())
    assert parts.preprocessing["resize"] == "19"


def test_eight_samples_in_batches_of_five(tmp_path):
    """mxnet#11883"""
    path = write_records(tmp_path, [FILES[name] for name in READABLE[:8]])
    for round_batch in (True, False):
        batches, metric = iterator(path, round_batch=round_batch), mx.metric.Accuracy()
        first, last = batches
        assert (first.pad, last.pad) == (0, 2)
        assert np.array_equal(last.data[0].asnumpy()[3:], first.data[0].asnumpy()[:2])
        module = mx.mod.Module(
            mx.sym.SoftmaxOutput(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3), name="softmax")
        )
        module.bind(batches.provide_data, batches.provide_label)
        module.init_params()
        module.score(batches, metric)
        assert metric.num_inst == 8


def test_a_batch_that_is_held_is_never_written_again(path, no_leaks):
    batches = iterator(path, **CROPS)
    held = batches.next().data[0][1:3]
    before = held.asnumpy()
    two_epochs(batches)
    batches.close()
    assert np.array_equal(held.asnumpy(), before)
    del held, batches
    no_leaks()


BAD = {
    "cut off": FILES["2x2.jpg"][:-200],
    "empty": b"",
    "no JPEG, PNG": np.random.default_rng(0).bytes(500),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_record_is_an_error_with_file_key_and_offset(cause, tmp_path):
    """mxnet#16740"""
    path = write_records(tmp_path, [FILES["2x2.jpg"]] * 6 + [BAD[cause]] * 4, first_id=100)
    offset = path.with_suffix(".idx").read_text().split()[13]
    batches = iterator(path, path_imgidx=path.with_suffix(".idx"), preprocess_threads=8)
    assert batches.next().pad == 0
    for _ in range(2):
        with pytest.raises(mx.MXNetError, match=f"{re.escape(str(path))}.*key 106 at offset {offset}.*{cause}"):
            batches.next()


def test_bad_records_are_skipped_and_counted_and_the_others_stay_as_they_are(tmp_path):
    """mxnet#16740"""
    images = [FILES[name] for name in READABLE[:10]]
    options = {"batch_size": 4, "shuffle": True, **CROPS}
    expected = by_id(iterator(write_records(tmp_path, images), **options))
    images[1], images[4], images[8] = BAD.values()
    batches = iterator(write_records(tmp_path, images), skip_bad_records=True, **options)
    assert by_id(batches) == {key: sample for key, sample in expected.items() if key not in (1, 4, 8)}
    assert batches.skipped == 3
    batches.reset()
    _, labels, ids = real_rows(batches)
    assert (len(batches), batches.skipped, list(labels)) == (3, 6, list(ids % 3))


def test_a_batch_of_bad_records_is_all_padding(tmp_path):
    first, second = iterator(write_records(tmp_path, [b""] * 6 + [FILES["2x2.jpg"]]), skip_bad_records=True)
    assert (first.pad, second.pad) == (5, 4)
    assert not first.data[0].asnumpy().any()
    assert list(second.index) == [6] * 5


def test_a_cut_file_or_a_foreign_index_never_gives_a_short_epoch(path, tmp_path):
    """insightface#662"""
    other = write_records(tmp_path, [FILES["rgb.png"]] * 23, "other")
    with pytest.raises(mx.MXNetError, match=rf"images\.rec.*{path.stat().st_size} bytes.*key \d+ at offset"):
        list(iterator(path, path_imgidx=other.with_suffix(".idx")))
    path.write_bytes(path.read_bytes()[:-50])
    for index in (None, path.with_suffix(".idx")):
        with pytest.raises(mx.MXNetError, match=rf"{path.stat().st_size} bytes.*offset"):
            list(iterator(path, path_imgidx=index))


@pytest.mark.parametrize("options", [{}, CROPS, {"rand_crop": True}, {"min_crop_size": 8, "max_crop_size": 9}])
def test_an_image_smaller_than_the_crop_is_enlarged(options, tmp_path):
    """mxnet#4772"""
    colour = np.array([10, 120, 250], np.uint8)
    images = [mx.image.imencode(np.tile(colour, (*size, 1)), ".png") for size in ((1, 1), (3, 40), (40, 3), (11, 16))]
    samples = samples_of(write_records(tmp_path, images), data_shape=SHAPE, **options)
    assert np.array_equal(samples, np.broadcast_to(colour[:, None, None], (4, *SHAPE)))


@pytest.mark.parametrize("label_of", [lambda key: key // 4, lambda key: [key // 4, 1]])
def test_a_face_set_yields_only_images(label_of, tmp_path):
    """insightface#2235"""
    path, index = tmp_path / "faces.rec", tmp_path / "faces.idx"
    contents = [(key, label_of(key), FILES["2x2.jpg"]) for key in range(1, 8)]
    contents += [(0, [8, 10], b""), (8, [1, 4], b""), (9, [4, 8], b"")]
    with mx.recordio.MXIndexedRecordIO(index, path, "w") as records:
        for key, label, image in contents:
            records.write_idx(key, mx.recordio.pack(mx.recordio.IRHeader(0, label, key, 0), image))
    for given in (index, None):
        _, labels, ids = real_rows(iterator(path, path_imgidx=given))
        assert (list(ids), list(labels)) == ([1, 2, 3, 4, 5, 6, 7], [0, 0, 0, 1, 1, 1, 1])


def test_ids_stay_exact(tmp_path):
    """mxnet#18227"""
    assert iterator(write_records(tmp_path, [FILES["rgb.png"]], first_id=2**60 + 1)).next().index[0] == 2**60 + 1


def test_several_files_or_a_folder_and_their_class_names(tmp_path):
    images = [FILES[name] for name in READABLE[:9]]
    expected = two_epochs(iterator(write_records(tmp_path, images), shuffle=True, **CROPS))
    folder = tmp_path / "parts 🙂"
    folder.mkdir()
    parts = [write_records(folder, images[:4], "a"), write_records(folder, images[4:], "b", first_id=4)]
    (folder / "._a.rec").write_bytes(b"left by macOS")
    (folder / "b.classes").write_bytes("\ufeffcafé\r\nsea lion\r\nyak\r\n".encode())
    for sources in ({"path": folder}, {"path": folder, "path_imgidx": folder}, {"path": f"{parts[0]};{parts[1]}"}):
        batches = iterator(**sources, shuffle=True, **CROPS)
        assert two_epochs(batches) == expected
        assert (batches.num_samples, batches.class_names) == (9, ["café", "sea lion", "yak"])


def test_labels_from_arrays_and_from_a_list(tmp_path):
    path = write_records(tmp_path, [FILES["rgb.png"]] * 3, label_of=lambda key: [key, 0.5])
    assert real_rows(iterator(path, label_width=2))[1].tolist() == [[0, 0.5], [1, 0.5], [2, 0.5]]
    with pytest.raises(mx.MXNetError, match="label_width is 1, but the number of its labels is 2"):
        iterator(path, skip_bad_records=True).next()
    listed = tmp_path / "images.lst"
    listed.write_text("2\t20\t21\tc.jpg\n0\t7\t8\ta.jpg\n1\t10\t11\tb.jpg\n")
    assert real_rows(iterator(path, path_imglist=listed))[1].tolist() == [7, 10, 20]
    listed.write_text("0\t7\ta.jpg\n")
    with pytest.raises(mx.MXNetError, match=r"its id 1 is not in .*images\.lst"):
        iterator(path, path_imglist=listed).next()


def test_a_missing_mean_image_is_computed_from_the_pixels_of_all_shards(path, tmp_path):
    iterator(path, mean_img=tmp_path / "mean.nd", scale=0.1, mirror=True, num_parts=2, part_index=1)
    expected = samples_of(path, data_shape=SHAPE).mean(0)
    np.testing.assert_allclose(mx.nd.load(tmp_path / "mean.nd")["mean_img"].asnumpy(), expected, rtol=1e-6)
    with pytest.raises(mx.MXNetError, match=r"holds float32\[3, 12, 17\], but data_shape is \[3, 9, 9\]"):
        iterator(path, mean_img=tmp_path / "mean.nd", data_shape=(3, 9, 9))


def test_integer_variants_and_bgr(tmp_path):
    path, planes = write_records(tmp_path, [FILES["rgb.png"]]), pixels_of("rgb.png").transpose(2, 0, 1)
    centred = planes - np.reshape([200, 0, 0], (3, 1, 1))
    for kind, options, expected in [
        (mx.io.ImageRecordUInt8Iter, {}, planes),
        (mx.io.ImageRecordInt8Iter, {}, centred.clip(-128, 127).astype(np.int8)),
        (mx.io.ImageRecordIter, {"channel_order": "bgr"}, centred[::-1].astype(np.float32)),
    ]:
        batches = kind(path_imgrec=path, data_shape=planes.shape, mean_r=200, **options)
        assert batches.provide_data[0].dtype == expected.dtype
        np.testing.assert_array_equal(batches.next().data[0].asnumpy()[0], expected, strict=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rand_miror": True}, 'did you mean "rand_mirror"'),
        ({"data_shape": (12, 17, 3)}, r"expected \(channels, height, width\)"),
        ({"random_resized_crop": True, "rand_crop": True}, "cannot go with rand_crop"),
        ({"min_crop_size": 5}, "max_crop_size is -1"),
        ({"min_random_scale": 2}, "more than max_random_scale"),
        ({"max_aspect_ratio": 4 / 3}, "without min_aspect_ratio"),
        ({"std_g": 0}, "std_g is 0"),
        ({"brightness": float("nan")}, "brightness"),
        ({"dtype": "float64"}, "dtype"),
        ({"label_name": "data"}, "two different names"),
    ],
)
def test_wrong_options(path, options, message):
    with pytest.raises(mx.MXNetError, match=message):
        iterator(path, **options)


def test_forked_children_go_on_and_exit_is_clean_while_threads_decode(path, run_python):
    program = f"""
        import os
        def open_records(ahead):
            options = dict(data_shape=(3, 90, 90), batch_size=2, seed=1, prefetch_buffer=ahead, **{EVERYTHING})
            return mx.io.ImageRecordIter(sys.argv[1], **options)
        expected = [batch.data[0].asnumpy() for batch in open_records(0)]
        batches = open_records(4)
        for step in range(len(expected)):
            if (child := os.fork()) == 0:
                rest = [batch.data[0].asnumpy() for batch in batches] if step % 3 else expected[step:]
                sys.exit(0 if np.array_equal(rest, expected[step:]) else 1)
            assert os.waitpid(child, 0)[1] == 0
            assert np.array_equal(batches.next().data[0].asnumpy(), expected[step])
        import ctypes
        busy = open_records(500)
        busy.next()
        ctypes.CDLL(None).exit(0)
    """
    result = run_python(program, path)
    assert result.stdout + result.stderr == ""


def test_opencv_uses_neither_its_own_threads_nor_ipp(tmp_path, run_python, monkeypatch):
    path = write_records(tmp_path, [mx.image.imencode(mx.image.imresize(pixels_of("2x2.jpg"), 700, 600))] * 8)
    program = f"""
        import os, zlib
        before = len(os.listdir("/proc/self/task"))
        options = dict(data_shape=(3, 400, 400), batch_size=8, preprocess_threads=1, **{EVERYTHING})
        batches = mx.io.ImageRecordIter(sys.argv[1], **options)
        print(zlib.crc32(batches.next().data[0].asnumpy()))
        assert len(os.listdir("/proc/self/task")) == before + 1
    """
    with_ipp = run_python(program, path).stdout
    monkeypatch.setenv("OPENCV_IPP", "disabled")
    assert run_python(program, path).stdout.split()[-1] == with_ipp.strip()


@needs_malloc
def test_memory_stays_flat_over_ten_times_the_records(tmp_path, run_python):
    image = mx.image.imencode(np.random.default_rng(0).integers(256, size=(120, 160, 3), dtype=np.uint8))
    program = f"""
        for batch in mx.io.ImageRecordIter(sys.argv[1], data_shape=(3, 64, 64), batch_size=16, shuffle=True, **{CROPS}):
            pass
        print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
    """
    few, many = (int(run_python(program, write_records(tmp_path, [image] * count)).stdout) for count in (250, 2500))
    assert (many - few) * 1024 < 2250 * len(image) / 20


def decoded_records(path, flag):
    with mx.recordio.MXRecordIO(path, "r") as records:
        unpacked = [mx.recordio.unpack(each) for each in iter(records.read, None)]
    return [header for header, _ in unpacked], [mx.image.imdecode(image, flag).asnumpy() for _, image in unpacked]


@needs_shared
def test_chars28():
    path = SHARED / "chars28/val.rec"
    headers, images = decoded_records(path, 0)
    samples, labels, ids = real_rows(iterator(path, data_shape=(1, 28, 28), batch_size=64))
    assert list(zip(ids, labels, strict=True)) == [(header.id, header.label) for header in headers]
    assert len(images) == 392
    assert np.array_equal(samples[:, 0, ..., None], images)
    # The list is of other images, and labels each with the last digit of its id.
    assert np.array_equal(real_rows(iterator(path, path_imglist=path.with_suffix(".lst")))[1], ids % 10)


@needs_shared
def test_meters_det():
    path = SHARED / "meters-det/img_512_512_val.rec"
    headers, images = decoded_records(path, 1)
    sources = {"path_imgidx": path.with_suffix(".idx"), "path_imglist": path.with_suffix(".lst")}
    samples, labels, ids = real_rows(iterator(path, data_shape=(3, 100, 100), stretch=True, label_width=7, **sources))
    assert list(ids) == [header.id for header in headers]
    assert np.array_equal(labels, [header.label[:7] for header in headers])
    assert (
        np.abs(samples.transpose(0, 2, 3, 1) - [mx.image.imresize(each, 100, 100).asnumpy() for each in images]).max()
        <= 1
    )
